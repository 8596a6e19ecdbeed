import { expect, TOKEN, test } from "../../support/fixtures.ts";

test.use({ expectedErrors: /status of 401/ });

test("the printed link signs in once, and the empty pages say how to add a job", async ({ server, page }) => {
  const [link] = server.command.stdout.match(/http\S+sign-in\S+/);
  await page.goto(link);
  await expect(page.getByRole("heading", { name: "No jobs yet" })).toBeVisible();
  await page.getByRole("link", { name: "History" }).click();
  await expect(page.getByRole("heading", { name: "No runs yet" })).toBeVisible();

  server.write("hello.toml", await page.locator(".first-job pre").first().innerText());
  await expect(page.locator("[data-run-id]").first()).toContainText("hello");

  await page.getByRole("button", { name: "Sign out" }).click();
  await page.goto(link);
  await expect(page.getByRole("alert")).toHaveText("That link has been used or has expired.");
});

test("a token signs in and leads on to the page that was wanted", async ({ server, page }) => {
  await page.goto(`${server.url}/history?range=7d`);
  for (const token of ["wrong", TOKEN]) {
    await page.getByLabel("API token").fill(token);
    await page.getByRole("button", { name: "Use the token" }).click();
  }
  await expect(page).toHaveURL(`${server.url}/history?range=7d`);
});

test("the demo's jobs really run, over history that is marked as generated", async ({ newServer, page, open }) => {
  const server = await newServer.start("demo");
  const real = async (job) =>
    (await server.runs(`job=${job}`)).find((run) => !run.generated && run.trigger === "manual");
  expect((await server.ended((await real("orders-load")).id)).items).toBeGreaterThan(400);
  await open("/jobs");
  await expect(page.locator('[data-job="invoice-export"]')).toContainText("Warnings");
  await expect(page.getByLabel("Demo")).toContainText("generated");
  await page.getByRole("link", { name: "History of search-reindex" }).click();
  await expect(page.locator("[data-run-id]").last()).toContainText("Generated");
});
