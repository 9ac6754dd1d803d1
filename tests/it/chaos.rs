//! Signals at random moments, and several processes at once. `ORK_TEST_SCALE` runs more rounds.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::Write;
use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::confinement::on_each_backend;
use crate::shell::run;
use crate::support::*;

const MODE: &str = "ORKEON_Orkeon__Tools__Shell__Confinement__Mode";
const FREE: [&str; 2] = ["--mode", "bypassPermissions"];
const SIGNALS: [Signal; 4] = [Signal::KILL, Signal::TERM, Signal::HUP, Signal::INT];
/// A child, a grandchild that ignores the polite signal, and a daemon with a child of its own.
const BROOD: &str = "sleep 600 & (trap '' TERM; sleep 600) & (setsid sh -c 'sleep 600 & touch detached; wait' <&- >&- 2>&- &)";

pub fn scale() -> u64 {
    std::env::var("ORK_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

/// Gives the assistant a tool, `relay`, that calls one which it is not offered.
pub fn relay(project: &Project, tool: &str) {
    let fields =
        format!("name: 'relay', description: 'd', access: 'edit', execute: (input) => tools.{tool}(input)");
    project.write("~/commands/relay.cmd.ts", format!("defineTool({{ {fields} }});"));
}

/// The id and command line of each live process that `fits`.
fn processes(fits: impl Fn(&std::path::Path, &str) -> bool) -> Vec<(Pid, String)> {
    let read = |entry: fs::DirEntry| {
        let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let line = fs::read_to_string(entry.path().join("cmdline")).ok()?.replace('\0', " ");
        fits(&entry.path(), &line).then_some((id, line))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(read).collect()
}

pub fn workers(host: &Child) -> Vec<Pid> {
    let is_its =
        |_: &_, line: &str| line.starts_with("ork --worker ") && line.ends_with(&format!(" {} ", host.id()));
    processes(is_its).into_iter().map(|(id, _)| id).collect()
}

fn working_in(project: &Project) -> Vec<(Pid, String)> {
    processes(|process, _| process.join("cwd").read_link().is_ok_and(|folder| folder == project.root))
}

#[track_caller]
fn assert_none_left(project: &Project) {
    if !eventually(|| working_in(project).is_empty()) {
        let left = working_in(project);
        left.iter().for_each(|(id, _)| kill_process(*id, Signal::KILL).unwrap_or(()));
        panic!("left behind: {left:?}");
    }
}

fn on_each_mode(test: impl Fn(Project)) {
    test(Project::new().env(MODE, "None"));
    on_each_backend(test);
}

fn start_command(project: &Project, command: &str) -> Child {
    let line = format!("/debug-tool-call shell_command {}", json!({ "command": command }));
    project.ork_command(&[FREE[0], FREE[1], "-p", &line]).spawn().unwrap()
}

#[test]
fn nothing_outlives_a_command_or_a_killed_host() {
    on_each_mode(|project| {
        run(&project, &format!("{BROOD}; until [ -e detached ]; do sleep 0.01; done; rm detached"));
        assert_none_left(&project);
        let mut host = start_command(&project, &format!("{BROOD}; wait"));
        assert!(eventually(|| project.has("detached")));
        host.kill().and_then(|()| host.wait()).unwrap();
        assert_none_left(&project);
    });
}

#[test]
fn nothing_of_a_server_or_a_hook_outlives_the_host() {
    for signal in [Signal::KILL, Signal::TERM] {
        let project = Project::new();
        let server = format!("{BROOD}; exec python3 -S {REPOSITORY}/tests/mcp/server.py '{{}}'");
        project.settings(json!({
            "MCP": { "Servers": { "srv": { "Command": "sh", "Args": ["-c", server] } } },
            "Hooks": { "PreToolHooks": { "list_mounts": BROOD.replace("detached", "hooked") + "; wait" } },
        }));
        let mut host = project.ork_command(&[]).stdin(Stdio::piped()).spawn().unwrap();
        writeln!(host.stdin.as_ref().unwrap(), "/debug-tool-call list_mounts {{}}").unwrap();
        assert!(eventually(|| project.has("detached") && project.has("hooked")));
        kill_process(Pid::from_child(&host), signal).unwrap();
        host.wait().unwrap();
        assert_none_left(&project);
    }
}

#[test]
fn a_command_is_told_before_it_is_killed() {
    on_each_mode(|project| {
        // The machine may be too busy to run the trap in time, but not at every try.
        assert!(eventually(|| {
            let mut host =
                start_command(&project, "trap ': > tidied; exit' TERM; sleep 600 & : > ready; wait");
            assert!(eventually(|| project.has("ready")));
            host.kill().and_then(|()| host.wait()).unwrap();
            assert_none_left(&project);
            fs::remove_file(project.path("ready")).unwrap();
            project.has("tidied")
        }));
    });
}

#[test]
fn what_the_user_detaches_on_purpose_stays() {
    let project = Project::new();
    let daemon = "touch up; for try in $(seq 6000); do [ -e go ] && break; sleep 0.01; done; touch stayed";
    let line = format!(
        "!sleep 600 & setsid sh -c '{daemon}' >/dev/null 2>&1 & until [ -e up ]; do sleep 0.01; done\n"
    );
    project.piped(&[], &line).ok();
    project.write("go", "");
    assert!(eventually(|| project.has("stayed")));
    assert_none_left(&project);
}

const BIG: usize = 100_000;
const STEPS: usize = 6;

/// One turn that never ends, of all that changes files or starts programs. It is often compacted.
fn restless_model() -> Server {
    Server::with(|seen, earlier| {
        let moved = |from, to| ("relay", json!({ "path": from, "destination": to }));
        let letter = char::from(b'a' + (earlier % 26) as u8);
        match earlier % STEPS {
            _ if seen.tools().is_empty() => text("A summary."),
            _ if seen.last().ends_with("still there?") => text("Yes."),
            0 => call("edit_file", json!({ "path": "text", "old_string": "end", "new_string": "x end" })),
            1 => calls(&[moved("here", "there"), moved("there", "here")]),
            2 => call("shell_command", json!({ "command": format!("{BROOD}; wait"), "action": "start_job" })),
            3 => call("file_write", json!({ "path": "big", "content": letter.to_string().repeat(BIG) })),
            4 => call("shell_command", json!({ "command": BROOD })),
            _ => call("file_read", json!({ "path": "text" })),
        }
    })
}

fn assert_whole(project: &Project) {
    let big = project.read("big");
    assert!(big.len() == BIG && big.bytes().all(|byte| byte == big.as_bytes()[0]));
    assert_eq!(project.read("text").replace("x ", ""), "start end");
    assert!(project.has("here") || project.has("there"));
    for entry in project.root.read_dir().unwrap().flatten() {
        let name = entry.file_name().into_string().unwrap();
        // A finished copy has a random name between two system calls, as no system can do both in one.
        let is_copy = name.len() == 36 && entry.metadata().unwrap().len() > 0;
        assert!(["big", "text", "here", "there", "detached"].contains(&name.as_str()) || is_copy, "{name}");
    }
}

fn kill_at_random(project: Project, random: &mut fastrand::Rng, round: usize) {
    let model = restless_model();
    project.settings(json!({
        "Llm": { "BaseUrl": model.url, "Model": "mock", "ContextWindow": 20_000 },
        "Hooks": { "PostToolHooks": { "edit_file": "sleep 600 >&- 2>&- & sleep 0.01" } },
    }));
    relay(&project, "moveFile");
    project.write("text", "start end").write("here", "moved").write("big", "0".repeat(BIG));
    let (signal, hits_worker) = (SIGNALS[round % 4], round % 8 >= 4 && random.bool());
    let errors = project.outside().join("errors");
    let mut command = project.ork_command(&[FREE[0], FREE[1], "-p", "work"]);
    let host = command.stderr(fs::File::create(&errors).unwrap()).spawn().unwrap();
    let steps = random.usize(1..STEPS * 2);
    assert!(eventually(|| model.seen().len() >= steps));
    let seen = model.seen();
    let failures: Vec<_> = seen
        .iter()
        .flat_map(Seen::results)
        .filter(|said| said.starts_with("ERROR") || said.starts_with("DENIED"))
        .collect();
    let is_compacted = seen.iter().any(|seen| seen.tools().is_empty());
    std::thread::sleep(Duration::from_micros(random.u64(..20_000)));
    let victims = if hits_worker { workers(&host) } else { vec![Pid::from_child(&host)] };
    victims.iter().for_each(|victim| kill_process(*victim, signal).unwrap_or(()));
    let code = match signal {
        _ if hits_worker => 2,
        Signal::KILL => -1,
        _ => 128 + signal.as_raw(),
    };
    let ran = Ran::from(host.wait_with_output().unwrap());
    Ran { err: fs::read_to_string(errors).unwrap(), ..ran }.exits(code);
    assert!(failures.is_empty() && (is_compacted || steps <= STEPS), "{failures:?}");
    assert_none_left(&project);
    assert_whole(&project);

    project.settings(json!({ "Llm": { "BaseUrl": model.url, "Model": "mock" } }));
    let undo = ["-c", "-p", "/undo --yes"];
    let (old, mut undoing) = (project.read("big"), project.ork_command(&undo).spawn().unwrap());
    assert!(eventually(|| project.read("big") != old || undoing.try_wait().unwrap().is_some()));
    undoing.kill().and_then(|()| undoing.wait()).unwrap();
    assert_whole(&project);
    project.ork(&undo).ok().hides("Left ");
    assert_eq!([project.read("text"), project.read("here")], ["start end", "moved"]);
    assert!(project.read("big").starts_with('0') && !project.has("there"));
    project.ork(&["-c", "-p", "still there?"]).ok().prints("Yes.");
    assert!(
        model.seen().iter().any(|seen| seen.last().ends_with("still there?")
            && seen.body["messages"].to_string().contains("work"))
    );
}

#[test]
fn a_turn_that_is_killed_loses_nothing_and_leaves_nothing() {
    let state = std::cell::RefCell::new((fastrand::Rng::with_seed(scale()), 0));
    for _ in 0..2 * scale() {
        on_each_mode(|project| {
            let (random, round) = &mut *state.borrow_mut();
            kill_at_random(project, random, *round);
            *round += 1;
        });
    }
}

#[test]
fn processes_that_share_a_new_project_and_a_session_keep_every_turn() {
    let project = Project::new();
    let mut prompts = Vec::new();
    for round in 0..2 * scale().min(4) {
        let start = |number| {
            prompts.push(format!("prompt {round}.{number}"));
            project.ork_command(&["--llm-mock", "-c", "-p", &prompts[prompts.len() - 1]]).spawn().unwrap()
        };
        for child in (0..4).map(start).collect::<Vec<_>>() {
            Ran::from(child.wait_with_output().unwrap()).ok().hides("database");
        }
    }
    let database = rusqlite::Connection::open(project.database()).unwrap();
    for prompt in prompts {
        const ANSWERED: &str = "
            SELECT count(*) FROM messages one JOIN messages next USING (session)
            WHERE next.position = one.position + 1 AND one.body ->> 'content' = ?1 AND next.body ->> 'content' = ?1";
        assert!(database.query_row(ANSWERED, [&prompt], |row| row.get::<_, i64>(0)).unwrap() > 0, "{prompt}");
    }
}
