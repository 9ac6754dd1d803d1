// Specs and change briefs: what the analyst answers, and the documents made of that.

import { bullets, document, line, sectionsOf, table } from "./markdown.ts";
import { type Decision, decisionTable, QUESTION, type Question, questionTable } from "./questions.ts";
import { type Infer, list, record, text } from "./shape.ts";

export const KINDS = ["bug", "refactor", "perf"] as const;
export type Kind = (typeof KINDS)[number];

export const SPEC = record({
  title: text(),
  context: text(),
  vocabulary: list(record({ term: text(), meaning: text() })),
  overview: text(),
  use_cases: list(record({ name: text(), steps: list(text(), 1, 7) }), 1),
  rules: list(record({ name: text(), statement: text("One testable statement") }), 1),
  data: list(text()),
  states: list(text()),
  cross_cutting: list(text()),
  relations: list(text()),
  out_of_scope: list(text()),
  assumptions: list(text()),
  questions: list(QUESTION, 0, 12),
});

export const CHANGE = record({
  title: text(),
  context: text(),
  criteria: list(record({ name: text(), statement: text(), proof: text("The test that will show it") }), 1),
  preserve: list(record({ behaviour: text(), test: text("The test that pins it, or `none yet`") })),
  questions: list(QUESTION, 0, 12),
});

export interface Discussion {
  open: Question[];
  decided: Decision[];
}

function heading(prefix: string, at: number, name: string): string {
  return `### ${prefix}-${String(at + 1).padStart(2, "0")} — ${line(name)}`;
}

export function renderSpec(code: string, spec: Infer<typeof SPEC>, { open, decided }: Discussion): string {
  const numbered = (steps: string[]) => steps.map((step, at) => `${at + 1}. ${line(step)}`).join("\n");
  const sections = {
    Context: [line(spec.context)],
    Vocabulary: [
      table(
        ["Term", "Meaning"],
        spec.vocabulary.map(({ term, meaning }) => [term, meaning]),
      ),
    ],
    Overview: [line(spec.overview)],
    "Use cases": spec.use_cases.flatMap(({ name, steps }, at) => [heading("UC", at, name), numbered(steps)]),
    "Business rules": spec.rules.flatMap(({ name, statement }, at) => [
      heading("BR", at, name),
      line(statement),
    ]),
    Data: [bullets(spec.data)],
    States: [bullets(spec.states)],
    "Cross-cutting": [bullets(spec.cross_cutting)],
    Relations: [bullets(spec.relations)],
    "Out of scope": [bullets(spec.out_of_scope)],
    Assumptions: [bullets(spec.assumptions)],
    "Open questions": [questionTable(open)],
    Decisions: [decisionTable(decided)],
  };
  const blocks = Object.entries(sections).flatMap(([name, body], at) => [`## ${at + 1}. ${name}`, ...body]);
  return document(`# SPEC-${code} — ${line(spec.title)}`, ...blocks);
}

export function renderChange(
  code: string,
  kind: Kind,
  change: Infer<typeof CHANGE>,
  talk: Discussion,
): string {
  return document(
    `# CHANGE-${code} (${kind}) — ${line(change.title)}`,
    "## Context",
    line(change.context),
    "## Criteria",
    ...change.criteria.flatMap(({ name, statement, proof }, at) => [
      heading("CH", at, name),
      line(statement),
      `Proof: ${line(proof)}`,
    ]),
    "## Behaviour to preserve",
    table(
      ["Behaviour", "Test"],
      change.preserve.map(({ behaviour, test }) => [behaviour, test]),
    ),
    "## Open questions",
    questionTable(talk.open),
    "## Decisions",
    decisionTable(talk.decided),
  );
}

/** The rules and criteria, each of which needs a test. */
export function idsOf(brief: string): string[] {
  return sectionsOf(brief, 3).flatMap(({ title }) => title.match(/^(BR|CH)-\d+/)?.[0] ?? []);
}

/** Null for a spec. */
export function kindOf(brief: string): Kind | null {
  const named = brief.match(/^# CHANGE-\S+ \((\w+)\)/m)?.[1];
  return KINDS.find((kind) => kind === named) ?? null;
}

export function titleOf(brief: string): string | undefined {
  return brief.match(/^# .*? — (.+)/m)?.[1];
}
