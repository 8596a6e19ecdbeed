import { type Json, type Server, TOKEN } from "../support/server.ts";
import { sleep } from "../support/wait.ts";
import type { Random } from "./random.ts";

/** Undefined if no answer came. */
export async function ask(server: Server, path: string, body?: unknown, key?: string): Promise<Json> {
  try {
    const response = await fetch(server.url + path, {
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${TOKEN}`, ...(key && { "idempotency-key": key }) },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(2000),
    });
    return { code: response.status, ...(await response.json()) };
  } catch {
    return undefined;
  }
}

/** Clients that go on asking whatever breaks, and remember what was acknowledged. */
export class Load {
  /** Each key made one run. */
  readonly triggers = new Map<string, number>();
  readonly reports = new Map<string, number>();
  /** The run as the answer gave it. */
  readonly cancels: Json[] = [];
  private isStopping = false;
  private clients: Promise<void>[] = [];
  private readonly servers: Server[];
  private readonly random: Random;

  constructor(servers: Server[], random: Random) {
    this.servers = servers;
    this.random = random;
  }

  start(): void {
    const loop = async (pauseMs: number, work: () => Promise<unknown>): Promise<void> => {
      while (!this.isStopping) await work().then(() => sleep(this.random.between(0, 2 * pauseMs)));
    };
    this.clients = [
      loop(250, () => this.trigger(this.random.pick(["near", "far", "repeatable"]))),
      loop(2000, () => this.trigger("shards")),
      loop(50, () => this.report()),
      loop(200, () => this.triggerAndCancel()),
    ];
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    await Promise.all(this.clients);
  }

  /** Repeats a request, on any server, until it is acknowledged. */
  private async insist(path: string, body: unknown, key?: string): Promise<Json> {
    for (const giveUp = Date.now() + 120_000; Date.now() < giveUp; await sleep(50)) {
      const answer = await ask(this.random.pick(this.servers), `/api/v1${path}`, body, key);
      if (answer?.code < 300) return answer;
      if (answer && answer.code !== 503) throw new Error(`${path}: ${JSON.stringify(answer)}`);
    }
    throw new Error(`${path} was not acknowledged for two minutes`);
  }

  private async trigger(job: string): Promise<number> {
    const key = crypto.randomUUID();
    const { id } = await this.insist(`/jobs/${job}/runs`, {}, key);
    this.triggers.set(key, id);
    return id;
  }

  private async report(): Promise<void> {
    const [external_id, status] = [crypto.randomUUID(), this.random.pick(["finished", "failed"])];
    this.reports.set(external_id, (await this.insist("/reports", { job: "watched", external_id, status })).id);
  }

  private async triggerAndCancel(): Promise<void> {
    const id = await this.trigger("hang");
    await sleep(this.random.pick([0, 5, 300, 1500]));
    this.cancels.push(await this.insist(`/runs/${id}/cancel`, {}));
  }
}
