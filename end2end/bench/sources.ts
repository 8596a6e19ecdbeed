import { once } from "node:events";
import { createWriteStream } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { BROKER_PASSWORD, Redis } from "../support/brokers.ts";
import { Celery } from "../support/celery.ts";
import { mebibytes } from "../support/processes.ts";
import { freePort } from "../support/program.ts";
import type { Json, Server } from "../support/server.ts";
import { sleep, until } from "../support/wait.ts";
import { call, milliseconds, print, printRate, repeat } from "./measure.ts";

const TASKS = 50_000;
const ROWS = 1_000_000;

function command(...words: string[]): string {
  return `*${words.length}\r\n${words.map((word) => `$${word.length}\r\n${word}\r\n`).join("")}`;
}

/** Three events for each task, with arguments and a result, each in a message of its own as kombu wraps it. */
function taskEvents(ids: string[]): string {
  const message = (uuid: string, n: number, type: string, fields: Json): string => {
    const event = {
      type,
      uuid,
      hostname: "one@bench",
      pid: 1,
      clock: n,
      utcoffset: 0,
      timestamp: Date.now() / 1000,
      ...fields,
    };
    const delivery_info = { exchange: "celeryev", routing_key: type.replace("-", ".") };
    const properties = { body_encoding: "base64", delivery_tag: crypto.randomUUID(), delivery_info, priority: 0 };
    const envelope = {
      body: btoa(JSON.stringify(event)),
      "content-type": "application/json",
      "content-encoding": "utf-8",
      headers: {},
      properties,
    };
    return command("PUBLISH", `/2.celeryev/${delivery_info.routing_key}`, JSON.stringify(envelope));
  };
  const task = (id: string, n: number): string[] => [
    message(id, n, "task-received", {
      name: `shop.task_${n % 20}`,
      args: `(${n}, 'eu')`,
      kwargs: "{'force': True}",
      retries: 0,
    }),
    message(id, n, "task-started", {}),
    n % 20 === 7
      ? message(id, n, "task-failed", {
          exception: "ValueError('no')",
          traceback: "  File app.py, line 1\n".repeat(20),
        })
      : message(id, n, "task-succeeded", { result: `{'rows': ${n}}`, runtime: 0.01 }),
  ];
  return ids.flatMap(task).join("");
}

/** Flower and then Runboard take the same events, which are published as fast as Redis accepts them. */
export async function celery(server: Server): Promise<void> {
  const [app, port] = [new Celery(await new Redis().start()), await freePort()];
  const ids = Array.from({ length: TASKS }, () => crypto.randomUUID());
  const events =
    command("AUTH", BROKER_PASSWORD) +
    command("CONFIG", "SET", "client-output-buffer-limit", "pubsub 0 0 0") +
    taskEvents(ids);
  const measure = async (who: string, hasAll: () => Promise<boolean>): Promise<void> => {
    const publisher = connect(Number(new URL(app.broker.url).port), "127.0.0.1").resume();
    const took = await milliseconds(async () => {
      publisher.write(events);
      while (!(await hasAll())) await sleep(100);
    });
    publisher.destroy();
    printRate(`Celery events, ${who}`, 3 * TASKS, took);
  };
  try {
    const options = ["--address=127.0.0.1", `--port=${port}`];
    const flower = await app.python("-m", "celery", "-A", "celery_app", "flower", ...options).listening(port);
    await sleep(5000);
    await measure("into Flower's memory", async () =>
      (await (await fetch(`http://127.0.0.1:${port}/task/${ids.at(-1)}`)).text()).includes("SUCCESS"),
    );
    await flower.kill();

    await server.stop();
    server.env.RUNBOARD_CELERY = app.broker.url;
    await (await server.start()).source("celery", (source) => source.state === "connected");
    await measure("onto Runboard's disk", async () => {
      const { finished, failed } = await server.get("/runs/counts");
      return finished + failed === TASKS;
    });
  } finally {
    await app.remove();
  }
}

