test("URL", () => {
  const url = new URL("../é?a=1&a=2 3#x", "HTTP://me@Example.test:80/p/q/");
  expect([url.href, url.origin, url.searchParams.getAll("a")]).toEqual([
    "http://me@example.test/p/%C3%A9?a=1&a=2%203#x",
    "http://example.test",
    ["1", "2 3"],
  ]);
  url.searchParams.set("a", "&");
  Object.assign(url, { port: "nonsense", hash: "", pathname: "a b" });
  expect(JSON.stringify(url)).toBe('"http://me@example.test/a%20b?a=%26"');
  url.search = "z=1&b=2";
  url.searchParams.sort();
  expect([[...url.searchParams.keys()], url.search, URL.canParse("nope"), URL.parse("nope")]).toEqual([
    ["b", "z"],
    "?b=2&z=1",
    false,
    null,
  ]);
  expect(() => new URL("nope")).toThrow("Invalid URL");
  expect(String(new URLSearchParams({ q: "a b" }))).toBe("q=a+b");
});

test("text and bytes", () => {
  const bytes = new TextEncoder().encode("\ufeffa😀\ud800");
  const decoder = new TextDecoder();
  expect(
    [...bytes].map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true })).join("") +
      decoder.decode(),
  ).toBe("a😀\ufffd");
  expect(new TextDecoder("latin1").decode(Uint8Array.of(0xe9).buffer)).toBe("é");
  expect(() => new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(0xff))).toThrow("not valid");
  expect(() => new TextDecoder("klingon")).toThrow("not an encoding");
  expect(new TextEncoder().encodeInto("a😀", new Uint8Array(3))).toEqual({ read: 1, written: 1 });
  expect([btoa("é"), atob("6Q")]).toEqual(["6Q==", "é"]);
  expect(() => btoa("😀")).toThrow("Latin-1");
});

test("structuredClone", () => {
  const original = {
    map: new Map([[1, new Set([new Date(5)])]]),
    bytes: Uint8Array.of(1, 2).subarray(1),
    error: new RangeError("r"),
    list: [/a/g],
  };
  original.self = original;
  const copy = structuredClone(original);
  expect([copy.self === copy, copy.map === original.map, copy.error instanceof RangeError]).toEqual([
    true,
    false,
    true,
  ]);
  expect([copy.map, [...copy.bytes], copy.list]).toEqual([original.map, [2], [/a/g]]);
  expect(() => structuredClone({ run() {} })).toThrow("could not be cloned");
});

test("signals", async () => {
  const control = new AbortController();
  const either = AbortSignal.any([control.signal, AbortSignal.timeout(1)]);
  await new Promise((wake) => either.addEventListener("abort", wake));
  control.abort("why");
  expect([
    either.reason.name,
    control.signal.reason,
    AbortSignal.abort().reason instanceof DOMException,
  ]).toEqual(["TimeoutError", "why", true]);
  expect(() => control.signal.throwIfAborted()).toThrow("why");
});

test("randomness and time", () => {
  expect(crypto.randomUUID()).toMatch(/^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
  expect(new Set(crypto.getRandomValues(new Uint32Array(100))).size).toBeGreaterThan(90);
  expect(performance.now()).toBeLessThan(performance.now() + 1e-6);
});

test("Headers and Response", async () => {
  const headers = new Headers([
    ["B", " 1 "],
    ["a", "2"],
    ["b", "3"],
  ]);
  expect([...headers]).toEqual([
    ["a", "2"],
    ["b", "1, 3"],
  ]);
  expect(() => headers.set("x", "a\r\nb: c")).toThrow("not valid");
  test.mockTool("http_api").respond({ status_code: 404, body: "[1]" });
  const reply = await fetch("https://site.test/");
  expect([reply.ok, await reply.clone().json(), await reply.text()]).toEqual([false, [1], "[1]"]);
  await expect(reply.text()).rejects.toThrow("read already");
});

test("a stream decodes as the whole does, wherever it is cut", () => {
  const samples = {
    "utf-8": [0xef, 0xbb, 0xbf, 0xff, 0xff, 0xff, 0xff, 0xe2, 0x82, 0xac, 0xf0, 0x9f],
    "utf-16le": [0x3d, 0xd8, 0, 0xde, 0x3d, 0xd8, 65, 0],
    "iso-2022-jp": [0x1b, 0x24, 0x42, 0x24, 0x22, 0x24, 0x24],
    latin1: Array(100).fill(0x80),
  };
  for (const [label, list] of Object.entries(samples)) {
    const [bytes, decoder] = [Uint8Array.from(list), new TextDecoder(label)];
    const whole = decoder.decode(bytes);
    for (let cut = 0; cut <= bytes.length; cut++)
      expect(
        decoder.decode(bytes.subarray(0, cut), { stream: true }) + decoder.decode(bytes.subarray(cut)),
      ).toBe(whole);
  }
  expect(new TextDecoder("latin1").decode(Uint8Array.from(samples.latin1))).toBe("€".repeat(100));
  expect(() => new TextDecoder().decode("text")).toThrow("ArrayBuffer");
});

test("structuredClone copies any depth, and refuses what it would empty", () => {
  let deep = [];
  for (let level = 0; level < 50_000; level++) deep = [deep];
  expect(structuredClone(deep)[0] === deep[0]).toBe(false);
  for (const value of [new URL("http://a.test"), new Headers(), new WeakRef({}), [].values()])
    expect(() => structuredClone({ value })).toThrow("could not be cloned");
  const buffer = Uint8Array.of(7).buffer;
  const copy = structuredClone({ buffer, big: Object(1n) }, { transfer: [buffer] });
  expect([buffer.byteLength, new Uint8Array(copy.buffer)[0], copy.big.valueOf() === 1n]).toEqual([
    0,
    7,
    true,
  ]);
});

test("each kind of listener hears an abort, unless its own signal removed it", () => {
  const [control, other, heard] = [new AbortController(), new AbortController(), []];
  control.signal.addEventListener("abort", { handleEvent: () => heard.push("object") });
  control.signal.addEventListener("abort", () => heard.push("removed"), { signal: other.signal });
  control.signal.onabort = () => heard.push("onabort");
  other.abort();
  control.abort();
  expect([heard, control.signal.reason.code]).toEqual([["object", "onabort"], 20]);
});

test("cookies stay apart, and bodies can be made and copied", async () => {
  const cookies = ["a=1; Expires=Wed, 21 Oct 2015 07:28:00 GMT", "b=2"];
  test.mockTool("http_api").respond({ status_code: 304, headers: { "set-cookie": cookies.join(", ") } });
  const { headers } = await fetch("https://site.test/", { redirect: "error" });
  expect([headers.getSetCookie(), JSON.stringify(headers)]).toEqual([cookies, "{}"]);
  expect(await Response.json({ a: 1 }).json()).toEqual({ a: 1 });
  expect(await new Request("https://site.test/", { method: "PUT", body: "x" }).clone().text()).toBe("x");
});
