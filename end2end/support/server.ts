import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Agent } from "./agent.ts";
import { Command, type Exit } from "./command.ts";
import { newSchema } from "./postgres.ts";
import { until } from "./wait.ts";

export type Database = "sqlite" | "postgres";
// biome-ignore lint/suspicious/noExplicitAny: the tests are what checks the shape of an answer
export type Json = any;

export const TOKEN = "end2end-admin-token";

/** The real binary on a free loopback port, with a folder and a database of its own. */
export class Server {
  readonly folder = mkdtempSync(join(tmpdir(), "runboard-"));
  readonly jobs = join(this.folder, "jobs");
  readonly env: Record<string, string | undefined>;
  url = "http://127.0.0.1:0";
  command?: Command;
  readonly agents: Agent[] = [];

  constructor(database: Database) {
    mkdirSync(this.jobs);
    this.env = {
      PATH: process.env.PATH,
      HOME: this.folder,
      RUNBOARD_ADMIN_TOKEN: TOKEN,
      RUNBOARD_SHUTDOWN_GRACE: "0s",
    };
    if (database === "postgres") this.env.RUNBOARD_DATABASE_URL = newSchema();
  }

  /** Starts it, or starts it again on the same port. */
  async start(...args: string[]): Promise<this> {
    const listen = ["--listen", new URL(this.url).host];
    const command = new Command([...(args.length ? args : ["serve"]), ...listen], { cwd: this.folder, env: this.env });
    this.command = command;
    await until(() => command.hasExited || command.stdout.includes("/sign-in"));
    if (command.hasExited) throw new Error(`The server did not start: ${command.stderr}`);
    this.url = command.stdout.split(/\s/)[3];
    return this;
  }

  get pid(): number {
    return Number(this.command?.process.pid);
  }

  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    this.command?.process.kill(signal);
    await until(() => this.command?.hasExited ?? true);
  }

  async remove(): Promise<void> {
    await Promise.all(this.agents.map((agent) => agent.stop("SIGKILL")));
    await this.stop();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }

  /** Another command, set up to reach this server. */
  spawn(args: string[], env: Record<string, string | undefined> = {}): Command {
    const client = { RUNBOARD_URL: this.url, RUNBOARD_TOKEN: TOKEN };
    return new Command(args, { cwd: this.folder, env: { ...this.env, ...client, ...env } });
  }

  cli(...args: string[]): Promise<Exit> {
    return this.spawn(args).exit;
  }

  write(name: string, text: string): void {
    writeFileSync(join(this.jobs, name), text);
  }

  /** A file that a step wrote, or "" while there is none. */
  read(name: string): string {
    return existsSync(join(this.jobs, name)) ? readFileSync(join(this.jobs, name), "utf8") : "";
  }

  /** Saves job files, and waits until the server has them. */
  async define(files: Record<string, string>): Promise<void> {
    for (const [name, text] of Object.entries(files)) this.write(`${name}.toml`, text);
    await until(async () => {
      if (this.command?.stderr.includes(".toml:")) throw new Error(this.command.stderr);
      const names = new Set((await this.get("/jobs?limit=10000")).items.map((job: Json) => job.name));
      return Object.keys(files).every((name) => names.has(name));
    });
  }

  /** A call to the API. A body that is text goes as it is. */
  call(method: string, path: string, body?: unknown, headers: Record<string, string> = {}): Promise<Response> {
    return fetch(`${this.url}/api/v1${path}`, {
      method,
      headers: { authorization: `Bearer ${TOKEN}`, ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
  }

  /** Gives the session's cookie, or "" if it was refused. */
  async signIn(form: Record<string, string>): Promise<string> {
    const body = new URLSearchParams(form);
    const response = await fetch(`${this.url}/sign-in`, { method: "POST", body, redirect: "manual" });
    return response.headers.get("set-cookie")?.split(";")[0] ?? "";
  }

  async text(path: string, method = "GET", body?: unknown): Promise<string> {
    const response = await this.call(method, path, body);
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return text;
  }

  async get(path: string): Promise<Json> {
    return JSON.parse(await this.text(path));
  }

  async post(path: string, body?: unknown): Promise<Json> {
    return JSON.parse(await this.text(path, "POST", body));
  }

  async trigger(job: string, body?: unknown): Promise<number> {
    return (await this.post(`/jobs/${encodeURIComponent(job)}/runs`, body)).id;
  }

  ended(id: number): Promise<Json> {
    return until(async () => {
      const run = await this.get(`/runs/${id}`);
      return run.outcome && run;
    });
  }

  /** Triggers a job, and gives its run once that has ended. */
  async run(job: string, input?: unknown): Promise<Json> {
    return this.ended(await this.trigger(job, { input }));
  }

  log(id: number): Promise<string> {
    return this.text(`/runs/${id}/log.txt`);
  }

  async printed(id: number, text: string): Promise<void> {
    await until(async () => (await this.log(id)).includes(text));
  }

  /** The run that a source knows by this id, once it is as `wanted` says. */
  reported(externalId: string, wanted: (run: Json) => unknown = (run) => run.outcome): Promise<Json> {
    return until(async () => {
      const run = (await this.runs("children=true")).find((run) => run.external_id === externalId);
      return run && wanted(run) && this.get(`/runs/${run.id}`);
    });
  }

  /** The source of this kind, once it is as `wanted` says. */
  source(kind: string, wanted: (source: Json) => unknown = () => true): Promise<Json> {
    return until(async () => (await this.get("/sources")).items.find((one: Json) => one.kind === kind && wanted(one)));
  }

  async sql(query: string): Promise<Json[]> {
    return (await this.post("/sql", { query })).rows;
  }

  /** Oldest first. */
  async runs(query = ""): Promise<Json[]> {
    return (await this.get(`/runs?limit=500&${query}`)).items.reverse();
  }
}

/** The text of a shell step. */
export function step(name: string, run: string, more = ""): string {
  return `\n[[step]]\nname = ${JSON.stringify(name)}\nrun = ${JSON.stringify(run)}\n${more}\n`;
}

/** Shell that waits until the test writes a file. */
export function gate(file: string): string {
  return `until [ -e ${file} ]; do sleep 0.05; done`;
}

export function ago(minutes: number): string {
  return new Date(Date.now() - minutes * 60_000).toISOString();
}
