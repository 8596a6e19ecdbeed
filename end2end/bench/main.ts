import { parseArgs } from "node:util";
import { Server } from "../support/server.ts";
import { agents } from "./agents.ts";
import { inBrowser } from "./browser.ts";
import { commandLine, exporting, idle, load, reads } from "./history.ts";
import { alerting, previewing, reporting } from "./incidents.ts";
import { monitor, queries } from "./monitor.ts";
import { running, scheduling } from "./runner.ts";
import { celery, importing, lineage } from "./sources.ts";

import { authenticating, purging } from "./upkeep.ts";

const { values } = parseArgs({
  options: {
    runs: { type: "string", default: "1000000" },
    postgres: { type: "boolean", default: false },
    only: { type: "string", multiple: true },
  },
});

/** Each part starts from an empty database. */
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
  purging: purging(2 * Number(values.runs)),
};

for (const name of values.only ?? Object.keys(PARTS)) {
  const server = await new Server(values.postgres ? "postgres" : "sqlite").start();
  await PARTS[name](server).finally(() => server.remove());
}
