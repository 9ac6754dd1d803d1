// Gaps, the verdict that follows from them, and `<CODE>-VERIFY-F<n>.md`.

import { document, rowsOf, sectionsOf, table } from "./markdown.ts";
import { SEVERITIES, severityOf } from "./questions.ts";
import { type Infer, oneOf, record, text } from "./shape.ts";

export const AXES = [
  "Correctness",
  "Reuse",
  "Simplification",
  "Cost",
  "Placement",
  "Conventions",
  "Test",
  "Plan",
  "Scope",
] as const;

export const GAP = record({
  severity: oneOf(SEVERITIES),
  axis: oneOf(AXES),
  gap: text(),
  evidence: text("A file and line, or a test's output"),
  fix: text(),
});
export type Gap = Infer<typeof GAP>;

export type Verdict = "VALID" | "GAPS";

export function mustBeMended(gap: Gap): boolean {
  return gap.severity !== "Minor";
}

export function verdictOf(gaps: Gap[]): Verdict {
  return gaps.some(mustBeMended) ? "GAPS" : "VALID";
}

export function axisOf(word = ""): Gap["axis"] | undefined {
  return AXES.find((axis) => axis.toLowerCase() === word.toLowerCase());
}

export function gapTable(gaps: Gap[]): string {
  const rows = gaps.map(({ severity, axis, gap, evidence, fix }) => [severity, axis, gap, evidence, fix]);
  return table(["Severity", "Axis", "Gap", "Evidence", "Fix"], rows);
}

export function gapsIn(text: string): Gap[] {
  return rowsOf(text).flatMap(({ severity, axis, gap, evidence = "", fix = "" }) =>
    gap ? { severity: severityOf(severity), axis: axisOf(axis) ?? "Correctness", gap, evidence, fix } : [],
  );
}

export function renderVerdict(gaps: Gap[], when: string, by: string): string {
  return document(
    `## Verdict — ${verdictOf(gaps)}`,
    `${when}, by ${by}.`,
    gaps.length > 0 ? gapTable(gaps) : "No gaps.",
  );
}

/** Oldest first. */
export function verdictsOf(file: string): { verdict: Verdict; gaps: Gap[] }[] {
  return sectionsOf(file, 2).flatMap(({ title, text }) => {
    const said = title.match(/^Verdict\W+(VALID|GAPS)/i)?.[1];
    return said ? { verdict: said.toUpperCase() as Verdict, gaps: gapsIn(text) } : [];
  });
}
