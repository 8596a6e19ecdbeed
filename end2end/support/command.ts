import { type ChildProcessWithoutNullStreams, type SpawnOptionsWithoutStdio, spawn } from "node:child_process";
import { resolve } from "node:path";

export const BINARY = process.env.RUNBOARD_BIN ?? resolve(import.meta.dirname, "../../target/debug/runboard");

export interface Exit {
  code: number | null;
  signal: string | null;
  stdout: string;
  stderr: string;
}

/** A running `runboard`, with what it has printed so far. */
export class Command {
  readonly process: ChildProcessWithoutNullStreams;
  readonly exit: Promise<Exit>;
  stdout = "";
  stderr = "";

  constructor(args: string[], options: SpawnOptionsWithoutStdio = {}) {
    this.process = spawn(BINARY, args, options);
    for (const stream of ["stdout", "stderr"] as const) {
      this.process[stream].setEncoding("utf8").on("data", (text: string) => {
        this[stream] += text;
      });
    }
    this.exit = new Promise((done, fail) => {
      this.process.on("error", fail);
      this.process.on("close", (code, signal) => done({ code, signal, stdout: this.stdout, stderr: this.stderr }));
    });
  }

  get hasExited(): boolean {
    return this.process.exitCode !== null || this.process.signalCode !== null;
  }
}
