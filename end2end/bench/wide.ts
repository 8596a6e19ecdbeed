/** Every read, on the history of `skewed.ts`. */
import type { Server } from "../support/server.ts";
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

async function addresses(server: Server): Promise<string[]> {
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
    `/query?sql=SELECT+*+FROM+task_executions+WHERE+partition_date='${today}'+LIMIT+100`,
  ];
}

export async function wide(server: Server): Promise<void> {
  const matches = (name: string): boolean => new RegExp(process.env.MATCHING ?? "").test(name);
  for (const address of (await addresses(server)).filter(matches)) {
    const name = address.replace(/from=.*to=[^&]*/, "RAGGED").replace(/(job=job-\d+&?){20}/, "20-JOBS");
    await repeat(name.slice(0, 52), 20, () => milliseconds(() => call(server, address)));
  }
  for (const command of ["jobs", "runs", "runs job=rare", "show 1", "log 1", "incidents", "queues", "sources"]) {
    const run = (): Promise<number> => milliseconds(() => server.cli(...command.split(" ")));
    if (matches(`runboard ${command}`)) await repeat(`runboard ${command}`, 5, run);
  }
}
