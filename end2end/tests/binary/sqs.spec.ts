import { spawn } from "node:child_process";
import { expect, step, test, until } from "../../support/fixtures.ts";
import { mockHttp } from "../../support/mock-http.ts";
import { pythonTool } from "../../support/program.ts";

// Moto tells services apart by the scope of the signature, which it does not check.
const SIGNED = "AWS4-HMAC-SHA256 Credential=test/20270101/us-east-1/sqs/aws4_request, SignedHeaders=host, Signature=0";

test("each message makes one run, and is deleted only once that is stored", async ({ newServer: server }) => {
  const moto = spawn(pythonTool("moto_server"), ["-H", "127.0.0.1", "-p", "0"]);
  try {
    let said = "";
    moto.stderr.on("data", (text) => (said += text));
    const endpoint = await until(() => said.match(/http:\/\/127\.0\.0\.1:\d+/)?.[0]);
    const send = (target, body, authorization = SIGNED) =>
      fetch(endpoint, {
        method: "POST",
        body,
        headers: { authorization, "x-amz-target": target, "content-type": "application/x-amz-json-1.0" },
      });
    const sqs = async (action, body) => (await send(`AmazonSQS.${action}`, JSON.stringify(body))).json();
    const { QueueUrl } = await sqs("CreateQueue", { QueueName: "orders", Attributes: { VisibilityTimeout: "1" } });
    const left = async () => {
      const { Attributes } = await sqs("GetQueueAttributes", { QueueUrl, AttributeNames: ["All"] });
      return Number(Attributes.ApproximateNumberOfMessages) + Number(Attributes.ApproximateNumberOfMessagesNotVisible);
    };

    // Between the two, so that the first delete can be lost.
    const runsAtDelete = [];
    const proxy = await mockHttp(async ({ headers, body }, response) => {
      const target = headers["x-amz-target"];
      if (target.includes("Delete") && runsAtDelete.push((await server.runs()).length) === 1)
        return response.writeHead(500).end();
      const answer = await send(target, body, headers.authorization).catch(() => Response.error());
      response.writeHead(answer.status || 502).end(await answer.text());
    });
    const large = `{"order": 9007199254740993, "note": "${"x".repeat(200_000)}"}`;
    for (const MessageBody of [large, "plain text"]) await sqs("SendMessage", { QueueUrl, MessageBody });
    Object.assign(server.env, { AWS_ACCESS_KEY_ID: "test", AWS_SECRET_ACCESS_KEY: "test", TOKEN: "temporary" });
    const url = proxy.url + new URL(QueueUrl).pathname;
    await (await server.start()).define({
      job: `secrets = ["TOKEN"]\nsqs = { url = "${url}", region = "us-east-1", session_token = "TOKEN" }${step("work", "true")}`,
    });

    await until(async () => (await left()) === 0);
    const runs = await server.runs();
    expect([runs.map((run) => run.trigger), runsAtDelete.slice(0, 2)]).toEqual([
      ["message", "message"],
      [2, 2],
    ]);
    expect(await Promise.all(runs.map((run) => server.text(`/runs/${run.id}/input`)))).toEqual([large, '"plain text"']);
    expect(proxy.received[0].headers["x-amz-security-token"]).toBe("temporary");
    expect(server.command.stderr).toContain("cannot take messages from SQS");
  } finally {
    moto.kill();
  }
});
