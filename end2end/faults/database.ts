import { execFile, execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { freePort } from "../support/program.ts";

const NEED = resolve(import.meta.dirname, "../scripts/need");
// PostgreSQL refuses to run as root.
const OWNER = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};

/** A PostgreSQL of the suite's own, on loopback, which it may crash. */
export class Postgres {
  url = "";
  private settings = "";
  private readonly programs = execFileSync(NEED, ["--postgres-bin"], { encoding: "utf8" }).trim();
  private readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  private async run(program: string, ...args: string[]): Promise<void> {
    await promisify(execFile)(join(this.programs, program), ["-D", "pg", ...args], { cwd: this.folder, ...OWNER });
  }

  async create(): Promise<this> {
    const [port, password] = [await freePort(), randomBytes(16).toString("hex")];
    writeFileSync(join(this.folder, "password"), password);
    await this.run("initdb", ..."-U runboard -A password --pwfile password -E UTF8 --no-locale".split(" "));
    this.url = `postgres://runboard:${password}@127.0.0.1:${port}/postgres`;
    this.settings = `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_wal_size=128MB`;
    await this.ensureRunning();
    return this;
  }

  async ensureRunning(): Promise<void> {
    await this.run("pg_ctl", "status").catch(() => this.run("pg_ctl", "start", "-w", "-l", "log", "-o", this.settings));
  }

  /** With `immediate` it writes nothing more, and must recover at its next start. */
  stop(mode: "fast" | "immediate"): Promise<void> {
    return this.run("pg_ctl", "stop", "-m", mode);
  }
}
