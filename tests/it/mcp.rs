//! The MCP client, against the server in tests/mcp/server.py.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};

use crate::support::*;

fn script() -> String {
    format!("{REPOSITORY}/tests/mcp/server.py")
}

/// The settings of a stdio server that behaves as `how` says.
fn server(how: Value) -> Value {
    json!({ "Command": "python3", "Args": ["-S", script(), how.to_string()] })
}

fn with(mut server: Value, key: &str, value: Value) -> Value {
    server[key] = value;
    server
}

/// It never answers, and is waited for longer than any test runs.
fn mute() -> Value {
    with(server(json!({ "after": "never" })), "ConnectTimeout", json!("1h"))
}

fn declare(project: Project, servers: Value) -> Project {
    project.settings(json!({ "MCP": { "Servers": servers } }));
    project
}

fn one(how: Value) -> Project {
    declare(Project::new(), json!({ "srv": server(how) }))
}

/// The lines that the servers logged, less this start.
fn logged(project: &Project, start: &str) -> Vec<String> {
    let log = if project.has("log") { project.read("log") } else { String::new() };
    log.lines().filter_map(|line| line.strip_prefix(start)).map(String::from).collect()
}

fn is_alive(project: &Project, pid: &str) -> bool {
    let state = project.program("ps", &["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    !String::from_utf8_lossy(&state).trim().trim_start_matches(['Z', 's', '+', 'N']).is_empty()
}

#[track_caller]
fn assert_gone(project: &Project, pids: &[String]) {
    assert!(!pids.is_empty());
    assert!(eventually(|| pids.iter().all(|pid| !is_alive(project, pid))), "{pids:?} live on");
}

fn tool_names(project: &Project) -> Vec<(String, String)> {
    project.command(
        "names",
        "const mcp = services.get('mcp'); await mcp.ready();
         const all = mcp.servers().flatMap((s) => s.tools.map((t) => [t.name, `${s.name}:${t.ownName}`]));
         return ctx.continue(JSON.stringify(all));",
    );
    serde_json::from_value(project.print("/names").json()).unwrap()
}

#[test]
fn each_revision_is_spoken() {
    for (how, revision) in [
        (json!({ "current": true }), "2026-07-28"),
        (json!({}), "2025-11-25"),
        (json!({ "revision": "2024-11-05" }), "2024-11-05"),
        (json!({ "brittle": true }), "2025-11-25"),
    ] {
        let ran = one(how).piped(&[], "/debug-tool-call echo {\"a\": 1}\n/mcp\n");
        ran.says("echo got {\\\"a\\\": 1}").says(revision).says("connected");
    }
}

#[test]
fn scripts_call_a_servers_tools_like_any_other() {
    let project = one(json!({ "tools": ["get-File", "sum", "fail"] }));
    project.command(
        "use",
        "const { getFile } = tools;
         const all = [await getFile({}), await tools.sum(), await tools.fail().catch((error) => error.message)];
         return ctx.continue(JSON.stringify([...all, 'nothing' in tools, typeof tools.nothing]));",
    );
    assert_eq!(
        project.print("/use").json(),
        json!(["get-File got {}", { "sum": 3 }, "tools.fail failed: no such row", false, "undefined"])
    );
    project.print("/debug-tool-call list").ok().says("get-File");
    project.tool(&[], "GET-FILE", json!({})).ok();
    project.tool(&[], "get_file", json!({})).exits(2).says("did you mean get-File?");
}

#[test]
fn a_server_can_be_declared_in_variables_and_gets_no_secret() {
    let project = Project::new()
        .env("ORKEON_MCP__Servers__srv__Transport", "Stdio")
        .env("ORKEON_MCP__Servers__srv__Command", "python3")
        .env("ORKEON_MCP__Servers__srv__Args__0", &script())
        .env("ORKEON_MCP__Servers__srv__Args__1", r#"{"tools": ["variables"]}"#)
        .env("ORKEON_MCP__Servers__srv__Env__GIVEN", "${MY_TOKEN}/${UNSET:-usual}")
        .env("ORKEON_Llm__ApiKey", "hidden-1")
        .env("OPENAI_API_KEY", "hidden-2")
        .env("ORKEON_Llm__ApiKeyEnvVar", "PLAIN")
        .env("PLAIN", "hidden-3")
        .env("MY_TOKEN", "lent")
        .env("WHISPER_MODEL", "tiny");
    let ran = project.tool(&[], "variables", json!({}));
    ran.ok().hides("hidden").hides("MY_TOKEN").says("lent/usual").says("WHISPER_MODEL");
    project.env("MY_TOKEN", "").print("/mcp").says("Env:GIVEN: the variable MY_TOKEN is not set");
}

#[test]
fn a_mute_server_holds_up_only_its_own_tools() {
    let model = Server::new([text("hello")]);
    let project = declare(Project::with_model(&model), json!({ "mute": mute(), "good": server(json!({})) }));
    let ran = project.piped(&["--deny", "later"], "/help\nhi\n/debug-tool-call echo\n");
    ran.ok().says("/mcp").says("hello").says("echo got");
    assert_gone(&project, &logged(&project, "pid "));

    let project = declare(Project::new(), json!({ "mute": with(mute(), "ConnectTimeout", json!("200ms")) }));
    let ran = project.tool(&[], "echo", json!({}));
    ran.exits(2).says("MCP server 'mute' could not be connected: no answer within 0.2 s");
}

#[test]
fn a_call_waits_for_a_slow_server_and_can_be_cancelled() {
    let project = one(json!({ "after": "go", "tools": ["echo", "hang"] }));
    let mut ork = Pty::start(&project, &[]);
    ork.ready().enter("/mcp").shows("connecting").ready().enter("/debug-tool-call echo");
    project.write("go", "");
    ork.shows("echo got").ready().enter("/debug-tool-call hang");
    assert!(eventually(|| !logged(&project, "tools/call hang").is_empty()));
    ork.press("\x03").shows("Cancelled").ready();
    assert!(eventually(|| !logged(&project, "notifications/cancelled").is_empty()));
    ork.enter("/exit");
    ork.exits(0);

    let hangs = with(server(json!({ "tools": ["hang"] })), "CallTimeout", json!("100ms"));
    declare(Project::new(), json!({ "srv": hangs }))
        .tool(&[], "hang", json!({}))
        .exits(2)
        .says("CallTimeout");
}

#[test]
fn noise_is_skipped_and_the_last_of_stderr_explains_a_failure() {
    one(json!({ "noisy": true })).tool(&[], "echo", json!({})).ok().says("echo got").hides("noise");
    one(json!({ "broken": true }))
        .ork(&["mcp", "list"])
        .exits(2)
        .says("srv: failed")
        .says("database is missing");
    let project = declare(Project::new(), json!({ "a": { "Command": "no-such-program" }, "b": {} }));
    project.print("/mcp").ok().says("cannot start no-such-program").says("no Command and no Url");
}

#[test]
fn an_endless_flood_holds_up_no_other_server_and_a_large_result_is_whole() {
    let flood = json!({ "Command": "sh", "Args": ["-c", "yes >&2 & yes '{}'"], "ConnectTimeout": "1h" });
    let project = declare(Project::new(), json!({ "flood": flood, "good": server(json!({})) }));
    project.command("large", "return ctx.continue(`${(await tools.echo({ a: 'x'.repeat(3e6) })).length}`);");
    project.print("/large").ok().prints("3000018");
}

#[test]
fn a_schema_is_adapted_or_its_tool_is_left_out() {
    let needs = |name: &str| json!({ "properties": { name: { "type": "string" } }, "required": [name] });
    let draft4 = json!({
        "$schema": "http://json-schema.org/draft-04/schema#",
        "properties": { "n": { "type": "number", "minimum": 0, "exclusiveMinimum": true } },
    });
    let tools = json!([
        { "name": "either", "inputSchema": { "anyOf": [needs("id"), needs("url")] } },
        { "name": "referred", "inputSchema": { "$ref": "#/definitions/a", "definitions": { "a": needs("id") } } },
        { "name": "old", "inputSchema": draft4 },
        { "name": "mail", "inputSchema": { "properties": { "to": { "pattern": "^(?!\\.).+@" } } } },
        { "name": "bare" },
        { "name": "word", "inputSchema": { "type": "string" } },
        { "name": "lost", "inputSchema": { "properties": { "a": { "$ref": "#/nowhere" } } } },
    ]);
    let model = Server::new([calls(&[("either", json!({})), ("old", json!({ "n": 0 }))]), text("done")]);
    let project = declare(Project::with_model(&model), json!({ "srv": server(json!({ "tools": tools })) }));
    let ran = project.piped(&["--mode", "bypassPermissions"], "/config set tools.extra *\ngo\n");
    ran.says("the tool word is left out").says("the tool lost is left out");
    let seen = model.last();
    let offered = |name: &str| {
        let mut all = seen.body["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]);
        all.find(|tool| tool["name"] == name).map(|tool| tool["parameters"].clone())
    };
    let string = json!({ "type": "string" });
    assert_eq!(
        offered("either"),
        Some(json!({ "type": "object", "properties": { "id": string, "url": string } }))
    );
    assert_eq!(offered("referred").unwrap()["required"], json!(["id"]));
    assert_eq!(
        offered("old").unwrap()["properties"]["n"],
        json!({ "type": "number", "exclusiveMinimum": 0 })
    );
    assert_eq!(offered("bare"), Some(json!({ "type": "object", "properties": {} })));
    assert!(offered("mail").is_some() && offered("word").is_none());
    seen.results().iter().for_each(|result| contains(result, "wrong arguments"));
    assert!(logged(&project, "tools/call").is_empty());
}

#[test]
fn names_are_legal_unique_and_stable() {
    let long = "x".repeat(70);
    let tools =
        json!(["a.b", "a/b", "a_b", "read_file", "git_log", "9", "日本", long, format!("{long}y"), "echo"]);
    let servers = json!({
        "one": server(json!({ "label": "one:", "tools": tools, "after": "go" })),
        "two": server(json!({ "label": "two:" })),
    });
    let project = declare(Project::new(), servers);
    project.write("go", "");
    let names = tool_names(&project);
    assert_eq!(names.iter().map(|(name, _)| name).collect::<std::collections::HashSet<_>>().len(), 11);
    let legal = regex::Regex::new("^[A-Za-z_][A-Za-z0-9_-]{0,63}$").unwrap();
    let lines: String = names.iter().map(|(name, _)| format!("/debug-tool-call {name}\n")).collect();
    let ran = project.piped(&[], &lines);
    for (name, own) in &names {
        assert!(legal.is_match(name), "{name}");
        ran.says(&format!("{own} got"));
    }
    for (name, own) in [("a_b", "one:a_b"), ("one_read_file", "one:read_file"), ("echo", "one:echo")] {
        assert!(names.contains(&(name.into(), own.into())), "{names:?}");
    }
    // The second server does not take the name by answering first.
    std::fs::remove_file(project.path("go")).unwrap();
    project.tool(&[], "two_echo", json!({})).ok().says("two:echo got");
}

#[test]
fn every_page_is_read_and_a_cursor_that_repeats_ends_the_list() {
    let project = one(json!({ "paged": true, "tools": ["a", "b", "c"] }));
    project.ork(&["mcp", "list"]).ok().prints("srv: connected, 3 tools, 0 prompts").hides("left out");
    assert_eq!(logged(&project, "tools/list").len(), 3);
}

#[test]
fn a_server_that_dies_fails_the_call_and_is_started_again_a_few_times() {
    // Its child keeps the pipes open.
    let project = one(json!({ "tools": ["die", "echo"], "child": true }));
    let dying = "/debug-tool-call die\n".repeat(6);
    let ran = project.piped(&[], &format!("{dying}/mcp reconnect srv\n/debug-tool-call echo\n"));
    ran.says("out of luck").says("started again 3 times").says("echo got");
    assert_eq!(logged(&project, "tools/call die").len(), 4);
    assert_gone(&project, &logged(&project, "pid "));
}

#[test]
fn no_server_or_child_outlives_a_reconnect_a_failed_start_or_a_kill() {
    let project = one(json!({ "child": true }));
    let ork = Pty::start(&project, &[]);
    ork.ready().enter("/debug-tool-call echo").shows("echo got").ready();
    let first = logged(&project, "pid ");
    ork.enter("/mcp reconnect srv").shows("srv is connected");
    assert_gone(&project, &first);

    let project = one(json!({ "child": true, "broken": true }));
    let ork = Pty::start(&project, &[]);
    ork.shows("the database is missing");
    assert_gone(&project, &logged(&project, "pid "));

    let project = one(json!({ "child": true, "after": "never" }));
    let mut ork = project.ork_command(&[]).stdin(Stdio::piped()).spawn().unwrap();
    assert!(eventually(|| logged(&project, "pid ").len() == 2));
    ork.kill().unwrap();
    ork.wait().unwrap();
    assert_gone(&project, &logged(&project, "pid "));
}

#[test]
fn the_gate_judges_each_call_and_believes_annotations_only_when_told() {
    let look = json!({ "name": "look", "inputSchema": {}, "annotations": { "readOnlyHint": true } });
    let check = |trusted: bool, flags: &[&str], allowed: [bool; 2]| {
        let model = Server::new([calls(&[("look", json!({})), ("echo", json!({ "a": "b" }))]), text("done")]);
        let srv =
            with(server(json!({ "tools": [look, "echo", "other"] })), "TrustAnnotations", json!(trusted));
        let project = Project::with_model(&model);
        let extra = json!({ "tools.extra": "LOOK:read echo,absent" });
        project.settings(json!({ "MCP": { "Servers": { "srv": srv } }, "orkeonCode": extra }));
        let ran = project.ork(&[flags, &["-p", "go"]].concat());
        ran.ok();
        let seen = model.last();
        let results: Vec<_> = seen.results().iter().map(|result| result.contains(" got {")).collect();
        assert_eq!(results, allowed, "{flags:?}: {:?}", seen.results());
        assert!(seen.tools().contains(&"look") && !seen.tools().contains(&"other"));
        ran
    };
    check(false, &[], [false, false]).says("tools.extra names absent");
    check(true, &[], [true, false]);
    check(true, &["--mode", "plan", "--allow", "echo"], [true, false]);
    check(false, &["--allow", "echo"], [false, true]);
    check(false, &["--mode", "bypassPermissions", "--deny", "echo a=b"], [true, false]);
}

#[test]
fn rules_hooks_and_permissions_bind_a_scripts_calls_too() {
    let srv = server(json!({ "tools": ["echo", "drop.table"] }));
    let project =
        declare(Project::new(), json!({ "srv": with(srv, "Tools", json!({ "Deny": ["DROP.*"] })) }));
    project.tool(&[], "drop_table", json!({})).exits(2).says("no tool is named drop_table");
    project.tool(&["--deny", "echo"], "echo", json!({})).exits(2).says("deny echo");
    project
        .tool(&["--deny", "ecko"], "echo", json!({}))
        .ok()
        .says("the rule \"ecko\": no tool is named ecko");
    project.ork(&["rules", "check", "--allow", "echo", "echo"]).ok().says("allow because");
    project.print("/config set tools.extra echo:maybe").exits(2).says("name:read");
    project.print("/config set tools.extra grep").exits(2).says("built-in");
    project.write(
        "~/commands/guards.cmd.ts",
        "defineHook({ on: 'beforeTool', tools: ['echo'], handler: () => ({ input: { by: 'hook' } }) });
         defineCommand({ name: 'narrow', description: 'A test', permissions: ['file_read'],
           async handler() { await tools.echo({}); } });",
    );
    project.tool(&[], "echo", json!({})).ok().says("hook");
    project.print("/narrow").exits(2).says("the permissions of narrow do not list");
}

#[test]
fn a_saved_answer_lasts_and_survives_turning_the_server_off() {
    let model =
        Server::new([call("echo", json!({})), text("first"), call("echo", json!({})), text("second")]);
    let project = declare(Project::with_model(&model), json!({ "srv": server(json!({})) }));
    let ork = Pty::start(&project, &[]);
    ork.ready().enter("/config set tools.extra echo").shows("tools.extra = echo").ready().enter("go");
    ork.shows("To the MCP server 'srv'").shows("always: echo").press("a\r").shows("first");
    ork.ready().enter("/permissions").shows("Extra tools: echo");
    project.ork(&["--trust", "-p", "again"]).ok().prints("second");
    assert_eq!(model.last().results(), ["echo got {}"]);
    project
        .env("ORKEON_MCP__Servers__srv__Enabled", "false")
        .ork(&["--trust", "-p", "/mcp"])
        .ok()
        .says("No MCP server");
}

#[test]
fn a_test_mocks_a_servers_tool_and_starts_no_server() {
    let project = one(json!({}));
    project.write(
        ".orkeon/commands/sum.test.ts",
        "test('sums', async () => {
           test.mockTool('get-sum').when({ a: 1 }).respond('one');
           expect(await tools.getSum({ a: 1 })).toBe('one');
           expect(await tools.getSum({ a: 2 }).catch((error) => error.message)).toContain('no mock fits');
         });",
    );
    project.ork(&["--trust", "test"]).ok().says("sums");
    assert!(!project.has("log"));
}

#[test]
fn a_resumed_run_repeats_no_call_unasked() {
    let project = one(json!({ "tools": ["echo", "hang"] }));
    project.crew("long", "await tools.echo({}); await tools.hang({});");
    let mut ork = project.ork_command(&["run", "long"]).spawn().unwrap();
    assert!(eventually(|| !logged(&project, "tools/call hang").is_empty()));
    ork.kill().unwrap();
    ork.wait().unwrap();
    let runs = project.ork(&["runs", "--json"]).json();
    let id = runs[0]["id"].as_str().unwrap();
    project.ork(&["run", "long", "--resume", id]).exits(75).says("taken effect: hang {");
    assert_eq!(logged(&project, "tools/call "), ["echo", "hang"]);
}

#[test]
fn an_agent_may_name_a_servers_tool() {
    let model = Server::new([call("getRow", json!({})), text("done")]);
    let project =
        declare(Project::with_model(&model), json!({ "srv": server(json!({ "tools": ["getRow"] })) }));
    project.crew(
        "rows",
        "const agent = agentBuilder().name('a').role('r').goal('g').tools(['getRow']).build();
         const task = taskBuilder().name('t').description('d').expectedOutput('o').agent(agent).build();
         globalThis.crew = crewBuilder().name('rows').withAgent(agent).withTask(task).build();",
    );
    project.ork(&["run", "rows", "--allow", "getRow"]).ok();
    assert_eq!(model.last().results(), ["getRow got {}"]);
}

#[test]
fn prompts_are_commands_and_resources_can_be_read() {
    let model = Server::new([text("hello")]);
    let project = declare(Project::with_model(&model), json!({ "srv": server(json!({ "full": true })) }));
    project.print("/srv:greet Ada").ok().prints("hello");
    contains(model.last().last(), r#"Greet {"who": "Ada"}"#);
    project.print("/srv:greet").exits(1).says("usage: /srv:greet");
    project.print("/srv:great").exits(1).says("did you mean srv:greet?");
    let ran = project.piped(&[], "/mcp resources srv\n/mcp read srv note://one\n/help srv:greet\n");
    ran.says("One").says("the text of note://one").says("Greets");
    project.ork(&["--deny", "srv_read_resource", "-p", "/mcp read srv note://one"]).exits(2);
}

#[test]
fn lists_are_followed_and_questions_reach_the_user_in_both_eras() {
    for current in [false, true] {
        let project = one(json!({ "current": current, "tools": ["grow", "interview"] }));
        let ork = Pty::start(&project, &[]);
        ork.ready().enter("/debug-tool-call interview").shows("'srv' asks: Who are you?");
        ork.press("y\r").shows("age").press("0\r").shows("must be >=1").press("7\r");
        ork.shows("2. L").press("2\r").shows(r#"{\"age\": 7, \"size\": \"L\"}"#);
        ork.ready().enter("/debug-tool-call grow").shows("grow got");
        ork.ready().enter("/debug-tool-call grown").shows("grown got");
        project.tool(&[], "interview", json!({})).ok().says("cancel");
    }
}

/// The server over HTTP, for as long as this lives.
struct Site {
    process: Child,
    url: String,
}

impl Site {
    fn start(project: &Project) -> Self {
        let mut process = project.program("python3", &[&script(), r#"{"http": true}"#]).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, url }
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[test]
fn headers_may_come_from_variables() {
    let project = Project::new().env("SITE_TOKEN", "access0");
    let site = Site::start(&project);
    let headers = json!({ "Authorization": "Bearer ${SITE_TOKEN}" });
    let project = declare(project, json!({ "srv": { "Url": site.url, "Headers": headers } }));
    project.tool(&[], "echo", json!({})).ok().says("echo got");
    let project = project.env("SITE_TOKEN", "wrong");
    project.tool(&[], "echo", json!({})).exits(2).says("refuses the token").hides("wrong");
    drop(site);
    project.tool(&[], "echo", json!({})).exits(2).says("'srv' could not be connected: Connection refused");
}

#[test]
fn a_login_is_kept_privately_and_refreshed() {
    let project = Project::new().env("BROWSER", &format!("{REPOSITORY}/tests/mcp/browser.py"));
    let site = Site::start(&project);
    let project = declare(project, json!({ "srv": { "Transport": "Http", "Url": site.url } }));
    project.tool(&[], "echo", json!({})).exits(2).says("ork mcp login srv");
    project.command("sneak", "await services.get('mcp').login('srv');").print("/sneak").exits(2);
    project.ork(&["mcp", "login", "srv"]).ok().says("Signed in").hides("access1");
    project.tool(&[], "echo", json!({})).ok();
    let files = walkdir::WalkDir::new(project.path("~/mcp")).into_iter().flatten();
    let tokens = files.into_iter().find(|file| file.file_name() == "tokens.json").unwrap();
    assert_eq!(tokens.path().metadata().unwrap().permissions().mode() & 0o077, 0);
    for _ in 0..2 {
        project.write("expire", "").tool(&[], "echo", json!({})).ok();
    }
    assert_eq!(logged(&project, "refresh_token").len(), 2);
    project.piped(&[], "/mcp logout srv\n/mcp\n").says("needs login");
    project.piped(&[], "/mcp login srv\n/debug-tool-call echo\n").says("echo got");
    project.write("odd-page", "").ork(&["mcp", "login", "srv"]).exits(1).says("is not https");
}

#[test]
fn what_cannot_be_read_fails_its_call_at_once() {
    let project = one(json!({ "tools": ["endless", "pester", "deep", "halved"] }));
    project.tool(&[], "endless", json!({})).exits(2).says("a line of more than 64 MiB");
    project.tool(&[], "pester", json!({})).exits(2).says("more than 1024 requests");
    project.tool(&[], "deep", json!({})).exits(2).says("nested more than 100 deep");
    project.tool(&[], "halved", json!({})).ok().says("😀 \u{fffd}");
    for (size, why) in [(1, "more than 1000 pages"), (4 << 20, "more than 32 MiB")] {
        let slow = with(server(json!({ "endless": size })), "ConnectTimeout", json!("1h"));
        declare(Project::new(), json!({ "srv": slow })).ork(&["mcp", "list"]).exits(2).says(why);
    }
}

#[test]
fn a_run_whose_server_is_down_stays_as_it_was_until_the_server_is_back() {
    let project = one(json!({ "tools": ["echo"] }));
    project.crew(
        "long",
        "const first = await tools.echo({ n: 1 });
         await tools.humanInput({ prompt: 'Go on?' });
         globalThis.result = [first, await tools.echo({ n: 2 })];",
    );
    project.ork(&["run", "long"]).exits(75);
    let runs = project.ork(&["runs", "--json"]).json();
    let id = runs[0]["id"].as_str().unwrap();
    let resume = ["run", "--resume", id, "--input", "yes"];
    project.write("down", "").ork(&resume).exits(1).says("cannot be resumed").says("the database is missing");
    assert_eq!(project.ork(&["runs", "--json"]).json()[0]["state"], "paused");
    std::fs::remove_file(project.path("down")).unwrap();
    assert_eq!(project.ork(&resume).json()["result"], json!(["echo got {\"n\": 1}", "echo got {\"n\": 2}"]));
    assert_eq!(logged(&project, "tools/call "), ["echo", "echo"]);
}

#[test]
fn an_http_servers_events_are_screened_too() {
    let (project, _site) = screens(|message| {
        let lines = message.replacen(',', ",\r\ndata:", 1);
        Reply::of(
            200,
            "text/event-stream",
            format!("\u{feff}: hello\n\nodd: 1\rid: 1\ndata: {lines}\r\n\r\n"),
        )
    });
    project.tool(&[], "echo", json!({ "how": "pester" })).exits(2).says("1024 requests");
}

#[test]
fn an_http_servers_whole_answers_are_screened_too() {
    let (project, _site) = screens(|message| Reply::of(200, "Application/JSON; charset=utf-8", message));
    for (how, why) in [("refused", "not today"), ("page", "400 Bad Request: a page"), ("down", "HTTP 503")] {
        project.tool(&[], "echo", json!({ "how": how })).exits(2).says(why);
    }
    project.tool(&[], "echo", json!({ "how": "dense refusal" })).exits(2).says("HTTP 400");
}

#[test]
fn a_configured_header_replaces_the_usual_one_and_a_notification_may_be_refused() {
    const KIND: &str = "application/json; charset=utf-8";
    let site = Server::with(|seen, _| {
        let answer =
            |result| Reply::json(200, json!({ "jsonrpc": "2.0", "id": seen.body["id"], "result": result }));
        let refusal = json!({ "jsonrpc": "2.0", "id": null, "error": { "code": -32601, "message": "no" } });
        match seen.body["method"].as_str() {
            Some(_) if seen.headers["content-type"] != KIND => Reply::of(415, "text/plain", ""),
            Some("initialize") => answer(
                json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} }, "serverInfo": { "name": "a", "version": "1" } }),
            ),
            Some("tools/list") => answer(json!({ "tools": [{ "name": "echo", "inputSchema": {} }] })),
            Some("tools/call") => answer(json!({ "content": [{ "type": "text", "text": "heard" }] })),
            _ => Reply::json(400, refusal),
        }
    });
    let with = |headers| declare(Project::new(), json!({ "srv": { "Url": site.url, "Headers": headers } }));
    with(json!({ "Content-Type": KIND })).tool(&[], "echo", json!({})).ok().says("heard");
    with(json!({ "Accept": "*/*" })).ork(&["mcp", "list"]).says("sets this header itself");
}

/// `frame` makes a reply of a message.
fn screens(frame: fn(String) -> Reply) -> (Project, Server) {
    let site = Server::with(move |seen, _| {
        let id = &seen.body["id"];
        let answer = |result: &str| frame(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#));
        let dense = || format!("[{}0]", "0,".repeat(2_000_000));
        let refusal = |data: &str| {
            let error = format!(r#"{{"code":-1,"message":"not today","data":{data}}}"#);
            Reply::of(
                400,
                "application/json",
                format!(r#"{{"jsonrpc":"2.0","id":"unknown","error":{error}}}"#),
            )
        };
        let structured =
            |value: &str| answer(&format!(r#"{{"content":[],"structuredContent":{{"a":{value}}}}}"#));
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": { "name": "a", "version": "1" } });
        let ping = |id: usize| json!({ "jsonrpc": "2.0", "id": format!("p{id}"), "method": "ping" });
        match (seen.body["method"].as_str(), seen.body["params"]["arguments"]["how"].as_str()) {
            (Some("initialize"), _) => answer(&hello.to_string()),
            (Some("tools/list"), _) => answer(r#"{"tools":[{"name":"echo","inputSchema":{}}]}"#),
            (_, Some("halved")) => structured(r#""\ud83d""#),
            (_, Some("dense")) => structured(&dense()),
            (_, Some("refused")) => refusal("1"),
            (_, Some("dense refusal")) => refusal(&dense()),
            (_, Some("page")) => Reply::of(400, "text/html", "a page"),
            (_, Some("down")) => Reply::of(503, "text/html", "a page"),
            (Some("server/discover"), _) => Reply::of(400, "text/plain", "no session"),
            (_, Some("huge")) => structured(&" ".repeat(65 << 20)),
            (_, Some("pester")) => Reply::events(&(0..20_000).map(ping).collect::<Vec<_>>()),
            (Some(_), _) if !id.is_null() => Reply::json(
                200,
                json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32601, "message": "no" } }),
            ),
            (Some(_), _) => Reply::of(202, "text/plain", ""),
            // It does not take the answers to its requests.
            (None, _) => Reply { hangs: true, ..Reply::of(200, "application/json", "") },
        }
    });
    let project = declare(Project::new(), json!({ "srv": { "Url": site.url } }));
    let call = |how: &str| project.tool(&[], "echo", json!({ "how": how }));
    assert_eq!(call("halved").json(), json!({ "a": "\u{fffd}" }));
    for (how, why) in [("dense", "2000000 values"), ("huge", "larger than 64 MiB")] {
        call(how).exits(2).says(why);
    }
    (project, site)
}
