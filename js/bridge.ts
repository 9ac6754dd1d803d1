// The script's one way to the host: calls go up; results, invocations and cancellations come down.
// Every call is made under a scope, which follows `await` and is the host's caller of that call.

import { type Fault, fromFault, toFault } from "./faults.ts";
import { native, type Turn } from "./native.ts";

/** Frame kinds, as numbered in runtime/src/frame.rs. */
const CALL = 0;
const NOTE = 1;
const RESOLVE = 2;
const REJECT = 3;
const INVOKE = 4;
const CANCEL = 5;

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
  id: number;
  timer: boolean;
  scope: Scope;
  resolve(value: unknown): void;
  reject(fault: unknown): void;
}

const pending = new Map<number, Pending>();
const scopes = new Map<number, Scope>();
const handlers = new Map<string, Handler>();
/** Invocations that the host is waiting for. */
const invocations = new Map<number, Scope>();
/** What waits until the turn's microtasks have run and its unhandled rejections are known. */
const afterTurn: (() => void)[] = [];
let nextId = 1;

export class Scope {
  /** Why the scope's calls are refused; undefined while it is live. */
  reason: unknown;
  /** Stays false for a scope that ended because its work was done. */
  cancelled = false;
  /** What its work threw, for its span. */
  failure?: Fault;
  /** Above zero while the script may be waiting for nothing but a cancellation. */
  holds = 0;
  readonly calls = new Set<Pending>();
  /** How many of them are not droppable. */
  #kept = 0;
  readonly #onCancel = new Set<(reason: unknown) => void>();
  readonly #children = new Set<Scope>();
  #waiters: (() => void)[] = [];

