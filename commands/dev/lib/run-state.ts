// Which runs are open, and each one's log, in `.orkeon/dev/`.

import { line, timestamp } from "./markdown.ts";
import { read, readJson, redacted, write, writeJson } from "./project.ts";

export const STATE = ".orkeon/dev";
const ACTIVE = `${STATE}/batches-active.json`;

export interface OpenRun {
  branch: string;
  /** The default branch, which a pull request goes to. */
  base: string;
  wantsPr: boolean;
}

/** By the feature's code. */
export async function openRuns(): Promise<Map<string, OpenRun>> {
  return new Map(Object.entries((await readJson<Record<string, OpenRun>>(ACTIVE)) ?? {}));
}

/** Null closes it. The file goes with the last run, and ork then starts with nothing to look up. */
export async function setRun(code: string, run: OpenRun | null): Promise<void> {
  const runs = await openRuns();
  if (run) runs.set(code, run);
  else if (!runs.delete(code)) return;
  if (runs.size === 0) return void (await tools.deleteFile({ path: ACTIVE }));
  await write(`${STATE}/.gitignore`, "*\n");
  await writeJson(ACTIVE, Object.fromEntries(runs));
}

type Event = "launched" | "relaunched" | "returned" | "merged" | "stopped";

function logOf(code: string): string {
  return `${STATE}/${code}/batches-state.md`;
}

export async function log(code: string, entry: "closed" | `${string} ${Event}`, detail = ""): Promise<void> {
  const content = `- ${timestamp()} ${entry} ${line(redacted(detail)).slice(0, 300)}`.trimEnd();
  await tools.fileWrite({ path: logOf(code), content: `${content}\n`, append: true });
}

/** Each batch that the log leaves open, with the last that it says of it. */
export function leftOpen(logged: string): Map<string, string> {
  const open = new Map<string, string>();
  for (const [, id = "", said = ""] of logged.matchAll(/^- \S+ \S+ (F\d+) (.*)/gm)) {
    if (said.startsWith("merged")) open.delete(id);
    else open.set(id, said);
  }
  return open;
}

export async function unfinished(code: string): Promise<Map<string, string>> {
  return leftOpen((await read(logOf(code))) ?? "");
}
