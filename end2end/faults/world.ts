import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Agent } from "../support/agent.ts";
import { LossyProxy } from "../support/proxy.ts";
import { type Database, Server, step } from "../support/server.ts";
import { Postgres } from "./database.ts";
import { Volume } from "./volume.ts";

export const LEASE_MS = 3000;
export const QUEUE_LIMIT = 3;
export const MAX_RUNNING = 2;
export const LOG_LINES = 200;

/** Servers, agents that reach them through proxies, a database, and jobs that note when they really execute. */
export class World {
  readonly folder = mkdtempSync(join(tmpdir(), "runboard-faults-"));
  /** A line when a step starts and one when it ends: the word, the run, the time in ns and the process. */
  readonly executions = join(this.folder, "executions");
  readonly databaseDisk = new Volume(join(this.folder, "database"));
  readonly agentDisk = new Volume(join(this.folder, "agents"));
  readonly servers: Server[] = [];
  readonly agents: Agent[] = [];
  readonly proxies: LossyProxy[][] = [];
  postgres?: Postgres;

  async start(database: Database): Promise<this> {
    chmodSync(this.folder, 0o755);
    writeFileSync(this.executions, "");
    if (database === "postgres") this.postgres = await new Postgres(this.databaseDisk.path).create();
    const storage = this.postgres
      ? { RUNBOARD_DATABASE_URL: this.postgres.url }
      : { RUNBOARD_DATA: join(this.databaseDisk.path, "data") };
    while (this.servers.length < (this.postgres ? 3 : 1)) {
      const server = new Server("sqlite");
      Object.assign(server.env, storage, { RUNBOARD_LEASE: `${LEASE_MS}ms`, RUNBOARD_SLOTS: "2" });
      this.servers.push(server);
      await server.start();
    }
    const [first] = this.servers;
    const token = (await first.cli("token", "create", "far", "--cluster", "far")).stdout;
    for (const name of ["a", "b"]) {
      const proxies = await Promise.all(this.servers.map((server) => new LossyProxy(server.url).start()));
      const urls = proxies.map((proxy) => proxy.url);
      const agent = new Agent(first, "far", {
        RUNBOARD_TOKEN: token,
        RUNBOARD_URL: (name === "a" ? urls : urls.reverse()).join(","),
        RUNBOARD_DATA: join(this.agentDisk.path, name),
        RUNBOARD_SLOTS: "4",
      });
      this.proxies.push(proxies);
      this.agents.push(await agent.start());
    }
    await first.text("/queues/limited", "PATCH", { limit: QUEUE_LIMIT });
    await first.post("/apply", { name: "faults", files: this.jobs() });
    return this;
  }

  private jobs(): Record<string, string> {
    const note = (word: string): string => `echo ${word} $RUNBOARD_RUN_ID $(date +%s%N) $$ >> ${this.executions}`;
    const noted = (script: string): string => step("work", `${note("start")}; ${script}; ${note("end")}`);
    const count = noted(`seq ${LOG_LINES / 2}; sleep 0.15; seq ${LOG_LINES / 2 + 1} ${LOG_LINES}`);
    const [far, limited] = ['cluster = "far"\n', `queue = "limited"\nmax_running = ${MAX_RUNNING}\n`];
    return {
      near: limited + count,
      far: far + limited + count,
      repeatable: `${far}${limited}retries = 2\nretry_lost = true\nretry_delay = "100ms"${count}`,
      hang: `${far}max_running = 2\ngrace = "200ms"${noted("exec sleep 3600")}`,
      probe: step("work", "while sleep 0.05; do echo tick; done"),
      shards: `${far}parallelism = 3${noted("sleep 0.05")}`,
      cron: `schedule = "* * * * * *"\ncatch_up = "all"\nmax_running = 4${noted("true")}`,
      windows: `${far}run_interval = "2s"\nretry_delay = "10ms"${noted("true")}`,
    };
  }

  async remove(): Promise<void> {
    await Promise.all(this.agents.map((agent) => agent.stop("SIGKILL")));
    await Promise.all(this.servers.map((server) => server.stop("SIGKILL").then(() => server.remove())));
    await this.postgres?.stop("immediate").catch(() => {});
    for (const volume of [this.databaseDisk, this.agentDisk]) volume.remove();
    rmSync(this.folder, { recursive: true, force: true });
  }
}
