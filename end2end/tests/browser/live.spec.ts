import { once } from "node:events";
import { connect, createServer } from "node:net";
import { expect, gate, step, TOKEN, test } from "../../support/fixtures.ts";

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
