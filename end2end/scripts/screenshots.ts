import { resolve } from "node:path";
import { chromium } from "@playwright/test";
import { Agent } from "../support/agent.ts";
import { Redis } from "../support/brokers.ts";
import { Celery } from "../support/celery.ts";
import { launchOptions } from "../support/chromium.ts";
import { type Json, Server, TOKEN } from "../support/server.ts";
import { until } from "../support/wait.ts";

const IMAGES = resolve(import.meta.dirname, "../../docs/images");
const BY_STAGE = `SELECT stage_name, round(avg(duration)) AS average_ms, count(*) AS tasks
FROM task_executions
WHERE task_event_type = 'finished' AND job_name = 'orders-load'
GROUP BY 1
ORDER BY 2 DESC`;

const [server, celery] = [new Server("sqlite"), new Celery(await new Redis().start())];
server.env.RUNBOARD_CELERY = celery.broker.url;
await server.start("demo");
const browser = await chromium.launch(launchOptions);
try {
  for (const _ of [1, 2]) await new Agent(server, "etl").start();
  const load = await server.run("orders-load", { region: "eu" });
  const failed: Json = await until(async () => {
    const run = await server.run("partner-sync");
    return run.status === "failed" && run;
  });
  const expired = (await server.get("/incidents")).items.find((incident: Json) => incident.job_count === 3);
  for (const [name, path, colorScheme] of [
    ["jobs", "/jobs", "light"],
    ["job", "/jobs/orders-load", "light"],
    ["history", `/history?job=partner-sync&run=${failed.id}`, "light"],
    ["snapshot", `/history?job=orders-load&run=${load.id}&data=parse`, "dark"],
    ["monitor", "/monitor", "light"],
    ["incident", `/incidents/${expired.id}`, "light"],
    ["clusters", "/clusters", "light"],
    ["sources", "/sources", "light"],
    ["query", `/query?sql=${encodeURIComponent(BY_STAGE)}`, "light"],
  ] as const) {
    if (name === "sources") {
      await celery.worker();
      await server.reported((await celery.send({ name: "note" }, { name: "flaky" }))[1]);
      await fetch((await server.post("/checks", { name: "backup" })).url);
    }
    const extraHTTPHeaders = { authorization: `Bearer ${TOKEN}` };
    const page = await browser.newPage({ viewport: { width: 1440, height: 760 }, colorScheme, extraHTTPHeaders });
    await page.goto(server.url + path);
    await page.waitForSelector('#feed[data-state="Live"]', { state: "attached" });
    await page.screenshot({ path: `${IMAGES}/${name}.png` });
  }
} finally {
  await browser.close();
  await server.remove();
  await celery.remove();
}
