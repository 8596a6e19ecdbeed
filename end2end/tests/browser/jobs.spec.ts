import { ago, expect, step, test } from "../../support/fixtures.ts";

const names = (page) => page.locator("[data-job] .job > a");

test.beforeEach(async ({ server }) => {
  await server.post("/reports", [
    { job: "alpha load", external_id: 1, status: "finished", started_at: ago(300), items: 18_204 },
    { job: "beta load", external_id: 1, status: "finished", started_at: ago(30), items: 0 },
    { job: "gamma", external_id: 1, status: "failed", started_at: ago(20), watermark: ago(42) },
  ]);
});

test("problems come first, with their backlog", async ({ page, open }) => {
  await open("/jobs");
  await expect(names(page)).toHaveText(["gamma", "beta load", "alpha load"]);
  await expect(page.locator("[data-job] .status")).toHaveText(["Failed", "Warnings", "Running"]);
  await expect(page.locator("[data-job] .backlog")).toHaveText(["42 minutes", "Up to date", "Up to date"]);
  await page.getByRole("link", { name: "Job", exact: true }).click();
  await expect(names(page)).toHaveText(["alpha load", "beta load", "gamma"]);
});

test("the search and the status filter combine, and live in the address", async ({ page, open }) => {
  await open("/jobs");
  await page.getByLabel("Job name").fill("LOAD");
  await expect(names(page)).toHaveText(["beta load", "alpha load"]);
  await page.locator("#status-menu summary").click();
  await page.getByRole("checkbox", { name: "Warnings" }).check();
  await expect(names(page)).toHaveText(["beta load"]);
  await page.reload();
  await expect(names(page)).toHaveText(["beta load"]);
  await page.goBack();
  await expect(names(page)).toHaveText(["beta load", "alpha load"]);
});

test("a graph gives exact numbers, and a click opens History at that moment", async ({ page, open }) => {
  await open("/jobs");
  const graph = page.locator('[data-job="alpha load"] [data-graph] .chart');
  await graph.hover({ position: { x: 1, y: 10 } });
  await expect(page.getByRole("tooltip")).toContainText("18,204 events");
  await graph.click({ position: { x: 1, y: 10 } });
  await expect(page).toHaveURL(/history.*from=.*to=/);
  await expect(page.locator("[data-run-id]")).toHaveCount(1);
});

test("a change shows without a reload", async ({ server, page, open }) => {
  await open("/jobs");
  await expect(page.locator("#feed")).toHaveText("Live");
  await server.post("/reports", { job: "gamma", external_id: 2, status: "finished" });
  await expect(page.locator('[data-job="gamma"] .status')).toHaveText("Running");
});

test("a job file with a fault is named on the page", async ({ server, page, open }) => {
  await open("/jobs");
  server.write("bad.toml", `shedule = "@daily"${step("work", "true")}`);
  await expect(page.locator(".banner")).toContainText("bad.toml:1:1: unknown key");
});
