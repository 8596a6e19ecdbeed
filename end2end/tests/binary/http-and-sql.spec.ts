import { expect, test, until } from "../../support/fixtures.ts";
import { mockHttp } from "../../support/mock-http.ts";
import { newSchema, psql } from "../../support/postgres.ts";

const step = (keys) => `\n[[step]]\nname = "work"\n${keys}\n`;
const TRICKY = ["a; touch hit", "$(touch hit)", "O'Brien", "{{ secrets.DB }}", "'); DROP TABLE people; --"];

test("an HTTP step sends values as data, retries, and keeps the answer", { tag: "@sqlite" }, async ({ server }) => {
  const api = await mockHttp((_, response) =>
    api.received.length === 1
      ? response.writeHead(429, { "retry-after": "1" }).end()
      : response.end('[{"id": 9007199254740993}, 2]'),
  );
  const http = `http = { url = "${api.url}/people/{{ input.name }}?a=1", method = "put", headers = { X-Name = "{{ input.name }}" }, json = { name = "{{ input.name }}", n = "{{ input.n }}" } }`;
  await server.define({ job: step(`${http}\nretries = 1\nretry_delay = "1ms"`) });
  const run = await server.ended(await server.trigger("job", '{"input": {"name": "a/b?\\"c", "n": 1.10}}'));
  expect(run).toMatchObject({ outcome: "success", items: 2, steps: [{ attempt: 2 }] });
  expect(api.received[1]).toMatchObject({
    method: "PUT",
    url: "/people/a%2Fb%3F%22c?a=1",
    body: '{"n":1.10,"name":"a/b?\\"c"}',
    headers: { "x-name": 'a/b?"c' },
  });
  expect(await server.log(run.id)).toContain("Retrying in 1.0 s");
  expect(await server.text(`/runs/${run.id}/steps/work/output`)).toContain("9007199254740993");
  expect(await server.run("job", { name: "a\r\nX-Other: 1", n: 1 })).toMatchObject({ outcome: "input" });
});

test("an HTTP step's failures have their own outcomes", { tag: "@sqlite" }, async ({ server }) => {
  const [elsewhere, closed] = [await mockHttp((_, response) => response.end()), await mockHttp(() => {})];
  const api = await mockHttp(({ url }, response) => {
    if (url === "/moved") response.writeHead(302, { location: elsewhere.url }).end();
    else if (url !== "/hangs") response.writeHead(503).end("try later");
  });
  closed.close();
  await server.define({ job: step('http = "{{ input.url | safe }}"\ntimeout = "1s"') });
  for (const [url, outcome, error] of [
    [`${api.url}/down`, "error", "503 Service Unavailable: try later"],
    [`${api.url}/moved`, "error", "not followed to another host"],
    [`${api.url}/hangs`, "timeout", "time limit"],
    [closed.url, "connector", "refused"],
    ["not an address", "input", "not an http"],
  ]) {
    expect(await server.run("job", { url })).toMatchObject({ outcome, error: expect.stringContaining(error) });
  }
  expect(elsewhere.received).toEqual([]);
});

test("a POST is sent whole, or its step fails", { tag: "@sqlite" }, async ({ server }) => {
  const api = await mockHttp(({ url }, response) =>
    response.writeHead(Number(url.slice(1)), { location: "/200" }).end(),
  );
  await server.define({ job: step(`http = { url = "${api.url}/{{ input }}", method = "POST" }`) });
  for (const [status, outcome, methods] of [
    [301, "error", ["POST"]],
    [302, "error", ["POST"]],
    [303, "success", ["POST", "GET"]],
    [307, "success", ["POST", "POST"]],
  ]) {
    expect((await server.run("job", status)).outcome).toBe(outcome);
    expect(api.received[0].headers["content-length"]).toBe("0");
    expect(api.received.splice(0).map(({ method }) => method)).toEqual(methods);
  }
});

