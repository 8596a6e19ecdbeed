/** Every read, and then each kind of write, on the history of `skewed.ts`. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Server, step } from "../support/server.ts";
import { until } from "../support/wait.ts";
import { call, milliseconds, repeat } from "./measure.ts";
import { DAY_MS } from "./skewed.ts";

const SORTS = ["job", "backlog", "events", "recent", "next", "created", "cluster", "source", "target"];
/** No index serves these. None finds anything, so each looks as far as it will. */
const SEARCHES = [
  ...["error", "id", "agent", "input", "logged"].map((key) => `${key}=nothing`),
  ...["trigger=webhook", "queue=none", "cluster=none", "gaps=true", "window_on=2001-01-01"],
  ...["started_before=2001-01-01", "finished_before=2001-01-01", "wait_over=1h", "exec_over=1h"],
  ...["items_over=1000000", "rejected_over=5"],
];

const COMMANDS = [
  ...["jobs", "runs", "runs job=rare", "show 1", "log 1", "compare 3", "incidents", "incident 1", "queues"],
  ...["clusters", "sources", "retention", "watch hot"],
];

export async function addresses(server: Server): Promise<string[]> {
  const daysAgo = (days: number): string => new Date(Date.now() - days * DAY_MS).toISOString();
  const ragged = `from=${daysAgo(81.37)}&to=${daysAgo(49.11)}`;
  const { items, next } = await server.get(`/runs?job=hot&to=${daysAgo(85)}`);
  const [run, incident] = [items[0].id, (await server.get("/incidents")).items[0].id];
  const twenty = Array.from({ length: 20 }, (_, n) => `job=job-${n}`).join("&");
  const filters = ["", "job=hot", "job=rare", "outcome=cancelled", "status=failed&job=hot", ragged, twenty];
  const today = daysAgo(0).slice(0, 10);
  const api = [
    ...["", "/counts", "/histogram"].flatMap((what) => filters.map((filter) => `/runs${what}?${filter}`)),
    ...[`cursor=${next}`, "limit=500", "children=true&debug=true", ...SEARCHES].map((query) => `/runs?${query}`),
    ...["", "/log", "/log.txt", "/log?q=rows", "/compare"].map((part) => `/runs/${run}${part}`),
    ...["/jobs", "/jobs/hot", "/jobs/hot/watch", "/queues", "/clusters", "/sources", "/incidents", "/bulk"],
    ...[
      `/incidents/${incident}`,
      "/channels",
      "/deliveries",
      "/silences",
      "/people",
      "/tokens",
      "/audit",
      "/retention",
    ],
    ...["csv", "json"].map((format) => `/runs/export?format=${format}&job=job-7`),
  ];
  return [
    ...api.map((path) => `/api/v1${path}`),
    ...["/healthz", "/metrics", "/jobs", "/jobs?page=150", "/jobs?q=job-77", "/jobs?status=failed&backlog_under=1h"],
    ...["/jobs?dialog=filters", "/jobs?graphs=24h", ...SORTS.map((column) => `/jobs?sort=${column}`)],
    ...["/jobs/hot", "/jobs/rare", "/jobs/job-7", "/jobs/hot?graphs=24h", "/history", "/history?dialog=filters"],
    ...filters.map((filter) => `/history?${filter === ragged ? "" : "range=all&"}${filter}`),
    ...[`run=${run}`, `run=${run}&dialog=compare&of=${run}`, `cursor=${next}`, "error=nothing", "logged=nothing"].map(
      (query) => `/history?range=all&${query}`,
    ),
    ...["/monitor", "/monitor?tab=completed", "/monitor?tab=queues", "/incidents", `/incidents/${incident}`, "/bulk"],
    ...["/alerts", "/clusters", "/sources", "/settings", "/settings?tab=audit", "/settings?tab=storage", "/query"],
    "/query?sql=SELECT+*+FROM+task_executions+LIMIT+100",
    `/query?sql=SELECT+*+FROM+task_executions+WHERE+partition_date='${today}'+LIMIT+100`,
  ];
}

export async function wide(server: Server): Promise<void> {
  const matches = (name: string): boolean => new RegExp(process.env.MATCHING ?? "").test(name);
  for (const address of (await addresses(server)).filter(matches)) {
    const name = address.replace(/from=.*to=[^&]*/, "RAGGED").replace(/(job=job-\d+&?){20}/, "20-JOBS");
    await repeat(name.slice(0, 52), 20, () => milliseconds(() => call(server, address)));
  }
  for (const command of COMMANDS.filter((command) => matches(`runboard ${command}`))) {
    await repeat(`runboard ${command}`, 5, () => milliseconds(() => succeed(server, command)));
  }
  if (matches("writes")) await writes(server);
}

async function succeed(server: Server, command: string): Promise<void> {
  const { code, stderr } = await server.cli(...command.split(" "));
  if (code !== 0) throw new Error(`runboard ${command}: ${stderr}`);
}

async function writes(server: Server): Promise<void> {
  server.write("own.toml", step("work", "true"));
  await until(async () => (await server.call("GET", "/jobs/own")).ok);
  const post = async (path: string, body: unknown = {}): Promise<{ id: number }> =>
    JSON.parse(await call(server, `/api/v1${path}`, JSON.stringify(body)));
  const later = (): Promise<{ id: number }> => post("/jobs/own/runs", { at: "2099-01-01T00:00:00Z" });
  const time = (name: string, work: () => Promise<unknown>): Promise<void> =>
    repeat(name, 20, () => milliseconds(work));
  await time("A report", () => post("/reports", { job: "hot", external_id: crypto.randomUUID(), status: "finished" }));
  await time("A trigger, and its cancel", async () => post(`/runs/${(await later()).id}/cancel`));
  const { id } = await later();
  await time("Parking, and unparking", () => post(`/runs/${id}/park`).then(() => post(`/runs/${id}/unpark`)));
  await post(`/runs/${id}/cancel`);
  await time("A restart", () => post(`/runs/${id}/restart`));
  await time("Pausing, and resuming", () => post("/jobs/own/pause").then(() => post("/jobs/own/resume")));
  await time("A preview of a bulk restart", () => post("/bulk/preview?job=job-7&status=failed", { action: "restart" }));
  await repeat("Importing 1,000 runs", 3, () => {
    const times = { startTime: Date.now() - 400 * DAY_MS, endTime: Date.now() - 399 * DAY_MS };
    const runs = Array.from({ length: 1000 }, (_, n) => ({
      id: Date.now() * 1000 + n,
      jobName: "old",
      state: "SUCCESS",
      ...times,
    }));
    writeFileSync(join(server.folder, "history.json"), JSON.stringify(runs));
    return milliseconds(() => succeed(server, "import matillion history.json --yes"));
  });
}
