// The script's one way to the host: calls go up; results, invocations and cancellations come down.
// Every call is made under a scope, which follows `await` and is the host's caller of that call.

import { fromFault, toFault } from "./faults.ts";
import { native } from "./native.ts";

/** Frame kinds, as numbered in runtime/src/frame.rs. */
const [CALL, NOTE, RESOLVE, REJECT, INVOKE, CANCEL] = [0, 1, 2, 3, 4, 5];

/** How long a finished scope waits for calls that nobody awaited, such as a last write. */
const DRAIN_MS = 2000;

export type Handler = (args: never) => unknown;

export interface CallOptions {
  /** Functions that the host may invoke, by name, while the call is pending. */
  callbacks?: Record<string, Handler | undefined>;
  /** The call is dropped, not waited for, when its scope finishes: timers and model requests. */
  droppable?: boolean;
}

export interface ScopeOptions {
  kind: "crew" | "agent" | "step";
  name: string;
  /** What binds the scope and all that it starts; see src/calls/scope.rs. */
  [narrowing: string]: unknown;
}

interface Pending extends CallOptions {
  scope: Scope;
  resolve(value: unknown): void;
  reject(fault: unknown): void;
}

const pending = new Map<number, Pending>();
const scopes = new Map<number, Scope>();
const handlers = new Map<string, Handler>();
/** Invocations that the host is waiting for. */
const invocations = new Map<number, Scope>();
let nextId = 1;

export class Scope {
  /** Why the scope was cancelled; undefined until then. */
  reason: unknown;
  cancelled = false;
  /** Above zero while the script may be waiting for nothing but a cancellation. */
  holds = 0;
  readonly calls = new Set<Pending>();
  readonly #listeners = new Set<(reason: unknown) => void>();

  constructor(
    readonly id: number,
    readonly parent?: Scope,
  ) {}

  /** Runs `work`, and whatever it awaits, as this scope. */
  run<T>(work: () => T): T {
    const outer = native.getScope();
    native.setScope(this.id);
    try {
      return work();
    } finally {
      native.setScope(outer);
    }
  }