  constructor(
    readonly id: number,
    readonly parent?: Scope,
  ) {
    if (parent) parent.#children.add(this);
  }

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
    else this.#onCancel.add(listener);
    return () => this.#onCancel.delete(listener);
  }

  /** Rejects the scope's calls, present and future, and those of its children. */
  cancel(reason: unknown = cancellation()): void {
    if (this.reason !== undefined) return;
    this.cancelled = true;
    this.end(reason);
    this.run(() => {
      for (const listener of this.#onCancel) listener(reason);
    });
  }

  /** As `cancel`, for work that is done: the scope's own listeners are not told. */
  end(reason: unknown = cancellation()): void {
    if (this.reason !== undefined) return;
    this.reason = reason;
    if (this.parent) this.parent.#children.delete(this);
    for (const child of this.#children) child.cancel(reason);
    for (const made of this.calls) if (made.timer) withdraw(made);
    if (this.parent) this.run(() => notify("scope.end", this.cancelled ? toFault(reason) : this.failure));
  }

  /** Resolves once the calls of this scope have been answered: all of them, or those that matter. */
  async quiet(onlyKept = false): Promise<void> {
    while ((onlyKept ? this.#kept : this.calls.size) > 0)
      await new Promise<void>((wake) => this.#waiters.push(wake));
  }

  /** Waits, briefly, for the calls that were made and not awaited. */
  async drain(): Promise<void> {
    if (this.#kept === 0) return;
    await new Promise<void>((resolve) => {
      const stop = this.run(() => startTimer(DRAIN_MS, resolve));
      this.quiet(true).then(stop).then(resolve);
    });
  }

  remember(made: Pending): void {
    this.calls.add(made);
    if (!made.droppable) this.#kept++;
  }

  /** Waiters look again at the end of the turn, when the answer has had its effects. */
  forget(made: Pending): void {
    if (this.calls.delete(made) && !made.droppable) this.#kept--;
    if (this.#waiters.length > 0) afterTurn.push(...this.#waiters.splice(0));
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
  ended.cancel();
  return ended;
}

/** Opens a child of the current scope. End it with `closeScope`. */
export function openScope(options: ScopeOptions): Scope {
  const parent = currentScope();
  const scope = new Scope(callSync<number>("scope.open", options), parent);
  scopes.set(scope.id, scope);
  return scope;
}

export function closeScope(scope: Scope): void {
  scope.end();
  scopes.delete(scope.id);
}

/** Runs `work` in a child scope. A cancellation rejects at once, even if `work` ignores it. */
export async function withScope<T>(
  options: ScopeOptions,
  work: (scope: Scope) => T | Promise<T>,
): Promise<T> {
  const scope = openScope(options);
  try {
    const value = await new Promise<T>((resolve, reject) => {
      scope.onCancel(reject);
      scope.run(async () => await work(scope)).then(resolve, reject);
    });
    await scope.drain();
    return value;
  } catch (error) {
    scope.failure = toFault(error);
    throw error;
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

function send(method: string, args: unknown, rest: Omit<Pending, "id" | "scope" | "timer">): Pending {
  const body = encode(args);
  const made = { ...rest, id: nextId++, scope: currentScope(), timer: method === "timer" };
  pending.set(made.id, made);
  made.scope.remember(made);
  native.send(CALL, made.id, method, body);
  return made;
}

function withdraw(timer: Pending): void {
  if (!pending.delete(timer.id)) return;
  timer.scope.forget(timer);
  native.send(NOTE, timer.id, "timer.clear", "");
  timer.reject(toFault(cancellation()));
}

export async function call<T>(method: string, args?: unknown, options: CallOptions = {}): Promise<T> {
  const scope = currentScope();
  if (scope.reason !== undefined) throw scope.reason;
  const outcome = await new Promise<{ value: unknown } | { fault: unknown }>((settle) => {
    send(method, args, {
      ...options,
      resolve: (value) => settle({ value }),
      reject: (fault) => settle({ fault }),
    });
  });
  // Built after the await, so that the stack shows the script's lines that were waiting.
  if ("fault" in outcome) throw scope.reason ?? fromFault(outcome.fault);
  return outcome.value as T;
}

/** Runs `fire` in the current scope after `ms`, unless that has ended. Returns the way to stop it. */
export function startTimer(ms: number, fire: () => void): () => void {
  const scope = currentScope();
  if (scope.reason !== undefined) return () => {};
  const resolve = () => scope.run(() => guarded(fire));
  const timer = send("timer", { ms }, { droppable: true, resolve, reject() {} });
  return () => withdraw(timer);
}

function guarded(work: () => void): void {
  try {
    work();
  } catch (error) {
    failCurrent(error);
  }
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
    const value = encode(await handlers.get(method)?.(JSON.parse(body) as never));
    afterTurn.push(() => answer(id, RESOLVE, value));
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

function receive([kind, id, scopeId, method, body]: [number, number, number, string, string]): void {
  const known = scopes.get(scopeId);
  if (kind === INVOKE) {
    const scope = known ?? new Scope(scopeId);
    scopes.set(scopeId, scope);
    scope.run(() => void invoke(id, scope, method, body));
  } else if (kind === CANCEL) {
    const working = known?.parent || [...invocations.values()].some((scope) => scope === known);
    known?.run(() => guarded(() => (working ? known.cancel() : known.end())));
    scopes.delete(scopeId);
  } else {
    const made = pending.get(id);
    if (!made) return;
    pending.delete(id);
    made.scope.forget(made);
    made[kind === RESOLVE ? "resolve" : "reject"](JSON.parse(body));
  }
}

function endTurn(): Turn {
  if (afterTurn.length > 0) {
    for (const work of afterTurn.splice(0)) work();
    return "again";
  }
  // With no call pending, nothing can wake the script.
  const waiting = invocations.size === 0 || pending.size > 0 || [...scopes.values()].some((s) => s.holds > 0);
  return waiting ? "over" : "stalled";
}

function failAll(fault: unknown): void {
  for (const id of invocations.keys()) answer(id, REJECT, encode(fault));
}

native.connect({ receive, endTurn, failAll, stray: failCurrent });
