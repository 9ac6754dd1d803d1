// Where a batch runs, the checkout or a worktree of its own, and how its work gets onto the run's branch.

import { today } from "../../commands/dev/lib/markdown.ts";
import { type Batch, markDone } from "../../commands/dev/lib/plan.ts";
import { commitOf, git, literal, tryGit } from "../../commands/dev/lib/programs.ts";
import { type Feature, type Project, read, WORKSPACE, write } from "../../commands/dev/lib/project.ts";
import { log } from "../../commands/dev/lib/run-state.ts";
import { kindOf } from "../../commands/dev/lib/spec.ts";
import { commitMessage } from "./contrib.ts";
import { Job, shown } from "./job.ts";
import { Ledger } from "./ledger.ts";
import { reopenFailingSteps } from "./tdd.ts";

const WORKTREES = ".orkeon/worktrees";

function worktreeOf(code: string, id: string) {
  return { folder: `${WORKTREES}/${code}-${id}`, branch: `batches/${code}/${id}` };
}

async function addWorktree(job: Job): Promise<void> {
  const { folder, branch } = worktreeOf(job.feature.code, job.id);
  // A bare `*` would also hide what is inside each worktree from the roles' searches.
  await write(`${WORKTREES}/.gitignore`, "/*\n");
  // A kill may have left half of one, which no role has worked in.
  await tryGit(WORKSPACE, "worktree", "remove", "--force", "--force", folder);
  // Tracking would write to .git/config, which the confined shell keeps read-only.
  await git(WORKSPACE, "worktree", "add", "--no-track", "-B", branch, folder, job.ledger.saved.base);
  const { restore } = job.pack.commands;
  const ran = restore ? await job.check("restore", [restore]) : null;
  if (ran?.passed === false) throw new Error(shown(ran));
}

/** A batch that has begun goes on where it is. */
export async function launch(
  project: Project,
  feature: Feature,
  id: string,
  isParallel: boolean,
): Promise<Job> {
  const { code } = feature;
  const { folder, branch } = worktreeOf(code, id);
  const begun = await Ledger.find(project, code, id);
  if (!begun && isParallel && (await commitOf(WORKSPACE, `refs/heads/${branch}`)))
    throw new Error(`the branch ${branch} is left from another run; remove its worktree and delete it`);
  const head = await git(WORKSPACE, "rev-parse", "HEAD");
  const root = isParallel ? `${WORKSPACE}/${folder}` : WORKSPACE;
  const ledger = begun ?? Ledger.fresh(project, Ledger.fileOf(code, id), head, root);
  if (ledger.root === WORKSPACE && ledger.paths.length === 0) ledger.saved.base = head;
  const job = new Job(feature, id, ledger);
  await ledger.claim();
  await log(code, `${id} ${begun ? "relaunched" : "launched"}`, job.root);
  if (job.root !== WORKSPACE) {
    if (ledger.saved.isReady && (await read(`${job.root}/.git`)) === null)
      throw new Error(
        `${folder} is gone; delete ${ledger.file} and the branch ${branch} to begin ${id} again`,
      );
    if (!ledger.saved.isReady) await addWorktree(job);
    else if (ledger.saved.isValid) await tryGit(job.root, "rebase", "--abort");
  }
  const before = JSON.stringify(ledger.saved.files);
  if ((await ledger.catchUp()).length > 0) await reopenFailingSteps(job);
  // A verdict is about the files and the steps as they were.
  const isTicked = (await job.sheet()).steps.every(({ open }) => open.length === 0);
  const isValid = ledger.saved.isValid && isTicked && before === JSON.stringify(ledger.saved.files);
  await ledger.save({ isReady: true, isValid });
  await ledger.requireNoStrangers("since the batch last ran");
  return job;
}

async function commit(job: Job, batch: Batch): Promise<void> {
  await job.ledger.requireNoStrangers("after the audit");
  const paths = (await job.ledger.uncommitted()).map(literal);
  if (paths.length === 0) return;
  const message = commitMessage(job.pack, { code: job.feature.code, kind: kindOf(await job.brief()) }, batch);
  const added = await git(job.root, "ls-files", "--others", "-z", "--", ...paths);
  if (added) await git(job.root, "add", "--", ...added.split("\0").filter(Boolean).map(literal));
  // With paths, git commits those alone, whatever else is staged.
  await git(job.root, "commit", "--quiet", "-m", message, "--", ...paths);
}

async function merge(job: Job, onto: string): Promise<void> {
  if (!(await tryGit(job.root, "merge-base", "--is-ancestor", onto, "HEAD")).passed) {
    const rebased = await tryGit(job.root, "rebase", "--quiet", onto);
    if (!rebased.passed) {
      await tryGit(job.root, "rebase", "--abort");
      throw new Error(`it does not rebase by itself; do so in ${job.root}.\n${shown(rebased)}`);
    }
    const base = await git(job.root, "rev-parse", onto);
    await job.ledger.catchUp();
    // The batches passed apart, and must also pass together.
    await job.ledger.save({ base, isValid: false });
    const ran = await job.suite("merged");
    if (!ran.passed) throw new Error(`with the batches merged before it, ${shown(ran)}`);
    await job.ledger.save({ isValid: true });
  }
  await git(WORKSPACE, "merge", "--quiet", "--ff-only", worktreeOf(job.feature.code, job.id).branch);
}

/** What is left of a batch that is marked done. */
export async function clearAway(code: string, id: string, ledger: Ledger): Promise<void> {
  if (ledger.root !== WORKSPACE) {
    const { folder, branch } = worktreeOf(code, id);
    const isMerged = (await tryGit(WORKSPACE, "merge-base", "--is-ancestor", branch, "HEAD")).passed;
    if (isMerged && (await ledger.dirty().catch(() => [])).length === 0) {
      await tryGit(WORKSPACE, "worktree", "remove", "--force", folder);
      // `git branch -d` would write to .git/config.
      await tryGit(WORKSPACE, "update-ref", "-d", `refs/heads/${branch}`);
    } else console.warn(`${folder} is kept, as it may hold work that is not merged`);
  }
  await log(code, `${id} merged`, await git(WORKSPACE, "rev-parse", "--short", "HEAD"));
  await tools.deleteFile({ path: ledger.file });
}

export async function land(job: Job, batch: Batch, branch: string): Promise<void> {
  const { feature, id } = job;
  if ((await git(WORKSPACE, "branch", "--show-current")) !== branch)
    throw new Error(`the checkout has left the branch ${branch}`);
  await commit(job, batch);
  if (job.root !== WORKSPACE) await merge(job, `refs/heads/${branch}`);
  await write(feature.plan, markDone((await read(feature.plan)) ?? "", id, today()));
  await clearAway(feature.code, id, job.ledger);
  job.say("committed");
}
