// Closed questions for the decision model: see src/llm/judge.rs.

import { call } from "../bridge.ts";
import { isCancellation, messageOf } from "../errors.ts";
import { EFFORTS } from "./config.ts";

const MIN_PROBABILITY = 0.6;

export type Question =
  | { type: "choice"; instructions: string; criteria: Record<string, string> }
  | { type: "score"; instructions: string; criteria: readonly string[] };

export interface Judgement {
  choice: string | null;
  score: number | null;
  confidence: number | null;
}

export const hasJudge = () => call<boolean>("llm.hasJudge");

export function judge(
  state: string,
  questions: Record<string, Question>,
): Promise<Record<string, Judgement>> {
  return call("llm.judge", { state, questions }, { droppable: true });
}

/** It fails open: with no judge, or an unsure one, the value is the fallback. */
async function pickRung(
  text: string,
  what: string,
  ladder: readonly string[],
  low?: string,
  high?: string,
  fallback?: string,
) {
  const first = ladder.indexOf(low ?? "");
  const last = ladder.indexOf(high ?? "");
  const rungs = ladder.slice(Math.max(first, 0), last < 0 ? undefined : last + 1);
  const fallBack = (reason: string, probability: number | null = null): Ork.Picked => ({
    value: fallback ?? rungs.at(-1) ?? "",
    reason,
    picked: false,
    probability,
  });
  try {
    if (!(await hasJudge())) return fallBack("no decision model is set");
    const criteria = Object.fromEntries(
      rungs.map((rung, at) => [rung, `step ${at + 1} of ${rungs.length}, weakest first`]),
    );
    const instructions = `Choose the lowest ${what} that is enough for this request.`;
    const { choice, confidence } =
      (await judge(text, { [what]: { type: "choice", instructions, criteria } }))[what] ?? {};
    if (!choice || (confidence ?? 1) < MIN_PROBABILITY)
      return fallBack("the decision model was unsure", confidence);
    return {
      value: choice,
      reason: "the decision model chose it",
      picked: true,
      probability: confidence ?? null,
    };
  } catch (error) {
    if (isCancellation(error)) throw error;
    return fallBack(messageOf(error));
  }
}

export const pick: Ork.Llm["pick"] = async (text, { profile, effort }) => {
  const picked = await Promise.all([
    profile && pickRung(text, "profile", profile.ladder, profile.floor, profile.ceiling, profile.fallback),
    effort && pickRung(text, "effort", EFFORTS, effort.min, effort.max, effort.fallback),
  ]);
  return { ...(picked[0] && { profile: picked[0] }), ...(picked[1] && { effort: picked[1] }) };
};
