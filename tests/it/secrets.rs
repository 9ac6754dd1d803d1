//! Secrets: where they never get to, and how their masks are turned back.

use std::os::unix::fs::PermissionsExt;

use regex::Regex;

use crate::gate::attempt;
use crate::support::*;

/// It has no known shape, so only the settings tell that it is secret.
pub const KEY: &str = "Qm7vX2pLw9RtK4nZc8HdY3fJs6Ub";
const EDITS: [&str; 2] = ["--mode", "acceptEdits"];

/// Made here, so that no scanner takes this file for a leak.
pub fn token() -> String {
    format!("ghp_{}", "Zt5Wq8".repeat(6))
}

fn key_lines() -> Vec<String> {
    let lines = ["MIIEvQIB", "x9Lk+2Pq", "Tn4/Vb7s"].map(|part| part.repeat(8));
    lines.into_iter().chain(["Jd3kWm0qLs8=".into()]).collect()
}

fn private_key() -> String {
    let marker = |word| format!("-----{word} PRIVATE KEY-----");
    format!("{}\n{}\n{}\n", marker("BEGIN"), key_lines().join("\n"), marker("END"))
}

fn keyed() -> Project {
    Project::new().env("ORKEON_Llm__ApiKey", KEY)
}

fn masks(text: &str) -> Vec<String> {
    let mask = Regex::new(r"\[masked:[a-z-]+:[a-z]{10}\]").unwrap();
    mask.find_iter(text).map(|found| found.as_str().into()).collect()
}

fn read(path: &str) -> (&'static str, Value) {
    ("file_read", json!({ "path": path }))
}

fn shell(command: &str) -> (&'static str, Value) {
    ("shell_command", json!({ "command": command }))
}

/// As `attempt`, by an agent that has the tools which the assistant lacks.
fn act(project: Project, flags: &[&str], attempts: &[(&str, Value)]) -> (Project, Vec<String>) {
    let model = Server::new([calls(attempts), text("done")]);
    let project = project.env("ORKEON_Llm__BaseUrl", &model.url).env("ORKEON_Llm__Model", "mock");
    let tools: std::collections::BTreeSet<_> = attempts.iter().map(|(name, _)| name).collect();
    let agent = format!("agentBuilder().name('a').role('r').goal('g').tools({})", json!(tools));
    let body = "body((_, ctx) => ctx.llm.act('go', { maxRepeats: 99 }))";
    project.crew("act", &format!("await crewBuilder().withAgent({agent}.{body}.build()).build().run();"));
    project.ork(&[&["run", "act"], flags].concat()).ok();
    (project, model.last().results())
}

/// Not even eight characters of it.
#[track_caller]
pub fn assert_hidden(place: &str, bytes: &[u8], value: &str) {
    for part in value.as_bytes().windows(8) {
        let found = memchr::memmem::find(bytes, part);
        let around =
            |at: usize| String::from_utf8_lossy(&bytes[at.saturating_sub(200)..bytes.len().min(at + 60)]);
        assert!(found.is_none(), "{place} holds a part of {value}: {}", around(found.unwrap()));
    }
}

/// A reply with one character in each piece.
pub fn spelled(text: &str) -> Reply {
    let mut reply = finished(text.chars().map(|letter| delta(json!({ "content": letter }))).collect());
    let events = String::from_utf8(reply.chunks.remove(0)).unwrap();
    Reply { chunks: events.split_inclusive("\n\n").map(|event| event.into()).collect(), ..reply }
}

const CREW: &str = r#"
const agent = (name, tools) => agentBuilder().name(name).role("r").goal("g").tools(tools).body(
  async (input, ctx) => {
    let streamed = "";
    const onDelta = (text) => void (streamed += text);
    const prompt = name === "lead" ? `Begin: ${inputs.note}` : `Help: ${input}`;
    const { output } = await ctx.llm.act(prompt, { onDelta });
    console.log(`${name} heard ${streamed}`);
    return output;
  }).build();
const people = (await tools.fileRead({ path: "people.txt" })).content;
console.log(people);
const all = ["file_read", "grep", "shell_command", "http_api", "memory_store", "echo", "variables"];
const team = crewBuilder().withAgents([agent("lead", all), agent("helper", [])]).build();
export default `${await team.runAgent("lead")} ${people}`;
"#;

