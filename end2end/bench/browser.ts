import { type Browser, chromium, type Page } from "@playwright/test";
import { launchOptions } from "../support/chromium.ts";
import { type Server, step, TOKEN } from "../support/server.ts";
import { sleep } from "../support/wait.ts";
import { print, printSamples, repeat } from "./measure.ts";
import { skewedRun } from "./skewed.ts";

async function newPage(browser: Browser): Promise<Page> {
  const extraHTTPHeaders = { authorization: `Bearer ${TOKEN}` };
  return browser.newPage({ viewport: { width: 1440, height: 900 }, extraHTTPHeaders });
}

/** In the page: resolves, with the page's clock, in the first frame in which `selector` matches. */
const whenShown = (selector: string): string => `new Promise((done) => {
  const look = () => document.querySelector(${JSON.stringify(selector)})?.offsetHeight ? done(performance.now()) : requestAnimationFrame(look);
  look();
})`;

async function click(page: Page, link: string, shown: string): Promise<number> {
  await sleep(300);
  return page.evaluate(`(async () => {
    const began = performance.now();
    document.querySelector(${JSON.stringify(link)}).click();
    return await ${whenShown(shown)} - began;
  })()`);
}

async function open(page: Page, address: string): Promise<void> {
  await page.goto(address);
  await page.waitForSelector('#feed[data-state="Live"]');
}

export async function inBrowser(server: Server): Promise<void> {
  const browser = await chromium.launch(launchOptions);
  try {
    await firstLoad(server, browser, false);
    await firstLoad(server, browser, true);
    const page = await newPage(browser);
    const timeClick = (measure: string, from: string, link: string, shown: string): Promise<void> =>
      repeat(`Browser: ${measure}`, 10, () => open(page, server.url + from).then(() => click(page, link, shown)));
    await timeClick(
      "a filter change",
      "/history",
      'a[href$="status=failed"]',
      'a[href$="status=failed"][aria-current]',
    );
    await timeClick("a run opened", "/history", "[data-run-id] a", ".run-head");

    await server.define({ flood: step("work", "seq -f 'line %.0f of a log that passes the size cap' 1500000") });
    const { id } = await server.run("flood");
    await timeClick("the end of a log at the size cap", `/history?run=${id}&log=off`, ".log-toggle", "#line-1500000");
    await scrolling(page);
  } finally {
    await browser.close();
  }
}

/** The phone is Lighthouse's: a quarter of the speed, on 1.6 Mbit/s with 150 ms of delay. */
async function firstLoad(server: Server, browser: Browser, isPhone: boolean): Promise<void> {
  const [device, ready]: [string, number[]] = [isPhone ? "Phone" : "Browser", []];
  let bytes = 0;
  await repeat(`${device}: first row, on a cold cache`, isPhone ? 3 : 10, async () => {
    const page = await newPage(browser);
    if (isPhone) {
      const tools = await page.context().newCDPSession(page);
      const network = { offline: false, latency: 150, downloadThroughput: 200_000, uploadThroughput: 94_000 };
      await page.setViewportSize({ width: 390, height: 844 });
      await tools.send("Network.enable");
      await tools.send("Network.emulateNetworkConditions", network);
      await tools.send("Emulation.setCPUThrottlingRate", { rate: 4 });
    }
    await page.addInitScript(
      `window.firstRow = ${whenShown("[data-run-id]")}; window.ready = ${whenShown("html[data-ready]")}`,
    );
    await sleep(500);
    await open(page, `${server.url}/history`);
    await sleep(1000);
    bytes = await page.evaluate("performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize ?? 0), 0)");
    ready.push(await page.evaluate<number>("window.ready"));
    return page.evaluate<number>("window.firstRow").finally(() => page.close());
  });
  printSamples(`${device}: interactive`, ready.slice(1));
  print(`${device}: transferred on first load`, `${(bytes / 1024).toFixed(0)} KiB`);
}

/** History stays open while a run is reported each second. The memory is read after collecting garbage. */
export async function leftOpen(server: Server, minutes: number): Promise<void> {
  const browser = await chromium.launch(launchOptions);
  try {
    const page = await newPage(browser);
    const tools = await page.context().newCDPSession(page);
    await open(page, `${server.url}/history`);
    for (let second = 1; second <= minutes * 60; second++) {
      await server.post("/reports", skewedRun(second + 1, Date.now() - 25_000));
      await sleep(1000);
      if (second % (minutes * 10) > 0) continue;
      await tools.send("HeapProfiler.collectGarbage");
      const [heap, dom] = [await tools.send("Runtime.getHeapUsage"), await tools.send("Memory.getDOMCounters")];
      const figures = `${Math.round(heap.usedSize / 1024)} KiB; ${dom.nodes}; ${dom.jsEventListeners}`;
      print(`After ${second / 60} minutes: heap; nodes; listeners`, figures);
    }
  } finally {
    await browser.close();
  }
}

async function scrolling(page: Page): Promise<void> {
  await page.evaluate(
    "window.long = []; new PerformanceObserver((list) => long.push(...list.getEntries())).observe({ type: 'longtask' })",
  );
  await page.getByRole("log").hover();
  for (let turn = 0; turn < 150; turn++) await page.mouse.wheel(0, -400).then(() => sleep(30));
  const long = await page.evaluate<number[]>("long.map((task) => task.duration)");
  print("Browser: tasks over 50 ms while scrolling that log", `${long.length} (longest ${Math.max(0, ...long)} ms)`);
}
