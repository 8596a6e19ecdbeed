import { Agent, request } from "node:http";
import { type Server, TOKEN } from "../support/server.ts";

const connections = new Agent({ keepAlive: true });

/** A call with as little of the client's own time in it as Node allows. */
export function call(server: Server, path: string, body?: string, token = TOKEN): Promise<string> {
  return new Promise((done, fail) => {
    const options = {
      agent: connections,
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${token}` },
    };
    const sent = request(server.url + path, options, (response) => {
      const chunks: Buffer[] = [];
      response.on("data", (chunk: Buffer) => chunks.push(chunk));
      response.on("end", () => {
        const text = Buffer.concat(chunks).toString();
        if (Number(response.statusCode) < 300) done(text);
        else fail(new Error(`${path}: ${response.statusCode} ${text.slice(0, 300)}`));
      });
    });
    sent.on("error", fail).end(body);
  });
}

export async function milliseconds(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

export function print(measure: string, figure: string): void {
  console.log(`| ${measure.padEnd(52)} | ${figure} |`);
}

function percentiles(samples: number[], shares: number[]): string[] {
  const sorted = samples.toSorted((a, b) => a - b);
  return shares.map((share) => sorted[Math.ceil(share * sorted.length) - 1].toFixed(1));
}

export function printSamples(measure: string, samples: number[]): void {
  const [median, high] = percentiles(samples, [0.5, 0.95]);
  print(measure, `${median} ms (p95 ${high})`);
}

export function printShares(measure: string, samples: number[]): void {
  print(`${measure}: median; p99; worst`, `${percentiles(samples, [0.5, 0.99, 1]).join("; ")} ms`);
}

/** `sample` gives one time. The first is left out, as a warm-up. */
export async function repeat(measure: string, count: number, sample: () => Promise<number>): Promise<void> {
  const samples: number[] = [];
  while (samples.length <= count) samples.push(await sample());
  printSamples(measure, samples.slice(1));
}

export function printRate(measure: string, count: number, took: number): void {
  print(measure, `${Math.round((count * 1000) / took).toLocaleString("en")} a second`);
}
