import { test as base, expect, type Page } from "@playwright/test";
import { type Database, Server, TOKEN } from "./server.ts";

export interface Options {
  database: Database;
  /** Console errors that a test sets out to cause. Any other fails it. */
  expectedErrors: RegExp | undefined;
}

interface Fixtures {
  /** Not started yet. */
  newServer: Server;
  server: Server;
  /** A second server on the first one's PostgreSQL database, with no agent of its own. */
  otherServer: Server;
  /** Opens a page as a signed-in admin, and waits until its script runs. */
  open: (path: string, page?: Page) => Promise<void>;
}

export const test = base.extend<Options & Fixtures>({
  database: ["sqlite", { option: true }],
  expectedErrors: [undefined, { option: true }],

  newServer: async ({ database }, use) => {
    const server = new Server(database);
    await use(server);
    await server.remove();
    expect(server.command?.stderr ?? "").not.toMatch(/panicked| ERROR /);
  },

  server: async ({ newServer }, use) => use(await newServer.start()),

  otherServer: async ({ server }, use) => {
    const other = new Server("sqlite");
    Object.assign(other.env, { RUNBOARD_DATABASE_URL: server.env.RUNBOARD_DATABASE_URL, RUNBOARD_SLOTS: "0" });
    await use(await other.start());
    await other.remove();
  },

  // It asks for the server so that it closes first, and so never sees the server go.
  context: async ({ context, expectedErrors, newServer: _ }, use) => {
    const errors: string[] = [];
    context.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    context.on("weberror", (error) => errors.push(String(error.error())));
    await use(context);
    await Promise.all(context.pages().map((page) => page.close()));
    expect(errors.filter((error) => !expectedErrors?.test(error))).toEqual([]);
  },

  open: async ({ page: first, newServer, javaScriptEnabled }, use) => {
    let signedIn = false;
    await use(async (path, page = first) => {
      if (!signedIn) await page.request.post(`${newServer.url}/sign-in`, { form: { token: TOKEN }, maxRedirects: 0 });
      signedIn = true;
      await page.goto(newServer.url + path);
      if (javaScriptEnabled) await page.waitForSelector("html[data-ready]");
    });
  },
});

export { ago, gate, step, TOKEN } from "./server.ts";
export { sleep, until } from "./wait.ts";
export { expect };
