import { isAlive, tree } from "../support/processes.ts";
import { type Json, type Server, step } from "../support/server.ts";
import { sleep, until } from "../support/wait.ts";
import { call, milliseconds, print, printRate, printSamples, repeat } from "./measure.ts";

const wallClock = (): number => performance.timeOrigin + performance.now();

async function trigger(server: Server, job: string): Promise<number> {
  return JSON.parse(await call(server, `/api/v1/jobs/${job}/runs`, "{}")).id;
}

/** `keys` go at the top of each job's file, and `where` after each measure's name. */
export async function dispatching(server: Server, keys = "", where = ""): Promise<void> {
  await server.define({
    clock: keys + step("work", "date +%s%N"),
    sleeper: keys + step("work", "echo $$; exec sleep 600"),
    noop: `max_running = 8\n${keys}${step("work", "true")}`,
  });
  await repeat(`Trigger to process${where}`, 50, async () => {
    await sleep(50);
    const before = wallClock();
    const id = await trigger(server, "clock");
    await sleep(50);
    await server.ended(id);
    return Number(await server.log(id)) / 1e6 - before;
  });
  await repeat(`Cancel to process gone${where}`, 20, async () => {
    const id = await trigger(server, "sleeper");
    const pid = Number(await until(() => server.log(id)));
    return milliseconds(async () => {
      await call(server, `/api/v1/runs/${id}/cancel`, "{}");
      while (isAlive(pid));
    });
  });
  const [clients, each] = [8, 500];
  const client = async (): Promise<void> => {
    for (let n = 0; n < each; n++) await trigger(server, "noop");
  };
  const finished = async (): Promise<number> => (await server.get("/runs/counts?job=noop")).finished;
  const target = (await finished()) + clients * each;
  const took = await milliseconds(async () => {
    await Promise.all(Array.from({ length: clients }, client));
    while ((await finished()) < target) await sleep(100);
  });
  printRate(`No-op runs, triggered by 8 clients${where}`, clients * each, took);
}

export async function running(server: Server): Promise<void> {
  await dispatching(server);
  await server.define({ loop: step("work", "true", 'for_each = "range(5000)"\nconcurrency = 8') });
  let loop = 0;
  const looping = await milliseconds(async () => {
    loop = await trigger(server, "loop");
    await until(async () => (await server.get("/runs/counts?job=loop")).finished);
  });
  printRate("Loop items, 5,000 in one run", 5000, looping);
  await repeat("Server rendering: that run", 20, () => milliseconds(() => call(server, `/history?run=${loop}`)));
  const windows = await milliseconds(async () => {
    server.write("windows.toml", `start_from = 2026-01-01\nend_at = 2026-01-02${step("work", "true")}`);
    await until(async () => (await server.get("/runs/counts?job=windows")).finished === 1440);
  });
  printRate("Windows caught up, one after another", 1440, windows);
}

/** 10,000 jobs that are not due today, and then one that is due every second. */
export async function scheduling(server: Server): Promise<void> {
  const month = ((new Date().getMonth() + 6) % 12) + 1;
  await server.stop();
  for (let n = 0; n < 10_000; n++) {
    server.write(`job-${n}.toml`, `schedule = "${n % 60} ${n % 24} ${(n % 28) + 1} ${month} *"${step("work", "true")}`);
  }
  print("First start with 10,000 job files", `${(await milliseconds(() => server.start())).toFixed(0)} ms`);
  await sleep(5000);
  const ticks = (): number => tree(server.pid).reduce((sum, process) => sum + process.cpuTicks, 0);
  const before = ticks();
  await sleep(60_000);
  print("Idle CPU with 10,000 scheduled jobs", `${((ticks() - before) / 60).toFixed(2)}% of a core`);
  await repeat("Server rendering: Jobs, with 10,000", 20, () => milliseconds(() => call(server, "/jobs")));

  server.write("tick.toml", `schedule = "* * * * * *"${step("work", "date +%s%N")}`);
  await sleep(25_000);
  const late = async (run: Json): Promise<number> =>
    Number(await server.log(run.id)) / 1e6 - Date.parse(run.scheduled_at);
  printSamples("Due time to process, among them", await Promise.all((await server.runs("status=finished")).map(late)));
}