#[test]
fn nothing_planted_is_in_any_request_or_any_stored_byte() {
    let configured =
        [KEY, "Jr4Tk9mB2xVq7LpN5wZc", "Gh8sD3kF6jW1yQe9RuXo", "Mc2pT7vH4bNz9KaL6dSw", "Ot5eL8cV1rYx3JmQ7gFn"];
    let [key, jira, github, served, collected] = configured;
    let personal =
        ["mara.quill@brightmail.org", "4539 1488 0343 6467", "GB29 NWBK 6016 1331 9268 19", "536-90-4399"];
    let people = format!("{} and +44 20 7946 0958, {key}", personal.join(", "));
    let everything = format!("{people} {} {}", configured.join(" "), token());
    let site = Server::new([Reply::of(200, "text/plain", &everything)]);
    let collector = Server::new([Reply::of(200, "application/x-protobuf", "")]);
    let answer = format!("I saw {people} there.");
    let work = [
        read("notes.txt"),
        ("grep", json!({ "pattern": "." })),
        shell("cat notes.txt"),
        ("shell_command", json!({ "command": "cat notes.txt", "action": "start_job" })),
        ("http_api", json!({ "url": site.url, "method": "POST", "body": people })),
        ("memory_store", json!({ "operation": "add", "content": people })),
        ("echo", json!({ "note": people })),
        ("variables", json!({})),
        ("spawn_agent", json!({ "agent": "helper", "input": people })),
    ];
    let model = Server::with(move |seen, _| {
        let is_first =
            seen.results().is_empty() && !seen.last().starts_with("Help") && !seen.tools().is_empty();
        if is_first { calls(&work) } else { spelled(&answer) }
    });
    let project = Project::with_model(&model)
        .env("MODEL_KEY", key)
        .env("JIRA", jira)
        .env("GITHUB_TOKEN", github)
        .env("OTEL_EXPORTER_OTLP_HEADERS", &format!("authorization=Bearer%20{collected}"));
    let how = json!({ "tools": ["echo", "variables"] }).to_string();
    let server = json!({
        "Command": "python3", "Args": ["-S", format!("{REPOSITORY}/tests/mcp/server.py"), how],
        "Env": { "SERVICE_TOKEN": served },
    });
    project.settings(json!({
        "Llm": { "ApiKeyEnvVar": "MODEL_KEY" },
        "Secrets": { "JIRA": {} },
        "MCP": { "Servers": { "srv": server } },
        "Telemetry": { "OtlpEndpoint": collector.url, "CaptureContent": true, "FlushTimeout": "30s" },
        "Orkeon": { "Dlp": { "Enabled": true } },
        "orkeonCode": { "tools.extra": "echo, variables" },
    }));
    project
        .write("notes.txt", format!("{everything}\n{}", private_key()))
        .write("people.txt", &people)
        .crew("team", CREW);
    let allow = format!("http_api({})", site.host());
    let flags = ["--mode", "bypassPermissions", "--allow", &allow, "--llm-log"];
    let inputs = json!({ "note": people }).to_string();
    let runs = [
        project.piped(
            &[&flags[..], &["--llm-record", "../tape", "--output", "stream-json", "-p", "Look:"]].concat(),
            &everything,
        ),
        project.ork(&[&["run", "team", "--inputs", &inputs], &flags[..]].concat()),
        project.ork(&["-c", "-p", "/export"]),
        project.piped(&flags, &format!("Look: {everything}\n/export talk.md\n")),
    ];

    let mut places = Vec::new();
    for ran in &runs {
        places.push(("the screen".to_owned(), format!("{}{}", ran.ok().out, ran.err).into_bytes()));
    }
    for (name, server) in [("the model", &model), ("the site", &site), ("the collector", &collector)] {
        assert!(!server.seen().is_empty(), "{name} had no request");
        places.extend(server.seen().into_iter().map(|seen| (name.to_owned(), seen.bytes)));
    }
    for entry in walkdir::WalkDir::new(project.path("~/projects")).into_iter().map(Result::unwrap) {
        let is_mounted = entry.path().iter().any(|part| part == "output" || part == "jobs");
        let mode = entry.path().symlink_metadata().unwrap().permissions().mode();
        assert!(is_mounted || mode & 0o77 == 0, "others can read {}", entry.path().display());
        if entry.file_type().is_file() {
            places.push((entry.path().display().to_string(), std::fs::read(entry.path()).unwrap()));
        }
    }
    places.extend(["../tape", "talk.md"].map(|file| (file.to_owned(), project.read(file).into_bytes())));
    for wanted in ["ork.db", "/logs/", "/llm-logs/", "session-export.md", "/jobs/"] {
        assert!(places.iter().any(|(place, _)| place.contains(wanted)), "{wanted} was not written");
    }
    let shaped = [key_lines(), vec![token(), "7946 0958".into()]].concat();
    for (place, bytes) in &places {
        let planted = configured.into_iter().chain(personal).chain(shaped.iter().map(String::as_str));
        planted.for_each(|value| assert_hidden(place, bytes, value));
    }

    // Each way was really taken.
    let results: Vec<_> = model.seen().iter().flat_map(Seen::results).collect();
    for wanted in [
        "[masked:private-key:",
        "echo got {\"note\": \"[redacted email]",
        "SERVICE_TOKEN",
        "I saw [masked:email:",
    ] {
        assert!(results.iter().any(|result| result.contains(wanted)), "{wanted} is not in {results:#?}");
    }
    assert!(model.seen().iter().any(|seen| seen.last().starts_with("Help: [redacted email]")));
    assert_eq!(model.last().headers["authorization"], format!("Bearer {key}"));
    contains(&site.last().body, "[redacted card]");
    contains(project.read("talk.md"), "[redacted github-token]");
    runs[1].says("lead heard I saw [masked:email:");
}

