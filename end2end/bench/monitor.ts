import { type Server, step, TOKEN } from "../support/server.ts";
import { call, milliseconds, printRate, repeat } from "./measure.ts";

const DAY_MS = 86_400_000;
const RUNS_A_DAY = 10_000;

const timed = (server: Server, path: string, body?: object) => (): Promise<number> =>
  milliseconds(() => call(server, path, body && JSON.stringify(body)));

/** 100,000 runs of 100 jobs, queued behind one that holds the only slot. */
export async function monitor(server: Server): Promise<void> {
  const [jobs, each] = [100, 1000];
  const names = Array.from({ length: jobs }, (_, n) => `job-${n}`);
  await server.define(Object.fromEntries(names.map((name) => [name, step("work", "exec sleep 3600")])));
  await server.cli("queue", "default", "--limit", "1");
  await server.trigger(names[0]);
  const client = async (name: string): Promise<void> => {
    for (let n = 0; n < each; n++) await call(server, `/api/v1/jobs/${name}/runs`, "{}");
  };
  await Promise.all(names.map(client));
  for (const [measure, query] of [
    ["Active", ""],
    ["a job's full list", "job=1"],
    ["Queues", "tab=queues"],
    ["one queue", "tab=queues&queue=default"],
  ]) {
    await repeat(`Monitor with 100,000 queued: ${measure}`, 50, timed(server, `/monitor?${query}`));
  }
}

/** Runs of two steps, which makes four rows of `task_executions` for each. */
async function reportDay(server: Server, daysAgo: number): Promise<void> {
  const report = (number: number): object => {
    const at = Math.floor(Date.now() / DAY_MS - daysAgo) * DAY_MS + number * 8000;
    const times = { status: "finished", started_at: new Date(at), finished_at: new Date(at + Math.random() * 5000) };
    const steps = ["data ingestion", "write to target"].map((stage) => ({ name: stage, stage, bytes: 1000, ...times }));
    return { job: `job-${number % 200}`, external_id: crypto.randomUUID(), steps, ...times };
  };
  for (let first = 0; first < RUNS_A_DAY; first += 1000) {
    await call(server, "/api/v1/reports", JSON.stringify(Array.from({ length: 1000 }, (_, n) => report(first + n))));
  }
}

export async function queries(server: Server): Promise<void> {
  // A row's partition is the day on which it was stored, so a job makes it seem stored when it happened.
  const database = server.env.RUNBOARD_DATABASE_URL ?? `sqlite:${server.folder}/runboard-data/runboard.db`;
  const backdate = ["runs", "steps"].map(
    (table) =>
      `UPDATE ${table} SET start_stored = started_at, end_stored = finished_at WHERE end_stored > finished_at;`,
  );
  await server.define({ backdate: `[[step]]\ndatabase = "${database}"\nsql = "${backdate.join(" ")}"` });
  const query = (sql: string): (() => Promise<number>) => timed(server, "/api/v1/sql", { query: sql });
  const ofDay = "FROM task_executions WHERE partition_date = current_date - 2";
  for (let days = 1; days <= 30; days++) {
    await reportDay(server, days);
    if (days !== 3 && days !== 30) continue;
    if ((await server.run("backdate")).status !== "finished") throw new Error("The rows were not backdated.");
    const sql = `SELECT stage_name, count(*), avg(duration) ${ofDay} GROUP BY 1`;
    await repeat(`SQL: one day of 40,000 rows, grouped, ${days} days stored`, 20, query(sql));
  }
  const few = `SELECT * ${ofDay} LIMIT 100`;
  await repeat("SQL: 100 whole rows, by API", 20, query(few));
  await repeat("SQL: the same, by CLI", 20, () => milliseconds(() => server.cli("sql", few)));
  await repeat("SQL: the same, as the Query page", 20, timed(server, `/query?sql=${encodeURIComponent(few)}`));
  await repeat(
    "SQL: all 1.2 million rows, grouped",
    3,
    query("SELECT job_name, max(duration) FROM task_executions GROUP BY 1"),
  );

  const others = async (when: string): Promise<void> => {
    printRate(`Reports of two steps, ${when}`, RUNS_A_DAY, await milliseconds(() => reportDay(server, 1)));
    await repeat(`Server rendering: History, ${when}`, 100, timed(server, "/history?range=all"));
  };
  await others("alone");
  const heavy = new AbortController();
  const body = JSON.stringify({ query: "SELECT count(*) FROM runs AS a, runs AS b WHERE a.exec_ms + b.exec_ms = 7" });
  const headers = { authorization: `Bearer ${TOKEN}` };
  const answer = fetch(`${server.url}/api/v1/sql`, { method: "POST", headers, body, signal: heavy.signal });
  const hasEnded = answer.then(Boolean, () => false);
  await others("beside a heavy query");
  heavy.abort();
  if (await hasEnded) throw new Error("The heavy query ended too soon to count.");
}
