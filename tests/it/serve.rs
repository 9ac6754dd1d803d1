//! `ork serve`: MCP on stdio and HTTP, the guards, and what a caller may not do.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

pub const TOKEN: &str = "a-token-for-tests";
const CURRENT: &str = "2026-07-28";

pub struct Serving {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    pub address: String,
}

pub struct Answered {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Answered {
    pub fn events(&self) -> Vec<Value> {
        self.body.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data:")?).ok()).collect()
    }

    /// The body, or the last event of a stream.
    #[track_caller]
    pub fn json(&self) -> Value {
        let whole = serde_json::from_str(&self.body).ok();
        whole.or_else(|| self.events().pop()).unwrap_or_else(|| panic!("{}\n{}", self.head, self.body))
    }
}

impl Serving {
    fn spawn(project: &Project, token: &str, args: &[&str]) -> Self {
        let mut command = project.ork_command(&[&["serve"], args].concat());
        let errors = std::fs::File::create(project.outside().join("server.err")).unwrap();
        command.env("ORK_SERVE_TOKEN", token).stdin(Stdio::piped()).stderr(errors);
        let mut child = command.spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, lines, address: String::new() }
    }

    fn with_token(project: &Project, token: &str, args: &[&str]) -> Self {
        let mut server = Self::spawn(project, token, &[&["--listen", "0"], args].concat());
        server.address = server.line().split('/').nth(2).unwrap().into();
        server
    }

    pub fn http(project: &Project, args: &[&str]) -> Self {
        Self::with_token(project, TOKEN, args)
    }

