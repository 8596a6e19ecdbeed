/** Makes the stored database that later releases must open, and notes what the API answers about it. */
import { readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { type Json, Server, step } from "../support/server.ts";

const STORED = resolve(import.meta.dirname, `../formats/${process.argv[2]}`);
const PASSWORD = "a password for the fixture";

const server = await new Server("sqlite").start();
try {
  const work = `printf 'caf\\351\\n'; echo '[{"id": 18446744073709551617}]' > "$RUNBOARD_OUTPUT"`;
  const files = { load: `queue = "night"${step("read", work)}${step("write", "echo 'ERROR disk full' >&2; exit 3")}` };
  await server.post("/apply", { name: "stored", files });
  await server.run("load", { region: "eu" });
  await server.ended((await server.post("/runs/1/restart", { from_failed_step: true })).id);
  await server.post("/jobs/load/park", { reason: "until the disk is replaced" });
  await server.trigger("load");
  const at = "2026-07-01T22:30:00Z";
  await server.post("/reports", { job: "seen", external_id: 1, status: "finished", started_at: at, log: ["done"] });
  await server.post("/incidents/1/note", { note: "ordered" });
  await server.text("/queues/night", "PATCH", { limit: 2 });
  await server.text("/people/operator", "PUT", { rights: "operator, sql", password: PASSWORD });
  await server.text("/channels/chat", "PUT", {
    kind: "slack",
    settings: { url: "https://example.com/hook" },
    rule: { jobs: "none" },
  });
  await server.text("/jobs/seen/retention", "PUT", { runs: "forever" });
  const { token } = await server.post("/tokens", { name: "reader", scope: "read" });

  const ofRuns = [1, 2, 3, 4].flatMap((id) => [`/runs/${id}`, `/runs/${id}/log`]);
  const ofData = ["/runs/1/input", "/runs/1/steps/read/snapshot", "/runs/counts", "/jobs/load/versions"];
  const answers: Record<string, Json> = {};
  for (const path of [...ofRuns, ...ofData, "/incidents/1", "/queues", "/people", "/tokens", "/channels", "/audit"]) {
    answers[path] = await server.get(path);
  }
  const backup = await server.cli("backup", "--out", "backup");
  if (backup.code) throw new Error(backup.stderr);
  writeFileSync(`${STORED}.db.gz`, gzipSync(readFileSync(join(server.folder, "backup/runboard.db")), { level: 9 }));
  writeFileSync(`${STORED}.json`, `${JSON.stringify({ token, password: PASSWORD, answers }, null, 2)}\n`);
} finally {
  await server.remove();
}
