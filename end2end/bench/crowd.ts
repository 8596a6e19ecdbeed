/** Reports, live viewers and a purge, all at once. Each viewer has a session, and loads a page whenever the feed says so. */
import { Agent, get, type IncomingMessage } from "node:http";
import { gunzipSync } from "node:zlib";
import { mebibytes } from "../support/processes.ts";
import { type Server, TOKEN } from "../support/server.ts";
import { sleep } from "../support/wait.ts";
import { call, milliseconds, print, printRate, printShares } from "./measure.ts";
import { skewedRun } from "./skewed.ts";

const VIEWERS = 200;
const BATCHES_A_SECOND = 100;
const BATCH = 20;
const MARKED = "/history?job=marker";
const PAGES = ["/history", "/history?status=failed", "/jobs", "/jobs/hot", "/monitor", "/incidents", MARKED];

export async function crowd(server: Server, seconds: number): Promise<void> {
  const [pages, changes, memory, errors]: [number[], number[], number[], unknown[]] = [[], [], [], []];
  const agent = new Agent({ keepAlive: true });
  const open = (path: string, headers: Record<string, string>): Promise<IncomingMessage> =>
    new Promise((done, fail) => get(server.url + path, { agent, headers }, done).on("error", fail));
  const marks: number[] = [];
  const series = crypto.randomUUID();
  const mark = async (): Promise<void> => {
    const report = {
      job: "marker",
      external_id: crypto.randomUUID(),
      status: "failed",
      error: `${series}-${marks.length}-`,
    };
    marks.push(performance.now());
    await call(server, "/api/v1/reports", JSON.stringify(report));
  };
  const view = async (path: string): Promise<void> => {
    const cookie = await server.signIn({ token: TOKEN });
    let seen = 0;
    for await (const news of await open("/events", { cookie })) {
      const heard = String(news)
        .match(/.*pages.*/g)
        ?.pop();
      if (!heard) continue;
      const headers = { cookie, "accept-encoding": "gzip", "runboard-refresh": heard.match(/\d+/)?.[0] ?? "now" };
      const [began, response] = [performance.now(), await open(path, headers)];
      if (response.statusCode !== 200) errors.push(`${path}: ${response.statusCode}`);
      if (Math.random() < 0.02) {
        response.destroy();
        continue;
      }
      const body = await response.toArray();
      pages.push(performance.now() - began);
      const html = path === MARKED ? gunzipSync(Buffer.concat(body)) : "";
      while (html.includes(`${series}-${seen + 1}-`)) changes.push(performance.now() - marks[++seen]);
    }
  };

  await mark();
  await server.text("/retention", "PUT", { runs: "60d" });
  const [began, failed] = [performance.now(), (error: unknown): unknown => errors.push(error)];
  for (let n = 0; n < VIEWERS; n++) view(PAGES[n % PAGES.length]).catch(failed);
  const sent: Promise<unknown>[] = [];
  const writes: number[] = [];
  for (let turn = 0; turn < seconds * BATCHES_A_SECOND; turn++) {
    const wait = began + (turn * 1000) / BATCHES_A_SECOND - performance.now();
    if (wait > 0) await sleep(wait);
    const batch = Array.from({ length: BATCH }, (_, n) => skewedRun(2 + turn * BATCH + n, Date.now() - 25_000));
    const write = milliseconds(() => call(server, "/api/v1/reports", `[${batch}]`));
    sent.push(write.then((took) => writes.push(took), failed));
    if (turn % (2 * BATCHES_A_SECOND) > 0) continue;
    memory.push(mebibytes(server.pid, "VmRSS"));
    sent.push(mark().catch(failed));
  }
  await Promise.all(sent);
  const took = performance.now() - began;
  printRate(`Reports stored, in batches of ${BATCH}`, writes.length * BATCH, took);
  printShares("A batch", writes);
  printRate(`Pages loaded by ${VIEWERS} viewers`, pages.length, took);
  printShares("A page", pages);
  printShares("From a report to a viewer's page", changes);
  const [half, end] = [memory[memory.length >> 1], memory[memory.length - 1]];
  print(
    "Memory (RSS): halfway; at the end; most",
    `${[half, end, Math.max(...memory)].map(Math.round).join("; ")} MiB`,
  );
  const complaints = server.command?.stderr.match(/.*(ERROR|WARN|panicked).*/g) ?? [];
  print("Errors; complaints in the log", `${errors.length}; ${complaints.length} ${errors[0] ?? complaints[0] ?? ""}`);
  print("The purge", server.command?.stderr.match(/Retention removed [\d,]+ runs/)?.[0] ?? "went on throughout");
  agent.destroy();
}
