import { readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, gate, step, test, until } from "../../support/fixtures.ts";
import { isAlive } from "../../support/processes.ts";

const FEATURES = resolve(import.meta.dirname, "../../../examples/features");

test.describe("the command line", { tag: "@sqlite" }, () => {
  test("triggers, follows, lists, restarts, parks and cancels", async ({ server }) => {
    await server.define({
      job: step("work", 'echo "hello $WHO"; [ "$WHO" = you ]', 'env = { WHO = "{{ input.who }}" }'),
    });
    const failed = await server.cli("trigger", "job", "--input", '{"who": "me"}', "--follow");
    expect(failed).toMatchObject({ code: 1, stdout: expect.stringMatching(/work \| hello me\n.*failed \(error\)/s) });
    const again = await server.cli("restart", "1", "--input", '{"who": "you"}', "--wait", "--json");
    expect([again.code, JSON.parse(again.stdout).restart_of]).toEqual([0, 1]);
    expect((await server.cli("runs", "--status", "failed")).stdout).toMatch(
      /^ID +JOB +STATUS.*\n1 +job +failed \(error\) +api.*\n$/,
    );
    expect((await server.cli("log", "2")).stdout).toContain("hello you");

    await server.cli("trigger", "job", "--at", "1h");
    expect((await server.cli("park", "3")).stdout).toBe("Run 3 of job is parked.\n");
    expect((await server.cli("show", "3")).stdout).toContain("Parked by admin");
    expect((await server.cli("cancel", "3")).stdout).toContain("cancelled");
    expect(await server.cli("park", "3")).toMatchObject({
      code: 1,
      stderr: "runboard: Run 3 cannot be parked. It has already ended.\n",
    });
  });

  test("pauses, backfills, configures a queue and deletes", async ({ server }) => {
    await server.define({ job: `run_interval = "1d"${step("work", "echo $RUNBOARD_WINDOW_START >> days")}` });
    await server.cli("pause", "job", "--reason", "moving", "--until", "2h");
    expect((await server.cli("jobs")).stdout).toMatch(/job +paused .*Paused by admin until .* moving/);
    await server.cli("resume", "job");
    await server.cli("backfill", "job", "--from", "2026-01-01", "--to", "2 Jan 2026");
    await expect.poll(() => server.read("days")).toBe("2026-01-01T00:00:00Z\n2026-01-02T00:00:00Z\n");
    expect((await server.cli("queue", "default", "--limit", "3")).stdout).toContain("of 3");
    expect([(await server.cli("delete", "job")).code, (await server.cli("delete", "job", "--yes")).code]).toEqual([
      1, 0,
    ]);
    await expect.poll(async () => JSON.parse((await server.cli("jobs", "--json")).stdout)).toEqual([]);
  });

  test("says what to do about a typing mistake", async ({ server, page, open }) => {
    await server.define({ hello: step("work", "true"), next: `after = "helo"${step("work", "true")}` });
    await open("/jobs");
    await expect(page.locator(".banner")).toContainText("next runs after “helo”");
    await server.run("hello");
    await server.trigger("hello", { at: "2099-01-01T00:00:00Z" });
    server.write("typo.toml", "[[step");
    await until(() => server.command.stderr.includes("typo.toml"));
    for (const [line, advice] of [
      ["runs hello", "job=hello"],
      ["runs limit=2", "--limit"],
      ["runs job=helo", 'no job named "helo"'],
      ["bulk restart job=helo", 'no job named "helo"'],
      ["queue defualt --pause", "spelling"],
      ["trigger typo", "typo.toml:1:"],
      ["debug 1 wrok", '"work"'],
      ["log 2", "has not begun"],
      ["jobs --token wrong", "token create"],
      ["check jobs", 'after "helo"'],
      ["exec --job a --token wrong -- true", "--scope report"],
      ["exec --job a -- cd /tmp", "sh -c"],
      ["import crontab /dev/null --out jobs", "no jobs"],
    ]) {
      expect((await server.cli(...line.split(" "))).stderr, line).toContain(advice);
    }
  });

  test("prints coming times, completions, the schema and its zone rules", async ({ newServer: server }) => {
    const next = await server.cli(
      "next",
      "30 2 * * *",
      "--zone",
      "America/New_York",
      "--after",
      "2027-03-13T00:00:00Z",
      "--count",
      "2",
    );
    expect(next.stdout).toBe("2027-03-13T07:30:00Z\n2027-03-14T07:00:00Z\n");
    expect((await server.cli("completions", "bash")).stdout).toContain("backfill");
    expect(JSON.parse((await server.cli("schema")).stdout).required).toEqual(["step"]);
    expect((await server.cli("--version")).stdout).toMatch(/time zone rules 20\d\d[a-z]/);
  });

  test("runs every example with no server of its own", async ({ server }) => {
    for (const name of readdirSync(FEATURES)) {
      const input = name === "http.toml" ? ["--input", JSON.stringify({ server: server.url })] : [];
      const ran = await server.spawn(["run", join(FEATURES, name), ...input], { API_KEY: "hunter2-key" }).exit;
      expect(ran, name).toMatchObject({ code: 0, stderr: "", stdout: expect.stringMatching(/Status +finished/) });
      expect(ran.stdout).not.toContain("hunter2");
    }
    expect(await server.runs()).toEqual([]);
  });

  test("stops a tried job's processes at Ctrl-C", async ({ newServer: server }) => {
    server.write("job.toml", step("work", `echo $$ > pid; echo ready; ${gate("never")}`));
    const command = server.spawn(["run", "jobs/job.toml"]);
    await until(() => command.stdout.includes("ready"));
    command.process.kill("SIGINT");
    expect(await command.exit).toMatchObject({ code: 1, stdout: expect.stringContaining("failed (cancelled)") });
    expect(isAlive(Number(server.read("pid")))).toBe(false);
  });
});