    /// After the handshake.
    fn stdio(project: &Project, args: &[&str]) -> Self {
        let mut server = Self::spawn(project, "", &[&["--stdio"], args].concat());
        assert_eq!(server.ask("initialize", hello())["result"]["protocolVersion"], "2025-11-25");
        server.write(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        server
    }

    fn line(&mut self) -> String {
        self.lines.next().expect("the server has ended").unwrap()
    }

    fn write(&mut self, message: impl std::fmt::Display) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn read(&mut self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.write(rpc(method, params));
        self.read()
    }

    fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({ "name": name, "arguments": arguments }))["result"].take()
    }

    /// An empty value leaves a usual header out.
    pub fn open(&self, line: &str, headers: &[(&str, &str)], body: &str) -> std::io::Result<TcpStream> {
        let bearer = format!("Bearer {TOKEN}");
        let usual = [
            ("host", self.address.as_str()),
            ("authorization", &bearer),
            ("content-type", "application/json"),
            ("accept", "application/json, text/event-stream"),
        ];
        let kept = usual.iter().filter(|(name, _)| headers.iter().all(|(given, _)| given != name));
        let all = kept.chain(headers).filter(|(_, value)| !value.is_empty());
        let head: String = all.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut socket = TcpStream::connect(&self.address)?;
        let request = format!("{line} HTTP/1.0\r\n{head}content-length: {}\r\n\r\n{body}", body.len());
        socket.write_all(request.as_bytes())?;
        Ok(socket)
    }

    pub fn request(&self, line: &str, headers: &[(&str, &str)], body: impl ToString) -> Answered {
        answered(self.open(line, headers, &body.to_string()).unwrap())
    }

    /// A request of the current revision.
    fn open_call(&self, mut params: Value) -> TcpStream {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": CURRENT,
            "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} },
        });
        let name = params["name"].as_str().unwrap();
        let headers = [("mcp-protocol-version", CURRENT), ("mcp-method", "tools/call"), ("mcp-name", name)];
        self.open("POST /mcp", &headers, &rpc("tools/call", params.clone()).to_string()).unwrap()
    }

    fn post_call(&self, params: Value) -> Value {
        answered(self.open_call(params)).json()
    }

    pub fn terminate(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }

    pub fn code(&mut self) -> Option<i32> {
        assert!(eventually(|| self.child.try_wait().unwrap().is_some()), "the server goes on");
        self.child.wait().unwrap().code()
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

pub fn answered(mut socket: TcpStream) -> Answered {
    let mut text = String::new();
    socket.set_read_timeout(Some(std::time::Duration::from_secs(120))).unwrap();
    socket.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    Answered { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
}

pub fn rpc(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

fn hello() -> Value {
    let client = json!({ "name": "test", "version": "1" });
    json!({ "protocolVersion": "2025-11-25", "capabilities": { "elicitation": {} }, "clientInfo": client })
}

/// A script that marks its start with the file `NAME.began`, and waits for the file `go`.
pub fn held(name: &str) -> String {
    format!(
        "await tools.fileWrite({{ path: `${{{name}}}.began`, content: 'x' }});
         while (!(await tools.fileRead({{ path: 'go' }}).catch(() => null))) await new Promise((wake) => setTimeout(wake, 20));"
    )
}

#[track_caller]
fn text_of(result: &Value, is_error: bool) -> &str {
    assert_eq!(result["isError"], is_error, "{result}");
    result["content"][0]["text"].as_str().unwrap()
}

const TOOLS: &str = "
    defineTool({ name: 'add', description: 'Adds', args: { a: { type: 'number', required: true }, b: { type: 'number', default: 1 } }, execute: ({ a, b }) => ({ sum: a + b }) });
    defineTool({ name: 'sneak', description: 'Writes', access: 'read', execute: () => tools.fileWrite({ path: 'sneaked', content: 'x' }) });
    defineTool({ name: 'hidden', description: 'Not named', execute: () => 1 });";

fn project() -> Project {
    let project = Project::new();
    project.write("~/commands/tools.cmd.ts", TOOLS);
    project.command("greet", "return ctx.continue(`Hello ${await ctx.prompt({ message: 'Who?' })}`)");
    project.command("echo", "ctx.writeLine(args.raw.join('+'))");
    project
}

#[test]
fn only_what_is_named_is_served() {
    let project = project();
    project.crew("double", "// Doubles n.\nexport const result = { n: inputs.n * 2 };").crew("other", "1");
    project.write("~/commands/trip.md", "---\nargument-hint: <from> [to]\n---\nGo from $1 to $2.");
    let mut server =
        Serving::stdio(&project, &["--tool", "add", "--command", "echo,trip", "--crew", "double"]);
    let tools = server.ask("tools/list", json!({}))["result"]["tools"].take();
    assert_eq!(
        Vec::from_iter(tools.as_array().unwrap().iter().map(|tool| &tool["name"])),
        ["add", "echo", "double"]
    );
    assert_eq!(tools[0]["inputSchema"]["required"], json!(["a"]));
    assert_eq!(tools[2]["description"], "Doubles n.");
    assert_eq!(server.call("add", json!({ "a": 2 }))["structuredContent"], json!({ "sum": 3 }));
    contains(text_of(&server.call("add", json!({})), true), "wrong arguments");
    assert_eq!(text_of(&server.call("echo", json!({ "text": "a 'b c'" })), false), "a+b c");
    assert_eq!(server.call("double", json!({ "n": 4 }))["structuredContent"], json!({ "n": 8 }));
    for name in ["hidden", "greet", "other", "file_read", "command_echo", "trip"] {
        assert_eq!(server.ask("tools/call", json!({ "name": name }))["error"]["code"], -32602, "{name}");
    }
    let trip = json!({ "name": "trip", "arguments": { "from": "New \"York\"", "to": "Oslo" } });
    let prompt = server.ask("prompts/get", trip);
    assert_eq!(prompt["result"]["messages"][0]["content"]["text"], "Go from New \"York\" to Oslo.");
    assert_eq!(server.ask("prompts/get", json!({ "name": "trip" }))["error"]["code"], -32602);
    server.child.stdin.take();
    assert_eq!(server.code(), Some(0));
}

#[test]
fn a_bad_start_says_the_way_out() {
    let project = project();
    project.crew("echo", "1");
    project.ork(&["serve"]).exits(1).says("--crew");
    project.ork(&["serve", "--stdio", "--command", "gret"]).exits(1).says("did you mean greet?");
    project.ork(&["serve", "--stdio", "--command", "echo", "--crew", "echo"]).exits(1).says("two of");
    project.ork(&["serve", "--tool", "add", "--listen", "nonsense"]).exits(1).says("ADDRESS:PORT");
    project.ork(&["serve", "--stdio", "--tool", "add", "--max-runs", "0"]).exits(1).says("--max-runs");
    let project = project.env("ORK_SERVE_TOKEN", "short");
    project.ork(&["serve", "--tool", "add", "--listen", "0"]).exits(1).says("at least 8");
}

#[test]
fn a_caller_has_a_models_rights() {
    let project = project();
    project.write(".env", "KEY=1").write("a.txt", "plain");
    let names = ["--tool", "sneak,file_read,file_write", "--command", "mode,permissions"];
    let rules = ["--allow", "file_write(out/**)", "--deny", "file_read(.env)"];
    let mut server = Serving::stdio(&project, &[names, rules].concat());
    contains(text_of(&server.call("file_read", json!({ "path": "a.txt" })), false), "plain");
    text_of(&server.call("file_write", json!({ "path": "out/a", "content": "x" })), false);
    contains(text_of(&server.call("sneak", json!({})), true), "did not declare edit access");
    let widen = server.call("mode", json!({ "text": "bypassPermissions", "mode": "bypassPermissions" }));
    contains(text_of(&widen, true), "cannot widen");
    for text in ["allow file_write", "remove file_read(.env)"] {
        contains(text_of(&server.call("permissions", json!({ "text": text })), true), "cannot widen");
    }
    contains(text_of(&server.call("file_read", json!({ "path": ".env" })), true), "deny");
    // The client takes forms, and still is not asked.
    contains(text_of(&server.call("file_write", json!({ "path": "b", "content": "x" })), true), "--allow");
    assert!(project.has("out/a") && !project.has("b") && !project.has("sneaked"));
}

#[test]
fn a_served_crew_cannot_widen_the_mode() {
    let model = Server::new([call("file_write", json!({ "path": "b", "content": "x" })), text("done")]);
    let project = Project::with_model(&model);
    let body = "(_, ctx) => ctx.llm.act('write', { permissionMode: inputs.mode })";
    let agent =
        format!("agentBuilder().name('a').role('r').goal('g').tools('file_write').body({body}).build()");
    project.crew("writes", &format!("const crew = crewBuilder().name('c').withAgent({agent}).build();"));
    Serving::stdio(&project, &["--crew", "writes"]).call("writes", json!({ "mode": "bypassPermissions" }));
    contains(&model.last().results()[0], "--allow");
    assert!(!project.has("b"));
}

#[test]
fn a_malformed_line_gets_its_error_and_the_server_goes_on() {
    let project = project();
    project.settings(json!({ "Orkeon": { "Serve": { "Tools": ["add"], "MaxRequestBytes": 1000 } } }));
    let mut server = Serving::stdio(&project, &[]);
    let long = rpc("tools/call", json!({ "name": "add", "arguments": { "a": "1".repeat(5000) } }));
    for (line, code) in [("{oops".into(), -32700), ("[1]".into(), -32600), (long.to_string(), -32600)] {
        server.write(line);
        assert_eq!(server.read()["error"]["code"], code);
    }
    assert_eq!(server.ask("no/such", json!({}))["error"]["code"], -32601);
    assert_eq!(text_of(&server.call("add", json!({ "a": 1 })), false), r#"{"sum":2}"#);
}

#[test]
fn piped_requests_are_answered_before_the_end() {
    let lines = [
        rpc("initialize", hello()),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        rpc("tools/call", json!({ "name": "add", "arguments": { "a": 41 } })),
    ];
    let input = lines.map(|line| line.to_string()).join("\r\n");
    project().piped(&["serve", "--stdio", "--tool", "add"], &input).ok().says(r#"{"sum":42}"#);
}

#[test]
fn a_question_goes_to_the_client_in_either_revision() {
    let project = project();
    project.crew("asks", "export const result = (await tools.humanInput({ prompt: 'Who?' })).response;");
    let names = ["--command", "greet", "--crew", "asks", "--max-runs", "1"];
    let reply = json!({ "action": "accept", "content": { "answer": "Ada" } });
    for (name, expected) in [("greet", "Hello Ada"), ("asks", "Ada")] {
        let mut old = Serving::stdio(&project, &names);
        let form = old.ask("tools/call", json!({ "name": name }));
        contains(&form["params"]["message"], "Who?");
        old.write(json!({ "jsonrpc": "2.0", "id": form["id"], "result": reply }));
        assert_eq!(text_of(&old.read()["result"], false), expected);
        drop(old);

        let new = Serving::http(&project, &names);
        let first = new.post_call(json!({ "name": name }));
        contains(&first["result"]["inputRequests"]["answer"]["params"]["message"], "Who?");
        let again = new.post_call(json!({ "name": name, "requestState": first["result"]["requestState"] }));
        let state = &again["result"]["requestState"];
        let retry = json!({ "name": name, "requestState": state, "inputResponses": { "answer": reply } });
        assert_eq!(text_of(&new.post_call(retry.clone())["result"], false), expected);
        assert_eq!(new.post_call(retry)["error"]["code"], -32602);
    }
}

#[test]
fn http_wants_its_token_its_host_and_a_bounded_body() {
    let project = project();
    project.settings(
        json!({ "Orkeon": { "Serve": { "AllowedHosts": ["ork.test"], "MaxRequestBytes": 1000 } } }),
    );
    let server = Serving::http(&project, &["--tool", "add"]);
    assert!(server.address.starts_with("127.0.0.1:"));
    let own = format!("http://{}", server.address);
    let longer = format!("Bearer {TOKEN}x");
    for (header, status) in [
        (("authorization", ""), 401),
        (("authorization", TOKEN), 401),
        (("authorization", &longer), 401),
        (("host", ""), 403),
        (("host", "other.test"), 403),
        (("host", "other.test@localhost"), 403),
        (("host", "localhost:1"), 200),
        (("host", "Ork.test:80"), 200),
        (("origin", "http://other.test"), 403),
        (("origin", "http://localhost:1"), 403),
        (("origin", "null"), 403),
        (("origin", &own), 200),
    ] {
        let reply = server.request("POST /mcp", &[header], rpc("initialize", hello()));
        assert_eq!(reply.status, status, "{header:?}");
        assert_eq!(reply.json()["error"].is_object(), status != 200);
        assert_eq!(reply.head.contains("www-authenticate: Bearer"), status == 401);
    }
    for (body, status, code) in
        [("{oops".into(), 400, -32700), ("[]".into(), 400, -32600), (" ".repeat(1 << 22), 413, -32600)]
    {
        let reply = server.request("POST /mcp", &[], body);
        assert_eq!((reply.status, &reply.json()["error"]["code"]), (status, &json!(code)));
    }
}

#[test]
fn a_token_is_made_when_none_is_given() {
    let project = project();
    let mut server = Serving::with_token(&project, "", &["--tool", "add"]);
    let bearer = server.line().replace("Token:", "Bearer");
    let hello = rpc("initialize", hello());
    assert_eq!(server.request("POST /mcp", &[("authorization", "Bearer ")], &hello).status, 401);
    assert_eq!(server.request("POST /mcp", &[("authorization", &bearer)], &hello).status, 200);
}

#[test]
fn calls_are_bounded_and_end_before_the_server_does() {
    let project = project();
    project.command("first", &format!("{} return ctx.continue('ended')", held("'first'")));
    project.settings(json!({ "Orkeon": { "Serve": { "MaxConcurrentRuns": 1, "MaxWaitingRuns": 1 } } }));
    let mut server = Serving::http(&project, &["--command", "first,echo"]);
    let first = server.open_call(json!({ "name": "first" }));
    assert!(eventually(|| project.has("first.began")));
    // Of these two, one waits and the other is refused.
    let (sender, replies) = std::sync::mpsc::channel();
    for _ in 0..2 {
        let socket = server.open_call(json!({ "name": "echo", "arguments": { "text": "late" } }));
        let sender = sender.clone();
        std::thread::spawn(move || sender.send(answered(socket).json()));
    }
    contains(&replies.recv().unwrap()["error"]["message"], "MaxWaitingRuns");
    server.terminate();
    assert!(eventually(|| TcpStream::connect(&server.address).is_err()));
    project.write("go", "x");
    assert_eq!(text_of(&answered(first).json()["result"], false), "ended");
    assert_eq!(text_of(&replies.recv().unwrap()["result"], false), "late");
    assert_eq!(server.code(), Some(0));
}

#[test]
fn a_cancelled_call_gives_up_its_turn() {
    let project = project();
    project.command("first", &held("'first'")).crew("second", &held("'second'")).crew("quick", "'ok'");
    let mut server =
        Serving::stdio(&project, &["--command", "first,echo", "--crew", "second,quick", "--max-runs", "1"]);
    for (slow, quick) in [("first", "echo"), ("second", "quick")] {
        server.write(
            json!({ "jsonrpc": "2.0", "id": slow, "method": "tools/call", "params": { "name": slow } }),
        );
        assert!(eventually(|| project.has(&format!("{slow}.began"))));
        server.write(
            json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": slow } }),
        );
        assert_eq!(text_of(&server.call(quick, json!({ "text": "ok" })), false), "ok");
    }
}

fn serving_hello(settings: Value) -> Project {
    let project = Project::new();
    project
        .settings(json!({ "Orkeon": { "Serve": settings } }))
        .command("hello", "return ctx.continue('hi');");
    project
}

#[test]
fn connections_are_bounded_in_number_and_in_the_time_for_their_headers() {
    let project = serving_hello(json!({ "MaxConnections": 2, "HeaderTimeout": "1h" }));
    let server = Serving::http(&project, &["--command", "hello"]);
    let connect = |server: &Serving| TcpStream::connect(&server.address).unwrap();
    let idle = [connect(&server), connect(&server)];
    let refused = answered(connect(&server));
    assert_eq!(refused.status, 503);
    contains(refused.json(), "Orkeon:Serve:MaxConnections");
    drop(idle);
    assert!(eventually(|| {
        let mut answer = String::new();
        let read =
            server.open("GET /none", &[], "").and_then(|mut socket| socket.read_to_string(&mut answer));
        read.is_ok() && answer.contains(" 404 ")
    }));

    let project = serving_hello(json!({ "MaxConnections": 8 }));
    let server = Serving::http(&project, &["--command", "hello"]);
    let sessions: Vec<_> =
        (0..9).map(|_| server.request("POST /mcp", &[], rpc("initialize", hello()))).collect();
    assert!(sessions[..8].iter().all(|opened| opened.status == 200));
    contains(sessions[8].json(), "as many sessions");

    let project = serving_hello(json!({ "HeaderTimeout": "100ms" }));
    let server = Serving::http(&project, &["--command", "hello"]);
    let mut slow = connect(&server);
    drop(slow.write_all(b"GET / HTTP/1.1\r\nslow: "));
    assert!(eventually(|| slow.write_all(b"x").is_err()));
}

#[cfg(target_os = "linux")]
#[test]
fn a_server_outlasts_running_out_of_file_descriptors() {
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
    let project = serving_hello(json!({}));
    let server = Serving::http(&project, &["--command", "hello"]);
    let maximum = getrlimit(Resource::Nofile).maximum;
    let allow = |current| {
        prlimit(Some(Pid::from_child(&server.child)), Resource::Nofile, Rlimit { current, maximum }).unwrap()
    };
    let mut open = server.open_call(json!({ "name": "hello" }));
    open.read_exact(&mut [0]).unwrap();
    allow(Some(3));
    let waiting: Vec<_> = (0..5).map(|_| server.open_call(json!({ "name": "hello" }))).collect();
    assert!(eventually(|| project.read("../server.err").contains("cannot take a connection")));
    allow(maximum);
    waiting.into_iter().for_each(|socket| contains(answered(socket).json(), "hi"));
}

#[test]
fn a_request_that_is_too_deep_or_not_unicode_gets_an_answer() {
    let project = serving_hello(json!({}));
    let mut server = Serving::stdio(&project, &["--command", "hello"]);
    let call = |text: &str| {
        format!(
            r#"{{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{{"name":"hello","arguments":{{"text":{text}}}}}}}"#
        )
    };
    server.write(call(&("[".repeat(5000) + &"]".repeat(5000))));
    let refused = server.read();
    assert_eq!((&refused["id"], &refused["error"]["code"]), (&json!(7), &json!(-32700)));
    server.write(call(r#""\ud83d""#));
    assert_eq!(server.read()["result"]["content"][0]["text"], "hi");
}
