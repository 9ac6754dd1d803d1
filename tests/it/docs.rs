//! Runs what the manual shows. Each page is followed from top to bottom, in a repository of its own
//! and with a model that says "OK". What is done with a block depends on its fence:
//!
//! - `ts` must pass `ork check` and `ork test`. A first line `// .orkeon/PATH` says where it is saved.
//! - `json` and `jsonc` must load as settings, with no warning.
//! - `sh` must succeed in bash, and print each `# → text` that it holds.
//! - `sh no-run` is for what needs the user's machine or never ends. Its `ork` lines are only parsed,
//!   as are those of a block that builds ork.
//! - `text` that starts with `ork> LINE` must be that line's output.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::support::*;

fn pages() -> Vec<PathBuf> {
    let docs = std::fs::read_dir(format!("{REPOSITORY}/docs")).unwrap().map(|file| file.unwrap().path());
    let others =
        ["README.md", "commands/lib/write-ork-command.md"].map(|page| Path::new(REPOSITORY).join(page));
    docs.chain(others).filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// Each with what follows its opening fence.
fn blocks(page: &str) -> Vec<(String, String)> {
    let mut events = Parser::new(page);
    let mut blocks = Vec::new();
    while let Some(event) = events.next() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(fence))) = event {
            let pieces = events.by_ref().map_while(|event| match event {
                Event::Text(text) => Some(text.to_string()),
                _ => None,
            });
            blocks.push((fence.to_string(), pieces.collect()));
        }
    }
    blocks
}

fn readers_project(model: &Server) -> Project {
    let ork = binary();
    let ork = Path::new(&ork).parent().unwrap().display();
    let path = format!("{ork}:{REPOSITORY}/node_modules/.bin:{}", std::env::var("PATH").unwrap());
    let project = Project::with_model(model).env("PATH", &path);
    project.write("src/main.rs", "\n".repeat(11) + "// TODO: handle EINTR\n").commit_all();
    // This trusts the folder, and writes the types.
    project.ork(&["new", "command", "first"]).ok();
    project
}

fn run_shell(project: &Project, script: &str) {
    let mut bash =
        project.program("bash", &["-eo", "pipefail", "-c", &format!("exec >../printed 2>&1\n{script}")]);
    let mut child = bash.process_group(0).spawn().unwrap();
    let has_ended = eventually(|| child.try_wait().unwrap().is_some());
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    let succeeded = child.wait().unwrap().success();
    let printed = project.read("../printed");
    assert!(has_ended, "this does not end, so fence it as `sh no-run`:\n{script}");
    assert!(succeeded, "this failed:\n{script}\n{printed}");
    for (_, expected) in script.lines().filter_map(|line| line.split_once("# → ")) {
        contains(&printed, expected);
    }
}

/// `--help` comes last, so a wrong subcommand, flag or value before it is still an error.
fn parse_shell(project: &Project, script: &str) {
    Ran::from(project.program("bash", &["-n", "-c", script]).output().unwrap()).ok();
    for line in script.replace("\\\n", " ").lines().filter_map(|line| line.strip_prefix("ork ")) {
        let words = shlex::split(line).unwrap();
        let own = words
            .iter()
            .map(String::as_str)
            .take_while(|word| *word != "--" && !word.starts_with(['|', '&', '>', '<', ';']));
        project.ork(&own.chain(["--help"]).collect::<Vec<_>>()).ok();
    }
}

fn builds_ork(script: &str) -> bool {
    script
        .lines()
        .any(|line| ["./x ", "cargo ", ".ci/", "benches/"].iter().any(|start| line.starts_with(start)))
}

#[test]
fn the_snippets_work() {
    let model = Server::with(|_: &Seen, _| text("OK"));
    let mut seen = Vec::new();
    for path in pages() {
        println!("{}", path.display());
        let blocks = blocks(&std::fs::read_to_string(&path).unwrap());
        let project = readers_project(&model);
        for (place, (fence, body)) in blocks.iter().enumerate() {
            let (first, rest) = body.split_once('\n').unwrap_or((body, ""));
            match fence.as_str() {
                "ts" => {
                    let named = first.strip_prefix("// ").filter(|name| name.starts_with(".orkeon/"));
                    project.write(named.unwrap_or(&format!(".orkeon/snippet{place}.ts")), body);
                }
                "json" | "jsonc" => {
                    let loaded = Project::new().write("~/appsettings.json", body).print("/ps");
                    assert_eq!(loaded.ok().err, "");
                }
                "sh" if !builds_ork(body) => run_shell(&project, body),
                "sh" | "sh no-run" => parse_shell(&project, body),
                "text" if first.starts_with("ork> ") => {
                    project.print(&first["ork> ".len()..]).ok().prints(rest.trim_end());
                }
                "bash" | "shell" | "console" | "typescript" => panic!("fence it as `sh` or `ts`:\n{body}"),
                _ => continue,
            }
            seen.push(fence.clone());
        }
        if blocks.iter().any(|(fence, _)| fence == "ts") {
            project.ork(&["check"]).ok().hides("not installed");
            project.ork(&["test"]).ok();
        }
    }
    for fence in ["ts", "json", "sh", "sh no-run", "text"] {
        assert!(seen.iter().any(|seen| seen == fence), "no `{fence}` block was found");
    }
}

#[test]
fn the_subcommands_and_files_that_the_text_names_exist() {
    let help = Project::new().ork(&["--help"]).out;
    for path in pages() {
        for event in Parser::new(&std::fs::read_to_string(&path).unwrap()) {
            match event {
                Event::Code(code) => {
                    let word = code.strip_prefix("ork ").and_then(|rest| rest.split(' ').next());
                    if let Some(word) =
                        word.filter(|word| word.starts_with(|first: char| first.is_lowercase()))
                    {
                        assert!(help.contains(&format!("\n  {word} ")), "{}: `{code}`", path.display());
                    }
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. })
                    if !dest_url.contains(':') =>
                {
                    let file = path.parent().unwrap().join(dest_url.split('#').next().unwrap());
                    assert!(file.exists(), "{}: {dest_url}", path.display());
                }
                _ => {}
            }
        }
    }
}