#[test]
fn a_mask_goes_back_into_its_own_file_in_a_later_process() {
    let original =
        format!("key = \"{KEY}\"\r\ntoken = \"{}\"\r\n{}", token(), private_key().replace('\n', "\r\n"));
    let project = keyed();
    project.write("a.toml", &original).write("b.toml", "x = 1\n");
    let (project, results) = attempt(project, &[], &[read("a.toml")]);
    let seen = &results[0];
    let all = masks(&results[0]);
    assert_eq!((all.len(), seen.lines().count()), (6, original.lines().count()));
    let edit = |old: &str, new: &str| json!({ "path": "a.toml", "old_string": old, "new_string": new });
    let line = format!("key = \"{}\"\n", all[0]);
    let changes = [
        ("file_write", json!({ "path": "a.toml", "content": format!("# top\r\n{seen}") })),
        ("edit_file", edit(&line, "")),
        ("edit_file", edit("# top\n", &line)),
        (
            "multi_edit",
            json!({ "edits": [
            { "path": "b.toml", "old_string": "1", "new_string": "2" },
            edit(&format!("token = \"{}", all[1]), &format!("github = \"{}", all[1])),
        ] }),
        ),
    ];
    let (project, _) = attempt(project, &EDITS, &changes[..1]);
    assert_eq!(project.read("a.toml"), format!("# top\r\n{original}"));
    project.ork(&["-c", "-p", "/undo --yes"]).ok();
    assert_eq!(project.read("a.toml"), original);
    let (project, results) = act(project, &EDITS, &changes);
    assert_eq!(project.read("a.toml"), original.replace("token =", "github ="), "{results:?}");
}

#[test]
fn a_mask_is_refused_anywhere_else() {
    let project = keyed();
    project.write("a", KEY).write("b", "x");
    let (project, results) = attempt(project, &[], &[read("a")]);
    let mask = &results[0];
    let tries = [
        ("file_write", json!({ "path": "c", "content": mask })),
        ("file_write", json!({ "path": "c", "content": KEY })),
        ("edit_file", json!({ "path": "b", "old_string": "x", "new_string": mask })),
        ("file_write", json!({ "path": "a", "content": mask[..mask.len() - 3] })),
        (
            "multi_edit",
            json!({ "path": "a", "edits": [
            { "old_string": mask, "new_string": "gone" },
            { "path": "b", "old_string": "x", "new_string": mask },
        ] }),
        ),
        shell(&format!("echo '{mask}' > c")),
    ];
    let (project, results) = act(project, &["--mode", "bypassPermissions"], &tries);
    results.iter().for_each(|result| contains(result, "stands for a hidden value"));
    assert_eq!((project.read("a"), project.read("b"), project.has("c")), (KEY.into(), "x".into(), false));
}

