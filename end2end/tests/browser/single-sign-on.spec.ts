import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { expect, test } from "../../support/fixtures.ts";
import { freePort } from "../../support/program.ts";

/** A real provider, whose sign-in page lets in whoever `state.next` names. */
async function startProvider(server, state, configuration = {}) {
  const listener = createServer().unref();
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const issuer = `http://127.0.0.1:${listener.address().port}`;
  server.url = `http://127.0.0.1:${await freePort()}`;
  const provider = new Provider(issuer + (state.ending ?? ""), {
    clients: [
      {
        client_id: "runboard",
        client_secret: "client secret",
        redirect_uris: [`${server.url}/sign-in/callback`],
        ...state.client,
      },
    ],
    claims: { email: ["email"], profile: ["groups"] },
    cookies: { keys: ["cookie key"] },
    features: { devInteractions: { enabled: false } },
    ttl: Object.fromEntries(["Interaction", "Session", "Grant", "AccessToken", "IdToken"].map((kind) => [kind, 600])),
    findAccount: (_, id) => ({
      accountId: id,
      claims: () => ({ sub: id, email: `${id}@example.com`, groups: state.groups[id] }),
    }),
    ...configuration,
  });
  if (state.middleware) provider.use(state.middleware);
  const answer = provider.callback();
  listener.on("request", async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return answer(request, response);
    if (!state.next) return provider.interactionFinished(request, response, { error: "access_denied" });
    const grant = new provider.Grant({ accountId: state.next, clientId: "runboard" });
    grant.addOIDCScope("openid email profile");
    await provider.interactionFinished(request, response, {
      login: { accountId: state.next },
      consent: { grantId: await grant.save() },
    });
  });
  Object.assign(server.env, {
    RUNBOARD_OIDC_ISSUER: issuer,
    RUNBOARD_OIDC_CLIENT_SECRET: "client secret",
    RUNBOARD_OIDC_GROUP: "staff=viewer;data=operator+sql;platform=admin",
  });
  await server.start();
  return listener;
}

test.use({ expectedErrors: /status of (401|403|503)/ });

for (const [where, conformIdTokenClaims] of [
  ["the ID token", false],
  ["the user info", true],
]) {
  test(`groups in ${where} decide the role at each sign-in`, async ({ newServer: server, page, context }) => {
    // Some issuers end in a slash, which is easily left out of the setting.
    const state = { groups: { one: ["staff", "data"], two: ["guests"] }, ending: conformIdTokenClaims ? "/" : "" };
    await startProvider(server, state, { conformIdTokenClaims });
    const signIn = async (who) => {
      state.next = who;
      await context.clearCookies();
      await page.goto(`${server.url}/settings?tab=account`);
      await page.getByRole("link", { name: "Use single sign-on" }).click();
    };
    await signIn("one");
    await expect(page.getByRole("heading", { name: "one@example.com (operator, sql)" })).toBeVisible();
    state.groups.one = ["platform"];
    await signIn("one");
    await expect(page.getByRole("heading", { name: "one@example.com (admin)" })).toBeVisible();
    await signIn("two");
    await expect(page.getByRole("alert")).toContainText("group");
    await signIn(undefined);
    await expect(page.getByRole("alert")).toContainText("access_denied");
    expect((await server.get("/people")).items).toMatchObject([{ name: "one@example.com", is_external: true }]);
  });
}

test("an answer counts only in the browser that asked, and a provider that is down is named", {
  tag: "@sqlite",
}, async ({ newServer: server, page, context }) => {
  const listener = await startProvider(server, { next: "one", groups: { one: ["platform"] } });
  let address = `${server.url}/sign-in/provider`;
  while (!address.includes("/sign-in/callback")) {
    address = new URL((await page.request.get(address, { maxRedirects: 0 })).headers().location, address).href;
  }
  await context.clearCookies();
  await page.goto(address);
  await expect(page.getByRole("alert")).toContainText("expired");
  await page.request.get(`${server.url}/sign-in/provider`, { maxRedirects: 0 });
  await page.goto(address);
  await expect(page.getByRole("alert")).toContainText("expired");
  expect((await server.get("/people")).items).toEqual([]);

  listener.removeAllListeners("request").on("request", (request) => request.destroy());
  await page.getByRole("link", { name: "Use single sign-on" }).click();
  await expect(page.getByRole("alert")).toContainText("Signing in with the provider failed");
});

test("a provider may want the secret in the body, and add an audience if it names the client", {
  tag: "@sqlite",
}, async ({ newServer: server, page, context }) => {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const state = {
    next: "one",
    groups: { one: ["staff"] },
    client: { token_endpoint_auth_method: "client_secret_post" },
  };
  state.middleware = async (exchange, next) => {
    await next();
    if (!exchange.body?.id_token) return;
    const [head, claims] = exchange.body.id_token.split(".");
    const changed = { ...JSON.parse(Buffer.from(claims, "base64url")), aud: ["runboard", "project"], azp: state.azp };
    const signed = `${head}.${Buffer.from(JSON.stringify(changed)).toString("base64url")}`;
    exchange.body.id_token = `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
  };
  const jwks = { keys: [privateKey.export({ format: "jwk" })] };
  await startProvider(server, state, { jwks, clientAuthMethods: ["client_secret_post"] });
  for (const [azp, shown] of [
    ["project", "issued to another client"],
    ["runboard", "one@example.com (viewer)"],
  ]) {
    state.azp = azp;
    await context.clearCookies();
    await page.goto(`${server.url}/settings?tab=account`);
    await page.getByRole("link", { name: "Use single sign-on" }).click();
    await expect(page.locator("body")).toContainText(shown);
  }
});
