import { BROKER_PASSWORD, RabbitMq, Redis } from "../../support/brokers.ts";
import { Celery } from "../../support/celery.ts";
import { test as base, expect, until } from "../../support/fixtures.ts";
import { isAlive } from "../../support/processes.ts";

const test = base.extend({
  Broker: [[Redis], { option: true }],
  celery: async ({ Broker: [Broker] }, use) => {
    const celery = new Celery(await new Broker().start());
    await use(celery);
    await celery.remove();
  },
  server: async ({ newServer, celery }, use) => {
    newServer.env.RUNBOARD_CELERY = celery.broker.url;
    await (await newServer.start()).source("celery", (source) => source.state === "connected");
    await use(newServer);
  },
});
test.describe.configure({ timeout: 180_000 });

const isRunning = (run) => run.status === "running";
const fleet = async (server, wanted) =>
  (await server.source("celery", ({ link }) => link?.fleet && wanted(link.fleet))).link.fleet;

for (const Broker of [Redis, RabbitMq]) {
  test.describe(`on ${Broker.name}`, () => {
    test.use({ Broker: [[Broker], { option: true }] });

    test("tasks, retries, tracebacks and results become runs, and a bad event is only counted", async ({
      server,
      celery,
    }) => {
      await celery.worker();
      await celery.python("-m", "celery_app", "--event").finished();
      const tasks = [
        { name: "note", args: [1, "two"], kwargs: { k: null } },
        { name: "fail" },
        { name: "flaky" },
        { name: "spawn" },
      ];
      const ids = await celery.send(...tasks, { name: "note", expires: -1 }, { name: "unknown" }, { name: "ignore" });
      const [noted, failed, flaky, parent, expired, unknown, ignored] = await Promise.all(
        ids.map((id) => server.reported(id)),
      );

      expect(noted).toMatchObject({
        job: "shop.note",
        outcome: "success",
        agent: "one@test",
        cluster: "celery",
        queue: "celery / celery",
      });
      expect(Math.abs(Date.parse(noted.started_at) - Date.now())).toBeLessThan(120_000);
      const snapshot = await server.get(`/runs/${noted.id}/steps/task/snapshot`);
      expect(snapshot).toEqual({ input: { args: [1, "two"], kwargs: { k: null } }, steps: { task: { count: 2 } } });
      expect(failed).toMatchObject({ outcome: "error", error: "ValueError('the card was declined')" });
      expect(await server.log(failed.id)).toMatch(/Traceback[\s\S]*celery_app.py[\s\S]*ValueError/);
      expect(flaky).toMatchObject({ outcome: "success", steps: [{ attempt: 3, outcome: "success" }] });
      const endings =
        "SELECT task_event_type FROM task_executions WHERE job_name = 'shop.flaky' AND task_event_type <> 'started' ORDER BY 1";
      expect((await server.sql(endings)).flat()).toEqual(["failed-recoverable", "failed-recoverable", "finished"]);
      expect((await server.runs()).filter((run) => run.parent_id === parent.id)).toMatchObject([{ job: "shop.note" }]);
      expect([expired, unknown, ignored].map((run) => run.outcome)).toEqual(["timeout", "connector", "success"]);
      const source = await server.source("celery");
      expect(source).toMatchObject({ refused: 1, state: "connected" });
      expect(JSON.stringify(source)).not.toContain(BROKER_PASSWORD);
    });

    test("a task that is acknowledged late, or sends no events, has its real ending", async ({ server, celery }) => {
      await celery.worker();
      const [stuck, declined, quiet] = await celery.send(
        { name: "stuck" },
        { name: "declined" },
        { name: "quiet", args: ["gate"] },
      );
      expect(await server.reported(stuck)).toMatchObject({ outcome: "success", steps: [{ attempt: 2 }] });
      expect((await server.reported(declined)).error).toBe("ConnectionError('the bank is away')");
      await server.reported(quiet, isRunning);
      celery.open("gate");
      expect((await server.reported(quiet)).outcome).toBe("success");
    });

    test("terminate revokes, and reads cancelled only once a worker confirms it", async ({
      server,
      celery,
      open,
      page,
    }) => {
      const [waiting] = await celery.send({ name: "note", args: ["revoked"] });
      const queued = await server.reported(waiting, (run) => run.status === "queued");
      expect(await server.post(`/runs/${queued.id}/cancel`)).toMatchObject({ status: "queued", cancelled_by: "admin" });
      const worker = await celery.worker("one@test", "-Q", "other");
      const [id] = await celery.send({
        name: "wait",
        args: ["gate", "hidden value"],
        argsrepr: "('gate', <secret>)",
        queue: "other",
      });
      const [run, pid] = [await server.reported(id, isRunning), Number(await until(() => celery.read("gate.pid")))];

      await open("/monitor");
      await page.locator(`[data-run-id="${run.id}"]`).getByRole("link", { name: "Terminate" }).click();
      await page.getByRole("button", { name: "Terminate the run" }).click();
      expect(await server.reported(id)).toMatchObject({ outcome: "cancelled", cancelled_by: "admin" });
      await until(() => !isAlive(pid));

      celery.open("gate");
      await open(`/history?run=${run.id}`);
      await page.getByRole("link", { name: "Restart…" }).click();
      await expect(page.getByRole("dialog")).toContainText("with its exact arguments");
      await page.getByRole("button", { name: "Restart the run" }).click();
      const again = await until(async () =>
        (await server.runs()).find((later) => later.restart_of === run.id && later.outcome),
      );
      expect(again).toMatchObject({ outcome: "success", queue: "celery / other" });
      expect(await server.text(`/runs/${again.id}/input`)).not.toContain("hidden value");

      // This worker started after the cancel, and is told of it in the next round.
      const ask = (...words) => celery.python("-m", "celery", "-A", "celery_app", ...words).finished();
      await until(async () => (await ask("inspect", "revoked").catch(() => "")).includes(waiting));
      await ask("control", "add_consumer", "celery");
      expect(await server.reported(waiting)).toMatchObject({ outcome: "cancelled", started_at: null });
      expect(celery.read("noted"), worker.output).toBe('[["hidden value"], {}]\n');
    });

    test("workers are a cluster, queues have their depths, and a killed worker's task is settled", async ({
      server,
      celery,
      open,
      page,
    }) => {
      const worker = await celery.worker("one@test", "--prefetch-multiplier", "1", "-c", "1");
      const waits = ["a", "b", "c", "d"].map((gate) => ({ name: "wait", args: [gate] }));
      const [later, active] = await celery.send({ name: "note", countdown: 3600 }, ...waits, {
        name: "note",
        queue: "idle",
        priority: 5,
      });
      const { queues, workers } = await fleet(
        server,
        ({ queues }) => queues.length === 2 && queues[0].active && queues[0].reserved,
      );
      expect(queues).toEqual([
        { name: "celery / celery", depth: 2, active: 1, reserved: 1, scheduled: 1, workers: 1 },
        { name: "celery / idle", depth: 1, active: 0, reserved: 0, scheduled: 0, workers: 0 },
      ]);
      expect(workers).toMatchObject([{ name: "one@test", live: true, slots: 1, running: 1 }]);
      expect((await server.reported(later, Boolean)).status).toBe("scheduled");
      await open("/monitor?tab=queues");
      await expect(page.getByRole("region", { name: "Queue celery / idle" })).toContainText(
        "No live worker takes from this queue",
      );
      await open("/clusters");
      const cluster = page.getByRole("region", { name: "Cluster celery" });
      await expect(cluster).toContainText(/one@test.*Live.*1 of 1/);

      await worker.kill();
      expect(await server.reported(active)).toMatchObject({
        outcome: "agent_killed",
        error: expect.stringContaining("one@test vanished"),
      });
      await expect(cluster).toContainText("No live agent");
    });

    test("it reconciles after its own downtime and after the broker's", async ({ server, celery }) => {
      if (Broker === Redis) celery.settings.result_backend = celery.broker.url;
      await celery.worker();
      const [early] = await celery.send({ name: "wait", args: ["early"] });
      await server.reported(early, isRunning);
      await server.stop("SIGKILL");
      celery.open("early");
      const [unseen] = await celery.send({ name: "wait", args: ["unseen"] });
      await until(() => celery.read("noted") && celery.read("unseen.pid"));
      await server.start();
      expect(await server.reported(early)).toMatchObject({ outcome: "success" });
      expect(await server.reported(unseen, isRunning)).toMatchObject({ job: "shop.wait" });

      await celery.broker.kill();
      const down = await server.source("celery", (source) => source.state === "down");
      expect(down.last_error.text).toMatch(/The broker failed/);
      const refused = await server.call("POST", `/runs/${(await server.reported(unseen, isRunning)).id}/cancel`);
      expect([refused.status, (await server.reported(unseen, isRunning)).cancelled_by]).toEqual([503, null]);
      await celery.broker.start();
      await fleet(server, ({ workers }) => workers[0]?.running);
      celery.open("unseen");
      const [after] = await celery.send({ name: "note" });
      for (const id of [unseen, after]) await server.reported(id, (run) => run.outcome === "success");
    });
  });
}

