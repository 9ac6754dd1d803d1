// `expect`.

import { asText } from "../console.ts";
import { messageOf, named } from "../errors.ts";

export function failure(message: string): Error {
  return named("AssertionException", message);
}

/** With `partly`, fields that `expected` does not have are ignored. */
export function equals(actual: unknown, expected: unknown, partly = false): boolean {
  if (!(actual instanceof Object && expected instanceof Object) || actual === expected)
    return Object.is(actual, expected);
  if (expected instanceof Date || expected instanceof RegExp || expected instanceof Error)
    return asText([actual, String(actual)]) === asText([expected, String(expected)]);
  if (expected instanceof Map || expected instanceof Set)
    return (
      actual.constructor === expected.constructor &&
      equals([...(actual as Set<unknown>)], [...expected], partly)
    );
  if (
    Array.isArray(actual) !== Array.isArray(expected) ||
    (Array.isArray(actual) && actual.length !== (expected as unknown[]).length)
  )
    return false;
  if (
    actual instanceof Map ||
    actual instanceof Set ||
    actual instanceof Date ||
    typeof actual === "function"
  )
    return false;
  const keys = [...Object.keys(expected), ...(partly ? [] : Object.keys(actual))];
  return keys.every((key) => equals(Reflect.get(actual, key), Reflect.get(expected, key), partly));
}

export function mentions(text: string, pattern: string | RegExp): boolean {
  return typeof pattern === "string" ? text.includes(pattern) : text.search(pattern) >= 0;
}

type Matchers = Ork.Matchers<void>;

const MATCHERS: {
  [Name in keyof Matchers]: (actual: never, ...expected: Parameters<Matchers[Name]>) => boolean;
} = {
  toBe: Object.is,
  toEqual: (actual, expected) => equals(actual, expected),
  toMatchObject: (actual, expected) => equals(actual, expected, true),
  toContain: (actual: string | unknown[], part) =>
    typeof actual === "string" ? actual.includes(String(part)) : actual.some((item) => equals(item, part)),
  toMatch: (actual: string, pattern) => mentions(actual, pattern),
  toHaveLength: (actual: unknown[], length) => actual.length === length,
  toBeTruthy: (actual) => Boolean(actual),
  toBeInstanceOf: (actual: unknown, type) => actual instanceof type,
  toBeGreaterThan: (actual: number, limit) => actual > limit,
  toBeLessThan: (actual: number, limit) => actual < limit,
  toThrow: (thrown: unknown, message = "") => thrown !== NOTHING && mentions(messageOf(thrown), message),
};

const NOTHING = "(nothing thrown)";

function thrownBy(work: () => unknown): unknown {
  try {
    work();
    return NOTHING;
  } catch (error) {
    return error;
  }
}

function shown(value: unknown): string {
  return (
    typeof value === "string"
      ? JSON.stringify(value)
      : value instanceof RegExp
        ? String(value)
        : asText(value)
  ).slice(0, 2000);
}

function verify(name: keyof Matchers, actual: unknown, expected: unknown[], wanted = true): void {
  if (Reflect.apply(MATCHERS[name], undefined, [actual, ...expected]) === wanted) return;
  const claim = name.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
  throw failure(`expected ${shown(actual)} ${wanted ? "" : "not "}${claim} ${expected.map(shown)}`.trim());
}

function matchers<Done>(check: (name: keyof Matchers, expected: unknown[]) => Done): Ork.Matchers<Done> {
  const names = Object.keys(MATCHERS) as (keyof Matchers)[];
  return Object.fromEntries(
    names.map((name) => [name, (...expected: unknown[]) => check(name, expected)]),
  ) as Record<keyof Matchers, () => Done>;
}

export const expect: typeof globalThis.expect = (actual) => {
  const subject = (name: string) => (name === "toThrow" ? thrownBy(actual as () => unknown) : actual);
  const rejection = () =>
    Promise.resolve(actual).then(
      (value) => Promise.reject(failure(`expected a rejection, but got ${shown(value)}`)),
      (reason: unknown) => reason,
    );
  return {
    ...matchers((name, expected) => verify(name, subject(name), expected)),
    not: matchers((name, expected) => verify(name, subject(name), expected, false)),
    resolves: matchers(async (name, expected) => verify(name, await actual, expected)),
    rejects: matchers(async (name, expected) => verify(name, await rejection(), expected)),
  };
};
