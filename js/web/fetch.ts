// fetch, as a call of the tool `http_api`.

import { call } from "../bridge.ts";
import { bounded } from "../time.ts";
import { bytesOf, TextDecoder, TextEncoder } from "./encoding.ts";
import { Headers, TOKEN, URLSearchParams } from "./pairs.ts";
import { URL } from "./url.ts";

class Body implements Ork.Body {
  readonly headers: Headers;
  bodyUsed = false;
  protected readonly content?: Uint8Array<ArrayBuffer>;

  constructor(body: Ork.BodyInit | undefined, headers: Ork.PairsInit | undefined) {
    this.headers = new Headers(headers);
    if (body == null) return;
    const isBytes = body instanceof ArrayBuffer || ArrayBuffer.isView(body);
    this.content = isBytes ? bytesOf(body) : new TextEncoder().encode(String(body));
    const type = body instanceof URLSearchParams ? "application/x-www-form-urlencoded" : "text/plain";
    if (!isBytes && !this.headers.has("content-type"))
      this.headers.set("content-type", `${type};charset=UTF-8`);
  }

  protected unread() {
    if (this.bodyUsed) throw new TypeError("the body has been read already");
    return this.content;
  }

  async bytes() {
    this.unread();
    this.bodyUsed = this.content !== undefined;
    return this.content ?? new Uint8Array();
  }

  async arrayBuffer() {
    return (await this.bytes()).buffer;
  }

  async text() {
    return new TextDecoder().decode(await this.bytes());
  }

  async json<T>(): Promise<T> {
    return JSON.parse(await this.text());
  }
}

type Resource = string | globalThis.URL | globalThis.Request;

export class Request extends Body implements globalThis.Request {
  readonly url: string;
  readonly method: string;
  readonly signal: AbortSignal | null;
  readonly redirect: globalThis.Request["redirect"];

  constructor(resource: Resource, init: RequestInit = {}) {
    const base = resource instanceof Request ? resource : undefined;
    super(init.body ?? base?.content, init.headers ?? base?.headers);
    this.url = base?.url ?? new URL(String(resource)).href;
    this.method = (init.method ?? base?.method ?? "GET").toUpperCase();
    this.signal = init.signal ?? base?.signal ?? null;
    this.redirect = init.redirect ?? base?.redirect ?? "follow";
    if (!TOKEN.test(this.method)) throw new TypeError(`${JSON.stringify(this.method)} is not a method`);
    if (this.content && ["GET", "HEAD"].includes(this.method))
      throw new TypeError(`a ${this.method} request has no body`);
  }

  clone(): Request {
    return new Request(this, { body: this.unread() });
  }
}

export class Response extends Body implements globalThis.Response {
  readonly status: number;
  readonly statusText: string;
  url = "";
  redirected = false;

  constructor(body?: Ork.BodyInit, init: Ork.ResponseInit = {}) {
    super(body, init.headers);
    [this.status, this.statusText] = [init.status ?? 200, init.statusText ?? ""];
  }

  static json(value: unknown, init: Ork.ResponseInit = {}): Response {
    const headers = new Headers(init.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(JSON.stringify(value), { ...init, headers });
  }

  static redirect(url: string | globalThis.URL, status = 302): Response {
    return new Response(null, { status, headers: { location: new URL(url).href } });
  }

  get ok() {
    return this.status >= 200 && this.status < 300;
  }

  clone(): Response {
    return Object.assign(new Response(this.unread(), this), { url: this.url, redirected: this.redirected });
  }
}

/** A test's mock may leave fields out, and gives its body as text. */
type Reply = Partial<Awaited<ReturnType<Ork.Tools["httpApi"]>>>;

export async function fetch(resource: Resource, init?: RequestInit): Promise<Response> {
  const request = new Request(resource, init);
  const { url, method, signal, redirect } = request;
  const bytes = await request.bytes();
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  // Text stays text, so that a question shows it and a hook can read it.
  const body =
    text.includes("\ufffd") || !request.headers.has("content-type")
      ? { body_base64: bytes.toBase64() }
      : { body: text };
  const input = {
    url,
    method,
    headers: Object.fromEntries(request.headers),
    ...body,
    binary: true,
    redirect: redirect === "follow",
  };
  const send = () => call<Reply>("tools.call", { name: "http_api", input });
  const reply = await (signal ? bounded({ kind: "step", name: "fetch" }, { signal }, send) : send()).catch(
    (error: unknown) => {
      throw error instanceof Error && error.name === "Error" && error !== signal?.reason
        ? new TypeError(`fetch failed: ${error.message}`)
        : error;
    },
  );
  const { status_code: status = 200, status_description: statusText } = reply;
  // The tool joins a repeated header with commas, which the date in a cookie has too.
  const headers = Object.entries(reply.headers ?? {}).flatMap(([name, joined]) =>
    (name === "set-cookie" ? joined.split(/, (?=[^;,= ]+=)/) : [joined]).map((value) => [name, value]),
  );
  if (redirect === "error" && [301, 302, 303, 307, 308].includes(status))
    throw new TypeError(`fetch failed: ${url} redirects`);
  const content = reply.body_base64 === undefined ? reply.body : Uint8Array.fromBase64(reply.body_base64);
  return Object.assign(new Response(content, { status, statusText, headers }), {
    url: reply.url ?? url,
    redirected: (reply.url ?? url) !== url,
  });
}
