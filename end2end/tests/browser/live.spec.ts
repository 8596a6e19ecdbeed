import { once } from "node:events";
import { connect, createServer } from "node:net";
import { expect, gate, sleep, step, TOKEN, test } from "../../support/fixtures.ts";

test("twelve tabs share one stream, which outlives the tab that opened it", async ({ server, page, context, open }) => {
  await server.define({ job: step("work", "true") });
  const id = await server.trigger("job", { at: "2099-01-01T00:00:00Z" });
  const tabs = [page];
  while (tabs.length < 12) tabs.push(await context.newPage());
  for (const tab of tabs) {
    await open(`/history?run=${id}`, tab);
    await expect(tab.locator("#feed")).toHaveText("Live");
  }
  await tabs[11].getByRole("button", { name: "Cancel" }).click();
  await expect(tabs[11].locator(".run-head .badge")).toHaveText("Cancelled");
  const reopened = context.waitForEvent("request", (request) => request.url().endsWith("/events"));
  await tabs.shift().close({ runBeforeUnload: true });
  await reopened;
  await server.run("job");
  for (const tab of tabs) await expect(tab.locator("[data-run-id]")).toHaveCount(2);
});

test("a refresh is shared only by those who are shown the same, and is never older than their news", async ({
  server,
}) => {
  await server.define({ job: step("work", "true") });
  const { token } = await server.post("/tokens", { name: "wall", scope: "read" });
  const cookie = await server.signIn({ token: TOKEN });
  const report = (job) => server.post("/reports", { job, external_id: 1, status: "finished" });
  const refresh = async (heard, headers) =>
    (await fetch(`${server.url}/jobs`, { headers: { "runboard-refresh": heard, ...headers } })).text();
  const [admin, reader] = [TOKEN, token].map((secret) => ({ authorization: `Bearer ${secret}` }));
  await report("first");
  const heard = Date.now();
  await sleep(2);
  const pages = await Promise.all(
    [admin, reader, { cookie }, { ...admin, cookie: "runboard_zone=Asia/Tokyo" }].map((headers) =>
      refresh(heard, headers),
    ),
  );
  expect(
    pages.map((page) => ['href="/query"', "Asia/Tokyo", "Sign out admin"].map((text) => page.includes(text))),
  ).toEqual([
    [true, false, false],
    [false, false, false],
    [true, false, false],
    [true, true, false],
  ]);
  await report("second");
  expect(await refresh(Date.now(), admin)).toContain("second");
  await report("third");
  expect(await refresh("now", admin)).toContain("third");
});

test.describe("without its stream", () => {
  test.use({ expectedErrors: /net::ERR_/ });

  test("a page says so, and polls", async ({ server, page, open }) => {
    await page.route("**/events", (route) => route.abort());
    await open("/jobs");
    await expect(page.locator("#feed")).toHaveText("Polling");
    await server.post("/reports", { job: "late", external_id: 1, status: "finished" });
    await expect(page.locator('[data-job="late"]')).toBeVisible();
  });
});

test("a page whose server hangs says that it is stale", { tag: "@sqlite" }, async ({ server, page, open }) => {
  test.setTimeout(120_000);
  await open("/monitor");
  await expect(page.locator("#feed")).toHaveText("Live");
  process.kill(server.pid, "SIGSTOP");
  await expect(page.locator("#feed"))
    .toHaveText("Stale", { timeout: 60_000 })
    .finally(() => process.kill(server.pid, "SIGCONT"));
  await expect(page.locator("#feed")).toHaveText("Live", { timeout: 30_000 });
});

test.describe("behind a proxy that is restarted", () => {
  test.use({ expectedErrors: /net::ERR_/ });

  test("the page says that it is stale, and the log goes on with no gap or repeat", async ({ server, page }) => {
    const sockets = [];
    const proxy = createServer((client) => {
      const upstream = connect(new URL(server.url).port, "127.0.0.1");
      sockets.push(...[client, upstream].map((socket) => socket.on("error", () => {})));
      client.pipe(upstream).pipe(client);
    }).unref();
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    const { port } = proxy.address();
    await server.define({ job: step("work", `seq 3; ${gate("down")}; seq 4 6; ${gate("up")}; echo 7`) });
    const id = await server.trigger("job");
    await page.setExtraHTTPHeaders({ authorization: `Bearer ${TOKEN}` });
    const stream = page.waitForResponse(/\/events$/);
    await page.goto(`http://127.0.0.1:${port}/history?run=${id}`);
    expect((await stream).headers()["x-accel-buffering"]).toBe("no");
    await expect(page.locator(".log-text")).toHaveCount(3);

    proxy.close();
    for (const socket of sockets) socket.destroy();
    server.write("down", "");
    await expect(page.locator("#feed")).toHaveText("Stale");
    proxy.listen(port, "127.0.0.1");
    await expect(page.locator("#feed")).toHaveText("Live");
    server.write("up", "");
    await expect(page.locator(".log-text")).toHaveText(["1", "2", "3", "4", "5", "6", "7"]);
    proxy.close();
  });
});
