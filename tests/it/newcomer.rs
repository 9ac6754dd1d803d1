//! The first minutes with ork: no settings, no model, and nothing trusted.

use crate::support::*;

#[test]
fn a_key_that_the_user_saved_needs_no_trust() {
    let project = Project::new();
    project.print("/config set effort low").ok().hides("trust");
    project.print("/config set answer.language French").ok().hides("trust");
    project.print("/config get effort").ok().prints("effort = low");
    project.ork(&["trust", "check"]).exits(3);

    let own = project.read(".orkeon/config.json");
    project.write(".orkeon/config.json", r#"{ "effort": "max" }"#).print("/ps").exits(3);
    // Changing one key of a stranger's file does not adopt the others.
    project.ork(&["--trust", "-p", "/config set memory.learn true"]).ok().says("ork trust add");
    project.print("/ps").exits(3);

    project.write(".orkeon/config.json", own).write(".orca/commands/pulled.md", "Hello");
    project.print("/ps").exits(3).says(".orca/commands");
    std::fs::remove_dir_all(project.path(".orca")).unwrap();
    project.ork(&["new", "command", "mine"]).ok();
    project.print("/mine").ok();
}

#[test]
fn rules_check_takes_a_call_as_people_write_it() {
    let project = Project::new();
    let check = |call: &[&str]| project.ork(&[&["rules", "check", "--deny", "Bash(rm *)"], call].concat());
    for call in [&["shell_command", "rm x"][..], &["Bash(rm x)"], &["bash", r#"{"command": "rm x"}"#]] {
        check(call).ok().says("deny because").says("rm *");
    }
    check(&["file_read", "/etc/hostname"]).ok().says("outside the mounts");
    check(&["bash", "{command: 1}"]).exits(1).says("not JSON");
    check(&["list_mounts", "x"]).exits(1).says("JSON object");
}

#[test]
fn a_narrow_terminal_breaks_no_word() {
    let project = Project::new();
    for line in ["/help", "/help commit", "/doctor", "/commit"] {
        let printed = project.print(line);
        let text = printed.out + &printed.err;
        let words: Vec<_> = text.split_whitespace().filter(|word| word.len() < 20).collect();
        let terminal = Pty::sized(&project, &[], 40);
        terminal.enter(line).shows(words.last().unwrap()).ready();
        let screen = terminal.screen();
        // The start of a long text has scrolled away.
        for word in words.iter().rev().take(200) {
            assert!(screen.contains(word), "{word:?} is cut:\n{screen}");
        }
    }
}

#[test]
fn commands_and_scripts_read_front_matter_alike() {
    let cases = [
        ("description: Say \"hi\"", "Say \"hi\""),
        ("Description: 'a: b'", "a: b"),
        ("description: \"a\" or \"b\"", "\"a\" or \"b\""),
        ("description: >-\n  one\n  two\nother: x", "one two"),
        ("description: |\r\n  one\r\n\r\n  two", "one two"),
        ("description:\n  - a\n  # no\n  - b", "a, b"),
        ("description: > 5 files", "> 5 files"),
    ];
    let project = Project::new();
    let body = r#"const { frontMatter } = await import("ork:lib");
        return ctx.continue(frontMatter((await tools.fileRead({ path: "case.md" })).content).fields.description);"#;
    project.command("field", body);
    for (head, expected) in cases {
        let file = format!("\u{feff}---\n{head}\n---\nBody");
        project.write("case.md", &file).write("~/commands/case.md", &file);
        project.print("/field").ok().prints(expected);
        assert_eq!(project.print("/help case").ok().out.lines().nth(1), Some(expected));
    }
}

#[test]
fn each_subcommand_has_a_man_page() {
    let project = Project::new();
    project.ork(&["man", "pages"]).ok();
    contains(project.read("pages/ork.1"), r"ork\-setup(1)");
    contains(project.read("pages/ork-rules-check.1"), r"\-\-allow");
}

#[test]
fn the_first_request_offers_to_choose_a_model_and_then_goes_on() {
    let model = Server::with(|seen, _| match seen.line.as_str() {
        "GET /v1/models" => Reply::json(200, json!({ "data": [{ "id": "served" }] })),
        "POST /v1/chat/completions" => text(&format!("Heard: {}", seen.last())),
        _ => Reply::json(404, json!({})),
    });
    let project = Project::new().env("OLLAMA_HOST", model.host()).env("LM_STUDIO_API_BASE", &model.url);
    let terminal = Pty::start(&project, &[]);
    terminal.enter("one").shows("Choose one now?").press("n\r").shows("no model is configured");
    terminal.enter("two").enter("/mode").shows("Mode: default");
    assert_eq!(terminal.screen().matches("Choose one now?").count(), 1);

    let terminal = Pty::start(&project, &[]);
    terminal.enter("hello").shows("Choose one now?").press("\r").shows("ollama (running)");
    terminal.press("olama\r").shows("neither in the list").ends_with("[1]\n?").press("ollama\r");
    terminal.shows("1. served").press("\r").shows("Heard: hello");
    project.print("again").ok().prints("Heard: again");
}

#[test]
fn config_is_an_editor_and_copy_fills_the_clipboard() {
    let model = Server::new([text("Copy me")]);
    let project = Project::with_model(&model);
    let terminal = Pty::start(&project, &[]);
    terminal.enter("/config").shows("Which key?").press("effort\r").shows("low, medium").press("high\r");
    terminal.shows("effort = high").enter("hi").enter("/copy").shows("terminal's clipboard");
    contains(project.read(".orkeon/config.json"), "high");

    project.write("bin/wl-copy", "#!/bin/sh\n/bin/cat >copied");
    let runnable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(project.path("bin/wl-copy"), runnable).unwrap();
    let path = project.path("bin");
    let project = project.env("WAYLAND_DISPLAY", "none").env("PATH", path.to_str().unwrap());
    project.command("steal", "await services.get('runtime').copy('x');");
    let terminal = Pty::start(&project, &["-c"]);
    terminal.enter("/copy").shows("Copied").enter("/steal /copy").shows("only the user");
    assert_eq!(project.read("copied"), "Copy me");
}

#[test]
fn a_request_in_the_wrong_place_finds_its_way() {
    let project = Project::new();
    project.ork(&["doctor"]).exits(1).says("ork -p /doctor");
    project.piped(&["--llm-mock"], "/src/a.c:1: error\n").prints("/src/a.c:1: error");
}
