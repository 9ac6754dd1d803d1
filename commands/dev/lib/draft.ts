// What the planner answers, and what makes such a draft unusable.

import { unique } from "./markdown.ts";
import { orderFaults } from "./order.ts";
import { isTestFile, type Pack } from "./pack.ts";
import { isPlainPath, isUnder } from "./paths.ts";
import { QUESTION } from "./questions.ts";
import { flag, type Infer, list, record, text } from "./shape.ts";

const STEP = record({
  title: text(),
  test_file: text(),
  tests: list(record({ name: text("As it will stand in the file"), ids: list(text()), asserts: text() }), 1),
  doubles: list(text("A test helper's path")),
  stubs: list(text("A production file that needs an empty stub before the test can compile")),
  production: list(text("A file that the step adds or changes"), 1),
});

const BATCH = record({
  name: text(),
  intent: text(),
  depends_on: list(text("An earlier batch: the first is F1")),
  reason: text("Why it is cut and ordered so"),
  design: list(record({ rule: text("Its id"), applied: flag(), reason: text() })),
  decisions: list(text()),
  elements: list(record({ name: text(), path: text(), owns: list(text("An id")) }), 1),
  steps: list(STEP, 1, 5),
  assumptions: list(text()),
});

export const DRAFT = record({
  scope: text(),
  design: text(),
  batches: list(BATCH, 1, 8),
  questions: list(QUESTION, 0, 12),
});

export type Draft = Infer<typeof DRAFT>;
export type DraftBatch = Infer<typeof BATCH>;

export function batchId(at: number): string {
  return `F${at + 1}`;
}

export function idsTestedBy(batch: DraftBatch): string[] {
  return unique(batch.steps.flatMap((step) => step.tests.flatMap((test) => test.ids)));
}

export interface Files {
  tests: string[];
  production: string[];
}

/** A sheet's paths become rules of the gate, so each must be plain and on its own side. */
export function pathFaults(pack: Pack, work: string, { tests, production }: Files): string[] {
  const faultOf = (path: string, isTest: boolean) => {
    if (!isPlainPath(path)) return `${path} is not a plain relative path`;
    if (isUnder(path, work) || isUnder(path, ".orkeon")) return `${path} belongs to the workflow`;
    if (isTestFile(pack, path) === isTest) return [];
    return `${path} is ${isTest ? "not " : ""}a test file by the pack's layout`;
  };
  return [
    ...tests.flatMap((path) => faultOf(path, true)),
    ...production.flatMap((path) => faultOf(path, false)),
  ];
}

export function draftFaults({ batches }: Draft, ids: string[], pack: Pack, work: string): string[] {
  const tested = batches.flatMap(idsTestedBy);
  const owned = batches.flatMap((batch) => batch.elements.flatMap((element) => element.owns));
  const batchFaults = ({ design, steps }: DraftBatch) => [
    ...Object.keys(pack.designRules)
      .filter((id) => !design.some(({ rule }) => rule === id))
      .map((id) => `the design rule ${id} is neither applied nor waived`),
    ...pathFaults(pack, work, {
      tests: steps.flatMap((step) => [step.test_file, ...step.doubles]),
      production: steps.flatMap((step) => [...step.production, ...step.stubs]),
    }),
  ];
  return unique([
    ...orderFaults(batches.map((batch, at) => ({ id: batchId(at), dependsOn: batch.depends_on }))),
    ...ids.filter((id) => !tested.includes(id)).map((id) => `${id} has no test`),
    ...ids.filter((id) => !owned.includes(id)).map((id) => `no code element owns ${id}`),
    ...tested.filter((id) => !ids.includes(id)).map((id) => `${id} is not one of ${ids.join(", ")}`),
    ...batches.flatMap((batch, at) => batchFaults(batch).map((fault) => `${batchId(at)}: ${fault}`)),
  ]);
}
