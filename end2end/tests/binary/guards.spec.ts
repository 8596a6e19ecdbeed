import { readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { expect, step, TOKEN, test } from "../../support/fixtures.ts";
import { everyRoute, PUBLIC_ROUTES } from "../../support/routes.ts";

/** Always to the test's own server; unlike fetch, it sends any Host and any path as given. */
function send(server, method, path, headers = {}) {
  return new Promise((done, fail) => {
    const options = { host: "127.0.0.1", port: new URL(server.url).port, method, path, headers };
    const sent = request(options, (response) => {
      done({ status: response.statusCode, headers: response.headers });
      response.destroy();
    });
    sent.on("error", fail).end();
  });
}

const bearer = (token = TOKEN) => ({ authorization: `Bearer ${token}` });

async function routes(server, name = "1") {
  const guarded = (await everyRoute(server)).filter((route) => !PUBLIC_ROUTES.includes(route));
  return [...guarded, "GET /nowhere"].map((route) => route.replace(/\{\w+\}/g, name).split(" "));
}

test("it listens on loopback unless told otherwise", { tag: "@sqlite" }, async ({ server }) => {
  expect((await server.cli("serve", "--help")).stdout).toContain("[default: 127.0.0.1:7700]");
});

test("every route but the public ones needs a valid token", async ({ server }) => {
  const revoked = (await server.cli("token", "create", "old", "--scope", "read")).stdout.trim();
  expect((await send(server, "GET", "/api/v1/jobs", bearer(revoked))).status).toBe(200);
  const stream = await fetch(`${server.url}/events`, { headers: bearer(revoked) });
  await server.text("/tokens/old", "DELETE");
  for (const [method, path] of await routes(server)) {
    for (const headers of [{}, bearer("guess"), bearer(revoked)]) {
      expect((await send(server, method, path, headers)).status, `${method} ${path}`).toBe(401);
    }
  }
  expect((await send(server, "GET", "/healthz")).status).toBe(200);
  // Reading to the end returns only if the server closes the stream.
  expect(await stream.text()).toContain("data:");
});

test("another site cannot act through a signed-in browser", { tag: "@sqlite" }, async ({ server }) => {
  await server.define({ job: step("work", "true") });
  const signedIn = { cookie: await server.signIn({ token: TOKEN }) };
  for (const origin of ["http://other.test", "null", "http://127.0.0.1:1"]) {
    for (const type of ["application/x-www-form-urlencoded", "text/plain"]) {
      for (const path of ["/jobs/1/run", "/api/v1/jobs/job/runs"]) {
        const { status, headers } = await send(server, "POST", path, { ...signedIn, origin, "content-type": type });
        expect([status, headers["access-control-allow-origin"]]).toEqual([403, undefined]);
      }
    }
    const upgrade = { ...signedIn, origin, connection: "upgrade", upgrade: "websocket" };
    expect((await send(server, "GET", "/events", upgrade)).status).toBe(403);
  }
  for (const path of ["/jobs/1/run", "/api/v1/jobs/job/runs"]) await send(server, "GET", path, signedIn);
  expect(await server.runs()).toEqual([]);
  expect((await send(server, "POST", "/api/v1/jobs/job/runs", bearer())).status).toBe(202);
});

test("only loopback names and configured hosts are answered", { tag: "@sqlite" }, async ({ newServer }) => {
  const server = await newServer.start("serve", "--allow-host", "jobs.test", "--public-url", "https://safe.test");
  for (const path of ["/healthz", "/readyz"])
    expect((await send(server, "GET", path, { host: "10.0.0.7" })).status).toBe(200);
  const link = new URL(server.command.stdout.match(/https:\S+/)[0]);
  const follow = (method) => send(server, method, link.pathname + link.search, { host: "safe.test" });
  expect((await follow("HEAD")).headers["set-cookie"]).toBeUndefined();
  expect((await follow("GET")).headers["set-cookie"][0]).toContain("; Secure");
  for (const [method, path] of [
    ...(await routes(server)),
    ...["/sign-in", "/assets/a", "/hooks/a", "/ping/a", "/healthz", "/readyz"].map((path) => ["GET", path]),
  ]) {
    for (const headers of [
      { host: "other.test", origin: "http://other.test" },
      { host: "other.test" },
      { host: "localhost.other.test" },
    ]) {
      expect((await send(server, method, path, { ...bearer(), ...headers })).status, path).toBe(421);
    }
  }
  for (const host of ["localhost:1", "[::1]", "JOBS.test"]) {
    expect((await send(server, "GET", "/api/v1/jobs", { ...bearer(), host })).status).toBe(200);
  }
});

test("names are never paths", { tag: "@sqlite" }, async ({ server }) => {
  const canary = join(server.folder, "canary");
  writeFileSync(canary, "untouched");
  for (const name of ["../canary", "..%2Fcanary"]) {
    const named = (await routes(server, name)).filter(([, path]) => path.includes("canary"));
    for (const [method, path] of [...named, ["GET", `/assets/${name}`], ["POST", `/hooks/${name}`]]) {
      // A page's form leads back to the page, which says what was wrong.
      const isForm = method === "POST" && !/^\/(api|hooks)/.test(path);
      const { status } = await send(server, method, path, {
        ...bearer(),
        "content-type": "application/x-www-form-urlencoded",
      });
      expect([400, 404, 405, ...(isForm ? [303] : [])], `${method} ${path}`).toContain(status);
    }
  }
  await server.define({ job: step("..canary", 'echo 1 > "$RUNBOARD_OUTPUT"') });
  expect((await server.run("job")).outcome).toBe("success");
  await server.post("/reports", { job: "../canary", external_id: "../canary", status: "finished", log: ["x"] });
  expect(readFileSync(canary, "utf8")).toBe("untouched");
});
