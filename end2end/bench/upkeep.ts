import assert from "node:assert";
import type { Server } from "../support/server.ts";
import { sleep } from "../support/wait.ts";
import { load } from "./history.ts";
import { call, milliseconds, print, printRate, printShares } from "./measure.ts";

/** Two small answers that need no database, in turns: one behind the check of the token, and one before it. */
export async function authenticating(server: Server): Promise<void> {
  const { token } = await server.post("/tokens", { name: "bench", scope: "read" });
  const [open, guarded]: number[][] = [[], []];
  const time = (path: string, status: number): Promise<number> =>
    milliseconds(() => assert.rejects(call(server, path, undefined, token), new RegExp(`: ${status}`)));
  for (let round = 0; round < 20_000; round++) {
    open.push(await time("/assets/none", 404));
    guarded.push(await time("/", 303));
  }
  const mean = (samples: number[]): number => samples.reduce((sum, one) => sum + one) / samples.length;
  print("What a token adds to a call, on average", `${(mean(guarded) - mean(open)).toFixed(3)} ms`);
}

/** All but the last day of a month is purged, while one client reports a run every few milliseconds. */
export function purging(runs: number): (server: Server) => Promise<void> {
  return async (server: Server): Promise<void> => {
    await load(server, Math.ceil((runs * 30) / 29));
    let [sent, took] = [0, 0];
    const writes = async (isDone: () => unknown): Promise<number[]> => {
      const samples: number[] = [];
      while (!isDone()) {
        const report = JSON.stringify({ job: "live", external_id: sent++, status: "finished", log: ["done"] });
        samples.push(await milliseconds(() => call(server, "/api/v1/reports", report)));
        await sleep(3);
      }
      return samples;
    };
    printShares("A write, alone", await writes(() => sent > 2000));
    took = await milliseconds(() => server.text("/retention", "PUT", { runs: "1d" }));
    print("Counting what would go", `${(took / 1000).toFixed(1)} s`);
    const removed = (): string | undefined => server.command?.stderr.match(/Retention removed ([\d,]+) runs/)?.[1];
    took = await milliseconds(async () => printShares("A write, during the purge", await writes(removed)));
    printRate(`Runs purged, of ${removed()}`, Number(removed()?.replaceAll(",", "")), took);
  };
}

/** 200 runs of 2,000 lines each, with times, ids and numbers that do not repeat. */
export async function logs(server: Server): Promise<void> {
  const used = async (): Promise<number> => (await server.get("/retention")).disk.used_bytes;
  const line = (n: number): string =>
    `${new Date(Date.now() + n * 37).toISOString()} INFO loader.batch order=${Math.floor(Math.random() * 1e8)} ` +
    `wrote ${Math.floor(Math.random() * 5000)} rows to warehouse.orders in ${(Math.random() * 90).toFixed(1)} ms`;
  let [bytes, before] = [0, await used()];
  for (let run = 0; run < 200; run++) {
    const log = Array.from({ length: 2000 }, (_, n) => line(n));
    bytes += log.join("\n").length;
    await server.post("/reports", { job: "talkative", external_id: run, status: "finished", log });
  }
  print("Disk for logs, as a share of their size", `${((100 * ((await used()) - before)) / bytes).toFixed(0)}%`);
}
