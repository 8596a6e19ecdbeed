import { spawnSync } from "node:child_process";
import { parseArgs } from "node:util";
import type { Database } from "../support/server.ts";
import { sleep } from "../support/wait.ts";
import { type Fault, OF_AGENTS, ofServers } from "./faults.ts";
import { Load } from "./load.ts";
import { check } from "./promises.ts";
import { Random } from "./random.ts";
import { World } from "./world.ts";

const { values } = parseArgs({
  options: {
    faults: { type: "string", default: "96" },
    seed: { type: "string", default: "1" },
    only: { type: "string", multiple: true, default: ["sqlite", "postgres"] },
  },
});
const seed = Number(values.seed);

/** Every kind comes once, in a seeded order, before any comes again. */
async function inflict(world: World, kinds: Record<string, Fault>, count: number, random: Random): Promise<string[]> {
  const fired: string[] = [];
  while (fired.length < count) {
    for (const [name, fault] of random.shuffled(Object.entries(kinds)).slice(0, count - fired.length)) {
      await sleep(random.between(100, 1000));
      await fault(world, random).catch((cause) => Promise.reject(new Error(`"${name}" failed`, { cause })));
      fired.push(name);
    }
  }
  return fired;
}

/** Faults of servers and faults of agents go on side by side, so they overlap. */
async function attempt(database: Database, count: number): Promise<void> {
  const world = new World();
  try {
    await world.start(database);
    const load = new Load(world.servers, new Random(seed));
    load.start();
    const lanes = [ofServers(world), OF_AGENTS];
    const fired = await Promise.all(
      lanes.map((kinds, n) => inflict(world, kinds, count / 2, new Random(seed * 2 + n))),
    );
    await load.stop();
    const checked = await check(world, load);
    console.log(`${database}, seed ${seed}: every promise held through ${fired.flat().length} faults. ${checked}.`);
    for (const name of new Set(fired.flat().sort())) {
      console.log(`  ${fired.flat().filter((other) => other === name).length} × ${name}`);
    }
  } catch (error) {
    for (const { command } of [...world.servers, ...world.agents]) {
      const { pid, exitCode, signalCode } = command?.process ?? {};
      const threads = spawnSync("ps", ["-L", "-o", "tid,stat,pcpu,wchan:30,comm", "-p", String(pid)]).stdout;
      console.error(`--- ${pid}: ${exitCode ?? signalCode ?? "alive"}\n${threads}${command?.stderr.slice(-1500)}`);
    }
    console.error(`${database}, seed ${seed}:`, error);
    process.exitCode = 1;
  } finally {
    await world.remove();
  }
}

await Promise.all(values.only.map((name) => attempt(name as Database, Number(values.faults) / values.only.length)));
process.exit();