test("a restart needs exact arguments, or a person's word for them", async ({ server, celery, open, page }) => {
  await celery.worker();
  const ids = await celery.send({ name: "note", args: [7, "plain"] }, { name: "note", args: ["x".repeat(5000)] });
  const [plain, cut] = await Promise.all(ids.map((id) => server.reported(id)));
  await expect(server.post(`/runs/${plain.id}/restart`)).rejects.toThrow(/409.*Confirm them/);
  await expect(server.post(`/runs/${cut.id}/restart`)).rejects.toThrow(/409.*exact arguments are not known/);
  await open(`/history?run=${cut.id}&dialog=restart`);
  await expect(page.getByRole("dialog")).toContainText("result_extended");
  await open(`/history?run=${plain.id}&dialog=restart`);
  await expect(page.getByLabel("Arguments")).toHaveValue(/7,\s*"plain"/);
  await page.getByRole("button", { name: "Restart the run" }).click();
  await until(() => celery.read("noted").split('[[7, "plain"], {}]').length === 3);
});

test("a time limit, a lost process and a warm shutdown each read as what they are", async ({ server, celery }) => {
  const worker = await celery.worker();
  const ids = await celery.send(
    { name: "wait", args: ["never"], time_limit: 1 },
    { name: "crash" },
    { name: "wait", args: ["gate"] },
  );
  expect(await server.reported(ids[0])).toMatchObject({
    outcome: "timeout",
    error: expect.stringContaining("TimeLimitExceeded"),
  });
  expect(await server.reported(ids[1])).toMatchObject({
    outcome: "agent_killed",
    error: expect.stringContaining("exited prematurely"),
  });
  await server.reported(ids[2], isRunning);
  worker.process.kill("SIGTERM");
  await fleet(server, ({ workers }) => workers[0]?.state === "gone");
  expect((await server.reported(ids[2], Boolean)).status).toBe("running");
  celery.open("gate");
  expect((await server.reported(ids[2])).outcome).toBe("success");
});

