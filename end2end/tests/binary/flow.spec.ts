import { readdirSync } from "node:fs";
import { expect, gate, step, test, until } from "../../support/fixtures.ts";

const inner = (...args) => step(...args).replace("[[step]]", "[[step.step]]");
const group = (name, more) => `\n[[step]]\nname = "${name}"\n${more}\n`;
const output = (json) => `echo '${json}' > "$RUNBOARD_OUTPUT"`;
const outcomes = (run) => Object.fromEntries(run.steps.map((step) => [step.name, step.outcome ?? "skipped"]));

for (const [mode, outcome, sibling, later] of [
  ["fail_run", "error", "skipped", "skipped"],
  ["fail_run_and_continue", "error", "success", "success"],
  ["fail_step", "with_errors", "skipped", "success"],
  ["fail_step_and_continue", "with_errors", "success", "success"],
]) {
  test(`on_error = ${mode}`, { tag: "@sqlite" }, async ({ server }) => {
    const branch =
      group("branch", "") + inner("bad", "echo boom >&2; exit 1", `on_error = "${mode}"`) + inner("next", "true");
    await server.define({ job: branch + step("later", "true") + step("tidy", "true", "always = true") });
    const run = await server.run("job");
    expect([run.outcome, run.error]).toEqual([outcome, "boom"]);
    expect(outcomes(run)).toEqual({
      branch: outcome,
      "branch/bad": "error",
      "branch/next": sibling,
      later,
      tidy: "success",
    });
  });
}

test("a loop runs its steps for each item, and gathers their outputs and counts", async ({ server }) => {
  await server.define({
    job:
      step("list", output('["eu", "us", "bad"]')) +
      group("each", 'for_each = "steps.list"\nconcurrency = 2') +
      inner("read", `[ "$R" != bad ] && ${output("[1, 2]")}`, 'env = { R = "{{ item }}" }\non_error = "fail_step"') +
      inner("only-eu", "true", `if = "item == 'eu' and (steps.read | length > 1 or input.force)"`) +
      step("after", 'echo "$FIRST"', 'env = { FIRST = "{{ steps.each[0].read }}" }'),
  });
  const run = await server.run("job");
  expect(run).toMatchObject({ outcome: "with_errors", items: 4 });
  expect(outcomes(run)).toEqual({
    list: "success",
    each: "with_errors",
    "each[eu]": "success",
    "each[eu]/read": "success",
    "each[eu]/only-eu": "success",
    "each[us]": "success",
    "each[us]/read": "success",
    "each[us]/only-eu": "skipped",
    "each[bad]": "with_errors",
    "each[bad]/read": "error",
    "each[bad]/only-eu": "skipped",
    after: "success",
  });
  expect((await server.get(`/runs/${run.id}/log?step=after`)).items[0].text).toBe("[1, 2]");
  expect((await server.get(`/runs/${run.id}/log?step=each`)).items[0].step).toBe("each[bad]/read");
});

test("a parallel group waits for all of its steps, or for any", async ({ server }) => {
  await server.define({
    all:
      group("both", 'parallel = "all"') +
      inner("a", `touch a; ${gate("b")}; ${output(1)}`) +
      inner("b", `touch b; ${gate("a")}; ${output(2)}`),
    any:
      group("race", 'parallel = "any"') +
      inner("fails", "exit 1") +
      inner("slow", "sleep 300") +
      inner("wins", `sleep 0.3; ${output(3)}`),
  });
  expect(await server.get(`/runs/${(await server.run("all")).id}/steps/both/output`)).toEqual({ a: 1, b: 2 });
  const any = await server.run("any");
  expect(outcomes(any)).toEqual({
    race: "success",
    "race/fails": "error",
    "race/slow": "cancelled",
    "race/wins": "success",
  });
  expect([any.outcome, await server.get(`/runs/${any.id}/steps/race/output`)]).toEqual(["success", { wins: 3 }]);
});

test("a cancel ends a retry's wait and a loop's remaining items, and clean-up still runs", async ({ server }) => {
  await server.define({
    job:
      step(
        "each",
        "echo $RUNBOARD_INDEX >> ran; exit 1",
        'for_each = [1, 2]\nretries = 5\nretry_delay = "10m"\non_error = "fail_step_and_continue"',
      ) +
      step("later", "echo later >> ran") +
      step("tidy", "echo tidy >> ran", "always = true"),
  });
  const id = await server.trigger("job");
  await server.printed(id, "Retrying in 10 min");
  await server.post(`/runs/${id}/cancel`);
  expect((await server.ended(id)).outcome).toBe("cancelled");
  expect([server.read("ran"), (await server.get("/queues")).items[0].running]).toEqual(["0\ntidy\n", 0]);
});

