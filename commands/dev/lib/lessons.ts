// Finds the gaps that keep coming back, and turns them into proposed lines for the project's guides.

import { bullets, document, line, unique } from "./markdown.ts";
import { isPlainPath } from "./paths.ts";
import { type Infer, list, record, text } from "./shape.ts";
import type { Gap } from "./verdict.ts";

export const MIN_BATCHES = 3;

export interface Seen extends Gap {
  /** `cart/F1#2`: the batch, and the row's place in its file. */
  id: string;
}

const MOTIF = record({
  title: text(),
  gaps: list(text("A gap's id"), MIN_BATCHES),
  owner: text("The one file that should hold the lines, such as AGENTS.md"),
  lines: list(text("An instruction that would have prevented the gaps"), 1, 5),
});
export const MOTIFS = record({ motifs: list(MOTIF, 0, 3) });

export type Motif = Infer<typeof MOTIF>;
export type Proposal = Motif & { id: string; axis: string };

export function batchCount(ids: string[]): number {
  return unique(ids.map((id) => id.replace(/#.*/, ""))).length;
}

/** The motifs that the gaps bear out, citing no others. */
export function borneOut(motifs: Motif[], gaps: Seen[]): Motif[] {
  return motifs
    .map((motif) => ({ ...motif, gaps: motif.gaps.filter((id) => gaps.some((gap) => gap.id === id)) }))
    .filter((motif) => batchCount(motif.gaps) >= MIN_BATCHES && isPlainPath(motif.owner));
}

export function renderProposals(proposals: Proposal[]): string {
  return document(
    "# Proposals",
    ...proposals.flatMap(({ id, axis, title, owner, lines, gaps }) => [
      `## ${id} — ${axis} — ${line(title)}`,
      `For \`${owner}\`, from ${gaps.join(", ")}:`,
      bullets(lines),
    ]),
  );
}

/** A patch that `git apply` takes, adding the lines to the end of a file. `old` is null for a new one. */
export function patchFor(path: string, old: string | null, lines: string[]): string {
  const kept = old?.match(/[^\n]*\n|[^\n]+/g) ?? [];
  const last = kept.at(-1);
  const added = lines.map((each) => `+- ${line(each)}${last?.endsWith("\r\n") ? "\r" : ""}\n`).join("");
  const head = `--- ${old === null ? "/dev/null" : `a/${path}`}\n+++ b/${path}\n`;
  if (last === undefined) return `${head}@@ -0,0 +1,${lines.length} @@\n${added}`;
  const context = last.endsWith("\n") ? ` ${last}` : `-${last}\n\\ No newline at end of file\n+${last}\n`;
  return `${head}@@ -${kept.length},1 +${kept.length},${lines.length + 1} @@\n${context}${added}`;
}
