import { execFile, execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { BINARY } from "../../support/command.ts";
import { expect, step, TOKEN, test, until } from "../../support/fixtures.ts";
import { mockHttp } from "../../support/mock-http.ts";
import { newSchema } from "../../support/postgres.ts";

const ROOT = resolve(import.meta.dirname, "../../..");
const PAGES = ["README.md", "CONTRIBUTING.md", "end2end/peers/README.md"].concat(
  readdirSync(join(ROOT, "docs"), { recursive: true })
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
);
const read = (page) => readFileSync(join(ROOT, page), "utf8");
const FENCED = /^```(\w+)\n(.*?)^```/gms;
const blocks = (page, language) =>
  [...read(page).matchAll(FENCED)].filter((block) => block[1] === language).map((block) => block[2]);

/** Servers and agents are stopped once they are up, a question gets a yes, and `make` only says what it would do. */
const PRELUDE = `
runboard() {
  case $1 in
    serve) set -- "$@" --listen 127.0.0.1:0 ;;
    agent) ;;
    apply | retention) script -qec "$(printf '%q ' "$BINARY" "$@")" /dev/null <<< y; return ;;
    *) "$BINARY" "$@"; return ;;
  esac
  mkdir -p own/jobs && cd own && : > up
  RUNBOARD_DATABASE_URL=sqlite:own.db "$BINARY" "$@" > up &
  until grep -q 'sign-in\\|works for' up; do kill -0 $!; sleep 0.05; done
  kill $! && wait $! && cd ..
}
make() { command make --dry-run --directory "$ROOT" "$@" > /dev/null; }
crontab() { echo '0 3 * * * backup'; }
`;

const FILES = {
  "backup.sh": "#!/bin/sh\necho saved",
  "cleanup.sh": "#!/bin/sh",
  "etc/cron.d/app": "0 4 * * * app report",
  "task_executions.csv":
    "job_name,task_name,task_start_time,task_end_time,task_start_processing_time,task_end_processing_time,task_event_type\n" +
    "a,b,2024-03-25 12:00,2024-03-25 12:01,2024-03-25 12:02,2024-03-25 12:03,finished",
  "history.json":
    '[{"id": 1, "jobName": "c", "state": "SUCCESS", "startTime": 1594729190000, "endTime": 1594729199000}]',
  "etc/runboard/runboard.toml": 'data = "../../runboard-data"',
  "etc/runboard/jobs/.keep": "",
};

/** The names of other machines, and the folders of this one, become those of the test. */
async function localiser(server) {
  const elsewhere = (await mockHttp((_, response) => response.writeHead(503).end())).url;
  const names = {
    "https://runboard.example.com": server.url,
    "http://127.0.0.1:7700": server.url,
    "https://hooks.slack.com": elsewhere,
    "https://id.example.com": elsewhere,
    "https://USER:PASSWORD@airflow.example.com": elsewhere.replace("//", "//USER:PASSWORD@"),
    "redis://localhost:6379": elsewhere.replace("http", "redis"),
    "postgres://runboard@db/runboard": `'${newSchema()}'`,
    "RUNBOARD_TOKEN=...": `RUNBOARD_TOKEN=${TOKEN}`,
    "migrate --data /var/lib/runboard": "migrate --data stopped",
    ...Object.fromEntries(["/var/lib/", "/etc/", "/backups/"].map((folder) => [folder, server.folder + folder])),
  };
  return (text) => Object.entries(names).reduce((all, [name, ours]) => all.replaceAll(name, () => ours), text);
}

test.describe("the docs", { tag: "@sqlite" }, () => {
  for (const page of PAGES.filter((page) => blocks(page, "sh").length + blocks(page, "toml").length)) {
    test(`${page} runs as written`, async ({ server }) => {
      for (const [name, text] of Object.entries(FILES)) {
        mkdirSync(dirname(join(server.folder, name)), { recursive: true });
        writeFileSync(join(server.folder, name), text, { mode: 0o755 });
      }
      cpSync(join(ROOT, "examples"), join(server.folder, "examples"), { recursive: true });
      await server.define({ orders: step("work", "true"), billing: step("work", "true") });
      await server.cli("backup", "--out", "stopped");
      const localise = await localiser(server);
      const run = (script) => {
        expect(script.replaceAll(/#.*/g, "")).not.toMatch(/:\/\/(?![^\s/]*127\.0\.0\.1:)/);
        const env = { ...server.env, BINARY, ROOT, RUNBOARD_URL: server.url, RUNBOARD_TOKEN: TOKEN };
        const running = promisify(execFile)("bash", ["-eo", "pipefail", "-c", PRELUDE + script], {
          cwd: server.folder,
          env,
        });
        running.child.stdin.end("a long enough password\n");
        return running;
      };
      for (const text of blocks(page, "toml")) {
        const file = text.match(/^# runboard serve --config (\S+)/)?.[1];
        writeFileSync(file ? localise(file) : join(server.jobs, "example.toml"), file ? localise(text) : text);
        await run(file ? `runboard serve --config ${localise(file)}` : "runboard check jobs");
      }
      // Compose needs a container engine, and cargo would wait for the build that runs this test.
      for (const script of blocks(page, "sh").filter((script) => !/^(docker|cargo) /m.test(script))) {
        const { stdout } = await run(localise(script));
        expect(stdout, script).not.toMatch(/"status": ?[45]\d\d|not found/);
      }
    });
  }

  test("the README's job and its line of a crontab show up with their logs", async ({ server }) => {
    await server.define({ hello: blocks("README.md", "toml")[0] });
    expect(await server.log((await server.run("hello")).id)).toBe("hello\n");
    writeFileSync(join(server.folder, "backup.sh"), FILES["backup.sh"], { mode: 0o755 });
    const token = (
      await server.cli(
        ...read("README.md")
          .match(/runboard (token .*?)`/)[1]
          .split(" "),
      )
    ).stdout.trim();
    const line = blocks("README.md", "crontab")[0]
      .match(/runboard exec.*/)[0]
      .replace("runboard", BINARY);
    execFileSync("sh", ["-c", line], { env: { HOME: server.folder, RUNBOARD_URL: server.url, RUNBOARD_TOKEN: token } });
    const [run] = await until(async () =>
      [await server.runs("job=backup&status=finished")].find((runs) => runs.length),
    );
    expect(await server.log(run.id)).toBe("saved\n");
  });

  test("every command and flag that they name exists", () => {
    const help = (words) => execFileSync(BINARY, [...words, "--help"], { encoding: "utf8" });
    const named = PAGES.flatMap((page) => [
      ...read(page)
        .replaceAll(FENCED, "")
        .matchAll(/`runboard ([a-z][^`]*)`/g),
    ]);
    const listed = [...read("docs/cli.md").matchAll(/^\| `([^`]*)`/gm)];
    expect(named.length * listed.length).toBeGreaterThan(0);
    for (const [, line] of [...named, ...listed]) {
      const [first, second] = line.split(" ");
      const text = help(help([first]).includes(`\n  ${second} `) && /^[a-z]/.test(second) ? [first, second] : [first]);
      for (const flag of line.match(/--[a-z-]+/g) ?? []) expect(text, line).toContain(flag);
    }
  });

  test("every link leads to a file, and to a heading in it", () => {
    const anchors = (page) =>
      [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
        title
          .toLowerCase()
          .replaceAll(/[^\w -]/g, "")
          .replaceAll(" ", "-"),
      );
    for (const page of PAGES) {
      for (const [, path, anchor] of read(page).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]*))?\)/g)) {
        const target = path ? join(dirname(page), path) : page;
        expect(existsSync(join(ROOT, target)), `${page}: ${path}`).toBe(true);
        if (anchor) expect(anchors(target), `${page}: ${path}`).toContain(anchor);
      }
    }
  });
});
