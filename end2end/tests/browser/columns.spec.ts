import { readFileSync } from "node:fs";
import { ago, expect, step, test } from "../../support/fixtures.ts";

const rows = (page) => page.locator("[data-run-id]");
const all = (page) => page.locator("#tabs > a").first();

test.beforeEach(async ({ server }) => {
  await server.post("/reports", [
    {
      job: "=1+1",
      external_id: "a",
      status: "failed",
      error: "-1+1 refused",
      host: "db-1",
      started_at: ago(50),
      finished_at: ago(40),
    },
    {
      job: "load",
      external_id: "b",
      status: "failed",
      outcome: "timeout",
      items: 5,
      started_at: ago(30),
      finished_at: ago(29),
    },
    { job: "load", external_id: "c", status: "finished", items: 5000, started_at: ago(600), finished_at: ago(599) },
  ]);
});

for (const javaScriptEnabled of [true, false]) {
  test.describe(javaScriptEnabled ? "with JavaScript" : "without JavaScript", () => {
    test.use({ javaScriptEnabled });

    test("columns are added and removed, and each opens its own filter", async ({ page, open }) => {
      await open("/history");
      await page.locator("#columns-menu summary").click();
      await page.getByRole("checkbox", { name: "Agent" }).check();
      await page.getByRole("checkbox", { name: "Wait time" }).uncheck();
      if (!javaScriptEnabled) await page.locator("#columns-menu").getByRole("button", { name: "Apply" }).click();
      await expect(page.locator("thead th:not(.tick)")).toHaveText([
        "Status",
        "Job",
        "Trigger",
        "Scheduled",
        "Exec time",
        "Items",
        "Agent",
        "Error",
      ]);

      await page.getByRole("link", { name: "Exec time" }).click();
      await page.getByLabel("More than").fill("5 min");
      await page.getByRole("dialog").getByRole("button", { name: "Apply" }).click();
      await expect(rows(page)).toHaveText([/db-1/]);
      if (!javaScriptEnabled) await page.getByRole("link", { name: "Count the runs that match" }).click();
      await expect(all(page)).toHaveText("All1");
      await page.getByRole("link", { name: "Exec time more than 5 min" }).click();
      await expect(rows(page)).toHaveCount(3);
    });
  });
}

test("a tab narrows by outcome, and a drag on the histogram zooms", async ({ page, open }) => {
  await open("/history");
  await page.locator("#failed-menu summary").click();
  await page.locator("#failed-menu").getByRole("link", { name: "Timeout" }).click();
  await expect(rows(page)).toHaveText([/Timeout/]);
  await all(page).click();
  await expect(rows(page)).toHaveCount(3);
  const { x, y, width } = await page.locator("#histogram .chart").boundingBox();
  await page.mouse.move(x + width * 0.5, y + 20);
  await page.mouse.down();
  await page.mouse.move(x + width * 0.7, y + 20);
  await page.mouse.up();
  await expect(rows(page)).toHaveText([/Success/]);
});

test("a view is saved, opened and deleted", async ({ page, open }) => {
  await open("/history?items_over=100");
  await page.locator("#views-menu summary").click();
  await page.getByPlaceholder("Slow loads").fill("Large");
  await page.getByRole("button", { name: "Save view" }).click();
  await expect(page.getByRole("status")).toContainText("was saved");
  await open("/history");
  await page.locator("#views-menu summary").click();
  await page.getByRole("link", { name: "Large" }).click();
  await expect(rows(page)).toHaveText([/5,000/]);
  await page.locator("#views-menu summary").click();
  page.once("dialog", (question) => question.accept());
  await page.getByRole("button", { name: "Delete the view Large" }).click();
  await expect(page.locator(".saved-view")).toHaveCount(0);
});

test("an export holds the runs that match, and no formula", async ({ page, open }) => {
  await open("/history?status=failed");
  await page.locator("#export-menu summary").click();
  const save = async (name) => {
    const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name }).click()]);
    return readFileSync(await download.path(), "utf8");
  };
  expect((await save("Export as CSV")).trim().split("\n")).toEqual([
    expect.stringMatching(/^id,job,status/),
    expect.stringMatching(/^2,load,failed,timeout/),
    expect.stringMatching(/^1,'=1\+1,failed,.*,'-1\+1 refused$/),
  ]);
  expect(JSON.parse(await save("Export as JSON")).map((run) => run.job)).toEqual(["load", "=1+1"]);
});

test("a bounded search says how far it looked, and goes on", { tag: "@sqlite" }, async ({ server, page, open }) => {
  const now = ago(0);
  for (let batch = 0; batch < 5; batch++) {
    await server.post(
      "/reports",
      Array.from({ length: 9000 }, (_, n) => ({
        job: "noise",
        external_id: `${batch}-${n}`,
        status: "failed",
        finished_at: now,
      })),
    );
  }
  await open("/history?error=refused");
  await expect(page.locator("#runs")).toContainText(/No match so far.*Searched back to/);
  await expect(all(page)).toHaveText("Allat least 0");
  await page.getByRole("link", { name: "Count on" }).click();
  await expect(all(page)).toHaveText("All1");
  await page.getByRole("link", { name: "Search further back" }).click();
  await expect(rows(page)).toHaveText([/refused/]);
});

test("many scheduled runs do not bury those that have run", async ({ server, page, open }) => {
  await server.post(
    "/reports",
    Array.from({ length: 60 }, (_, n) => ({
      job: "later",
      external_id: n,
      status: "scheduled",
      scheduled_at: ago(-10 - n),
    })),
  );
  await open("/history");
  await expect(rows(page)).toHaveCount(6);
  await page.getByRole("link", { name: "Later runs are under Scheduled" }).click();
  await expect(rows(page)).toHaveCount(50);
});

test("every column can be shown and filtered from its heading", async ({ server, page, open }) => {
  await open("/history");
  await page.locator("#columns-menu summary").click();
  for (const box of await page.locator("#columns-menu").getByRole("checkbox").all()) await box.check();
  await expect(page.locator("thead th a")).toHaveCount(17);
  const displays = await page.locator("thead th").evaluateAll((all) => all.map((one) => getComputedStyle(one).display));
  expect([...new Set(displays)]).toEqual(["table-cell"]);
  await page.keyboard.press("Escape");
  await page.locator("thead .id a").click();
  await page.locator('#dialog [name="id"]').fill("b");
  await page.getByRole("dialog").getByRole("button", { name: "Apply" }).click();
  await expect(rows(page)).toHaveCount(1);

  await server.define({ own: step("work", "true") });
  await server.run("own", { who: "me" });
  expect(await server.runs(new URLSearchParams({ input: '"who": "me"' }))).toHaveLength(1);
});
