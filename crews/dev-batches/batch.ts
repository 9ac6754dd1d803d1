// One batch, from its review to a VALID verdict. Each stage starts from the files, so it can be run again.

import { bullets } from "../../commands/dev/lib/markdown.ts";
import { git } from "../../commands/dev/lib/programs.ts";
import { messageOf } from "../../commands/dev/lib/project.ts";
import { isBlocking } from "../../commands/dev/lib/questions.ts";
import { consult } from "../../commands/dev/lib/roles.ts";
import { withCorrection } from "../../commands/dev/lib/sheet.ts";
import { type Gap, mustBeMended } from "../../commands/dev/lib/verdict.ts";
import { audit, recordVerdict } from "./audit.ts";
import { trailer } from "./contrib.ts";
import { type Job, shown } from "./job.ts";
import { BATCH_REVIEWER } from "./roles.ts";
import { reopenLostSteps, workThroughSteps } from "./tdd.ts";

const MAX_ROUNDS = 3;

async function review(job: Job): Promise<void> {
  job.say("review");
  const recent = await git(
    job.root,
    "log",
    "--max-count=8",
    "--name-status",
    "--format=%n%s",
    "--fixed-strings",
    `--grep=${trailer(job.feature.code)}`,
  );
  const changes = `The closed batches changed:\n${recent || "nothing"}`;
  const task = `${await job.background()}\nReview ${job.id}. ${changes}`;
  const { questions } = await consult(BATCH_REVIEWER, task, { root: job.root });
  const said = (found: typeof questions) =>
    found.map(({ question, evidence }) => `${question} (${evidence})`);
  if (questions.some(isBlocking))
    throw new Error(
      `the review blocks it; mend ${job.feature.sheet(job.id)}:\n` +
        `${bullets(said(questions.filter(isBlocking)))}`,
    );
  await job.ledger.save({ findings: said(questions.filter(({ severity }) => severity === "Major")) });
}

/** Gives what must be mended, or null if the auditor gave no usable answer. That counts as a round too. */
async function auditRound(job: Job): Promise<Gap[] | null> {
  const { ledger } = job;
  try {
    return (await audit(job, { base: ledger.saved.base, paths: ledger.paths, depth: "resume" })).filter(
      mustBeMended,
    );
  } catch (error) {
    if (!(error instanceof LlmError)) throw error;
    const gap = { gap: "The audit did not finish", evidence: messageOf(error), fix: "Audit again" };
    await recordVerdict(job, [{ severity: "Major", axis: "Plan", ...gap }], "the lead");
    return null;
  }
}

export async function reachValid(job: Job): Promise<void> {
  const { ledger } = job;
  if (!ledger.saved.findings) await review(job);
  await reopenLostSteps(job);
  for (;;) {
    await workThroughSteps(job);
    job.say("build and suite");
    const ran = await job.suite();
    await ledger.requireNoStrangers("while the suite ran");
    if (!ran.passed) throw new Error(shown(ran));
    const gaps = await auditRound(job);
    await ledger.requireNoStrangers("during the audit");
    if (gaps?.length === 0) return await ledger.save({ isValid: true });
    const rounds = ledger.saved.rounds + 1;
    await ledger.save({ rounds: rounds % MAX_ROUNDS });
    if (rounds === MAX_ROUNDS)
      throw new Error(
        `${MAX_ROUNDS} rounds ended in GAPS, so it is yours to judge: see ${job.feature.verdicts(job.id)}`,
      );
    if (gaps) await job.editSheet((text) => withCorrection(text, gaps));
  }
}
