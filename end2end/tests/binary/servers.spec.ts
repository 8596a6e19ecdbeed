import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { Agent } from "../../support/agent.ts";
import { expect, sleep, step, test, until } from "../../support/fixtures.ts";
import { newSchema } from "../../support/postgres.ts";

test("a second server on one SQLite file is refused", { tag: "@sqlite" }, async ({ server }) => {
  symlinkSync("runboard-data/runboard.db", join(server.folder, "alias.db"));
  for (const [flags, words] of [
    [[], "another Runboard is using"],
    [["--data", "other", "--database-url", "sqlite:alias.db"], "move to PostgreSQL"],
  ]) {
    const second = await server.cli("serve", "--listen", "127.0.0.1:0", ...flags);
    expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining(words) });
  }
});

test("a server that freezes repeats no slot, and agents move on", { tag: "@postgres" }, async ({
  server,
  otherServer,
}) => {
  await server.define({ job: `cluster = "far"\nschedule = "* * * * * *"\ncatch_up = "all"${step("work", "true")}` });
  await new Agent(server, "far", { RUNBOARD_URL: `${server.url},${otherServer.url}` }).start();
  const slots = async () => (await otherServer.runs("status=finished")).map((run) => Date.parse(run.scheduled_at));
  await until(async () => (await slots()).length > 1);
  server.command.process.kill("SIGSTOP");
  const frozenAt = Date.now();
  await until(async () => (await slots()).at(-1) > frozenAt + 2000).finally(() =>
    server.command.process.kill("SIGCONT"),
  );
  await sleep(2000);
  const all = await slots();
  expect(all).toEqual(all.map((_, index) => all[0] + index * 1000));
});

test("migrate moves a SQLite install whole", { tag: "@sqlite" }, async ({ server }) => {
  const work = `printf 'caf\\351 \\0 \\\\N\\t\\n'; echo '[{"id": 18446744073709551617}]' > "$RUNBOARD_OUTPUT"`;
  await server.define({ job: `webhook = true\nschedule = "0 0 1 1 *"${step("work", work)}` });
  const { id } = await server.run("job", { text: "a\tb\\c\n" });
  const report = (n) => ({ job: `é${n % 7}`, external_id: n, status: "failed", error: "x".repeat(500), items: n });
  await server.post(
    "/reports",
    Array.from({ length: 5000 }, (_, n) => report(n)),
  );
  await server.cli("queue", "default", "--limit", "3");
  const token = (await server.cli("token", "create", "kept", "--scope", "read")).stdout.trim();
  const paths = [
    "/runs?limit=500",
    "/runs/counts",
    "/runs/export",
    "/queues",
    "/jobs/job/versions",
    "/jobs/job/webhook",
  ];
  const state = async () => [
    await Promise.all(
      [...paths, `/runs/${id}/log.txt`, `/runs/${id}/steps/work/snapshot`].map((path) => server.text(path)),
    ),
    await server.post("/sql", { query: "SELECT * FROM task_executions WHERE job_id > 0 ORDER BY 6, 16, 20 LIMIT 999" }),
  ];
  const [before, target] = [await state(), newSchema()];
  const migrate = () => server.cli("migrate", "--to", target);
  expect(await migrate()).toMatchObject({ code: 1, stderr: expect.stringContaining("Stop it") });
  await server.stop();
  expect(await migrate()).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Copied 10,\d+ rows/) });
  expect(await migrate()).toMatchObject({ code: 1, stderr: expect.stringContaining("Name an empty one") });

  server.env.RUNBOARD_DATABASE_URL = target;
  await server.start();
  expect(await state()).toEqual(before);
  expect((await server.call("GET", "/jobs", undefined, { authorization: `Bearer ${token}` })).status).toBe(200);
  expect(await server.run("job")).toMatchObject({ id: 5003, outcome: "success" });
});
