# PostgreSQL, two servers and an agent. See docs/clusters.md.
x-runboard: &runboard
  build: .
  # Runs in progress may finish.
  stop_grace_period: 10m
  restart: unless-stopped

x-server: &server
  <<: *runboard
  depends_on:
    postgres:
      condition: service_healthy
  environment:
    RUNBOARD_DATABASE_URL: postgres://runboard:${POSTGRES_PASSWORD:?set it to a long random hex string}@postgres/runboard
    RUNBOARD_ADMIN_TOKEN: ${RUNBOARD_TOKEN:?set it to a long random string}
    RUNBOARD_ALLOW_HOST: server-1,server-2
    # Steps run on the agent, away from the database's password.
    RUNBOARD_SLOTS: "0"

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: runboard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "runboard"]
      interval: 2s
      retries: 30

  server-1:
    <<: *server
    ports:
      - 127.0.0.1:7700:7700

  server-2:
    <<: *server
    ports:
      - 127.0.0.1:7701:7700

  agent:
    <<: *runboard
    # The examples write beside their scripts, so they get a copy.
    entrypoint: ["tini", "--", "sh", "-c", "cp -R /examples/. /jobs && exec runboard agent --cluster local"]
    environment:
      RUNBOARD_URL: http://server-1:7700,http://server-2:7700
      RUNBOARD_TOKEN: ${AGENT_TOKEN:-}
    volumes:
      - agent:/data
      - ./examples:/examples:ro
    healthcheck:
      disable: true

volumes:
  postgres:
  agent:
