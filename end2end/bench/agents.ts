import { Agent } from "../support/agent.ts";
import { psql } from "../support/postgres.ts";
import { mebibytes, tree } from "../support/processes.ts";
import type { Json, Server } from "../support/server.ts";
import { sleep } from "../support/wait.ts";
import { call, milliseconds, print, repeat } from "./measure.ts";
import { dispatching } from "./runner.ts";

const IDLE_AGENTS = 500;

/** The server's processes, and those of its PostgreSQL. */
function cpuTicks(server: Server): number[] {
  const postmaster = "SELECT split_part(pg_read_file('postmaster.pid'), E'\\n', 1)";
  const roots = server.env.RUNBOARD_DATABASE_URL ? [server.pid, Number(psql(postmaster))] : [server.pid];
  return roots.map((root) => tree(root).reduce((sum, process) => sum + process.cpuTicks, 0));
}

export async function agents(server: Server): Promise<void> {
  const token = (await server.cli("token", "create", "far", "--cluster", "far")).stdout;
  const start = (): Promise<Agent> => new Agent(server, "far", { RUNBOARD_TOKEN: token }).start();
  await start();
  await dispatching(server, 'cluster = "far"', ", on an agent");

  while (server.agents.length < IDLE_AGENTS) await start();
  await sleep(15_000);
  const before = cpuTicks(server);
  await sleep(60_000);
  const [own, database] = cpuTicks(server).map((ticks, index) => ((ticks - before[index]) / 60).toFixed(2));
  const live = (await server.get("/clusters")).items[0].agents.filter((agent: Json) => agent.live).length;
  print(`CPU with ${live} idle agents`, `${own}% of a core${database ? `, and ${database}% in PostgreSQL` : ""}`);
  const memory = [server.pid, Number(server.agents[1].command?.process.pid)].map((pid) => mebibytes(pid, "Pss"));
  print("Memory (PSS) of the server, and of one of those agents", `${memory.map(Math.round).join(" and ")} MiB`);
  await repeat("Server rendering: Clusters, with those", 20, () => milliseconds(() => call(server, "/clusters")));
  await dispatching(server, 'cluster = "far"', `, among ${IDLE_AGENTS} agents`);
}
