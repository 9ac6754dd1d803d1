// The error classes, and the check that builders make of their arguments.

import { registerFault } from "./faults.ts";

type Base = new (message: string) => Error;

function errorClass<Fields>(name: string, base: Base = Error): Ork.ErrorClass<Fields> {
  const made = class extends base {
    constructor(message: string, fields?: Fields) {
      super(message);
      Object.assign(this, { clrType: name.replace(/Error$/, "Exception") }, fields);
    }
  };
  Object.defineProperty(made, "name", { value: name });
  Object.defineProperty(made.prototype, "name", { value: name, writable: true, configurable: true });
  registerFault(name, made);
  return made as Ork.ErrorClass<Fields>;
}

const PLAIN = [
  "BudgetExhaustedError",
  "UnknownToolError",
  "ReceiveTimeoutError",
  "WaiterKickedError",
  "StateMutationOutsideWithError",
  "AgentAlreadyInCrewError",
  "AgentNotInThisCrewError",
  "DuplicateAgentNameError",
  "AgentNotInCrewError",
  "RecursiveAgentInvocationError",
  "ScriptVersionMismatchError",
  "DecisionBlockedError",
  "PermissionDeniedError",
  "EventLinkError",
  "EventSchemaError",
] as const;

const llmError: typeof LlmError = errorClass("LlmError");

export const errors = {
  ...(Object.fromEntries(PLAIN.map((name) => [name, errorClass(name)])) as Pick<
    typeof globalThis,
    (typeof PLAIN)[number]
  >),
  LlmError: llmError,
  LlmRateLimitError: errorClass("LlmRateLimitError", llmError) as typeof LlmError,
  ContextOverflowError: errorClass("ContextOverflowError", llmError) as typeof LlmError,
};

/** An error that has a name and no class. */
export function named(name: string, message: string): Error {
  return Object.assign(new Error(message), { name, clrType: name.replace(/Error$/, "Exception") });
}

export function misuse(message: string): Error {
  return named("InvalidScriptException", message);
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

export function isCancellation(thrown: unknown): boolean {
  return thrown instanceof Error && ["OperationCanceledException", "AbortError"].includes(thrown.name);
}

function shown(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.slice(0, 60));
  if (typeof value === "function") return "a function";
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) return "a list";
  return "build" in value ? "a builder; call build() on it" : "an object";
}

/** Checks the arguments of one builder's methods. */
export function checksOf(builder: string) {
  const need = <T>(method: string, value: T, fits: boolean, expected: string): T => {
    if (!fits) throw misuse(`${builder}.${method} expects ${expected}, not ${shown(value)}`);
    return value;
  };
  return {
    need,
    text: (method: string, value: string) =>
      need(method, value, typeof value === "string" && value.trim() !== "", "text"),
    callback: <T>(method: string, value: T) => need(method, value, typeof value === "function", "a function"),
    count: (method: string, value: number) =>
      need(method, value, Number.isInteger(value) && value >= 1, "a whole number from 1"),
    object: <T>(method: string, value: T) =>
      need(method, value, typeof value === "object" && value !== null, "an object"),
    list: <T>(method: string, value: readonly T[]) => need(method, value, Array.isArray(value), "a list"),
    oneOf: <T>(method: string, value: T, choices: readonly T[]) =>
      need(method, value, choices.includes(value), `one of ${choices.join(", ")}`),
    given: <T>(method: string, value: T | undefined): T => {
      if (value === undefined) throw misuse(`${builder}.build needs ${method}(...) to be called first`);
      return value;
    },
  };
}
