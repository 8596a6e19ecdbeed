import { expect, gate, step, test } from "../../support/fixtures.ts";
import { isAlive } from "../../support/processes.ts";

const status = (page) => page.locator(".run-head header .badge");
const press = (page, name) => page.locator(".run-head").getByRole("button", { name, exact: true }).click();

test("run now, cancel and restart act on a real process", async ({ server, page, open }) => {
  await server.define({ job: step("work", `echo $$ > pid; echo started; ${gate("go")}`) });
  await open("/jobs");
  await page.getByRole("button", { name: "Run now: job" }).click();
  await expect(page.getByRole("log")).toContainText("started");
  // The log may be ahead of the header, and a run that reads queued is cancelled without a question.
  await expect(status(page)).toHaveText("In progress");
  await press(page, "Cancel");
  await page.getByRole("dialog").getByRole("button", { name: "Cancel the run" }).click();
  await expect(status(page)).toHaveText("Cancelled");
  await expect(page.locator(".notes")).toContainText("Cancelled by admin");
  expect(isAlive(Number(server.read("pid")))).toBe(false);

  server.write("go", "");
  await press(page, "Restart");
  await expect(status(page)).toHaveText("Success");
  await expect(page.locator(".notes")).toContainText("Restart of #1");
});

test("a parked run waits past its time, and runs once it is unparked", async ({ server, page, open }) => {
  await server.define({ job: step("work", gate("go")) });
  const [first, second] = [await server.trigger("job"), await server.trigger("job")];
  await open(`/history?run=${second}`);
  await press(page, "Park");
  await expect(status(page)).toHaveText("Parked");
  server.write("go", "");
  await server.ended(first);
  await server.run("job");
  expect((await server.get(`/runs/${second}`)).status).toBe("parked");
  await press(page, "Unpark");
  await expect(status(page)).toHaveText("Success");
});

test("a schedule's next run can be parked", async ({ server, page, open }) => {
  await server.define({ job: `schedule = "0 0 1 1 *"${step("work", "true")}` });
  await open("/history");
  await page.locator("[data-run-id] a").click();
  await press(page, "Park");
  await expect(page.locator("[data-run-id] .status")).toHaveText(["Scheduled", "Parked"]);
});

test("an action that the source cannot do is disabled, and says why", async ({ server, page, open }) => {
  const run = await server.post("/reports", { job: "cron", external_id: 1, status: "failed" });
  await open(`/history?run=${run.id}`);
  await expect(page.getByRole("button", { name: "Restart" })).toBeDisabled();
  await expect(page.locator(".run-head")).toContainText("Another program runs this job");
});
