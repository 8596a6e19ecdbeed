import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { createServer } from "node:tls";
import { Agent } from "../../support/agent.ts";
import { expect, gate, sleep, step, test, until } from "../../support/fixtures.ts";
import { mockHttp } from "../../support/mock-http.ts";
import { isAlive } from "../../support/processes.ts";
import { LossyProxy } from "../../support/proxy.ts";

const FAR = 'cluster = "far"\n';
const numbers = (count) => Array.from({ length: count }, (_, n) => `${n + 1}\n`).join("");

test("an agent runs its cluster's work with its own secrets, and nothing else", async ({ server }) => {
  const token = (await server.cli("token", "create", "far", "--cluster", "far")).stdout.trim();
  const big = `python3 -c 'print([18446744073709551617] * 200000)' > "$RUNBOARD_OUTPUT"; seq 300000`;
  await server.define({
    near: step("work", `echo '{"n": 0.12345678901234567891}' > "$RUNBOARD_OUTPUT"`),
    job: `${FAR}secrets = ["KEY"]${step("secret", "echo $K $(printf $K | wc -c) $RUNBOARD_TOKEN", 'env = { K = "{{ secrets.KEY }}" }')}${step("big", big)}[[step]]\nname = "call"\ncall = "near"`,
  });
  const id = await server.trigger("job");
  expect((await server.get("/jobs/job")).status).toBe("paused_cluster_stopped");
  const agent = await new Agent(server, "far", { RUNBOARD_TOKEN: token, KEY: "only-on-the-agent" }).start();
  expect(await server.ended(id)).toMatchObject({ outcome: "success", agent: agent.name });
  expect((await server.log(id)).startsWith(`*** 17\n${numbers(300000)}`)).toBe(true);
  expect(await server.text(`/runs/${id}/steps/call/output`)).toContain("0.12345678901234567891");
  expect((await server.text(`/runs/${id}/steps/big/output`)).split("18446744073709551617")).toHaveLength(200001);

  await expect(new Agent(server, "local", { RUNBOARD_TOKEN: token }).start()).rejects.toThrow(/only for the cluster/);
  await expect(new Agent(server, "far", { RUNBOARD_TOKEN: "wrong" }).start()).rejects.toThrow(/not accept the token/);
  expect((await server.call("GET", "/runs", undefined, { authorization: `Bearer ${token}` })).status).toBe(403);
});

test("an agent connects over TLS, and only to a server that it trusts", { tag: "@sqlite" }, async ({ server }) => {
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(server.folder, name));
  const request = `req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout ${key} -out ${cert}`.split(" ");
  const extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"];
  execFileSync("openssl", [...request, ...extensions], { stdio: "pipe" });
  const proxy = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (client) => {
    const upstream = connect(new URL(server.url).port, "127.0.0.1").on("error", () => {});
    client
      .on("error", () => {})
      .pipe(upstream)
      .pipe(client);
  }).unref();
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const RUNBOARD_URL = `https://127.0.0.1:${proxy.address().port}`;
  const wary = await new Agent(server, "far", { RUNBOARD_URL }).start();
  await until(() => wary.command.stderr.includes("certificate"));
  const agent = await new Agent(server, "far", { RUNBOARD_URL, SSL_CERT_FILE: cert }).start();
  await server.define({ job: FAR + step("work", "true") });
  expect(await server.run("job")).toMatchObject({ outcome: "success", agent: agent.name });
});

test("a run whose ending cannot be recorded fails as runtime, and is not repeated", async ({ server }) => {
  const proxy = await mockHttp(async ({ url, headers: { authorization }, body }, response) => {
    if (url.includes("/report")) return response.writeHead(413).end();
    const answer = await fetch(server.url + url, { method: "POST", headers: { authorization }, body }).catch(() => {});
    response.writeHead(answer?.status ?? 502).end(await answer?.text().catch(() => ""));
  });
  await server.define({ job: `${FAR}retries = 2\nretry_delay = "10ms"${step("work", "echo once >> executed")}` });
  const agent = await new Agent(server, "far", { RUNBOARD_URL: proxy.url }).start();
  expect(await server.run("job")).toMatchObject({
    outcome: "runtime",
    error: expect.stringMatching(/could not record/),
  });
  expect(agent.command.stderr).toContain("413");
  expect([server.read("executed"), (await server.runs()).length]).toEqual(["once\n", 1]);
});

test("shards spread across agents", async ({ server }) => {
  await server.define({ job: `${FAR}parallelism = 4${step("work", gate("go"))}` });
  const agents = [await new Agent(server, "far").start(), await new Agent(server, "far").start()];
  await until(async () => (await server.get("/clusters")).items[0].agents.length === 2);
  await server.trigger("job");
  await until(async () => (await server.get("/clusters")).items[0].running === 4);
  const shards = (await server.runs("children=true")).filter((run) => run.parent_id);
  expect(new Set(shards.map((run) => run.agent))).toEqual(new Set(agents.map((agent) => agent.name)));
});

