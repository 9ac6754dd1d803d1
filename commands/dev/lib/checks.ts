// The checks that need no model: RED, GREEN, COST and the gate.

import { hasTag, isInLayout, isTestFile, type Pack, tagFor } from "./pack.ts";
import { escaped } from "./paths.ts";
import type { Ran } from "./programs.ts";
import type { Sheet, Step } from "./sheet.ts";
import type { Gap } from "./verdict.ts";

export interface Outcome {
  /** What the role changed. */
  changed: string[];
  /** The first run that failed, else the last. */
  ran: Pick<Ran, "passed" | "isBroken">;
}

/** The planned tests and tags that the test files' text lacks. `adds_up` is the same name as "adds up". */
export function missingTests(pack: Pack, steps: Pick<Step, "cases">[], source: string): string[] {
  const letters = (text: string) => text.toLowerCase().replace(/[^\p{L}\d]/gu, "");
  const written = letters(source);
  return steps
    .flatMap((step) => step.cases)
    .flatMap(({ name, ids }) => [
      ...(written.includes(letters(name)) ? [] : [`there is no test named ${name}`]),
      ...ids.filter((id) => !hasTag(pack, source, id)).map((id) => `no test carries ${tagFor(pack, id)}`),
    ]);
}

/** A refactor's tests pin what works already, so they need not fail. */
export function redFaults(
  pack: Pack,
  stubs: string[],
  { changed, ran }: Outcome,
  mustFail: boolean,
): string[] {
  const foreign = changed.filter((path) => !isTestFile(pack, path) && !stubs.includes(path));
  if (foreign.length > 0) return [`the test author changed ${foreign.join(", ")}`];
  if (!changed.some((path) => isTestFile(pack, path))) return ["no test file changed"];
  if (ran.isBroken) return ["the test did not run to its end"];
  return ran.passed && mustFail ? ["the test passes before the code is written, so it proves nothing"] : [];
}

export function greenFaults(pack: Pack, { changed, ran }: Outcome, mustChange: boolean): string[] {
  const tests = changed.filter((path) => isTestFile(pack, path));
  if (tests.length > 0) return [`the implementer changed ${tests.join(", ")}`];
  if (!ran.passed) return ["the test still fails"];
  return mustChange && changed.length === 0
    ? ["the test passes with no change to the code, so it is flaky"]
    : [];
}

const LOOP =
  /^\s*('\w+: *)?(async +)?(for|foreach|while|loop|do)\b|\.(for_?each|map|flat_?map|select)\s*\(.*(=>|\|)/i;

/** The new lines that call a receiver inside a loop, by their numbers. Nesting is read from indentation. */
export function ioInLoops(before: string, after: string, receivers: string[]): number[] {
  if (receivers.length === 0) return [];
  const names = receivers.map((name) => name.split("*").map(escaped).join("\\w*")).join("|");
  const call = new RegExp(`(?<![A-Za-z\\d])(${names})\\s*(\\??\\.|::|\\()`, "i");
  const old = new Set(before.split("\n"));
  const found: number[] = [];
  let loops: number[] = [];
  for (const [at, text] of after.split("\n").entries()) {
    if (/^\s*(\{?\s*$|\/\/|#|\*)/.test(text)) continue;
    const indent = text.search(/\S/);
    loops = loops.filter((outer) => outer < indent);
    const head = LOOP.exec(text);
    // What a loop runs over is fetched once, so on its first line only a callback's body counts.
    const repeated = loops.length > 0 ? text : head?.[4] ? text.slice(head.index + head[0].length) : "";
    if (call.test(repeated) && !old.has(text)) found.push(at + 1);
    if (head) loops.push(indent);
  }
  return found;
}

export interface Evidence {
  changed: string[];
  /** The text of the batch's test files. */
  tests: string;
  /** What `git diff --check` printed. */
  whitespace: string;
}

export interface Check {
  name: string;
  axis: Gap["axis"];
  faults: string[];
  fix: string;
}

/** Git takes the CR of a CRLF line for trailing white space. */
function whitespaceFaults(printed: string): string[] {
  const kept = printed.replace(/^.*: trailing whitespace\.\n\+(.*\S)?\r$/gm, "");
  return kept.split("\n").filter((line) => /^[^+-].*:\d+: /.test(line));
}

export function gate(pack: Pack, sheet: Sheet, { changed, tests, whitespace }: Evidence): Check[] {
  return [
    {
      name: "Every box is ticked",
      axis: "Plan",
      faults: sheet.steps
        .filter(({ open }) => open.length > 0)
        .map((step) => `step ${step.number}: ${step.open.join(", ")}`),
      fix: "Finish the step",
    },
    {
      name: "Every design rule is applied or waived",
      axis: "Plan",
      faults: Object.keys(pack.designRules).filter((rule) => !sheet.design[rule]),
      fix: "Give it a verdict and a reason in the sheet",
    },
    {
      name: "Every changed file is in the layout or in the sheet",
      axis: "Scope",
      faults: changed.filter((path) => !isInLayout(pack, path) && !sheet.paths.includes(path)),
      fix: "Name it in the sheet's anchors, or take the change back",
    },
    {
      name: "Every id is tagged in a test",
      axis: "Test",
      faults: sheet.ids.filter((id) => !hasTag(pack, tests, id)),
      fix: `Write ${tagFor(pack, "<id>")} at the test that covers it`,
    },
    {
      name: "git diff --check is clean",
      axis: "Conventions",
      faults: whitespaceFaults(whitespace),
      fix: "Remove the white space or the conflict marker",
    },
  ];
}

export function gateGaps(checks: Check[]): Gap[] {
  return checks
    .filter(({ faults }) => faults.length > 0)
    .map(({ name, axis, faults, fix }) => ({
      severity: "Blocking",
      axis,
      gap: `Not so: ${name}`,
      evidence: faults.slice(0, 20).join("; "),
      fix,
    }));
}
