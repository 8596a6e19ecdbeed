import { type Mock, mockHttp } from "./mock-http.ts";
import type { Json, Server } from "./server.ts";
import { until } from "./wait.ts";

export interface Hook extends Mock {
  /** The message of that number, from 1, once it has come. */
  message: (number: number) => Promise<Json>;
}

export async function addChannel(server: Server, name: string, channel: object): Promise<Json> {
  return JSON.parse(await server.text(`/channels/${name}`, "PUT", channel));
}

/** A webhook channel that takes all. */
export async function hook(server: Server, rule: object = {}): Promise<Hook> {
  const mock = await mockHttp((_, response) => response.end());
  await addChannel(server, "hook", { kind: "webhook", settings: { url: mock.url }, rule });
  return { ...mock, message: async (number) => JSON.parse((await until(() => mock.received[number - 1])).body) };
}
