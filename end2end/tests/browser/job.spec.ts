import { ago, expect, step, test, until } from "../../support/fixtures.ts";

const card = (page, title) => page.locator(".panel", { has: page.getByRole("heading", { name: title }) });

test("a job's page graphs its runs, and lists its stages and errors", async ({ server, page, open }) => {
  const [started_at, finished_at] = [ago(10), ago(8)].map((time) => `${time.slice(0, 19)}Z`);
  const steps = [{ name: "a", stage: "Parse Data", status: "finished", started_at, finished_at }];
  await server.post("/reports", [
    { job: "load", external_id: 1, status: "finished", started_at, finished_at, items: 1200, steps },
    { job: "load", external_id: 2, status: "failed", started_at, finished_at, error: "disk is full" },
  ]);
  await open("/jobs");
  await page.getByRole("link", { name: "load", exact: true }).click();
  await expect(card(page, "Throughput")).toContainText("1,200 events");
  await expect(card(page, "Time by stage")).toContainText("parse data2 min");
  await card(page, "Duration").locator(".chart").focus();
  if (!(await page.getByRole("tooltip").textContent()).includes("p50")) await page.keyboard.press("ArrowLeft");
  await expect(page.getByRole("tooltip")).toContainText("p50 2 min · p95 2 min");
  await card(page, "Recent errors").getByText("disk is full").click();
  await expect(page.locator(".run-head")).toContainText("load #2");
});

test("a job with no runs shows its plans, its webhook and what changed in its file", async ({ server, page, open }) => {
  const file = (run) => `schedule = "0 2 1 1 *"\nwebhook = true${step("work", run)}`;
  await server.define({ job: file("echo old") });
  server.write("job.toml", file("echo new"));
  await until(async () => (await server.get("/jobs/job")).version === 2);
  await open("/jobs/job");
  await expect(card(page, "Latest runs")).toContainText("It has not run yet");
  await expect(card(page, "Coming runs").getByRole("listitem")).toHaveCount(5);
  await page.getByRole("link", { name: "Changes" }).click();
  await expect(page.locator("pre :is(del, ins)")).toHaveText(['run = "echo old"', 'run = "echo new"']);
  await page.getByText("Webhook address").click();
  expect((await fetch(await page.locator(".webhook code").innerText(), { method: "POST" })).status).toBe(202);
  await expect(card(page, "Latest runs")).toContainText("Success");
});

test("a job's page says why it waits or warns", async ({ server, page, open }) => {
  await server.define({
    daily: `schedule = "0 3 * * *"${step("work", "true")}`,
    far: `cluster = "gpu"${step("work", "true")}`,
    picky: step("work", "echo ::runboard items=10 rejected=2"),
  });
  const { id } = await until(async () => (await server.runs("job=daily"))[0]);
  await server.post(`/runs/${id}/park`);
  await server.run("picky");
  for (const [job, why] of [
    ["far", "Its cluster is stopped or has no live agent."],
    ["picky", "rejected some items."],
    ["daily", "A run is parked until someone unparks it."],
  ]) {
    await open(`/jobs/${job}`);
    await expect(page.locator("#job > .banner")).toContainText(why);
  }
  await page.getByRole("link", { name: "Parked runs" }).click();
  await expect(page.locator(`[data-run-id="${id}"]`)).toBeVisible();
});
