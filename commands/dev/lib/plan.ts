// `<CODE>-PLAN.md`. It is the truth about the batches' order and state, so a person may edit it.

import { batchId, type Draft, type DraftBatch, idsTestedBy } from "./draft.ts";
import {
  document,
  line,
  listOf,
  partsOf,
  rowsOf,
  section,
  sectionsOf,
  table,
  unescaped,
} from "./markdown.ts";
import type { Node } from "./order.ts";
import { isBlocking, type Question, questionTable } from "./questions.ts";

export interface Batch extends Node {
  name: string;
  state: "open" | "blocked" | "done";
}

const HEADING = /^Batch +(F\d+) +[—–-]+ +(.*) +[—–-]+ +(open|blocked|done)\b/i;

export function renderPlan(code: string, draft: Draft, ids: string[], questions: Question[]): string {
  const state = questions.some(isBlocking) ? "blocked" : "open";
  const summary = (batch: DraftBatch, at: number) => [
    batchId(at),
    batch.intent,
    idsTestedBy(batch).join(", "),
    batch.depends_on.join(", ") || "—",
    batch.reason,
  ];
  const boxes = (batch: DraftBatch) => [
    ...batch.steps.map((step, at) => `- [ ] Step ${at + 1} — ${line(step.title)}`),
    "- [ ] Build and suite",
  ];
  const trace = (id: string) =>
    [
      id,
      draft.batches.flatMap((batch, at) => (idsTestedBy(batch).includes(id) ? batchId(at) : [])),
      draft.batches
        .flatMap(({ steps }) => steps.flatMap((step) => step.tests))
        .flatMap((test) => (test.ids.includes(id) ? test.name : [])),
      draft.batches
        .flatMap(({ elements }) => elements)
        .flatMap(({ name, owns }) => (owns.includes(id) ? name : [])),
    ].map((cell) => [cell].flat().join(", "));
  return document(
    `# ${code.toUpperCase()}-PLAN`,
    "## Summary",
    table(["Batch", "Intent", "Ids", "Depends on", "Reason"], draft.batches.map(summary)),
    "## Batches",
    ...draft.batches.flatMap((batch, at) => [
      `### Batch ${batchId(at)} — ${line(batch.name)} — ${state}`,
      boxes(batch).join("\n"),
    ]),
    "## Scope",
    line(draft.scope),
    "## Traceability",
    table(["Id", "Batch", "Tests", "Owner"], ids.map(trace)),
    "## Design",
    line(draft.design),
    "## Open questions",
    questionTable(questions),
  );
}

export function batchesOf(plan: string): Batch[] {
  const summary = rowsOf(section(plan, "Summary") || plan);
  const headings = partsOf(plan, /^Batch /i);
  return headings.map(({ title }) => {
    const [, given, name = "", state = ""] = title.match(HEADING) ?? [];
    if (!given)
      throw new Error(`the plan's heading "${title}" must read: Batch F1 — name — open, blocked or done`);
    const id = given.toUpperCase();
    const row = summary.find((each) => listOf(each.batch)[0]?.toUpperCase() === id);
    const dependsOn = listOf(row?.["depends on"]?.toUpperCase());
    return { id, name: unescaped(name), state: state.toLowerCase() as Batch["state"], dependsOn };
  });
}

export function markDone(plan: string, id: string, date: string): string {
  const own = sectionsOf(plan, 3).find(({ title }) => title.match(HEADING)?.[1]?.toUpperCase() === id);
  if (!own) return plan;
  const heading = `### Batch ${id} — ${own.title.match(HEADING)?.[2]} — done (${date})`;
  return plan.replace(own.text, () => own.text.replace(/.*/, () => heading).replace(/^- \[ \]/gm, "- [x]"));
}
