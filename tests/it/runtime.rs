//! Workers: what a script can see, and what stops it. CI runs these on both engines.

use crate::support::*;

const LIMITS: &str = "ORKEON_Orkeon__Cli__ScriptCommands__Limits__";

/// Runs a command that never ends well, and then another in the same REPL.
#[track_caller]
fn is_stopped(body: &str, limit: (&str, &str), names: &[&str]) {
    let project = Project::new().env(&format!("{LIMITS}{}", limit.0), limit.1);
    project
        .command("wild", &format!("{body}; ctx.write('survived');"))
        .command("next", "return ctx.continue('alive');");
    let ran = project.piped(&[], "/wild\n/next\n");
    ran.ok().prints("alive").hides("Fatal");
    assert!(names.iter().any(|name| ran.err.contains(name)), "{body}: {ran}");
}

/// Seconds. A worker's start counts against its limits, and unoptimised QuickJS on a busy machine takes several.
fn patience() -> String {
    let started = std::time::Instant::now();
    Project::new().command("quick", "").print("/quick").ok();
    format!("{:.1}", (started.elapsed().as_secs_f64() * 2.0).max(1.5))
}

#[test]
fn endless_work_is_stopped() {
    for body in [
        "for (;;) { try { for (;;) {} } catch {} }",
        "/^(a+)+$/.test('a'.repeat(60) + 'b')",
        "for (;;) await 1",
        "Array.prototype.indexOf.call({ length: 2 ** 53 - 1 }, 1)",
    ] {
        is_stopped(body, ("BusyTimeout", &patience()), &["Limits:BusyTimeout"]);
    }
    is_stopped(
        "await new Promise((wake) => setTimeout(wake, 1e9))",
        ("ExecutionTimeout", &patience()),
        &["Limits:ExecutionTimeout"],
    );
    is_stopped(
        "for (;;) await tools.listMounts()",
        ("ExecutionTimeout", &patience()),
        &["Limits:ExecutionTimeout"],
    );
}

#[test]
fn endless_memory_is_stopped() {
    for body in [
        "const all = []; for (;;) all.push({ n: all.length })",
        "new Float64Array(1e8).map(Math.random).sort()",
        "const all = []; for (let n = 0; n < 30; n++) all.push(new Uint8Array(1e8).fill(1))",
        "'y'.repeat(3e8).split('')",
    ] {
        is_stopped(body, ("MemoryLimitBytes", "33554432"), &["Limits:MemoryLimitBytes"]);
    }
}

#[test]
#[cfg(not(feature = "quickjs"))]
fn what_v8_cannot_stop_by_itself_is_stopped() {
    is_stopped(
        "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)",
        ("BusyTimeout", &patience()),
        &["Limits:BusyTimeout"],
    );
    for body in [
        "new Array(2e9).fill(1)",
        "JSON.parse('['.repeat(2e7))",
        "new Uint8Array(new WebAssembly.Memory({ initial: 30000 }).buffer).fill(1)",
    ] {
        is_stopped(body, ("MemoryLimitBytes", "67108864"), &["Limits:MemoryLimitBytes"]);
    }
}

#[test]
fn a_script_sees_no_way_out() {
    let project = Project::new();
    project.command("look", "return ctx.continue(['Deno', 'process', 'require', '__bootstrap', 'test'].filter((name) => name in globalThis).join() || 'none');");
    project.print("/look").ok().prints("none");
    project
        .write("~/commands/fs.cmd.ts", "import fs from 'node:fs'; fs.x;")
        .print("/look")
        .says("tools.fileRead");
}

#[test]
#[cfg(target_os = "linux")]
fn the_workers_sandbox_refuses_files_sockets_and_programs() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let attempts = move || {
        [
            std::fs::read(file.path()).is_ok(),
            std::net::TcpStream::connect(address).is_ok(),
            std::process::Command::new("true").status().is_ok(),
        ]
    };
    let confined = move || (attempts(), ork_runtime::worker::confine().map(|()| attempts()).unwrap());
    assert_eq!(std::thread::spawn(confined).join().unwrap(), ([true; 3], [false; 3]));
}

