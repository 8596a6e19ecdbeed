import { type Browser, chromium, type Page } from "@playwright/test";
import { launchOptions } from "../support/chromium.ts";
import { type Server, step, TOKEN } from "../support/server.ts";
import { sleep } from "../support/wait.ts";
import { print, repeat } from "./measure.ts";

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
    await firstLoad(server, browser);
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

async function firstLoad(server: Server, browser: Browser): Promise<void> {
  let bytes = 0;
  await repeat("Browser: first row, on a cold cache", 10, async () => {
    const page = await newPage(browser);
    await page.addInitScript(`window.firstRow = ${whenShown("[data-run-id]")}`);
    await sleep(500);
    await open(page, `${server.url}/history`);
    await sleep(1000);
    bytes = await page.evaluate("performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize ?? 0), 0)");
    return page.evaluate<number>("window.firstRow").finally(() => page.close());
  });
  print("Browser: transferred on first load", `${(bytes / 1024).toFixed(0)} KiB`);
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
