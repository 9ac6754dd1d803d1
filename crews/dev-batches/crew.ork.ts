// Carries out a plan: waves of batches in the order of their dependencies, then the push.

import type { BatchesInput } from "../../commands/dev/lib/lines.ts";
import { nextWave } from "../../commands/dev/lib/order.ts";
import { type Standing, standingsOf } from "../../commands/dev/lib/progress.ts";
import { type Feature, messageOf, type Project, WORKSPACE } from "../../commands/dev/lib/project.ts";
import { ledCrew } from "../../commands/dev/lib/roles.ts";
import { log, openRuns } from "../../commands/dev/lib/run-state.ts";
import { withCorrection } from "../../commands/dev/lib/sheet.ts";
import { reachValid } from "./batch.ts";
import { closeRun, openRun } from "./branch.ts";
import type { Job } from "./job.ts";
import { Ledger } from "./ledger.ts";
import { clearAway, land, launch } from "./places.ts";
import { preflight } from "./preflight.ts";

interface Run extends BatchesInput {
  project: Project;
  feature: Feature;
  branch: string;
}

async function correct(job: Job, fix: string): Promise<void> {
  const gap = {
    severity: "Major",
    axis: "Correctness",
    gap: "The user asks for a correction",
    evidence: "-",
    fix,
  } as const;
  await job.editSheet((text) => withCorrection(text, [gap]));
  await job.ledger.save({ isValid: false, rounds: 0 });
}

/** The batches work at once. Only this function changes the repository, for one batch at a time. */
async function runWave({ project, feature, branch, correction }: Run, wave: Standing[]): Promise<void> {
  const stops: string[] = [];
  const tried = <T>(id: string, work: Promise<T>) =>
    work.catch(async (error) => {
      await log(feature.code, `${id} stopped`, messageOf(error));
      stops.push(`BLOCKED: ${id} stopped: ${messageOf(error)}`);
      return null;
    });
  const work = async (job: Job) => {
    if (correction) await correct(job, correction);
    if (!job.ledger.saved.isValid) await reachValid(job);
    await log(feature.code, `${job.id} returned`, "VALID");
    return job;
  };
  const launched: (Job | null)[] = [];
  for (const { id } of wave) launched.push(await tried(id, launch(project, feature, id, wave.length > 1)));
  const valid = await Promise.all(launched.map((job) => job && tried(job.id, work(job))));
  for (const [at, batch] of wave.entries())
    if (valid[at]) await tried(batch.id, land(valid[at], batch, branch));
  const again = `/dev-batches ${feature.code}`;
  if (stops.length > 0)
    throw new Error(
      `${stops.join("\n\n")}\n\nIts work is kept. ` +
        `${again} goes on, and ${again} F<n> — correction: <text> adds a step.`,
    );
}

async function runBatches(run: Run, ids: string[]): Promise<void> {
  const { project, feature, concurrency = 1 } = run;
  for (;;) {
    const all = await standingsOf(feature);
    const done = all.filter(({ state }) => state === "done").map(({ id }) => id);
    const inCheckout: Standing[] = [];
    for (const batch of all) {
      const ledger = await Ledger.find(project, feature.code, batch.id);
      // A kill may have come between the mark and the clearing.
      if (ledger && batch.state === "done") await clearAway(feature.code, batch.id, ledger);
      else if (ledger?.root === WORKSPACE && ids.includes(batch.id)) inCheckout.push(batch);
    }
    const open = all.filter(({ id, state }) => ids.includes(id) && state === "open");
    const candidates = open.map((batch) => ({ ...batch, paths: batch.sheet?.paths ?? [] }));
    // One that has changes in the checkout must end before anything is merged there.
    const wave = inCheckout.length > 0 ? inCheckout.slice(0, 1) : nextWave(candidates, done, concurrency);
    if (wave.length > 0) await runWave(run, wave);
    else if (ids.every((id) => done.includes(id))) return;
    else throw new Error(`${feature.plan} has changed, and no batch can run; see /dev-status`);
  }
}

async function carryOut(input: BatchesInput): Promise<string> {
  const { project, feature, open } = await preflight(input);
  const closes = !input.batch || input.close;
  const isAsked = input.pr || input.close || (closes && (await openRuns()).has(feature.code));
  if (open.length === 0 && !isAsked)
    return `${input.batch ?? `Every batch of ${feature.code}`} is done already.`;
  const wantsPr = Boolean(input.pr) || services.get("config").get("dev.prAuto") === "true";
  const run = await openRun(project.pack, feature, wantsPr, open.length > 0);
  await project.savePack();
  const ids = open.map(({ id }) => id);
  await runBatches({ ...input, project, feature, branch: run.branch }, ids);
  const committed = ids.length > 0 ? `Committed ${ids.join(", ")} on ${run.branch}.\n\n` : "";
  const next = closes ? await closeRun(project, feature, run) : `Next: /dev-batches ${feature.code}`;
  return committed + next;
}

export const crew = ledCrew("dev-batches", carryOut);
