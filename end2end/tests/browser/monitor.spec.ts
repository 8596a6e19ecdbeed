import { hook } from "../../support/alerts.ts";
import { expect, gate, step, test, until } from "../../support/fixtures.ts";
import { isAlive } from "../../support/processes.ts";

const confirm = (page, name) => page.getByRole("dialog").getByRole("button", { name, exact: true }).click();

for (const width of [1440, 390]) {
  test(`a stuck queue is released in three clicks, ${width} px wide`, async ({ server, page, open }) => {
    await page.setViewportSize({ width, height: 800 });
    const hangs = "[ -e pipe ] || exit 0; echo $$ > pid; exec cat pipe";
    await server.define({
      export: `queue = "production"${step("upload", hangs)}`,
      report: `queue = "production"${step("work", "true")}`,
      prepare: step("work", "mkfifo pipe"),
    });
    await server.cli("queue", "production", "--limit", "1");
    await server.run("export");
    await server.run("prepare");
    const hung = await server.trigger("export");
    for (let n = 0; n < 5; n++) await server.trigger("report");

    const { data } = await (await hook(server, { queue_wait_ms: 1000 })).message(1);
    expect(data.summary).toMatch(/^Queue wait in the queue production: A run has waited .* 1 of 1 slot held/);
    await open(data.link.slice(server.url.length));
    const queue = page.getByRole("region", { name: "Queue production" });
    await expect(queue.locator(".blocker.bad")).toContainText(`1 of 1 slot held; 1 by export #${hung} on agent local`, {
      timeout: 40_000,
    });
    await expect(queue.locator("dd").first()).toHaveText("5");
    await expect(page.locator(`#active-run-${hung}`)).toContainText("Overlong");
    await expect(page.locator(`#active-run-${hung + 1}`)).toContainText("is full");
    await queue.getByRole("link", { name: "Release the slot" }).click();
    await confirm(page, "Terminate the run");

    await expect(queue.locator("dd").first()).toHaveText("0");
    await expect(page.locator(".queue-log")).toContainText(`#${hung} export was cancelled by admin.`);
    expect(isAlive(Number(server.read("pid")))).toBe(false);
    await until(async () => (await server.get("/runs/counts?job=report")).finished === 5);
  });
}

test("active runs are grouped, listed in full, terminated and then completed", async ({ server, page, open }) => {
  await server.define({ job: step("work", gate("go")) });
  for (let n = 0; n < 4; n++) await server.trigger("job");
  await open("/monitor");
  await expect(page.locator("tbody .badge")).toHaveText(["1 in progress", "3 queued"]);
  await page.getByRole("link", { name: "Full list" }).click();
  await page.locator("#active-run-1").getByRole("link", { name: "Terminate" }).click();
  await confirm(page, "Terminate the run");
  await page.mouse.move(0, 0);
  await expect(page.locator("tbody .badge")).toHaveText(["In progress", "Queued", "Queued"]);
  await page.getByRole("link", { name: "Terminate all" }).click();
  await confirm(page, "Terminate all");
  await expect(page.getByText("This job has no open run.")).toBeVisible();

  server.write("go", "");
  await server.run("job");
  await page.getByRole("link", { name: "Completed" }).click();
  await expect(page.locator("tbody .badge")).toHaveText(["Completed", ...Array(4).fill("Cancelled")]);
});

test("cancel and continue frees the slot of a run that will not stop", async ({ server, page, open }) => {
  const stubborn = `trap '' TERM; echo $$ >> pids; echo begun; ${gate("go")}`;
  await server.define({ job: `grace = "5m"${step("work", stubborn)}` });
  const [first, second] = [await server.trigger("job"), await server.trigger("job")];
  await server.printed(first, "begun");
  await server.post(`/runs/${first}/cancel`);
  await open("/monitor?job=1");
  await page.getByRole("link", { name: "Cancel and continue" }).click();
  await expect(page.getByRole("dialog")).toContainText("still alive");
  await confirm(page, "Cancel and continue");
  await server.printed(second, "begun");
  expect((await server.get(`/runs/${first}`)).outcome).toBe("cancelled");
  expect(isAlive(Number.parseInt(server.read("pids"), 10))).toBe(true);
  server.write("go", "");
});

test("cancelling what has just ended says so", async ({ server, page, open }) => {
  await server.define({ job: step("work", gate("go")) });
  const id = await server.trigger("job");
  await open("/monitor");
  await page.getByRole("link", { name: "Terminate" }).click();
  await expect(page.getByRole("dialog")).toBeVisible();
  server.write("go", "");
  await server.ended(id);
  await confirm(page, "Terminate the run");
  await expect(page.locator("#notice .good")).toContainText("already");
});

test("a queue is paused, resumed and given a limit", async ({ server, page, open }) => {
  await server.define({ job: step("work", "true") });
  await open("/monitor?tab=queues&queue=default");
  await page.getByRole("button", { name: "Pause" }).click();
  await expect(page.locator(".blocker")).toContainText("Paused by admin");
  const id = await server.trigger("job");
  await expect(page.locator(`#active-run-${id}`)).toContainText("admin paused the queue");
  await page.getByRole("button", { name: "Resume" }).click();
  await server.ended(id);
  await page.locator("#limit-default summary").click();
  await page.getByLabel("Runs at once").fill("1,000");
  await page.getByRole("button", { name: "Set the limit" }).click();
  await expect(page.locator(".queue-log")).toContainText("admin changed the limit from 16 to 1,000.");
});

test("every page says when no agent can take a queue's work", async ({ server, page, open }) => {
  await server.define({ job: `cluster = "gpu"${step("work", "true")}` });
  const id = await server.trigger("job");
  for (const path of ["/jobs", "/history", "/query", "/monitor"]) {
    await open(path);
    await expect(page.getByRole("alert")).toContainText("the cluster gpu has none that is live");
  }
  await server.post(`/runs/${id}/cancel`);
  await expect(page.getByRole("alert")).toBeHidden();
});

test("the task panel follows runs and their steps, across pages and reloads", async ({ server, page, open }) => {
  await server.define({ job: step("first", gate("go")) + step("second", gate("never")), quick: step("work", "true") });
  await server.run("quick");
  await open("/jobs");
  const panel = page.getByRole("complementary", { name: "Tasks" });
  await panel.getByRole("button").click();
  await expect(panel).toContainText("No run has begun since you signed in.");
  const [id, next] = [await server.trigger("job"), await server.trigger("job")];
  await panel.getByRole("button", { name: `Steps of run #${id}` }).click();
  await expect(panel.locator("ol .name")).toHaveText(["first"]);
  server.write("go", "");
  await expect(panel.locator("ol .name")).toHaveText(["first", "second"]);

  await open("/history");
  await panel.getByRole("link", { name: `Cancel run #${next}` }).click();
  await confirm(page, "Cancel the run");
  await panel.getByRole("link", { name: `job #${id}` }).click({ button: "right" });
  await panel.getByRole("link", { name: "Cancel…" }).click();
  await confirm(page, "Cancel the run");
  await expect(panel.locator("ul > li > .task").getByRole("img", { name: "Cancelled" })).toHaveCount(2);

  for (let n = 0; n < 20; n++) await server.trigger("quick");
  await page.mouse.move(0, 0);
  await expect(panel.locator("a.name")).toHaveText(Array(20).fill(/^quick/));
  await panel.locator("a.name").first().click();
  await expect(page.locator(".run-head h2")).toHaveText(`quick #${next + 20}`);
});
