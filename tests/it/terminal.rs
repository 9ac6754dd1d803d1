//! The REPL on a pseudo-terminal, judged by the screen.

use std::sync::{Arc, Mutex, mpsc};

use crate::support::*;

/// A model whose first reply waits until the test lets it go.
fn held(first: Reply) -> (Server, mpsc::Sender<()>) {
    let (release, released) = mpsc::channel();
    let released = Arc::new(Mutex::new(released));
    let answer = move |seen: &Seen, earlier| {
        if earlier == 0 {
            released.lock().unwrap().recv().map(|()| first.clone()).unwrap()
        } else {
            text(&format!("Heard: {}", seen.last()))
        }
    };
    (Server::with(answer), release)
}

#[test]
fn the_prompt_completes_and_remembers() {
    let project = Project::new();
    project.write("src/main.rs", "");
    let mut terminal = Pty::start(&project, &[]);
    terminal
        .shows("ork setup")
        .ready()
        .press("/output-\t")
        .ends_with("/output-style")
        .press("con\t")
        .ends_with("concise")
        .press("\r")
        .shows("Style: concise");
    terminal
        .ready()
        .press("see @sr\t")
        .ends_with("@src/")
        .press("\t")
        .ends_with("@src/main.rs")
        .press("\x03")
        .ready();
    terminal
        .press("/undo --y\t")
        .ends_with("--yes")
        .press("\x1b[Z")
        .ends_with("ork acceptEdits> /undo --yes")
        .press("\x03")
        .enter("!echo $((6 * 7))")
        .shows("\n42")
        .enter("/exit");
    terminal.exits(0);
    let mut terminal = Pty::start(&project, &[]);
    terminal.ready().press("\x1b[A\x1b[A").ends_with("!echo $((6 * 7))").press("\x03").ready().press("\x04");
    terminal.exits(0);
}

#[test]
fn a_paste_and_a_backslash_make_one_input() {
    let model = Server::new([text("Fine.")]);
    let project = Project::with_model(&model);
    let terminal = Pty::start(&project, &[]);
    terminal
        .ready()
        .press("\x1b[200~one\rtwo\r\x1b[201~three\\\r")
        .shows("three\\")
        .press("four\r")
        .shows("Fine.");
    assert_eq!(model.seen().iter().map(Seen::last).collect::<Vec<_>>(), ["one\ntwo\nthree\nfour"]);
}

#[test]
fn an_answer_is_rendered_once_at_any_width() {
    let answer = "# Title\nSome **bold** and `code` in snake_case_name, 漢字漢字 and words that go on past the edge.\n- item\n```rust\nfn main() {}\n```\n\x1b]0;evil\x07End.";
    let model = Server::new([text(answer)]);
    let project = Project::with_model(&model);
    let terminal = Pty::sized(&project, &[], 40);
    terminal.enter("go").shows("End.").ready();
    contains(
        terminal.screen(),
        "> go\nTitle\nSome bold and code in snake_case_name,\n漢字漢字 and words that go on past the\nedge.\n• item\n```rust\nfn main() {}\n```\nEnd.\nork",
    );
    assert!(!terminal.formatted().contains("fn main"), "the code is not highlighted");
    let project = project.env("NO_COLOR", "1");
    let plain = Pty::start(&project, &[]);
    plain.enter("go").shows("Some **bold**").ready();
    contains(plain.formatted(), "fn main() {}");
}

#[test]
fn ctrl_c_stops_the_running_thing_and_the_conversation_goes_on() {
    let model = Server::new([
        stall("Thinking aloud"),
        call("shell_command", json!({ "command": "sleep 8105" })),
        text("Still here."),
    ]);
    let project = Project::with_model(&model);
    project.command("spin", "ctx.writeLine('spinning'); await tools.listMounts(); for (;;) {}");
    let mut terminal = Pty::start(&project, &["--mode", "bypassPermissions"]);
    terminal.enter("/spin").shows("spinning").press("\x03").shows("Cancelled.");
    terminal.enter("one").shows("Thinking aloud").press("\x03").enter("two");
    assert!(eventually(|| is_running("sleep 8105")));
    terminal.press("\x03").enter("three").shows("Still here.");
    assert!(eventually(|| !is_running("sleep 8105")));
    contains(&model.last().results()[0], "interrupted");
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&terminal.ready().child),
        rustix::process::Signal::TERM,
    )
    .unwrap();
    terminal.exits(143);
}