  /** Returns the function that stops listening. */
  onCancel(listener: (reason: unknown) => void): () => void {
    if (this.cancelled) listener(this.reason);
    else this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Rejects the scope's calls, present and future, and those of its children. */
  cancel(reason: unknown = cancellation()): void {
    if (this.cancelled) return;
    this.cancelled = true;
    this.reason = reason;
    this.run(() => {
      for (const listener of [...this.#listeners]) listener(reason);
      this.#listeners.clear();
      notify("scope.end");
    });
  }

  /** Waits, briefly, for the calls that were made and not awaited. */
  async drain(): Promise<void> {
    for (let waited = 0; waited < DRAIN_MS; waited += 2) {
      if (![...this.calls].some((made) => !made.droppable)) return;
      await this.run(() => call("timer", { ms: 1 }, { droppable: true }));
    }
  }
}

function cancellation(): Error {
  return fromFault({ name: "OperationCanceledException", message: "cancelled" });
}

export function currentScope(): Scope {
  const id = native.getScope() ?? 0;
  const known = scopes.get(id);
  if (known) return known;
  const ended = new Scope(id);
  ended.cancelled = true;
  ended.reason = cancellation();
  return ended;
}

/** Opens a child of the current scope. End it with `closeScope`. */
export function openScope(options: ScopeOptions): Scope {
  const parent = currentScope();
  const scope = new Scope(callSync<number>("scope.open", options), parent);
  scopes.set(scope.id, scope);
  scope.onCancel(parent.onCancel((reason) => scope.cancel(reason)));
  return scope;
}

export function closeScope(scope: Scope): void {
  scopes.delete(scope.id);
  scope.cancel();
}

/** Runs `work` in a child scope. A cancellation rejects at once, even if `work` ignores it. */
export async function withScope<T>(options: ScopeOptions, work: (scope: Scope) => T | Promise<T>): Promise<T> {
  const scope = openScope(options);
  try {
    const value = await new Promise<T>((resolve, reject) => {
      scope.onCancel(reject);
      scope.run(async () => await work(scope)).then(resolve, reject);
    });
    await scope.drain();
    return value;
  } finally {
    closeScope(scope);
  }
}

/** JSON in which half of a surrogate pair has become U+FFFD: the host takes only real text. */
function encode(value: unknown): string {
  const json = JSON.stringify(value) ?? "null";
  if (!json.includes("\\ud")) return json;
  return json.replace(/\\\\|\\ud[89a-f][0-9a-f]{2}/g, (found) => (found.length === 2 ? found : "\\ufffd"));
}

export async function call<T>(method: string, args?: unknown, options: CallOptions = {}): Promise<T> {
  const [id, scope, body] = [nextId++, currentScope(), encode(args)];
  const outcome = await new Promise<{ value: unknown } | { fault: unknown }>((settle) => {
    const made: Pending = {
      ...options,
      scope,
      resolve: (value) => settle({ value }),
      reject: (fault) => settle({ fault }),
    };
    pending.set(id, made);
    scope.calls.add(made);
    native.send(CALL, id, method, body);
  });
  // Built after the await, so that the stack shows the script's lines that were waiting.
  if ("fault" in outcome) throw scope.cancelled ? scope.reason : fromFault(outcome.fault);
  return outcome.value as T;
}

/** Blocks this worker, and nothing else, until the host answers. */
export function callSync<T>(method: string, args?: unknown): T {
  const [ok, body] = native.callBlocking(method, encode(args));
  if (!ok) throw fromFault(JSON.parse(body));
  return JSON.parse(body);
}

/** A call with no answer. Notes are handled in the order sent. */
export function notify(method: string, args?: unknown): void {
  native.send(NOTE, 0, method, encode(args));
}

/** Registers a function that the host can invoke by name. */
export function handle(method: string, handler: Handler): void {
  handlers.set(method, handler);
}

handle("callback", ({ call, name, args }: { call: number; name: string; args: never }) =>
  pending.get(call)?.callbacks?.[name]?.(args),
);

function answer(id: number, kind: number, body: string): void {
  if (invocations.delete(id)) native.send(kind, id, "", body);
}

async function invoke(id: number, scope: Scope, method: string, body: string): Promise<void> {
  invocations.set(id, scope);
  try {
    answer(id, RESOLVE, encode(await handlers.get(method)?.(JSON.parse(body) as never)));
  } catch (error) {
    answer(id, REJECT, encode(toFault(error)));
  }
}

/** Fails the invocation that a stray error belongs to; with none left, it is only reported. */
export function failCurrent(error: unknown): void {
  const fault = toFault(error);
  for (let scope: Scope | undefined = currentScope(); scope; scope = scope.parent) {
    const owner = [...invocations].find(([, invoked]) => invoked === scope);
    if (owner) {
      answer(owner[0], REJECT, encode(fault));
      return;
    }
  }
  if (fault.name !== "OperationCanceledException") notify("script.stray", fault);
}

function receive(kind: number, id: number, scopeId: number, method: string, body: string): void {
  if (kind === INVOKE) {
    const scope = scopes.get(scopeId) ?? new Scope(scopeId);
    scopes.set(scopeId, scope);
    scope.run(() => void invoke(id, scope, method, body));
  } else if (kind === CANCEL) {
    const scope = scopes.get(scopeId);
    scope?.cancel(body ? fromFault(JSON.parse(body)) : undefined);
    scopes.delete(scopeId);
  } else {
    const made = pending.get(id);
    if (!made) return;
    pending.delete(id);
    made.scope.calls.delete(made);
    made[kind === RESOLVE ? "resolve" : "reject"](JSON.parse(body));
  }
}

/** With no call pending, nothing can wake the script again. */
function stalled(): boolean {
  return invocations.size > 0 && pending.size === 0 && ![...scopes.values()].some((scope) => scope.holds > 0);
}

native.connect({ receive, stalled, stray: failCurrent, failAll(message: string) {
  for (const id of [...invocations.keys()]) answer(id, REJECT, encode({ name: "Error", message }));
} });