/** A start and an end of about 2 kB each, with a parent, a window and datasets. */
function lineageEvents(runs: number): string[] {
  const facet = (fields: Json): Json => ({
    _producer: "https://example.com/producer/1.0",
    _schemaURL: "https://example.com/spec/facets/1-0-0/Facet.json",
    ...fields,
  });
  const schema = facet({ fields: Array.from({ length: 8 }, (_, n) => ({ name: `column_${n}`, type: "string" })) });
  let parent = "";
  return Array.from({ length: runs }).flatMap((_, n) => {
    const [runId, name, eventTime] = [
      crypto.randomUUID(),
      `dag_${(n >> 2) % 50}${n % 4 ? `.task_${"abcd"[n % 4]}` : ""}`,
      new Date(),
    ];
    if (n % 4 === 0) parent = runId;
    const facets = {
      nominalTime: facet({ nominalStartTime: eventTime, nominalEndTime: eventTime }),
      parent: n % 4 ? facet({ run: { runId: parent } }) : undefined,
    };
    const dataset = (more: Json): Json[] => [
      { namespace: "postgres://db:5432", name: `shop.${name}`, facets: { schema }, ...more },
    ];
    const outputs = dataset({ outputFacets: { outputStatistics: facet({ rowCount: n + 1 }) } });
    return ["START", "COMPLETE"].map((eventType) =>
      JSON.stringify({
        eventType,
        eventTime,
        run: { runId, facets },
        job: { namespace: "prod", name },
        inputs: dataset({}),
        outputs,
      }),
    );
  });
}

async function sendAll(measure: string, bodies: string[], send: (body: string) => Promise<unknown>): Promise<void> {
  const [count, waiting] = [bodies.length, bodies.values()];
  const client = async (): Promise<void> => {
    for (const body of waiting) await send(body);
  };
  printRate(measure, count, await milliseconds(() => Promise.all(Array.from({ length: 32 }, client))));
}

export async function lineage(server: Server): Promise<void> {
  await sendAll("OpenLineage events, one a request, from 32 clients", lineageEvents(20_000), (event) =>
    call(server, "/api/v1/lineage", event),
  );
  const events = lineageEvents(50_000);
  const took = await milliseconds(async () => {
    for (let n = 0; n < events.length; n += 1000)
      await call(server, "/api/v1/lineage/batch", `[${events.slice(n, n + 1000)}]`);
  });
  printRate("OpenLineage events, in batches of 1,000", events.length, took);
  const path = new URL((await server.post("/checks", { name: "check" })).url).pathname;
  await repeat("A ping", 200, () => milliseconds(() => call(server, path)));
  await sendAll("Pings, from 32 clients", Array(20_000).fill("done"), (body) => call(server, path, body));
  await repeat("Server rendering: Sources", 20, () => milliseconds(() => call(server, "/sources")));
}

/** Upsolver's rows for 50 jobs, of which one task in 50 is retried. */
async function writeExport(file: string, events: string[]): Promise<void> {
  const out = createWriteStream(file);
  out.write(
    "job_name,job_id,task_name,stage_name,cluster_name,cloud_server_name,shard,total_shards,task_start_time,task_end_time,",
  );
  out.write(
    "task_start_processing_time,task_end_processing_time,task_event_type,task_items_read,bytes_read,task_error_message\n",
  );
  const time = (at: number): string =>
    new Date(Date.UTC(2026, 0) + at * 1000).toISOString().replace("T", " ").slice(0, -1);
  for (let task = 0, rows = 0; rows < ROWS; task++) {
    const [job, at] = [task % 50, 60 * Math.floor(task / 50)];
    const id = `0b5e2f6a-7c1d-4e8f-9a3b-${String(job).padStart(12, "0")}`;
    for (const event of task % 50 === 49 ? ["failed-recoverable", ...events] : events) {
      const began = at + (event === "failed-recoverable" ? 61 : 65);
      const ending = event === "started" ? ",started,," : `${time(began + 3)},${event},${task % 9000},${task}`;
      rows++;
      if (
        !out.write(
          `job ${job},${id},${id}_load,write to target,default,i-1,1,1,${time(at)},${time(at + 60)},${time(began)},${ending},\n`,
        )
      )
        await once(out, "drain");
    }
  }
  await new Promise((closed) => out.end(closed));
}

export function importing(...events: string[]): (server: Server) => Promise<void> {
  return async (server) => {
    const file = join(server.folder, "export.csv");
    await writeExport(file, events);
    const command = server.spawn(["import", "upsolver", file]);
    const took = await milliseconds(() => until(() => command.hasExited, 600_000));
    const figures = `${(took / 1000).toFixed(1)} s; the server's peak was ${Math.round(mebibytes(server.pid, "VmHWM"))} MiB`;
    print(`Import of 1 million rows (${events.join(", ")})`, `${figures}. ${command.stdout.trim() || command.stderr}`);
  };
}
