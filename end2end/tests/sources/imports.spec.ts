import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { expect, step, test, until } from "../../support/fixtures.ts";
import { NO_SAMPLES, SAMPLES } from "../../support/samples.ts";

const HEADER =
  "job_name,task_name,stage_name,shard,total_shards,task_start_time,task_end_time,task_start_processing_time,task_end_processing_time,task_event_type,task_items_read,task_error_message".split(
    ",",
  );
const at = (minute) => (minute === undefined ? "" : `2024-03-25 12:${String(minute).padStart(2, "0")}:00.000`);
const row = (shard, event, started, ended, items = "", error = "") => {
  return [
    "orders",
    "j1_load",
    "write to target",
    shard,
    2,
    at(0),
    at(1),
    at(started),
    at(ended),
    event,
    items,
    error,
  ].map(String);
};
const ROWS = [
  row(0, "started", 2),
  row(0, "failed-recoverable", 2, 3, "", 'timeout; "again",\nlater'),
  row(0, "started", 4),
  row(0, "heartbeat", 4, undefined, 600),
  row(0, "finished", 4, 10, 1200),
  row(1, "started", 2),
  row(1, "failed", 2, 5, "", "Zugriff für café verweigert"),
];
const csv = (rows, separator = ",") =>
  rows.map((cells) => cells.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(separator)).join("\n");
const CLEAN = csv([HEADER, ...ROWS]);

function save(server, name, content) {
  writeFileSync(join(server.folder, name), content);
  return join(server.folder, name);
}

const load = (server, format, content, ...more) =>
  server.cli("import", format, save(server, "upload", content), ...more);
const EVENTS = `SELECT shard, total_shards, task_event_type, stage_name, task_start_time, task_start_processing_time, duration, task_items_read,
  task_error_message, partition_date_str FROM task_executions WHERE job_name = 'orders' ORDER BY 1, 6, 3`;

test("an Upsolver export gives the same runs however it was saved, and nothing twice", async ({ server }) => {
  await server.define({ follower: `after = "orders"${step("work", "true")}` });
  expect((await load(server, "upsolver", CLEAN, "--preview")).stderr).toContain("2 runs in 7 rows");
  expect(await server.runs()).toEqual([]);
  expect(await load(server, "upsolver", csv([HEADER, ...ROWS.slice(0, 2)]))).toMatchObject({
    code: 0,
    stdout: "Added 1 run.\n",
  });
  expect((await load(server, "upsolver", CLEAN)).stdout).toContain("Added 1 run. 1 of");
  const [runs, events] = [await server.runs(), await server.sql(EVENTS)];
  expect(runs).toMatchObject([
    {
      job: "orders",
      outcome: "success",
      items: 1200,
      shard: 0,
      window_start: "2024-03-25T12:00:00Z",
      wait_ms: 60_000,
      exec_ms: 480_000,
    },
    { outcome: "error", error: "Zugriff für café verweigert" },
  ]);
  expect(events.map((event) => event[2])).toEqual([
    "failed-recoverable",
    "started",
    "finished",
    "started",
    "failed",
    "started",
  ]);
  expect(new Set(events.map((event) => event[9]))).toEqual(new Set(["2024-03-25"]));

  const dated = (spell) => ROWS.map((cells) => cells.map((cell) => cell.replace(/2024-03-25 12:(..):00.000/, spell)));
  const objects = ROWS.map((cells) =>
    Object.fromEntries(cells.map((cell, n) => [HEADER[n], /^\d+$/.test(cell) ? Number(cell) : cell || null])),
  );
  const titled = HEADER.map((name) => name.replaceAll("_", " ").toUpperCase());
  for (const [name, content] of Object.entries({
    excel: `\ufeffsep=;\r\nTasks, March\r\n;;\r\n${csv([titled], ";")}\r\n\r\n${csv(dated("25.03.2024 12:$1"), ";")}\r\n;;;\r\n`,
    utf16: Buffer.from(`\ufeff${csv([HEADER, ...dated("3/25/24 12:$1 PM")], "\t")}`, "utf16le"),
    zoned: csv([HEADER, ...dated("2024-03-25 13:$1:00.000000000000 Europe/Berlin").reverse()]),
    twice: `${CLEAN}\n${CLEAN.replace("finished", "FINISHED")}`,
    lines: objects.map((object) => JSON.stringify(object)).join("\r\n\r\n"),
    array: JSON.stringify(objects, null, 2),
  })) {
    await server.text("/jobs/orders", "DELETE");
    await until(async () => (await server.get("/jobs")).items.length === 1);
    expect(await load(server, "upsolver", content), name).toMatchObject({ code: 0, stdout: "Added 2 runs.\n" });
    expect(await server.sql(EVENTS), name).toEqual(events);
  }
  expect(await server.runs("job=follower")).toEqual([]);
});

