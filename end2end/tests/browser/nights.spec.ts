import { rmSync } from "node:fs";
import { hook } from "../../support/alerts.ts";
import { expect, step, test, until } from "../../support/fixtures.ts";

const HOUR = 3_600_000;

/** Clicks, and counts. */
function clicker() {
  const click = async (target, options) => {
    click.count++;
    await target.click(options);
  };
  click.count = 0;
  return click;
}

for (const width of [1440, 390]) {
  test.describe(`${width} px wide`, () => {
    test.use({ viewport: { width, height: 800 } });

    test("400 failed runs are one alert and five clicks", async ({ server, page, open }) => {
      test.setTimeout(300_000);
      const expired = 'echo "$(date) FATAL password expired for 10.0.0.$$:5432, run $RUNBOARD_RUN_ID" >&2; exit 1';
      const load = `max_running = 4\ntarget = { kind = "postgres", name = "dwh" }${step("load", `[ -e fixed ] || { ${expired}; }`)}`;
      const jobs = Array.from({ length: 23 }, (_, n) => `load-${n}`);
      await server.define({
        ...Object.fromEntries(jobs.map((job) => [job, load])),
        other: `max_running = 4${step("work", "exit 1")}`,
      });
      const alerts = await hook(server, { failures: 30 });
      for (let n = 0; n < 399; n++) await server.trigger(n < 370 ? jobs[n % 23] : "other", { input: { n } });
      await until(async () => (await server.get("/runs/counts")).failed === 399, 120_000);
      const error = "FATAL password expired for 10.9.9.9:6432, run 77";
      await server.post("/reports", { job: "legacy", external_id: "1", status: "failed", error });
      const { data } = await alerts.message(1);
      expect((await server.get("/incidents")).items.map((incident) => incident.run_count).sort()).toEqual([29, 371]);

      const click = clicker();
      await click({ click: () => open(data.link.slice(server.url.length)) });
      await expect(page.locator("#incident")).toContainText("371 runs in 24 jobs");
      await expect(page.locator(".about")).toContainText("dwh (postgres)");
      await expect(page.locator("pre")).toContainText("password expired");
      await click(page.getByRole("button", { name: "Acknowledge and park the jobs" }));
      await expect(page.locator("#unparking")).toContainText("23 jobs");
      const held = await server.trigger(jobs[0]);
      server.write("fixed", "");
      await server.post("/bulk", { action: "restart", ids: [1, 2] });
      await until(async () => (await server.get("/bulk/1")).state === "done");

      await click(page.getByRole("link", { name: "Restart…" }));
      await expect(page.locator(".fates li")).toHaveText([
        /^368will be restarted, in 23 jobs/,
        /^2left out: recovered/,
        /^1left outAnother program/,
      ]);
      await click(page.getByRole("button", { name: "Restart 368 runs" }), { clickCount: 2 });
      await expect(page.locator(".bulk")).toContainText("368 restarted and succeeded.", { timeout: 120_000 });
      expect((await server.get(`/runs/${held}`)).status).toBe("parked");
      await click(page.getByRole("button", { name: "Unpark and run all" }));
      expect((await server.ended(held)).outcome).toBe("success");
      expect(click.count).toBe(5);

      expect(await server.get("/runs/counts")).toMatchObject({ failed: 400, finished: 371 });
      expect(alerts.received).toHaveLength(1);
      await server.post("/reports", { job: "legacy", external_id: "2", status: "finished" });
      expect((await alerts.message(2)).type).toBe("incident.resolved");
      await expect(page.locator("#incident > .toolbar .badge")).toHaveText("Recovered");
    });

    test("a load that wrote nothing is found and rerun in six clicks", async ({ server, page, open }) => {
      const extract = `if [ -e broken ]; then echo '[]'; else echo '[{"id": 1}]'; echo '::runboard items=1230000' >&2; fi > "$RUNBOARD_OUTPUT"`;
      const start = Math.floor(Date.now() / HOUR) * HOUR - 15 * HOUR;
      const file = (hours) =>
        `run_interval = "1h"\nstart_from = ${new Date(start).toISOString()}\nend_at = ${new Date(start + hours * HOUR).toISOString()}${step("prepare", "true")}${step("extract", extract)}`;
      // It begins hours behind, which would be an incident of its own if that were noticed in time.
      const alerts = await hook(server, { backlog_ms: null, queue_wait_ms: null });
      await server.define({ load: file(12) });
      await until(async () => (await server.get("/runs/counts")).finished === 12);
      await open("/jobs/load");
      await expect(page.getByText("1.2M items")).toBeVisible();
      server.write("broken", "");
      await server.define({ load: file(15).replace(/end_at.*/, "") });
      await until(async () => (await server.runs("outcome=no_data")).length >= 3);
      expect((await alerts.message(1)).data.summary).toBe("Unusual volume in load: No data, usually about 1.2M");

      // The graph moves on each minute, which must not fall between aiming and clicking.
      await until(() => new Date().getSeconds() < 40);
      await open("/jobs");
      const [click, row] = [clicker(), page.locator('[data-job="load"]')];
      await expect(row).toContainText("WarningsNo data, usually about 1.2M");
      const { scheduled_at } = (await server.runs("outcome=no_data"))[2];
      const chart = row.locator("[data-graph] a");
      const [box, from, every, series] = await Promise.all([
        chart.boundingBox(),
        ...["start", "step", "series"].map((name) => chart.getAttribute(`data-${name}`)),
      ]);
      const bucket = Math.floor((Date.parse(scheduled_at) - from) / every) + 0.5;
      await click(chart, { position: { x: (box.width * bucket) / series.split(",").length, y: box.height / 2 } });
      await expect(page.locator("[data-step-name][aria-current]")).toContainText("extract");
      await click(page.getByRole("link", { name: "Compare" }));
      await expect(page.locator(".differs").last()).toContainText("Output shape [][{id: number}]");
      await expect(page.locator("del")).toContainText("end_at");
      await click(page.getByRole("dialog").getByRole("link", { name: "Data after extract" }));
      await expect(page.getByRole("dialog")).toContainText("Data");
      await expect(page.locator(".compare")).toBeHidden();
      await click(page.getByRole("dialog").getByRole("link", { name: "Close" }));
      rmSync(`${server.jobs}/broken`);
      await click(page.getByRole("link", { name: "Rerun the empty windows…" }));
      await click(page.getByRole("button", { name: /^Restart [34] runs$/ }));
      await expect(page.locator(".bulk")).toContainText(/Done.*[34] restarted and succeeded\./);
      expect(click.count).toBe(6);

      const windows = async (query) => (await server.runs(query)).map((run) => run.window_start);
      expect((await windows("outcome=success")).slice(12)).toEqual(await windows("outcome=no_data"));
      expect((await alerts.message(2)).type).toBe("incident.resolved");
    });
  });
}

test("the demo shows both nights", { tag: "@sqlite" }, async ({ newServer, page, open }) => {
  const server = await newServer.start("demo");
  const incident = await until(async () =>
    (await server.get("/incidents")).items.find(({ run_count }) => run_count === 36),
  );
  await server.run("rotate-password");
  await open(`/incidents/${incident.id}?dialog=bulk`);
  await page.getByRole("button", { name: "Restart 36 runs" }).click();
  await expect(page.locator(".bulk")).toContainText("36 restarted and succeeded.", { timeout: 60_000 });

  await open("/jobs/invoice-export");
  await expect(page.locator(".blocker")).toContainText("No data, usually about");
  await page.locator(".blocker").getByRole("link").click();
  await page.getByRole("button", { name: /^Restart 2\d runs$/ }).click();
  await expect(page.locator(".bulk").first()).toContainText(/Done.*2\d restarted and succeeded\./, { timeout: 60_000 });
  expect((await server.get("/jobs/invoice-export")).status).toBe("running");
});
