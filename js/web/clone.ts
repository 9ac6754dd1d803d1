// structuredClone.

import { DOMException } from "./abort.ts";

const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

/** A copy without the parts that can refer back to it. */
function shell(value: object, copy: <T>(part: T) => T): object {
  if (Array.isArray(value)) return new Array(value.length);
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof RegExp) return new RegExp(value.source, value.flags);
  if (value instanceof ArrayBuffer) return value.slice(0);
  if (value instanceof Boolean || value instanceof Number || value instanceof String)
    return Object(value.valueOf());
  if (value instanceof Error)
    return new (ERRORS.find((type) => type.name === value.name) ?? Error)(value.message);
  if (ArrayBuffer.isView(value)) {
    const length = "length" in value ? value.length : value.byteLength;
    return Reflect.construct(value.constructor, [copy(value.buffer), value.byteOffset, length]);
  }
  if (value instanceof Promise || value instanceof WeakMap || value instanceof WeakSet) refuse(value);
  return {};
}

function refuse(value: unknown): never {
  throw new DOMException(`${String(value).slice(0, 60)} could not be cloned`, "DataCloneError");
}

export function structuredClone<T>(root: T): T {
  const copies = new Map<object, object>();
  const copy = <Part>(value: Part): Part => {
    if (typeof value === "function" || typeof value === "symbol") refuse(value);
    if (typeof value !== "object" || value === null) return value;
    if (copies.has(value)) return copies.get(value) as Part;
    const made = shell(value, copy);
    copies.set(value, made);
    const put = (key: string, enumerable: boolean) =>
      Object.defineProperty(made, key, {
        value: copy(Reflect.get(value, key)),
        enumerable,
        writable: true,
        configurable: true,
      });
    if (made instanceof Map && value instanceof Map)
      for (const [key, item] of value) made.set(copy(key), copy(item));
    else if (made instanceof Set && value instanceof Set) for (const item of value) made.add(copy(item));
    else if (made instanceof Error)
      for (const key of ["stack", "cause"].filter((each) => each in value)) put(key, false);
    else if (Array.isArray(made) || made.constructor === Object)
      for (const key of Object.keys(value)) put(key, true);
    return made as Part;
  };
  return copy(root);
}
