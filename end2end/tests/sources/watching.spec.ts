import { execFileSync } from "node:child_process";
import { expect, test, until } from "../../support/fixtures.ts";
import { mockHttp } from "../../support/mock-http.ts";
import { isAlive } from "../../support/processes.ts";

async function ping(url, init = {}) {
  const response = await fetch(url, init);
  return `${response.status} ${await response.text()}`;
}

test("pings are answered as Healthchecks answers them", async ({ server }) => {
  const base = (await server.cli("ping-url")).stdout.trim();
  const id = crypto.randomUUID();
  expect((await server.cli("ping-url", "--add", "moved", "--uuid", `https://hc-ping.com/${id}`)).stdout.trim()).toBe(
    `${server.url}/ping/${id}`,
  );
  for (const [url, answer] of [
    [`${base}/backup`, "404 not found"],
    [`${base}/backup?create=1`, "201 Created"],
    [`${base}/backup/`, "200 OK"],
    [`${base}/Backup`, "400 invalid url format"],
    [`${base}/backup/256`, "400 invalid url format"],
    [`${base}/backup?rid=7`, "400 invalid uuid format"],
    [`${server.url}/ping/wrong-key/backup?create=1`, "404 not found"],
    [`${server.url}/ping/${crypto.randomUUID()}`, "404 not found"],
    [`${server.url}/ping/${id}/fail`, "200 OK"],
  ]) {
    expect(await ping(url), url).toBe(answer);
  }
  const head = await fetch(`${base}/backup/0`, { method: "HEAD" });
  expect(Object.fromEntries(head.headers)).toMatchObject({
    "ping-body-limit": "100000",
    "access-control-allow-origin": "*",
  });
  expect(
    await ping(`${base}/backup`, {
      method: "POST",
      headers: { origin: "http://other.test" },
      body: "x\n".repeat(100_000),
    }),
  ).toBe("200 OK");
  const runs = await server.runs();
  expect(runs.map((run) => `${run.job} ${run.outcome}`)).toEqual([
    "backup success",
    "backup success",
    "moved error",
    "backup success",
    "backup success",
  ]);
  expect(await server.log(runs[4].id)).toHaveLength(100_000);
  expect(await server.get("/jobs/backup/watch")).toMatchObject({ schedule: "1day", grace: "1h" });
  expect(await server.source("pings")).toMatchObject({ events: 5, refused: 1 });

  await server.post("/ping-key");
  expect([await ping(`${base}/backup`), await ping(`${server.url}/ping/${id}`)]).toEqual(["404 not found", "200 OK"]);
});

test("starts pair with their endings, by rid or else by order, and a repeat changes nothing", async ({ server }) => {
  const { url } = await server.post("/checks", { name: "sync" });
  const curl = (suffix, ...more) => execFileSync("curl", ["-fsS", "--noproxy", "*", ...more, url + suffix]);
  const rid = crypto.randomUUID();
  for (const suffix of [`/start?rid=${rid}`, "/start", "/start"]) curl(suffix);
  curl("/log", "-d", "half way");
  curl("");
  for (const _ of [1, 2]) curl(`/3?rid=${rid}`, "-d", "copying\nno space left\n");
  const runs = await server.runs();
  expect(runs).toMatchObject([
    { external_id: rid, error: "Exit code 3: no space left" },
    { status: "running" },
    { outcome: "success" },
  ]);
  expect(await Promise.all(runs.map((run) => server.log(run.id)))).toEqual([
    "copying\nno space left\n",
    "",
    "half way\n",
  ]);
  expect(runs[0].exec_ms).toBeGreaterThan(runs[2].exec_ms);
});

