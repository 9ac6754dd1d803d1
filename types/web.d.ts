// The web's globals, as far as scripts have them.

declare function setTimeout<A extends unknown[]>(
  callback: (...args: A) => void,
  ms?: number,
  ...args: A
): number;
declare function setInterval<A extends unknown[]>(
  callback: (...args: A) => void,
  ms?: number,
  ...args: A
): number;
declare function clearTimeout(id: number | undefined): void;
declare function clearInterval(id: number | undefined): void;
declare function queueMicrotask(callback: () => void): void;

declare function structuredClone<T>(value: T, options?: { transfer?: Iterable<ArrayBuffer> }): T;
declare function atob(text: string): string;
declare function btoa(text: string): string;

/** Goes through the gate. The reply is read whole, up to 32 MiB. */
declare function fetch(resource: string | URL | Request, init?: RequestInit): Promise<Response>;

declare var console: Ork.Console;
declare var performance: { now(): number; readonly timeOrigin: number };
declare var crypto: { randomUUID(): string; getRandomValues<T extends ArrayBufferView>(array: T): T };

interface DOMException extends Error {
  readonly code: number;
}
declare var DOMException: new (message?: string, name?: string) => DOMException;

interface AbortSignal {
  readonly aborted: boolean;
  readonly reason: unknown;
  onabort: ((event: Ork.AbortEvent) => void) | null;
  throwIfAborted(): void;
  addEventListener(
    type: "abort",
    listener: Ork.AbortListener,
    options?: { once?: boolean; signal?: AbortSignal },
  ): void;
  removeEventListener(type: "abort", listener: Ork.AbortListener): void;
  readonly IsCancellationRequested: boolean;
  readonly CanBeCanceled: boolean;
  ThrowIfCancellationRequested(): void;
}
declare var AbortSignal: {
  abort(reason?: unknown): AbortSignal;
  timeout(ms: number): AbortSignal;
  any(signals: Iterable<AbortSignal>): AbortSignal;
};

interface AbortController {
  readonly signal: AbortSignal;
  abort(reason?: unknown): void;
}
declare var AbortController: new () => AbortController;

interface URL extends Record<Ork.UrlPart, string> {
  readonly origin: string;
  readonly searchParams: URLSearchParams;
  toJSON(): string;
}
declare var URL: {
  new (url: string | URL, base?: string | URL): URL;
  canParse(url: string | URL, base?: string | URL): boolean;
  parse(url: string | URL, base?: string | URL): URL | null;
};

interface URLSearchParams extends Ork.Pairs {
  readonly size: number;
  getAll(name: string): string[];
  has(name: string, value?: string): boolean;
  delete(name: string, value?: string): void;
  sort(): void;
}
declare var URLSearchParams: new (init?: string | Ork.PairsInit) => URLSearchParams;

interface Headers extends Ork.Pairs {
  getSetCookie(): string[];
}
declare var Headers: new (init?: Ork.PairsInit) => Headers;

interface RequestInit {
  method?: string;
  headers?: Ork.PairsInit;
  body?: Ork.BodyInit;
  signal?: AbortSignal | null;
  redirect?: "follow" | "manual" | "error";
}

interface Request extends Ork.Body {
  readonly url: string;
  readonly method: string;
  readonly signal: AbortSignal | null;
  readonly redirect: "follow" | "manual" | "error";
  clone(): Request;
}
declare var Request: new (resource: string | URL | Request, init?: RequestInit) => Request;

interface Response extends Ork.Body {
  readonly ok: boolean;
  readonly status: number;
  readonly statusText: string;
  readonly url: string;
  readonly redirected: boolean;
  clone(): Response;
}
declare var Response: {
  new (body?: Ork.BodyInit, init?: Ork.ResponseInit): Response;
  json(value: unknown, init?: Ork.ResponseInit): Response;
  redirect(url: string | URL, status?: number): Response;
};

interface TextEncoder {
  readonly encoding: string;
  encode(text?: string): Uint8Array<ArrayBuffer>;
  encodeInto(text: string, into: Uint8Array): { read: number; written: number };
}
declare var TextEncoder: new () => TextEncoder;

interface TextDecoder {
  readonly encoding: string;
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  decode(bytes?: ArrayBuffer | ArrayBufferView, options?: { stream?: boolean }): string;
}
declare var TextDecoder: new (
  label?: string,
  options?: { fatal?: boolean; ignoreBOM?: boolean },
) => TextDecoder;

declare module "*.md" {
  const text: string;
  export default text;
}
declare module "*.txt" {
  const text: string;
  export default text;
}
declare module "*.jsonl" {
  const text: string;
  export default text;
}

declare namespace Ork {
  type AbortEvent = { type: "abort"; target: AbortSignal };
  type AbortListener = ((event: AbortEvent) => void) | { handleEvent(event: AbortEvent): void };
  type UrlPart =
    | "href"
    | "protocol"
    | "username"
    | "password"
    | "host"
    | "hostname"
    | "port"
    | "pathname"
    | "search"
    | "hash";
  type PairsInit = Iterable<readonly string[]> | Record<string, string>;
  type BodyInit = string | URLSearchParams | ArrayBuffer | ArrayBufferView | null;
  type ResponseInit = { status?: number; statusText?: string; headers?: PairsInit };

  interface Console
    extends Record<
        keyof Log | "log" | "trace" | "dirxml" | "group" | "groupCollapsed",
        (...parts: unknown[]) => void
      >,
      Record<"count" | "countReset" | "time" | "timeEnd", (label?: string) => void> {
    assert(holds?: unknown, ...parts: unknown[]): void;
    table(data: unknown, columns?: readonly string[]): void;
    dir(value?: unknown, options?: unknown): void;
    timeLog(label?: string, ...parts: unknown[]): void;
    groupEnd(): void;
    clear(): void;
  }

  interface Pairs extends Iterable<[string, string]> {
    append(name: string, value: string): void;
    set(name: string, value: string): void;
    get(name: string): string | null;
    has(name: string): boolean;
    delete(name: string): void;
    entries(): IterableIterator<[string, string]>;
    keys(): IterableIterator<string>;
    values(): IterableIterator<string>;
    forEach(visit: (value: string, name: string) => void, self?: unknown): void;
  }

  interface Body {
    readonly headers: Headers;
    readonly bodyUsed: boolean;
    text(): Promise<string>;
    json<T = unknown>(): Promise<T>;
    bytes(): Promise<Uint8Array<ArrayBuffer>>;
    arrayBuffer(): Promise<ArrayBuffer>;
  }
}
