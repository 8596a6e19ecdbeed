import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, gate, step, TOKEN, test, until } from "../../support/fixtures.ts";
import { Program, pythonTool } from "../../support/program.ts";

test("flags go over variables, which go over the config file", { tag: "@sqlite" }, async ({ newServer: server }) => {
  const file = join(server.folder, "etc", "runboard.toml");
  mkdirSync(join(server.folder, "etc"));
  writeFileSync(
    file,
    '\ufeffData = "state"\r\njobs = "../jobs"\r\norganization = "file"\r\nallow_host = ["a.test", "b.test"]\r\nslots = 3\r\n',
  );
  server.env.RUNBOARD_CONFIG = file;
  server.write("job.toml", step("work", "true"));
  const organization = async (...flags) => {
    await server.start("serve", ...flags);
    await server.run("job");
    const [[name]] = await server.sql("SELECT organization_name FROM task_executions LIMIT 1");
    return server.stop().then(() => name);
  };
  expect(await organization()).toBe("file");
  server.env.RUNBOARD_ORGANIZATION = "variable";
  expect([await organization(), await organization("--organization", "flag")]).toEqual(["variable", "flag"]);
  expect(existsSync(join(server.folder, "etc/state/runboard.db"))).toBe(true);
  expect((await server.cli("token", "list")).code).toBe(0);

  for (const [text, cause] of [
    ["listne = 1", 'no key "listne"'],
    ['\ndatabase-url = "postgres://u:hunter2@localhost', "line 2"],
    ['slots = "many"', "runboard.toml: slots:"],
    ['log-format = "hunter2"', "log-format:"],
    ["slots = [1, 2]", "one value"],
  ]) {
    writeFileSync(file, text);
    const { code, stderr } = await server.cli("serve");
    expect([code > 0, stderr.includes(cause), stderr.includes("hunter2")], stderr).toEqual([true, true, false]);
  }
});

test("the log can be JSON, and names routes but no secret", { tag: "@sqlite" }, async ({ newServer }) => {
  const server = await newServer.start("serve", "--log-format", "json", "--log-level", "debug");
  await server.define({ job: `webhook = true${step("work", "true")}` });
  const hook = (await server.cli("webhook", "job")).stdout.trim();
  await fetch(hook, { method: "POST" });
  await server.stop();
  const { stderr } = await server.command.exit;
  const lines = stderr
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(lines).toContainEqual(expect.objectContaining({ level: "DEBUG", route: "/hooks/{secret}", status: 202 }));
  for (const secret of [TOKEN, hook.split("/").at(-1)]) expect(stderr).not.toContain(secret);
});

test("Prometheus's own parser reads the metrics, whose series do not grow with jobs", async ({ server }) => {
  const script = `import json, sys
from prometheus_client.openmetrics.parser import text_string_to_metric_families as parse
print(json.dumps([[s.name, s.labels, s.value] for family in parse(sys.argv[1]) for s in family.samples]))`;
  const samples = async () => {
    const text = await (await fetch(`${server.url}/metrics`, { headers: { authorization: `Bearer ${TOKEN}` } })).text();
    const all = JSON.parse(await new Program(pythonTool("python"), ["-c", script, text], server.folder).finished());
    expect(all.filter(([name]) => !name.startsWith("runboard_"))).toEqual([]);
    return all.filter(([name]) => !name.includes("_http_"));
  };
  await server.define({ job: `cluster = "far"\nqueue = 'a "b" \\c'${step("work", "true")}` });
  await server.trigger("job");
  const before = await samples();
  expect(before).toContainEqual(["runboard_queue_depth", { queue: 'a "b" \\c' }, 1]);
  await server.post(
    "/reports",
    Array.from({ length: 300 }, (_, n) => ({ job: `job-${n}`, external_id: n, status: "finished" })),
  );
  const after = await samples();
  expect(after).toContainEqual(["runboard_runs_ended_total", { status: "finished", outcome: "success" }, 300]);
  expect(after).toHaveLength(before.length);
});

test("a server that is told to stop lets its steps finish, starts no more, and is not ready", async ({ newServer }) => {
  const server = await newServer.start("serve", "--shutdown-grace", "5m");
  await server.define({
    long: step("first", `echo began; ${gate("go")}`) + step("second", "true"),
    later: step("work", "touch ran"),
  });
  const status = async (path) => (await fetch(server.url + path)).status;
  expect(await status("/readyz")).toBe(200);
  const long = await server.trigger("long");
  await server.printed(long, "began");
  server.command.process.kill("SIGTERM");
  await until(async () => (await status("/readyz")) === 503);
  expect(await status("/healthz")).toBe(200);
  const later = await server.trigger("later");
  server.write("go", "");
  expect((await server.command.exit).code).toBe(0);
  expect(existsSync(join(server.jobs, "ran"))).toBe(false);
  await server.start();
  expect([(await server.ended(long)).outcome, (await server.ended(later)).outcome]).toEqual(["success", "success"]);
});

test("a page may load nothing from elsewhere, run no inline script, and be in no frame", { tag: "@sqlite" }, async ({
  server,
}) => {
  const policy = (await fetch(`${server.url}/sign-in`)).headers.get("content-security-policy");
  expect(policy).toMatch(/default-src '(self|none)'/);
  expect(policy).toContain("frame-ancestors 'none'");
  expect(policy.match(/script-src[^;]*/)[0]).toBe("script-src 'self' 'wasm-unsafe-eval'");
});
