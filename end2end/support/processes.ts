import { readdirSync, readFileSync } from "node:fs";

export interface Process {
  pid: number;
  parent: number;
  state: string;
  cpuTicks: number;
}

function read(pid: number): Process | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return { pid, state: fields[0], parent: Number(fields[1]), cpuTicks: Number(fields[11]) + Number(fields[12]) };
  } catch {
    return undefined;
  }
}

export function isAlive(pid: number): boolean {
  return (read(pid)?.state ?? "Z") !== "Z";
}

/** A process and all below it. */
export function tree(root: number): Process[] {
  const all = readdirSync("/proc").flatMap((name) => (Number(name) && read(Number(name))) || []);
  const found = all.filter((process) => process.pid === root);
  for (const { pid } of found) found.push(...all.filter((process) => process.parent === pid));
  return found;
}

/** `Pss` is the process's share of memory now; `VmHWM` is the most that it has held. */
export function mebibytes(pid: number, measure: "Pss" | "VmHWM" | "VmRSS"): number {
  const text = readFileSync(`/proc/${pid}/${measure === "Pss" ? "smaps_rollup" : "status"}`, "utf8");
  return Number(text.match(new RegExp(`^${measure}:\\s+(\\d+)`, "m"))?.[1]) / 1024;
}
