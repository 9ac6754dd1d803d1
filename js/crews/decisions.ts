// Decision tasks, and the `when` clauses that read their answers.

import { log } from "../console.ts";
import { isCancellation, misuse } from "../errors.ts";
import { hasJudge, type Judgement, judge, type Question } from "../llm/judge.ts";

/** A choice is its option. A score runs from 0, the first label, to 1, the last. */
export type Answers = Record<string, string | number>;

export async function decide(
  name: string,
  decision: Ork.Decision,
  state: string,
  skipsModel: boolean,
): Promise<Answers> {
  const { questions, fallback, minConfidence = 0 } = decision;
  const asked = Object.entries(questions).map(([id, question]): [string, Question] => {
    const instructions = question.instructions ?? id;
    return [
      id,
      "choice" in question
        ? { type: "choice", instructions, criteria: question.choice }
        : { type: "score", instructions, criteria: question.score },
    ];
  });
  let judged: Record<string, Judgement> = {};
  try {
    // With no fallback, the ordinary model judges.
    if (!skipsModel && (!fallback || (await hasJudge())))
      judged = await judge(state, Object.fromEntries(asked));
  } catch (error) {
    if (!fallback || isCancellation(error)) throw error;
    log.warn(`the decision ${name} takes its fallback:`, error);
  }
  const answer = ([id, question]: [string, Question]) => {
    const sure = (judged[id]?.confidence ?? 1) >= minConfidence ? judged[id] : undefined;
    const preset = fallback?.[id];
    let value = sure?.choice ?? preset;
    if (question.type === "score") {
      const place = sure?.score ?? question.criteria.indexOf(String(preset));
      value = place >= 0 ? place / Math.max(question.criteria.length - 1, 1) : preset;
    }
    if (value === undefined) throw new Error(`the question ${id} has no sure answer, and no fallback`);
    return [id, value];
  };
  return Object.fromEntries(asked.map(answer));
}

export function fits(clauses: Ork.Clauses, answers: Answers): boolean {
  return Object.entries(clauses).every(([id, clause]) => {
    const answer = answers[id];
    if (typeof answer !== "number") return [clause].flat().includes(String(answer));
    const [, sign, limit] = String(clause).match(/^\s*(>=|<=|==?|!=|>|<)\s*(-?[\d.]+)\s*$/) ?? [];
    if (!sign) throw misuse(`the clause for the score ${id} must be a comparison such as ">= 0.7"`);
    const order = Math.sign(answer - Number(limit));
    return sign === "!=" ? order !== 0 : sign.includes(["<", "=", ">"][order + 1] ?? "");
  });
}
