// What an agent's `onError` is told, and may answer.

import { errors, messageOf } from "../errors.ts";

export const errorActions: typeof ErrorAction = {
  fail: () => ({ kind: "fail" }),
  skip: () => ({ kind: "fallback", value: null }),
  fallback: (value) => ({ kind: "fallback", value }),
  retry: (options) => ({ ...options, kind: "retry" }),
};

type Code = Ork.AgentError["code"];

const BY_NAME: Record<string, Code> = {
  LlmRateLimitError: "rate_limit",
  TimeoutError: "timeout",
  ReceiveTimeoutError: "receive_timeout",
  StateMutationOutsideWithError: "state_mutation",
  AgentNotInCrewError: "agent_not_in_crew",
  AgentNotInThisCrewError: "agent_not_in_crew",
  InvalidScriptException: "validation",
  DecisionBlockedError: "decision_blocked",
};

/** From the codes of src/llm/failure.rs. */
const BY_FAILURE: Record<string, Code> = {
  network: "network",
  server: "network",
  broken_stream: "network",
  timeout: "timeout",
  validation: "validation",
};

export function describeFailure(
  exception: unknown,
  attempt: number,
  { id, name }: Ork.Agent,
): Ork.AgentError {
  const byFailure = exception instanceof errors.LlmError ? BY_FAILURE[exception.code] : undefined;
  const code = byFailure ?? BY_NAME[exception instanceof Error ? exception.name : ""] ?? "unknown";
  return { code, message: messageOf(exception), exception, attempt, agent: { id, name } };
}
