import { parseArgs } from "node:util";
import { Server } from "../support/server.ts";
import { agents } from "./agents.ts";
import { inBrowser, leftOpen } from "./browser.ts";
import { crowd } from "./crowd.ts";
import { commandLine, exporting, idle, load, reads } from "./history.ts";
import { alerting, previewing, reporting } from "./incidents.ts";
import { monitor, queries } from "./monitor.ts";
import { running, scheduling } from "./runner.ts";
import { loadSkewed } from "./skewed.ts";
import { celery, importing, lineage } from "./sources.ts";
import { authenticating, logs, purging } from "./upkeep.ts";
import { wide } from "./wide.ts";

const { values } = parseArgs({
  options: {
    runs: { type: "string", default: "1000000" },
    postgres: { type: "boolean", default: false },
    only: { type: "string", multiple: true },
    database: { type: "string" },
    seconds: { type: "string", default: "600" },
  },
});

/** Each part starts from an empty database, unless `--database URL` names one that is kept. */
const PARTS: Record<string, (server: Server) => Promise<void>> = {
  async history(server: Server): Promise<void> {
    await load(server, Number(values.runs));
    await reads(server);
    await exporting(server, Number(values.runs));
    await commandLine(server);
    await inBrowser(server);
    await idle(server);
  },
  running,
  scheduling,
  monitor,
  queries,
  agents,
  alerting,
  reporting,
  previewing,
  celery,
  lineage,
  import: importing("started", "finished"),
  "import-endings": importing("finished"),
  authenticating,
  async wide(server: Server): Promise<void> {
    await loadSkewed(server, Number(values.runs));
    await wide(server);
  },
  async crowd(server: Server): Promise<void> {
    await loadSkewed(server, Number(values.runs));
    await crowd(server, Number(values.seconds));
  },
  logs,
  "left-open": (server: Server): Promise<void> => leftOpen(server, 60),
  purging: purging(2 * Number(values.runs)),
};

for (const name of values.only ?? Object.keys(PARTS).filter((name) => name !== "left-open")) {
  const server = new Server(values.postgres ? "postgres" : "sqlite");
  server.env.RUNBOARD_DATABASE_URL = values.database ?? server.env.RUNBOARD_DATABASE_URL;
  await server.start();
  await PARTS[name](server).finally(() => server.remove());
}
