import { expect, gate, step, test } from "../../support/fixtures.ts";

const status = (page) => page.locator("[data-job] .status");
const submit = (page, name) => page.getByRole("dialog").getByRole("button", { name, exact: true }).click();

async function choose(page, item) {
  await page.getByLabel("More actions for job").click();
  await page.locator(".menu[open]").getByText(item, { exact: true }).click();
}

test("a run takes an input, and a mistake in it loses nothing", async ({ server, page, open }) => {
  await server.define({ job: step("work", 'echo "$ID"', 'env = { ID = "{{ input.id }}" }') });
  await open("/jobs");
  await choose(page, "Run with input…");
  await page.getByLabel("Input, as JSON").fill('{"id": 9007199254740993');
  await submit(page, "Run");
  await expect(page.getByRole("status")).toContainText("The input is not JSON");
  await page.getByLabel("Input, as JSON").press("End");
  await page.keyboard.type("}");
  await submit(page, "Run");
  await expect(page.locator(".log-text")).toHaveText("9007199254740993");
});

test("a pause says who, why and until when", async ({ server, page, open }) => {
  await server.define({ job: `schedule = "0 0 1 1 *"${step("work", "true")}` });
  await open("/jobs");
  await choose(page, "Pause…");
  await page.getByLabel("Reason").fill("Moving house");
  await page.getByLabel("Until").fill("2 hours");
  await submit(page, "Pause");
  await expect(status(page)).toContainText(/Paused by admin until .*: Moving house/);
  await expect(page.getByRole("button", { name: "Run now: job" })).toBeDisabled();
  expect(await server.runs()).toEqual([]);
  await choose(page, "Resume");
  await expect(status(page)).toHaveText("Running");
});

test("a backfill's writes are held, and then go through", async ({ server, page, open }) => {
  const load = step("load", "echo $RUNBOARD_WINDOW_START >> days", 'stage = "write to target"');
  await server.define({ job: `run_interval = "1d"${step("read", "true")}${load}` });
  await open("/jobs");
  await choose(page, "Pause writing…");
  await submit(page, "Pause writing");
  await expect(status(page)).toContainText("Writing Paused");
  await page.getByRole("link", { name: "Backfill job" }).click();
  await page.getByLabel("From").fill("1 Jan 2026");
  await page.getByLabel("To", { exact: true }).fill("2026-01-02");
  await submit(page, "Backfill");
  await expect(page.locator(".run-head")).toContainText(/Write held.*All of 1 Jan 2026.*Writing is paused/s);
  await page.getByRole("link", { name: "Jobs" }).click();
  await choose(page, "Resume writing");
  await expect.poll(() => server.read("days")).toBe("2026-01-01T00:00:00Z\n2026-01-02T00:00:00Z\n");
});

test("deleting asks first, and shows as Deleting until the runs have stopped", async ({ server, page, open }) => {
  await server.define({ job: step("work", "echo started; sleep 300") + step("tidy", gate("go"), "always = true") });
  await server.printed(await server.trigger("job"), "started");
  await open("/jobs");
  await choose(page, "Delete…");
  await expect(page.getByRole("dialog")).toContainText("1 run removed");
  await page.keyboard.press("Escape");
  expect((await server.get("/jobs/job")).status).toBe("running");
  await choose(page, "Delete…");
  await submit(page, "Delete the job");
  await expect(status(page)).toHaveText("Deleting");
  server.write("go", "");
  await expect(page.getByRole("heading", { name: "No jobs yet" })).toBeVisible();
});

test("an input that breaks the job's schema is refused before it makes a run", async ({ server, page, open }) => {
  await server.define({ job: `input_schema = { properties = { n = { type = "integer" } } }${step("work", "true")}` });
  await open("/jobs?dialog=run&of=1");
  await page.getByLabel("Input, as JSON").fill('{"n": "x"}');
  await page.getByRole("dialog").getByRole("button", { name: "Run" }).click();
  await expect(page.getByText('/n is not of type "integer"')).toBeVisible();
  await expect(page.getByLabel("Input, as JSON")).toHaveValue('{"n": "x"}');
  expect(await server.runs()).toEqual([]);
});
