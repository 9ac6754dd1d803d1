//! Finding and reading the settings, and `ork setup`.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

fn named(model: &str) -> String {
    json!({ "Llm": { "Provider": "ollama", "Model": model } }).to_string()
}

#[test]
fn the_nearest_source_wins() {
    let project = Project::new();
    let config = project.home.join(".config");
    project
        .write(config.join("Orkeon/appsettings.json").to_str().unwrap(), named("orkeon"))
        .print("/model")
        .prints("Model: orkeon");
    project
        .write(config.join("orkeon-code/appsettings.json").to_str().unwrap(), named("old"))
        .print("/model")
        .prints("Model: old")
        .says("old place");
    project
        .write("~/appsettings.json", named("home"))
        .write("a.json", named("variable"))
        .write("b.json", named("flag"))
        .print("/model")
        .prints("Model: home");
    let project = project.env("ORKEON_CODE_SETTINGS", "a.json");
    project.print("/model").prints("Model: variable");
    project.ork(&["--settings", "b.json", "-p", "/model"]).prints("Model: flag");
    project.env("ORKEON_llm__MODEL", "override").print("/model").prints("Model: override");
}

#[test]
fn a_file_as_people_save_it_loads_like_a_clean_one() {
    let project = Project::new();
    project.write("~/appsettings.json", "\u{feff}// mine\r\n{\r\n  \"LLM\": { /* here */ \"provider\": \"Ollama\", \"mOdel\": \"m\", \"MaxTokens\": \"5\", },\r\n\r\n}\r\n");
    assert_eq!(project.print("/model").ok().prints("Model: m").err, "");
    project.write("~/appsettings.json", include_str!("../cases/orkeon-settings.json"));
    assert_eq!(project.print("/model").ok().prints("Model: deepseek-v4-flash").err, "");
}

#[test]
fn a_mistake_is_named_with_its_place() {
    let project = Project::new();
    for (text, parts) in [
        (
            "{\n \"Llm\": {\n  \"Temperature\": \"hot\" } }",
            &["appsettings.json:3", "Llm:Temperature", "a number"][..],
        ),
        (
            "{ \"Orkeon\": { \"Scripting\": { \"Limits\": { \"ExecutionTimeout\": \"soon\" } } } }",
            &["ExecutionTimeout", "00:05:00"],
        ),
        ("{\n\n \"Llm\": { \"Model\": }", &["appsettings.json:3"]),
        ("{ \"Llm\": { \"Model\": \"a\", \"model\": \"b\" } }", &["twice"]),
        ("{ \"Llm\": { \"Fallback\": [\"gone\"] } }", &["gone"]),
    ] {
        let ran = project.write("~/appsettings.json", text).print("/help");
        parts.iter().for_each(|part| contains(&ran.exits(1).err, part));
    }
    project.settings(json!({ "Llm": { "Modle": "a" } })).print("/ps").ok().says("did you mean Model?");
}