test("on_empty, schemas, log_level and limits each give their outcome", { tag: "@sqlite" }, async ({ server }) => {
  const empty = (mode) => step("work", output("[]"), `on_empty = "${mode}"`);
  await server.define({
    ok: empty("ok"),
    warn: empty("warn"),
    fail: empty("fail"),
    input: `input_schema = { required = ["region"] }${step("work", "true")}`,
    output: step(
      "work",
      output('[{"id": "x"}]'),
      'output_schema = { items = { properties = { id = { type = "integer" } } } }',
    ),
    loop: step("work", "true", 'for_each = "range(10001)"'),
    huge: step("work", 'truncate -s 65M "$RUNBOARD_OUTPUT"'),
    quiet: `log_level = "warn"${step("work", "echo hello; echo WARN slow")}`,
    tidy: step("work", "true") + step("tidy", "exit 1", "always = true"),
  });
  for (const [job, outcome, error, status] of [
    ["ok", "no_data", null, "running"],
    ["warn", "no_data", null, "warnings"],
    ["fail", "output", /found no data/, "failed"],
    ["input", "input", /"region" is a required property/, "failed"],
    ["output", "output", /\/0\/id is not of type "integer"/, "failed"],
    ["loop", "input", /10,001 items, over the limit of 10,000/, "failed"],
    ["huge", "output", /over the limit of 64 MiB/, "failed"],
    ["tidy", "with_errors", /code 1/, "warnings"],
  ]) {
    expect(await server.run(job), job).toMatchObject({ outcome, error: error && expect.stringMatching(error) });
    expect((await server.get(`/jobs/${job}`)).status, job).toBe(status);
  }
  expect(await server.log((await server.run("quiet")).id)).toBe("WARN slow\n");
});

test("a step's CPU time and peak memory are its own", { tag: "@sqlite" }, async ({ server }) => {
  const heavy = `python3 -c 'import time; data = b"x" * 200_000_000\nwhile time.process_time() < 0.5: pass'`;
  await server.define({ job: step("heavy", heavy) + step("light", "sleep 0.5") });
  const [first, second] = (await server.run("job")).steps;
  expect([first.cpu_ms >= 490, first.peak_memory_bytes > 200e6]).toEqual([true, true]);
  expect([second.cpu_ms < first.cpu_ms, second.peak_memory_bytes < 10e6]).toEqual([true, true]);
});

test("a called job's run is a child that hands back its output, and is cancelled with its caller", async ({
  newServer,
}) => {
  const server = await newServer.start("serve", "--slots", "1");
  await server.call("PATCH", "/queues/default", { limit: 1 });
  await server.define({
    called: step(
      "work",
      `echo waiting; ${gate('"$F"')}; ${output('{"n": 9007199254740993}')}`,
      'env = { F = "{{ input.file }}" }',
    ),
    caller: group("call", 'call = "called"\ninput = { file = "{{ input.file }}" }'),
  });
  const done = await server.run("caller", { file: "called.toml" });
  expect(await server.text(`/runs/${done.id}/steps/call/output`)).toBe('{"n": 9007199254740993}');

  const id = await server.trigger("caller", { input: { file: "never" } });
  const child = await until(async () => (await server.get(`/runs/${id}`)).steps[0].called_run);
  await server.printed(child, "waiting");
  await server.post(`/runs/${id}/cancel`);
  expect((await server.ended(id)).outcome).toBe("cancelled");
  expect(await server.get(`/runs/${child}`)).toMatchObject({ outcome: "cancelled", parent_id: id, trigger: "parent" });
  expect([(await server.runs()).length, (await server.runs("children=true")).length]).toEqual([2, 4]);
});

test("a cancel during clean-up lets that finish, and the run reads cancelled", { tag: "@sqlite" }, async ({
  server,
}) => {
  await server.define({
    notify: step("work", `echo waiting; ${gate("go")}`),
    job: step("work", "true") + group("tidy", 'call = "notify"\nalways = true'),
  });
  const id = await server.trigger("job");
  await server.printed(await until(async () => (await server.get(`/runs/${id}`)).steps[1].called_run), "waiting");
  await server.post(`/runs/${id}/cancel`);
  server.write("go", "");
  expect(await server.ended(id)).toMatchObject({ outcome: "cancelled", steps: [{}, { outcome: "success" }] });
});

test("a script stops at a command that fails, and none runs without its values", async ({ server }) => {
  await server.define({
    script: step("work", "false\ntouch loaded"),
    region: step("work", 'touch "cleared$REGION"', 'env = { REGION = "{{ input.region }}" }'),
  });
  expect(await server.run("script")).toMatchObject({ outcome: "error" });
  expect(await server.run("region")).toMatchObject({
    outcome: "input",
    error: expect.stringContaining("input.region"),
  });
  expect(readdirSync(server.jobs).sort()).toEqual(["region.toml", "script.toml"]);
});
