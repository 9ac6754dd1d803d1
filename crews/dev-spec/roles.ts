// The roles that write and review a spec.

import { QUESTION } from "../../commands/dev/lib/questions.ts";
import { list, record } from "../../commands/dev/lib/shape.ts";
import { CHANGE, type Kind, SPEC } from "../../commands/dev/lib/spec.ts";

const ON_QUESTIONS = `Invent nothing. Ask what only the user can know: Blocking if the work cannot be
planned without it, Major if a wrong guess means rework, else Minor. Do not ask what is decided, or what
the code shows.`;

export const ANALYST = {
  name: "analyst",
  instructions: `Write the spec of a feature in the language of its business: no classes, files or
frameworks. Look at the code for the words that it uses already. Each rule is one statement that a test can
check.
${ON_QUESTIONS}`,
  answer: SPEC,
};

const AIMS: Record<Kind, string> = {
  bug: "a bug. Find its cause in the code. The first criterion is that the failure shown is gone",
  refactor:
    "a refactor. Behaviour stays as it is, so each criterion is about structure, with a test that pins it",
  perf: "a speed-up. Each criterion has a number, set against the measurement shown",
};

export function changeAnalyst(kind: Kind) {
  return {
    name: "analyst",
    instructions: `Write the brief for ${AIMS[kind]}. List the behaviour that must not change, with the
test that pins it.
${ON_QUESTIONS}`,
    answer: CHANGE,
  };
}

export const SPEC_REVIEWER = {
  name: "spec reviewer",
  instructions: `Find what would stop a developer: contradictions, missing cases, rules that no test can
check, and clashes with the code. Raise only Blocking and Major questions, each with its evidence, and none
that the document asks or decides already. No questions is a good answer.`,
  answer: record({ questions: list(QUESTION, 0, 12) }),
  steps: 16,
};
