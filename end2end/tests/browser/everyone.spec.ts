import { AxeBuilder } from "@axe-core/playwright";
import { expect, step, test } from "../../support/fixtures.ts";

const LONG = `a-very-long-name-${"x".repeat(200)}`;

for (const [colorScheme, width] of [
  ["light", 1440],
  ["dark", 1440],
  ["light", 390],
]) {
  test.describe(`in ${colorScheme}, ${width} px wide`, { tag: "@sqlite" }, () => {
    test.use({ colorScheme, viewport: { width, height: 900 } });

    test("no page has an accessibility violation or runs off the side", async ({ server, page, open }) => {
      test.setTimeout(360_000);
      const work = `echo "WARN ${LONG}"; echo '[{"id": 1, "${LONG}": "${LONG}"}]' > "$RUNBOARD_OUTPUT"`;
      await server.define({
        [LONG]: `webhook = true${step("read", work, "for_each = [1, 2]")}${step(LONG.slice(0, 100), `echo ${LONG} >&2; exit 1`)}`,
        idle: step("work", "true"),
        [`w${LONG}`]: `cluster = "gpu"\nqueue = "${LONG}"${step("work", "true")}`,
      });
      await server.run(LONG, { region: "eu" });
      await server.ended((await server.post("/runs/1/steps/read/debug")).id);
      for (let n = 0; n < 2; n++) await server.trigger(`w${LONG}`);
      await server.post("/jobs/idle/pause", { reason: LONG });
      await server.post(
        "/reports",
        ["running", "finished"].map((status) => ({ job: "watched", external_id: status, status, items: 0 })),
      );
      await server.post("/incidents/1/park", { note: LONG });
      await server.text(`/channels/${LONG}`, "PUT", {
        kind: "slack",
        settings: { url: `${server.url}/nowhere` },
        rule: { jobs: LONG },
      });
      await server.post(`/channels/${LONG}/test`);
      await server.post("/silences", { jobs: LONG, reason: LONG, until: new Date(Date.now() + 3_600_000) });
      await server.post("/bulk?incident=1", { action: "restart" });
      await server.text(`/people/${LONG.slice(0, 100)}`, "PUT", { rights: "operator, sql", password: LONG });
      await server.post("/tokens", { name: LONG.slice(0, 99), scope: "agent", cluster: LONG.slice(0, 100) });
      await server.text(`/jobs/${LONG}/retention`, "PUT", { logs: "7d" });
      const paths = [
        "/settings",
        "/settings?dialog=add",
        "/settings?tab=tokens",
        "/settings?tab=tokens&dialog=add",
        "/settings?tab=audit",
        "/settings?tab=storage",
        "/settings?tab=account",
        "/incidents",
        "/incidents/1",
        "/incidents/1?dialog=bulk",
        "/bulk",
        "/alerts",
        "/alerts?dialog=add-channel&of=email",
        "/jobs",
        "/jobs?dialog=filters",
        "/jobs?dialog=pause&of=1",
        "/jobs?dialog=keys",
        "/jobs/1",
        "/jobs/idle",
        "/monitor",
        "/monitor?job=3&dialog=terminate&of=3",
        "/monitor?tab=completed",
        "/monitor?tab=queues",
        `/monitor?tab=queues&queue=${LONG}`,
        "/sources",
        "/sources?dialog=upload",
        "/sources?dialog=add-check",
        "/jobs/watched?dialog=watch&of=4",
        "/clusters",
        "/clusters?dialog=stop&of=local",
        "/query?sql=SELECT+nope",
        "/query?sql=SELECT+job,+count(*)+FROM+runs+GROUP+BY+1",
      ];
      const views = [
        "",
        "dialog=filters",
        "error=none",
        "logged=name&tick=1&dialog=bulk",
        "logged=name",
        "run=1&dialog=compare&of=2",
        `job=${LONG}&run=1&view=detail`,
        "run=2",
        "run=1&data=read",
        "run=1&data=read&as=table",
        "run=1&dialog=debug&of=read",
      ];
      for (const path of [...paths, ...views.map((query) => `/history?${query}`)]) {
        await open(path);
        if (path === "/monitor") await page.locator("#tasks button").click();
        const { violations } = await new AxeBuilder({ page }).analyze();
        expect
          .soft(
            violations.map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 150)}`),
            path,
          )
          .toEqual([]);
        expect.soft(await page.evaluate(() => document.documentElement.scrollWidth), path).toBeLessThanOrEqual(width);
      }
    });
  });
}

test("the keyboard finds, moves, closes and explains", async ({ server, page, open }) => {
  await server.post(
    "/reports",
    ["a", "b"].map((job) => ({ job, external_id: 1, status: "finished" })),
  );
  await open("/jobs");
  for (const key of ["j", "j", "j", "k"]) await page.keyboard.press(key);
  await expect(page.getByRole("link", { name: "a", exact: true })).toBeFocused();
  await page.keyboard.press("?");
  await expect(page.getByRole("dialog")).toContainText("Find a job or run");
  await page.keyboard.press("Escape");
  await expect(page.getByRole("dialog")).toBeHidden();

  await page.keyboard.press("/");
  await page.keyboard.type("#2\n");
  await expect(page.locator(".run-head h2")).toHaveText("b #2");
  await page.keyboard.press("j");
  await expect(page.locator(".run-head h2")).toHaveText("a #1");
  await page.keyboard.press("Escape");
  await expect(page.locator(".run-head")).toBeHidden();
});

test.describe("in Berlin", () => {
  test.use({ timezoneId: "Europe/Berlin" });

  test("times are shown and typed in the browser's zone, or in one that is chosen", async ({ server, page, open }) => {
    const at = "2026-07-01T22:30:00Z";
    await server.post("/reports", {
      job: "a",
      external_id: 1,
      status: "finished",
      started_at: at,
      log: [{ text: "x", at }],
    });
    await open("/history?on=2026-07-02&run=1");
    await open("/history?on=2026-07-02&run=1");
    const times = page.locator("[data-run-id] .time, .log-time");
    await expect(times).toHaveText(["2 Jul 2026, 00:30:00", "00:30:00.00"]);
    await page.getByRole("link", { name: "Time zone: Europe/Berlin" }).click();
    await page.getByLabel("Time zone", { exact: true }).last().fill("asia/kolkata");
    await page.getByRole("button", { name: "Use this zone" }).click();
    await expect(times).toHaveText(["2 Jul 2026, 04:00:00", "04:00:00.00"]);
  });
});
