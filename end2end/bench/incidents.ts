import { addChannel } from "../support/alerts.ts";
import { mockHttp } from "../support/mock-http.ts";
import type { Server } from "../support/server.ts";
import { until } from "../support/wait.ts";
import { call, milliseconds, print, printRate, printSamples, repeat } from "./measure.ts";

const BATCH = 1000;

function batch(report: (index: number) => object): string {
  return JSON.stringify(Array.from({ length: BATCH }, (_, n) => ({ external_id: crypto.randomUUID(), ...report(n) })));
}

/** A word that no other number gives, and that is not masked as a number would be. */
function word(number: number): string {
  return [...String(number)].map((digit) => "ghjkmnpqrs"[Number(digit)]).join("");
}

/** From sending a failure until its alert arrives: alone, and for each new cause within a burst. */
export async function alerting(server: Server): Promise<void> {
  const arrived = new Map<string, number>();
  const mock = await mockHttp(({ body }, response) => {
    arrived.set(JSON.parse(body).data.incident.cause.split(" ")[0], performance.now());
    response.end();
  });
  await addChannel(server, "hook", { kind: "webhook", settings: { url: mock.url } });
  const delays = async (count: number, body: (cause: string) => string, lead: string): Promise<number[]> => {
    const sent: [string, number][] = [];
    for (let n = 0; n < count; n++) {
      const [cause, text] = [lead + word(n), body(lead + word(n))];
      sent.push([cause, performance.now()]);
      await call(server, "/api/v1/reports", text);
    }
    await until(() => sent.every(([cause]) => arrived.has(cause)));
    return sent.map(([cause, at]) => Number(arrived.get(cause)) - at);
  };
  const failure = (cause: string, n: number): object => ({
    job: `job-${n % 200}`,
    status: "failed",
    error: `${cause} refused by 10.0.0.${n}`,
  });
  const alone: number[] = [];
  for (let n = 0; n < 10; n++)
    alone.push(
      ...(await delays(1, (cause) => JSON.stringify({ external_id: cause, ...failure(cause, n) }), `one${word(n)}`)),
    );
  printSamples("A failure, until its alert arrives", alone);
  printSamples(
    "The same in a burst of 10,000, with 10 causes",
    await delays(10, (cause) => batch((n) => failure(cause, n)), "burst"),
  );
  for (const path of ["/incidents", "/incidents/11"])
    await repeat(`The page ${path}`, 20, () => milliseconds(() => call(server, path)));
}

/** Runs that end now, so that each is judged. 5% fail, with a channel that wants all. */
export async function reporting(server: Server): Promise<void> {
  const mock = await mockHttp((_, response) => response.end());
  await addChannel(server, "hook", { kind: "webhook", settings: { url: mock.url } }).catch(() =>
    print("Channel", "none"),
  );
  const report = (): object => {
    const ending =
      Math.random() < 0.05
        ? { status: "failed", error: `connection ${Math.random()} refused` }
        : { status: "finished" };
    return { job: `job-${Math.floor(Math.random() * 200)}`, items: 1 + Math.floor(Math.random() * 10_000), ...ending };
  };
  let took = 0;
  for (let n = 0; n < 200; n++) {
    const body = batch(report);
    took += await milliseconds(() => call(server, "/api/v1/reports", body));
  }
  printRate("Live reports with alerts on, in batches of 1,000", 200 * BATCH, took);
  const client = async (): Promise<void> => {
    for (let n = 0; n < 500; n++)
      await call(server, "/api/v1/reports", JSON.stringify({ external_id: crypto.randomUUID(), ...report() }));
  };
  printRate(
    "The same one at a time, from 32 clients",
    32 * 500,
    await milliseconds(() => Promise.all(Array.from({ length: 32 }, client))),
  );
}

export async function previewing(server: Server): Promise<void> {
  for (let n = 0; n < 100; n++) {
    const log = (index: number): string[] =>
      Array.from({ length: 20 }, (_, line) => `INFO loaded part ${line} of batch ${n}-${index}`);
    await call(
      server,
      "/api/v1/reports",
      batch((index) => ({ job: `job-${index % 50}`, status: "failed", error: "refused", log: log(index) })),
    );
  }
  for (let n = 0; n < 50; n++)
    await server.text(`/jobs/job-${n}/watch`, "PUT", { restart_url: `${server.url}/nowhere` });
  for (const filter of ["status=failed", "incident=1"]) {
    await repeat(`Preview of 100,000 restarts, by ${filter}`, 5, () =>
      milliseconds(() => call(server, `/api/v1/bulk/preview?${filter}`, '{"action": "restart"}')),
    );
  }
  for (const [what, text] of [
    ["a text in every log", "part+19"],
    ["a text in none, until it stops", "nowhere"],
  ]) {
    await repeat(`Search of logs for ${what}`, 5, () =>
      milliseconds(() => call(server, `/api/v1/runs?logged=${text}`)),
    );
  }
  await repeat("Compare two runs", 20, () => milliseconds(() => call(server, "/api/v1/runs/5/compare?with=6")));
}
