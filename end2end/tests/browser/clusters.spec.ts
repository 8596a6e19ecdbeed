import { Agent } from "../../support/agent.ts";
import { expect, gate, step, TOKEN, test } from "../../support/fixtures.ts";
import { isAlive } from "../../support/processes.ts";

test("a cluster is joined, drained, stopped and started from its page", async ({ server, page, open }) => {
  await server.define({ job: `cluster = "far"${step("work", `echo begun; ${gate("go-$RUNBOARD_RUN_ID")}`)}` });
  for (let n = 0; n < 3; n++) await server.trigger("job");
  await open("/jobs");
  await page.getByRole("link", { name: "Paused (Cluster Stopped)" }).click();
  const cluster = page.getByRole("region", { name: "Cluster far" });
  const state = cluster.locator("header .badge");
  await expect(cluster).toContainText("runboard agent --cluster far");
  await new Agent(server, "far").start();
  await expect(state).toHaveText("Running");
  await expect(cluster.locator("tbody td")).toHaveText(["Live", "1 of 16", /\d\.\d\d/, /\d\.\d/, /now|ago/]);

  await cluster.getByRole("button", { name: "Drain" }).click();
  await expect(state).toHaveText("Draining");
  server.write("go-1", "");
  await expect(state).toHaveText("Stopped");
  await expect(page.getByRole("alert")).toContainText("the cluster far was stopped by admin");
  await cluster.getByRole("button", { name: "Start" }).click();
  await server.printed(2, "begun");

  await cluster.getByRole("link", { name: "Stop" }).click();
  await page.getByRole("button", { name: "Stop the cluster" }).click();
  expect(await server.ended(2)).toMatchObject({
    outcome: "agent_killed",
    error: expect.stringContaining("admin stopped"),
  });
  expect((await server.cli("clusters")).stdout).toMatch(/far +stopped +0 +1 +by admin/);
  server.write("go-3", "");
  await server.cli("cluster", "far", "start");
  expect((await server.ended(3)).outcome).toBe("success");
});

test("a page on one server follows and cancels a run held through another", { tag: "@postgres" }, async ({
  server,
  otherServer,
  page,
}) => {
  await server.define({
    job: `cluster = "far"${step("work", `echo $$ > pid; echo one; ${gate("go")}; echo two; exec sleep 300`)}`,
  });
  await new Agent(server, "far").start();
  const id = await otherServer.trigger("job");
  await page.setExtraHTTPHeaders({ authorization: `Bearer ${TOKEN}` });
  await page.goto(`${otherServer.url}/history?run=${id}`);
  await expect(page.locator("#feed")).toHaveText("Live");
  await expect(page.locator(".log-text")).toHaveText(["one"]);
  server.write("go", "");
  await expect(page.locator(".log-text")).toHaveText(["one", "two"]);
  await expect(page.locator(".run-head header .badge")).toHaveText("In progress");
  await page.locator(".run-head").getByRole("button", { name: "Cancel", exact: true }).click();
  await page.getByRole("button", { name: "Cancel the run" }).click();
  await expect(page.locator(".run-head header .badge")).toHaveText("Cancelled");
  expect(isAlive(Number(server.read("pid")))).toBe(false);
  await page.close();
});
