import { ago, expect, test } from "../../support/fixtures.ts";

const rows = (page) => page.locator("[data-run-id]");
const tab = (page, name) => page.getByRole("navigation", { name: "Status" }).getByRole("link", { name }).first();
const report = (id, status, minutes, more = {}) => ({
  job: "load",
  external_id: id,
  status,
  scheduled_at: ago(minutes),
  ...more,
});

test.beforeEach(async ({ server }) => {
  await server.post("/reports", [
    report(1, "finished", 3 * 24 * 60),
    report(2, "finished", 120),
    report(3, "failed", 90, { outcome: "timeout" }),
    report(4, "failed", 30, { error: "connection refused" }),
    report(5, "running", 2),
    report(6, "scheduled", -60),
  ]);
});

for (const javaScriptEnabled of [true, false]) {
  test.describe(javaScriptEnabled ? "with JavaScript" : "without JavaScript", () => {
    test.use({ javaScriptEnabled });

    test("ranges and tabs narrow the list, and Back undoes each", async ({ page, open }) => {
      await open("/history");
      await expect(rows(page)).toHaveCount(5);
      await expect(tab(page, "Failed")).toHaveText("Failed2");
      await page.locator("#range-menu summary").click();
      await page.getByRole("link", { name: "Last hour" }).click();
      await expect(rows(page)).toHaveCount(3);
      await tab(page, "Failed").click();
      await expect(rows(page)).toHaveText([/connection refused/]);
      await page.goBack();
      await expect(rows(page)).toHaveCount(3);
    });

    test("a custom range takes typed times, and says what is wrong with a bad one", async ({ page, open }) => {
      await open("/history");
      const show = async (from, to) => {
        await page.locator("#range-menu summary").click();
        await page.getByLabel("From", { exact: true }).fill(from);
        await page.getByLabel("To", { exact: true }).fill(to);
        await page.getByRole("button", { name: "Show" }).click();
      };
      await show(ago(5 * 24 * 60).slice(0, 10), ago(100).slice(0, 16).replace("T", " "));
      await expect(rows(page)).toHaveCount(2);
      await show("01/02/2027", "");
      await expect(page.getByRole("alert")).toContainText("day or the month first");
    });
  });
}

test("an empty list says which filter hides what", async ({ page, open }) => {
  await open("/history?range=5m&status=failed");
  await expect(page.locator(".empty")).toContainText("The time range hides 2 runs");
  await page.getByRole("link", { name: "Show all time" }).click();
  await expect(rows(page)).toHaveCount(2);
});

test("new rows wait while the pointer is over the list", async ({ server, page, open }) => {
  await open("/history");
  await rows(page).nth(2).hover();
  await server.post("/reports", [report(7, "finished", 1), report(5, "finished", 2)]);
  await expect(rows(page).nth(1)).toContainText("Success");
  await expect(rows(page)).toHaveCount(5);
  await page.getByRole("heading", { name: "History" }).hover();
  await expect(rows(page)).toHaveCount(6);
});

test("the history of a job that does not exist says so", async ({ server, page, open }) => {
  await server.post("/reports", { job: "other", external_id: 1, status: "finished" });
  await open("/history?job=gone");
  await expect(page.locator("#runs")).toContainText("No job is named “gone”.");
});
