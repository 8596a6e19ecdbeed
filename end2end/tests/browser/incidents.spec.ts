import { expect, step, test, until } from "../../support/fixtures.ts";
import { mockHttp } from "../../support/mock-http.ts";

const button = (page, name) => page.getByRole("button", { name, exact: true }).click();
const link = (page, name) => page.getByRole("link", { name, exact: true }).click();

test("a channel is added, tested, changed and silenced, and an incident is noted and resolved", async ({
  server,
  page,
  open,
}) => {
  let status = 404;
  const mock = await mockHttp((_, response) => response.writeHead(status).end("no_service"));
  await open("/incidents");
  await page.locator(".banner").getByRole("link", { name: "Alerts" }).click();
  await link(page, "Add Slack");
  await page.getByLabel("Name").fill("Night <shift>");
  await page.getByLabel("Incoming webhook").fill(`${mock.url}/s3cret`);
  await page.getByLabel("Backlog over").fill("soon");
  await button(page, "Add the channel");
  await expect(page.locator("#notice")).toContainText("Backlog:");
  await page.getByLabel("Backlog over").fill("");
  await button(page, "Add the channel");
  await button(page, "Send a test");
  await expect(page.locator("#notice")).toContainText("answered 404 Not Found. no_service");
  status = 200;
  await link(page, "Change…");
  expect(await page.content()).not.toContain("s3cret");
  await page.getByLabel("Recovery").uncheck();
  await button(page, "Save");
  const card = page.getByRole("region", { name: "Channel Night <shift>" });
  await expect(card).toContainText(
    "All jobs: failures, missed runs, unusual volume, queue wait over 15 minutes, overlong runs over 15 minutes.",
  );
  await button(page, "Send a test");
  await expect(page.locator("tbody .badge")).toHaveText(["Sent", "Failed"]);

  await link(page, "Silence…");
  await button(page, "Silence");
  await expect(page.getByRole("button", { name: "End now" })).toBeVisible();
  await server.post("/reports", { job: "a", external_id: "1", status: "failed", error: "<b>no route</b>" });
  await expect(page.locator(".unseen")).toHaveText("1");
  expect((await server.get("/deliveries")).items).toHaveLength(2);
  await button(page, "End now");
  await page.mouse.move(0, 0);
  await link(page, "Failure in a: <b>no route</b>");
  await page.getByLabel("Note", { exact: true }).fill("<i>asked the network team</i>");
  await button(page, "Add the note");
  await expect(page.locator(".queue-log")).toContainText("admin: <i>asked the network team</i>");
  await button(page, "Resolve");
  await expect(page.locator(".unseen")).toBeHidden();
  await link(page, "Show 1 run");
  await expect(page.locator("[data-run-id] .badge")).toHaveText("Failed: Error");
  await until(() => mock.received.length === 3);
});

test("ticked runs, or all that match, are parked, unparked and cancelled", async ({ server, page, open }) => {
  await server.define({ job: step("work", "true") });
  await server.cli("queue", "default", "--pause");
  for (let n = 0; n < 5; n++) await server.trigger("job");
  const statuses = async (expected) =>
    expect.poll(async () => (await server.runs()).map((run) => run.status).join(" ")).toBe(expected);
  await open("/history?status=scheduled");
  for (const id of [1, 2, 3]) await page.getByLabel(`Tick #${id}`).check();
  await server.trigger("job");
  await page.mouse.move(0, 0);
  await expect(page.locator("[data-run-id]")).toHaveCount(6);
  await button(page, "Bulk…");
  await link(page, "Park");
  await button(page, "Park 3 runs");
  await statuses("parked parked parked queued queued queued");

  await open("/history?status=parked");
  await button(page, "Bulk…");
  await page.getByLabel("Run only the latest of each job (1 will run)").check();
  await button(page, "Unpark 3 runs");
  await statuses("failed failed queued queued queued queued");

  await server.post("/jobs/job/park");
  await open("/history?wait_over=soon&dialog=bulk&of=cancel");
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("Wait time:");
  await open("/jobs");
  await page.getByLabel("More actions for job").click();
  await link(page, "Unpark…");
  await page.getByLabel("Skip them").check();
  await button(page, "Unpark");
  await statuses("failed failed failed failed failed failed");
});

test("logs are searched across runs, and a match opens at its line", async ({ server, page, open }) => {
  const log = (n) => [
    ...Array(600).fill("fine"),
    n === 2 ? "row 7: Deadlock <detected>" : "done",
    ...Array(600).fill("fine"),
  ];
  await server.post(
    "/reports",
    [1, 2, 3].map((n) => ({ job: "a", external_id: String(n), status: "finished", log: log(n) })),
  );
  await open("/history");
  await page.getByLabel("Search logs").fill("deadlock");
  await page.keyboard.press("Enter");
  await expect(page.locator("td.logged")).toHaveText(["row 7: Deadlock <detected>"]);
  await expect(page.locator("td mark")).toHaveText("Deadlock");
  await page.locator("[data-run-id] .status a").click();
  await expect(page.locator("#log").getByText("Deadlock")).toBeInViewport();
  expect((await server.runs("logged=DEADLOCK")).map((run) => run.external_id)).toEqual(["2"]);
});
