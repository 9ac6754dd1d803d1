// The only module that sees deno_core. It takes what the API needs, and hides the rest before any
// script runs.

export type Turn = "over" | "again" | "stalled";

interface Hooks {
  receive(frame: [number, number, number, string, string]): void;
  endTurn(): Turn;
  failAll(fault: unknown): void;
  /** An error that nothing caught. */
  stray(error: unknown): void;
}

interface Core {
  ops: {
    op_send(kind: number, id: number, method: string, body: string): void;
    op_call_blocking(method: string, body: string): [ok: boolean, body: string];
    op_url(text: string, base: string | null, change: [part: string, value: string] | null): string[] | null;
    op_form_parse(text: string): [string, string][];
    op_form_write(pairs: [string, string][]): string;
    op_text_decode(
      label: string,
      bytes: Uint8Array,
      stream: number,
      isLast: boolean,
      keepsMark: boolean,
    ): [encoding: string, text: string, malformed: boolean] | null;
    op_front_matter(text: string): [fields: [string, string][], body: string, isUnclosed: boolean];
    op_now(): number;
    op_random(count: number): number[];
  };
  encode(text: string): Uint8Array<ArrayBuffer>;
  getAsyncContext(): number | undefined;
  setAsyncContext(scope: number | undefined): void;
  setUnhandledPromiseRejectionHandler(handler: (promise: unknown, reason: unknown) => boolean): void;
  setReportExceptionCallback(handler: (error: unknown) => void): void;
}

const core: Core = Reflect.get(globalThis, "Deno").core;

const NOTE = 1;
let first: (() => [method: string, body: string] | undefined) | undefined;

function sendFirst(): void {
  const note = first?.();
  if (note) core.ops.op_send(NOTE, 0, ...note);
}

export const native = {
  send(kind: number, id: number, method: string, body: string): void {
    sendFirst();
    core.ops.op_send(kind, id, method, body);
  },
  callBlocking(method: string, body: string) {
    sendFirst();
    return core.ops.op_call_blocking(method, body);
  },
  /** `note` is asked before each frame for a note that must go ahead of it. */
  sendFirst(note: typeof first): void {
    first = note;
  },
  url: core.ops.op_url,
  formParse: core.ops.op_form_parse,
  formWrite: core.ops.op_form_write,
  decode: core.ops.op_text_decode,
  encode: core.encode,
  frontMatter: core.ops.op_front_matter,
  now: core.ops.op_now,
  random: core.ops.op_random,
  getScope: core.getAsyncContext,
  setScope: core.setAsyncContext,

  /** Leaves the function that runtime/src/worker/turn.rs calls once the engine is up. */
  connect({ receive, endTurn, failAll, stray }: Hooks): void {
    Reflect.set(globalThis, "__orkStart", () => {
      for (const name of ["Deno", "__bootstrap", "__infra", "__orkStart"])
        Reflect.deleteProperty(globalThis, name);
      Reflect.set(Error, "stackTraceLimit", 30);
      core.setReportExceptionCallback(stray);
      core.setUnhandledPromiseRejectionHandler((_promise, reason) => {
        stray(reason);
        return true;
      });
      return [receive, endTurn, failAll];
    });
  },
};
