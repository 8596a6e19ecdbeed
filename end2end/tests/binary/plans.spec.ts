import { loadSkewed } from "../../bench/skewed.ts";
import { addresses } from "../../bench/wide.ts";
import { expect, step, TOKEN, test } from "../../support/fixtures.ts";
import { psql } from "../../support/postgres.ts";

// On SQLite every test checks the plans.
test("no statement scans a history that PostgreSQL has analysed", { tag: "@postgres" }, async ({ server }) => {
  test.setTimeout(240_000);
  await loadSkewed(server, 20_000);
  await server.stop();
  psql("ANALYZE runs, rollups, steps, log_chunks, jobs, job_summaries", server.env.RUNBOARD_DATABASE_URL);
  server.env.RUNBOARD_TEST_PLANS = "1";
  await (await server.start()).define({ own: `parallelism = 2\nretries = 1${step("work", "false")}` });
  const { id } = await server.run("own");
  await server.post(`/runs/${id}/restart`);
  await server.post("/jobs/own/cancel");
  await server.post("/bulk/preview?status=failed", { action: "restart" });
  await server.text("/retention", "PUT", { runs: "89d" });
  const statuses = new Set();
  for (const address of await addresses(server)) {
    const response = await fetch(server.url + address, { headers: { authorization: `Bearer ${TOKEN}` } });
    statuses.add(response.status);
    await response.text();
  }
  expect([server.command.stderr.match(/.*, in: .*/g), [...statuses]]).toEqual([null, [200]]);
});

test("jobs are found by name before PostgreSQL has statistics", { tag: "@postgres" }, async ({ server }) => {
  const ask = (sql: string) => psql(sql, server.env.RUNBOARD_DATABASE_URL);
  ask("ALTER TABLE jobs SET (autovacuum_enabled = false)");
  await loadSkewed(server, 3000);
  expect((await server.get("/runs?job=job-7&job=job-8&job=rare")).items).toHaveLength(3);
  await server.stop();
  const scans = (index: string) => Number(ask(`SELECT pg_stat_get_numscans('${index}'::regclass)`));
  await expect.poll(() => scans("jobs_by_name")).toBeGreaterThan(300);
  expect(scans("jobs_by_source")).toBe(0);
});
