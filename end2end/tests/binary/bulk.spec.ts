import { expect, gate, step, test, until } from "../../support/fixtures.ts";
import { mockHttp } from "../../support/mock-http.ts";

const BROKEN = '[ -e fixed ] || { echo "no route to host" >&2; exit 1; }';
const ended = (server, id) =>
  until(async () => {
    const bulk = await server.get(`/bulk/${id}`);
    return bulk.state !== "running" && bulk.flying.length === 0 && bulk;
  });

test("a bulk restart outlives its server, and restarts each run once", async ({ newServer: server }) => {
  await server.start();
  await server.define({ job: `max_running = 8${step("work", BROKEN)}` });
  for (let n = 0; n < 25; n++) await server.run("job", { n });
  server.write("fixed", "");
  await server.cli("queue", "default", "--pause");
  const { id } = await server.post("/bulk?incident=1", { action: "restart" });
  await until(async () => (await server.get(`/bulk/${id}`)).flying.length === 3);
  await server.stop("SIGKILL");
  await (await server.start()).cli("queue", "default", "--resume");
  expect(await ended(server, id)).toMatchObject({ state: "done", done: 25 });
  const restarted = (await server.runs()).flatMap((run) => run.restart_of ?? []);
  expect(restarted.sort((a, b) => a - b)).toEqual([...Array(25).keys()].map((n) => n + 1));
});

test("the command line previews, asks, stops when restarts fail, and goes on", async ({ server }) => {
  await server.define({ job: `max_running = 8${step("work", BROKEN)}`, slow: step("work", gate("never")) });
  for (let n = 0; n < 6; n++) await server.run("job", { n });
  expect((await server.cli("incidents")).stdout).toMatch(/1 +open +failure +6 runs in 1 job .* no route to host/);
  expect((await server.cli("incident", "1", "park", "-m", "looking")).stdout).toContain("looking");
  expect((await server.cli("bulk", "restart", "incident=1", "--dry-run")).stdout).toMatch(/6 +will be restarted/);
  expect((await server.cli("bulk", "restart", "incident=1")).stderr).toContain("Pass --yes");
  expect((await server.cli("bulk", "cancel", "job=", "--yes")).stderr).toContain("must have a value");
  expect((await server.call("POST", "/bulk", { action: "cancel" })).status).toBe(400);
  expect((await server.call("POST", "/bulk?job=job", { action: "restart", dry_run: true })).status).toBe(400);
  expect(await server.runs()).toHaveLength(6);

  const stopped = await server.cli("bulk", "restart", "incident=1", "--yes");
  expect([stopped.code, stopped.stdout]).toEqual([1, expect.stringContaining("3 failed again, 3 not begun")]);
  server.write("fixed", "");
  expect((await server.cli("bulk", "continue", "1")).stdout).toContain("It is done: 6 restarted and succeeded");
  expect((await server.cli("compare", "1")).stdout).toMatch(/\* Outcome +Failed: Error +Success/);

  for (let n = 0; n < 4; n++) await server.trigger("slow");
  expect((await server.cli("bulk", "cancel", "job=slow", "--yes")).stdout).toContain("4 cancelled");
  await until(async () => (await server.runs("job=slow&outcome=cancelled")).length === 4);
  expect((await server.cli("silence", "job", "--until", "1h")).stdout).toContain("job: silenced until");
});

test("watched runs are restarted through their webhook, and judged by what they report", async ({ server }) => {
  const report = (external_id, status) => server.post("/reports", { job: "cron", external_id, status });
  const mock = await mockHttp(({ body }, response) => {
    const { external_id } = JSON.parse(body);
    response.writeHead(external_id === "4" ? 500 : 200).end();
    if (external_id !== "4") void report(`again ${external_id}`, "finished");
  });
  for (let n = 0; n < 6; n++) await report(String(n), "failed");
  await server.text("/jobs/cron/watch", "PUT", { restart_url: mock.url });
  const { id } = await server.post("/bulk?status=failed", { action: "restart" });
  expect(await ended(server, id)).toMatchObject({ done: 5, left_out: 1, problems: [{ run: 5 }] });
  expect(mock.received).toHaveLength(6);
  const again = await server.post("/bulk/preview?status=failed", { action: "restart" });
  expect(again.chosen).toBe(1);
});

test("a restart's calls go through although both jobs are parked", async ({ server }) => {
  await server.define({ caller: '[[step]]\ncall = "callee"', callee: step("work", BROKEN) });
  await server.run("caller");
  await server.post("/incidents/1/park");
  server.write("fixed", "");
  const { id } = await server.post("/bulk?incident=1", { action: "restart" });
  expect(await ended(server, id)).toMatchObject({ total: 1, done: 1 });
});

test("a slow webhook holds up no other bulk action, and is not called after an abort", async ({ server }) => {
  const answers = [];
  const mock = await mockHttp((_, response) => answers.push(response));
  await server.post(
    "/reports",
    ["1", "2", "3"].map((external_id) => ({ job: "cron", external_id, status: "running" })),
  );
  await server.text("/jobs/cron/watch", "PUT", { cancel_url: mock.url });
  await server.post("/bulk?job=cron", { action: "cancel" });
  await until(() => answers.length === 1);
  await server.define({ own: step("work", gate("never")) });
  await server.post("/bulk", { action: "cancel", ids: [await server.trigger("own")] });
  expect((await ended(server, 2)).done).toBe(1);
  await server.post("/bulk/1/abort");
  answers[0].end();
  expect([(await ended(server, 1)).begun, answers.length]).toEqual([1, 1]);
});