test("a result backend gives exact arguments, under a key prefix, with events turned on from here", async ({
  server,
  celery,
}) => {
  const prefix = { global_keyprefix: "shop:" };
  celery.settings = {
    result_backend: celery.broker.url,
    result_extended: true,
    broker_transport_options: prefix,
    result_backend_transport_options: prefix,
  };
  await server.stop();
  server.env.RUNBOARD_CELERY = `shop=${celery.broker.url}?global_keyprefix=shop:`;
  const worker = await celery.worker();
  await server.start();
  await worker.until(() => worker.output.includes("enabled by remote"));
  const long = `a\\b${"x".repeat(5000)}`;
  const run = await server.reported((await celery.send({ name: "note", args: [long], kwargs: { n: 1 } }))[0]);
  expect(await server.ended((await server.post(`/runs/${run.id}/restart`)).id)).toMatchObject({
    outcome: "success",
    cluster: "shop",
  });
  const [first, second] = celery.read("noted").split("\n");
  expect([JSON.parse(second)[0], second]).toEqual([[long], first]);

  // The backend has a list as the task left it.
  for (const id of await celery.send({ name: "consume", args: [[1, 2, 3]] }, { name: "consume", args: [[long, 2]] })) {
    await expect(server.post(`/runs/${(await server.reported(id)).id}/restart`)).rejects.toThrow(/409.*Confirm them/);
  }
});