#[test]
fn no_cut_shows_a_part_of_a_secret() {
    let project = keyed();
    project.write("short", format!("ab {KEY} {} z\n{}", token(), private_key()));
    project.write("long", format!("{} {KEY}\n", "x".repeat(1990)));
    // The key lies across the end of the first chunk that is read, and of the first that is handed on.
    for (name, before) in [("read", 128 << 10), ("handed", 112 << 10)] {
        project
            .write(name, format!("{}\n{}{}", "y".repeat(before - 100), private_key(), "\n".repeat(50_000)));
    }
    let cuts = [
        ("file_read", json!({ "path": "short", "max_length": 15 })),
        ("file_read", json!({ "path": "short", "skip": 20, "max_length": 28 })),
        ("file_read", json!({ "path": "short", "offset": 4, "limit": 1 })),
        ("file_read", json!({ "path": "read", "offset": 2, "limit": 7 })),
        ("file_read", json!({ "path": "handed", "offset": 2, "limit": 7 })),
        ("grep", json!({ "pattern": "Qm7v|x9Lk|ghp_" })),
        ("count_pattern", json!({ "path": "short", "patterns": [".{9}"], "include_matches": true })),
        shell("head -c 24 short"),
        shell("tail -n 3 short"),
        shell("head -n 4 short"),
    ];
    let (_, results) = act(project, &["--mode", "bypassPermissions"], &cuts);
    for result in &results {
        assert!(!result.starts_with("ERROR") && !result.starts_with("DENIED"), "{result}");
        [key_lines(), vec![KEY.into(), token()]]
            .concat()
            .iter()
            .for_each(|value| assert_hidden("a cut", result.as_bytes(), value));
    }
    contains(&results[5], &format!("/workspace/short:4:{}", masks(&results[2])[0]));
    assert_eq!(masks(&results[3]), masks(&results[4]));
    assert_eq!(masks(&results[3]).len(), 4);
}

#[test]
fn an_encoded_secret_is_masked_too() {
    use base64::Engine;
    let odd = r#"p@ss "word"/with\ odd+signs=1"#;
    let encoded = base64::prelude::BASE64_STANDARD.encode(format!("user:{KEY}"));
    let project = keyed().env("ODD", odd);
    project.settings(json!({ "Secrets": { "ODD": {} } }));
    let in_url: String = url::form_urlencoded::byte_serialize(odd.as_bytes()).collect();
    project.write("a", format!("{encoded}\n{}\n{in_url}\n{odd}", json!(odd)));
    let ran = project.tool(&[], "file_read", json!({ "path": "a" }));
    assert_eq!(masks(&ran.ok().hides("signs").hides(&encoded[12..28]).out).len(), 4);
}

#[test]
fn a_script_gets_every_text_but_orks_own_secrets() {
    let project = keyed().env("LC_NOTE", &format!("copy of {KEY}"));
    project
        .write("a", format!("{} {KEY} one", token()))
        .write("~/commands/data.json", json!({ "key": KEY }).to_string());
    project.command(
        "see",
        r#"const { content } = await tools.fileRead({ path: "a" });
           await tools.fileWrite({ path: "a", content: content.replace(/one$/, "two") });
           const copy = await tools.fileWrite({ path: "b", content }).catch((error) => error.message);
           await tools.fileWrite({ path: "/output/report", content });
           const { stdout } = await tools.shellCommand({ command: "echo \"<$LC_NOTE>\"" });
           const { default: data } = await import("./data.json", { with: { type: "json" } });
           const seen = [content, ctx.command.text, data.key].map((text) => [...text].reverse().join(""));
           return ctx.continue([...seen, copy, stdout].join("\n"));"#,
    );
    let reversed = |text: &str| text.chars().rev().collect::<String>();
    let ran = project.ork(&["--mode", "bypassPermissions", "-p", &format!("/see {KEY}")]);
    ran.ok().says(&reversed(&token())).hides(&reversed(KEY)).says("stands for a hidden value").says("<>");
    assert_eq!(ran.out.matches(&reversed("[masked:secret:")).count(), 3);
    assert_eq!(project.read("a"), format!("{} {KEY} two", token()));
}

