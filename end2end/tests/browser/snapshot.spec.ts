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
