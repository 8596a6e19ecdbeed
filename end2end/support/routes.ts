import { readdirSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Server } from "./server.ts";

const ROOT = resolve(import.meta.dirname, "../..");

function source(path: string): string {
  return readFileSync(resolve(ROOT, path), "utf8");
}

/** axum cannot list its routes, so those outside the OpenAPI document are read from where they are declared. */
function declared(path: string, prefix = ""): string[] {
  const links = source("app/src/links.rs");
  return source(path)
    .split(".route(")
    .slice(1)
    .flatMap((text) => {
      const [, literal, constant] = text.match(/^\s*(?:"([^"]+)"|app::links::(\w+))/) ?? [];
      const address = literal ?? links.match(new RegExp(`const ${constant}: &str = "(.+)"`))?.[1];
      const methods = [...text.matchAll(/\b(get|post|put|patch|delete|any)\(/g)];
      if (!address || !methods.length) throw new Error(`This route was not understood: ${text.slice(0, 80)}`);
      return methods.map(([, method]) => `${method.toUpperCase()} ${prefix}${address}`);
    });
}

/** Every route and server function, as "METHOD /path/{parameter}". */
export async function everyRoute(server: Server): Promise<string[]> {
  const { paths } = await server.get("/openapi.json");
  const api = Object.keys(paths).flatMap((path) =>
    Object.keys(paths[path]).map((method) => `${method.toUpperCase()} ${path}`),
  );
  const rust = (folder: string): string[] =>
    readdirSync(resolve(ROOT, folder), { recursive: true, encoding: "utf8" })
      .filter((name) => name.endsWith(".rs"))
      .map((name) => `${folder}/${name}`);
  const web = rust("server/src").flatMap((path) => declared(path, path.endsWith("web/agents.rs") ? "/agent/v1" : ""));
  const functions = rust("app/src")
    .flatMap((path) => [...source(path).matchAll(/#\[server\b(?:.*endpoint = "([^"]+)")?/g)])
    .map(([, name]) => `POST /fn/${name}`);
  return [...api, ...web.filter((route) => route !== "POST /fn/{name}"), ...functions];
}

export const PUBLIC_ROUTES: readonly string[] = [
  "GET /healthz",
  "GET /readyz",
  "GET /assets/{name}",
  "GET /sign-in",
  "POST /sign-in",
  "GET /sign-in/provider",
  "GET /sign-in/callback",
  // The address of each of these holds a secret.
  "ANY /hooks/{secret}",
  "GET /ping/{*path}",
  "POST /ping/{*path}",
  "PUT /ping/{*path}",
];
