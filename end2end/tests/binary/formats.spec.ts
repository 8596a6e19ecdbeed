import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "../../support/fixtures.ts";

const FORMATS = resolve(import.meta.dirname, "../../formats");

for (const file of readdirSync(FORMATS).filter((name) => name.endsWith(".db.gz"))) {
  test(`the stored database ${file} opens whole, and work goes on in it`, async ({ newServer: server, database }) => {
    const { token, password, answers } = JSON.parse(readFileSync(join(FORMATS, file.replace("db.gz", "json"))));
    mkdirSync(join(server.folder, "runboard-data"));
    writeFileSync(join(server.folder, "runboard-data/runboard.db"), gunzipSync(readFileSync(join(FORMATS, file))));
    if (database === "postgres") {
      const moved = server.spawn(["migrate", "--to", server.env.RUNBOARD_DATABASE_URL], {
        RUNBOARD_DATABASE_URL: undefined,
      });
      expect(await moved.exit).toMatchObject({ code: 0 });
    }
    await server.start();
    for (const [path, answer] of Object.entries(answers))
      expect.soft(await server.get(path), path).toMatchObject(answer);
    expect(await server.text("/runs/1/steps/read/output")).toContain("18446744073709551617");
    expect((await server.call("GET", "/jobs", undefined, { authorization: `Bearer ${token}` })).status).toBe(200);
    expect(await server.signIn({ name: "operator", password })).not.toBe("");
    await server.post("/jobs/load/unpark");
    expect(await server.ended(3)).toMatchObject({ status: "failed", error: "ERROR disk full" });
  });
}