test.describe("a SQL step", () => {
  const sql = (text, more = "") =>
    `secrets = ["DB"]${step(`database = "{{ secrets.DB }}"\nsql = ${JSON.stringify(text)}\n${more}`)}`;

  test.beforeEach(async ({ newServer: server, database }) => {
    server.env.DB = database === "postgres" ? newSchema() : "sqlite:shop.db";
    await (await server.start()).define({
      create: sql("CREATE TABLE people (id BIGINT PRIMARY KEY, name TEXT)"),
      list: sql("SELECT id, name FROM people ORDER BY id"),
    });
    expect(await server.run("create")).toMatchObject({ outcome: "success", items: null });
  });

  const people = async (server) => server.text(`/runs/${(await server.run("list")).id}/steps/work/output`);

  test("binds values byte for byte, and keeps a number's digits", async ({ newServer: server }) => {
    const params = 'params = { id = "{{ index + 9007199254740993 }}", name = "{{ item }}" }\nfor_each = "input"';
    await server.define({ insert: sql("INSERT INTO people VALUES (:id, :name)", params) });
    expect(await server.run("list")).toMatchObject({ outcome: "no_data", items: 0 });
    expect(await server.run("insert", [...TRICKY, null])).toMatchObject({ outcome: "success", items: 6 });
    const stored = await people(server);
    expect(JSON.parse(stored).map((row) => row.name)).toEqual([...TRICKY, null]);
    expect(stored).toContain('{"id":9007199254740993,');
  });

  test("rolls back when a statement fails", async ({ newServer: server }) => {
    await server.define({
      twice: sql("INSERT INTO people VALUES ($1, 'a'); INSERT INTO people VALUES ($1, 'b')", "params = [1]"),
    });
    expect(await server.run("twice")).toMatchObject({ outcome: "error", error: expect.stringMatching(/unique/i) });
    expect(await people(server)).toBe("[]");
  });

  test("is stopped in the database when its run is cancelled", async ({ newServer: server, database }) => {
    const marker = `marker_${server.pid}`;
    const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT COUNT(*) FROM n";
    await server.define({
      slow: sql(
        `INSERT INTO people VALUES (1, 'a'); ${database === "postgres" ? `SELECT pg_sleep(300) AS ${marker}` : endless}`,
      ),
    });
    const active = () =>
      Number(psql(`SELECT COUNT(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE '%AS ${marker}'`));
    const id = await server.trigger("slow");
    await server.printed(id, "INSERT changed 1 row");
    await until(() => database === "sqlite" || active());
    await server.post(`/runs/${id}/cancel`);
    expect(await server.ended(id)).toMatchObject({ outcome: "cancelled", steps: [{ outcome: "cancelled" }] });
    expect([active(), await people(server)]).toEqual([0, "[]"]);
  });
});

test("PostgreSQL's types are inferred for parameters, and kept in rows", { tag: "@sqlite" }, async ({ server }) => {
  const text =
    "SELECT :at < now() AS past, 2 = ANY(:ids) AS found, 1.10 + :n AS sum, :doc::jsonb AS doc, :code::char(3) AS code, 'NaN'::float8 AS nan";
  const params =
    'params = { at = "2020-01-01T00:00:00Z", ids = [1, 2], n = "{{ input }}", doc = { a = [1] }, code = "abc" }';
  const url = newSchema();
  await server.define({
    job: step(`database = "${url}"\nsql = ${JSON.stringify(text)}\n${params}`),
    refused: step(`database = "${url.replace(/:\w+@/, ":wrong@")}"\nsql = "SELECT 1"`),
  });
  const run = await server.ended(await server.trigger("job", '{"input": 0.12345678901234567891}'));
  expect(await server.text(`/runs/${run.id}/steps/work/output`)).toBe(
    '[{"past":true,"found":true,"sum":1.22345678901234567891,"doc":{"a": [1]},"code":"abc","nan":"NaN"}]',
  );
  expect(await server.run("refused")).toMatchObject({
    outcome: "connector",
    error: expect.stringContaining("password authentication failed"),
  });
});

test("PostgreSQL takes an isolation level, and lists of any shape", { tag: "@sqlite" }, async ({ server }) => {
  const text = `SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
    CREATE TABLE seen (names TEXT[], doc JSONB);
    CREATE PROCEDURE see(TEXT[], JSONB) LANGUAGE SQL AS 'INSERT INTO seen VALUES ($1, $2)';
    CALL see(:names, :grid);
    SELECT to_json(names) AS names, doc, (:grid::int[])[2][1] AS cell, to_json(:docs::jsonb[]) AS docs,
      current_setting('transaction_isolation') AS level FROM seen`;
  const params = 'params = { names = "{{ input }}", grid = [[1, 2], [3, 4]], docs = [{ a = "b" }, [1]] }';
  await server.define({ job: step(`database = "${newSchema()}"\nsql = ${JSON.stringify(text)}\n${params}`) });
  const names = [...TRICKY, 'a\\"b,}', "NULL", "", null];
  const run = await server.run("job", names);
  expect(run.error).toBeNull();
  expect(await server.get(`/runs/${run.id}/steps/work/output`)).toEqual([
    {
      names,
      doc: [
        [1, 2],
        [3, 4],
      ],
      cell: 3,
      docs: [{ a: "b" }, [1]],
      level: "repeatable read",
    },
  ]);
});