test("a run that has called a job waits for a slot before it goes on", { tag: "@sqlite" }, async ({ server }) => {
  const alone = step("alone", "mkdir busy && sleep 0.2 && rmdir busy");
  await server.define({
    near: `max_running = 4${step("work", gate("go"))}`,
    job: `${FAR}max_running = 4\n[[step]]\nname = "call"\ncall = "near"${alone}`,
  });
  await new Agent(server, "far", { RUNBOARD_SLOTS: "1" }).start();
  const ids = await Promise.all([1, 2, 3].map(() => server.trigger("job")));
  await until(async () => (await server.get("/runs/counts?job=near&children=true")).running === 3);
  server.write("go", "");
  for (const id of ids) expect((await server.ended(id)).outcome).toBe("success");
});

test("SIGTERM drains an agent, and a second one ends its runs", async ({ server }) => {
  await server.define({ job: `${FAR}max_running = 9${step("work", `echo begun; ${gate("go-$RUNBOARD_RUN_ID")}`)}` });
  const agent = await new Agent(server, "far").start();
  const state = async () => (await server.get("/clusters")).items[0].agents[0].state;
  const first = await server.trigger("job");
  await server.printed(first, "begun");
  agent.command.process.kill("SIGTERM");
  await until(async () => (await state()) === "draining");
  const second = await server.trigger("job");
  server.write(`go-${first}`, "");
  expect((await agent.command.exit).code).toBe(0);
  expect((await server.runs()).map((run) => run.status)).toEqual(["finished", "queued"]);
  expect(await state()).toBe("gone");

  await agent.start();
  await server.printed(second, "begun");
  agent.command.process.kill("SIGTERM");
  await until(async () => (await state()) === "draining");
  await agent.stop("SIGTERM");
  expect((await server.get(`/runs/${second}`)).outcome).toBe("agent_killed");
});

test.describe("with a short lease", () => {
  async function cutOff(server, lease, script, ofJob = "", ofStep = "") {
    server.env.RUNBOARD_LEASE = lease;
    await server.start();
    await server.define({ job: `${FAR}${ofJob}retries = 1${step("work", script, ofStep)}` });
    const proxy = await new LossyProxy(server.url).start();
    const agent = await new Agent(server, "far", { RUNBOARD_URL: proxy.url }).start();
    const id = await server.trigger("job");
    await server.printed(id, "500");
    proxy.isSilent = true;
    server.write("cut", "");
    const spooled = () => readdirSync(join(agent.env.RUNBOARD_DATA, "spool")).filter((name) => name.endsWith(".json"));
    await until(() => spooled().length && proxy.losses);
    return { proxy, agent, id, spooled };
  }

  const COUNT = `seq 500; ${gate("cut")}; seq 501 1000`;

  test("a short gap and a lost acknowledgement cost nothing", async ({ newServer: server }) => {
    const { proxy, id, spooled } = await cutOff(server, "15s", COUNT);
    Object.assign(proxy, { isSilent: false, loseAnswerTo: /^POST \/agent\/v1\/report/ });
    expect((await server.ended(id)).outcome).toBe("success");
    await until(() => !proxy.loseAnswerTo && !spooled().length);
    expect(await server.log(id)).toBe(numbers(1000));
  });

  test("what is spooled is masked", { tag: "@sqlite" }, async ({ newServer: server }) => {
    server.env.PASSWORD = "p@ss/w0rd";
    const script = `seq 500; ${gate("cut")}; echo "it is $S"; echo "[\\"$S\\"]" > "$RUNBOARD_OUTPUT"`;
    const keys = ['secrets = ["PASSWORD"]\n', 'env = { S = "{{ secrets.PASSWORD }}" }'];
    const { agent, spooled } = await cutOff(server, "15s", script, ...keys);
    const read = (name) => readFileSync(join(agent.env.RUNBOARD_DATA, "spool", name), "utf8");
    // Log lines are in base64.
    const decoded = (text) => text.match(/[\w+/]{8,}/g).map((word) => Buffer.from(word, "base64"));
    const all = () =>
      spooled()
        .map(read)
        .map((text) => text + decoded(text))
        .join();
    await until(() => all().includes("it is ***") && all().includes('["***"]'));
    expect(all()).not.toContain("w0rd");
  });

  test("a run that will be repeated is stopped once its agent is cut off", async ({ newServer: server }) => {
    server.env.RUNBOARD_LEASE = "4s";
    await server.start();
    const script = (name) => step("work", `echo $$ > ${name}.pid; ${gate("end")}`);
    await server.define({ safe: `${FAR}retries = 1\nretry_lost = true${script("safe")}`, wary: FAR + script("wary") });
    const proxy = await new LossyProxy(server.url).start();
    await new Agent(server, "far", { RUNBOARD_URL: proxy.url }).start();
    const start = (job) => server.trigger(job).then(() => until(() => Number(server.read(`${job}.pid`))));
    const [safe, wary] = [await start("safe"), await start("wary")];
    proxy.isSilent = true;
    await until(() => !isAlive(safe));
    expect(isAlive(wary)).toBe(true);
    server.write("end", "");
  });

  test("an upload that stalls holds up no heartbeat", async ({ newServer: server }) => {
    const output = `python3 -c 'print([1] * 400000)' > "$RUNBOARD_OUTPUT"`;
    const { proxy, id } = await cutOff(server, "8s", `seq 500; ${gate("cut")}; ${output}`);
    await sleep(1000);
    proxy.isSilent = false;
    expect(await server.ended(id)).toMatchObject({ outcome: "success", items: 400000 });
  });

  test("the ending of a flood is spooled, so that the agent can exit", { tag: "@sqlite" }, async ({
    newServer: server,
  }) => {
    const flood = `yes ${"x".repeat(9999)} | head -6000; sleep 3; echo LAST; echo > printed; exec sleep 300`;
    const { proxy, agent, id } = await cutOff(server, "3s", `seq 500; ${gate("cut")}; ${flood}`);
    await until(() => server.read("printed"));
    agent.command.process.kill("SIGTERM");
    await until(() => agent.command.stderr.includes("Draining"));
    await agent.stop("SIGTERM");
    proxy.isSilent = false;
    await agent.start();
    await until(async () => (await server.text(`/runs/${id}/log?tail=true&limit=3`)).includes("LAST"));
  });

  test("after a long gap the run is lost, not repeated, and shows what happened", async ({ newServer: server }) => {
    const { proxy, agent, id } = await cutOff(server, "3s", `${COUNT}; exit 7`);
    expect((await server.ended(id)).outcome).toBe("agent_killed");
    await agent.stop("SIGKILL");
    proxy.isSilent = false;
    await agent.start();
    await until(async () => (await server.get(`/runs/${id}`)).steps[0].exit_code === 7);
    expect(await server.log(id)).toContain(numbers(1000));
    expect((await server.runs()).map((run) => run.outcome)).toEqual(["agent_killed"]);
  });

  test("a lost run that is still going is stopped when its agent is back", async ({ newServer: server }) => {
    const { proxy, id } = await cutOff(server, "3s", `echo $$ > pid; ${COUNT}; exec sleep 300`);
    await server.ended(id);
    proxy.isSilent = false;
    await until(() => !isAlive(Number(server.read("pid"))));
  });

  test("silence, a delay and a server's restart are not taken for death", async ({ newServer: server }) => {
    server.env.RUNBOARD_LEASE = "4s";
    await server.start();
    await server.define({ job: `${FAR}max_running = 2${step("work", `echo $RUNBOARD_RUN_ID >> ran; ${gate("go")}`)}` });
    for (let n = 0; n < 3; n++) await new Agent(server, "far").start();
    const ids = [await server.trigger("job"), await server.trigger("job", { at: new Date(Date.now() + 8000) })];
    await until(() => server.read("ran"));
    await server.stop("SIGKILL");
    await sleep(5000);
    await server.start();
    await sleep(9000);
    server.write("go", "");
    for (const id of ids) expect((await server.ended(id)).outcome).toBe("success");
    expect(server.read("ran")).toBe("1\n2\n");
  });
});

