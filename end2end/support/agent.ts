import { join } from "node:path";
import type { Command } from "./command.ts";
import type { Server } from "./server.ts";
import { until } from "./wait.ts";

/** A real `runboard agent`, which its server stops when it is removed. */
export class Agent {
  readonly env: Record<string, string | undefined>;
  command?: Command;
  private readonly server: Server;

  constructor(server: Server, cluster: string, env: Record<string, string | undefined> = {}) {
    this.server = server;
    const data = join(server.folder, `agent-${server.agents.push(this)}`);
    this.env = { RUNBOARD_CLUSTER: cluster, RUNBOARD_DATA: data, RUNBOARD_DATABASE_URL: undefined, ...env };
  }

  async start(): Promise<this> {
    const command = this.server.spawn(["agent"], this.env);
    this.command = command;
    await until(() => command.hasExited || command.stdout.includes("works for"));
    if (command.hasExited) throw new Error(`The agent did not start: ${command.stderr}`);
    return this;
  }

  /** As runs name it. */
  get name(): string {
    return this.command?.stdout.match(/The agent (.*) works/)?.[1] ?? "";
  }

  async stop(signal: NodeJS.Signals): Promise<void> {
    this.command?.process.kill(signal);
    await until(() => this.command?.hasExited ?? true);
  }
}
