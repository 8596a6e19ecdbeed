import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort, Program } from "./program.ts";

export const BROKER_PASSWORD = "not-for-pages";

/** A real broker on a free loopback port. It can be killed, and started again on the same. */
export abstract class Broker {
  protected readonly folder = mkdtempSync(join(tmpdir(), "runboard-broker-"));
  protected programs: Program[] = [];
  protected port = 0;

  abstract get url(): string;
  protected abstract launch(): Promise<Program>;

  async start(): Promise<this> {
    this.port ||= await freePort();
    const program = await this.launch();
    this.programs.unshift(program);
    await program.listening(this.port);
    return this;
  }

  async kill(): Promise<void> {
    for (const program of this.programs.splice(0)) await program.kill();
  }

  async remove(): Promise<void> {
    await this.kill();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

export class Redis extends Broker {
  get url(): string {
    return `redis://:${BROKER_PASSWORD}@127.0.0.1:${this.port}/2`;
  }

  protected async launch(): Promise<Program> {
    const args = ["--bind", "127.0.0.1", "--port", this.port, "--requirepass", BROKER_PASSWORD, "--save", ""];
    return new Program("redis-server", args, this.folder);
  }
}

export class RabbitMq extends Broker {
  get url(): string {
    return `amqp://app:${BROKER_PASSWORD}@127.0.0.1:${this.port}//`;
  }

  protected async launch(): Promise<Program> {
    const [file, names] = [(name: string): string => join(this.folder, name), await freePort()];
    const settings = [
      `listeners.tcp.1 = 127.0.0.1:${this.port}`,
      "default_user = app",
      `default_pass = ${BROKER_PASSWORD}`,
    ];
    writeFileSync(file("rabbitmq.conf"), `${settings.join("\n")}\n`);
    writeFileSync(file("plugins"), "[].");
    // Erlang would start a name server that outlives it, on every interface.
    this.programs.push(
      await new Program("epmd", ["-address", "127.0.0.1", "-port", names], this.folder).listening(names),
    );
    return new Program(process.env.RABBITMQ_SERVER ?? "/usr/lib/rabbitmq/bin/rabbitmq-server", [], this.folder, {
      ERL_EPMD_PORT: String(names),
      RABBITMQ_NODENAME: "test@localhost",
      RABBITMQ_DIST_PORT: String(await freePort()),
      RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS:
        "-kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none",
      RABBITMQ_CONF_ENV_FILE: file("none"),
      RABBITMQ_CONFIG_FILE: file("rabbitmq.conf"),
      RABBITMQ_ENABLED_PLUGINS_FILE: file("plugins"),
      RABBITMQ_MNESIA_BASE: file("data"),
      RABBITMQ_LOG_BASE: file("log"),
    });
  }
}
