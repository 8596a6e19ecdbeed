import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";

function server(): string {
  const url = process.env.RUNBOARD_TEST_POSTGRES;
  if (!url) throw new Error("This needs PostgreSQL: run it through scripts/with-postgres, as `make test` does.");
  return url;
}

export function psql(sql: string, url: string = server()): string {
  return execFileSync("psql", [url, "-XAtqc", sql], { encoding: "utf8", maxBuffer: 1 << 28 }).trim();
}

/** The URL of a new, empty schema. */
export function newSchema(): string {
  const schema = `test_${randomBytes(8).toString("hex")}`;
  psql(`CREATE SCHEMA ${schema}`);
  return `${server()}?options=-csearch_path%3D${schema}`;
}
