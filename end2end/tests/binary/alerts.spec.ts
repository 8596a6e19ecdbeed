import { resolve } from "node:path";
import { addChannel, hook } from "../../support/alerts.ts";
import { expect, step, test, until } from "../../support/fixtures.ts";
import { mockHttp } from "../../support/mock-http.ts";
import { freePort, Program, pythonTool } from "../../support/program.ts";

const NASTY = `<!channel> *déjà* <https://other.test|here> & ${"&<>".repeat(2000)}\r\nBcc: other@example.com`;
const report = (server, job, status, error) =>
  server.post("/reports", { job, external_id: crypto.randomUUID(), status, error });
const delivered = (server, count) =>
  until(async () => {
    const { items } = await server.get("/deliveries");
    return items.length === count && items.every(({ state }) => state !== "waiting") && items.reverse();
  });

test("a webhook is signed, honours Retry-After, and keeps its id and order across a restart", async ({ server }) => {
  let isDown = true;
  const mock = await mockHttp(({ url }, response) =>
    response.writeHead(isDown ? 429 : 204, { "retry-after": "4" }).end(isDown ? `Slow down at ${url}` : ""),
  );
  const { settings } = await addChannel(server, "hook", { kind: "webhook", settings: { url: `${mock.url}/s3cret` } });
  await report(server, "orders", "failed", "no route");
  await report(server, "orders", "finished");
  const waiting = await until(async () => (await server.get("/deliveries")).items.find(({ attempts }) => attempts));
  expect(waiting.problem).toBe(`${mock.url} answered 429 Too Many Requests. Slow down at /***`);
  await server.stop("SIGKILL");
  isDown = false;
  await server.start();
  await delivered(server, 2);

  const sent = mock.received.map(({ headers, body }) => [JSON.parse(body).type, headers["webhook-id"]]);
  const opened = ["incident.opened", waiting.message.id];
  expect(sent).toEqual([opened, opened, ["incident.resolved", expect.any(String)]]);
  expect(mock.received[0].headers["user-agent"]).toMatch(/^runboard\/\d/);
  const [first, second] = mock.received.map(({ headers }) => Number(headers["webhook-timestamp"]));
  expect(second - first).toBeGreaterThanOrEqual(4);
  const verify = `import json, sys, standardwebhooks
for request in json.loads(sys.argv[2]): standardwebhooks.Webhook(sys.argv[1]).verify(request["body"], request["headers"])`;
  const args = ["-c", verify, settings.secret, JSON.stringify(mock.received)];
  await new Program(pythonTool("python"), args, server.folder).finished();
  expect(await server.text("/channels")).not.toContain("s3cret");
});

