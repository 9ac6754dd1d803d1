// Clocks and randomness in a journaled run: each reading goes to the journal, and a replay reads it back.

import { native } from "./native.ts";

type Source = "date" | "clock" | "bytes";
/** A clock gives one value many times in a row. */
export type Reading = [source: Source, value: unknown, times: number];

/** performance.now() moves in steps of a tenth of a millisecond, or a loop on it would fill the journal. */
const STEPS_PER_MS = 10;

export function keepReadings(recorded: Reading[]): void {
  const fresh: Reading[] = [];

  function taped<T, A extends unknown[]>(source: Source, read: (...args: A) => T): (...args: A) => T {
    const earlier = recorded.filter(([from]) => from === source).reverse();
    return (...args) => {
      const old = earlier.at(-1);
      if (old) {
        if (--old[2] === 0) earlier.pop();
        return old[1] as T;
      }
      const value = read(...args);
      const last = fresh.slice(-3).findLast(([from]) => from === source);
      if (last && last[1] === value) last[2]++;
      else fresh.push([source, value, 1]);
      return value;
    };
  }

  const { now, random } = native;
  // It goes on from where it was: the time that the run lay stopped does not count.
  const offset = Number(recorded.findLast(([source]) => source === "clock")?.[1] ?? 0);
  native.now = taped("clock", () => Math.round((offset + now()) * STEPS_PER_MS) / STEPS_PER_MS);
  native.random = taped("bytes", random);
  native.sendFirst(() => (fresh.length > 0 ? ["readings", JSON.stringify(fresh.splice(0))] : undefined));
  replaceDate(taped("date", Date.now));
  Math.random = seeded(new Uint32Array(new Uint8Array(native.random(16)).buffer));
}

function replaceDate(now: () => number): void {
  const Real = Date;
  Real.now = now;
  globalThis.Date = new Proxy(Real, {
    apply: () => new Real(now()).toString(),
    construct: (_, args, target) =>
      Reflect.construct(Real, args.length > 0 ? args : [now()], target === Date ? Real : target),
  });
  Real.prototype.constructor = Date;
}

/** The sfc32 generator. Two of its words make the 53 bits of a number. */
function seeded([a = 0, b = 0, c = 0, count = 0]: Uint32Array): () => number {
  const word = () => {
    const sum = (a + b + count++) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + sum) | 0;
    return sum >>> 0;
  };
  return () => ((word() >>> 5) * 2 ** 26 + (word() >>> 6)) / 2 ** 53;
}