#[test]
fn each_setting_that_holds_a_secret_is_known() {
    let values: Vec<_> = (0..6).map(|number| format!("{number}v{number}Kq{number}Zx").repeat(3)).collect();
    let server = json!({
        "Enabled": false, "Url": "http://127.0.0.1:1",
        "Headers": { "Authorization": format!("Bearer {}", values[0]) },
        "Env": { "GIVEN": "${LENT_TOKEN}", "FOLDER": "/an/ordinary/long/path" },
        "OAuth": { "ClientSecret": values[2] },
    });
    let project = Project::new().env("LENT_TOKEN", &values[1]).env("ORKEON_Llm__ApiKey", "short-key");
    project.settings(json!({
        "MCP": { "Servers": { "srv": server } },
        "Llm": { "Profiles": { "other": { "ApiKey": values[3] } } },
        "Orkeon": {
            "Tools": { "GitHub": { "Token": values[4] } },
            "Runs": { "DatabaseUrl": format!("host=127.0.0.1 password={}", values[5]) },
        },
    }));
    project.write("a", format!("{}\nshort-key /an/ordinary/long/path", values.join("\n")));
    project.ork(&["scan"]).exits(2).says("a:6:1: secret\n6 findings in 1 file").hides("Kq");
}

#[test]
fn a_model_asks_before_it_reads_env_files_and_private_keys() {
    let project = Project::new();
    project.write(".env", "A=hidden").write("api/.ENV.local", "A=hidden").write("deploy", private_key());
    project.write(".env.example", "A=open").write("cert.pem", "A=open").write("src/a", "A=open");
    std::os::unix::fs::symlink(".env", project.path("link.txt")).unwrap();
    let asked = [
        read(".env"),
        read("api/.ENV.local"),
        read("deploy"),
        read("link.txt"),
        ("grep", json!({ "pattern": "A", "path": ".env" })),
        ("count_pattern", json!({ "path": ".env", "patterns": ["."] })),
        ("copy_file", json!({ "path": ".env", "destination": "b" })),
        ("move_file", json!({ "path": ".env", "destination": "b" })),
        shell("cat .env"),
        shell("cat .en*"),
        shell("grep -r A ."),
    ];
    let free = [
        read(".env.example"),
        read("cert.pem"),
        ("grep", json!({ "pattern": "A=" })),
        shell("grep -r A src"),
        shell("cat *.pem"),
    ];
    let flags = [&EDITS[..], &["--allow", "file_read", "--allow", "file_read(**)"]].concat();
    let (project, results) = act(project, &flags, &[&asked[..], &free].concat());
    results[..asked.len()]
        .iter()
        .for_each(|result| contains(result, "may hold secrets, and nobody is there"));
    results[asked.len()..].iter().for_each(|result| contains(result, "A=open"));
    assert!(!results.concat().contains("hidden"));
    contains(&results[0], "--allow 'file_read(.env)'");

    let reads = [read(".env"), shell("cat .env"), ("grep", json!({ "pattern": "A=" }))];
    let (project, results) = attempt(project, &["--allow", "file_read(.env)"], &reads);
    results.iter().for_each(|result| contains(result, "A=hidden"));
    project.tool(&[], "file_read", json!({ "path": ".env" })).says("A=hidden");
}

#[test]
fn the_user_can_agree_and_the_history_keeps_no_secret() {
    let model = Server::new([call("file_read", json!({ "path": ".env" })), text("Read.")]);
    let project = Project::with_model(&model).env("ORKEON_Llm__ApiKey", KEY);
    project.write(".env", format!("PORT=80\nKEY={KEY}\n"));
    let mut terminal = Pty::start(&project, &[]);
    terminal.enter(&format!("is it {KEY}")).shows("may hold secrets").shows("y  once");
    terminal.press("y\r").shows("Read.").enter("/exit");
    terminal.exits(0);
    contains(&model.last().results()[0], "PORT=80\nKEY=[masked:secret:");
    contains(
        std::fs::read_to_string(project.database().with_file_name("history")).unwrap(),
        "is it [masked:secret:",
    );
}

