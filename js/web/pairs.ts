// URLSearchParams and Headers: two lists of names and values.

import { native } from "../native.ts";

type Pair = [name: string, value: string];

/** What HTTP allows as the name of a header or a method. */
export const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;

abstract class Pairs implements Ork.Pairs {
  /** Private, as `{ ...headers }` and JSON must not show it. */
  #pairs: Pair[] = [];

  protected get pairs() {
    return this.#pairs;
  }

  protected set pairs(pairs) {
    this.#pairs = pairs;
  }

  protected abstract tidy(name: string, value?: string): Pair;
  abstract get(name: string): string | null;
  abstract entries(): IterableIterator<Pair>;

  protected fill(init: Ork.PairsInit): void {
    for (const entry of Symbol.iterator in init ? init : Object.entries(init)) {
      const pair = typeof entry === "object" ? [...entry] : [];
      if (pair.length !== 2) throw new TypeError("each entry must be a name and a value");
      this.pairs.push(this.tidy(pair[0] as string, String(pair[1])));
    }
  }

  protected changed(): void {}

  protected fitting(name: string, value?: string): (pair: Pair) => boolean {
    const [wanted, exact] = this.tidy(name, value);
    return (pair) => pair[0] === wanted && (value === undefined || pair[1] === exact);
  }

  append(name: string, value: string): void {
    this.pairs.push(this.tidy(name, String(value)));
    this.changed();
  }

  set(name: string, value: string): void {
    const fits = this.fitting(name);
    const pair = this.tidy(name, String(value));
    const first = this.pairs.findIndex(fits);
    this.pairs = this.pairs.filter((each) => !fits(each));
    this.pairs.splice(first < 0 ? this.pairs.length : first, 0, pair);
    this.changed();
  }

  delete(name: string, value?: string): void {
    const fits = this.fitting(name, value);
    this.pairs = this.pairs.filter((pair) => !fits(pair));
    this.changed();
  }

  has(name: string, value?: string): boolean {
    return this.pairs.some(this.fitting(name, value));
  }

  getAll(name: string): string[] {
    return this.pairs.filter(this.fitting(name)).map(([, value]) => value);
  }

  *keys() {
    for (const [name] of this) yield name;
  }

  *values() {
    for (const [, value] of this) yield value;
  }

  forEach(visit: (value: string, name: string, all: this) => void, self?: unknown): void {
    for (const [name, value] of this) visit.call(self, value, name, this);
  }

  [Symbol.iterator]() {
    return this.entries();
  }
}

/** The URL that a list of parameters belongs to, which is told of each change. */
export const owners = new WeakMap<URLSearchParams, () => void>();

export class URLSearchParams extends Pairs implements globalThis.URLSearchParams {
  constructor(init: string | Ork.PairsInit = "") {
    super();
    if (typeof init === "object" && init !== null) this.fill(init);
    else URLSearchParams.reset(this, String(init ?? ""));
  }

  static reset(params: URLSearchParams, query: string): void {
    params.pairs = native.formParse(query.replace(/^\?/, ""));
  }

  protected tidy(name: string, value = ""): Pair {
    return [String(name).toWellFormed(), String(value).toWellFormed()];
  }

  protected override changed(): void {
    owners.get(this)?.();
  }

  get size() {
    return this.pairs.length;
  }

  get(name: string) {
    return this.getAll(name)[0] ?? null;
  }

  sort(): void {
    this.pairs.sort(([a], [b]) => Number(a > b) - Number(a < b));
    this.changed();
  }

  *entries() {
    for (let at = 0; at < this.pairs.length; at++) yield [...(this.pairs[at] as Pair)] as Pair;
  }

  override toString() {
    return native.formWrite(this.pairs);
  }
}

export class Headers extends Pairs implements globalThis.Headers {
  constructor(init: Ork.PairsInit = []) {
    super();
    this.fill(init);
  }

  protected tidy(name: string, value = ""): Pair {
    const text = value.replace(/^[ \t\r\n]+|(?<![ \t\r\n])[ \t\r\n]+$/g, "");
    if (!TOKEN.test(name) || /[\r\n\0]/.test(text))
      throw new TypeError(`the header ${JSON.stringify(name)} is not valid`);
    return [String(name).toLowerCase(), text];
  }

  get(name: string) {
    return this.has(name) ? this.getAll(name).join(", ") : null;
  }

  getSetCookie(): string[] {
    return this.getAll("set-cookie");
  }

  *entries() {
    for (const name of [...new Set(this.pairs.map(([each]) => each))].sort())
      for (const value of name === "set-cookie" ? this.getSetCookie() : [this.get(name)])
        yield [name, value] as Pair;
  }
}