test("exports that each hold some of a task's attempts add up, in any order", async ({ server }) => {
  const parts = [
    [row(0, "failed-recoverable", 2, 3, 1), row(0, "failed", 4, 5, 99, "no")],
    [row(0, "finished", 6, 7, 9)],
  ];
  for (const files of [parts, parts.toReversed(), [parts.flat().toReversed(), parts[1]]]) {
    for (const rows of files) await load(server, "upsolver", csv([HEADER, ...rows]));
    expect(await server.runs()).toMatchObject([{ outcome: "success", items: 9, error: null, exec_ms: 300_000 }]);
    const endings = (await server.sql(EVENTS)).filter((event) => event[2] !== "started");
    expect(endings.map((event) => `${event[2]} ${event[7]}`)).toEqual([
      "failed-recoverable 1",
      "failed-recoverable 99",
      "finished 9",
    ]);
    await server.text("/jobs/orders", "DELETE");
    await until(async () => (await server.get("/jobs")).items.length === 0);
  }
});

test("what cannot be read is named by its line or its cause", async ({ server }) => {
  const bad = [HEADER, ROWS[1], row(3, "exploded", 1), ROWS[6].slice(0, 4), row(4, "finished", 1, 2, "many")];
  for (const lineBreak of ["\n", "\r\n"]) {
    const partly = await load(
      server,
      "upsolver",
      `Title\n${csv(bad).replace('\n"orders","j1_load","write to target","3"', "\n$&")}\n`.replaceAll("\n", lineBreak),
    );
    expect(partly.stderr).toMatch(/Line 6: task_event_type.*\n.*Line 7: it has 4 values.*\n.*Line 8: task_items_read/);
    expect([partly.code, (await server.runs()).length]).toEqual([1, 1]);
  }
  for (const [format, content, cause] of [
    ["upsolver", CLEAN.replaceAll("2024-03-25", "03/04/2024"), /day or the month first/],
    ["upsolver", csv(ROWS), /No header row/],
    ["upsolver", CLEAN.replace("task_name", "name"), /no column task_name/],
    ["upsolver", "PK\x03\x04", /workbook/],
    ["upsolver", `${CLEAN}\n"${"x".repeat(20 << 20)}`, /quote is not closed/],
    ["upsolver", `${CLEAN.slice(0, -1)}\nmore rows`, /quote is not closed/],
    ["upsolver", "", /empty/],
    ["matillion", CLEAN, /not JSON/],
    ["matillion", '[{"id": 1,', /cannot be read/],
    ["matillion", '{"success": false, "msg": "Bad credentials", "id": -1}', /Bad credentials/],
  ]) {
    expect(await load(server, format, content)).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });
  }
});

test("Matillion's history is uploaded with a preview, and keeps its tree of steps", async ({ server, open, page }) => {
  const times = (from, to) => ({ startTime: 1594729190000 + from, endTime: 1594729190000 + to });
  const task = (taskID, parentID, componentName, more = {}) => ({
    taskID,
    parentID,
    componentName,
    state: "SUCCESS",
    rowCount: -1,
    ...times(taskID, 9),
    ...more,
  });
  const tasks = [
    task(3, 1, "Load", { state: "FAILED", message: "No such table" }),
    task(1, -1, "Loop"),
    task(2, 1, "Load", { rowCount: 40 }),
  ];
  const run = {
    id: 9,
    jobName: "Nightly",
    groupName: "G",
    projectName: "P",
    state: "FAILED",
    message: "Loop failed",
    rowCount: 0,
    enqueuedTime: 1594729189000,
    ...times(0, 10),
    tasks,
  };
  await open("/sources");
  await page.getByRole("link", { name: "Import a file…" }).click();
  await page.getByLabel("One user's crontab").check();
  await page
    .getByLabel("File", { exact: true })
    .setInputFiles(save(server, "history.json", `\ufeff${JSON.stringify([run, { id: 10 }], null, 2)}`));
  await page.getByRole("button", { name: "Show a preview" }).click();
  // The file stays chosen after a refusal.
  await expect(page.getByRole("status")).toContainText("whose crontab");
  await page.getByLabel("Matillion task history").check();
  await page.getByRole("button", { name: "Show a preview" }).click();
  await expect(page.getByRole("dialog")).toContainText(/1 run in 2 rows.*Nightly.*Entry 2/);
  expect(await server.runs()).toEqual([]);
  await page.getByRole("button", { name: "Import", exact: true }).click();
  await expect(page.getByRole("dialog")).toContainText("Added 1 run.");
  expect(await server.reported("9")).toMatchObject({
    job: "Nightly",
    outcome: "error",
    items: 40,
    wait_ms: 1000,
    steps: [
      { name: "Loop", items: null },
      { name: "Loop/Load", parent: "Loop", items: 40 },
      { parent: "Loop", error: "No such table" },
    ],
  });
  expect((await load(server, "matillion", `[\n${JSON.stringify({ ...run, id: "9.0" })}\n]`)).stdout).toContain(
    "Added 0 runs.",
  );
});

