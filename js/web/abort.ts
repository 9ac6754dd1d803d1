// AbortController and AbortSignal, and the signal that stands for a scope.

import { failCurrent, type Scope, startTimer } from "../bridge.ts";
import { memo } from "../time.ts";

/** The old numbers of the errors that ork throws. */
const CODES: Record<string, number> = {
  InvalidCharacterError: 5,
  TypeMismatchError: 17,
  AbortError: 20,
  QuotaExceededError: 22,
  TimeoutError: 23,
  DataCloneError: 25,
};

export class DOMException extends Error {
  constructor(message = "", name = "Error") {
    super(message);
    this.name = name;
  }

  get code() {
    return CODES[this.name] ?? 0;
  }
}

type Listener = Ork.AbortListener;

let abort: (signal: AbortSignal, reason: unknown) => void;

export class AbortSignal implements globalThis.AbortSignal {
  readonly CanBeCanceled = true;
  #reason: unknown;
  #onabort: globalThis.AbortSignal["onabort"] = null;
  readonly #callOnabort = (event: Ork.AbortEvent) => this.#onabort?.(event);
  readonly #listeners = new Set<Listener>();
  /** While something listens, this scope may be waiting for nothing but its cancellation. */
  readonly #scope?: Scope;

  static {
    abort = (signal, reason = new DOMException("This operation was aborted", "AbortError")) => {
      if (signal.aborted) return;
      signal.#reason = reason;
      const event = { type: "abort", target: signal, currentTarget: signal } as const;
      for (const listener of [...signal.#listeners]) {
        try {
          if (!signal.#listeners.has(listener)) continue;
          if (typeof listener === "function") listener.call(signal, event);
          else listener.handleEvent(event);
        } catch (error) {
          failCurrent(error);
        }
      }
    };
  }

  constructor(scope?: Scope) {
    this.#scope = scope;
    scope?.onCancel((reason) => abort(this, reason));
  }

  static abort(reason?: unknown): AbortSignal {
    const signal = new AbortSignal();
    abort(signal, reason);
    return signal;
  }

  static timeout(ms: number): AbortSignal {
    if (!(ms >= 0 && Number.isFinite(Number(ms)))) throw new TypeError(`a timeout cannot be ${ms} ms`);
    const signal = new AbortSignal();
    startTimer(Number(ms), () => abort(signal, new DOMException("The operation timed out", "TimeoutError")));
    return signal;
  }

  static any(signals: Iterable<globalThis.AbortSignal>): AbortSignal {
    const signal = new AbortSignal();
    for (const source of signals) {
      if (source.aborted) abort(signal, source.reason);
      else source.addEventListener("abort", () => abort(signal, source.reason), { signal });
    }
    return signal;
  }

  get aborted() {
    return this.#reason !== undefined;
  }

  get reason() {
    return this.#reason;
  }

  get IsCancellationRequested() {
    return this.aborted;
  }

  get onabort() {
    return this.#onabort;
  }

  set onabort(listener) {
    if (listener) this.addEventListener("abort", this.#callOnabort);
    else this.removeEventListener("abort", this.#callOnabort);
    this.#onabort = listener;
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.#reason;
  }

  ThrowIfCancellationRequested(): void {
    this.throwIfAborted();
  }

  addEventListener(type: string, listener: Listener, options?: { signal?: globalThis.AbortSignal }): void {
    if (type !== "abort" || !listener || options?.signal?.aborted) return;
    this.#listeners.add(listener);
    options?.signal?.addEventListener("abort", () => this.removeEventListener(type, listener));
    if (this.#scope) this.#scope.holds = this.#listeners.size;
  }

  removeEventListener(type: string, listener: Listener): void {
    if (type === "abort") this.#listeners.delete(listener);
    if (this.#scope) this.#scope.holds = this.#listeners.size;
  }
}

export class AbortController implements globalThis.AbortController {
  readonly signal = new AbortSignal();

  abort(reason?: unknown): void {
    abort(this.signal, reason);
  }
}

const signals = new WeakMap<Scope, AbortSignal>();

export function signalOf(scope: Scope): AbortSignal {
  return memo(signals, scope, () => new AbortSignal(scope));
}
