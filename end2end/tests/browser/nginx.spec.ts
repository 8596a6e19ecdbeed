import { readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Agent } from "../../support/agent.ts";
import { expect, gate, step, TOKEN, test } from "../../support/fixtures.ts";
import { freePort, Program } from "../../support/program.ts";

const PREFIX = "/ops/jobs";

/** With the location block that is shipped. Its read timeout is cut to just above the feed's keep-alive. */
function startNginx(server, port) {
  const shipped = readFileSync(resolve(import.meta.dirname, "../../../packaging/nginx.conf"), "utf8");
  const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  const site = `server { listen 127.0.0.1:${port}; proxy_read_timeout 15s; ${shipped.replace("http://127.0.0.1:7700", server.url)} }`;
  const file = join(server.folder, "nginx.conf");
  writeFileSync(
    file,
    `daemon off; master_process off; pid nginx.pid; events {} http { access_log off; ${folders.join("")} ${site} }`,
  );
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  return new Program("nginx", ["-p", server.folder, "-c", file, "-e", "stderr"], server.folder, env).listening(port);
}

const behindNginx = test.extend({
  site: async ({ newServer: server, context }, use) => {
    const port = await freePort();
    const url = `http://127.0.0.1:${port}${PREFIX}`;
    await server.start("serve", "--public-url", url);
    const site = { server, url, nginx: await startNginx(server, port), start: () => startNginx(server, port) };
    const outside = [];
    context.on(
      "request",
      (request) => /^http/.test(request.url()) && !request.url().startsWith(`${url}/`) && outside.push(request.url()),
    );
    await use(site);
    await Promise.all(context.pages().map((page) => page.close()));
    await site.nginx.kill();
    expect(outside).toEqual([]);
  },
});

behindNginx.use({ expectedErrors: /status of 401|net::ERR_/ });

behindNginx(
  "under a sub-path, no link, form, redirect or cookie leaves it",
  { tag: "@sqlite" },
  async ({ site: { server, url }, page, context }) => {
    await server.define({
      job: `webhook = true${step("work", `echo hello; echo '[{"a": {"b": 7}}]' > "$RUNBOARD_OUTPUT"`)}${step("end", "false")}`,
      far: `cluster = "far"${step("work", "true")}`,
    });
    await server.run("job");
    await server.post("/checks", { name: "check" });
    expect(server.command.stdout).toContain(`${url}/sign-in?token=`);
    await page.goto(`${url}/history?run=1`);
    await page.getByLabel("API token").fill(TOKEN);
    await page.getByRole("button", { name: "Use the token" }).click();
    await expect(page).toHaveURL(`${url}/history?run=1`);
    await page.reload();
    await expect(page.locator("#feed")).toHaveText("Live");
    await expect(page.locator(".log-text").first()).toHaveText("hello");
    await page.locator(".run-head").getByRole("button", { name: "Restart from" }).click();
    await expect(page).toHaveURL(/run=2/);
    await page.getByRole("navigation").getByRole("link", { name: "Jobs", exact: true }).click();
    await expect(page).toHaveURL(`${url}/jobs`);

    // One page of each kind that any link leads to.
    const [kinds, todo] = [new Set(), [`${url}/`]];
    for (const address of todo) {
      await page.goto(address);
      const found = await page
        .locator("[href], [action], [formaction], [src]")
        .evaluateAll((nodes) =>
          nodes.flatMap((node) =>
            ["href", "action", "formaction", "src"].flatMap((key) =>
              node.hasAttribute(key)
                ? [[new URL(node.getAttribute(key), location).href, node.matches("a:not([download])")]]
                : [],
            ),
          ),
        );
      expect(
        found.filter(([link]) => !link.startsWith(`${url}/`)),
        address,
      ).toEqual([]);
      expect((await page.content()).match(/http:\/\/127\.0\.0\.1:\d+(?!\d|\/ops\/jobs).{0,30}/g), address).toBeNull();
      for (const [link, isPage] of found) {
        const { pathname, searchParams } = new URL(link);
        const kind = [
          pathname.replace(/\d+/g, ""),
          ...["tab", "dialog"].map((key) => searchParams.get(key)),
          searchParams.has("data"),
        ].join();
        if (isPage && !pathname.includes("/api/") && !kinds.has(kind) && kinds.add(kind)) todo.push(link);
      }
    }
    expect(todo.length).toBeGreaterThan(30);

    expect(await (await page.request.get(`${url}/history/export?format=csv`)).text()).toContain("job");
    expect((await page.request.get(`${url}/assets/missing.js`)).status()).toBe(404);
    expect(new Set((await context.cookies()).map((cookie) => cookie.path))).toEqual(new Set([`${PREFIX}/`]));
    const hook = (await server.spawn(["webhook", "job"], { RUNBOARD_URL: url }).exit).stdout.trim();
    expect([hook.startsWith(`${url}/hooks/`), (await fetch(hook, { method: "POST" })).status]).toEqual([true, 202]);
    await new Agent(server, "far", { RUNBOARD_URL: url }).start();
    expect((await server.run("far")).outcome).toBe("success");

    await page.goto(`${url}/jobs`);
    await page.getByRole("button", { name: "Sign out" }).click();
    await expect(page).toHaveURL(`${url}/sign-in`);
  },
);

behindNginx(
  "a log is followed through a silence and a restart of the proxy",
  { tag: "@sqlite" },
  async ({ site, page }) => {
    await site.server.define({ job: step("work", [1, 2, 3, 4].map((n) => `${gate(n)}; echo ${n}`).join("; ")) });
    const id = await site.server.trigger("job");
    await page.setExtraHTTPHeaders({ authorization: `Bearer ${TOKEN}` });
    await page.goto(`${site.url}/history?run=${id}`);
    const lines = page.locator(".log-text");
    site.server.write("1", "");
    await expect(lines).toHaveText(["1"]);
    await page.waitForTimeout(17_000);
    site.server.write("2", "");
    await expect(lines).toHaveText(["1", "2"]);
    expect(site.nginx.output).not.toContain("timed out");

    await site.nginx.kill();
    site.server.write("3", "");
    await expect(page.locator("#feed")).toHaveText("Stale");
    site.nginx = await site.start();
    await expect(page.locator("#feed")).toHaveText("Live");
    site.server.write("4", "");
    await expect(lines).toHaveText(["1", "2", "3", "4"]);
  },
);
