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
