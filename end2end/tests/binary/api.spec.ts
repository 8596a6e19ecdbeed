import { execFileSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, step, test } from "../../support/fixtures.ts";

const report = (id, more = {}) => ({ job: "export", external_id: id, status: "finished", ...more });

test("bad input gets a problem document that names the cause, and changes nothing", async ({ server }) => {
  await server.define({ job: step("work", "true") });
  for (const [method, path, body, status, cause] of [
    ["POST", "/reports", "{", 400, "EOF"],
    ["POST", "/reports", report(1, { status: "done" }), 400, "status"],
    ["POST", "/reports", report(1, { started_at: "yesterday" }), 400, "started_at"],
    ["POST", "/reports", report(1, { itmes: 1 }), 400, "itmes"],
    ["POST", "/reports", "[".repeat(100_000), 400, "EOF"],
    ["POST", "/jobs/job/runs", { at: "soon" }, 400, "soon"],
    ["POST", "/jobs/nope/runs", {}, 404, "nope"],
    ["GET", "/runs?limit=501", undefined, 400, "500"],
    ["GET", "/runs?stauts=failed", undefined, 400, "stauts"],
    ["GET", "/runs?cursor=x", undefined, 400, "cursor"],
    ["GET", "/runs/9", undefined, 404, "no run 9"],
    ["PUT", "/runs", undefined, 405, "Allow"],
  ]) {
    const response = await server.call(method, path, body);
    expect(response.headers.get("content-type")).toBe("application/problem+json");
    expect(await response.json(), path).toMatchObject({ status, detail: expect.stringContaining(cause) });
  }
  expect([await server.runs(), (await server.get("/jobs")).items.length]).toEqual([[], 1]);
});

test("in a batch, a bad report fails alone", async ({ server }) => {
  const response = await server.call("POST", "/reports", [report(1), report(2, { items: -1 }), report(3)]);
  expect(response.status).toBe(207);
  expect(await response.json()).toMatchObject({ accepted: 2, ids: [1, null, 2], rejected: [{ index: 1 }] });
});

test("every reference in the OpenAPI document leads somewhere", { tag: "@sqlite" }, async ({ server }) => {
  const text = await server.text("/openapi.json");
  const referenced = [...text.matchAll(/"#\/components\/schemas\/(\w+)"/g)].map((match) => match[1]);
  expect(referenced).toContain("Run");
  expect(Object.keys(JSON.parse(text).components.schemas)).toEqual(expect.arrayContaining(referenced));
});

test("many clients meet no lock, and the WAL stays small", { tag: "@sqlite" }, async ({ server }) => {
  const noise = (lines) => Array.from({ length: lines }, () => crypto.randomUUID().repeat(2));
  const big = await server.post("/reports", report("big", { log: noise(50_000) }));
  await server.post(
    "/reports",
    Array.from({ length: 4000 }, (_, n) => report(`old-${n}`, { error: noise(50).join("") })),
  );
  const stalled = [await server.call("GET", `/runs/${big.id}/log.txt`), await server.call("GET", "/runs/export")];
  expect(stalled.map((response) => response.status)).toEqual([200, 200]);
  const database = join(server.folder, "runboard-data/runboard.db");
  let [writing, largestWal] = [true, 0];
  const view = async () => {
    while (writing) await server.get("/runs/counts");
  };
  const write = async (_, client) => {
    for (let n = 0; n < 20; n++) {
      await server.get("/runs?limit=5");
      await server.post("/reports", report(`${client}-${n}`, { error: noise(100).join(""), log: noise(200) }));
      largestWal = Math.max(largestWal, statSync(`${database}-wal`).size);
    }
  };
  const viewers = Promise.all(Array.from({ length: 20 }, view));
  await Promise.all(Array.from({ length: 64 }, write));
  writing = false;
  await Promise.all([viewers, ...stalled.map((response) => response.body.cancel())]);
  expect((await server.get("/runs/counts")).finished).toBe(64 * 20 + 4001);
  expect(largestWal).toBeLessThan(64 << 20);
  await server.stop();
  const check =
    "import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).execute('PRAGMA integrity_check').fetchone())";
  expect(execFileSync("python3", ["-c", check, database], { encoding: "utf8" })).toBe("ok\n");
});
