//! Running out of room and of descriptors, by limits that are moved while ork runs.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use crate::support::*;

/// An ork on pipes, with both its streams in one.
struct Piped(Child, BufReader<ChildStdout>);

impl Piped {
    fn spawn(project: &Project, flags: &str) -> Self {
        let line = format!("trap '' XFSZ; exec {} {flags} 2>&1", binary());
        let mut child = project.program("sh", &["-c", &line]).stdin(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    fn start(project: &Project, flags: &str) -> Self {
        let mut repl = Self::spawn(project.command("mark", "return ctx.continue('[mark]');"), flags);
        repl.enter("");
        repl
    }

    fn enter(&mut self, line: &str) -> String {
        writeln!(self.0.stdin.as_ref().unwrap(), "{line}\n/mark").unwrap();
        self.until(|line| line.ends_with("[mark]"))
    }

    fn until(&mut self, is_last: impl Fn(&str) -> bool) -> String {
        let lines = (&mut self.1).lines().map(Result::unwrap).take_while(|line| !is_last(line));
        lines.collect::<Vec<_>>().join("\n")
    }

    fn limit(&self, resource: Resource, current: Option<u64>) {
        let maximum = getrlimit(resource).maximum;
        prlimit(Some(Pid::from_child(&self.0)), resource, Rlimit { current: current.or(maximum), maximum })
            .unwrap();
    }

    fn end(mut self) {
        assert!(self.0.wait().unwrap().success());
    }
}

#[test]
fn what_a_full_disk_refused_is_saved_once_there_is_room() {
    for is_open in [false, true] {
        let model = Server::new([text("ok")]);
        let project = Project::with_model(&model);
        let mut repl = Piped::start(&project, "");
        let mut expected = if is_open { vec!["early", "ok"] } else { vec![] };
        if is_open {
            repl.enter("early");
        }
        repl.limit(Resource::Fsize, Some(0));
        contains(repl.enter("lean\n/resume"), "File too large");
        repl.limit(Resource::Fsize, None);
        repl.enter("late");
        repl.end();
        project.ork(&["-c", "-p", "next"]).ok();
        expected.extend(["lean", "ok", "late", "ok", "next"]);
        let sent = model.last().body["messages"].take();
        assert_eq!(
            sent.as_array().unwrap()[1..].iter().map(|each| &each["content"]).collect::<Vec<_>>(),
            expected
        );
    }
}

#[test]
fn a_model_can_run_the_command_that_frees_the_disk() {
    let model = Server::new([call("shell_command", json!({ "command": "rm large" })), text("ok")]);
    let project = Project::with_model(&model).env("ORKEON_Orkeon__Tools__Shell__Confinement__Mode", "None");
    let mut repl = Piped::start(project.write("large", ""), "--mode bypassPermissions");
    repl.limit(Resource::Fsize, Some(0));
    repl.enter("go");
    repl.end();
    assert!(!project.has("large"));
}

#[test]
fn a_change_that_failed_does_not_spoil_the_undo() {
    let write = |content| call("file_write", json!({ "path": "f", "content": content }));
    let fails = call("relay", json!({ "path": "large", "destination": "f", "overwrite": true }));
    for last in [text("ok"), write("third")] {
        let model = Server::new([write("second"), fails.clone(), last, text("ok")]);
        let project = Project::with_model(&model);
        crate::chaos::relay(&project, "copyFile");
        project.write("f", "first").write("large", vec![0; 3 << 20]);
        let mut repl = Piped::start(&project, "--mode acceptEdits");
        repl.limit(Resource::Fsize, Some(2 << 20));
        contains(repl.enter("go"), "File too large");
        repl.end();
        project.ork(&["-c", "-p", "/undo --yes"]).ok();
        assert_eq!(project.read("f"), "first");
    }
}

#[test]
fn a_copy_that_does_not_fit_leaves_no_part() {
    let project = Project::new();
    project.write("from/a", "a").write("from/large", vec![0; 3 << 20]).write("from/z", "z");
    let mut repl = Piped::start(&project, "");
    let copy = r#"/debug-tool-call copy_file {"path": "from", "destination": "to"}"#;
    repl.limit(Resource::Fsize, Some(2 << 20));
    contains(repl.enter(copy), "File too large");
    assert!(!project.has("to"));
    repl.limit(Resource::Fsize, None);
    repl.enter(copy);
    repl.end();
    assert_eq!(project.read("to/z"), "z");
}

#[test]
fn a_folder_moves_to_another_file_system() {
    let (project, other) = (Project::new(), tempfile::tempdir_in("/dev/shm").unwrap());
    project.write("from/inner/a", "text");
    std::os::unix::fs::symlink("inner/a", project.path("from/link")).unwrap();
    let mount = format!("{}:/other:rw", other.path().display());
    project
        .tool(&["--mount", &mount], "move_file", json!({ "path": "from", "destination": "/other/to" }))
        .ok();
    let link = other.path().join("to/link");
    assert!(link.is_symlink() && fs::read(link).unwrap() == b"text" && !project.has("from"));
}

#[test]
fn an_edit_keeps_a_files_attributes() {
    let project = Project::new();
    let file = project.write("f", "old").path("f");
    let Ok(()) = rustix::fs::setxattr(&file, "user.tag", b"red", rustix::fs::XattrFlags::empty()) else {
        return;
    };
    project.tool(&[], "file_write", json!({ "path": "f", "content": "new" })).ok();
    assert_eq!(rustix::fs::getxattr(&file, "user.tag", &mut [0u8; 8][..]), Ok(3));
}

#[test]
fn commands_work_again_after_descriptors_ran_out() {
    crate::confinement::on_each_backend(|project| {
        project.commit_all();
        let config = project.read(".git/config");
        let mut repl = Piped::start(&project, "--mode bypassPermissions");
        let command = r#"/debug-tool-call shell_command {"command": "echo $((6 * 7))x"}"#;
        repl.enter("/debug-tool-call list_mounts {}");
        let mut limit = 3;
        loop {
            repl.limit(Resource::Nofile, Some(limit));
            let said = repl.enter(command);
            if said.contains("42x") {
                break;
            }
            contains(said, "Too many open files");
            limit += 1;
        }
        assert_eq!(project.read(".git/config"), config);
        repl.limit(Resource::Nofile, None);
        contains(repl.enter(command), "42x");
        repl.end();
    });
}

#[test]
fn a_search_that_lacks_descriptors_does_not_pass_for_one_that_found_nothing() {
    let project = Project::new();
    let mut repl = Piped::start(project.write("inner/needle.txt", "needle"), "");
    repl.enter("/debug-tool-call list_mounts {}");
    for call in [
        r#"grep {"pattern": "ne+"}"#,
        r#"glob {"pattern": "**/*.txt"}"#,
        r#"directory_read {"path": "inner"}"#,
    ] {
        repl.limit(Resource::Nofile, Some(3));
        contains(repl.enter(&format!("/debug-tool-call {call}")), "Too many open files");
        repl.limit(Resource::Nofile, None);
        contains(repl.enter(&format!("/debug-tool-call {call}")), "needle.txt");
    }
    repl.end();
}

#[test]
fn a_served_run_goes_on_once_there_is_room() {
    let project = Project::new();
    let wait = "await tools.fileWrite({ path: 'begun', content: '' });
        while (!(await tools.fileRead({ path: 'go' }).catch(() => false))) await new Promise((wake) => setTimeout(wake, 5));
        export default 'finished';";
    let mut server = Piped::spawn(project.crew("slow", wait), "serve --stdio --crew slow");
    let client = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
    for message in [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": { "name": "slow", "arguments": {} } }),
    ] {
        writeln!(server.0.stdin.as_ref().unwrap(), "{message}").unwrap();
    }
    assert!(eventually(|| project.has("begun")));
    server.limit(Resource::Fsize, Some(0));
    server.until(|line| line.contains("the run ") && line.contains("File too large"));
    server.limit(Resource::Fsize, None);
    project.write("go", "now");
    assert!(eventually(|| project.ork(&["runs"]).out.contains("done")));
    server.until(|line| line.contains("finished"));
    server.end();
}

#[test]
fn the_disk_has_the_journal_before_a_command_and_the_content_before_a_rename() {
    let project = Project::new().env("ORKEON_Orkeon__Tools__Shell__Confinement__Mode", "None");
    project.write("f", "old").write(
        "a.ork.ts",
        "await tools.fileWrite({ path: 'f', content: 'new' }); await tools.shellCommand({ command: ': > made' });",
    );
    let flags = ["-fy", "-e", "trace=/sync$|^rename|^execve", "-e", "signal=none", "-qq"];
    let args = [&flags[..], &[&binary(), "run", "a.ork.ts", "--mode", "bypassPermissions"]]
        .map(|part| part.iter().map(|arg| arg.to_string()).collect::<Vec<_>>());
    let Ok(traced) = project.program("strace", &[]).args(args.concat()).output() else { return };
    let traced = Ran::from(traced);
    let after = |from: usize, parts: [&str; 2]| {
        let mut lines = traced.ok().err.lines().enumerate().skip(from);
        lines
            .find(|(_, line)| parts.iter().all(|part| line.contains(part)))
            .unwrap_or_else(|| panic!("{parts:?}: {traced}"))
            .0
    };
    let renamed = after(after(0, ["sync(", "/project/"]), ["rename", "\"f\""]);
    after(after(renamed, ["sync(", "ork.db-wal"]), ["execve", ": > made"]);
}
