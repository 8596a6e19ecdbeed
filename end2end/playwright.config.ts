import { defineConfig } from "@playwright/test";
import { launchOptions } from "./support/chromium.ts";
import type { Options } from "./support/fixtures.ts";

export default defineConfig<Options>({
  testDir: "tests",
  fullyParallel: true,
  forbidOnly: true,
  workers: 2,
  timeout: 90_000,
  expect: { timeout: 15_000 },
  reporter: "list",
  use: { launchOptions, viewport: { width: 1440, height: 900 }, timezoneId: "UTC", actionTimeout: 15_000 },
  projects: [
    { name: "sqlite", use: { database: "sqlite" }, grepInvert: /@postgres/ },
    { name: "postgres", use: { database: "postgres" }, grepInvert: /@sqlite/ },
  ],
});