test("a crontab's jobs arrive paused, do what cron did, and run as no other user", async ({ server, open, page }) => {
  const lines = [
    'GREETING = "{{ hello }} $HOME"',
    "SHELL=/bin/bash",
    `* * * * * ${userInfo().username} cat; echo "it's $GREETING" \\%d $PWD \${BASH_VERSION:+bash}%one%two`,
    "* * * * * someone-else touch ran",
    "0 42 * * * root broken",
  ];
  await open("/sources?dialog=upload");
  await page.getByLabel("A system crontab").check();
  await page.getByLabel("The zone").fill("Europe/Berlin");
  await page.getByLabel("File", { exact: true }).setInputFiles(save(server, "crontab", lines.join("\r\n")));
  await page.getByRole("button", { name: "Show a preview" }).click();
  await expect(page.getByRole("dialog")).toContainText(/2 job files.*only as someone-else.*Line 5/);
  await page.getByRole("button", { name: "Import", exact: true }).click();
  const jobs = await until(async () => (await server.get("/jobs")).items.length === 2 && server.get("/jobs"));
  expect(jobs.items).toMatchObject([
    { name: "cat", status: "paused" },
    { name: "touch-ran", status: "paused" },
  ]);
  expect([await server.runs(), server.read("cat.toml")]).toEqual([
    [],
    expect.stringContaining('zone = "Europe/Berlin"'),
  ]);

  for (const { name } of jobs.items) await server.post(`/jobs/${name}/resume`);
  expect(await server.log((await server.run("cat")).id)).toBe(
    `one\ntwo\nit's {{ hello }} $HOME %d ${server.folder} bash\n`,
  );
  expect(await server.run("touch-ran")).toMatchObject({
    outcome: "error",
    error: expect.stringContaining("cron ran this as someone-else"),
  });
  const again = await server.cli("import", "crontab", "crontab", "--system", "--out", "jobs");
  expect([again.code, again.stdout, readdirSync(server.jobs).length]).toEqual([
    1,
    expect.stringContaining("Added 0"),
    2,
  ]);
  server.write("cat.toml", `priority = 1\n${server.read("cat.toml")}`);
  await until(async () => (await server.get("/jobs/cat")).version === 2);
  expect((await server.get("/jobs/cat")).holds).toEqual([]);
});

test("the sample crontabs and Matillion run import", { tag: "@sqlite" }, async ({ server }) => {
  test.skip(!SAMPLES, NO_SAMPLES);
  const files = readdirSync(join(SAMPLES, "crontab"));
  expect(files.length).toBeGreaterThan(3);
  for (const file of files) {
    const path = join(SAMPLES, "crontab", file);
    const lines = readFileSync(path, "utf8")
      .split("\n")
      .filter((line) => /^[\d*@]/.test(line));
    const { stderr } = await server.cli(
      "import",
      "crontab",
      path,
      "--out",
      file,
      ...(file.includes(".system") ? ["--system"] : []),
    );
    const wrong = lines.filter((line) => line.startsWith("0 42 "));
    expect([readdirSync(join(server.folder, file)).length, stderr.match(/^ {2}Line /gm)?.length ?? 0], stderr).toEqual([
      lines.length - wrong.length,
      wrong.length,
    ]);
    expect((await server.cli("check", file)).code).toBe(0);
  }
  await server.cli("import", "matillion", join(SAMPLES, "matillion/task-detail.json"));
  expect(await server.reported("12345")).toMatchObject({
    outcome: "success",
    exec_ms: 10_069,
    items: null,
    steps: [{ name: "Start 0" }],
  });
});
