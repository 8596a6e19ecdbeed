import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { join, resolve } from "node:path";
import { tree } from "./processes.ts";
import { until } from "./wait.ts";

export type Environment = Record<string, string | undefined>;

export function pythonTool(name: string): string {
  return join(process.env.PYTHON_TOOLS ?? resolve(import.meta.dirname, "../../target/python-tools"), "bin", name);
}

export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await new Promise((closed) => probe.close(closed));
  return port;
}

/** Someone else's program, which a test starts and stops. */
export class Program {
  readonly process: ChildProcess;
  output = "";

  constructor(command: string, args: (string | number)[], cwd: string, env: Environment = {}) {
    const environment = { PATH: process.env.PATH, HOME: cwd, LANG: "C.UTF-8", PYTHONDONTWRITEBYTECODE: "1", ...env };
    this.process = spawn(command, args.map(String), { cwd, env: environment });
    for (const stream of [this.process.stdout, this.process.stderr]) {
      stream?.on("data", (text) => {
        this.output = (this.output + text).slice(-100_000);
      });
    }
  }

  get hasExited(): boolean {
    return this.process.exitCode !== null || this.process.signalCode !== null;
  }

  async until(isReady: () => unknown, limitMs?: number): Promise<this> {
    await until(() => {
      if (this.hasExited) throw new Error(`${this.process.spawnfile} exited: ${this.output.slice(-3000)}`);
      return isReady();
    }, limitMs);
    return this;
  }

  listening(port: number): Promise<this> {
    const accepts = (done: (accepts: boolean) => void): void => {
      const socket = connect(port, "127.0.0.1").on("error", () => done(false));
      socket.on("connect", () => socket.end(() => done(true)));
    };
    return this.until(() => new Promise(accepts));
  }

  /** Gives what it printed, and fails unless it succeeds. */
  async finished(): Promise<string> {
    const [code] = await once(this.process, "close");
    if (code !== 0) throw new Error(`${this.process.spawnfile} failed: ${this.output.slice(-3000)}`);
    return this.output;
  }

  /** With all below it. */
  async kill(): Promise<void> {
    for (const { pid } of this.hasExited ? [] : tree(Number(this.process.pid))) {
      try {
        process.kill(pid, "SIGKILL");
      } catch {}
    }
    await until(() => this.hasExited);
  }
}
