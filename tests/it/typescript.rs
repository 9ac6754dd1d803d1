//! The tests that are written in TypeScript, and the files that are generated from Rust.

use crate::support::*;

#[test]
fn the_built_in_commands_pass_their_tests() {
    let folder = format!("{REPOSITORY}/tests/builtins");
    Project::new().ork(&["test", &folder]).ok();
    let tests: String = std::fs::read_dir(folder)
        .unwrap()
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    for command in catalog() {
        contains(&tests, &format!("\"/{}", command["name"].as_str().unwrap()));
    }
}

#[test]
fn the_examples_pass_their_tests() {
    Project::new().ork(&["test", &format!("{REPOSITORY}/examples")]).ok();
}

fn catalog() -> Vec<Value> {
    let all = Project::new().crew("list", "services.get('commands').catalog()").ork(&["run", "list"]).json();
    all["result"].as_array().unwrap().clone()
}

fn command_list() -> String {
    let mut commands = catalog();
    commands.sort_by_key(|command| command["group"].to_string());
    let mut page = String::from(
        "# Built-in commands\n\n<!-- Generated. To renew it, run the tests with ORK_BLESS=1. -->\n\n`/help NAME` shows a command's arguments.\n",
    );
    for group in commands.chunk_by(|a, b| a["group"] == b["group"]) {
        page += &format!(
            "\n## {}\n\n| Command | Also | What it does |\n|---|---|---|\n",
            group[0]["group"].as_str().unwrap()
        );
        for command in group {
            let [name, usage, description] = ["name", "usage", "description"]
                .map(|key| command[key].as_str().unwrap().replace('|', "\\|"));
            let aliases: Vec<_> = command["aliases"]
                .as_array()
                .unwrap()
                .iter()
                .map(|alias| format!("`/{}`", alias.as_str().unwrap()))
                .collect();
            page += &format!(
                "| `{}` | {} | {description} |\n",
                format!("/{name} {usage}").trim(),
                aliases.join(" ")
            );
        }
    }
    page
}

#[test]
fn generated_files_are_current() {
    let files = [
        ("types/tools.d.ts", ork::tools::declarations::typescript()),
        ("docs/settings.schema.json", format!("{:#}\n", ork::settings::json_schema())),
        ("docs/commands.md", command_list()),
    ];
    for (path, text) in files {
        let path = format!("{REPOSITORY}/{path}");
        if std::env::var("ORK_BLESS").is_ok() {
            std::fs::write(&path, &text).unwrap();
        }
        assert!(
            std::fs::read_to_string(&path).is_ok_and(|saved| saved == text),
            "{path} is out of date; run the tests with ORK_BLESS=1"
        );
    }
}
