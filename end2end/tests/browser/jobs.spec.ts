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

test("graphs sort by their rate, and blanks stay last in either order", async ({ server, page, open }) => {
  await server.define({ own: `source = { kind = "s3", name = "lake" }${step("work", "true")}` });
  await open("/jobs?sort=events");
  await expect(names(page)).toHaveText(["alpha load", "beta load", "gamma", "own"]);
  for (const order of ["ascending", "descending"]) {
    await page.getByRole("link", { name: "Source", exact: true }).click();
    await expect(page.locator("thead .source")).toHaveAttribute("aria-sort", order);
    await expect(names(page).first()).toHaveText("own");
  }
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

test("the panel's filters combine, and each can be taken away", async ({ server, page, open }) => {
  await server.define({ own: `source = { kind = "postgres", name = "shop" }${step("work", "true")}` });
  await open("/jobs");
  const filter = async (set) => {
    await page.getByRole("link", { name: "Filters" }).click();
    await set(page.getByRole("dialog"));
    await page.getByRole("button", { name: "Apply" }).click();
  };
  await filter((panel) => panel.getByLabel("More than").fill("30 min"));
  await expect(names(page)).toHaveText(["gamma"]);
  await filter((panel) => panel.getByRole("checkbox", { name: "shop" }).check());
  await expect(page.locator(".empty")).toContainText("The filters hide 4 jobs");
  await page.getByRole("link", { name: "Backlog more than 30 min" }).click();
  await expect(names(page)).toHaveText(["own"]);
  await filter((panel) => panel.getByLabel("Before").fill("2020-01-01"));
  await expect(names(page)).toHaveCount(0);
});

test("ten thousand jobs come a page at a time", { tag: "@sqlite" }, async ({ server, page, open }) => {
  await server.post(
    "/reports",
    Array.from({ length: 10_000 }, (_, n) => ({ job: `job ${n}`, external_id: 1, status: "finished" })),
  );
  await open("/jobs");
  await page.getByRole("link", { name: "Next", exact: true }).click();
  await expect(page.locator(".pager")).toContainText("51–100 of 10,003");
  await page.getByLabel("Job name").fill("9999");
  await expect(names(page)).toHaveText(["job 9999"]);
});
