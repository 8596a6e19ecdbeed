import { readFileSync } from "node:fs";
import { ago, expect, test, until } from "../../support/fixtures.ts";

const HEAVY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";

async function run(page, sql) {
  await page.getByLabel("SQL", { exact: true }).fill(sql);
  await page.keyboard.press("Control+Enter");
}

const report = (job, external_id, more) => ({ job, external_id, status: "failed", started_at: ago(1), ...more });

test("a ready-made query gives a table, a chart and an export", async ({ server, page, open }) => {
  await server.post("/reports", [report("=a", 1), report("=a", 2), report("<b>", 1)]);
  await open("/query");
  await expect(page.locator("#reference details[open] dt")).toHaveCount(27);
  await page.getByRole("link", { name: "Most failures" }).click();
  await expect(page.getByLabel("SQL", { exact: true })).toHaveValue(/count\(\*\) AS failures/);
  await expect(page.locator(".result td:not(:last-child)")).toHaveText(["=a", "2", "<b>", "1"]);
  await expect(page.locator("figure li")).toHaveText(["=a2", "<b>1"]);
  await page.locator("#export-menu summary").click();
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Export as CSV").click()]);
  expect(readFileSync(await download.path(), "utf8")).toMatch(/job_name,failures,latest\n'=a,2,/);
});

test("a live update leaves the answer and what is being typed alone", async ({ server, page, open }) => {
  await open("/query");
  await run(page, "SELECT count(*) AS runs FROM runs");
  await expect(page.locator(".result td")).toHaveText("0");
  await page.getByLabel("SQL", { exact: true }).fill("SELECT half");
  await server.post("/reports", { job: "a", external_id: 1, status: "running" });
  await expect(page.locator("#tasks")).toContainText("1 open");
  await expect(page.locator(".result td")).toHaveText("0");
  await expect(page.getByLabel("SQL", { exact: true })).toHaveValue("SELECT half");
});

test("an error marks its word, and a query can be saved", async ({ server: _, page, open }) => {
  await open("/query");
  await run(page, "SELECT name,\n  nmae FROM jobs");
  await expect(page.getByRole("alert")).toContainText(/line 2, column 3/i);
  await expect(page.locator("mark")).toHaveText("nmae");

  await run(page, "SELECT '</textarea>' AS text");
  await expect(page.locator(".result td")).toHaveText("</textarea>");
  await page.locator("#views-menu summary").click();
  await page.getByPlaceholder("Rows by source").fill("Mine");
  await page.getByRole("button", { name: "Save query" }).click();
  await expect(page.getByRole("status")).toContainText("Mine");
  await open("/query");
  await page.locator("#views-menu summary").click();
  await page.getByRole("link", { name: "Mine" }).click();
  await expect(page.locator(".result td")).toHaveText("</textarea>");
});

test("Stop ends a heavy query in the database", async ({ server, page, open }) => {
  const others = new AbortController();
  const headers = { authorization: `Bearer ${server.env.RUNBOARD_ADMIN_TOKEN}` };
  const request = { method: "POST", headers, body: JSON.stringify({ query: HEAVY }), signal: others.signal };
  const hasRoom = async () => (await server.call("POST", "/sql", { query: "SELECT 1" })).ok;
  await open("/query");
  await run(page, HEAVY);
  for (let n = 0; n < 3; n++) fetch(`${server.url}/api/v1/sql`, request).catch(() => {});
  await page.waitForTimeout(1000);
  await until(async () => !(await hasRoom()));
  await server.post("/reports", report("a", 1));
  await page.getByRole("button", { name: "Stop" }).click();
  await expect(page.getByRole("status")).toHaveText("The query was stopped.");
  // Short of the time limit, which would also stop it.
  await until(hasRoom, 15_000);
  others.abort();
});
