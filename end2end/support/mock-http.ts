import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

export interface Received {
  method?: string;
  url?: string;
  headers: IncomingHttpHeaders;
  body: string;
}

export interface Mock {
  url: string;
  received: Received[];
  close: () => void;
}

/** A web server on a free loopback port that remembers what it was sent. */
export async function mockHttp(answer: (request: Received, response: ServerResponse) => void): Promise<Mock> {
  const received: Received[] = [];
  const server = createServer(async (request, response) => {
    received.push({ method: request.method, url: request.url, headers: request.headers, body: await text(request) });
    answer(received[received.length - 1], response);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const close = (): void => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, received, close };
}
