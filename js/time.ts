// Durations, waits, and work that is held to a time or a signal.

import { call, currentScope, type Scope, type ScopeOptions, startTimer, withScope } from "./bridge.ts";
import { misuse, named } from "./errors.ts";
import { Fifo } from "./fifo.ts";

const UNITS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** `unit` is the worth of a bare number. NaN for what is no duration. */
export function parseDuration(given: Ork.Duration, unit = 1): number {
  if (typeof given === "number") return given * unit;
  const [, amount, suffix] =
    String(given)
      .trim()
      .toLowerCase()
      .match(/^(\d*\.?\d+)\s*(ms|s|m|h)?$/) ?? [];
  return Number(amount) * (UNITS[suffix ?? ""] ?? unit);
}

export function milliseconds(given: Ork.Duration): number {
  const ms = parseDuration(given);
  if (!(ms >= 0))
    throw misuse(`a duration is milliseconds, or text such as "2s", not ${JSON.stringify(given)}`);
  return Math.min(ms, Number.MAX_SAFE_INTEGER);
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve, reject) => {
    const stopListening = currentScope().onCancel(reject);
    startTimer(ms, () => {
      stopListening();
      resolve();
    });
  });
}

/** Cancels the current scope after `ms` of its clock, which stands still while a question waits. */
export function expireAfter(ms: number, reason: () => unknown): void {
  const scope = currentScope();
  call("scope.expire", { ms }, { droppable: true }).then(
    () => scope.cancel(reason()),
    () => {},
  );
}

export async function bounded<T>(
  scope: ScopeOptions,
  limits: Ork.RunOptions,
  work: (scope: Scope) => Ork.Awaitable<T>,
): Promise<T> {
  const { signal, timeout } = limits;
  signal?.throwIfAborted();
  const ms = timeout == null ? undefined : milliseconds(timeout);
  let abort = () => {};
  try {
    return await withScope(scope, async (opened) => {
      abort = () => opened.cancel(signal?.reason);
      signal?.addEventListener("abort", abort);
      if (ms !== undefined)
        expireAfter(ms, () => named("TimeoutError", `${scope.name} reached its timeout of ${ms} ms`));
      return await work(opened);
    });
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

/** Lets `limit` pieces of work run at once, in the order that they came. */
export class Semaphore {
  readonly #waiting = new Fifo<() => void>();
  #free: number;

  constructor(limit = 1) {
    this.#free = limit;
  }

  /** A holder that is cancelled gives its place up, even if its work never ends. */
  async run<T>(work: () => Ork.Awaitable<T>): Promise<T> {
    const scope = currentScope();
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    let stopListening = () => {};
    try {
      return await new Promise<T>((resolve, reject) => {
        stopListening = scope.onCancel(reject);
        if (!scope.cancelled) Promise.resolve(work()).then(resolve, reject);
      });
    } finally {
      stopListening();
      const next = this.#waiting.shift();
      if (next) next();
      else this.#free++;
    }
  }
}

export function locks(): Ork.Lock {
  const held = new Map<string, Semaphore>();
  return (name, work) => memo(held, name, () => new Semaphore()).run(work);
}

export function memo<K, V>(
  map: { get(key: K): V | undefined; set(key: K, value: V): unknown },
  key: K,
  make: () => V,
): V {
  const value = map.get(key) ?? make();
  map.set(key, value);
  return value;
}

/** Turns what `produce` emits into something to loop over. Leaving the loop cancels it. */
export async function* emitted<T>(
  name: string,
  produce: (emit: (item: T) => void) => Promise<unknown>,
): AsyncGenerator<T> {
  const items: T[] = [];
  let wake = () => {};
  let isOver = false;
  let running: Scope | undefined;
  const emit = (item: T) => {
    items.push(item);
    wake();
  };
  const done = withScope({ kind: "step", name }, (scope) => {
    running = scope;
    return produce(emit);
  }).finally(() => {
    isOver = true;
    wake();
  });
  done.catch(() => {});
  try {
    while (items.length > 0 || !isOver) {
      if (items.length > 0) yield* items.splice(0);
      else await new Promise<void>((resolve) => (wake = resolve));
    }
    await done;
  } finally {
    running?.cancel();
  }
}
