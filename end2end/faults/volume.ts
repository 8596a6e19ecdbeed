import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** A small file system in memory, which can really be filled. It needs `scripts/with-mounts`. */
export class Volume {
  private readonly filler: string;
  readonly path: string;

  constructor(path: string) {
    this.path = path;
    mkdirSync(path);
    execFileSync("mount", ["-t", "tmpfs", "-o", "size=768m,nr_inodes=4000,mode=777", "tmpfs", path]);
    this.filler = join(path, "filler");
  }

  fill(what: "bytes" | "inodes"): void {
    mkdirSync(this.filler, { recursive: true });
    // Others write meanwhile, so it goes on until nothing is left.
    for (let disk = statfsSync(this.path); disk.bavail && disk.ffree; disk = statfsSync(this.path)) {
      const file = join(this.filler, crypto.randomUUID());
      const bytes = Math.max(disk.bavail - 256, Math.ceil(disk.bavail / 2)) * disk.bsize;
      try {
        if (what === "inodes") writeFileSync(file, "");
        else execFileSync("fallocate", ["-l", String(bytes), file], { stdio: "pipe" });
      } catch (error) {
        if (!/No space left|ENOSPC/.test(String(error))) throw error;
      }
    }
  }

  free(): void {
    rmSync(this.filler, { recursive: true });
  }

  remove(): void {
    execFileSync("umount", ["--lazy", this.path]);
  }
}
