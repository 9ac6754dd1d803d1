"""The MCP client, against the tests' own server."""

import json
import statistics
import sys
import time
from pathlib import Path

from harness import Project, Terminal, per_call

SERVER = str(Path(__file__).resolve().parent.parent / "tests/mcp/server.py")


def with_servers(count, **how):
    server = {"Command": sys.executable, "Args": ["-S", SERVER, json.dumps(how)]}
    return Project({"MCP": {"Servers": {f"s{place}": server for place in range(count)}}})


def to_prompt(project):
    started = time.perf_counter()
    with Terminal(project):
        elapsed = (time.perf_counter() - started) * 1e3
    time.sleep(0.5)  # Its servers go.
    return elapsed


def mcp_client():
    for count in (0, 1, 10):
        project = with_servers(count, after="never")
        yield f"to the prompt, with {count} mute servers", statistics.median(to_prompt(project) for _ in range(11)), "ms"
    for count in (10, 1000):
        project = with_servers(1, tools=[f"tool{place}" for place in range(count)])
        yield f"start a server of {count} tools, call one and exit", project.time("-p", "/debug-tool-call tool0"), "ms"
        yield f"a call, among {count} tools", project.script("await tools.tool0({});" + per_call("tools.tool0({})", 2000)), "µs"


BENCHES = (mcp_client,)