test("a cancel outlives the server that took it", async ({ server }) => {
  await server.define({ job: FAR + step("work", "echo $$ > pid; echo begun; exec sleep 300") });
  const proxy = await new LossyProxy(server.url).start();
  await new Agent(server, "far", { RUNBOARD_URL: proxy.url }).start();
  const id = await server.trigger("job");
  await server.printed(id, "begun");
  proxy.isSilent = true;
  await server.post(`/runs/${id}/cancel`);
  await server.stop("SIGKILL");
  await server.start();
  proxy.isSilent = false;
  expect((await server.ended(id)).outcome).toBe("cancelled");
  expect(isAlive(Number(server.read("pid")))).toBe(false);
});

test("apply shows what changes, and its jobs run in the agent's folder", async ({ server }) => {
  const [folder, home] = ["team", "home"].map((name) => join(server.folder, name));
  for (const path of [folder, home]) mkdirSync(path);
  const apply = (...flags) => server.cli("apply", folder, ...flags);
  writeFileSync(join(folder, "job.toml"), FAR + step("work", "true"));
  writeFileSync(join(folder, "old.toml"), "nope = 1");
  expect(await apply("--yes")).toMatchObject({ code: 1, stderr: expect.stringContaining("old.toml:1:1") });
  writeFileSync(join(folder, "old.toml"), step("work", "true"));
  expect(await apply()).toMatchObject({ code: 1, stdout: expect.stringMatching(/^add job\nadd old\n/) });
  expect((await server.get("/jobs")).items).toEqual([]);
  await apply("--yes");

  rmSync(join(folder, "old.toml"));
  writeFileSync(join(folder, "job.toml"), FAR + step("work", "pwd"));
  expect((await apply("--preview")).stdout).toMatch(/change job\n.*-run = "true"\n +\+run = "pwd".*retire old/s);
  expect((await apply("--yes")).stdout).toContain('2 jobs of the set "team" changed.');
  await new Agent(server, "far", { RUNBOARD_JOBS: home }).start();
  expect(await server.log((await server.run("job")).id)).toBe(`${home}\n`);
});