#[test]
fn the_spinner_shows_the_users_word() {
    let (model, release) = held(text("Done."));
    let project = Project::with_model(&model).env("ORKEON_orkeonCode__spinnerVerbs", ", brewing,");
    let terminal = Pty::start(&project, &[]);
    terminal.enter("go").shows("s brewing");
    release.send(()).unwrap();
    terminal.shows("Done.");
}

#[test]
fn typing_during_a_turn_steers_it() {
    let (model, release) = held(text("First."));
    let project = Project::with_model(&model);
    let terminal = Pty::start(&project, &[]);
    terminal.enter("go").shows("thinking").press("use tabs\r/mode\rhalf").shows("» half");
    release.send(()).unwrap();
    terminal.shows("Heard: use tabs").shows("Mode: default").ends_with("> half");
}

#[test]
fn the_question_shows_everything_and_ignores_what_was_typed_ahead() {
    let (model, release) = held(call(
        "shell_command",
        json!({ "command": format!("touch a\x1b[2K\r{}touch hidden", "\n".repeat(30)) }),
    ));
    let project = Project::with_model(&model);
    let terminal = Pty::start(&project, &[]);
    terminal.enter("go").shows("thinking").press("y").shows("» y");
    release.send(()).unwrap();
    terminal
        .shows("touch a\\u{1b}[2K\\r")
        .shows("│ touch hidden")
        .ends_with("?")
        .press("\r")
        .shows("Answer with one of");
    terminal.press("n use the other tool\r").shows("Heard: DENIED: the user said no: use the other tool");
    assert!(!project.has("hidden"));
}

#[test]
fn an_answer_holds_once_for_the_session_or_always() {
    let edit = |old: &str, new: &str| {
        call("edit_file", json!({ "path": "a", "old_string": old, "new_string": new }))
    };
    let shell = |command: &str| call("shell_command", json!({ "command": command }));
    let model = Server::new([
        edit("one", "two"),
        edit("two", "three"),
        edit("three", "four"),
        shell("git init"),
        shell("git init -q"),
        text("Done."),
    ]);
    let project = Project::with_model(&model);
    project.write("a", "one\n").write("~/appsettings.json", "{\n  // my comment\n}\n");
    let terminal = Pty::start(&project, &[]);
    terminal
        .enter("go")
        .shows("-one\n+two\n  y  once")
        .press("y\r")
        .shows("-two\n+three\n  y  once")
        .press("s\r");
    terminal.shows("always: shell_command(git init *)").press("a\r").shows("Done.");
    assert_eq!((terminal.screen().matches("Allow ").count(), project.read("a")), (3, "four\n".into()));
    contains(project.read("~/appsettings.json"), "// my comment");
    project.print("/permissions").prints("Mode: default\nallow shell_command(git init *)");
}

#[test]
fn a_background_ticket_asks_with_its_number_and_leaves_the_line_alone() {
    let (model, release) = held(call("file_write", json!({ "path": "a", "content": "x" })));
    let project = Project::with_model(&model);
    project.crew("c", "const crew = crewBuilder().withAgent(agentBuilder().name('a').role('r').goal('g').tools('file_write').body((_, ctx) => ctx.llm.act('go')).build()).build();");
    project.command("go", "services.get('script-host').runCrewAsync('c');");
    let terminal = Pty::start(&project, &[]);
    terminal.enter("/go").ends_with("running>").press("y").ends_with("> y");
    release.send(()).unwrap();
    terminal
        .shows("[t1] Allow file_write?")
        .ends_with("> y")
        .press("\x7f")
        .enter("/tasks")
        .shows("Waiting: t1 wants file_write");
    assert!(!project.has("a"));
    terminal.enter("y").shows("[t1] Heard: Wrote").shows("[t1] c done");
}

