// The conformance suite's server scenarios, for the current revision and the last one with a handshake.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { FIXTURES, serve, TOKEN } from "./ork.mjs";

const tools = readFileSync(`${FIXTURES}/commands/tools.cmd.ts`, "utf8").match(/(?<=")(test|json)_\w+(?=")/g);
const origin = await serve("--tool", tools.join(), "--command", "test-simple-prompt,test-prompt-with-arguments");

// The suite cannot send a token. This adds it, and changes nothing else.
const proxy = createServer((incoming, outgoing) => {
  const headers = { ...incoming.headers, authorization: `Bearer ${TOKEN}` };
  const passed = request(origin + incoming.url, { method: incoming.method, headers }, (reply) => {
    outgoing.writeHead(reply.statusCode, reply.headers).flushHeaders();
    reply.pipe(outgoing);
  });
  passed.on("error", () => outgoing.destroy());
  outgoing.on("close", () => passed.destroy());
  incoming.pipe(passed);
}).listen(0, "127.0.0.1");
await once(proxy, "listening");

let failed = false;
for (const revision of ["2025-11-25", "2026-07-28"]) {
  const url = `http://127.0.0.1:${proxy.address().port}/mcp`;
  const expected = `${FIXTURES}/expected-failures-${revision}.yml`;
  const args = ["server", "--url", url, "--suite", "all", "--spec-version", revision, "--expected-failures", expected];
  const [code] = await once(spawn("node_modules/.bin/conformance", [...args, "-o", "results"], { stdio: "inherit" }), "exit");
  failed ||= code !== 0;
}
process.exit(failed ? 1 : 0);
