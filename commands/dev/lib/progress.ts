// Reads where a feature stands, from its plan, sheets and verdicts.

import { type Batch, batchesOf } from "./plan.ts";
import { type Feature, featuresWith, pickFeature, read } from "./project.ts";
import { readSheet, type Sheet } from "./sheet.ts";
import { type Verdict, verdictsOf } from "./verdict.ts";

export interface Standing extends Batch {
  sheet: Sheet | null;
  verdict?: Verdict;
}

export async function standingsOf(feature: Feature): Promise<Standing[]> {
  const standing = async (batch: Batch) => {
    const sheet = await read(feature.sheet(batch.id));
    const verdict = verdictsOf((await read(feature.verdicts(batch.id))) ?? "").at(-1)?.verdict;
    return { ...batch, sheet: sheet === null ? null : readSheet(sheet), verdict };
  };
  return await Promise.all(batchesOf((await read(feature.plan)) ?? "").map(standing));
}

/** Every feature with a plan, or the one that is named. */
export async function plannedFeatures(work: string, given?: string | null): Promise<Feature[]> {
  const all = await featuresWith(work, "*-PLAN.md");
  const named = given ? pickFeature(all, given) : undefined;
  if (given && !named)
    throw new Error(`there is no plan for ${given} in ${work}/; /dev-plan ${given} makes one`);
  return named ? [named] : all;
}

export function ticksOf({ sheet }: Standing): string {
  const steps = sheet?.steps ?? [];
  return `${steps.reduce((sum, step) => sum + 3 - step.open.length, 0)}/${steps.length * 3}`;
}

export function firstOpenStep({ sheet }: Standing): string | undefined {
  const step = sheet?.steps.find(({ open }) => open.length > 0);
  return step && `step ${step.number} ${step.open[0]}`;
}

/** Where the plan, the sheet and the verdicts disagree. */
export function mismatches(batch: Standing, all: Standing[]): string[] {
  const { state, sheet, verdict, dependsOn } = batch;
  const open = firstOpenStep(batch);
  const waiting = all.filter((other) => dependsOn.includes(other.id) && other.state !== "done");
  const found = [
    !sheet && "its sheet is missing",
    state === "done" && open && `done, but ${open} is not ticked`,
    state === "done" && verdict !== "VALID" && `done, but its last verdict is ${verdict ?? "missing"}`,
    state === "done" && waiting.length > 0 && `done before ${waiting.map((other) => other.id).join(", ")}`,
    state !== "done" && verdict === "VALID" && "VALID, but not marked done",
  ];
  return found.filter((each) => typeof each === "string");
}
