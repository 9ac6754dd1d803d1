// structuredClone.

import { DOMException } from "./abort.ts";

const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

/** Objects whose state no property shows. A copy of their properties would be an empty shell. */
const UNCLONEABLE =
  /^(Promise|Weak(Map|Set|Ref)|FinalizationRegistry|Symbol|(Async)?Generator|.*Iterator.*|Intl\..*|URL(SearchParams)?|Headers|Request|Response|Abort(Signal|Controller)|Text(En|De)coder)$/;

function tagOf(value: object): string {
  return Object.prototype.toString.call(value).slice(8, -1);
}

/** A copy without the parts that can refer back to it. */
function shell(value: object, copy: <T>(part: T) => T): object {
  if (Array.isArray(value)) return new Array(value.length);
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof RegExp) return new RegExp(value.source, value.flags);
  if (value instanceof ArrayBuffer) {
    const made = new ArrayBuffer(value.byteLength, value.resizable ? value : undefined);
    new Uint8Array(made).set(new Uint8Array(value));
    return made;
  }
  if ([Boolean, Number, String, BigInt].some((type) => value instanceof type)) return Object(value.valueOf());
  if (value instanceof DOMException) return new DOMException(value.message, value.name);
  if (value instanceof Error)
    return new (ERRORS.find((type) => type.name === value.name) ?? Error)(value.message);
  if (ArrayBuffer.isView(value)) {
    const length = "length" in value ? value.length : value.byteLength;
    const type = Reflect.get(globalThis, tagOf(value));
    return Reflect.construct(type, [copy(value.buffer), value.byteOffset, length]);
  }
  if (UNCLONEABLE.test(tagOf(value))) refuse(`a ${tagOf(value)}`);
  return {};
}

function refuse(what: string): never {
  throw new DOMException(`${what.slice(0, 60)} could not be cloned`, "DataCloneError");
}

export function structuredClone<T>(root: T, options?: { transfer?: Iterable<ArrayBuffer> }): T {
  const transferred = [...(options?.transfer ?? [])];
  if (transferred.some((each) => !(each instanceof ArrayBuffer) || each.detached))
    refuse("a transfer of anything but a live ArrayBuffer");
  const copies = new Map<object, object>();
  const copy = <Part>(value: Part): Part => {
    if (typeof value === "function" || typeof value === "symbol") refuse(String(value));
    if (typeof value !== "object" || value === null) return value;
    if (!copies.has(value)) copies.set(value, shell(value, copy));
    return copies.get(value) as Part;
  };
  const whole = copy(root);
  // The loop also reaches the shells that it adds, so no depth overflows the stack.
  for (const [value, made] of copies) {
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
      for (const key of Object.keys(value)) if (Object.hasOwn(value, key)) put(key, true);
  }
  for (const buffer of transferred) buffer.transfer(0);
  return whole;
}
