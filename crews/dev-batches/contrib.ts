// The names of branches and the messages of commits, by the pack's `contrib`.

import type { Pack } from "../../commands/dev/lib/pack.ts";
import type { Kind } from "../../commands/dev/lib/spec.ts";

const TYPES = { bug: "fix", refactor: "refactor", perf: "perf" };

interface Change {
  code: string;
  kind: Kind | null;
}

/** A slot that is not named here stands for `rest`. */
function fill(template: string, { code, kind }: Change, more: Record<string, string>, rest: string): string {
  const values = new Map(Object.entries({ type: kind ? TYPES[kind] : "feat", code, scope: code, ...more }));
  return template.replace(/<([\w -]+)>/g, (_, slot: string) => values.get(slot.toLowerCase()) ?? rest);
}

export function branchName({ contrib }: Pick<Pack, "contrib">, change: Change): string {
  return fill(contrib.branch ?? "<type>/<code>", change, {}, change.code).replace(/\/$/, `/${change.code}`);
}

/** It ends a batch's commit message, so that the commit can be found again. */
export function trailer(code: string, batch = ""): string {
  return `Dev-Batch: ${code}/${batch}`;
}

export function commitMessage(
  { contrib }: Pick<Pack, "contrib">,
  change: Change,
  batch: { id: string; name: string },
): string {
  const template = contrib.commit?.includes("<") ? contrib.commit : "<type>(<code>): <subject>";
  return `${fill(template, change, { batch: batch.id }, batch.name)}\n\n${trailer(change.code, batch.id)}`;
}
