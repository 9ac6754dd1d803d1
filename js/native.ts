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
  };
  getAsyncContext(): number | undefined;
  setAsyncContext(scope: number | undefined): void;
  setUnhandledPromiseRejectionHandler(handler: (promise: unknown, reason: unknown) => boolean): void;
  setReportExceptionCallback(handler: (error: unknown) => void): void;
}

export const core: Core = Reflect.get(globalThis, "Deno").core;

export const native = {
  send: core.ops.op_send,
  callBlocking: core.ops.op_call_blocking,
  getScope: core.getAsyncContext,
  setScope: core.setAsyncContext,

  /** Leaves the function that runtime/src/worker/turn.rs calls once the engine is up. */
  connect({ receive, endTurn, failAll, stray }: Hooks): void {
    Reflect.set(globalThis, "__orkStart", () => {
      for (const name of ["Deno", "__bootstrap", "__infra", "__orkStart"]) Reflect.deleteProperty(globalThis, name);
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
