import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { isAlive } from "../support/processes.ts";
import type { Json, Server } from "../support/server.ts";
import { until } from "../support/wait.ts";
import type { Load } from "./load.ts";
import { LOG_LINES, MAX_RUNNING, QUEUE_LIMIT, type World } from "./world.ts";

interface Execution {
  start: number;
  end?: number;
  pid: number;
}

const LIMITED = ["near", "far", "repeatable"];
const wasLost = (run: Json): boolean => /^The agent .* while this ran/.test(run.error ?? "");

async function everyRun(server: Server): Promise<Json[]> {
  const runs: Json[] = [];
  for (let cursor = ""; ;) {
    const page = await server.get(`/runs?limit=500&children=true${cursor}`);
    runs.push(...page.items);
    if (!page.next) return runs;
    cursor = `&cursor=${page.next}`;
  }
}

/** What really ran, by run. A run that began twice had two owners. */
function executions(world: World): Map<number, Execution> {
  const found = new Map<number, Execution>();
  for (const line of readFileSync(world.executions, "utf8").trim().split("\n")) {
    const [word, ...numbers] = line.split(" ");
    const [id, at, pid] = numbers.map(Number);
    if (word === "end") Object.assign(found.get(id) ?? {}, { end: at });
    else {
      assert.ok(!found.has(id), `Run ${id} was executed twice.`);
      found.set(id, { start: at, pid });
    }
  }
  return found;
}

function mostAtOnce(spans: number[][]): number {
  const edges = spans.flatMap(([start, end]) => [
    [start, 1],
    [end, -1],
  ]);
  let [open, most] = [0, 0];
  for (const [, change] of edges.sort((a, b) => a[0] - b[0] || a[1] - b[1])) {
    open += change;
    most = Math.max(most, open);
  }
  return most;
}

function acknowledgedIsStored(load: Load, runs: Json[]): void {
  const byId = new Map(runs.map((run) => [run.id, run]));
  const triggered = runs
    .filter((run) => run.trigger === "api" && !run.restart_of && run.job !== "probe")
    .map((run) => run.id);
  assert.deepEqual(triggered.sort(), [...load.triggers.values()].sort(), "Each key has one run.");
  for (const [key, id] of load.reports)
    assert.equal(byId.get(id)?.external_id, key, `The report of run ${id} is lost.`);
  assert.equal(runs.filter((run) => run.job === "watched").length, load.reports.size);
}

function eachSlotHasOneRun(runs: Json[]): void {
  const seconds = (times: string[]): number[] => times.map((time) => Date.parse(time) / 1000).sort((a, b) => a - b);
  const slots = seconds(runs.filter((run) => run.job === "cron").map((run) => run.scheduled_at));
  const done = runs.filter((run) => run.job === "windows" && run.status === "finished");
  for (const [times, step] of [
    [slots, 1],
    [seconds(done.map((run) => run.window_start)), 2],
  ] as const) {
    assert.ok(times.length > 3);
    assert.deepEqual(
      times,
      times.map((_, index) => times[0] + index * step),
      "A slot or a window was skipped or repeated.",
    );
  }
}

async function cancelsHold(load: Load, runs: Json[], executed: Map<number, Execution>): Promise<void> {
  const byId = new Map(runs.map((run) => [run.id, run]));
  for (const answer of load.cancels) {
    const [run, execution] = [byId.get(answer.id), executed.get(answer.id)];
    assert.ok(run.status === "failed" && run.cancelled_by === answer.cancelled_by, JSON.stringify(run));
    assert.ok(answer.started_at || !execution, `Run ${run.id} began after it was cancelled.`);
    await until(() => !execution || !isAlive(execution.pid));
  }
}

/** By the database for every run, and by the processes themselves for those that were not lost. */
function limitsHold(runs: Json[], executed: Map<number, Execution>): void {
  for (const [jobs, limit] of [
    [LIMITED, QUEUE_LIMIT] as const,
    ...LIMITED.map((job) => [[job], MAX_RUNNING] as const),
  ]) {
    const begun = runs.filter((run) => jobs.includes(run.job) && run.started_at);
    const stored = begun.map((run) => [run.started_at, run.finished_at].map(Date.parse));
    const real = begun.filter((run) => !wasLost(run)).map((run) => executed.get(run.id));
    for (const spans of [stored, real.flatMap((one) => (one?.end ? [[one.start, one.end]] : []))]) {
      assert.ok(mostAtOnce(spans) <= limit, `${jobs} had ${mostAtOnce(spans)} runs at once.`);
    }
  }
}

async function successIsWhole(server: Server, runs: Json[], executed: Map<number, Execution>): Promise<void> {
  const lines = Array.from({ length: LOG_LINES }, (_, n) => `${n + 1}\n`).join("");
  for (const run of runs.filter((run) => LIMITED.includes(run.job) && run.outcome === "success")) {
    // A retry does not repeat a step that the lost run turned out to have finished.
    const id = (run.restart_of && (await server.get(`/runs/${run.id}`)).steps[0].reused_from) || run.id;
    assert.ok(executed.get(id)?.end, `Run ${id} reads as a success, and never finished.`);
    assert.equal(await server.log(id), lines, `The log of run ${id} is not what it printed.`);
  }
  const repeated = runs.filter((run) => run.restart_of && !["repeatable", "windows"].includes(run.job));
  assert.deepEqual(repeated, [], "A job that does not allow it was repeated.");
}

async function rollupsEqualRows(server: Server, runs: Json[]): Promise<void> {
  for (const job of ["", ...new Set(runs.map((run) => run.job))]) {
    const counts = await server.get(`/runs/counts?children=true&job=${job}`);
    for (const status of ["finished", "failed"]) {
      const rows = runs.filter((run) => run.status === status && (!job || run.job === job));
      assert.equal(counts[status], rows.length, `The count of ${status} runs of ${job || "all jobs"} is wrong.`);
    }
  }
  for (const { name, queued } of (await server.get("/queues")).items) {
    assert.equal(queued, 0, `The queue ${name} counts runs that have left it.`);
  }
}

/** Lets all work end, checks every promise, and says what there was to check. */
export async function check(world: World, load: Load): Promise<string> {
  const [server] = world.servers;
  const counts = (): Promise<Json> => server.get("/runs/counts?children=true");
  for (const job of ["cron", "windows"]) await until(() => server.post(`/jobs/${job}/pause`).catch(() => false));
  await until(async () => {
    const { running, queued } = await counts();
    return running + queued + (await server.get("/runs/counts?job=repeatable")).scheduled === 0;
  }, 300_000);
  const [runs, executed] = [await everyRun(server), executions(world)];
  acknowledgedIsStored(load, runs);
  eachSlotHasOneRun(runs);
  await cancelsHold(load, runs, executed);
  limitsHold(runs, executed);
  await successIsWhole(server, runs, executed);
  await rollupsEqualRows(server, runs);
  for (const { command } of [...world.servers, ...world.agents]) {
    assert.ok(command && !command.hasExited && !command.stderr.includes("panicked"), command?.stderr.slice(-2000));
  }
  const lost = runs.filter(wasLost).length;
  assert.ok(lost > 0, "No fault cost a run, so they did not bite.");
  const acknowledged = `${load.triggers.size} triggers, ${load.reports.size} reports and ${load.cancels.length} cancels`;
  return `${acknowledged} acknowledged; ${runs.length} runs, ${executed.size} executed, ${lost} lost`;
}