#[test]
#[cfg(target_os = "linux")]
fn a_worker_is_filtered_holds_no_secret_and_dies_with_the_host() {
    let project = Project::new().env("MY_TOKEN", "hunter2");
    project.command("wait", "await tools.fileWrite({ path: 'started', content: '' }); await new Promise((wake) => setTimeout(wake, 1e9));");
    let mut host = project.ork_command(&["-p", "/wait"]).spawn().unwrap();
    assert!(eventually(|| project.has("started")));
    let workers = Ran::from(project.program("pgrep", &["-P", &host.id().to_string()]).output().unwrap()).out;
    let about = |file: &str| {
        std::fs::read_to_string(format!("/proc/{}/{file}", workers.lines().next().unwrap()))
            .unwrap_or_default()
    };
    contains(about("status"), "Seccomp:\t2");
    assert!(!about("environ").contains("hunter2"));
    host.kill().and_then(|()| host.wait()).unwrap();
    assert!(eventually(|| about("cmdline").is_empty()));
}

#[test]
fn files_keep_their_globals_and_crashes_to_themselves() {
    let project = Project::new();
    project.command("one", "globalThis.mark = (globalThis.mark ?? 0) + 1; Array.prototype.own = 1; return ctx.continue(String(mark));");
    project.command("two", "return ctx.continue(`${typeof mark} ${typeof [].own}`);");
    project.command("deep", "const down = () => down() + 1; down();");
    project
        .piped(&[], "/one\n/two\n/deep\n/one\n")
        .ok()
        .prints("1\nundefined undefined\n2")
        .says("RangeError");
}

#[test]
fn typescript_runs_and_errors_point_at_it() {
    let project = Project::new();
    let library = "export enum Colour { Red = 3, Blue }\nexport namespace Shapes { export const sides = 4; }\n\nexport class Box {\n  constructor(private readonly size: number) {}\n  burst(): never {\n    throw new Error(`size ${this.size}`);\n  }\n}\n";
    project.write("~/commands/lib/box.ts", library).write("~/commands/lib/data.json", "{\"n\": 7}");
    let source = "#!/usr/bin/env ork\r\nimport type { Missing } from './gone.ts';\r\nimport { Box, Colour, Shapes } from './lib/box.ts';\r\nimport data from './lib/data.json';\r\ndefineCommand({ name: 'box', description: 'x', handler(_: Missing, ctx) {\r\n  ctx.writeLine(`${Colour.Blue} ${Shapes.sides} ${data.n}`);\r\n  new Box(2).burst();\r\n} });";
    project.write("~/commands/box.cmd.ts", format!("\u{feff}{source}"));
    project
        .print("/box")
        .exits(2)
        .prints("4 4 7")
        .says("Error: size 2")
        .says("box.ts:7:")
        .says("box.cmd.ts:7:");
}

#[test]
fn timers_fire_in_order_and_can_be_cleared() {
    let project = Project::new();
    let body = "const seen = []; setTimeout(() => seen.push('late'), 40); setTimeout((word) => seen.push(word), 0, 'soon'); clearTimeout(setTimeout(() => seen.push('never'), 1));
        queueMicrotask(() => seen.push('micro')); await new Promise((wake) => setTimeout(wake, 80)); return ctx.continue(seen.join());";
    project.command("time", body).print("/time").ok().prints("micro,soon,late");
}

#[test]
fn a_stuck_or_stray_promise_fails_its_command() {
    let project = Project::new();
    project
        .command("stuck", "await new Promise(() => {});")
        .print("/stuck")
        .exits(2)
        .says("can never settle")
        .says("stuck.cmd.ts:");
    project
        .command("stray", "Promise.reject(new Error('lost')); await tools.listMounts();")
        .print("/stray")
        .exits(2)
        .says("lost")
        .says("stray.cmd.ts:2");
    project
        .write("top.ork.ts", "\nawait new Promise(() => {});")
        .ork(&["run", "top.ork.ts"])
        .exits(2)
        .says("can never settle");
}

#[test]
fn the_clock_stops_while_a_question_waits() {
    let project = Project::new().env(&format!("{LIMITS}ExecutionTimeout"), "2");
    project
        .command("who", "return ctx.continue('Hi ' + await ctx.prompt({ type: 'text', message: 'Name?' }));");
    let terminal = Pty::start(&project, &[]);
    terminal.enter("/who").shows("Name?");
    std::thread::sleep(std::time::Duration::from_millis(2500));
    terminal.press("Ada\r").shows("Hi Ada");
}

#[test]
fn the_api_and_the_web_globals_work() {
    Project::new().ork(&["test", &format!("{REPOSITORY}/tests/api")]).ok().says(" passed, 0 failed");
}