#[test]
fn setup_proves_the_model_and_writes_no_key() {
    let server = Server::with(|seen, _| match seen.headers.get("authorization").map(String::as_str) {
        Some("Bearer sk-right") if seen.line.starts_with("GET") => {
            Reply::json(200, json!({ "data": [{ "id": "served" }] }))
        }
        Some("Bearer sk-right") => text("OK"),
        _ => Reply::json(401, json!({ "error": { "message": "bad key" } })),
    });
    let project = Project::new().env("RIGHT", "sk-right").env("WRONG", "sk-wrong");
    let setup = |more: &[&str]| {
        project.ork(&[&["setup", "--base-url", &format!("{}/v1", server.url)], more].concat())
    };
    setup(&["--key-env", "WRONG", "--model", "m"]).exits(1).says("bad key");
    setup(&["--key-env", "sk-right"]).exits(1).says("not the key");
    assert!(!project.has("~/appsettings.json"));
    setup(&["--key-env", "RIGHT"]).ok().says("served answers");
    assert_eq!(project.path("~/appsettings.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!project.read("~/appsettings.json").contains("sk-right"));
    project.print("hi").ok().prints("OK");
    setup(&["--key-env", "RIGHT"]).exits(1).says("--force");
    let mut terminal = Pty::start(&project, &["setup", "--base-url", &server.url, "--key-env", "RIGHT"]);
    terminal.shows("Replace it?").press("y\r").shows("1. served").press("\r").shows("Wrote");
    terminal.exits(0);
}

#[test]
fn setup_imports_openorca() {
    let server = Server::new([text("OK")]);
    let project = Project::new();
    let permissions = json!({ "allowPatterns": ["Bash(git *)"], "denyPatterns": ["write_file(.env*)"], "disabledTools": ["git_push", "think"], "autoApproveAll": true });
    let config = json!({ "lmStudio": { "baseUrl": server.url, "model": "m", "apiKey": "sk-theirs" }, "context": { "contextWindowSize": 8192 }, "permissions": permissions, "hooks": { "preToolHooks": { "bash": "true" } } });
    project
        .write("config.json", config.to_string())
        .ork(&["setup", "--import", "config.json"])
        .ok()
        .says("not copied")
        .says("think was left out")
        .says("autoApproveAll");
    assert!(!project.read("~/appsettings.json").contains("sk-theirs"));
    project
        .piped(&[], "/permissions\n/context\n/hooks\n")
        .says("allow Bash(git *)\ndeny git_push\ndeny write_file(.env*)")
        .says("of 8192 tokens")
        .says("bash  true");
}

#[test]
fn a_file_past_the_limits_is_refused_and_one_within_them_loads() {
    let project = Project::new();
    let refused = |text: &[u8], why: &str| {
        let ran = project.write("~/appsettings.json", text).print("/ps");
        assert!(ran.exits(1).says(why).err.len() < 500);
    };
    refused("{\"a\":".repeat(100_000).as_bytes(), "nesting");
    refused(" ".repeat(3 << 20).as_bytes(), "larger than 2 MiB");
    refused(b"{\n\"orkeonCode\": { \"paths.deny\": \"priv\xe9\" } }", ":2: this is not UTF-8");
    refused(json!({ "Llm": { "Temperature": "x".repeat(100_000) } }).to_string().as_bytes(), "a number");
    refused(br#"{ "Llm": { "Temperature": "NaN" } }"#, "a number");
    let many: serde_json::Map<_, _> = (0..50_000).map(|n| (format!("k{n}"), json!({}))).collect();
    project.settings(json!({ "Llm": { "Prices": many, "ContextWindow": 8192.0 } })).print("/ps").ok();
    assert_eq!(project.settings(json!(many)).print("/ps").ok().says("49980 more").err.lines().count(), 21);
    // It is no declaration, so nobody has trusted it.
    std::fs::create_dir(project.path(".orkeon")).unwrap();
    std::os::unix::fs::symlink("/dev/zero", project.path(".orkeon/config.json")).unwrap();
    project.print("/ps").ok();
    project.env("ORKEON_CODE_SESSIONS_KEEP", "0").print("/ps").exits(1).says("ORKEON_CODE_SESSIONS_KEEP");
}

#[test]
fn the_keys_of_a_map_keep_their_case_and_their_underscore() {
    let project = Project::new();
    let env = json!({ "_JAVA_OPTIONS": "a", "my_proxy": "b", "MY_PROXY": "c", "_note": "d" });
    let server = json!({ "Command": "sh", "Args": ["-c", "echo $_JAVA_OPTIONS$my_proxy$MY_PROXY$_note >seen"], "Env": env });
    project
        .settings(json!({ "_NOTE": 1, "MCP": { "Servers": { "s": server } } }))
        .ork(&["mcp", "list"])
        .hides("_NOTE");
    assert_eq!(project.read("seen"), "abc\n");
}

#[test]
fn a_key_is_edited_however_the_file_spells_it() {
    let project = Project::new();
    project.settings(json!({ "Orkeon:Security": { "permissionGate:Deny": ["grep"] } }));
    project.print("/permissions add deny glob --save").ok();
    project.print("/permissions remove grep").ok();
    project.print("/permissions").prints("Mode: default\ndeny glob");

    project.write(".orkeon/config.json", r#"{ "answer": { "language": "Latin" } }"#).ork(&["trust", "add"]);
    project.print("/config unset answer.language").ok();
    project.print("/config get answer.language").says("not set");
    project.write(".orkeon/config.json", r#"{ "paths.deny": ["a"], "paths.deny": ["b"] }"#);
    project.print("/ps").exits(1).says("paths.deny is given twice");
}

#[test]
fn a_project_only_narrows_the_extra_tools_that_the_user_names() {
    let project = Project::new();
    project.settings(json!({ "orkeonCode": { "tools.extra": "a:read, b" } }));
    for (given, left) in [("a:read,c", "a:read"), ("b:read", "b"), ("*", "a,b"), ("B", "B")] {
        let ran = project.print(&format!("/config set tools.extra {given}"));
        assert_eq!(ran.out.lines().next().unwrap(), format!("tools.extra = {left}"));
        assert_eq!(project.print("/doctor").out.contains("FAIL  project file"), given != left);
    }
}

#[test]
fn setup_changes_the_file_in_use_and_names_a_missing_key() {
    let project = Project::new();
    let old = project.home.join(".config/Orkeon/appsettings.json");
    project.write(old.to_str().unwrap(), r#"{ "Orkeon:Security:PermissionGate:Deny": ["grep"] }"#);
    project
        .ork(&["setup", "--provider", "zai", "--model", "m", "--no-check"])
        .ok()
        .says("export ZAI_API_KEY=");
    project.piped(&[], "/model\n/permissions\n").says("Model: m").says("deny grep");
}

#[test]
fn an_import_brings_the_tunings_commands_and_notes_too() {
    let model =
        Server::with(|seen, earlier| match seen.body.to_string().contains("Only your final answer") {
            true => call("glob", json!({ "pattern": format!("{earlier}") })),
            false if seen.results().is_empty() => {
                call("explore", json!({ "agent": "explore", "task": "look" }))
            }
            false => text("Done."),
        });
    let project = Project::new();
    let import = |config: Value| {
        project.write("orca/config.json", config.to_string()).ork(&[
            "setup",
            "--import",
            "orca/config.json",
            "--no-check",
        ])
    };
    import(json!({ "permissions": { "denyPatterns": "Bash(rm *)" } }))
        .exits(1)
        .says("DenyPatterns: expected a list");
    project.write("orca/commands/greet.md", "Greet {{ARGS}}").write("orca/memory/a.md", "Likes tea");
    import(json!({
        "lmStudio": { "baseUrl": model.url, "model": "m" },
        "permissions": { "autoApproveModerate": true, "denyPaterns": [] },
        "context": { "autoCompactThreshold": 0.8 },
        "session": { "maxSessions": 1 },
        "agent": { "maxIterations": 2 },
    }))
    .ok()
    .says("did you mean DenyPatterns?");
    project.piped(&[], "/btw first\n/rename Precious\n/clear\n/btw older\n").ok();
    project.print("/greet Ada").ok().prints("Done.");
    assert!(model.seen().len() <= 5, "the sub-agent went on");
    ["Greet Ada", "Likes tea"].iter().for_each(|part| contains(&model.seen()[0].body, part));
    project
        .piped(&[], "/mode\n/config\n/resume\n")
        .says("Mode: acceptEdits")
        .says("80%")
        .says("Precious")
        .hides("older");
}

#[test]
fn the_model_is_told_what_the_start_script_printed() {
    let model = Server::new([text("OK")]);
    let project = Project::with_model(&model).env("Orkeon__Cli__Session__StartScript", "a.ork.ts");
    project
        .write("~/a.ork.ts", "console.log('from the variable')")
        .write("~/b.ork.ts", "console.log('from the file')");
    project.piped(&[], "hi\n").says("from the variable");
    contains(model.last().body, "from the variable");
    project
        .settings(json!({ "Orkeon:Cli:Session:StartScript": "b.ork.ts" }))
        .piped(&[], "")
        .says("from the file");
    let label = std::fs::read_to_string(project.database().with_file_name("project.json")).unwrap();
    contains(label, project.root.to_str().unwrap());
}

#[test]
fn an_import_keeps_what_the_user_has_set() {
    let project = Project::new();
    project.settings(json!({
        "_TODO": "a comment",
        "Llm": { "Profiles": { "_DOC": "another" } },
        "orkeonCode": { "permissions.fallback": "plan" },
        "Orkeon": { "Security": { "PermissionGate": { "Deny": { "0": "Bash(rm *)" } } } },
    }));
    let permissions = json!({ "autoApproveModerate": true, "denyPatterns": ["Bash(mv *)", "Bash(rm *)"] });
    let config = json!({ "lmStudio": { "baseUrl": "http://127.0.0.1:1/v1", "model": "m" }, "permissions": permissions });
    project.write("orca.json", config.to_string());
    project
        .ork(&["setup", "--import", "orca.json", "--no-check"])
        .ok()
        .says("permissions.fallback was not imported");
    contains(project.read("~/appsettings.json"), r#""permissions.fallback":"plan""#);
    assert_eq!(project.read("~/appsettings.json").matches("Bash(rm *)").count(), 1);
    project.print("/permissions").ok().says("Bash(rm *)").says("Bash(mv *)");
    project.print("/permissions remove Bash(rm *)").ok();
    project.print("/permissions").ok().hides("Bash(rm *)").says("Bash(mv *)");
}