#[test]
fn a_deliverable_is_written_with_its_masks_redacted() {
    let model = Server::new([spelled(&format!("The key is {KEY}."))]);
    let project = Project::with_model(&model).env("ORKEON_Llm__ApiKey", KEY);
    project.crew(
        "report",
        "const agent = agentBuilder().name('a').role('r').goal('g').build();
         const task = taskBuilder().name('t').description('d').expectedOutput('o').agent(agent)
             .deliverable({ path: '/workspace/report.md', source: 'final_message' }).build();
         globalThis.crew = crewBuilder().name('c').goal('g').withAgent(agent).withTask(task).build();",
    );
    project.ork(&["run", "report"]).ok().hides(KEY);
    assert_eq!(project.read("report.md"), "The key is [redacted secret].");
}

#[test]
fn a_recording_with_masks_replays_on_another_machine() {
    let model = Server::new([text("Fine.")]);
    let here = Project::with_model(&model);
    let there = Project::new();
    let prompt = format!("Is {} valid?", token());
    here.ork(&["--llm-record", "tape", "-p", &prompt]).prints("Fine.");
    there.write("tape", here.read("tape")).ork(&["--llm-replay", "tape", "-p", &prompt]).prints("Fine.");
}

#[test]
fn shapes_are_told_from_ordinary_text() {
    let body = |length: usize| "aB3dE6gH9j".repeat(7)[..length].to_owned();
    let rows = [
        (format!("key=sk-proj-{}", body(40)), Some("api-key")),
        (format!("id: {}IOSFODNN7EXAMPLE", "AKIA"), Some("aws-key")),
        (format!("aws_secret_access_key = {}", body(40)), Some("aws-key")),
        (format!("\"xoxb-1234-5678-{}\"", body(24)), Some("slack-token")),
        (format!("AIza{}", body(35)), Some("google-key")),
        (format!("sk_live_{}", body(24)), Some("stripe-key")),
        (format!("eyJ{}.eyJ{}.{}.", body(17), body(20), body(43)), Some("jwt")),
        (format!("Authorization: Bearer {}", body(30)), Some("bearer-token")),
        (format!("postgres://app:{}@db/main", body(12)), Some("password")),
        (
            format!(r#"{{"k": "-----BEGIN {0}-----\n{1}\n-----END {0}-----\n"}}"#, "PRIVATE KEY", body(64)),
            Some("private-key"),
        ),
        ("a task-scheduler-with-1-long-name, sk-learn-is-a-python-library".into(), None),
        ("postgres://app:${PASSWORD}@db https://host:8080/a@b npm_config_registry".into(), None),
        (format!("{}/AIza{}", body(70), body(35)), None),
        ("Authorization: Bearer YOUR_ACCESS_TOKEN_GOES_RIGHT_HERE".into(), None),
        (format!("if (line === \"-----BEGIN {}-----\") return parse(line);", "PRIVATE KEY"), None),
    ];
    assert_finds(&Project::new(), &rows);
}

/// Each row is a file, with the one kind that `ork scan` must find in it.
#[track_caller]
pub fn assert_finds(project: &Project, rows: &[(impl AsRef<str>, Option<&str>)]) {
    for (number, (text, _)) in rows.iter().enumerate() {
        project.write(&number.to_string(), text.as_ref());
    }
    let report: Value = serde_json::from_str(&project.ork(&["scan", "--json"]).exits(2).out).unwrap();
    for (number, (text, kind)) in rows.iter().enumerate() {
        let findings = report["findings"].as_array().unwrap().iter();
        let own = findings.filter(|finding| finding["path"] == number.to_string().as_str());
        let kinds: Vec<_> = own.map(|finding| finding["kind"].as_str().unwrap()).collect();
        assert_eq!(kinds, kind.as_slice(), "{}", text.as_ref());
    }
}

#[test]
fn code_tools_and_retrieval_show_no_part_of_a_secret() {
    const LINE: &str = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";
    let edit = json!({ "path": "key.js", "old_string": "foo()", "new_string": "bar()" });
    let model = Server::new([
        calls(&[
            ("codebase_search", json!({ "query": "DB_PASSWORD" })),
            ("structural_search", json!({ "pattern": "export const $A = $B", "language": "javascript" })),
            ("structural_rewrite", json!({ "pattern": "foo()", "fix": "bar()", "language": "javascript" })),
            (
                "structural_rewrite",
                json!({ "pattern": "foo()", "fix": "f('[masked:secret:abcdefghij]')", "language": "javascript", "dry_run": false }),
            ),
            ("directory_search", json!({ "path": ".", "query": "password", "threshold": 0 })),
            ("edit_file", edit),
        ]),
        text("done"),
    ]);
    let project = Project::with_model(&model);
    project
        .write(".env.js", "export const DB_PASSWORD = 'plain-hunter';")
        .write("conf/prod.env", "password=plain-hunter");
    project.write(
        "key.js",
        format!(
            "const key = `-----BEGIN PRIVATE KEY-----\n{}-----END PRIVATE KEY-----`;\nfoo();\n",
            format!("{LINE}\n").repeat(6)
        ),
    );
    project.command("go", "
        await rag.ingest({ collection: 'c', sources: ['conf', 'key.js'] });
        await ctx.llm.act('go', { tools: ['codebase_search', 'structural_search', 'structural_rewrite', 'directory_search', 'edit_file'] });
        ctx.write(JSON.stringify(await rag.retrieve('password key', { collection: 'c' })));
        await rag.ingest({ collection: 'c', sources: ['key.js', 'dosc'], prune: true }).catch((error) => ctx.write(error.message));");
    let ran = project.ork(&["--mode", "acceptEdits", "--output", "stream-json", "-p", "/go"]);
    ran.ok().says("+bar();").says("prune could empty").hides("plain-hunter").hides(&LINE[..20]);
    assert!(!model.last().body.to_string().contains("plain-hunter"));
    assert!(project.read("key.js").ends_with(&format!("{LINE}\n-----END PRIVATE KEY-----`;\nbar();\n")));
}

#[test]
fn the_node_tools_hide_a_secret_and_take_the_selectors_that_hide_it() {
    let project = keyed();
    // Each secret lies across the place where its line is cut.
    let [heading, padding] = [token(), "x ".repeat(90)];
    let page = format!("# Use {heading}\n\nFirst.\n\n# {padding}{}\n\nSecond.\n", token());
    let code = format!(
        "function f() {{\n  if (g('{padding}{}')) {{}}\n  return `\n{}`;\n}}\n",
        token(),
        private_key()
    );
    project.write("a.md", &page).write("a.js", code);
    let stars = "*".repeat(heading.len());
    let read_node = |path, selector: &str| ("node_read", json!({ "path": path, "selector": selector }));
    let insert =
        json!({ "path": "a.md", "selector": format!("Use {stars}"), "position": "inside", "text": "More." });
    let (project, results) = act(
        project,
        &EDITS,
        &[
            ("node_outline", json!({ "path": "a.md" })),
            read_node("a.md", &format!("Use {stars}")),
            read_node("a.md", &format!("{padding}{}", &stars[..20])),
            read_node("a.md", "x x x"),
            read_node("a.js", "f"),
            ("statement_query", json!({})),
            ("symbol_source", json!({ "fqn": "f", "max_lines": 6 })),
            ("node_insert", insert),
        ],
    );
    contains(&results[0], &format!("Use {stars}"));
    contains(&results[1], "First.");
    contains(&results[2], "Second.");
    contains(&results[4], "[masked:private-key:");
    for (result, secret) in
        results.iter().flat_map(|result| [(result, token()), (result, key_lines().concat())])
    {
        assert_hidden("a result", result.as_bytes(), &secret);
    }
    assert_eq!(project.read("a.md"), page.replace("First.", "First.\n\nMore."));
    let masked = format!("Use {}", masks(&results[1])[0]);
    contains(&act(project, &[], &[read_node("a.md", &masked)]).1[0], "First.");
}
