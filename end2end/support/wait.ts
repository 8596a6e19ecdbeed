export { setTimeout as sleep } from "node:timers/promises";

import { setTimeout as sleep } from "node:timers/promises";

/** Of one turn, no more than this counts: the rest is time in which this process or its machine stood still. */
const LONGEST_TURN_MS = 3000;

/** Polls until `probe` gives something truthy. The limit only keeps a failing test from hanging. */
export async function until<T>(probe: () => T | Promise<T>, limitMs = 60_000): Promise<NonNullable<T>> {
  for (let waited = 0; waited < limitMs;) {
    const began = performance.now();
    const value = await probe();
    if (value) return value;
    await sleep(20);
    waited += Math.min(performance.now() - began, LONGEST_TURN_MS);
  }
  throw new Error(`This never came true: ${probe}`);
}
