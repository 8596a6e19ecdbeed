import { execSync } from "node:child_process";
import type { LaunchOptions } from "@playwright/test";

const ON_PATH = "command -v chromium || command -v chromium-browser || command -v google-chrome";

export const launchOptions: LaunchOptions = {
  executablePath: process.env.CHROMIUM ?? execSync(ON_PATH, { encoding: "utf8" }).trim(),
  // The browser talks to the server under test, and to nothing else.
  args: ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
};
