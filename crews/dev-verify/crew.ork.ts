// The gate and the audit of one batch, by themselves. Nothing is corrected or committed.

import type { BatchesInput } from "../../commands/dev/lib/lines.ts";
import { git } from "../../commands/dev/lib/programs.ts";
import { standingsOf } from "../../commands/dev/lib/progress.ts";
import { openProject, requireWritable, WORKSPACE } from "../../commands/dev/lib/project.ts";
import { ledCrew } from "../../commands/dev/lib/roles.ts";
import { gapTable, verdictOf } from "../../commands/dev/lib/verdict.ts";
import { audit } from "../dev-batches/audit.ts";
import { trailer } from "../dev-batches/contrib.ts";
import { Job } from "../dev-batches/job.ts";
import { Ledger } from "../dev-batches/ledger.ts";
import { chooseFeature, findBatch, requireCheckout } from "../dev-batches/preflight.ts";

/** The batch's commit, if it is done; else all that is not committed, whoever wrote it. */
async function changesOf({ ledger, feature, id }: Job, isDone: boolean) {
  const named = `--grep=^${trailer(feature.code, id)}$`;
  const commit = isDone && (await git(WORKSPACE, "log", "--max-count=1", "--format=%H", named));
  if (!commit) return { base: ledger.saved.base, paths: [...ledger.paths, ...(await ledger.dirty())] };
  const names = await git(WORKSPACE, "diff", "--name-only", "--no-renames", "-z", `${commit}^`, commit);
  return { base: `${commit}^`, paths: names.split("\0").filter(Boolean) };
}

async function verify(input: BatchesInput & { plan?: string }): Promise<string> {
  const feature = await chooseFeature(input.plan);
  if (!input.batch) throw new Error('dev-verify needs the input "batch"');
  const { id, state } = findBatch(feature, await standingsOf(feature), input.batch.toUpperCase());
  requireWritable("an audit");
  const project = await openProject();
  await requireCheckout();
  const job = new Job(
    feature,
    id,
    (await Ledger.find(project, feature.code, id)) ?? Ledger.fresh(project, "", "HEAD"),
  );
  const changes = await changesOf(job, state === "done");
  const gaps = await audit(job, { ...changes, depth: input.audit ?? "fast", gateOnly: input.gateOnly });
  const rows = gaps.length > 0 ? `\n\n${gapTable(gaps)}` : "";
  if (verdictOf(gaps) === "GAPS") throw new Error(`${id} has GAPS.${rows}`);
  return input.gateOnly ? `${id} passes the gate.` : `${id} is VALID.${rows}`;
}

export const crew = ledCrew("dev-verify", verify);
