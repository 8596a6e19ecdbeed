import { expect, gate, step, test } from "../../support/fixtures.ts";

const row = (page, name) => page.locator(`[data-step-name="${name}"]`);
const status = (page) => page.locator(".run-head header .badge");
const TWO_STEPS =
  step("read", `echo read >> ran; echo '{"n": 1}' > "$RUNBOARD_OUTPUT"`) +
  step("load", 'echo "n is $N"; [ "$N" = 2 ] || [ -e fixed ]', 'env = { N = "{{ input.n | default(steps.read.n) }}" }');

test("a run restarts from its failed step, or with an edited input", async ({ server, page, open }) => {
  await server.define({ job: TWO_STEPS });
  await open(
    `/history?run=${(await server.ended(await server.trigger("job", '{"input": {"id": 18446744073709551617, "x": "</textarea>&amp;"}}'))).id}`,
  );
  await page.getByRole("button", { name: "Restart from “load”" }).click();
  await expect(row(page, "read")).toContainText("reused from #1");
  await expect(status(page)).toHaveText("Failed: Error");
  expect(server.read("ran")).toBe("read\n");

  await page.locator("#restart-menu summary").click();
  await page.getByRole("link", { name: "Restart with another input" }).click();
  const field = page.getByLabel("Input, as JSON");
  await field.fill((await field.inputValue()).replace("{", '{"n": 2, '));
  await page.getByRole("dialog").getByRole("button", { name: "Restart" }).click();
  await expect(status(page)).toHaveText("Success");
  expect(await server.text("/runs/3/input")).toBe('{"n": 2, "id": 18446744073709551617, "x": "</textarea>&amp;"}');
});

test("Debug warns first, and shows its result beside the original", async ({ server, page, open }) => {
  await server.define({ job: TWO_STEPS });
  await open(`/history?run=${(await server.run("job")).id}`);
  await page.getByRole("link", { name: "Debug load" }).click();
  await expect(page.getByRole("dialog")).toContainText("really executes");
  const field = page.getByLabel("Its input");
  await field.fill((await field.inputValue()).replace('"n": 1', '"n": 2'));
  await page.getByRole("button", { name: "Execute the step" }).click();
  await expect(page.locator(".beside section")).toHaveText([
    /Original #1.*Failed.*n is 1/s,
    /Debug #2.*Success.*n is 2/s,
  ]);
  await expect(page.locator("[data-run-id]")).toHaveCount(1);
});

test("Detail shows a step's settings as they were for that run", async ({ server, page, open }) => {
  await server.define({ job: `log_level = "warn"${step("work", "echo old", "retries = 2")}` });
  const { id } = await server.run("job");
  server.write("job.toml", step("work", "echo new"));
  await open(`/history?run=${id}`);
  await expect(page.locator(".notes")).toContainText("version 1 of the job, which has changed since");
  await expect(row(page, "work")).toContainText(/CPU \d+ ms.*peak/);
  await expect(page.locator("#level-menu label")).toHaveText(["warn", "error"]);
  await page.getByRole("link", { name: "Detail" }).click();
  await expect(page.locator(".configuration dd")).toHaveText(["echo old", "2, the first after 1.0 s"]);
});

test("a loop's items appear as they begin, and a waiting run names what is in its way", async ({
  server,
  page,
  open,
}) => {
  await server.define({ job: step("each", gate('"go-$RUNBOARD_INDEX"'), 'for_each = ["eu", "us"]') });
  const [first, second] = [await server.trigger("job"), await server.trigger("job")];
  await open(`/history?run=${second}`);
  await expect(page.locator(".notes")).toContainText("Its job runs one at a time");
  await page
    .locator(".notes")
    .getByRole("link", { name: `#${first}` })
    .click();
  await expect(page.locator(".step-name > a:first-child")).toHaveText(["each", "eu"]);
  server.write("go-0", "");
  await expect(page.locator(".step-name > a:first-child")).toHaveText(["each", "eu", "us"]);
  await page.getByRole("link", { name: "Collapse each" }).click();
  await expect(page.locator(".step")).toHaveCount(1);
});

test("a split run lists its shards", async ({ server, page, open }) => {
  await server.define({ job: `parallelism = 2${step("work", "echo shard $RUNBOARD_SHARD; [ $RUNBOARD_SHARD = 0 ]")}` });
  await open(`/history?run=${(await server.run("job")).id}`);
  await expect(page.getByRole("button", { name: "Restart the failed shards" })).toBeVisible();
  await page.getByRole("link", { name: "Shard 1" }).click();
  await expect(page.locator(".log-text").first()).toHaveText("shard 1");
});

test("a run of 5,000 steps shows its first ones and the one that failed", async ({ server, page, open }) => {
  const steps = Array.from({ length: 5000 }, (_, n) => ({
    name: `step ${n}`,
    status: n === 4321 ? "failed" : "finished",
  }));
  await open(
    `/history?run=${(await server.post("/reports", { job: "big", external_id: 1, status: "failed", steps })).id}`,
  );
  await expect(page.locator(".step")).toHaveCount(51);
  await expect(page.locator(".step").last()).toContainText("step 4321");
  await page.locator(".steps").getByRole("link", { name: "Next" }).click();
  await expect(page.locator(".steps .pager")).toContainText("51–100 of 5,000");
});
