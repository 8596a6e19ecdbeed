import { execFileSync } from "node:child_process";
import { gzipSync } from "node:zlib";
import { expect, step, test } from "../../support/fixtures.ts";
import { mebibytes } from "../../support/processes.ts";

test.describe.configure({ mode: "default" });

/** A server that would die if it took much more memory than it has. */
const capped = test.extend({
  server: async ({ server }, use) => {
    execFileSync("prlimit", [`--pid=${server.pid}`, `--data=${1 << 30}`]);
    await use(server);
    expect((await fetch(`${server.url}/healthz`)).status).toBe(200);
    expect(mebibytes(server.pid, "VmHWM")).toBeLessThan(600);
  },
});

/** The server may close the connection before a body that it refuses has been sent. */
async function status(server, path, body, headers = {}) {
  const sent = fetch(server.url + path, {
    method: "POST",
    body,
    headers: { authorization: `Bearer ${server.env.RUNBOARD_ADMIN_TOKEN}`, ...headers },
  });
  return sent.then(
    (response) => response.status,
    () => 413,
  );
}

capped(
  "a body is refused by its size after decompression, also many at once",
  { tag: "@sqlite" },
  async ({ server }) => {
    const bomb = gzipSync(Buffer.alloc(500 << 20, " "), { level: 1 });
    const answers = await Promise.all(
      Array.from({ length: 24 }, () => status(server, "/api/v1/lineage/batch", bomb, { "content-encoding": "gzip" })),
    );
    expect(answers.filter((answer) => answer !== 503)).toContain(413);
    expect(answers.filter((answer) => ![413, 503].includes(answer))).toEqual([]);
    expect(await status(server, "/api/v1/reports", " ".repeat(33 << 20))).toBe(413);
    const form = { "content-type": "application/x-www-form-urlencoded" };
    expect(await status(server, "/sign-in", `name=${"x".repeat(70_000)}`, form)).toBe(413);
  },
);

capped(
  "data of any depth is kept as text, and what has to be understood is refused past its limit",
  { tag: "@sqlite" },
  async ({ server }) => {
    await server.define({
      job: `webhook = true${step("work", "true", 'env = { A = "{{ input.0.0 }}" }')}`,
      checked: `input_schema = { type = "array" }${step("work", "true")}`,
    });
    const deep = "[".repeat(200_000) + "]".repeat(200_000);
    const event = `{"eventType": "START", "eventTime": "2027-01-01T00:00:00Z", "job": {"namespace": "n", "name": "j"}, "run": {"runId": "1", "facets": {"a": ${deep}}}}`;
    for (const [path, body, expected] of [
      ["/api/v1/jobs/job/runs", `{"input": ${deep}}`, 202],
      [new URL((await server.cli("webhook", "job")).stdout).pathname, deep, 202],
      ["/api/v1/jobs/checked/runs", `{"input": ${deep}}`, 202],
      ["/api/v1/lineage", event, 200],
      ["/api/v1/apply", JSON.stringify({ name: "set", files: { deep: `input = ${deep}` } }), 400],
      ["/api/v1/sql", JSON.stringify({ query: `SELECT ${"(".repeat(20_000)}1${")".repeat(20_000)}` }), 400],
    ]) {
      expect.soft(await status(server, path, body, { "content-type": "application/json" }), path).toBe(expected);
    }
    await server.ended(1);
    expect(await server.ended(3)).toMatchObject({ status: "failed", outcome: "input" });
    expect((await server.text("/runs/1/input")) === deep).toBe(true);
  },
);

capped("a flood of passwords is refused before it is hashed", { tag: "@sqlite" }, async ({ server }) => {
  const guess = (n) =>
    status(server, "/sign-in", new URLSearchParams({ name: `name-${n}`, password: "a wrong password" }));
  const answers = await Promise.all(Array.from({ length: 300 }, (_, n) => guess(n)));
  expect(new Set(answers)).toEqual(new Set([401, 429]));
});
