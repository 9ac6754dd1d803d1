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
