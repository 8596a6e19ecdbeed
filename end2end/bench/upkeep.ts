import assert from "node:assert";
import type { Server } from "../support/server.ts";
import { sleep } from "../support/wait.ts";
import { load } from "./history.ts";
import { call, milliseconds, print, printRate } from "./measure.ts";

function share(samples: number[], of: number): number {
  return samples.toSorted((a, b) => a - b)[Math.ceil(of * samples.length) - 1];
}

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
    const writes = async (isDone: () => unknown): Promise<string> => {
      const samples: number[] = [];
      while (!isDone()) {
        const report = JSON.stringify({ job: "live", external_id: sent++, status: "finished", log: ["done"] });
        samples.push(await milliseconds(() => call(server, "/api/v1/reports", report)));
        await sleep(3);
      }
      return [0.5, 0.99, 1].map((of) => share(samples, of).toFixed(1)).join("; ");
    };
    print("A write, alone: median; p99; worst", `${await writes(() => sent > 2000)} ms`);
    took = await milliseconds(() => server.text("/retention", "PUT", { runs: "1d" }));
    print("Counting what would go", `${(took / 1000).toFixed(1)} s`);
    const removed = (): string | undefined => server.command?.stderr.match(/Retention removed ([\d,]+) runs/)?.[1];
    took = await milliseconds(async () => print("A write, during the purge", `${await writes(removed)} ms`));
    printRate(`Runs purged, of ${removed()}`, Number(removed()?.replaceAll(",", "")), took);
  };
}
