// The mechanical gate and the audit of one batch.

import { gate, gateGaps } from "../../commands/dev/lib/checks.ts";
import type { Depth } from "../../commands/dev/lib/lines.ts";
import { table, timestamp } from "../../commands/dev/lib/markdown.ts";
import { isTestFile } from "../../commands/dev/lib/pack.ts";
import { git, literal, tryGit } from "../../commands/dev/lib/programs.ts";
import { read, redacted, write, writeRecord } from "../../commands/dev/lib/project.ts";
import { type Gap, gapTable, renderVerdict, verdictOf, verdictsOf } from "../../commands/dev/lib/verdict.ts";
import { isDenied, SECRET_FILE } from "../../commands/lib/changes.ts";
import { clip } from "../../commands/lib/compaction.ts";
import { type Job, shown } from "./job.ts";
import { perform } from "./powers.ts";
import { AUDITOR } from "./roles.ts";

export interface Scope {
  base: string;
  paths: string[];
  depth: Depth;
  gateOnly?: boolean;
}

/** The diff of some paths, new files too, with the user's index left alone. */
async function capture(root: string, { base, paths }: Scope) {
  const readable: string[] = [];
  for (const path of paths) if (!(await isDenied(`${root}/${path}`))) readable.push(path);
  if (readable.length === 0) return { changed: [], diff: "", whitespace: "" };
  const names = async (...words: string[]) =>
    (await git(root, ...words, "-z", "--", ...readable.map(literal))).split("\0").filter(Boolean);
  const added = await names("ls-files", "--others");
  const edited = await names("diff", "--name-only", "--no-renames", base);
  // A password in a .env file has no shape that masking knows, so only the file's name is given.
  const isShown = (path: string) => !SECRET_FILE.test(path);
  const sides = [
    ...(readable.some(isShown) ? [[base, "--", ...readable.filter(isShown).map(literal)]] : []),
    ...added.filter(isShown).map((path) => ["--no-index", "--", "/dev/null", path]),
  ];
  const diffs = async (...options: string[]) => {
    const parts = [];
    for (const side of sides)
      parts.push((await tryGit(root, "diff", "--no-ext-diff", ...options, ...side)).stdout);
    return parts.join("");
  };
  const changed = [...edited, ...added];
  return { changed, diff: await diffs("--no-color"), whitespace: await diffs("--no-color", "--check") };
}

export async function recordVerdict(job: Job, found: Gap[], by: string): Promise<Gap[]> {
  // Evidence quotes the diff and the tests, and goes on into the sheet.
  const gaps = found.map((gap) => ({ ...gap, gap: redacted(gap.gap), evidence: redacted(gap.evidence) }));
  const path = job.feature.verdicts(job.id);
  const before = (await read(path)) ?? `# ${job.feature.code.toUpperCase()}-VERIFY-${job.id}\n`;
  await write(path, `${before}\n${renderVerdict(gaps, timestamp(), by)}`);
  job.say(`${verdictOf(gaps)}, by ${by}`);
  return gaps;
}

/** Gives the gaps. A gate that passes by itself records nothing, as only an audit makes a batch VALID. */
export async function audit(job: Job, scope: Scope): Promise<Gap[]> {
  const { pack, feature, id } = job;
  const sheet = await job.sheet();
  const { changed, diff, whitespace } = await capture(job.root, scope);
  const tests = await job.textOf([...sheet.tests, ...changed.filter((path) => isTestFile(pack, path))]);
  const checks = gate(pack, sheet, { changed, tests, whitespace });
  if (scope.depth === "full") {
    const ran = await job.suite();
    const faults = ran.passed ? [] : [clip(redacted(shown(ran)), 500)];
    checks.push({
      name: "The build and the suite pass",
      axis: "Correctness",
      faults,
      fix: "Mend what fails",
    });
  }
  const results = table(
    ["Check", "Result"],
    checks.map(({ name, faults }) => [name, faults.join("; ") || "yes"]),
  );
  const folder = `${feature.folder}/capture-${id}`;
  await writeRecord(`${folder}/diff.patch`, diff);
  await writeRecord(`${folder}/checks.md`, `${results}\n`);
  const mechanical = gateGaps(checks);
  if (mechanical.length > 0) return await recordVerdict(job, mechanical, "the gate");
  if (scope.gateOnly) return [];

  const last = verdictsOf((await read(feature.verdicts(id))) ?? "").at(-1)?.gaps ?? [];
  const carried = scope.depth === "resume" && last.length > 0;
  const task = [
    await job.background(),
    `Code has checked:\n${results}`,
    carried ? `The last audit found these. Report those that remain:\n${gapTable(last)}` : "",
    `Audit ${id}, which changed ${changed.join(", ")}. Where the diff is cut, read the files.`,
    clip(diff, services.get("session").info().window * 2),
  ];
  const { gaps } = await perform(job, AUDITOR, task.filter(Boolean).join("\n\n"));
  return await recordVerdict(job, gaps, "the auditor");
}
