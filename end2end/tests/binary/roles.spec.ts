import { expect, step, TOKEN, test } from "../../support/fixtures.ts";
import { everyRoute, PUBLIC_ROUTES } from "../../support/routes.ts";

const LATER = new Date(Date.now() + 86_400_000);
const PASSWORD = "a long enough password";
const each = (key, words, more = {}) => words.split(" ").map((word) => ({ [key]: word, ...more }));
const address = { run: 1, step: "work", path: [] };
const lineage = {
  eventType: "START",
  eventTime: "2027-01-01T00:00:00Z",
  run: { runId: crypto.randomUUID() },
  job: { namespace: "n", name: "j" },
};

const multipart = new FormData();
multipart.set("format", "upsolver");
multipart.set("file", new Blob(["{}"]));
// In one piece, since a refusal does not wait for the rest.
const upload = await new Response(multipart).blob();

// By the permission that each needs. A route may have several requests: each fills its parameters, and may have
// a query, a JSON body or a form. They are well formed, so that nothing but the permission can refuse them.
const routes = (nowhere) => ({
  anyone: {
    "GET /": {},
    "GET /api/v1/openapi.json": {},
    "POST /tasks": { form: {} },
    "POST /zone": { form: {} },
  },
  read: {
    ...Object.fromEntries(
      `/jobs /jobs/{id} /history /history/export /monitor /incidents /incidents/{id} /bulk /alerts /clusters /sources
       /settings /find /events /metrics`
        .split(/\s+/)
        .map((path) => [`GET ${path}`, {}]),
    ),
    ...Object.fromEntries(
      `/jobs /jobs/{name} /jobs/{name}/versions /clusters /queues /runs /runs/counts /runs/histogram /runs/export /runs/{id}
       /runs/{id}/log /runs/{id}/log.txt /runs/{id}/compare /incidents /incidents/{id} /channels /deliveries /silences /bulk
       /bulk/{id} /sources /retention`
        .split(/\s+/)
        .map((path) => [`GET /api/v1${path}`, {}]),
    ),
    "POST /api/v1/bulk/preview": { json: { action: "restart", ids: [1] } },
    "POST /fn/log": { json: { run: 1, filter: { levels: [] }, window: { After: 0 } } },
    "POST /settings/{action}": { action: "password", form: { old: "wrong", password: PASSWORD } },
  },
  operate: {
    "POST /api/v1/jobs/{name}/runs": {},
    "POST /api/v1/jobs/{name}/backfill": { json: { from: "2027-01-01T00:00:00Z", to: "2027-01-02T00:00:00Z" } },
    ...Object.fromEntries(
      `/jobs/{name}/pause /jobs/{name}/resume /jobs/{name}/park /jobs/{name}/unpark /jobs/{name}/pause-writing
       /jobs/{name}/resume-writing /jobs/{name}/skip-window /jobs/{name}/cancel /runs/{id}/cancel /runs/{id}/park
       /runs/{id}/unpark /runs/{id}/cancel-and-continue /runs/{id}/restart /bulk/{id}/abort /bulk/{id}/continue
       /channels/{name}/test`
        .split(/\s+/)
        .map((path) => [`POST /api/v1${path}`, {}]),
    ),
    "GET /api/v1/jobs/{name}/webhook": {},
    "PATCH /api/v1/queues/{name}": { name: "default", json: { limit: 5 } },
    "POST /api/v1/clusters/{name}/{action}": each("action", "drain stop start", { name: "local" }),
    "POST /api/v1/incidents/{id}/{action}": each("action", "acknowledge note park unpark resolve", {
      json: { note: "x" },
    }),
    "POST /api/v1/bulk": { json: { action: "restart", ids: [1] } },
    "POST /api/v1/silences": { json: { jobs: "", reason: "", until: LATER } },
    "DELETE /api/v1/silences/{id}": {},
    "POST /jobs/{id}/{action}": each(
      "action",
      "run backfill skip-window pause end-pause park end-park pause-writing end-pause-writing cancel",
      { form: { from: "2027-01-01", to: "2027-01-02" } },
    ),
    "POST /runs/{id}/{action}": each("action", "restart resume edit-input cancel park unpark", { form: {} }),
    "POST /incidents/{id}/{action}": each("action", "acknowledge note park unpark resolve", { form: { reason: "x" } }),
    "POST /bulk": { form: { verb: "restart", ids: "1" } },
    "POST /bulk/{id}/{action}": each("action", "abort continue", { form: {} }),
    "POST /alerts/{action}": each("action", "test silence end-silence", {
      form: { name: "job", until: "1h", ids: "1" },
    }),
    "POST /cancel": [{ form: { ids: "1" } }, { form: { ids: "1", at_once: "true" } }],
    "POST /queues": { form: { name: "default", limit: "5" } },
    "POST /clusters": { form: { name: "local", verb: "start" } },
    "POST /saved/{shelf}/save": each("shelf", "view query", { form: { name: "mine", query: "x" } }),
    "POST /saved/{shelf}/delete": each("shelf", "view query", { form: { name: "mine" } }),
  },
  snapshots: {
    "GET /api/v1/runs/{id}/input": {},
    "GET /api/v1/runs/{id}/steps/{name}/output": { name: "work" },
    "GET /api/v1/runs/{id}/steps/{name}/snapshot": { name: "work" },
    "GET /api/v1/runs/{id}/steps/{name}/input": { name: "work" },
    "GET /api/v1/runs": { query: "input=secret" },
    "POST /fn/value-page": { json: { address, skip: 0 } },
    "POST /fn/value-text": { json: { address } },
  },
  debug: {
    "POST /api/v1/runs/{id}/steps/{name}/debug": { name: "work" },
    "POST /api/v1/runs/{id}/dismiss": {},
    "POST /runs/{id}/{action}": each("action", "debug dismiss", { form: { step: "work" } }),
  },
  sql: {
    "POST /api/v1/sql": { json: { query: "SELECT 1" } },
    "GET /query": {},
    "GET /query/export": { query: "sql=SELECT+1" },
  },
  report: {
    "POST /api/v1/reports": { json: { job: "watched", external_id: "2", status: "running" } },
    "GET /api/v1/reports/{id}": { id: 2, query: "external_id=1" },
    "GET /api/v1/ping-key": {},
    "POST /api/v1/lineage": { json: lineage },
    "POST /api/v1/lineage/batch": { json: [lineage] },
  },
  agent: Object.fromEntries(
    ["hello", "check-in", "wait", "report", "call", "called"].map((call) => [
      `POST /agent/v1/${call}`,
      { query: "cluster=far&name=a" },
    ]),
  ),
  admin: {
    ...Object.fromEntries(
      "/people /tokens /audit /audit/export /imports/{id}".split(" ").map((path) => [`GET /api/v1${path}`, {}]),
    ),
    "GET /settings": each("query", "tab=people tab=tokens tab=audit"),
    "GET /settings/audit": {},
    "POST /api/v1/apply": [true, false].map((preview) => ({
      json: { name: "set", files: { new: step("a", "true") }, preview },
    })),
    "POST /api/v1/jobs/{name}/webhook": {},
    "GET /api/v1/jobs/{name}/watch": { name: "watched" },
    "PUT /api/v1/jobs/{name}/watch": { name: "watched", json: {} },
    "PUT /api/v1/channels/{name}": { json: { kind: "webhook", settings: { url: nowhere } } },
    "DELETE /api/v1/channels/{name}": {},
    "POST /api/v1/ping-key": {},
    "POST /api/v1/checks": { json: { name: "check" } },
    "POST /api/v1/uploads/{format}": { format: "upsolver", json: {} },
    "POST /api/v1/imports/{id}/begin": {},
    "PUT /api/v1/people/{name}": { json: { rights: "admin", password: PASSWORD } },
    "DELETE /api/v1/people/{name}": {},
    "POST /api/v1/tokens": { json: { name: "job", scope: "admin" } },
    "DELETE /api/v1/tokens/{name}": {},
    "PUT /api/v1/retention": each("query", "dry_run=true dry_run=false", { json: { runs: "900d" } }),
    "PUT /api/v1/jobs/{name}/retention": { json: { runs: "900d" } },
    "POST /settings/{action}": each("action", "add-person save-person remove-person add-token revoke-token retention", {
      form: { name: "job", may: "admin", password: PASSWORD },
    }),
    "POST /alerts/{action}": each("action", "add save remove", {
      form: { name: "job", kind: "webhook", "setting.url": nowhere },
    }),
    "POST /sources": ["add-check", "renew-key", "import"].map((verb) => ({ form: { verb, name: "other", ids: "" } })),
    "POST /sources/upload": { upload },
    "POST /jobs/{id}/watch": { id: 2, form: {} },
    "DELETE /api/v1/jobs/{name}": { name: "watched" },
    "POST /jobs/{id}/{action}": each("action", "renew-webhook delete", { form: {} }),
  },
});

