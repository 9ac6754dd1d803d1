// URL. The parsing is the `url` crate's: see runtime/src/worker/web.rs.

import { native } from "../native.ts";
import { owners, URLSearchParams } from "./pairs.ts";

const PARTS = [
  "href",
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
] as const;

type Address = string | globalThis.URL;

function parse(url: Address, base?: Address): string[] {
  const parts = native.url(String(url), base === undefined ? null : String(base), null);
  if (!parts) throw new TypeError(`Invalid URL: ${JSON.stringify(String(url))}`);
  return parts;
}

class Parsed {
  #known: string[];
  #params?: URLSearchParams;
  /** The parameters have changed. They are written out when a part is read, not after each change. */
  #isStale = false;

  get #parts() {
    if (this.#isStale) {
      this.#isStale = false;
      this.#change("search", String(this.#params));
    }
    return this.#known;
  }

  set #parts(parts) {
    [this.#known, this.#isStale] = [parts, false];
  }

  static {
    for (const [at, part] of PARTS.entries()) {
      Object.defineProperty(Parsed.prototype, part, {
        enumerable: true,
        get(this: Parsed) {
          return this.#parts[at];
        },
        set(this: Parsed, value: string) {
          if (part === "href") this.#parts = parse(value);
          else this.#change(part, String(value));
          if (this.#params) URLSearchParams.reset(this.#params, this.#parts[PARTS.indexOf("search")] ?? "");
        },
      });
    }
  }

  constructor(url: Address, base?: Address) {
    this.#known = parse(url, base);
  }

  static canParse(url: Address, base?: Address): boolean {
    return native.url(String(url), base === undefined ? null : String(base), null) !== null;
  }

  static parse(url: Address, base?: Address): Parsed | null {
    return Parsed.canParse(url, base) ? new Parsed(url, base) : null;
  }

  #change(part: string, value: string): void {
    this.#parts = native.url(this.toString(), null, [part, value]) ?? this.#parts;
  }

  get origin() {
    return this.#parts[PARTS.length];
  }

  get searchParams() {
    this.#params ??= new URLSearchParams(this.#parts[PARTS.indexOf("search")]);
    owners.set(this.#params, () => {
      this.#isStale = true;
    });
    return this.#params;
  }

  toString(): string {
    return this.#parts[0] ?? "";
  }

  toJSON(): string {
    return this.toString();
  }
}

/** The parts are defined above, where the compiler does not see them. */
export const URL = Object.defineProperty(Parsed, "name", {
  value: "URL",
}) as unknown as typeof globalThis.URL;
