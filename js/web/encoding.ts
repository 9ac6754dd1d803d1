// Text to bytes and back.

import { native } from "../native.ts";
import { DOMException } from "./abort.ts";

export function bytesOf(source: ArrayBuffer | ArrayBufferView): Uint8Array<ArrayBuffer> {
  if (typeof source?.byteLength !== "number")
    throw new TypeError("bytes must be an ArrayBuffer or a view of one");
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
    return {
      read: new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes.subarray(0, written)).length,
      written,
    };
  }
}

let lastStream = 0;

export class TextDecoder implements globalThis.TextDecoder {
  readonly encoding: string;
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  /** Names the state that Rust keeps between the pieces of a stream. */
  readonly #stream = ++lastStream;

  constructor(label = "utf-8", options?: { fatal?: boolean; ignoreBOM?: boolean }) {
    const encoding = native.decode(String(label), new Uint8Array(1), this.#stream, true, false)?.[0];
    if (!encoding) throw new RangeError(`"${label}" is not an encoding`);
    [this.encoding, this.fatal, this.ignoreBOM] = [encoding, !!options?.fatal, !!options?.ignoreBOM];
  }

  decode(source: ArrayBuffer | ArrayBufferView = new Uint8Array(), options?: { stream?: boolean }): string {
    const bytes = bytesOf(source);
    // An empty buffer has no memory to hand to Rust, but an empty view of one byte has.
    const piece = bytes.length > 0 ? bytes : new Uint8Array(1).subarray(0, 0);
    const [, text = "", isMalformed] =
      native.decode(this.encoding, piece, this.#stream, !options?.stream, this.ignoreBOM) ?? [];
    if (isMalformed && this.fatal) throw new TypeError(`the bytes are not valid ${this.encoding}`);
    return text;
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
