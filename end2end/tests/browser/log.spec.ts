import { expect, gate, step, test } from "../../support/fixtures.ts";

const lines = (page) => page.locator(".log-text");

test("the log follows a run, and filters by level, step and text", async ({ server, page, open }) => {
  const second = String.raw`printf 'WARN slow\n\033[31mred\033[0m\n'`;
  await server.define({ job: step("first", `echo one; ${gate("go")}; echo two`) + step("second", second) });
  await open(`/history?run=${await server.trigger("job")}`);
  await expect(lines(page)).toHaveText(["one"]);
  server.write("go", "");
  await expect(lines(page)).toHaveText(["one", "two", "slow", "red"]);
  await expect(page.locator(".ansi-1")).toHaveText("red");

  await page.locator(".step").getByRole("link", { name: "second", exact: true }).click();
  await expect(lines(page)).toHaveText(["slow", "red"]);
  await page.locator("#level-menu summary").click();
  await page.getByRole("checkbox", { name: "warn" }).check();
  await expect(lines(page)).toHaveText(["slow"]);
  await page.getByRole("checkbox", { name: "warn" }).uncheck();
  await expect(lines(page)).toHaveCount(2);
  await page.getByLabel("Search this log").fill("RE");
  await expect(page.locator(".found")).toHaveText(["re"]);
});

test("a long log opens at its first error, and pages both ways", async ({ server, page, open }) => {
  await server.define({ job: step("work", "seq 1000; echo ERROR here; seq 1001 5000") });
  await open(`/history?run=${(await server.run("job")).id}`);
  await expect(page.locator(".log-line.focus")).toContainText("here");
  await expect(page.locator(".log-line.focus")).toBeInViewport();
  await page.getByRole("log").evaluate((log) => log.scrollTo(0, 0));
  await expect(page.locator("#line-940")).toBeAttached();
  await page.getByRole("link", { name: "Jump to the end" }).click();
  await expect(lines(page).last()).toHaveText("5000");
  await expect(lines(page).last()).toBeInViewport();
});

test("a hit leads to its neighbours, and the sidebar keeps its width", async ({ server, page, open }) => {
  const report = (id) => ({ job: "job", external_id: id, status: "finished", log: ["before", "needle", "after"] });
  await server.post("/reports", [report(1), report(2)]);
  await open("/history?run=1&q=needle");
  const box = await page.locator("#log").boundingBox();
  await page.mouse.move(box.x + 5, box.y + box.height - 5);
  await page.mouse.down();
  await page.mouse.move(box.x - 95, box.y + box.height - 5);
  await page.mouse.up();
  const { width } = await page.locator("#log").boundingBox();
  expect(width).toBeGreaterThan(box.width + 50);
  await page.locator(".log-time").click();
  await expect(page.locator(".log-text")).toHaveText(["before", "needle", "after"]);
  await page.locator('[data-run-id="2"] a').first().click();
  await expect(page).toHaveURL(/run=2/);
  expect((await page.locator("#log").boundingBox()).width).toBe(width);
});
