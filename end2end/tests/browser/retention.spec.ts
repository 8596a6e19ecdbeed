import { ago, expect, gate, step, test, until } from "../../support/fixtures.ts";

const DAY = 24 * 60;

function report(job, id, minutes, more = {}) {
  return {
    job,
    external_id: id,
    status: "finished",
    started_at: ago(minutes + 1),
    finished_at: ago(minutes),
    log: ["a line"],
    ...more,
  };
}

test("a dry run says what will go, and only that goes", async ({ server, page, open }) => {
  const ages = [40, 31, 10, 1];
  await server.post(
    "/reports",
    ["daily", "kept"].flatMap((job) => ages.map((days) => report(job, `${job}-${days}`, days * DAY))),
  );
  await server.post("/reports", report("yearly", "yearly", 300 * DAY));
  expect((await server.cli("retention", "--job", "kept", "--runs", "forever", "--logs", "forever", "--yes")).code).toBe(
    0,
  );
  expect((await server.cli("retention", "--runs", "30d", "--dry-run")).stdout).toContain("would remove 2 runs");
  expect((await server.cli("retention", "--runs", "30d")).stderr).toContain("--yes");

  await open("/settings?tab=storage");
  await expect(page.locator("dl")).toContainText(/In use\s*[\d.]+ [KM]B/);
  await page.locator("#keep-0").getByRole("link", { name: "Change…" }).click();
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Runs").fill("0");
  await dialog.getByRole("button", { name: "Dry run" }).click();
  await expect(dialog.getByRole("alert")).toContainText("a day or more");
  await dialog.getByLabel("Runs").fill("30 days");
  await dialog.getByLabel("Logs").fill("7d");
  await dialog.getByRole("button", { name: "Dry run" }).click();
  await expect(dialog).toContainText(
    "This removes 2 runs, with all that they hold and the incidents that had only those; the logs of 2 runs now.",
  );
  expect(await server.runs()).toHaveLength(9);
  await dialog.getByRole("button", { name: "Save and remove" }).click();
  await expect(page.locator("#keep-0")).toContainText("30 days");

  await until(() => server.command.stderr.includes("Retention removed 2 runs"));
  const left = await Promise.all(
    (await server.runs()).map(async (run) => [run.external_id, (await server.log(run.id)) !== ""]),
  );
  const kept = Object.fromEntries(ages.map((days) => [`kept-${days}`, true]));
  expect(Object.fromEntries(left)).toEqual({ yearly: false, "daily-10": false, "daily-1": true, ...kept });
});

test("a purge that is killed goes on after a restart, and refuses no write meanwhile", async ({ server }) => {
  test.setTimeout(240_000);
  const total = 12_000;
  for (let first = 0; first < total; first += 2000) {
    await server.post(
      "/reports",
      Array.from({ length: 2000 }, (_, n) => report("old", first + n, 40 * DAY + first + n)),
    );
  }
  await server.post("/reports", report("old", "latest", 1));
  const left = async () => (await server.get("/runs/counts?job=old")).finished;
  let written = 0;
  const writeUntil = (isEnough) =>
    until(async () => {
      await server.post("/reports", report("new", written++, 0));
      return isEnough(await left());
    }, 120_000);
  await server.text("/retention", "PUT", { runs: "30d" });
  await writeUntil((runs) => runs < total);
  await server.stop("SIGKILL");
  expect(server.command.stderr).not.toContain("Retention removed");
  server.env.RUNBOARD_LEASE = "4s";
  await (await server.start()).define({ own: step("work", gate("purged")) });
  const own = await server.trigger("own");
  await writeUntil((runs) => runs === 1);
  server.write("purged", "");
  expect((await server.ended(own)).outcome).toBe("success");
  expect(await server.sql("SELECT job, count(*) FROM runs GROUP BY 1 ORDER BY 1")).toEqual([
    ["new", written],
    ["old", 1],
    ["own", 1],
  ]);
});

test("what has expired says so, and offers nothing", async ({ server, page, open }) => {
  const steps = ["read", "write"].map((name) => ({ name, status: "finished", output: [{ id: 1 }] }));
  await server.post("/reports", [report("job", "old", 3 * DAY, { steps }), report("job", "new", 1, { steps })]);
  await server.text("/retention", "PUT", { logs: "1d", snapshots: "1d" });
  await until(() => server.command.stderr.includes("Retention removed"));
  await open("/history?run=2&dialog=compare&of=1");
  await expect(page.locator("tr", { hasText: "Output shape" })).toContainText(["Expired", "Expired"]);
  await expect(page.locator("tr.differs")).toHaveCount(0);
  await open("/history?run=1&data=write");
  await expect(page.locator(".data-part")).toContainText(["Expired", "Expired"]);
  await expect(page.getByRole("dialog").locator("[download], [data-copy-from]")).toHaveCount(0);
  expect((await server.call("GET", "/runs/1/steps/write/snapshot")).status).toBe(404);
  await page.keyboard.press("Escape");
  await expect(page.getByText("longer ago than logs are kept")).toBeVisible();
  await expect(page.getByText("Nothing has been logged")).toBeHidden();
});
