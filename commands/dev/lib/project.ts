// The project as the workflow sees it: its pack, its work folder, and each feature's files.

import { findFiles, readIfThere } from "../../lib/files.ts";
import { PACK_FILE, type Pack, readPack } from "./pack.ts";
import { isPlainPath, isUnder, tidy } from "./paths.ts";
import { proposePack } from "./propose.ts";

export const WORKSPACE = "/workspace";

/** Null for a file that is missing. */
export async function read(path: string): Promise<string | null> {
  return (await readIfThere(path))?.replace(/\r\n?/g, "\n") ?? null;
}

export function redacted(text: string): string {
  return services.get("runtime").redact(text);
}

export async function write(path: string, content: string): Promise<void> {
  await tools.fileWrite({ path, content }).catch((error) => {
    // A model repeats the masks that it read, and one is written only to the file that it came from.
    if (!content.includes("[masked:")) throw error;
    return tools.fileWrite({ path, content: redacted(content) });
  });
}

/** For what a program printed or a diff shows. The work folder is in the checkout, where `git add` finds it. */
export function writeRecord(path: string, content: string): Promise<void> {
  return write(path, redacted(content));
}

export async function readJson<T>(path: string): Promise<T | null> {
  const text = await read(path);
  try {
    return text === null ? null : JSON.parse(text);
  } catch {
    throw new Error(`${path} is not valid JSON; mend it or delete it`);
  }
}

export function writeJson(path: string, value: unknown): Promise<void> {
  return write(path, `${JSON.stringify(value, null, 2)}\n`);
}

export function messageOf(error: unknown): string {
  return (error instanceof Error ? error.message : String(error)).replace(/^tools\.\w+ failed[^:]*: /, "");
}

async function parsePack(input: string): Promise<Pack> {
  const { parsed } = await tools.yamlTool({ input }).catch((error) => {
    throw new Error(`${PACK_FILE}: ${messageOf(error)}`);
  });
  return readPack(parsed);
}

function workFolder(pack: Pack | null): string {
  const work = tidy(services.get("config").get("dev.workDir") ?? pack?.work ?? "workbench");
  const holdsCode = pack && [...pack.sources, ...pack.tests].some((root) => isUnder(root, work));
  if (isPlainPath(work) && !holdsCode) return work;
  throw new Error(
    `the work folder (dev.workDir, else layout.work) ` +
      `must be a folder of its own in the checkout, not ${work}`,
  );
}

export async function savedPack(): Promise<Pack | null> {
  const text = await read(PACK_FILE);
  return text === null ? null : await parsePack(text);
}

export async function findWork(): Promise<string> {
  return workFolder(await savedPack());
}

export interface Project {
  pack: Pack;
  work: string;
  /** Writes the pack, if it is only a proposal so far. Call it once nothing stands in the way. */
  savePack(): Promise<void>;
}

export async function openProject(): Promise<Project> {
  const saved = await savedPack();
  if (saved) return { pack: saved, work: workFolder(saved), savePack: async () => {} };
  const { files, directories } = await tools.directoryRead({ path: WORKSPACE, max_results: 5000 });
  const names = [...files, ...directories].map((entry) => entry.name);
  const proposal = proposePack({ names, packageJson: (await read("package.json")) ?? undefined });
  if (!proposal)
    throw new Error(
      `there is no ${PACK_FILE}, and no Cargo, npm, Python, Go or .NET manifest to propose one from; ` +
        "write it with layout.domain, layout.tests and commands.test",
    );
  const pack = await parsePack(proposal);
  const savePack = async () => {
    await write(PACK_FILE, proposal);
    console.log(`Wrote ${PACK_FILE}:\n${proposal}`);
  };
  return { pack, work: workFolder(pack), savePack };
}

export function requireWritable(command: string): void {
  const mode = services.get("permissions").mode();
  if (mode === "plan" || mode === "dontAsk")
    throw new Error(
      `${command} writes files, and the mode ${mode} is read-only; choose another with /mode or --mode`,
    );
}

export function isCode(word: string): boolean {
  return /^[A-Za-z0-9][\w-]{0,63}$/.test(word);
}

/** Where one feature's documents and state are kept. */
export function featureOf(work: string, code: string) {
  if (!isCode(code))
    throw new Error(`a feature's code is letters, digits, - and _, such as cart; not ${code}`);
  const folder = `${work}/${code}`;
  const stem = `${folder}/${code.toUpperCase()}`;
  return {
    code,
    folder,
    spec: `${folder}/SPEC-${code}.md`,
    change: `${folder}/CHANGE-${code}.md`,
    repro: `${folder}/repro-${code}.txt`,
    plan: `${stem}-PLAN.md`,
    planJson: `${folder}/plan.json`,
    sheet: (batch: string) => `${stem}-PLAN-${batch}.md`,
    verdicts: (batch: string) => `${stem}-VERIFY-${batch}.md`,
  };
}

export type Feature = ReturnType<typeof featureOf>;

/** The features that have a file of that pattern. */
export async function featuresWith(work: string, pattern: string): Promise<Feature[]> {
  const codes = (await findFiles(work, `*/${pattern}`)).map((path) => path.split("/").at(-2) ?? "");
  return [...new Set(codes)]
    .filter(isCode)
    .sort()
    .map((code) => featureOf(work, code));
}

/** By its code in any letter case, or by the path of its folder or of a file in it. */
export function pickFeature<T extends { code: string }>(features: T[], given: string): T | undefined {
  const code = tidy(given)
    .replace(/\/[^/]*\.(md|json)$/i, "")
    .replace(/.*\//, "");
  const loosely = (each: T) => each.code.toLowerCase() === code.toLowerCase();
  return features.find((each) => each.code === code) ?? features.find(loosely);
}

/** The spec or the change brief. */
export async function readBrief(feature: Feature): Promise<{ path: string; text: string } | null> {
  for (const path of [feature.spec, feature.change]) {
    const text = await read(path);
    if (text !== null) return { path, text };
  }
  return null;
}