const OPERATOR = ["read", "operate"];
const ALL = Object.keys(routes(""));
const TOKENS = {
  read: ["read"],
  operate: OPERATOR,
  snapshots: ["read", "snapshots"],
  debug: [...OPERATOR, "snapshots", "debug"],
  sql: ["read", "sql"],
  report: ["report"],
  agent: ["agent"],
  admin: ALL,
};
// An agent needs a token.
const PEOPLE = { viewer: ["read"], operator: OPERATOR, admin: ALL.filter((permission) => permission !== "agent") };

async function callers(server) {
  const all = [];
  for (const [scope, held] of Object.entries(TOKENS)) {
    const { token } = await server.post("/tokens", { name: `${scope}-token`, scope });
    all.push({ who: `a token for ${scope}`, held, headers: { authorization: `Bearer ${token}` } });
  }
  for (const [rights, held] of Object.entries(PEOPLE)) {
    const name = `the-${rights}`;
    await server.text(`/people/${name}`, "PUT", { rights, password: PASSWORD });
    all.push({ who: name, held, headers: { cookie: await server.signIn({ name, password: PASSWORD }) } });
  }
  return all;
}

async function isRefused(server, route, request, headers) {
  const [method, pattern] = route.split(" ");
  const path = pattern.replace(/\{(\w+)\}/g, (_, key) => request[key] ?? { id: 1, name: "job" }[key]);
  const response = await fetch(`${server.url}${path}?${request.query ?? ""}`, {
    method,
    redirect: "manual",
    headers: { ...headers, ...(request.json && { "content-type": "application/json" }) },
    body: request.upload ?? (request.form ? new URLSearchParams(request.form) : JSON.stringify(request.json)),
  });
  // A form leads back to its page with a notice, and a server function gives its error as text.
  const said = path.startsWith("/fn/") ? await response.text() : (response.headers.get("set-cookie") ?? "");
  if (!response.bodyUsed) await response.body?.cancel();
  return [401, 403].includes(response.status) || /needs(%20| )the(%20| )permission/.test(said);
}

