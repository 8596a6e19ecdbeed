import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Broker } from "./brokers.ts";
import { Program, pythonTool } from "./program.ts";
import type { Json } from "./server.ts";

/** Real Celery workers and senders, for the application in `celery_app.py`. */
export class Celery {
  private readonly folder = mkdtempSync(join(tmpdir(), "runboard-celery-"));
  private readonly programs: Program[] = [];
  settings: Json = { worker_send_task_events: true, task_send_sent_event: true };
  readonly broker: Broker;

  constructor(broker: Broker) {
    this.broker = broker;
  }

  python(...args: (string | number)[]): Program {
    const settings = JSON.stringify(this.settings);
    const env = { BROKER: this.broker.url, SETTINGS: settings, PYTHONPATH: import.meta.dirname, C_FORCE_ROOT: "1" };
    const program = new Program(pythonTool("python"), ["-W", "ignore", ...args], this.folder, env);
    this.programs.push(program);
    return program;
  }

  worker(name = "one@test", ...more: string[]): Promise<Program> {
    const options = ["-n", name, "-c", 2, "-l", "info", "--without-mingle", "--without-gossip", ...more];
    const worker = this.python("-m", "celery", "-A", "celery_app", "worker", ...options);
    return worker.until(() => worker.output.includes(`${name} ready`));
  }

  /** Each task has a `name`, and any of the options of `send_task`. Gives their ids. */
  async send(...tasks: Json[]): Promise<string[]> {
    return JSON.parse(await this.python("-m", "celery_app", JSON.stringify(tasks)).finished());
  }

  read(name: string): string {
    return existsSync(join(this.folder, name)) ? readFileSync(join(this.folder, name), "utf8") : "";
  }

  open(gate: string): void {
    writeFileSync(join(this.folder, gate), "");
  }

  async remove(): Promise<void> {
    await Promise.all(this.programs.map((program) => program.kill()));
    await this.broker.remove();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }
}
