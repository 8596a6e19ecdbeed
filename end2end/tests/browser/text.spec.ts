import { expect, test } from "../../support/fixtures.ts";

const MARKUP = '"><img src=x onerror="window.hit=1">';

test("markup in names, errors, data and logs stays text", async ({ server, page, open }) => {
  const { id } = await server.post("/reports", {
    job: MARKUP,
    external_id: MARKUP,
    host: MARKUP,
    status: "failed",
    error: MARKUP,
    steps: [{ name: MARKUP, stage: MARKUP, status: "failed", output: { [MARKUP]: MARKUP } }],
    log: [MARKUP, `\x1b[31m${MARKUP}`, "</script>javascript:window.hit=1"],
  });
  const named = encodeURIComponent(MARKUP);
  for (const path of [
    `/jobs?q=${named}`,
    "/jobs/1",
    "/incidents",
    "/incidents/1",
    "/monitor?tab=completed",
    "/query?sql=SELECT+*+FROM+task_executions",
    `/history?job=${named}&run=${id}&q=img`,
    `/history?run=${id}&data=${named}`,
  ]) {
    await open(path);
    await expect(page.locator("main")).toContainText(MARKUP);
    await page.locator("#feed").dispatchEvent("click");
    await expect(page.locator("img, a[href^='javascript']")).toHaveCount(0);
    expect(await page.evaluate(() => window.hit)).toBeUndefined();
  }
  await expect(page.locator(".log-text")).toHaveText([MARKUP, MARKUP, "</script>javascript:window.hit=1"]);
  await expect(page.locator(".key")).toHaveText(MARKUP);

  const { headers } = await server.call("GET", `/runs/${id}/log.txt`);
  expect([headers.get("content-type"), headers.get("x-content-type-options")]).toEqual([
    "text/plain; charset=utf-8",
    "nosniff",
  ]);
  expect(headers.get("content-security-policy")).toContain("script-src 'self' 'wasm-unsafe-eval';");
});

test("a tab's title names the page, and nothing else", async ({ server, page, open }) => {
  const job = "a</title>&amp;b";
  await server.post("/reports", { job, external_id: "1", status: "finished" });
  await open("/jobs/1");
  await expect(page).toHaveTitle(`${job} · Runboard`);
  await page.getByRole("navigation", { name: "Sections" }).getByRole("link", { name: "History" }).click();
  await expect(page).toHaveTitle("History · Runboard");
});
