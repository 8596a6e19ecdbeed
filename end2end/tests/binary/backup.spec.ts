import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, step, test, until } from "../../support/fixtures.ts";
import { newSchema, psql } from "../../support/postgres.ts";
import { Program } from "../../support/program.ts";

test("a backup made while reports arrive restores to one moment", async ({ server, database }) => {
  await server.define({
    job: step("work", `printf 'caf\\351\\n'; echo '[{"id": 18446744073709551617}]' > "$RUNBOARD_OUTPUT"`),
  });
  const { id } = await server.run("job");
  await server.text("/people/boss", "PUT", { rights: "admin", password: "a long enough password" });
  const kept = () =>
    Promise.all(
      [`/runs/${id}`, `/runs/${id}/log.txt`, `/runs/${id}/steps/work/snapshot`, "/people"].map((path) =>
        server.text(path),
      ),
    );
  const before = await kept();
  let [sent, isDone] = [0, false];
  const reporting = (async () => {
    for (; !isDone; sent += 10) {
      await server.post(
        "/reports",
        Array.from({ length: 10 }, (_, n) => ({ job: "busy", external_id: sent + n, status: "finished", log: ["x"] })),
      );
    }
  })();
  const acknowledged = await until(() => sent > 200 && sent);
  const out = join(server.folder, "backup");
  expect(await server.cli("backup", "--out", out)).toMatchObject({ code: 0, stderr: "" });
  isDone = true;
  await reporting;
  expect([readdirSync(out), statSync(join(out, "runboard.db")).mode & 0o077]).toEqual([["runboard.db"], 0]);
  expect((await server.cli("backup", "--out", out)).stderr).toContain("has a database in it already");

  await server.stop();
  rmSync(join(server.folder, "runboard-data"), { recursive: true });
  Object.assign(server.env, { RUNBOARD_DATA: out, RUNBOARD_DATABASE_URL: undefined });
  if (database === "postgres") {
    const target = newSchema();
    expect((await server.cli("migrate", "--to", target)).code).toBe(0);
    server.env.RUNBOARD_DATABASE_URL = target;
  }
  await server.start();
  expect(await kept()).toEqual(before);
  const [[runs, last]] = await server.sql(
    "SELECT count(*), max(CAST(external_id AS BIGINT)) FROM runs WHERE job = 'busy'",
  );
  expect([runs >= acknowledged, runs % 10, last]).toEqual([true, 0, runs - 1]);
  expect((await server.get("/runs/counts?job=busy")).finished).toBe(runs);
  expect((await server.run("job")).outcome).toBe("success");
});

test("a backup is not opened beside the WAL of the database that it replaced", { tag: "@sqlite" }, async ({
  server,
}) => {
  const report = (id) => server.post("/reports", { job: "job", external_id: id, status: "finished" });
  await report(1);
  await server.cli("backup", "--out", "backup");
  await report(2);
  await server.stop("SIGKILL");
  const file = join(server.folder, "runboard-data/runboard.db");
  copyFileSync(join(server.folder, "backup/runboard.db"), file);
  await expect(server.start()).rejects.toThrow(/runboard.db-wal is of the database that it replaced/);
  rmSync(`${file}-wal`);
  expect(await (await server.start()).runs()).toHaveLength(1);
});

test("in a folder that others may read, they can read no data", { tag: "@sqlite" }, async ({ newServer }) => {
  const data = join(newServer.folder, "runboard-data");
  mkdirSync(data, { mode: 0o755 });
  await newServer.start();
  const open = readdirSync(data).filter((name) => statSync(join(data, name)).mode & 0o077);
  expect(open.sort()).toEqual(["agent-name", "runboard.db-reserve"]);
});

test("a database from a newer release is refused, untouched", async ({ server, database }) => {
  await server.post("/reports", { job: "job", external_id: 1, status: "finished" });
  await server.stop();
  const newer =
    "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) SELECT 999, 'newer', success, checksum, 0 FROM _sqlx_migrations WHERE version = 1";
  const [file, url] = [join(server.folder, "runboard-data/runboard.db"), server.env.RUNBOARD_DATABASE_URL];
  const edit =
    "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute(sys.argv[2]); db.commit(); db.close()";
  if (database === "postgres") psql(newer, url);
  else await new Program("python3", ["-c", edit, file, newer], server.folder).finished();
  const tables =
    "SELECT query_to_xml('SELECT xmin, * FROM ' || tablename, true, false, '') FROM pg_tables WHERE schemaname = current_schema()";
  const content = () => (database === "postgres" ? psql(tables, url) : readFileSync(file, "base64"));
  const before = content();
  for (const command of [["serve", "--listen", "127.0.0.1:0"], ["link"], ["user", "list"]]) {
    expect(await server.cli(...command)).toMatchObject({ code: 1, stderr: expect.stringContaining("newer release") });
  }
  expect(content() === before).toBe(true);
});
