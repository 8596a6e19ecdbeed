import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** A proxy on loopback that can lose what passes through it, without closing any connection. */
export class LossyProxy {
  /** While set, nothing gets through. */
  isSilent = false;
  /** The answer to the next request that matches is lost. The server has acted on it by then. */
  loseAnswerTo?: RegExp;
  /** How many times it has lost something. */
  losses = 0;
  url = "";
  private readonly target: string;

  constructor(target: string) {
    this.target = target;
  }

  async start(): Promise<this> {
    const listener = createServer({ noDelay: true }, (client) => this.join(client)).unref();
    await once(listener.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${(listener.address() as AddressInfo).port}`;
    return this;
  }

  private join(client: Socket): void {
    const server = connect({ port: Number(new URL(this.target).port), host: "127.0.0.1", noDelay: true });
    // Once a part is missing, the rest of a connection makes no sense.
    let [isBroken, losesAnswer] = [false, false];
    const pass = (to: Socket, data: Buffer, isLost: boolean): void => {
      isBroken ||= isLost || this.isSilent;
      if (isBroken) this.losses++;
      else to.write(data);
    };
    client.on("data", (data: Buffer) => {
      losesAnswer ||= this.loseAnswerTo?.test(data.toString()) ?? false;
      pass(server, data, false);
    });
    server.on("data", (data: Buffer) => {
      if (losesAnswer) this.loseAnswerTo = undefined;
      pass(client, data, losesAnswer);
    });
    for (const [socket, other] of [
      [client, server],
      [server, client],
    ]) {
      socket.unref().on("error", () => {});
      socket.on("close", () => other.end());
    }
  }
}
