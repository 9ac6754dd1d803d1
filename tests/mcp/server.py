"""A small MCP server for tests/it/mcp.rs, on stdio or HTTP. Its first argument is JSON that says how it behaves."""

import base64
import hashlib
import json
import os
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlparse

how = json.loads(sys.argv[1])
CURRENT = "2026-07-28"
FORM = {
    "type": "object",
    "properties": {"age": {"type": "integer", "minimum": 1}, "size": {"type": "string", "enum": ["S", "L"]}},
    "required": ["age"],
}
QUESTION = {"mode": "form", "message": "Who are you?", "requestedSchema": FORM}
subscriptions = []


def described(tool):
    return {"name": tool, "inputSchema": {"type": "object"}} if isinstance(tool, str) else tool


tools = [described(tool) for tool in how.get("tools", ["echo"])]


def log(line):
    with open("log", "a") as file:
        file.write(f"{line}\n")


def send(message):
    if how.get("noisy"):
        print('starting up...\n{"level": "info"}\n42\n')
        sys.stderr.write("noise\n" * 100_000)
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value):
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]}


def call(params):
    name, arguments = params["name"], params.get("arguments", {})
    if name == "die":
        sys.exit("out of luck")
    if name == "hang":
        return None
    if name == "endless":
        while True:
            sys.stdout.write("x" * 65536)
    if name == "pester":
        while True:
            send({"id": time.time_ns(), "method": "ping"})
    if name == "deep":
        return {"content": [], "structuredContent": json.loads('{"a":' * 200 + "1" + "}" * 200)}
    if name == "halved":
        return text("\U0001f600 \ud83d")
    if name == "fail":
        return {**text("no such row"), "isError": True}
    if name == "sum":
        return {**text("3"), "structuredContent": {"sum": 3}}
    if name == "variables":
        return text(dict(os.environ))
    if name == "grow":
        tools.append(described("grown"))
        meta = {"io.modelcontextprotocol/subscriptionId": subscriptions[0]} if subscriptions else {}
        send({"method": "notifications/tools/list_changed", "params": {"_meta": meta}})
    if name == "interview" and how.get("current"):
        if "inputResponses" in params:
            return text(params["inputResponses"]["who"])
        request = {"method": "elicitation/create", "params": QUESTION}
        return {"resultType": "input_required", "inputRequests": {"who": request}}
    if name == "interview":
        send({"id": "q", "method": "elicitation/create", "params": QUESTION})
        return text(json.loads(sys.stdin.readline())["result"])
    return text(f"{how.get('label', '')}{name} got {json.dumps(arguments)}")


def list_tools(cursor):
    if "endless" in how:
        return {"tools": [{"name": f"t{cursor}", "description": "x" * how["endless"]}], "nextCursor": str(time.time_ns())}
    if not how.get("paged"):
        return {"tools": tools}
    place = int(cursor or 0)
    return {"tools": tools[place : place + 1], "nextCursor": str(min(place + 1, len(tools) - 1))}


def result_of(request):
    """None is no answer. A method that it does not have raises NotImplementedError."""
    method, params = request["method"], request.get("params", {})
    info = {"name": "test", "version": "1"}
    offers = {"tools": {"listChanged": True}, **({"prompts": {}, "resources": {}} if how.get("full") else {})}
    if method == "server/discover" and how.get("brittle"):
        sys.exit("initialize must come first")
    if method == "server/discover" and how.get("current"):
        return {"supportedVersions": [CURRENT], "capabilities": offers, "serverInfo": info}
    if method == "initialize" and not how.get("current"):
        return {"protocolVersion": how.get("revision", "2025-11-25"), "capabilities": offers, "serverInfo": info}
    if method == "subscriptions/listen":
        subscriptions.append(request["id"])
        meta = {"io.modelcontextprotocol/subscriptionId": request["id"]}
        agreed = {"_meta": meta, "notifications": params["notifications"]}
        return send({"method": "notifications/subscriptions/acknowledged", "params": agreed})
    if method == "tools/list":
        return list_tools(params.get("cursor"))
    if method == "tools/call":
        return call(params)
    if method == "prompts/list":
        arguments = [{"name": "who", "required": True}, {"name": "how"}]
        return {"prompts": [{"name": "greet", "description": "Greets", "arguments": arguments}]}
    if method == "prompts/get":
        content = {"type": "text", "text": f"Greet {json.dumps(params['arguments'])}"}
        return {"messages": [{"role": "user", "content": content}]}
    if method == "resources/list":
        return {"resources": [{"uri": "note://one", "name": "One"}]}
    if method == "resources/read":
        return {"contents": [{"uri": params["uri"], "text": f"the text of {params['uri']}"}]}
    raise NotImplementedError


