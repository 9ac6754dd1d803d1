// Text to bytes and back.

import { native } from "../native.ts";
import { DOMException } from "./abort.ts";

export function bytesOf(source: ArrayBuffer | ArrayBufferView): Uint8Array<ArrayBuffer> {
  const view = ArrayBuffer.isView(source)
    ? new Uint8Array(source.buffer, source.byteOffset, source.byteLength)
    : new Uint8Array(source);
  return view.slice();
}

export class TextEncoder implements globalThis.TextEncoder {
  readonly encoding = "utf-8";

  encode(text = "") {
    return native.encode(String(text));
  }

  encodeInto(text: string, into: Uint8Array) {
    const bytes = this.encode(text);
    let written = Math.min(bytes.length, into.length);
    while (((bytes[written] ?? 0) & 0xc0) === 0x80) written--;
    into.set(bytes.subarray(0, written));
    return { read: native.decode("utf-8", bytes.slice(0, written))?.[1].length ?? 0, written };
  }
}

export class TextDecoder implements globalThis.TextDecoder {
  readonly encoding: string;
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  /** The start of a character that the next piece will finish. */
  #held = new Uint8Array();
  #hasBegun = false;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    const encoding = native.decode(label, new Uint8Array(1))?.[0];
    if (!encoding) throw new RangeError(`"${label}" is not an encoding`);
    [this.encoding, this.fatal, this.ignoreBOM] = [encoding, fatal, ignoreBOM];
  }

  decode(source: ArrayBuffer | ArrayBufferView = new Uint8Array(), { stream = false } = {}): string {
    const bytes = new Uint8Array(this.#held.length + source.byteLength);
    bytes.set(this.#held);
    bytes.set(bytesOf(source), this.#held.length);
    const upTo = (end: number) =>
      (end > 0 && native.decode(this.encoding, bytes.slice(0, end))) || ([this.encoding, "", false] as const);
    const ends = stream ? [0, 1, 2, 3].map((held) => bytes.length - held).filter((end) => end >= 0) : [];
    const end = ends.find((each) => !(upTo(each)[2] && upTo(each)[1].endsWith("\ufffd"))) ?? bytes.length;
    const [, text, isMalformed] = upTo(end);
    const dropsMark = !this.#hasBegun && !this.ignoreBOM && text.startsWith("\ufeff");
    [this.#held, this.#hasBegun] = [bytes.slice(end), stream && (this.#hasBegun || text !== "")];
    if (isMalformed && this.fatal) throw new TypeError(`the bytes are not valid ${this.encoding}`);
    return dropsMark ? text.slice(1) : text;
  }
}

export function btoa(text: string): string {
  if (/[\u0100-\uffff]/.test(text))
    throw new DOMException("btoa takes only Latin-1 text", "InvalidCharacterError");
  return Uint8Array.from(String(text), (character) => character.charCodeAt(0)).toBase64();
}

export function atob(text: string): string {
  try {
    return Array.from(Uint8Array.fromBase64(String(text)), (byte) => String.fromCharCode(byte)).join("");
  } catch {
    throw new DOMException("the text is not base64", "InvalidCharacterError");
  }
}