test("every route and server function is refused to all but those with its permission", async ({ server }) => {
  test.setTimeout(240_000);
  const table = routes(`${server.url}/nowhere`);
  const known = Object.values(table).flatMap(Object.keys);
  expect(new Set(await everyRoute(server))).toEqual(new Set([...known, ...PUBLIC_ROUTES, "POST /sign-out"]));

  await server.define({ job: `webhook = true${step("work", 'echo [1] > "$RUNBOARD_OUTPUT"')}${step("end", "false")}` });
  await server.run("job", { secret: 1 });
  await server.post("/reports", { job: "watched", external_id: "1", status: "running" });
  const everyone = await callers(server);
  const audited = await server.get("/audit");
  for (const isHeld of [false, true]) {
    for (const [permission, group] of Object.entries(table)) {
      const chosen = everyone.filter(({ held }) => isHeld === (permission === "anyone" || held.includes(permission)));
      for (const [route, requests] of Object.entries(group)) {
        for (const request of [requests].flat()) {
          for (const { who, headers } of chosen) {
            const what = `${who}: ${route} ${JSON.stringify(request)}`;
            if ((await isRefused(server, route, request, headers)) === isHeld)
              expect.soft(what).toBe(isHeld ? "allowed" : "refused");
          }
        }
      }
    }
    if (!isHeld) expect(await server.get("/audit"), "what is refused changes nothing").toEqual(audited);
  }
});

test("no page shows a viewer a run's data or a secret address", async ({ server }) => {
  await server.define({
    job: `webhook = true${step("work", `echo '["out-canary"]' > "$RUNBOARD_OUTPUT"`.replace("-", "-''"))}`,
  });
  for (const text of ["in-canary", "other-canary"]) await server.run("job", { text });
  await server.post("/checks", { name: "check" });
  await server.text("/channels/team", "PUT", { kind: "slack", settings: { url: `${server.url}/slack-canary` } });
  const addresses = [await server.get("/jobs/job/webhook"), await server.get("/ping-key")];
  const secrets = ["-canary", ...addresses.map((address) => JSON.stringify(address).match(/[\w-]{20,}/)[0])];
  const paths = [
    ..."/jobs/1 /jobs/2 /sources /alerts /alerts?dialog=channel&of=team /history/export?format=json".split(" "),
    ..."/runs /runs/1 /runs/2/compare?with=1 /jobs /channels /sources /jobs/check/watch"
      .split(" ")
      .map((path) => `/api/v1${path}`),
    ..."view=detail data=work data=work&as=table data= dialog=compare&of=2 dialog=edit-input&of=1 dialog=debug&of=work"
      .split(" ")
      .map((query) => `/history?run=1&${query}`),
  ];
  const shown = async (token) => {
    const read = (path) => fetch(server.url + path, { headers: { authorization: `Bearer ${token}` } });
    const pages = await Promise.all(paths.map(async (path) => (await read(path)).text()));
    return secrets.filter((secret) => pages.some((page) => page.includes(secret)));
  };
  expect(await shown(TOKEN)).toEqual(secrets);
  expect(await shown((await server.post("/tokens", { name: "viewer", scope: "read" })).token)).toEqual([]);
});
