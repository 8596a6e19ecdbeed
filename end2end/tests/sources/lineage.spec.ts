import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { Random } from "../../faults/random.ts";
import { expect, TOKEN, test } from "../../support/fixtures.ts";
import { Program, pythonTool } from "../../support/program.ts";
import { NO_SAMPLES, SAMPLES } from "../../support/samples.ts";
import { Server } from "../../support/server.ts";

const event = (eventType, runId, name = "job", more = {}) => {
  return { eventType, eventTime: "2027-01-02T09:00:00Z", run: { runId }, job: { namespace: "n", name }, ...more };
};

test("the real client's events, gzipped, give runs with parents, windows, counts and datasets", async ({
  server,
  open,
  page,
}) => {
  await new Program(
    pythonTool("python"),
    [join(import.meta.dirname, "../../support/lineage_client.py")],
    server.folder,
    {
      OPENLINEAGE__TRANSPORT: JSON.stringify({
        type: "http",
        url: server.url,
        compression: "gzip",
        auth: { type: "api_key", apiKey: TOKEN },
      }),
      OPENLINEAGE__FACETS__ENVIRONMENT_VARIABLES: '["DB_PASSWORD"]',
      DB_PASSWORD: "hunter2-hunter2",
    },
  ).finished();
  const [dag, task] = await server.runs("children=true");
  expect(await server.runs()).toMatchObject([{ job: "orders", outcome: "cancelled", exec_ms: 180_000 }]);
  expect(task).toMatchObject({
    parent_id: dag.id,
    outcome: "error",
    error: "login with *** failed",
    items: 120,
    bytes: 4096,
    window_start: "2027-01-01T00:00:00Z",
  });
  expect(await server.log(task.id)).toBe("Traceback\nLoginError\n");
  expect((await server.get("/jobs")).items).toMatchObject([
    {
      name: "orders.load",
      namespace: "prod",
      status: "failed",
      source: { kind: "postgres", name: "shop.public.orders" },
      target: { kind: "s3", name: "lake/orders" },
    },
    { name: "orders" },
  ]);
  const rows = "SELECT task_event_type, task_items_read FROM task_executions WHERE job_name = 'orders.load' ORDER BY 1";
  expect(await server.sql(rows)).toEqual([
    ["failed", 120],
    ["started", null],
  ]);

  await open(`/history?range=all&run=${dag.id}`);
  await page.getByRole("region", { name: "Selected run" }).getByRole("link", { name: "load" }).click();
  await expect(page.getByRole("region", { name: "Selected run" })).toContainText("login with *** failed");
  await expect(page.getByRole("button", { name: "Restart" })).toBeDisabled();
});

test("every sample gives its expected runs, in any order and with repeats", async ({ database }) => {
  test.skip(!SAMPLES, NO_SAMPLES);
  test.slow();
  const sets = readdirSync(join(SAMPLES, "openlineage"));
  expect(sets.length).toBeGreaterThan(5);
  for (const set of sets) {
    const read = (file) => readFileSync(join(SAMPLES, "openlineage", set, file), "utf8");
    const [events, expected, seen] = [read("events.jsonl").trim().split("\n"), JSON.parse(read("expected.json")), []];
    const doubled = (seed) => new Random(seed).shuffled([...events, ...events]);
    for (const [order, isBatch] of [[events], [events.toReversed()], [doubled(1)], [doubled(2), true]]) {
      const server = await new Server(database).start();
      if (isBatch) await server.post("/lineage/batch", `[${order}]`);
      else for (const line of order) await server.text("/lineage", "POST", line);
      const [runs, jobs] = [await server.runs("children=true"), (await server.get("/jobs")).items];
      await server.remove();
      const time = (text) => text && Date.parse(text);
      const parent = (run) => runs.find((other) => other.id === run.parent_id)?.external_id ?? null;
      const namespace = (run) => jobs.find((job) => job.id === run.job_id).namespace;
      expect(
        runs
          .map((run) => [
            run.external_id,
            namespace(run),
            run.job,
            run.status,
            parent(run),
            time(run.started_at),
            time(run.finished_at),
          ])
          .sort(),
        set,
      ).toEqual(
        expected.runs
          .map((run) => {
            const knownParent = expected.parents_never_reported.includes(run.parent_run_id) ? null : run.parent_run_id;
            return [
              run.run_id,
              run.namespace,
              run.job,
              run.final_state === "COMPLETE" ? "finished" : "failed",
              knownParent,
              time(run.started_at),
              time(run.ended_at),
            ];
          })
          .sort(),
      );
      const details = runs.map((run) => [
        run.external_id,
        run.outcome,
        run.kind,
        run.scheduled_at,
        run.items,
        run.window_end,
      ]);
      seen.push(JSON.stringify([details.sort(), jobs.map((job) => [job.name, job.source, job.target]).sort()]));
    }
    expect([...new Set(seen)], set).toHaveLength(1);
  }
});

test("a bad event is refused and counted, and in a batch it fails alone", async ({ server }) => {
  const events = [
    event("START", "1"),
    { ...event("START", "2"), eventTime: "soon" },
    7,
    { job: { namespace: "n", name: "static" } },
    event("DONE", "3"),
  ];
  expect(await server.post("/lineage/batch", events)).toMatchObject({
    status: "partial_success",
    summary: { received: 5, successful: 2, failed: 3 },
    failed_events: [
      { index: 1, reason: expect.stringContaining("eventTime"), retriable: false },
      { index: 2 },
      { index: 4 },
    ],
  });
  expect((await server.call("POST", "/lineage", "{")).status).toBe(400);
  const headers = { authorization: `Bearer ${TOKEN}`, "content-encoding": "gzip" };
  const bomb = await fetch(`${server.url}/api/v1/lineage`, {
    method: "POST",
    headers,
    body: gzipSync(Buffer.alloc(40 << 20, 32)),
  });
  expect(bomb.status).toBe(413);
  expect(await server.source("openlineage")).toMatchObject({ state: "receiving", events: 1, refused: 4 });
});

test("names without bound share a job", async ({ server }) => {
  await server.post(
    "/lineage/batch",
    Array.from({ length: 500 }, (_, n) => event("COMPLETE", `run-${n}`, `load_${1729097570000 + n}`)),
  );
  await server.text("/lineage", "POST", event("FAIL", "last", "load_2027-01-02"));
  expect((await server.get("/jobs")).items.map((job) => job.name).sort()).toEqual([
    "load_*",
    "load_1729097570000",
    "load_1729097570001",
    "load_1729097570002",
  ]);
  expect(await server.get("/runs/counts?job=load_*")).toMatchObject({ finished: 497, failed: 1 });
});
