// Everything that can refuse a run. Nothing is written until all of it has passed.

import { ruleFor } from "../../commands/dev/lib/grants.ts";
import type { BatchesInput } from "../../commands/dev/lib/lines.ts";
import { unique } from "../../commands/dev/lib/markdown.ts";
import { orderFaults } from "../../commands/dev/lib/order.ts";
import { isTestFile, type Pack, requireRunnable } from "../../commands/dev/lib/pack.ts";
import { commitOf, git, run, tryGit } from "../../commands/dev/lib/programs.ts";
import { plannedFeatures, type Standing, standingsOf } from "../../commands/dev/lib/progress.ts";
import {
  type Feature,
  findWork,
  openProject,
  type Project,
  pickFeature,
  requireWritable,
  WORKSPACE,
} from "../../commands/dev/lib/project.ts";
import { openRuns } from "../../commands/dev/lib/run-state.ts";
import { requireRepository } from "../../commands/lib/changes.ts";
import { findFiles } from "../../commands/lib/files.ts";
import { loadSheet, shown } from "./job.ts";
import { Ledger } from "./ledger.ts";
import { RUNNERS } from "./powers.ts";

/** The one that is named; else the only one with a run open, or with work left. */
export async function chooseFeature(given?: string): Promise<Feature> {
  // A missing plan is reported before a broken pack, as far as it can be told without the pack.
  const work = await findWork().catch(async (error) => {
    const plans = await findFiles(".", "{*,*/*,*/*/*}/*/*-PLAN.md");
    const anywhere = plans.map((path) => ({ code: path.split("/").at(-2) ?? "" }));
    if (given ? pickFeature(anywhere, given) : plans.length > 0) throw error;
    return "workbench";
  });
  const all = await plannedFeatures(work, given);
  if (all.length === 0) throw new Error(`there is no plan in ${work}/; /dev-spec and /dev-plan make one`);
  const runs = await openRuns();
  const unfinished: Feature[] = [];
  for (const each of all)
    if ((await standingsOf(each)).some(({ state }) => state !== "done")) unfinished.push(each);
  const [chosen, other] =
    [all.filter(({ code }) => runs.has(code)), unfinished, all].find((some) => some.length > 0) ?? [];
  if (chosen && !other) return chosen;
  throw new Error(`name the plan: ${all.map(({ code }) => code).join(", ")}`);
}

export function findBatch(feature: Feature, all: Standing[], id: string): Standing {
  const found = all.find((batch) => batch.id === id);
  if (!found)
    throw new Error(`${feature.plan} has no batch ${id}; it has ${all.map((batch) => batch.id).join(", ")}`);
  return found;
}

function batchesToRun(
  feature: Feature,
  all: Standing[],
  { batch: id, correction }: BatchesInput,
): Standing[] {
  const [fault] = all.length === 0 ? ["it has no batch"] : orderFaults(all);
  if (fault) throw new Error(`${feature.plan}: ${fault}`);
  const open = (id ? [findBatch(feature, all, id)] : all).filter(({ state }) => state !== "done");
  if (correction && open.length === 0)
    throw new Error(`${id} is done; to correct it, mark it open in ${feature.plan}`);
  const blocked = open.find(({ state }) => state === "blocked");
  if (blocked)
    throw new Error(
      `${blocked.id} is blocked; see the open questions in ${feature.plan}, then mark it open or plan again`,
    );
  const isLeftOut = (other: Standing) => other.state !== "done" && !open.includes(other);
  const needed = all.find(
    (other) => isLeftOut(other) && open.some((batch) => batch.dependsOn.includes(other.id)),
  );
  if (needed) throw new Error(`${id} depends on ${needed.id}, which is not done`);
  return open;
}

export async function requireCheckout(): Promise<void> {
  await requireRepository();
  if (await git(WORKSPACE, "rev-parse", "--show-prefix"))
    throw new Error("start ork at the top of the repository");
  if (!(await commitOf(WORKSPACE, "HEAD")))
    throw new Error("the repository has no commit yet; make one first");
}

async function requireClean(project: Project, code: string, open: Standing[]): Promise<void> {
  const begun = await Promise.all(open.map(({ id }) => Ledger.find(project, code, id)));
  const ledger = begun.find((each) => each?.root === WORKSPACE) ?? Ledger.fresh(project, "", "HEAD");
  await ledger.catchUp();
  const strangers = await ledger.strangers();
  const more = strangers.length > 10 ? ` and ${strangers.length - 10} more` : "";
  if (strangers.length > 0)
    throw new Error(
      `the tree is dirty: ${strangers.slice(0, 10).join(", ")}${more}; commit or stash your changes first`,
    );
}

/** A test that fails proves something only if the suite passed before. */
async function requireGreen(pack: Pack): Promise<void> {
  const tracked = (await git(WORKSPACE, "ls-files", "-z")).split("\0");
  const hasTests = tracked.some((path) => isTestFile(pack, path));
  const { build, build_test, test } = pack.commands;
  for (const command of [build, build_test, test]) {
    const ran = command ? await run(WORKSPACE, command) : null;
    // Some runners fail when they find no test.
    if (ran && !ran.passed && (hasTests || ran.isBroken)) throw new Error(`before any change, ${shown(ran)}`);
  }
}

/** Under `--mode` the workflow cannot allow its own commands, so it names all the flags at once. */
export function neededFlags({ commands }: Pick<Pack, "commands">): string {
  const { cli: _, ...used } = commands;
  const rules = Object.values(used).flatMap((command) =>
    command ? ruleFor(command).replace(/<[\w-]+>/g, "*") : [],
  );
  const flag = (rule: string) => `--allow '${rule.replaceAll("'", "'\\''")}'`;
  return unique(["shell_command(git *)", ...rules, ...RUNNERS])
    .map(flag)
    .join(" ");
}

export async function preflight(
  input: BatchesInput,
): Promise<{ project: Project; feature: Feature; open: Standing[] }> {
  const feature = await chooseFeature(input.code);
  const open = batchesToRun(feature, await standingsOf(feature), input);
  requireWritable("/dev-batches");
  const project = await openProject();
  requireRunnable(project.pack);
  await requireCheckout();
  if (open.length === 0) return { project, feature, open };
  await requireClean(project, feature.code, open);
  const paths: string[] = [];
  for (const { id } of open) paths.push(...(await loadSheet(project, feature, id)).paths);
  const { hidden } = await Ledger.fresh(project, "", "HEAD").unwatched(paths);
  if (hidden.length > 0)
    throw new Error(
      `git is told to overlook changes to ${hidden.join(", ")}, so a batch could not commit them; ` +
        "undo that with git update-index --no-assume-unchanged, or --no-skip-worktree",
    );
  try {
    if (!(await tryGit(WORKSPACE, "var", "GIT_COMMITTER_IDENT")).passed)
      throw new Error("git does not know who commits; set user.name and user.email");
    if (!(await openRuns()).has(feature.code)) await requireGreen(project.pack);
  } catch (error) {
    if (!(error instanceof PermissionDeniedError && /nobody is there/.test(error.message))) throw error;
    throw new Error(
      `under --mode the workflow cannot allow its own commands; ` +
        `leave --mode out, or give ${neededFlags(project.pack)}`,
    );
  }
  return { project, feature, open };
}
