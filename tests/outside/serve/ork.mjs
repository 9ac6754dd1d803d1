// Runs ork on the fixtures, with a home of its own.

import { execFile, spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

export const { ORK, FIXTURES } = process.env;
export const TOKEN = "outside-check";

const home = mkdtempSync(`${tmpdir()}/ork-outside-`);
const options = { cwd: mkdtempSync(`${home}/project-`), env: { HOME: home, ORK_SERVE_TOKEN: TOKEN } };
process.on("exit", () => rmSync(home, { recursive: true, force: true }));

export async function ork(...args) {
  return (await promisify(execFile)(ORK, args, options)).stdout;
}

/** Gives the server's origin. */
export async function serve(...names) {
  const folders = ["--commands-dir", `${FIXTURES}/commands`, "--crews-dir", `${FIXTURES}/crews`];
  const stdio = ["ignore", "pipe", "inherit"];
  const child = spawn(ORK, ["serve", "--listen", "0", ...folders, ...names], { ...options, stdio });
  process.prependListener("exit", () => child.kill("SIGKILL"));
  for await (const line of createInterface(child.stdout)) return new URL(line.split(" ")[1]).origin;
  throw new Error("ork serve did not start");
}
