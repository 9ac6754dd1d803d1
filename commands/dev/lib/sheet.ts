// `<CODE>-PLAN-F<n>.md`, a batch's sheet. The run follows what it says now, so a person may edit it.

import { type DraftBatch, type Files, idsTestedBy } from "./draft.ts";
import {
  appendTo,
  bullets,
  document,
  line,
  listOf,
  partsOf,
  rowsOf,
  section,
  table,
  unique,
} from "./markdown.ts";
import { narrowCommand, type Pack, tagFor } from "./pack.ts";
import { type Gap, gapsIn, gapTable } from "./verdict.ts";

export const BOXES = ["RED", "GREEN", "COST"] as const;
export type Box = (typeof BOXES)[number];

const TICKS = /^([-* ]*)TDD:.*/m;

function ticksLine(open: readonly Box[]): string {
  return `TDD: ${BOXES.map((box) => `${box} [${open.includes(box) ? " " : "x"}]`).join(" ")}`;
}

export interface Step extends Files {
  number: number;
  title: string;
  text: string;
  /** The boxes that are not ticked. */
  open: Box[];
  cases: { name: string; ids: string[] }[];
  doubles: string[];
  stubs: string[];
  /** What a correction step is to mend. */
  gaps: Gap[];
}

export interface Sheet extends Files {
  text: string;
  steps: Step[];
  ids: string[];
  /** The design rules that have a verdict and a reason. */
  design: Record<string, "applied" | "waived" | undefined>;
  /** Every path that it names. */
  paths: string[];
}

export function renderSheet(code: string, id: string, batch: DraftBatch, pack: Pack): string {
  const design = batch.design
    .filter(({ rule }) => Object.hasOwn(pack.designRules, rule))
    .map(({ rule, applied, reason }) => [
      rule,
      pack.designRules[rule] ?? "",
      applied ? "applied" : "waived",
      reason,
    ]);
  const anchors = batch.steps.map(({ test_file, doubles, stubs, production }, at) =>
    [[String(at + 1)], [test_file], doubles, stubs, production].map((paths) => paths.join(", ") || "—"),
  );
  const commands = unique(batch.steps.map((step) => narrowCommand(pack, step.test_file)));
  return document(
    `# ${code.toUpperCase()}-PLAN-${id} — ${line(batch.name)}`,
    "## Intent",
    line(batch.intent),
    bullets([
      `Ids: ${idsTestedBy(batch).join(", ")}`,
      `Depends on: ${batch.depends_on.join(", ") || "none"}`,
    ]),
    "## Design",
    table(["Rule", "Statement", "Verdict", "Reason"], design),
    "## Decisions",
    bullets(batch.decisions),
    "## TDD sequence",
    ...batch.steps.flatMap(({ title, tests }, at) => [
      `### Step ${at + 1} — ${line(title)}`,
      table(
        ["Test", "Ids", "Asserts"],
        tests.map(({ name, ids, asserts }) => [name, ids.join(", "), asserts]),
      ),
      ticksLine(BOXES),
    ]),
    "## Test policy",
    bullets([
      `A test names each id that it covers as \`${tagFor(pack, "<id>")}\`.`,
      ...commands.map((each) => `Run: \`${each}\``),
    ]),
    "## Code elements",
    table(
      ["Element", "Path", "Owns"],
      batch.elements.map(({ name, path, owns }) => [name, path, owns.join(", ")]),
    ),
    "## Anchors",
    table(["Step", "Test", "Doubles", "Stubs", "Production"], anchors),
    "## Assumptions",
    bullets(batch.assumptions),
  );
}

export function readSheet(text: string): Sheet {
  const anchors = rowsOf(section(text, "Anchors"));
  const steps = partsOf(text, /^Step /i).flatMap((part): Step[] => {
    const [, number, title = ""] = part.title.match(/^Step +(\d+)[\s—–-]*(.*)/i) ?? [];
    if (!number) return [];
    const own = anchors.find((row) => Number(row.step) === Number(number)) ?? {};
    return [
      {
        number: Number(number),
        title,
        text: part.text,
        open: BOXES.filter(
          (box) => !new RegExp(`${box}\\s*\\[x\\]`, "i").test(part.text.match(TICKS)?.[0] ?? ""),
        ),
        cases: rowsOf(part.text).flatMap(({ test, ids }) => (test ? { name: test, ids: listOf(ids) } : [])),
        tests: listOf(own.test),
        doubles: listOf(own.doubles),
        stubs: listOf(own.stubs),
        production: listOf(own.production),
        gaps: gapsIn(part.text),
      },
    ];
  });
  const design = rowsOf(section(text, "Design")).flatMap(({ rule, verdict, reason }) => {
    const said = verdict?.toLowerCase();
    return reason && (said === "applied" || said === "waived") ? [[rule, said]] : [];
  });
  const tests = unique(steps.flatMap((step) => step.tests));
  const production = unique(steps.flatMap((step) => [...step.production, ...step.stubs]));
  return {
    ...{ text, steps, tests, production },
    ids: unique(steps.flatMap((step) => step.cases.flatMap((each) => each.ids))),
    design: Object.fromEntries(design),
    paths: unique([...tests, ...production, ...steps.flatMap((step) => step.doubles)]),
  };
}

/** Leaves the `open` boxes of those steps empty, and ticks the others. */
export function withOpenBoxes(text: string, numbers: number[], open: readonly Box[]): string {
  const ticks = ticksLine(open);
  const marked = (step: string) =>
    TICKS.test(step) ? step.replace(TICKS, `$1${ticks}`) : `${step}${ticks}\n\n`;
  const steps = readSheet(text).steps.filter((step) => numbers.includes(step.number));
  return steps.reduce((sheet, step) => sheet.replace(step.text, () => marked(step.text)), text);
}

export function withCorrection(text: string, gaps: Gap[]): string {
  const number = Math.max(0, ...readSheet(text).steps.map((step) => step.number)) + 1;
  return appendTo(
    text,
    "TDD sequence",
    `### Step ${number} — Correction\n\n${gapTable(gaps)}\n\n${ticksLine(BOXES)}`,
  );
}

/** The next steps to work on: consecutive ones on one test file share their GREEN. */
export function nextSteps(steps: Step[]): Step[] {
  const open = steps.filter((step) => step.open.length > 0);
  const [first, ...rest] = open;
  if (!first) return [];
  // A correction goes before a GREEN that is stuck, as the fault may be in its test.
  const correction = open.findLast((step) => step.gaps.length > 0);
  const stuck = open.filter((step) => step !== correction && !step.open.includes("RED"));
  if (correction && stuck.length > 0) return [correction, ...stuck];
  const follows = (step: Step, at: number) =>
    step.number === first.number + at + 1 &&
    first.tests.length > 0 &&
    String(step.tests) === String(first.tests);
  const end = rest.findIndex((step, at) => !follows(step, at));
  return [first, ...rest.slice(0, end < 0 ? undefined : end)];
}
