import { createHmac } from "node:crypto";
import { existsSync } from "node:fs";
import { expect, step, test } from "../../support/fixtures.ts";

const address = async (server) => (await server.get("/jobs/job/webhook")).url;

test("a webhook takes the methods that its job allows, and its content is the input", async ({ server }) => {
  await server.define({
    job: `webhook = ["GET", "POST", "PUT", "PATCH", "DELETE"]${step("work", "true")}`,
    other: `webhook = true${step("work", "true")}`,
  });
  const url = await address(server);
  for (const [method, query, body, input] of [
    ["GET", "?a=1&b=2&b=3", undefined, { a: "1", b: ["2", "3"] }],
    ["POST", "", '{"a": 1}', { a: 1 }],
    ["PUT", "", new URLSearchParams({ a: "x y" }), { a: "x y" }],
    ["PATCH", "", "plain text", "plain text"],
    ["DELETE", "", undefined, null],
  ]) {
    const { id } = await (await fetch(url + query, { method, body })).json();
    expect([await server.get(`/runs/${id}`), await server.get(`/runs/${id}/input`)]).toMatchObject([
      { trigger: "webhook", method },
      input,
    ]);
  }
  const postOnly = await fetch((await server.get("/jobs/other/webhook")).url);
  await server.post("/jobs/job/webhook");
  const refused = [postOnly, await fetch(url), await fetch(await address(server), { method: "HEAD" })];
  expect([refused.map((response) => response.status), (await server.runs()).length]).toEqual([[405, 404, 405], 5]);
});

test("a redelivery with a key makes one run, and an answered one survives SIGKILL", async ({ server }) => {
  await server.define({ job: `webhook = true\ncluster = "nobody"${step("work", "true")}` });
  const url = await address(server);
  const post = async (headers) => (await (await fetch(url, { method: "POST", body: "{}", headers })).json()).id;
  const keyed = await Promise.all(Array.from({ length: 20 }, () => post({ "idempotency-key": "k" })));
  const plain = [await post(), await post(), await post()];
  await server.stop("SIGKILL");
  await server.start();
  expect([new Set(keyed).size, (await server.runs()).map((run) => run.id)]).toEqual([1, [keyed[0], ...plain]]);
  expect(await post({ "idempotency-key": "k" })).toBe(keyed[0]);
});

test("a signed webhook's values reach a step as data, and only as data", async ({ newServer: server }) => {
  server.env.DB = "signing-secret";
  const print = step(
    "print",
    'printf "%s\\n" "$NAME" >> names; echo "$PATH $BASH_ENV" > vars',
    'for_each = "input.names"\nenv = { NAME = "{{ item }}" }',
  );
  await (await server.start()).define({ job: `secrets = ["DB"]\nwebhook = { signed_with = "DB" }${print}` });
  const names = ["a; touch hit", "$(touch hit)", "O'Brien", "{{ secrets.DB }}"];
  const body = JSON.stringify({ names, PATH: "/nowhere", BASH_ENV: "hit" });
  const send = async (key) => {
    const headers = { "x-hub-signature-256": `sha256=${createHmac("sha256", key).update(body).digest("hex")}` };
    return fetch(await address(server), { method: "POST", body, headers });
  };
  expect((await send("guess")).status).toBe(403);
  expect((await server.ended((await (await send("signing-secret")).json()).id)).outcome).toBe("success");
  expect([server.read("names"), server.read("vars")]).toEqual([`${names.join("\n")}\n`, `${process.env.PATH} \n`]);
  expect(existsSync(`${server.jobs}/hit`)).toBe(false);
});