#[test]
fn a_plan_ends_in_an_offer() {
    let model = Server::new([
        text("1. Write a."),
        call("file_write", json!({ "path": "a", "content": "x" })),
        text("Written."),
    ]);
    let project = Project::with_model(&model);
    let terminal = Pty::start(&project, &[]);
    terminal
        .enter("/plan")
        .ends_with("ork plan>")
        .enter("how?")
        .shows("3. Carry it out")
        .press("3\r")
        .shows("Written.")
        .ends_with("ork acceptEdits>");
    assert!(project.has("a"));
}

#[test]
fn ctrl_d_learns_as_exit_does() {
    let learnings = json!({ "learnings": [{ "type": "method", "title": "Use make", "content": "Always." }] });
    let model = Server::new([text("First."), text("Second."), text(&learnings.to_string())]);
    let project = Project::with_model(&model);
    let mut terminal = Pty::start(project.settings(json!({ "orkeonCode": { "memory.learn": true } })), &[]);
    terminal.enter("one").shows("First.").enter("two").shows("Second.").ready().press("\x04");
    terminal.exits(0);
    assert!(project.has(".orkeon/memory/candidates"));
}

#[test]
fn a_signal_does_what_ctrl_c_does_in_a_turn_and_at_the_prompt() {
    let model = Server::new([stall("Begun"), text("Again.")]);
    let project = Project::with_model(&model);
    let mut terminal = Pty::start(&project, &[]);
    let pid = rustix::process::Pid::from_child(&terminal.child);
    let interrupt = || rustix::process::kill_process(pid, rustix::process::Signal::INT).unwrap();
    terminal.enter("go").shows("Begun");
    interrupt();
    terminal.shows("Cancelled").enter("on").shows("Again.").ready();
    // Two must come close together, which a busy machine can prevent.
    assert!(eventually(|| {
        interrupt();
        terminal.child.try_wait().unwrap().is_some()
    }));
    terminal.shows("Ctrl-C again");
    terminal.exits(130);
    project.ork(&["-c", "-p", "next"]).ok();
    let sent = model.last().body["messages"].to_string();
    [r#""go""#, r#""on""#, "Again."].iter().for_each(|said| contains(&sent, said));
}

#[test]
fn a_huge_paste_is_refused_and_a_large_one_is_sent() {
    let (model, release) = held(text("First."));
    let project = Project::with_model(&model)
        .env("ORKEON_Llm__ContextWindow", "10000000")
        .env("ORKEON_Orkeon__Cli__ScriptCommands__Limits__MemoryLimitBytes", "33554432");
    let terminal = Pty::start(&project, &[]);
    let paste = |text: &str| terminal.press(&format!("\x1b[200~{text}\x1b[201~\r"));
    let large = "a ".repeat(1 << 20) + "z";
    terminal.ready();
    paste(&large);
    assert!(eventually(|| model.seen().len() == 1), "{}", terminal.screen());
    paste(&"x".repeat(33 << 20)).shows("longer than 32 MiB");
    release.send(()).unwrap();
    terminal.shows("First.").ready();
    assert!(model.seen().iter().map(Seen::last).eq([large]));
}

#[test]
fn a_start_script_is_stopped_by_a_signal_or_ctrl_c() {
    let project = Project::new().env("ORKEON_Orkeon__Cli__Session__StartScript", "start.ork.ts");
    project.write(
        "~/start.ork.ts",
        "console.log('starting'); await new Promise((wake) => setTimeout(wake, 1e9));",
    );
    for by_signal in [true, false] {
        let mut terminal = Pty::start(&project, &[]);
        terminal.shows("starting");
        if by_signal {
            project.program("kill", &["-INT", &terminal.child.id().to_string()]).status().unwrap();
        } else {
            terminal.press("\x03");
        }
        terminal.enter("/exit");
        terminal.exits(0);
    }
}
