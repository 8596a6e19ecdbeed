import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import type { Command } from "../support/command.ts";
import { tree } from "../support/processes.ts";
import type { Json } from "../support/server.ts";
import { sleep, until } from "../support/wait.ts";
import { ask } from "./load.ts";
import type { Random } from "./random.ts";
import { LEASE_MS, type World } from "./world.ts";

/** It breaks something, sees that it is broken, and mends it. One that does not see that fails. */
export type Fault = (world: World, random: Random) => Promise<void>;

/** Mostly short, and now and then longer than a lease. */
const lasting = (random: Random): Promise<void> =>
  sleep(random.between(1, 5) === 1 ? random.between(LEASE_MS, LEASE_MS + 1500) : random.between(50, 1200));

async function kill(command: Command | undefined): Promise<void> {
  assert.ok(command && !command.hasExited, `It had exited by itself: ${command?.stderr.slice(-2000)}`);
  command.process.kill("SIGKILL");
  await until(() => command.hasExited);
  assert.equal(command.process.signalCode, "SIGKILL");
}

/** Below an agent are its keepers, and below a busy keeper is a step. */
function isAtWork(agent: Command | undefined): boolean {
  const pid = Number(agent?.process.pid);
  return tree(pid).some((process) => process.pid !== pid && process.parent !== pid);
}

async function freeze(command: Command | undefined, random: Random): Promise<void> {
  command?.process.kill("SIGSTOP");
  await until(() => tree(Number(command?.process.pid))[0].state === "T");
  await lasting(random);
  command?.process.kill("SIGCONT");
}

const fillDatabaseDisk =
  (what: "bytes" | "inodes"): Fault =>
  async ({ databaseDisk, postgres, servers: [server] }, random) => {
    await until(async () => (await ask(server, "/healthz"))?.code === 200);
    const running = postgres ? 0 : await server.trigger("probe");
    if (running) await server.printed(running, "tick");
    // Held still, so that the filler cannot also take the reserve that the server gives up.
    server.command?.process.kill("SIGSTOP");
    databaseDisk.fill(what);
    server.command?.process.kill("SIGCONT");
    // PostgreSQL notices only when a table must grow.
    const log = (): string[] => (postgres ? [randomBytes(300_000).toString("base64")] : []);
    const report = (): Json => ({ job: "bulk", external_id: crypto.randomUUID(), status: "finished", log: log() });
    await until(async () => (await ask(server, "/api/v1/reports", report()))?.code === 503);
    if (running) {
      assert.match((await until(() => ask(server, "/healthz"))).detail, /disk is full/);
      assert.equal((await server.call("POST", "/jobs/probe/runs")).status, 503);
      await sleep(200);
      await server.post(`/runs/${running}/cancel`);
      assert.equal((await server.ended(running)).outcome, "cancelled");
    }
    await lasting(random);
    databaseDisk.free();
    await until(async () => {
      await postgres?.ensureRunning();
      return (await ask(server, "/healthz"))?.code === 200;
    }, 30_000);
  };

export function ofServers({ postgres }: World): Record<string, Fault> {
  const restartPostgres =
    (mode: "fast" | "immediate"): Fault =>
    async ({ servers }, random) => {
      await postgres?.stop(mode);
      assert.notEqual((await ask(servers[0], "/healthz"))?.code, 200);
      await lasting(random);
      await postgres?.ensureRunning();
    };
  return {
    async "kill a server"({ servers }: World, random: Random): Promise<void> {
      const server = random.pick(servers);
      await kill(server.command);
      await lasting(random);
      // A connection may hold its port for a moment.
      await until(() => server.start().catch((error) => assert.match(String(error), /in use/)));
    },
    "freeze a server": ({ servers }, random) => freeze(random.pick(servers).command, random),
    "fill the database's disk": fillDatabaseDisk("bytes"),
    ...(postgres
      ? { "restart PostgreSQL": restartPostgres("fast"), "crash PostgreSQL": restartPostgres("immediate") }
      : { "use up the database's inodes": fillDatabaseDisk("inodes") }),
  };
}

const loseAnswer =
  (call: string): Fault =>
  async ({ proxies }) => {
    const all = proxies.flat();
    for (const proxy of all) proxy.loseAnswerTo = new RegExp(`^POST /agent/v1/${call}`);
    await until(() => all.some((proxy) => !proxy.loseAnswerTo));
    for (const proxy of all) proxy.loseAnswerTo = undefined;
  };

export const OF_AGENTS: Record<string, Fault> = {
  async "kill an agent"({ agents }: World, random: Random): Promise<void> {
    const inTurn = random.shuffled(agents);
    const agent = await until(() => inTurn.find(({ command }) => isAtWork(command)));
    await kill(agent.command);
    await lasting(random);
    await agent.start();
  },
  "freeze an agent": ({ agents }, random) => freeze(random.pick(agents).command, random),
  async "drop an agent's traffic"({ proxies }: World, random: Random): Promise<void> {
    const own = random.pick(proxies);
    const losses = (): number => own.reduce((sum, proxy) => sum + proxy.losses, 0);
    const before = losses();
    for (const proxy of own) proxy.isSilent = true;
    await Promise.all([lasting(random), until(() => losses() > before)]);
    for (const proxy of own) proxy.isSilent = false;
  },
  "lose a report's acknowledgement": loseAnswer("report"),
  "lose a check-in's answer": loseAnswer("check-in"),
  async "fill the agents' disk"({ agentDisk, servers }: World, random: Random): Promise<void> {
    const failures = async (): Promise<number | undefined> =>
      (await ask(random.pick(servers), "/api/v1/runs/counts?outcome=agent&children=true"))?.failed;
    const before = await until(async () => (await failures())?.toString());
    const what = random.pick(["bytes", "inodes"] as const);
    await until(async () => {
      // Each run that ends gives back enough for the next.
      agentDisk.fill(what);
      return Number(await failures()) > Number(before);
    });
    agentDisk.free();
  },
};
