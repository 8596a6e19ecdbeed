import { expect, gate, step, test, until } from "../../support/fixtures.ts";
import { mebibytes } from "../../support/processes.ts";

const MIB = 1 << 20;
const texts = async (server, id, query = "") => (await server.get(`/runs/${id}/log?${query}`)).items.map((l) => l.text);

test("a flood keeps its head, its tail and an exact count of the rest, in bounded memory", async ({ server }) => {
  test.setTimeout(300_000);
  const bytes = 1024 * MIB;
  const flood = `echo FIRST; yes ${"x".repeat(127)} | head -c ${bytes}; echo LAST; ${gate("never")}`;
  await server.define({ job: step("flood", flood) });
  const before = mebibytes(server.pid, "VmHWM");
  const id = await server.trigger("job");
  await until(async () => (await texts(server, id, "limit=1")).length);
  const stalled = await server.call("GET", `/runs/${id}/log.txt`);
  await until(async () => (await texts(server, id, "tail=true&limit=1"))[0] === "LAST", 240_000);
  expect(mebibytes(server.pid, "VmHWM") - before).toBeLessThan(100);
  await stalled.body.cancel();

  const log = await server.log(id);
  const [mark, dropped] = log.match(/\[runboard: ([\d,]+) bytes .*\n/);
  expect(log.length).toBeLessThan(50 * MIB);
  expect(log.length - mark.length + Number(dropped.replaceAll(",", ""))).toBe(bytes + "FIRST\nLAST\n".length);
  expect([log.slice(0, 6), log.slice(-5)]).toEqual(["FIRST\n", "LAST\n"]);
  await server.post(`/runs/${id}/cancel`);
  expect((await server.ended(id)).outcome).toBe("cancelled");
});

test("huge lines are kept, and a large output reaches the next step whole", async ({ server }) => {
  const fill = (bytes, letter) => `head -c ${bytes} /dev/zero | tr '\\0' ${letter}`;
  const both = (bytes) => `${fill(bytes, "o")}; ${fill(bytes, "E")} >&2`;
  await server.define({
    job:
      step("long", `${both(65_537)}; echo; echo >&2; ${both(20 * MIB)}`) +
      step("make", `{ printf '"'; ${fill(MIB, "d")}; printf '"'; } > "$RUNBOARD_OUTPUT"`) +
      step(
        "take",
        `python3 -c 'import json, os; print(len(json.load(open(os.environ["RUNBOARD_INPUT"]))["steps"]["make"]))'`,
      ),
  });
  const run = await server.run("job");
  expect(run.outcome).toBe("success");
  expect(await texts(server, run.id, "step=take")).toEqual(["1048576"]);
  const log = await server.log(run.id);
  expect([log.replace(/[^o]+/g, "").length, log.replace(/[^E]+/g, "").length]).toEqual([
    20 * MIB + 65_537,
    20 * MIB + 65_537,
  ]);
});

test("bad bytes show as replacement characters and download as they were", async ({ server }) => {
  const print = String.raw`printf 'caf\351 \377\376 ok\n\342\202'; sleep 0.3; printf '\254\n'`;
  await server.define({
    job: step("bytes", String.raw`${print}; printf %s '["\u0000", "\ud800"]' > "$RUNBOARD_OUTPUT"`),
  });
  const run = await server.run("job");
  expect(run).toMatchObject({ outcome: "success", items: 2 });
  expect(await texts(server, run.id)).toEqual(["caf\ufffd \ufffd\ufffd ok", "€"]);
  const raw = await (await server.call("GET", `/runs/${run.id}/log.txt`)).arrayBuffer();
  expect(Buffer.from(raw).toString("hex")).toBe("636166e920fffe206f6b0ae282ac0a");
  expect(await server.text(`/runs/${run.id}/steps/bytes/snapshot`)).toContain(String.raw`["\u0000", "\ud800"]`);
});

test("a progress bar is one line, and a search ignores colour codes", async ({ server }) => {
  const script = String.raw`printf '10%%\r50%%\r100%%\na\r\nb\r\n\033]0;title\007\033[3'; sleep 0.3; printf '1mre\033[0md\n'
seq 86400 | tr '\n' '\r'; ${gate("go")}`;
  await server.define({ job: step("bar", script) });
  const id = await server.trigger("job");
  await expect.poll(async () => (await server.get(`/runs/${id}/log`)).unfinished).toEqual(["86400"]);
  expect(await texts(server, id)).toEqual(["100%", "a", "b", "red"]);
  expect(await texts(server, id, "q=RED")).toEqual(["red"]);
});

test("counts and outputs decide between success, no data and a bad output", async ({ server }) => {
  const outputs = (text) => step("work", `printf '${text}' > "$RUNBOARD_OUTPUT"`);
  await server.define({
    lines: outputs("{}\\n{}\\n"),
    empty: outputs("[]"),
    csv: outputs("id,name"),
    silent: step("work", "true"),
    counted: step("work", "echo '::runboard items=120 rejected=2 bytes=4096'"),
  });
  expect(await server.run("lines")).toMatchObject({ outcome: "success", items: 2 });
  expect(await server.run("empty")).toMatchObject({ outcome: "no_data", items: 0 });
  expect(await server.run("csv")).toMatchObject({ outcome: "output" });
  expect(await server.run("silent")).toMatchObject({ outcome: "success", items: null });
  expect(await server.run("counted")).toMatchObject({ items: 120, rejected: 2, bytes: 4096 });
});
