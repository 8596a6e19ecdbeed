import { expect, test, until } from "../../support/fixtures.ts";

const exec = (server, script, env) => server.spawn(["exec", "--job", "backup", "--", "sh", "-c", script], env);

test("input, output and exit code pass through, and the run is reported", async ({ server }) => {
  const command = exec(server, "cat; echo 'disk is full' >&2; echo ::runboard items=3; exit 3");
  command.process.stdin.end("from stdin\n");
  expect(await command.exit).toMatchObject({
    code: 3,
    stdout: "from stdin\n::runboard items=3\n",
    stderr: "disk is full\n",
  });
  const [run] = await until(async () => {
    const runs = await server.runs("status=failed");
    return runs.length && runs;
  });
  expect(run).toMatchObject({ job: "backup", outcome: "error", error: "disk is full", items: 3, trigger: "external" });
  expect(await server.log(run.id)).toContain("from stdin\n");
});

test("a signal reaches the command, and a death by signal is passed on", async ({ server }) => {
  const trapping = exec(server, "trap 'echo caught; exit 9' TERM; echo ready; while :; do sleep 0.05; done");
  const dying = exec(server, "echo ready; exec sleep 300");
  for (const command of [trapping, dying]) {
    await until(() => command.stdout.includes("ready"));
    command.process.kill("SIGTERM");
  }
  expect(await trapping.exit).toMatchObject({ code: 9, stdout: "ready\ncaught\n" });
  expect(await dying.exit).toMatchObject({ signal: "SIGTERM" });
});

test("its log can be followed while it runs", async ({ server }) => {
  const command = exec(server, "echo first; read -r _");
  const run = await until(async () => (await server.runs())[0]);
  await server.printed(run.id, "first");
  expect(run.status).toBe("running");
  command.process.stdin.end("\n");
  expect((await server.ended(run.id)).outcome).toBe("success");
});

test("with the server down the command still runs, and is reported later", async ({ server }) => {
  await server.stop();
  expect(await exec(server, "echo while down").exit).toMatchObject({ code: 0, stdout: "while down\n", stderr: "" });
  expect(await exec(server, "true", { RUNBOARD_TOKEN: undefined }).exit).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("--scope report"),
  });
  expect((await server.cli("flush")).code).toBe(1);
  await server.start();
  expect((await server.cli("flush")).code).toBe(0);
  const runs = await server.runs();
  expect(runs.map((run) => run.outcome)).toEqual(["success", "success"]);
  expect(await server.log(runs[0].id)).toBe("while down\n");
  expect((await server.cli("flush")).stdout).toBe("Sent 0 reports.\n");
});

test("a missing command exits as a shell would", async ({ server }) => {
  expect((await server.cli("exec", "--job", "typo", "--", "no-such-command")).code).toBe(127);
  await expect.poll(async () => (await server.runs())[0]?.outcome).toBe("connector");
});

test("what looks secret is masked in the report, and not in the command's own output", async ({ server }) => {
  const env = { PGPASSWORD: "hunter2hunter2", USE_KEY: "2027-01-05" };
  const { stdout } = await exec(server, "echo $PGPASSWORD $USE_KEY $PWD", env).exit;
  expect(stdout).toBe(`hunter2hunter2 2027-01-05 ${server.folder}\n`);
  const run = await server.ended((await until(async () => (await server.runs())[0])).id);
  expect(await server.log(run.id)).toBe(`*** 2027-01-05 ${server.folder}\n`);

  const failure = { status: "failed", error: "no route to postgres://app:hunter2@db/shop" };
  const { id } = await server.post("/reports", {
    job: "job",
    external_id: 1,
    ...failure,
    steps: [{ name: "a", ...failure }],
  });
  const error = "no route to postgres://app:***@db/shop";
  expect(await server.get(`/runs/${id}`)).toMatchObject({ error, steps: [{ error }] });
});
