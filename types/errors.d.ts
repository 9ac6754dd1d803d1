// The errors that scripts can tell apart with `instanceof`.

declare var BudgetExhaustedError: Ork.ErrorClass<{
  dimension: "toolCalls" | "tokens" | "cost" | "wallTime" | "delegationDepth" | "spawnedAgents";
}>;
declare var UnknownToolError: Ork.ErrorClass<{
  agentName: string;
  toolNames: string[];
  availableTools: string[];
}>;
declare var ReceiveTimeoutError: Ork.ErrorClass<{ timeoutMs: number }>;
declare var WaiterKickedError: Ork.ErrorClass<{ queueName: string }>;
declare var StateMutationOutsideWithError: Ork.ErrorClass<{ propertyName: string }>;
declare var AgentAlreadyInCrewError: Ork.ErrorClass<{ agentName: string; crewName: string }>;
declare var AgentNotInThisCrewError: Ork.ErrorClass<{ agentName: string; crewName: string }>;
declare var DuplicateAgentNameError: Ork.ErrorClass<{ agentName: string; crewName: string }>;
declare var AgentNotInCrewError: Ork.ErrorClass<{ agentName: string }>;
declare var RecursiveAgentInvocationError: Ork.ErrorClass<{ agentName: string }>;
declare var ScriptVersionMismatchError: Ork.ErrorClass<{ declaredVersion: string; supportedVersion: string }>;
declare var DecisionBlockedError: Ork.ErrorClass<{
  errorType: string;
  profile: string;
  stage: string;
  risk: string;
  reason: string;
}>;
/** The gate or a hook refused a call. */
declare var PermissionDeniedError: Ork.ErrorClass<object>;
/** A model call failed. The next two are kinds of it. */
declare var LlmError: Ork.ErrorClass<{ code: string; status?: number | null }>;
declare var LlmRateLimitError: typeof LlmError;
declare var ContextOverflowError: typeof LlmError;

declare namespace Ork {
  /** `clrType` is the name that Orkeon gives the error. */
  type ErrorClass<Fields> = new (message: string, fields?: Fields) => Error & Fields & { clrType: string };
}
