"""Serving, events, telemetry, DLP, evaluation and speech."""

import json
import statistics
import subprocess
import time
from http.client import HTTPConnection

from harness import Model, Project, each_way, http, in_agent, per_call, prose, reply, timed

TOKEN = "a-token-for-the-benchmark"
READS = "for (let n = 0; n < 100; n++) await tools.fileRead({ path: 'a' })"


def median_ms(work, times):
    def once(n):
        started = time.perf_counter()
        work(n)
        return (time.perf_counter() - started) * 1e3

    return statistics.median(map(once, range(times)))


def serving():
    project = Project()
    project.env["ORK_SERVE_TOKEN"] = TOKEN
    project.command("hi", "return ctx.continue('done')")
    project.write("~/crews/echo/crew.ork.ts", "export default inputs.text;")
    args = [project.ork, "serve", "--command", "hi", "--crew", "echo", "--listen", "0"]
    server = subprocess.Popen(args, cwd=project.root, env=project.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    try:
        connection = HTTPConnection(server.stdout.readline().split("/")[2])
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json", "Accept": "application/json, text/event-stream", "A2A-Version": "1.0"}

        def post(path, body, expected):
            connection.request("POST", path, json.dumps(body).encode(), headers)
            response = connection.getresponse()
            text = response.read().decode()
            assert expected in text, text[:500]
            headers.update({name: value for name, value in response.getheaders() if name.lower() == "mcp-session-id"})

        rpc = lambda n, method, **params: {"jsonrpc": "2.0", "id": n + 1, "method": method, "params": params}
        post("/mcp", rpc(0, "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "bench", "version": "1"}), "serverInfo")
        post("/mcp", {"jsonrpc": "2.0", "method": "notifications/initialized"}, "")
        yield "a served command, over MCP", median_ms(lambda n: post("/mcp", rpc(n, "tools/call", name="hi", arguments={}), "done"), 200), "ms"
        for size in (1000, 100_000):
            text = prose(size)
            message = lambda n: {"message": {"messageId": f"{size}-{n}", "role": "ROLE_USER", "parts": [{"text": text}]}}
            yield f"a served crew, over A2A, with {size // 1000} KB", median_ms(lambda n: post("/a2a/echo/message:send", message(n), "COMPLETED"), 30), "ms"
    finally:
        server.kill()


def events():
    for count in (1000, 10_000):
        body = "const queue = ctx.events.queue('q');" + timed("(queue.push({ n }, { id: `m${n}` }), queue.pop())", count)
        yield f"a push and a pop, over {count}", Project().script(in_agent(body)), "µs"


def switches():
    collector = Model(lambda _: http(b"", "application/x-protobuf"))
    settings = {
        "nothing on": {},
        "telemetry": {"Telemetry": {"OtlpEndpoint": collector.settings["Llm"]["BaseUrl"]}},
        "DLP": {"Orkeon": {"Dlp": {"Enabled": True}}},
        "encryption": {"Orkeon": {"Encryption": {"Enabled": True}}},
    }
    for name, each in settings.items():
        project = Project(each)
        project.env["ORKEON_ENCRYPTION_KEY"] = "00" * 32
        for size in (40_000, 4000):
            project.write("a", prose(size))
            yield f"{name}: a script reads {size // 1000} KB", project.script(per_call("tools.fileRead({ path: 'a' })", 1000)), "µs"
        yield from each_way(project, READS)


def evaluation():
    answer = reply([{"content": "OK"}])
    project = Project(Model(lambda _: answer).settings)
    project.write("~/crews/ask/crew.ork.ts", in_agent("return ctx.llm.complete('hi')"))
    for count in (10, 100):
        project.write("s.eval.ts", f"export default defineSuite({{ crew: 'ask', runs: {count}, cases: [{{ name: 'a', check: ({{ output }}) => output === 'OK' }}] }});")
        yield f"each of {count} runs of an evaluation", project.time("eval", "s.eval.ts", "--min-pass-rate", "100", runs=1) / count, "ms"


def speech():
    server = Model(lambda _: http(b'{"text": "hello"}'))
    project = Project({"Orkeon": {"Speech": {"BaseUrl": server.settings["Llm"]["BaseUrl"]}}})
    for megabytes in (2, 20):
        project.write("a.wav", "x" * (megabytes * 10**6))
        yield f"/transcribe of {megabytes} MB, on a server that takes no time", project.time("-p", "/transcribe a.wav"), "ms"


BENCHES = serving, events, switches, evaluation, speech
