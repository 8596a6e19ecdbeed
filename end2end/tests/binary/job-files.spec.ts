import { rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, step, test, until } from "../../support/fixtures.ts";

test("check points at file, line and column", { tag: "@sqlite" }, async ({ newServer: server }) => {
  server.write("good.toml", step("work", "true"));
  server.write("bad.toml", `\nschedule = "61 * * * *"${step("work", "true")}`);
  const checked = await server.cli("check", "jobs");
  expect(checked).toMatchObject({ code: 1, stdout: "2 job files checked, 1 with problems.\n" });
  expect(checked.stderr).toMatch(/^jobs\/bad.toml:2:12: schedule:/);
  expect((await server.cli("check", resolve(import.meta.dirname, "../../../examples"))).code).toBe(0);
});

test("a schedule fires, and a bad file beside it stops nothing", async ({ newServer: server }) => {
  server.write("bad.toml", "[[step");
  server.write("tick.toml", `schedule = "* * * * * *"${step("work", "echo $RUNBOARD_SCHEDULED_AT")}`);
  await server.start();
  const run = await until(async () => (await server.runs("status=finished"))[1]);
  expect([run.trigger, await server.log(run.id)]).toEqual(["scheduled", `${run.scheduled_at}\n`]);
  expect(server.command.stderr).toContain("bad.toml:1:7");
});

test("an edit applies to the next run, and a removed file keeps its history", async ({ server }) => {
  await server.define({ job: step("work", "echo old") });
  await server.run("job");
  server.write("job.toml", `description = "new"${step("work", "echo new")}`);
  await until(async () => (await server.get("/jobs")).items[0].description);
  expect(await server.log((await server.run("job")).id)).toBe("new\n");
  rmSync(join(server.jobs, "job.toml"));
  await until(async () => (await server.get("/jobs")).items[0].retired);
  expect([(await server.call("POST", "/jobs/job/runs")).status, (await server.runs()).length]).toEqual([409, 2]);
});

test("a second server cannot take the same data folder", { tag: "@sqlite" }, async ({ server }) => {
  const second = await server.cli("serve", "--listen", "127.0.0.1:0");
  expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining("another Runboard is using") });
});
