// Opens a run on a branch of its own, and closes it with one push and at most one pull request.

import { bullets, document } from "../../commands/dev/lib/markdown.ts";
import type { Pack } from "../../commands/dev/lib/pack.ts";
import { commitOf, git, tryGit } from "../../commands/dev/lib/programs.ts";
import { standingsOf } from "../../commands/dev/lib/progress.ts";
import { type Feature, type Project, read, readBrief, WORKSPACE } from "../../commands/dev/lib/project.ts";
import { defaultBranch, isDefault, openPullRequest } from "../../commands/dev/lib/pull-request.ts";
import { log, type OpenRun, openRuns, setRun } from "../../commands/dev/lib/run-state.ts";
import { kindOf, titleOf } from "../../commands/dev/lib/spec.ts";
import { quote } from "../../commands/lib/shell.ts";
import { branchName } from "./contrib.ts";

function hasBranch(name: string): Promise<string | null> {
  return commitOf(WORKSPACE, `refs/heads/${name}`);
}

/** On the default branch, a run that has work to do makes its own. */
export async function openRun(
  pack: Pack,
  feature: Feature,
  wantsPr: boolean,
  hasWork: boolean,
): Promise<OpenRun> {
  const { code } = feature;
  const current = await git(WORKSPACE, "branch", "--show-current");
  const old = (await openRuns()).get(code);
  const isResumed = old && (await hasBranch(old.branch));
  if (isResumed && old.branch !== current)
    throw new Error(`the run of ${code} is open on another branch; type !git switch ${quote(old.branch)}`);
  const base = isResumed ? old.base : await defaultBranch(current);
  let branch = current;
  if (!current || isDefault(current, base)) {
    if (!hasWork)
      throw new Error(`${current || "HEAD"} is never pushed; switch to the branch that holds the batches`);
    branch = branchName(pack, { code, kind: kindOf((await readBrief(feature))?.text ?? "") });
    if (isDefault(branch, base) || !(await tryGit(WORKSPACE, "check-ref-format", "--branch", branch)).passed)
      throw new Error(`contrib.branch gives ${branch}, which cannot be the branch of a run`);
    if (await hasBranch(branch))
      throw new Error(`the branch ${branch} exists; switch to it, or to a new one`);
    await git(WORKSPACE, "switch", "--quiet", "--no-track", "--create", branch);
    console.log(`Working on the new branch ${branch}.`);
  }
  const run = { branch, base, wantsPr: wantsPr || Boolean(old?.wantsPr) };
  await setRun(code, run);
  return run;
}

/** False if the remote is out of the confined shell's reach. */
async function push(branch: string): Promise<boolean> {
  const pushed = await commitOf(WORKSPACE, `refs/remotes/origin/${branch}`);
  if (pushed === (await hasBranch(branch))) return true;
  const remote = await tryGit(WORKSPACE, "ls-remote", "--symref", "origin", "HEAD");
  if (remote.stdout.includes(`ref: refs/heads/${branch}\t`))
    throw new Error(`${branch} is the default branch of origin, so nothing was pushed`);
  const ref = `refs/heads/${branch}`;
  const ran = remote.passed ? await tryGit(WORKSPACE, "push", "origin", `${ref}:${ref}`) : remote;
  const isConfined = services.get("runtime").health().confinement !== "None";
  if (ran.passed || (isConfined && (!remote.passed || ran.output.includes("ran confined"))))
    return ran.passed;
  throw new Error(`the batches are committed, but the push failed, so the run stays open:\n${ran.output}`);
}

async function pullRequest(
  { pack, work }: Project,
  feature: Feature,
  { branch, base }: OpenRun,
): Promise<string> {
  const title = titleOf((await readBrief(feature))?.text ?? "") ?? feature.code;
  const done = (await standingsOf(feature)).filter(({ state }) => state === "done");
  const lines = done.map(
    ({ id, name, sheet, verdict }) => `${id}: ${name} (${sheet?.ids.join(", ")}): ${verdict}`,
  );
  const template = pack.contrib.prTemplate && (await read(pack.contrib.prTemplate));
  const body = document(`# ${title}`, bullets(lines), template?.trim() ?? "");
  return await openPullRequest(`${work}/pr-${feature.code}`, { title, body, base, head: branch });
}

export async function closeRun(project: Project, feature: Feature, run: OpenRun): Promise<string> {
  const { branch } = run;
  const hasRemote = (await git(WORKSPACE, "remote")).split("\n").includes("origin");
  const isLeft = hasRemote && !(await push(branch));
  const byHand =
    "Scripts have neither your git credentials nor the network, so the push is yours " +
    `(in the REPL, with ! before it):\n\n    git push -u origin ${quote(branch)}`;
  if (isLeft && run.wantsPr) return `${byHand}\n\nThen /dev-batches ${feature.code} opens the pull request.`;
  const pushed = hasRemote
    ? `Pushed ${branch}.`
    : `There is no remote named origin, so ${branch} was not pushed.`;
  const said = [isLeft ? byHand : pushed];
  if (run.wantsPr) said.push(await pullRequest(project, feature, run));
  await log(feature.code, "closed");
  await setRun(feature.code, null);
  return said.join("\n\n");
}
