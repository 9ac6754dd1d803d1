// setTimeout and its kin. A timer belongs to the command or agent that set it, and ends with it.

import { startTimer } from "./bridge.ts";

const stoppers = new Map<number, () => void>();
let nextId = 1;

function schedule(repeats: boolean) {
  return <A extends unknown[]>(callback: (...args: A) => void, ms?: number, ...args: A): number => {
    if (typeof callback !== "function") throw new TypeError("a timer's first argument must be a function");
    const id = nextId++;
    const delay = Math.min(Math.max(Number(ms) || 0, repeats ? 1 : 0), Number.MAX_SAFE_INTEGER);
    const arm = () => stoppers.set(id, startTimer(delay, fire));
    const fire = () => {
      if (repeats) arm();
      else stoppers.delete(id);
      callback(...args);
    };
    arm();
    return id;
  };
}

function clear(id: number | undefined): void {
  stoppers.get(Number(id))?.();
  stoppers.delete(Number(id));
}

export const timers: Pick<
  typeof globalThis,
  "setTimeout" | "setInterval" | "clearTimeout" | "clearInterval"
> = {
  setTimeout: schedule(false),
  setInterval: schedule(true),
  clearTimeout: clear,
  clearInterval: clear,
};
