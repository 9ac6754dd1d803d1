"""An MCP server on stdio that keeps long-term memory in notes.json, for tests/it/memory.rs."""

import json
import sys
from pathlib import Path

FILE = Path("notes.json")


def call(name, arguments):
    scopes = json.loads(FILE.read_text()) if FILE.exists() else {}
    entries = scopes.setdefault(arguments["scope"], {})
    if name == "notes_find":
        return {"entries": list(entries.values())}
    existed = entries.pop(arguments["id"], None) is not None
    if name == "notes_save":
        entries[arguments["id"]] = arguments
    FILE.write_text(json.dumps(scopes))
    return {"deleted": existed}


def answer(method, params):
    if method == "initialize":
        about = {"name": "notes", "version": "1"}
        return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "tools/list":
        tools = [{"name": f"notes_{verb}", "inputSchema": {"type": "object"}} for verb in ("save", "find", "delete")]
        return {"result": {"tools": tools}}
    if method == "tools/call":
        return {"result": {"content": [{"type": "text", "text": json.dumps(call(params["name"], params["arguments"]))}]}}
    return {"error": {"code": -32601, "message": "unknown method"}}


for message in map(json.loads, sys.stdin):
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer(message["method"], message.get("params"))}), flush=True)
