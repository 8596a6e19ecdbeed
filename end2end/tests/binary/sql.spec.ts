import { hostname } from "node:os";
import { expect, gate, step, TOKEN, test, until } from "../../support/fixtures.ts";

const ask = async (server, query) => (await server.post("/sql", { query })).rows;

// A heartbeat takes five minutes, so the engine's suite tests it, with a clock of its own.
test("real steps make each kind of event", async ({ server }) => {
  await server.define({
    good: step("read", `echo '::runboard bytes=64'; echo '[1,2,3]' > "$RUNBOARD_OUTPUT"`, 'stage = "Parse Data"'),
    flaky: step("work", "exit 3", 'retries = 1\nretry_delay = "10ms"\nclassification = "metadata"'),
    unbuilt: step("work", "true", 'input_schema = { required = ["none"] }'),
    refused: '[[step]]\nname = "get"\nhttp = "http://127.0.0.1:1/"',
    slow: step("work", `echo begun; ${gate("never")}`),
    looped: step("each", "true", "for_each = [1, 2]"),
  });
  const runs = {};
  for (const job of ["good", "flaky", "unbuilt", "refused", "looped"]) runs[job] = (await server.run(job)).id;
  const debug = await server.ended((await server.post(`/runs/${runs.flaky}/steps/work/debug`)).id);
  await server.post(`/runs/${debug.id}/dismiss`);
  const [slow, starved] = [await server.trigger("slow"), await server.trigger("slow")];
  const events = async (job) =>
    (await ask(server, `SELECT task_event_type FROM task_executions WHERE job_name = '${job}' ORDER BY 1`)).join(" ");
  await until(async () => (await events("slow")).includes("no-resources"));
  for (const id of [starved, slow]) await server.post(`/runs/${id}/cancel`).then(() => server.ended(id));

  expect(await events("good")).toBe("finished started");
  expect(await events("looped")).toBe("finished finished started started");
  expect(await events("unbuilt")).toBe("failed-build started");
  expect(await events("refused")).toBe("no-resources started");
  expect(await events("slow")).toBe("canceled canceled no-resources started");
  expect(await events("flaky")).toBe(
    `dry-run-failed dry-run-failed failed failed-recoverable ignored-dry-run-failure${" started".repeat(4)}`,
  );
  const columns = "stage_name, task_classification, task_items_read, bytes_read, bytes_read_as_json, cloud_server_name";
  const ended = "(job_name, task_event_type) IN (('good', 'finished'), ('flaky', 'failed'))";
  expect(await ask(server, `SELECT ${columns} FROM task_executions WHERE ${ended} ORDER BY job_name`)).toEqual([
    [null, "metadata", null, null, null, hostname()],
    ["parse data", "input", 3, 64, 7, hostname()],
  ]);
});

test("runboard sql prints a table, CSV or JSON, and fails with the place of a fault", async ({ server }) => {
  await server.post("/reports", { job: "=cmd", external_id: 1, status: "finished", items: 5 });
  const query = "SELECT job, -items AS less FROM runs;";
  expect((await server.cli("sql", query)).stdout).toMatch(/^job +less\n=cmd +-5\n$/);
  expect((await server.cli("sql", "--csv", query)).stdout).toBe("job,less\n'=cmd,-5\n");
  const piped = server.spawn(["sql", "--json", "-"]);
  piped.process.stdin.end(`\ufeff-- saved on Windows\r\n${query}\r\n`);
  expect(JSON.parse((await piped.exit).stdout)).toMatchObject({ columns: ["job", "less"], rows: [["=cmd", -5]] });
  expect(await server.cli("sql", "SELECT\n  nope FROM runs")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/line 2, column 3/i),
  });
  const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n";
  expect(await server.cli("sql", endless)).toMatchObject({ code: 1, stderr: expect.stringContaining("first 10,000") });
});

test("groups, loops and calls lose no failure and count nothing twice", async ({ server }) => {
  await server.define({
    child: step("read", "echo ::runboard bytes=700"),
    caller: '[[step]]\nname = "g"\nstage = "aggregation"\n[[step.step]]\nname = "c"\ncall = "child"',
    empty: step("each", "echo ::runboard items=0", 'for_each = [1, 2]\non_empty = "fail"'),
    shards: `parallelism = 2\nretries = 1\nretry_delay = "10ms"${step("work", '[ "$RUNBOARD_RETRY" = 1 ]')}`,
  });
  for (const job of ["caller", "empty", "shards"]) await server.run(job);
  await until(async () => (await server.get("/runs/counts?job=shards")).finished);
  const ended = "task_executions WHERE job_id > 0 AND task_event_type <> 'started' GROUP BY 1, 2, 3 ORDER BY 1, 2";
  expect(await ask(server, `SELECT job_name, task_event_type, stage_name, sum(bytes_read) FROM ${ended}`)).toEqual([
    ["caller", "finished", "aggregation", null],
    ["child", "finished", null, 700],
    ["empty", "failed", null, null],
    ["empty", "finished", null, null],
    ["shards", "failed-recoverable", null, null],
    ["shards", "finished", null, null],
  ]);
});

test("an exported answer holds no formula, in a cell or in a header", async ({ server }) => {
  const sql = `SELECT '=1+1' AS "=a", '+1+1' AS "+b", '-1+1' AS c, '@SUM(1)' AS d, '\t=1' AS e, -5 AS f`;
  const address = `${server.url}/query/export?${new URLSearchParams({ sql })}`;
  const csv = await (await fetch(address, { headers: { authorization: `Bearer ${TOKEN}` } })).text();
  expect(csv.trim().split(/\r?\n/)).toEqual(["'=a,'+b,c,d,e,f", "'=1+1,'+1+1,'-1+1,'@SUM(1),'\t=1,-5"]);
});
