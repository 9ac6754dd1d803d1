// Randomness, and the clock for measuring.

import { native } from "../native.ts";
import { DOMException } from "./abort.ts";

export const crypto: typeof globalThis.crypto = {
  getRandomValues(array) {
    if (!/^\[object (Big)?(Ui|I)nt/.test(Object.prototype.toString.call(array)))
      throw new DOMException("only an array of integers can be filled", "TypeMismatchError");
    if (array.byteLength > 65_536)
      throw new DOMException("at most 65536 bytes can be asked for", "QuotaExceededError");
    new Uint8Array(array.buffer, array.byteOffset, array.byteLength).set(native.random(array.byteLength));
    return array;
  },
  randomUUID() {
    const marked = (byte: number, at: number) =>
      at === 6 ? (byte & 0x0f) | 0x40 : at === 8 ? (byte & 0x3f) | 0x80 : byte;
    const hex = native.random(16).map((byte, at) => marked(byte, at).toString(16).padStart(2, "0"));
    return hex.join("").replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  },
};

let origin: number | undefined;

export const performance: typeof globalThis.performance = {
  now: () => native.now(),
  get timeOrigin() {
    origin ??= Date.now() - native.now();
    return origin;
  },
};
