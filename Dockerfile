FROM rust:1.100-bookworm AS build
WORKDIR /src
COPY . .
RUN make release

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --system --uid 10001 --home-dir /data runboard \
 && install -d -o runboard /data /jobs
COPY --from=build /src/target/release/runboard /usr/local/bin/runboard
USER runboard
ENV RUNBOARD_LISTEN=0.0.0.0:7700 RUNBOARD_DATA=/data RUNBOARD_JOBS=/jobs
VOLUME /data
EXPOSE 7700
HEALTHCHECK CMD ["curl", "-fsS", "http://127.0.0.1:7700/healthz"]
ENTRYPOINT ["tini", "--", "runboard"]
CMD ["serve"]
