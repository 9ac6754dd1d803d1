// AbortController and AbortSignal, and the signal that stands for a scope.

import { failCurrent, type Scope, startTimer } from "../bridge.ts";
import { memo } from "../time.ts";

export class DOMException extends Error {
  constructor(message = "", name = "Error") {
    super(message);
    this.name = name;
  }
}

type Listener = (event: Ork.AbortEvent) => void;

let abort: (signal: AbortSignal, reason: unknown) => void;

export class AbortSignal implements globalThis.AbortSignal {
  readonly CanBeCanceled = true;
  #reason: unknown;
  #onabort: Listener | null = null;
  readonly #listeners = new Set<Listener>();
  /** While something listens, this scope may be waiting for nothing but its cancellation. */
  readonly #scope?: Scope;

  static {
    abort = (signal, reason = new DOMException("This operation was aborted", "AbortError")) => {
      if (signal.aborted) return;
      signal.#reason = reason;
      for (const listener of signal.#listeners) {
        try {
          listener.call(signal, { type: "abort", target: signal });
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
    const signal = new AbortSignal();
    startTimer(ms, () => abort(signal, new DOMException("The operation timed out", "TimeoutError")));
    return signal;
  }

  static any(signals: Iterable<globalThis.AbortSignal>): AbortSignal {
    const signal = new AbortSignal();
    for (const source of signals) {
      if (source.aborted) abort(signal, source.reason);
      else source.addEventListener("abort", () => abort(signal, source.reason));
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
    if (this.#onabort) this.removeEventListener("abort", this.#onabort);
    if (listener) this.addEventListener("abort", listener);
    this.#onabort = listener;
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.#reason;
  }

  ThrowIfCancellationRequested(): void {
    this.throwIfAborted();
  }

  addEventListener(type: string, listener: Listener): void {
    if (type === "abort") this.#listeners.add(listener);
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
