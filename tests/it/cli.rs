//! `ork run`, `-p` and the other subcommands.

use std::process::Stdio;

use crate::support::*;

const CREW: &str = "crewBuilder().name('c').withAgent(agentBuilder().name('a').role('r').goal('g').body(() => ({ got: globalThis.inputs })).build()).build()";

#[test]
fn run_finds_the_result() {
    let project = Project::new();
    for (source, result) in [
        ("1 + 1".into(), json!(2)),
        ("var result = 'named'; function later() {}".into(), json!("named")),
        ("const inputs = 'own'; Promise.resolve(inputs)".into(), json!("own")),
        ("globalThis.result = inputs.n; await 1;".into(), json!(7)),
        ("await 1; 5".into(), json!(null)),
        (format!("const crew = {CREW}; globalThis.result = (await crew.run()).output;"), json!(r#"{"got":{"n":7}}"#)),
        ("/// <reference orkeon-script=\"1.0\" />\n(await tools.fileRead({ path: '/script/x.ork.ts', limit: 1 })).content; var result = 1".into(), json!(1)),
    ] {
        assert_eq!(project.write("x.ork.ts", &source).ork(&["run", "x.ork.ts", "--inputs", r#"{"n":7}"#]).json()["result"], result, "{source}");
    }
    project
        .write("in.json", "\u{feff}{ \"n\": 1, } // saved by hand\r\n")
        .crew("pub", &format!("const crew = {CREW};"));
    let published = project.ork(&["run", "pub", "--inputs-file", "in.json"]).json();
    assert_eq!(
        (&published["result"]["finalOutput"], &published["result"]["tasks"][0]["name"]),
        (&json!(r#"{"got":{"n":1}}"#), &json!("a"))
    );
    contains(&project.write("x.ork.ts", "10n").ork(&["run", "x.ork.ts"]).json()["note"], "not JSON");
}

#[test]
fn run_exits_with_the_truth() {
    let project = Project::new();
    let run = |source: &str, flags: &[&str]| {
        project.write("x.ork.ts", source).ork(&[&["run", "x.ork.ts"], flags].concat())
    };
    run("let = ;", &[]).exits(1).says("x.ork.ts:1:");
    run("// @orkeon-script 2.0\n1", &[]).exits(1).says("ScriptVersionMismatchError");
    run("1", &["--inputs", "{"]).exits(1).says("--inputs is not JSON");
    assert!(run("throw new Error('boom')", &[]).exits(2).prints("").err.ends_with("ERROR: boom\n"));
    run(
        &format!(
            "await {}.run();",
            CREW.replace("({ got: globalThis.inputs })", "tools.fileWrite({ path: 'ran', content: '' })")
        ),
        &["--validate"],
    )
    .ok()
    .prints("VALIDATION OK");
    assert!(!project.has("ran"));
    run("1", &["--validate"]).exits(1).prints("VALIDATION FAILED");
    project.ork(&["run", "gone.ork.ts"]).exits(1).says("not found");
    project.ork(&["run", "--list-tools"]).ok().says("shell_command\n");
}

#[test]
fn ctrl_c_exits_with_130() {
    let project = Project::new();
    project.crew("slow", "await tools.fileWrite({ path: 'started', content: '' }); for (;;) {}");
    let child = project.ork_command(&["run", "slow"]).spawn().unwrap();
    assert!(eventually(|| project.has("started")));
    rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::INT)
        .unwrap();
    Ran::from(child.wait_with_output().unwrap()).exits(130);
}

#[test]
fn print_takes_piped_input_and_gives_json() {
    let model = Server::with(|seen, _| {
        if seen.results().is_empty() {
            call("file_write", json!({ "path": "a", "content": "b" }))
        } else {
            text("All done.")
        }
    });
    let project = Project::with_model(&model);
    let result =
        project.piped(&["-p", "Sum up", "--output", "json", "--mode", "acceptEdits"], "some log\n").json();
    assert_eq!(model.seen()[0].last(), "Sum up\n\nsome log");
    assert_eq!(
        (&result["response"], &result["success"], &result["tokens"]),
        (&json!("All done."), &json!(true), &json!(30))
    );
    assert_eq!(
        (&result["files_modified"], &result["tool_calls"][0]["is_error"]),
        (&json!(["/workspace/a"]), &json!(false))
    );
    let lines = project.ork(&["-p", "again", "--output", "stream-json"]).out;
    let kinds: Vec<_> = lines
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["type"].as_str().unwrap().to_owned())
        .collect();
    assert_eq!(kinds, ["tool_call", "tool_result", "delta", "delta", "text", "result"]);
}

#[test]
fn print_does_not_wait_for_ever_on_an_idle_pipe() {
    let project = Project::new();
    let mut child = project.ork_command(&["--llm-mock", "-p", "hi"]).stdin(Stdio::piped()).spawn().unwrap();
    let _open = child.stdin.take();
    Ran::from(child.wait_with_output().unwrap()).ok().prints("hi").says("nothing came on stdin");
}

#[test]
fn what_new_writes_runs_and_passes_its_test() {
    let project = Project::new();
    for kind in ["command", "crew", "tool", "hook"] {
        project.ork(&["new", kind, &format!("my-{kind}")]).ok();
    }
    project.print("/my-command Ada").ok().prints("Hello, Ada!");
    project.ork(&["test"]).ok().says("4 passed");
    project.ork(&["new", "command", "my-command"]).exits(1).says("exists already");
    project.ork(&["new", "command", "review"]).exits(1).says("built-in");
    let project =
        project.env("PATH", &format!("{REPOSITORY}/node_modules/.bin:{}", std::env::var("PATH").unwrap()));
    project.ork(&["check"]).ok().says("4 scripts: 0 problems").hides("not installed");
    project.write(".orkeon/commands/typo.cmd.ts", "defineCommand({ name: 't', description: 'x', args: { a: { type: 'number' } }, handler(args) { args.b; } });");
    project.ork(&["check"]).exits(1).says("typo.cmd.ts(1,");
}

#[test]
fn a_test_fails_on_a_wrong_claim_or_an_unmocked_call() {
    let project = Project::new();
    project.write(".orkeon/commands/a.cmd.ts", "defineCommand({ name: 'a', description: 'x', handler: async (_, ctx) => ctx.continue(await ctx.llm.complete('hi').catch(() => 'caught')) });");
    project.write(".orkeon/commands/a.test.ts", "test('wrong', () => {\n  expect(1).toBe(2);\n});\ntest('unmocked', () => test.command('/a'));\ntest('spins', () => { for (;;) {} });\ntest('fine', () => expect(1).toBe(1));");
    let project = project.env("ORKEON_Orkeon__Cli__ScriptCommands__Limits__BusyTimeout", "2");
    project
        .ork(&["test"])
        .exits(2)
        .says("expected 1 to be 2")
        .says("a.test.ts:2:")
        .says("no test.mockLlm fits")
        .says("1 passed, 3 failed");
    project.ork(&["test", "-t", "fine"]).ok();
    Project::new().ork(&["test"]).exits(1).says("no *.test.ts");
}

#[test]
fn a_recording_replays_in_a_run_and_in_a_test() {
    let model = Server::new([text("Recorded words.")]);
    let project = Project::with_model(&model);
    project.write("c/say.cmd.ts", "defineCommand({ name: 'say', description: 'x', handler: async ({ raw }, ctx) => ctx.continue(await ctx.llm.complete(raw[0])) });");
    project.ork(&["--commands-dir", "c", "--llm-record", "c/say.jsonl", "-p", "/say hi"]).ok();
    project
        .ork(&["--commands-dir", "c", "--llm-replay", "c/say.jsonl", "-p", "/say hi"])
        .ok()
        .prints("Recorded words.");
    project
        .ork(&["--commands-dir", "c", "--llm-replay", "c/say.jsonl", "-p", "/say other"])
        .exits(2)
        .says("--llm-record");
    project.write("c/say.test.ts", "import tape from './say.jsonl';\ntest('t', async () => { test.replay(tape); expect((await test.command('/say hi')).output).toBe('Recorded words.'); });");
    project.ork(&["test", "c"]).ok();
    assert_eq!(model.seen().len(), 1);
}

#[test]
fn ejected_built_ins_can_be_edited() {
    let project = Project::new();
    project.ork(&["eject", "mine"]).ok();
    project.write(
        "mine/commands/session/btw.cmd.ts",
        project.read("mine/commands/session/btw.cmd.ts").replace("Noted.", "Got it."),
    );
    project.piped(&["--builtin-dir", "mine", "--llm-mock"], "/btw x\nhello\n").ok().prints("Got it.\nhello");
    project.ork(&["eject", "mine"]).exits(1).says("not empty");
}

#[test]
fn logs_stay_outside_the_project() {
    let project = Project::new();
    project
        .command("note", "ctx.log.info('for the log');")
        .piped(&["--llm-mock", "--llm-log"], "/note\nhello\n")
        .ok();
    let newest = |folder: &str| {
        std::fs::read_to_string(
            project.database().with_file_name(folder).read_dir().unwrap().next().unwrap().unwrap().path(),
        )
        .unwrap()
    };
    contains(newest("logs"), "for the log");
    contains(newest("llm-logs"), "You are ork");
    assert_eq!(project.root.read_dir().unwrap().count(), 0);
    project.ork(&["completions", "bash"]).ok().says("--commands-dir");
    project.ork(&["--version"]).ok().says(ork_runtime::ENGINE);
}

#[test]
fn output_that_is_lost_is_no_success() {
    let project = Project::new();
    project
        .command("yes", "for (;;) { ctx.writeLine('y'); await new Promise((wake) => setTimeout(wake, 5)); }");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Ran::from(project.ork_command(&["-p", "/yes"]).stdout(writer).output().unwrap()).exits(141);
    project.write("a.ork.ts", "1");
    for args in [["-p", "/help"], ["run", "a.ork.ts"]] {
        let read_only = std::fs::File::open(project.path("a.ork.ts")).unwrap();
        let ran = Ran::from(project.ork_command(&args).stdout(read_only).output().unwrap());
        ran.exits(2).says("cannot write the output");
    }
}

#[test]
fn endless_input_is_refused_and_a_wait_for_input_can_be_ended() {
    let project = Project::new();
    let endless = std::fs::File::open("/dev/zero").unwrap();
    Ran::from(project.ork_command(&[]).stdin(endless).output().unwrap()).exits(1).says("longer than 32 MiB");
    project.write("a.ork.ts", "1").write("in.json", "");
    project.ork(&["run", "a.ork.ts", "--inputs-file", "in.json"]).exits(1).says("in.json is empty");

    let mut terminal = Pty::start(project.write(".orca/commands/a.md", "Hi"), &[]);
    terminal.shows("Trust this folder?");
    project.program("kill", &[&terminal.child.id().to_string()]).status().unwrap();
    terminal.exits(143);
}