test("email goes through a real SMTP server, again after a refusal, with an error as mere text", async ({ server }) => {
  const [port, script] = [await freePort(), resolve(import.meta.dirname, "../../support/mail_server.py")];
  const smtp = await new Program(pythonTool("python"), [script, port, 3], server.folder).listening(port);
  const mails = () => (smtp.output.match(/^\{.*/gm) ?? []).map((line) => JSON.parse(line));
  const channel = (password, more = "") => ({
    kind: "email",
    settings: {
      server: `smtp://runboard:${password}@127.0.0.1:${port}${more}`,
      from: "Runboard <runboard@example.com>",
      to: "a@example.com, b@example.com",
    },
  });
  try {
    for (const [wrong, why] of [
      [channel("wrong"), "535"],
      [channel("p%40ss%20word", "?tls=required"), "STARTTLS"],
    ]) {
      await addChannel(server, "mail", wrong);
      expect(await server.post("/channels/mail/test")).toMatchObject({
        state: "failed",
        problem: expect.stringContaining(why),
      });
    }
    await addChannel(server, "mail", channel("p%40ss%20word"));
    await report(server, "orders", "failed", NASTY);
    expect((await delivered(server, 3))[2]).toMatchObject({ state: "sent", attempts: 2 });
    // It was also refused for each recipient alone.
    const [refused, , , mail] = await until(() => mails().length === 4 && mails());
    expect(mail).toEqual(refused);
    expect(mail.to).toEqual(["a@example.com", "b@example.com"]);
    expect(mail.headers.Subject).toMatch(/^Failure in orders: <!channel> \*déjà\*/);
    expect(mail.text).toContain(`${server.url}/incidents/1?from=`);

    await addChannel(server, "mail", { kind: "email", settings: { to: "gone@example.com, a@example.com" } });
    expect((await server.post("/channels/mail/test")).problem).toContain("all but gone@example.com");
    expect((await until(() => mails()[4])).to).toEqual(["a@example.com"]);

    await addChannel(server, "mail", { kind: "email", settings: { to: "full@example.com, b@example.com" } });
    await report(server, "stock", "failed", "out of paper");
    expect((await until(() => mails()[5])).to).toEqual(["b@example.com"]);
    const delivery = await until(async () =>
      (await server.get("/deliveries")).items.find((one) => one.problem?.includes("full@")),
    );
    expect(delivery.state).toBe("waiting");
  } finally {
    await smtp.kill();
  }
});

test("Slack and PagerDuty get what their documents ask for, within their limits", async ({ server }) => {
  const slack = await mockHttp((_, response) => response.end("ok"));
  const pager = await mockHttp(({ body }, response) =>
    response.writeHead(body.includes("poison") ? 400 : 202).end("{}"),
  );
  await addChannel(server, "slack", { kind: "slack", settings: { url: slack.url }, rule: { jobs: "orders" } });
  await addChannel(server, "pager", {
    kind: "pagerduty",
    settings: { routing_key: "k".repeat(32), endpoint: pager.url },
  });
  await report(server, "other", "failed", "poison");
  await report(server, "orders", "failed", NASTY);
  await server.post("/incidents/2/acknowledge");
  await report(server, "orders", "finished");
  const log = await delivered(server, 6);
  expect(log.map(({ state }) => state)).toEqual(["failed", ...Array(5).fill("sent")]);
  const [one, two] = log.filter(({ channel }) => channel === "slack").map(({ due_at }) => Date.parse(due_at));
  expect(two - one).toBeGreaterThanOrEqual(1000);

  const { text, blocks } = JSON.parse(slack.received[0].body);
  expect(text).toMatch(/^Failure in orders: &lt;!channel&gt;/);
  expect(blocks.map((block) => block.text.type)).toEqual(["plain_text", "plain_text", "mrkdwn"]);
  for (const block of blocks) expect(block.text.text.length).toBeLessThanOrEqual(3000);
  expect(blocks[2].text.text).toMatch(/^<http:\S+\/incidents\/2\?from=\S+&amp;to=\S+\|Open in Runboard>$/);

  const events = pager.received.slice(1).map(({ body }) => JSON.parse(body));
  const { dedup_key, payload } = events[0];
  const expected = ["trigger", "acknowledge", "resolve"].map((event_action) => ({
    event_action,
    dedup_key,
    routing_key: "k".repeat(32),
  }));
  expect(events).toMatchObject(expected);
  expect(payload).toMatchObject({ severity: "error", source: "Runboard" });
  expect([dedup_key.length <= 255, payload.summary.length <= 1024]).toEqual([true, true]);
});

test("an alert holds no secret, and its link begins with the public address", async ({ newServer: server }) => {
  Object.assign(server.env, { RUNBOARD_PUBLIC_URL: "https://jobs.example.com/", DB_PASSWORD: "hunter2-hunter2" });
  const alerts = await hook(await server.start());
  const work = step(
    "work",
    'echo "ERROR bad password $PASSWORD" >&2; exit 1',
    'env = { PASSWORD = "{{ secrets.DB_PASSWORD }}" }',
  );
  await server.define({ job: `secrets = ["DB_PASSWORD"]${work}` });
  await server.run("job");
  const { data } = await alerts.message(1);
  expect(data.summary).toBe("Failure in job: ERROR bad password ***");
  await report(server, "other", "failed", "no route to postgres://app:hunter3@db/shop?api_key=hunter4");
  expect(JSON.stringify(await alerts.message(2))).not.toContain("hunter");
  expect(data.link).toMatch(/^https:\/\/jobs.example.com\/incidents\/1\?/);
});

test("two servers send each message once", { tag: "@postgres" }, async ({ server, otherServer }) => {
  const alerts = await hook(server);
  await Promise.all([...Array(20).keys()].map((n) => report(n % 2 ? server : otherServer, `job-${n >> 1}`, "failed")));
  await delivered(server, 10);
  expect(alerts.received).toHaveLength(10);
});
