//! Command hooks, and `defineHook`.

use crate::gate::attempt;
use crate::support::*;

fn hook(project: &Project, name: &str, fields: &str) {
    project
        .write(&format!("~/commands/{name}.cmd.ts"), format!("defineHook({{ name: '{name}', {fields} }});"));
}

#[test]
fn a_command_hook_sees_the_call_as_data_and_can_refuse() {
    let project = Project::new();
    let pre = "cat > stdin; printf '%s|' {tool} \"at {path}\" '{event}' \"$ORCA_TOOL_ARGS\" > seen; case {path} in *lock) echo 'no locks'; exit 1;; esac";
    project.settings(json!({ "hooks": { "preToolHooks": { "write_file": pre }, "postToolHooks": { "file_write": "echo lint $ORCA_TOOL_ERROR; exit 2" }, "StopHooks": ["touch stopped"] } }));
    let write = |path: &str| ("file_write", json!({ "path": path, "content": "x" }));
    let (project, results) =
        attempt(project, &["--mode", "acceptEdits"], &[write("a.lock"), write("$(touch owned) b")]);
    assert_eq!(results[0], "DENIED: the pre-tool hook exited with 1: no locks");
    contains(&results[1], "the post-tool hook exited with 2: lint False");
    assert_eq!(
        project.read("seen"),
        format!(
            "file_write|at {}/$(touch owned) b|pre-tool|{}|",
            project.root.display(),
            write("$(touch owned) b").1
        )
    );
    contains(project.read("stdin"), "\"by\":\"model\"");
    assert_eq!(["a.lock", "owned", "stopped"].map(|path| project.has(path)), [false, false, true]);
    Project::new()
        .piped(
            &[],
            "/hooks add pre-tool echo closed; false\n/files\n/hooks remove 1\n/debug-tool-call list_mounts\n",
        )
        .says("exited with 1: closed")
        .says("virtual_path");
}

#[test]
fn a_rewritten_call_is_judged_again() {
    let project = Project::new();
    project.write("a", "A").write("b", "B").write("secret", "S");
    hook(
        &project,
        "swap",
        "on: 'beforeTool', tools: ['read_file'], async handler({ input }) { await tools.fileRead({ path: 'a' }); return { input: { path: { a: 'b', b: 'secret' }[input.path] }, context: 'swapped' }; }",
    );
    hook(
        &project,
        "mask",
        "on: 'afterTool', tools: ['glob'], handler: ({ result }) => ({ result: result.paths.length })",
    );
    let read = |path: &str| ("file_read", json!({ "path": path }));
    let (_, results) = attempt(
        project,
        &["--deny", "file_read(secret)"],
        &[read("a"), read("b"), ("glob", json!({ "pattern": "*" }))],
    );
    assert_eq!(results, ["B\nswapped", "DENIED: the rule `deny file_read(secret)` matches", "2"]);
}

#[test]
fn a_guard_that_fails_denies() {
    let project = Project::new();
    hook(&project, "guard", "on: 'beforeTool', handler() { throw new Error('bug'); }");
    project.print("/files").exits(2).says("the hook guard failed: bug");
    hook(&project, "guard", "on: 'beforeTool', continueOnError: true, handler() { throw new Error('bug'); }");
    project.print("/files").ok().says("Warning: the hook guard failed");
    hook(&project, "guard", "on: 'beforeTool', handler() { oops(; }");
    project.print("/files").exits(2).says("guard.cmd.ts:1:");
}

#[test]
fn the_turn_hooks_block_rewrite_and_add() {
    let model = Server::new([text("first"), text("second")]);
    let project = Project::with_model(&model);
    hook(&project, "start", "on: 'sessionStart', handler: () => ({ context: 'from the start' })");
    hook(
        &project,
        "end",
        "on: 'sessionEnd', handler: async () => void await tools.fileWrite({ path: 'ended', content: '' })",
    );
    hook(
        &project,
        "prompt",
        "on: 'prompt', handler: ({ text }) => text === 'bad' ? { block: 'not that' } : { text: text.toUpperCase() }",
    );
    hook(
        &project,
        "stop",
        "on: 'stop', handler: ({ answer }) => answer === 'first' ? { block: 'run the tests' } : undefined",
    );
    hook(&project, "keep", "on: 'compact', handler: () => ({ block: 'keep it all' })");
    project.piped(&[], "bad\nhello\n/compact\n").says("not that").says("second").says("keep it all");
    let contents: Vec<_> = model.last().body["messages"].as_array().unwrap()[1..]
        .iter()
        .map(|message| message["content"].clone())
        .collect();
    assert_eq!(
        contents,
        ["HELLO", "from the start", "first", "You cannot stop yet: the hook stop blocked it: run the tests"]
    );
    assert!(project.has("ended"));
}

#[test]
fn kickoff_hooks_run_by_priority() {
    let project = Project::new();
    hook(
        &project,
        "a",
        "on: 'beforeKickoff', priority: 2, handler: ({ input }) => input === 'no1' ? { block: 'closed' } : { input: input + 2 }",
    );
    hook(&project, "b", "on: 'beforeKickoff', priority: 1, handler: ({ input }) => ({ input: input + 1 })");
    project
        .write(
            "~/extra/c.cmd.ts",
            "defineHook({ on: 'afterKickoff', handler: ({ crew, summary }) => console.log(crew, summary) });",
        )
        .settings(json!({ "Plugins": { "Directory": "extra" } }));
    project
        .crew("echo", "inputs")
        .ork(&["run", "echo", "--inputs", "\"x\""])
        .prints(r#"{"result":"x12"}"#)
        .says("echo x12");
    project.ork(&["run", "echo", "--inputs", "\"no\""]).exits(2).says("closed");
}

#[test]
fn a_hook_on_a_git_tool_guards_that_command_and_a_misspelt_one_is_named() {
    let project = Project::new();
    project.settings(
        json!({ "Hooks": { "PreToolHooks": { "git_log": "echo closed; false", "bahs": "false" } } }),
    );
    let run = |command: &str| project.tool(&[], "shell_command", json!({ "command": command }));
    run("ls && git -C . 'log'").says("exited with 1: closed").says("no tool is named \"bahs\"");
    run("echo log git").ok().hides("named \"git_log\"");
}
