import { readFileSync } from "node:fs";
import { expect, step, test, until } from "../../support/fixtures.ts";

const PASSWORD = "correct horse battery";

async function signIn(page, name, password = PASSWORD) {
  await page.getByLabel("Name").fill(name);
  await page.getByLabel("Password").fill(password);
  await page.getByRole("button", { name: "Sign in" }).click();
}

function withPassword(server, args, password) {
  const command = server.spawn(["user", ...args]);
  command.process.stdin.end(`${password}\n`);
  return command.exit;
}

test.use({ expectedErrors: /status of (401|403|429)/ });

test("an admin adds people, who can do what their role allows, and the audit log says who did what", async ({
  server,
  page,
  open,
  browser,
}) => {
  await server.define({ job: step("work", 'echo \'["private"]\' > "$RUNBOARD_OUTPUT"; false') });
  await server.run("job");
  await open("/settings");
  await page.getByRole("link", { name: "Add someone…" }).click();
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Name").fill("=Night@Example.com");
  await dialog.getByLabel("Password").fill(PASSWORD);
  await dialog.getByRole("button", { name: "Add" }).click();
  const row = page.locator("[id^=person-]");
  await expect(row).toContainText("viewer");

  const theirs = await browser.newPage();
  await theirs.goto(`${server.url}/history?run=1`);
  await signIn(theirs, "=night@example.com", "not the password");
  await expect(theirs.getByRole("alert")).toHaveText("That name or password is wrong.");
  await signIn(theirs, " =NIGHT@example.com");
  const restart = theirs.locator(".run-head").getByRole("button", { name: "Restart", exact: true });
  await expect(restart).toBeDisabled();

  await row.getByRole("link", { name: "Change…" }).click();
  await dialog.getByLabel("Operator").check();
  await dialog.getByRole("button", { name: "Save" }).click();
  await expect(row).toContainText("operator");
  await theirs.reload();
  await restart.click();
  await expect(theirs).toHaveURL(/run=2/);

  await row.getByRole("link", { name: "Remove…" }).click();
  await dialog.getByRole("button", { name: "Remove" }).click();
  await expect(row).toHaveCount(0);
  // The page may be leaving by itself at that moment.
  await expect(() => theirs.reload()).toPass();
  await expect(theirs.getByRole("button", { name: "Sign in" })).toBeVisible();
  await theirs.close();

  await page.getByRole("link", { name: "Audit log" }).click();
  await page.getByLabel("Who").fill("NIGHT");
  await page.getByLabel("Action", { exact: true }).fill("run.");
  await page.getByRole("button", { name: "Filter" }).click();
  await expect(page.locator("[id^=entry-]")).toHaveText([/=night@example.com\s*run.restart\s*run 1/]);
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Export as CSV" }).click();
  const lines = readFileSync(await (await download).path(), "utf8")
    .trim()
    .split("\n");
  expect(lines.slice(1)).toEqual([expect.stringContaining(",'=night@example.com,run.restart,run 1,")]);
  expect(await server.text("/audit/export?format=json")).not.toContain(PASSWORD);
});

test("a token is shown once, does only what its scope says, and ends when revoked or expired", async ({
  server,
  page,
  open,
}) => {
  await open("/settings?tab=tokens&dialog=add");
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Name").fill("cron");
  await dialog.getByLabel("Report runs").check();
  await dialog.getByLabel("Expires").fill("90d");
  await dialog.getByRole("button", { name: "Make the token" }).click();
  const token = await page.locator("#secret").innerText();
  await page.reload();
  expect(await page.content()).not.toContain(token);

  expect(await server.spawn(["exec", "--job", "backup", "--", "true"], { RUNBOARD_TOKEN: token }).exit).toMatchObject({
    code: 0,
    stderr: "",
  });
  expect((await server.runs()).map((run) => run.outcome)).toEqual(["success"]);
  const status = async (token) =>
    (await server.call("GET", "/runs", undefined, { authorization: `Bearer ${token}` })).status;
  expect(await status(token)).toBe(403);
  await page.getByRole("link", { name: "Revoke…" }).click();
  await dialog.getByRole("button", { name: "Revoke" }).click();
  await expect(page.locator("#token-cron")).toHaveCount(0);
  expect(await status(token)).toBe(401);

  const brief = (await server.cli("token", "create", "brief", "--scope", "read", "--expires", "4s")).stdout.trim();
  expect(await status(brief)).toBe(200);
  await until(async () => (await status(brief)) === 401);
  await page.reload();
  await expect(page.locator("#token-brief")).toContainText("(expired)");
});

test("guessing is slowed, and an admin who is locked out gets back in from the command line", async ({
  server,
  page,
}) => {
  expect((await withPassword(server, ["add", "boss", "--role", "admin"], "short")).stderr).toContain("12");
  expect((await withPassword(server, ["add", "boss", "--role", "admin"], "a forgotten password")).code).toBe(0);
  await server.stop();
  await server.start();
  expect(server.command.stdout).not.toContain("token=");
  await page.goto(`${server.url}/settings?tab=account`);
  await until(async () => {
    await Promise.all([1, 2, 3, 4].map(() => server.signIn({ name: "nobody", password: "a guess" })));
    await signIn(page, "nobody", "a guess");
    return /too many/i.test(await page.getByRole("alert").innerText());
  });

  await withPassword(server, ["password", "boss"], PASSWORD);
  await signIn(page, "boss");
  await page.getByRole("link", { name: "Change your password…" }).click();
  await page.getByLabel("Present password").fill(PASSWORD);
  await page.getByLabel("New password").fill("yet another password");
  await page.getByRole("button", { name: "Change it" }).click();
  await signIn(page, "boss", "yet another password");
  await expect(page.getByRole("heading", { name: "boss (admin)" })).toBeVisible();
  expect(await server.signIn({ name: "boss", password: PASSWORD })).toBe("");
});