test("a check that is added in the browser is missed when it is silent, and recovers", async ({
  newServer: server,
  open,
  page,
}) => {
  server.env.RUNBOARD_LEASE = "3s";
  await server.start();
  await open("/sources");
  await page.getByRole("link", { name: "Add a check…" }).click();
  await page.getByLabel("Name").fill("Backup");
  await page.getByRole("button", { name: "Add the check" }).click();
  const url = await page.locator(".webhook code").innerText();
  await page.locator(".cards").getByRole("link", { name: "Schedule and webhooks…" }).click();
  await page.getByLabel("Expected schedule").fill("61 * * * *");
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.getByRole("status")).toContainText("schedule: ");
  await page.getByLabel("Expected schedule").fill("every 2s");
  await page.getByLabel("Grace time").fill("1s");
  await page.getByLabel("Longest silence").fill("1s");
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.locator(".cards")).toContainText("Expected: Every 2 seconds");
  await expect(page.locator(".cards")).toContainText(/[2-9] expected runs did not report/);
  expect(await server.runs()).toMatchObject([{ outcome: "missed" }]);
  expect((await server.get("/jobs/backup")).status).toBe("failed");

  await server.cli("watch", "backup", "--zone", "Asia/Tokyo");
  expect((await server.cli("watch", "backup", "--schedule", "0 8 * * *")).stdout).toMatch(/Grace +1s/);
  await ping(`${url}/start`);
  await until(async () => (await server.runs("outcome=agent_killed")).length);
  await ping(url);
  expect(await server.runs()).toMatchObject([{ outcome: "missed" }, { outcome: "success" }]);
  expect(await server.get("/jobs/backup")).toMatchObject({
    status: "running",
    next_run_at: expect.stringContaining("T23:00:00Z"),
  });
});

test("a run of exec is cancelled from the dashboard, with all that it started", async ({ server, open, page }) => {
  const exec = server.spawn(["exec", "--job", "backup", "--", "sh", "-c", "(setsid sleep 300 & echo $!); sleep 300"]);
  const [child, run] = [Number(await until(() => exec.stdout)), await until(async () => (await server.runs())[0])];
  await open(`/history?run=${run.id}`);
  await page.getByRole("region", { name: "Selected run" }).getByRole("button", { name: "Cancel" }).click();
  await page.getByRole("button", { name: "Cancel the run" }).click();
  expect(await server.ended(run.id)).toMatchObject({
    outcome: "cancelled",
    cancelled_by: "admin",
    steps: [{ outcome: "cancelled" }],
  });
  expect([isAlive(child), (await exec.exit).signal]).toEqual([false, "SIGTERM"]);
});

test("any watched job can name a restart and a cancel webhook", async ({ server, open, page }) => {
  let status = 500;
  const hooks = await mockHttp((_, response) => response.writeHead(status).end());
  const report = (status) => server.post("/reports", { job: "export", external_id: "7", status });
  const { id } = await report("running");
  await expect(server.post(`/runs/${id}/cancel`)).rejects.toThrow(/409.*cancel webhook/);
  expect((await server.cli("watch", "export", "--cancel-url", "file:///etc/passwd")).stderr).toContain("http://");
  await server.cli(
    "watch",
    "export",
    "--cancel-url",
    `${hooks.url}/secret-path`,
    "--restart-url",
    `${hooks.url}/again`,
  );
  const refusal = await (await server.call("POST", `/runs/${id}/cancel`)).json();
  expect([refusal.detail, (await server.get(`/runs/${id}`)).cancelled_by]).toEqual([
    `The cancel webhook at ${hooks.url} answered 500 Internal Server Error.`,
    null,
  ]);

  status = 204;
  for (const _ of [1, 2])
    expect(await server.post(`/runs/${id}/cancel`)).toMatchObject({ status: "running", cancelled_by: "admin" });
  expect((await report("failed")).outcome).toBe("cancelled");
  await open(`/history?run=${id}`);
  await page.getByRole("link", { name: "Restart…" }).click();
  await page.getByRole("button", { name: "Restart the run" }).click();
  await expect(page.getByRole("status")).toContainText("was asked for");
  expect(hooks.received.map(({ url }) => url)).toEqual(["/secret-path", "/secret-path", "/again"]);
  expect(JSON.parse(hooks.received[2].body)).toMatchObject({
    action: "restart",
    job: "export",
    external_id: "7",
    run_id: id,
    by: "admin",
  });
  expect(await server.log(id)).toBe("admin asked for a restart.\n");
});
