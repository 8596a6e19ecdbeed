import { copyFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Environment, freePort, Program } from "./program.ts";
import { type Json, type Server, TOKEN } from "./server.ts";

const BIN = join(process.env.AIRFLOW_TOOLS ?? "", "bin");
const LOGIN = { username: "ops", password: "p@ss/word" };

/** A real Airflow on loopback that sends its events to `server`. `airflow standalone` would listen on every interface. */
export class Airflow {
  private readonly home: string;
  private readonly programs: Program[] = [];
  private port = 0;
  private readonly server: Server;

  constructor(server: Server) {
    this.server = server;
    this.home = join(server.folder, "airflow");
  }

  /** As `--airflow` takes it. */
  get setting(): string {
    return `prod=http://ops:${encodeURIComponent(LOGIN.password)}@127.0.0.1:${this.port}`;
  }

  private run(...args: string[]): Program {
    const env: Environment = {
      PATH: `${BIN}:${process.env.PATH}`,
      AIRFLOW_HOME: this.home,
      AIRFLOW__API__HOST: "127.0.0.1",
      AIRFLOW__API__PORT: String(this.port),
      AIRFLOW__API__BASE_URL: `http://127.0.0.1:${this.port}`,
      AIRFLOW__CORE__LOAD_EXAMPLES: "false",
      AIRFLOW__CORE__PARALLELISM: "2",
      AIRFLOW__CORE__HOSTNAME_CALLABLE: "socket.gethostname",
      AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: "ops:admin",
      AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: join(this.home, "passwords.json"),
      AIRFLOW__OPENLINEAGE__NAMESPACE: "prod",
      OPENLINEAGE_URL: this.server.url,
      OPENLINEAGE_API_KEY: TOKEN,
    };
    return new Program(join(BIN, "airflow"), args, this.home, env);
  }

  async start(): Promise<void> {
    this.port = await freePort();
    mkdirSync(join(this.home, "dags"), { recursive: true });
    copyFileSync(join(import.meta.dirname, "../airflow/dags.py"), join(this.home, "dags/dags.py"));
    this.write("passwords.json", JSON.stringify({ ops: LOGIN.password }));
    await this.run("db", "migrate").finished();
    await this.run("dags", "reserialize").finished();
    this.programs.push(this.run("api-server"), this.run("scheduler", "--skip-serve-logs"));
    await this.programs[0].listening(this.port);
  }

  async call(method: string, path: string, body?: Json): Promise<Json> {
    const send = async (path: string, method: string, body: Json, token = ""): Promise<Json> => {
      const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
      const response = await fetch(`http://127.0.0.1:${this.port}${path}`, {
        method,
        headers,
        body: JSON.stringify(body),
      });
      if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
      return response.json();
    };
    return send(`/api/v2${path}`, method, body, (await send("/auth/token", "POST", LOGIN)).access_token);
  }

  /** Gives the path of its run. */
  async trigger(dag: string): Promise<string> {
    const run = await this.call("POST", `/dags/${dag}/dagRuns`, {
      logical_date: null,
      conf: { api_token: "conf-secret" },
    });
    return `/dags/${dag}/dagRuns/${encodeURIComponent(run.dag_run_id)}`;
  }

  read(name: string): string {
    return existsSync(join(this.home, name)) ? readFileSync(join(this.home, name), "utf8") : "";
  }

  write(name: string, text: string): void {
    writeFileSync(join(this.home, name), text);
  }

  async stop(): Promise<void> {
    await Promise.all(this.programs.map((program) => program.kill()));
  }
}
