import { expect, step, test } from "../../support/fixtures.ts";

test("the viewer shows the input and earlier outputs, with their digits", async ({ server, page, open }) => {
  const rows = `[{"id": 9007199254740993, "note": "${"long ".repeat(40)}end"}]`;
  await server.define({
    job: step("read", `echo '${rows}' > "$RUNBOARD_OUTPUT"`) + step("later", 'echo 1 > "$RUNBOARD_OUTPUT"'),
  });
  await open(`/history?run=${(await server.run("job", { region: "eu" })).id}`);
  await page.getByRole("link", { name: "Data after read" }).click();
  const dialog = page.getByRole("dialog");
  await expect(dialog.locator(".data-section > summary")).toHaveText([/Input/, /read/]);

  await dialog.locator(".value > summary").click();
  await expect(dialog.locator(".literal")).toHaveText("9007199254740993");
  await dialog.getByRole("button", { name: "Show the whole value" }).click();
  await expect(dialog.locator(".whole-value")).toContainText("long end");
  await dialog.getByText("Input").click();
  await expect(dialog.locator(".text").first()).toHaveText("eu");
  await page.keyboard.press("Escape");
  await expect(dialog).toBeHidden();
});

const DIGITS = ["9007199254740993", "18446744073709551617", "0.12345678901234567891"];
const reported = (server, output) =>
  server.post(
    "/reports",
    `{"job": "j", "external_id": "${Math.random()}", "status": "finished", "steps": [{"name": "read", "status": "finished", "output": ${output}}]}`,
  );

test("the table, the search and a copy keep every digit", async ({ server, page, context, open }) => {
  const output = `[${DIGITS.map((id) => `{"id": ${id}, "note": "${"long ".repeat(40)}end"}`)}]`;
  await context.grantPermissions(["clipboard-read"]);
  await open(`/history?run=${(await reported(server, output)).id}&data=read`);
  await page.getByRole("link", { name: "Table" }).click();
  await expect(page.locator(".data-table .literal")).toHaveText(DIGITS);
  await page.getByRole("link", { name: "Show the whole value" }).first().click();
  await expect(page.locator(".whole-value")).toContainText("long end");
  await page.getByLabel("Search the data").fill("551617");
  await expect(page.locator(".data-table tr")).toHaveText([`[1].id${DIGITS[1]}`]);
  await page.getByRole("button", { name: "Copy", exact: true }).click();
  await expect(page.getByRole("status")).toHaveText("Copied.");
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(output);
});

test("Compare and a restart keep every digit of an input", async ({ server, page, open }) => {
  await server.define({ job: step("work", 'cat "$RUNBOARD_INPUT"') });
  const run = async (ids) => (await server.ended(await server.trigger("job", `{"input": [${ids}]}`))).id;
  const [good, id] = [await run(["9007199254740992"]), await run(DIGITS)];
  await open(`/history?run=${id}&dialog=compare&of=${good}`);
  for (const digits of [...DIGITS, "9007199254740992"]) await expect(page.locator(".diff")).toContainText(digits);
  const again = await server.ended((await server.post(`/runs/${id}/restart`)).id);
  expect(await server.log(again.id)).toContain(`[${DIGITS}]`);
});

test("large and deep data is loaded as it is opened", { tag: "@sqlite" }, async ({ server, page, open }) => {
  const rows = JSON.stringify(Array.from({ length: 200_000 }, (_, id) => ({ id })));
  for (const [output, size] of [
    [JSON.stringify("x".repeat(20 << 20)), "20.9 MB"],
    [rows, "2.6 MB"],
    ["[".repeat(10_000) + "]".repeat(10_000), "20.0 KB"],
  ]) {
    const path = `/history?run=${(await reported(server, output)).id}&data=read`;
    await open(path);
    await expect(page.getByRole("link", { name: `Download ${size}` })).toBeVisible();
    for (const view of ["", "&as=table", "&find=x"])
      expect((await (await page.request.get(server.url + path + view)).body()).length).toBeLessThan(256 << 10);
  }
  await open(`${page.url().replace(server.url, "")}&as=table&value=${".0".repeat(70)}`);
  await expect(page.locator(".whole-value")).toContainText("nested more than 64 levels deep");
});

test("not kept and cut are different messages", { tag: "@sqlite" }, async ({ server, page, open }) => {
  await server.define({
    job:
      step("private", 'echo 1 > "$RUNBOARD_OUTPUT"', "snapshot = false") +
      step("huge", 'truncate -s 65M "$RUNBOARD_OUTPUT"'),
  });
  await open(`/history?run=${(await server.run("job")).id}&data=huge`);
  await expect(page.locator(".data-note")).toHaveText([/^Not kept/, /^Cut at 64 MiB/]);
});
