/** A history that is awkward on purpose: 10,000 jobs, of which one has 90% of the runs, over 90 days. */
import type { Server } from "../support/server.ts";
import { call, milliseconds, printRate } from "./measure.ts";

export const DAY_MS = 86_400_000;
const BATCH = 1000;
const ERRORS = ["connection refused", "deadlock detected", "permission denied", "no space left on device"];

function random(below: number): number {
  return Math.floor(Math.random() * below);
}

/** The job `rare` has the first run alone, and one run in 100,000 is cancelled. */
export function skewedRun(number: number, at: number): string {
  const job = number === 0 ? "rare" : number % 10 ? "hot" : `job-${(number / 10) % 9998}`;
  const status = number % 100_000 === 1 || random(100) < 3 ? "failed" : "finished";
  const [items, took] = [1 + random(10_000), 200 + random(20_000)];
  const ending =
    number % 100_000 === 1 ? `,"outcome":"cancelled"` : status === "failed" ? `,"error":"${ERRORS[random(4)]}"` : "";
  const [start, middle, end] = [0, took / 3, took].map((after) => new Date(at + after).toISOString());
  // By hand, since JSON.stringify would take a good part of the machine from the server.
  const steps = `[{"name":"read","status":"finished","started_at":"${start}","finished_at":"${middle}"},
    {"name":"write","status":"${status}","started_at":"${middle}","finished_at":"${end}","items":${items}}]`;
  const log = `["reading partition ${random(1e6)}","read ${items} rows","wrote ${items} rows in ${took} ms"]`;
  return `{"job":"${job}","external_id":"${crypto.randomUUID()}","status":"${status}"${ending},"started_at":"${start}",
    "finished_at":"${end}","items":${items},"host":"worker-${random(40)}","steps":${steps},"log":${log}}`;
}

/** Oldest first, from where an earlier load stopped. */
export async function loadSkewed(server: Server, runs: number): Promise<void> {
  const { finished, failed } = await server.get("/runs/counts");
  const [stored, start] = [finished + failed, Date.now() - 90 * DAY_MS - 30_000];
  const took = await milliseconds(async () => {
    let sending: Promise<unknown> = Promise.resolve();
    for (let first = stored; first < runs; first += BATCH) {
      const numbers = Array.from({ length: Math.min(BATCH, runs - first) }, (_, n) => first + n);
      const batch = `[${numbers.map((number) => skewedRun(number, start + (90 * DAY_MS * number) / runs))}]`;
      const before = sending;
      sending = call(server, "/api/v1/reports", batch);
      await before;
    }
    await sending;
  });
  if (stored < runs) printRate("Reports with two steps and a log", runs - stored, took);
}
