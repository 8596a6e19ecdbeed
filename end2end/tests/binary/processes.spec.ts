import { expect, step, test, until } from "../../support/fixtures.ts";
import { isAlive, tree } from "../../support/processes.ts";

const THREE_CHILDREN = `
sleep 300 & echo $! >> pids
(trap '' TERM; exec sleep 300) & echo $! >> pids
setsid sleep 300 & echo $! >> pids
echo ready; wait`;

const pids = (server) => server.read("pids").trim().split("\n").map(Number);

test("a run reads cancelled only once its whole process tree is gone", async ({ server }) => {
  await server.define({ job: `grace = "2s"${step("spawn", THREE_CHILDREN)}${step("later", "touch later")}` });
  const id = await server.trigger("job");
  await server.printed(id, "ready");
  expect(pids(server).filter(isAlive)).toHaveLength(3);
  expect(await server.post(`/runs/${id}/cancel`)).toMatchObject({ status: "running", cancelled_by: "admin" });
  const run = await server.ended(id);
  expect(pids(server).filter(isAlive)).toEqual([]);
  expect(run).toMatchObject({ outcome: "cancelled", steps: [{ outcome: "cancelled" }, { status: "scheduled" }] });
});

test("a cancel tells what has left the group, and spares what a trap starts", { tag: "@sqlite" }, async ({
  server,
}) => {
  const trap = `trap 'timeout 5 sh -c "sleep 0.3; echo done > cleaned"; exit' TERM`;
  const leaver = `setsid sh -c 'trap "echo told > left; exit" TERM; sleep 300 & echo ready; wait'`;
  await server.define({ job: step("work", `${trap}; ${leaver} & wait`) });
  const id = await server.trigger("job");
  await server.printed(id, "ready");
  await server.post(`/runs/${id}/cancel`);
  expect([(await server.ended(id)).outcome, server.read("cleaned"), server.read("left")]).toEqual([
    "cancelled",
    "done\n",
    "told\n",
  ]);
});

test("a timeout ends the whole process tree", async ({ server }) => {
  await server.define({ job: `timeout = "2s"\ngrace = "1s"${step("spawn", THREE_CHILDREN)}` });
  expect(await server.run("job")).toMatchObject({ outcome: "timeout", error: expect.stringContaining("time limit") });
  expect(pids(server).map(isAlive)).toEqual([false, false, false]);
});

test("a step ends when its shell does, and what it left running is stopped", async ({ server }) => {
  await server.define({ job: step("detach", "sleep 300 & echo $! > pids; echo done") });
  const run = await server.run("job");
  expect(run.outcome).toBe("success");
  expect(await server.log(run.id)).toMatch(/^done\nStopped what the step left running/);
  expect(pids(server).map(isAlive)).toEqual([false]);
});

test("orphans are reaped, and never hide an exit code", { tag: "@sqlite" }, async ({ server }) => {
  await server.define({ job: `max_running = 16${step("orphan", "(sleep 0.01 &); exit 7")}` });
  for (let batch = 0; batch < 20; batch++) await Promise.all(Array.from({ length: 50 }, () => server.trigger("job")));
  await until(async () => (await server.get("/runs/counts")).failed === 1000);
  const first = await server.get("/runs?limit=500");
  const runs = [...first.items, ...(await server.get(`/runs?limit=500&cursor=${first.next}`)).items];
  expect(runs.filter((run) => run.error === "Exited with code 7.")).toHaveLength(1000);
  await until(() => tree(server.pid).every((process) => process.state !== "Z"));
});

for (const [victim, kill] of [
  ["the server", (server) => [server.pid]],
  [
    "the server and its helpers",
    (server) =>
      tree(server.pid)
        .filter((p) => [p.pid, p.parent].includes(server.pid))
        .map((p) => p.pid),
  ],
]) {
  test(`after SIGKILL of ${victim}, the lost run is settled and the next one starts`, async ({ server }) => {
    await server.define({ job: step("work", "[ -e pids ] && exit; echo $$ > pids; echo before; exec sleep 300") });
    const [lost, next] = [await server.trigger("job"), await server.trigger("job")];
    await server.printed(lost, "before");
    const victims = kill(server);
    for (const signal of ["SIGSTOP", "SIGKILL"]) for (const pid of victims) process.kill(pid, signal);
    await server.stop();
    await server.start();
    expect((await server.ended(next)).outcome).toBe("success");
    expect(pids(server).map(isAlive)).toEqual([false]);
    expect((await server.get(`/runs/${lost}`)).outcome).toBe("agent_killed");
    expect(await server.log(lost)).toBe("before\n");
  });
}

test("every acknowledged report and trigger survives SIGKILL", async ({ server }) => {
  await server.define({ job: `cluster = "nobody"${step("work", "true")}` });
  const acknowledged = [];
  const client = async (number) => {
    for (let n = 0; ; n++) {
      const report = { job: "watched", external_id: `${number}-${n}`, status: "finished" };
      acknowledged.push(n % 2 ? await server.trigger("job") : (await server.post("/reports", report)).id);
    }
  };
  const clients = Promise.allSettled([0, 1, 2, 3].map(client));
  await until(() => acknowledged.length > 100);
  await server.stop("SIGKILL");
  await clients;
  await server.start();
  for (const id of acknowledged) expect((await server.get(`/runs/${id}`)).id).toBe(id);
});

test("a step sees its job's variables and none of the server's", async ({ server }) => {
  await server.define({ job: step("env", "env", 'env = { REGION = "{{ input.region }}" }') });
  const log = await server.log((await server.run("job", { region: "$(touch hit); eu" })).id);
  expect(log).toContain("REGION=$(touch hit); eu\n");
  expect(log).not.toMatch(/TOKEN|DATABASE_URL/);
});

test("a missing command is a connector failure, in the shell's words", async ({ server }) => {
  await server.define({ job: step("typo", "no-such-command") });
  expect(await server.run("job")).toMatchObject({ outcome: "connector", error: expect.stringContaining("not found") });
});