def answer(request):
    log(f"{request['method']} {request.get('params', {}).get('name', '')}")
    if "id" not in request:
        return None
    try:
        result = result_of(request)
    except NotImplementedError:
        return {"id": request["id"], "error": {"code": -32601, "message": "no such method"}}
    usual = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if how.get("current") else {}
    return result and {"id": request["id"], "result": {**usual, **result}}


class Site(BaseHTTPRequestHandler):
    """The server over HTTP, and its own authorization server. Each token is good until the file `expire` appears."""

    issued = 0
    challenge = None

    def log_message(self, *_):
        pass

    def reply(self, status, body=None, headers=None):
        data = json.dumps(body).encode() if body else b""
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        url = urlparse(self.path)
        query = dict(parse_qsl(url.query))
        if url.path == "/resource":
            self.reply(200, {"resource": f"{base}/mcp", "authorization_servers": [base]})
        elif url.path == "/.well-known/oauth-authorization-server":
            places = {f"{name}_endpoint": f"{base}/{name}" for name in ["authorization", "token", "registration"]}
            if os.path.exists("odd-page"):
                places["authorization_endpoint"] = "other://localhost/authorization"
            self.reply(200, {"issuer": base, "code_challenge_methods_supported": ["S256"], **places})
        elif url.path == "/authorization":
            Site.challenge = query["code_challenge"]
            back = urlencode({"code": "code", "state": query["state"]})
            self.reply(302, headers={"Location": f"{query['redirect_uri']}?{back}"})
        else:
            self.reply(405 if url.path == "/mcp" else 404)

    def grant(self, form):
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        is_proved = base64.urlsafe_b64encode(digest).decode().rstrip("=") == Site.challenge
        is_client = self.headers["Authorization"] == "Basic " + base64.b64encode(b"client:secret").decode()
        if not is_client or not (is_proved or form.get("refresh_token") == f"refresh{Site.issued}"):
            return self.reply(400, {"error": "invalid_grant"})
        log(form["grant_type"])
        Site.issued += 1
        if os.path.exists("expire"):
            os.remove("expire")
        tokens = {"access_token": f"access{Site.issued}", "refresh_token": f"refresh{Site.issued}"}
        self.reply(200, {"token_type": "Bearer", "expires_in": 3600, **tokens})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/registration":
            return self.reply(201, {**json.loads(body), "client_id": "client", "client_secret": "secret"})
        if self.path == "/token":
            return self.grant(dict(parse_qsl(body)))
        if self.headers["Authorization"] != f"Bearer access{Site.issued}" or os.path.exists("expire"):
            return self.reply(401, headers={"WWW-Authenticate": f'Bearer resource_metadata="{base}/resource"'})
        message = answer(json.loads(body))
        self.reply(200, {"jsonrpc": "2.0", **message}) if message else self.reply(202)


if how.get("http"):
    site = ThreadingHTTPServer(("127.0.0.1", 0), Site)
    base = f"http://127.0.0.1:{site.server_port}"
    print(f"{base}/mcp", flush=True)
    site.serve_forever()

log(f"pid {os.getpid()}")
if how.get("child"):
    log(f"pid {subprocess.Popen(['sh', '-c', 'trap : TERM; while :; do sleep 1; done']).pid}")
if how.get("broken") or os.path.exists("down"):
    sys.exit("the database is missing")
while how.get("after") and not os.path.exists(how["after"]):
    time.sleep(0.005)
for line in sys.stdin:
    if message := answer(json.loads(line)):
        send(message)
if how.get("child"):
    time.sleep(600)
