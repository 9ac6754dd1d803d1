// The questions that a spec or a plan leaves open, and the decisions that close them.

import { rowsOf, section, table } from "./markdown.ts";
import { type Infer, oneOf, record, text } from "./shape.ts";

export const SEVERITIES = ["Blocking", "Major", "Minor"] as const;
export type Severity = (typeof SEVERITIES)[number];

export const QUESTION = record({
  severity: oneOf(SEVERITIES),
  question: text(),
  evidence: text("The section, or the file and line, that raises it"),
});
export type Question = Infer<typeof QUESTION>;

export interface Decision {
  question: string;
  answer: string;
}

/** What cannot be read is taken for the worst. */
export function severityOf(cell = ""): Severity {
  return SEVERITIES.find((each) => cell.toLowerCase().includes(each.toLowerCase())) ?? "Blocking";
}

export function isBlocking({ severity }: { severity: Severity }): boolean {
  return severity === "Blocking";
}

/** Blocking first, each once, and none that is decided. */
export function stillOpen(questions: Question[], decisions: Decision[]): Question[] {
  const key = ({ question }: { question: string }) => question.toLowerCase().replace(/\s+/g, " ").trim();
  const seen = new Set(decisions.map(key));
  return questions
    .toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))
    .filter((each) => !seen.has(key(each)) && seen.add(key(each)));
}

export function questionTable(questions: Question[]): string {
  const rows = questions.map(({ severity, question, evidence }) => [severity, question, evidence, ""]);
  return table(["Severity", "Question", "Evidence", "Answer"], rows);
}

export function decisionTable(decisions: Decision[]): string {
  return table(
    ["Question", "Answer"],
    decisions.map(({ question, answer }) => [question, answer]),
  );
}

/** A person closes a question by filling in its Answer. */
export function questionsOf(document: string): { open: Question[]; decided: Decision[] } {
  const asked = rowsOf(section(document, "Open questions")).filter((row) => row.severity || row.question);
  const open = asked
    .filter((row) => !row.answer)
    .map(({ severity, question = "", evidence = "" }) => ({
      severity: severityOf(severity),
      question,
      evidence,
    }));
  const decided = [...rowsOf(section(document, "Decisions")), ...asked].flatMap(({ question, answer }) =>
    question && answer ? [{ question, answer }] : [],
  );
  return { open, decided };
}
