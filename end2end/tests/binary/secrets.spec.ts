import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, step, TOKEN, test } from "../../support/fixtures.ts";
import { mockHttp } from "../../support/mock-http.ts";

const SECRET = 'p@ss/w0rd "x9"';
const KEY = "-----BEGIN KEY-----\nMIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC\n-----END KEY-----\n";
const TRACES = /w0rd|cEBzcy93MHJk|MIIEvQIBADAN|hkiG9w0BAQEF/;

const PRINT = `
import base64, json, os, sys, time, urllib.parse
secret = os.environ["S"]
for letter in secret:
    print(letter, end="", flush=True); time.sleep(0.01)
print("\\n" + "x" * 16378 + secret)
print(json.dumps(secret), urllib.parse.quote(secret, safe=""), base64.b64encode(secret.encode()).decode())
print(os.environ["K"], json.dumps(os.environ["K"]))
json.dump({secret: [secret, "item " + secret]}, open(os.environ["RUNBOARD_OUTPUT"], "w"))
sys.stderr.write(secret)`;

test("a secret is masked wherever a step lets it slip", async ({ newServer: server }) => {
  const api = await mockHttp(({ url }, response) => response.writeHead(500).end(`no route for ${url}`));
  const [env, goOn] = [
    'env = { S = "{{ secrets.DB }}", K = "{{ secrets.KEY }}" }',
    'on_error = "fail_run_and_continue"',
  ];
  server.env.SHOP_PASSWORD = SECRET;
  server.write("key.pem", KEY);
  server.write("print.py", PRINT);
  await (await server.start()).define({
    job: `secrets = { DB = { env = "SHOP_PASSWORD" }, KEY = { file = "key.pem" }, GONE = { env = "NOT_SET" } }
${step("print", "python3 print.py", env)}${step("env", 'env; echo "bad password $S" >&2; exit 1', `${env}\n${goOn}`)}
${step("each", "true", 'for_each = "steps.print | list"')}
[[step]]\nname = "http"\nhttp = "${api.url}/?key={{ secrets.DB }}"\n${goOn}
${step("missing", "true", 'env = { G = "{{ secrets.GONE }}" }')}`,
  });
  const run = await server.run("job");
  expect(api.received[0].url).toBe("/?key=p%40ss%2Fw0rd%20%22x9%22");
  expect([run.error, run.steps[0].snapshot, run.steps.at(-1).outcome]).toEqual([
    "bad password ***",
    "masked",
    "connector",
  ]);

  const log = await server.log(run.id);
  expect(log).toMatch(/^\*\*\*\nx{16378}\*\*\*\n"\*\*\*" \*\*\* \*\*\*\n/);
  expect(log).not.toMatch(new RegExp(`${TOKEN}|DATABASE_URL|SHOP_PASSWORD`));
  const data = join(server.folder, "runboard-data");
  const files = readdirSync(data, { recursive: true, withFileTypes: true }).filter((file) => file.isFile());
  await expect.poll(() => readdirSync(join(data, "work"))).toEqual([]);
  const stored = files
    .filter((file) => file.parentPath === data)
    .map((file) => readFileSync(join(data, file.name), "latin1"));
  const shown = [
    log,
    JSON.stringify(run),
    await server.text(`/runs/${run.id}/steps/missing/snapshot`),
    server.command.stderr,
  ];
  expect([...shown, ...stored].map((text) => text.match(TRACES)?.[0]).filter(Boolean)).toEqual([]);
});
