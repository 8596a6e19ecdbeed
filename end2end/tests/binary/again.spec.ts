import { expect, step, test, until } from "../../support/fixtures.ts";

const noted = (name, run, more) => step(name, `echo $RUNBOARD_STEP >> ran; ${run}`, more);
const FETCH = `echo '{"id": 18446744073709551617, "list": ["a", "b", "c"]}' > "$RUNBOARD_OUTPUT"`;
const LOAD = [
  '[ "$ITEM" != b ] || [ -e fixed ] && echo "$ID"',
  'for_each = "steps.fetch.list"\nenv = { ITEM = "{{ item }}", ID = "{{ steps.fetch.id }}" }',
];

async function newlyRun(server, start) {
  server.write("ran", "");
  const run = await server.ended((await start()).id);
  return [run.outcome, server.read("ran").trim().split("\n"), run];
}

test("a restart from the failed step reuses what finished, and only that", async ({ server }) => {
  await server.define({ job: noted("fetch", FETCH) + noted("load", ...LOAD) + noted("tidy", "true", "always = true") });
  const resume = (id) => newlyRun(server, () => server.post(`/runs/${id}/restart`, { from_failed_step: true }));
  const first = await server.run("job");
  const [, , second] = await resume(first.id);
  server.write("fixed", "");
  const [outcome, ran, third] = await resume(second.id);
  expect([outcome, ran]).toEqual(["success", ["load[b]", "load[c]", "tidy"]]);
  expect(await server.log(third.id)).toBe("18446744073709551617\n18446744073709551617\n");
  expect(third.steps[0].reused_from).toBe(first.id);
  expect(await server.text(`/runs/${third.id}/steps/load/snapshot`)).toContain("18446744073709551617");
  expect((await newlyRun(server, () => server.post(`/runs/${first.id}/restart`)))[1]).toHaveLength(5);
});

for (const [why, first, more] of [
  ["was not kept", FETCH, "snapshot = false"],
  ["held a secret", FETCH.replace('"a"', '"hunter2-secret"'), ""],
]) {
  test(`an output that ${why} is never passed on`, { tag: "@sqlite" }, async ({ server }) => {
    server.write("key", "hunter2-secret\n");
    await server.define({
      job: `secrets = { KEY = { file = "key" } }${noted("fetch", first, more)}${noted("load", "exit 1")}`,
    });
    const { id } = await server.run("job");
    expect((await newlyRun(server, () => server.post(`/runs/${id}/restart`, { from_failed_step: true })))[1]).toEqual([
      "fetch",
      "load",
    ]);
    const refused = await server.call("POST", `/runs/${id}/steps/load/debug`);
    expect(await refused.json()).toMatchObject({ status: 409, detail: expect.stringContaining(why) });
  });
}

test("a step that was edited runs again, and each run shows its version", { tag: "@sqlite" }, async ({ server }) => {
  const file = (fetch) => noted("first", "true") + noted("fetch", fetch) + noted("load", "exit 1");
  await server.define({ job: file("true") });
  const { id } = await server.run("job");
  server.write("job.toml", file("echo edited"));
  await until(async () => (await server.get("/jobs/job")).version === 2);
  const [, ran, again] = await newlyRun(server, () => server.post(`/runs/${id}/restart`, { from_failed_step: true }));
  expect([ran, again.version, (await server.get(`/runs/${id}`)).version]).toEqual([["fetch", "load"], 2, 1]);
});

test("a debug run executes one step with its recorded or an edited input, and counts for nothing", async ({
  server,
}) => {
  await server.define({ job: noted("fetch", FETCH) + noted("load", ...LOAD) });
  const path = `/runs/${(await server.run("job")).id}/steps/${encodeURIComponent("load[b]")}`;
  const recorded = await server.text(`${path}/input`);
  expect(recorded).toContain('"item":"b","index":1');
  expect((await newlyRun(server, () => server.post(`${path}/debug`))).slice(0, 2)).toEqual(["error", ["load[b]"]]);
  const [outcome, , debug] = await newlyRun(server, () =>
    server.post(`${path}/debug`, `{"input": ${recorded.replace('"item":"b"', '"item":"z"')}}`),
  );
  expect([outcome, debug.kind, await server.log(debug.id)]).toEqual(["success", "debug", "18446744073709551617\n"]);
  expect([(await server.get("/jobs/job")).status, (await server.get("/runs/counts")).finished]).toEqual(["failed", 0]);
});

