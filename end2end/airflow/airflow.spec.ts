import { Airflow } from "../support/airflow.ts";
import { test as base, expect, until } from "../support/fixtures.ts";
import { isAlive } from "../support/processes.ts";

const test = base.extend({
  airflow: async ({ server }, use) => {
    const airflow = new Airflow(server);
    await use(airflow);
    await airflow.stop();
  },
});

test("Airflow's runs are restarted, cancelled and read through its API", async ({ server, airflow, open, page }) => {
  const nth = (job, number, wanted = (run) => run.outcome) => {
    return until(
      async () => [(await server.runs(`children=true&job=${job}`))[number - 1]].find((run) => run && wanted(run)),
      180_000,
    );
  };
  const selected = page.getByRole("region", { name: "Selected run" });
  await airflow.start();
  await airflow.trigger("orders.daily");
  const [dag, load] = [await nth("orders.daily", 1), await nth("orders.daily.load.rows", 1)];

  await test.step("without a connection, the button says why it is disabled", async () => {
    expect(dag).toMatchObject({ outcome: "error", error: "These tasks failed: load.rows" });
    expect(load).toMatchObject({
      outcome: "error",
      parent_id: dag.id,
      error: expect.stringContaining("the table is locked"),
    });
    await expect(server.post(`/runs/${dag.id}/restart`)).rejects.toThrow(/409.*not connected/);
    for (const [setting, state] of [
      [airflow.setting.replace("word", "wrong"), "down"],
      [airflow.setting, "connected"],
    ]) {
      await server.stop();
      server.env.RUNBOARD_AIRFLOW = setting;
      await (await server.start()).source("airflow", (source) => source.state === state);
    }
  });

  await test.step("a task's log is fetched once", async () => {
    await open(`/history?run=${load.id}`);
    await expect(page.getByText("loading the rows")).toBeVisible();
    expect((await server.log(load.id)).split("loading the rows")).toHaveLength(2);
    expect(await server.log(load.id)).toMatch(/dags.py", line \d+, in load/);
  });

  await test.step("the failed tasks are restarted, and then one task", async () => {
    airflow.write("mended", "");
    await open(`/history?run=${dag.id}`);
    await selected.getByRole("button", { name: "Restart the failed tasks" }).click();
    await expect(page.getByRole("status")).toContainText("was asked for");
    await expect(server.post(`/runs/${dag.id}/restart`)).rejects.toThrow(/running it again already/);
    expect(await nth("orders.daily", 2)).toMatchObject({ outcome: "success" });
    expect(airflow.read("extracted")).toBe("x\n");
    await server.post(`/runs/${(await nth("orders.daily.extract", 1)).id}/restart`);
    expect(await nth("orders.daily.load.rows", 3)).toMatchObject({ outcome: "success" });
    expect(airflow.read("extracted")).toBe("x\nx\n");
  });

  await test.step("of a mapped task, only that item is restarted", async () => {
    await airflow.trigger("mapped");
    await nth("mapped", 1);
    const item = await nth("mapped.each", 2);
    const letter = (await server.log(item.id)).match(/^([ab])$/m)[1];
    await server.post(`/runs/${item.id}/restart`);
    await nth("mapped.each", 3);
    expect(airflow.read("each").trim().split("\n").slice(2)).toEqual([letter]);
  });

  await test.step("of a loop, one pass is read and restarted", async () => {
    await airflow.trigger("looped");
    await nth("looped", 1);
    const passes = [await nth("looped.count", 1), await nth("looped.count", 2)];
    for (const [index, { id }] of passes.entries()) expect(await server.log(id)).toContain(`pass ${index + 1}\n`);
    await server.post(`/runs/${passes[1].id}/restart`);
    expect(await server.log((await nth("looped.count", 3)).id)).toContain("pass 2\n");
  });

  for (const [number, job] of [
    [1, "slow"],
    [2, "slow.wait"],
  ]) {
    await test.step(`cancelling ${job} stops its process`, async () => {
      airflow.write("pid", "");
      const path = await airflow.trigger("slow");
      const [pid, task] = [Number(await until(() => airflow.read("pid"))), await nth("slow.wait", number, Boolean)];
      if (number === 1) await expect(server.post(`/runs/${task.id}/restart`)).rejects.toThrow(/has not ended/);
      await open(`/history?run=${task.id}`);
      await expect(page.getByText("tick 4", { exact: true })).toBeVisible();
      await open(`/history?run=${(await nth(job, number, Boolean)).id}`);
      await selected.getByRole("button", { name: "Cancel" }).click();
      await page.getByRole("button", { name: "Cancel the run" }).click();
      for (const name of [job, "slow.wait"]) expect(await nth(name, number)).toMatchObject({ outcome: "cancelled" });
      await until(async () => !isAlive(pid) && (await airflow.call("GET", path)).state === "failed");
      expect((await server.log(task.id)).match(/^tick 2$/gm)).toHaveLength(1);
    });
  }
});
