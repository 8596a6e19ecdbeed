export { setTimeout as sleep } from "node:timers/promises";

import { setTimeout as sleep } from "node:timers/promises";

/** Polls until `probe` gives something truthy. The limit only keeps a failing test from hanging. */
export async function until<T>(probe: () => T | Promise<T>, limitMs = 60_000): Promise<NonNullable<T>> {
  for (const giveUp = Date.now() + limitMs; Date.now() < giveUp; await sleep(20)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`This never came true: ${probe}`);
}