const ago = (minutes) => new Date(Math.floor(Date.now() / 1000 - minutes * 60) * 1000).toISOString();
const windowed = (load) =>
  `run_interval = "1m"\nstart_from = ${ago(60)}\nend_at = ${ago(57.5)}\nretry_delay = "100ms"` +
  step("read", `echo "read" >> ran; echo reading; echo "\\"$RUNBOARD_WINDOW_START\\"" > "$RUNBOARD_OUTPUT"`) +
  step(
    "load",
    `${load}; echo "$READ" >> loaded; echo loading`,
    'stage = "write to target"\nenv = { READ = "{{ steps.read }}" }',
  );
const status = (server, wanted) => until(async () => (await server.get("/jobs/job")).status === wanted);

async function expectEachWindowOnceInOrder(server) {
  await status(server, "completed");
  const starts = (await server.runs("status=finished")).map((run) => run.window_start);
  expect([server.read("loaded"), server.read("ran")]).toEqual([
    `${starts.toSorted().join("\n")}\n`,
    "read\n".repeat(3),
  ]);
}

test("a failed window retries from its failed step until it passes", async ({ server }) => {
  await server.define({ job: windowed("[ -e fixed ] || exit 1") });
  await until(async () => (await server.runs("status=failed")).length > 1);
  await status(server, "failed_retrying");
  server.write("fixed", "");
  await expectEachWindowOnceInOrder(server);
});

test("held writes survive a restart of the server, and go through in order", async ({ server }) => {
  await server.call("PATCH", "/queues/default", { paused: true });
  await server.define({ job: windowed("true") });
  await server.post("/jobs/job/pause-writing");
  await server.call("PATCH", "/queues/default", { paused: false });
  await until(async () => (await server.runs("status=parked")).length === 3);
  await server.stop("SIGKILL");
  await server.start();
  expect(server.read("loaded")).toBe("");
  await server.post("/jobs/job/resume-writing");
  await expectEachWindowOnceInOrder(server);
  expect(await server.log((await server.runs())[0].id)).toBe("reading\nloading\n");
});

test("steps after one that was removed run again", { tag: "@sqlite" }, async ({ server }) => {
  const rest = noted("copy", "true") + noted("load", "exit 1");
  await server.define({ job: noted("read", "true") + noted("filter", "true") + rest });
  const { id } = await server.run("job");
  server.write("job.toml", noted("read", "true") + rest);
  await until(async () => (await server.get("/jobs/job")).version === 2);
  expect((await newlyRun(server, () => server.post(`/runs/${id}/restart`, { from_failed_step: true })))[1]).toEqual([
    "copy",
    "load",
  ]);
});

test("a called job goes on from its own failed step, and hands back every shard's output", async ({ server }) => {
  const mail = noted("mail", '[ $RUNBOARD_SHARD = 0 ] || [ -e fixed ] && echo $RUNBOARD_SHARD > "$RUNBOARD_OUTPUT"');
  await server.define({
    called: `parallelism = 2${noted("charge", "true")}${mail}`,
    job: '[[step]]\nname = "call"\ncall = "called"',
  });
  const { id } = await server.run("job");
  server.write("fixed", "");
  const [, ran, again] = await newlyRun(server, () => server.post(`/runs/${id}/restart`, { from_failed_step: true }));
  expect([ran, await server.get(`/runs/${again.id}/steps/call/output`)]).toEqual([["mail"], [0, 1]]);
});
