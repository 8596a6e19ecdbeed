import { statSync } from "node:fs";
import { join } from "node:path";
import { psql } from "../support/postgres.ts";
import { mebibytes, tree } from "../support/processes.ts";
import { ago, type Server } from "../support/server.ts";
import { sleep } from "../support/wait.ts";
import { call, milliseconds, print, printRate, repeat } from "./measure.ts";

const DAY_MINUTES = 24 * 60;
const MONTH_MS = 30 * DAY_MINUTES * 60_000;

/** A month of runs of 200 jobs, of which 5% failed, reported oldest first in batches of 1,000. */
export async function load(server: Server, runs: number): Promise<void> {
  const start = Date.now() - MONTH_MS;
  const report = (number: number): object => {
    const [at, failed] = [start + (MONTH_MS * number) / runs, Math.random() < 0.05];
    return {
      job: `job-${Math.floor(Math.random() * 200)}`,
      external_id: crypto.randomUUID(),
      status: failed ? "failed" : "finished",
      started_at: new Date(at),
      finished_at: new Date(at + Math.random() * 60_000),
      items: 1 + Math.floor(Math.random() * 10_000),
      error: failed ? "connection refused" : undefined,
    };
  };
  let took = 0;
  for (let first = 0; first < runs; first += 1000) {
    const batch = JSON.stringify(Array.from({ length: Math.min(1000, runs - first) }, (_, n) => report(first + n)));
    took += await milliseconds(() => call(server, "/api/v1/reports", batch));
  }
  printRate("Reports, in batches of 1,000", runs, took);
  const bytes = server.env.RUNBOARD_DATABASE_URL
    ? Number(psql("SELECT pg_database_size(current_database())"))
    : statSync(join(server.folder, "runboard-data/runboard.db")).size;
  print("Disk for each of those runs", `${Math.round(bytes / runs)} bytes`);
}

export async function reads(server: Server): Promise<void> {
  const week = `from=${ago(7 * DAY_MINUTES)}`;
  for (const [measure, path] of [
    ["API: newest 50 runs", "/api/v1/runs"],
    [
      "API: 50 failed runs of one job, 3 weeks back",
      `/api/v1/runs?job=job-7&status=failed&to=${ago(21 * DAY_MINUTES)}`,
    ],
    ["API: counts for 7 days", `/api/v1/runs/counts?${week}`],
    ["API: histogram for 7 days", `/api/v1/runs/histogram?${week}`],
    ["API: histogram for all time", "/api/v1/runs/histogram"],
    ["API: a search of errors that finds nothing (first 40,000)", "/api/v1/runs?error=nothing"],
    ["Server rendering: Jobs", "/jobs"],
    ["Server rendering: a job's page", "/jobs/job-7"],
    ["Server rendering: History", "/history"],
    ["Server rendering: Monitor, Completed", "/monitor?tab=completed"],
    ["Server rendering: History, all time, with a run", "/history?range=all&run=1"],
  ]) {
    await repeat(measure, 100, () => milliseconds(() => call(server, path)));
  }
}

export async function exporting(server: Server, runs: number): Promise<void> {
  const memory = [mebibytes(server.pid, "VmRSS")];
  const watching = setInterval(() => memory.push(mebibytes(server.pid, "VmRSS")), 100);
  const took = await milliseconds(async () =>
    (await server.call("GET", "/runs/export")).body?.pipeTo(new WritableStream()),
  );
  clearInterval(watching);
  print("Memory that the export added", `${(Math.max(...memory) - memory[0]).toFixed(0)} MiB`);
  printRate("Runs exported as CSV", runs, took);
}

export async function commandLine(server: Server): Promise<void> {
  for (const command of ["runs", "jobs"])
    await repeat(`CLI: runboard ${command}`, 20, () => milliseconds(() => server.cli(command)));
}

export async function idle(server: Server): Promise<void> {
  await server.stop();
  await server.start();
  for (const path of ["/jobs", "/history"]) await call(server, path);
  await sleep(15_000);
  const memory = tree(server.pid).reduce((sum, { pid }) => sum + mebibytes(pid, "Pss"), 0);
  print("Idle memory (PSS), after showing both pages", `${memory.toFixed(0)} MiB`);
}
