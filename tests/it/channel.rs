//! The host against a worker that has gone wrong. The test stops a real worker, and speaks on its socket.
#![cfg(target_os = "linux")]

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use fastrand::Rng;
use ork_runtime::{Frame, FrameKind as Kind};
use rustix::process::{PidfdFlags, PidfdGetfdFlags, Signal, kill_process, pidfd_getfd, pidfd_open};

use crate::chaos::{scale, workers};
use crate::support::*;

const MEMORY_LIMIT: u64 = 32 << 20;

struct Impostor {
    project: Project,
    host: Child,
    socket: UnixStream,
    caller: u32,
    last_id: u32,
}

impl Impostor {
    /// In a journaled run, or in a command.
    fn start(is_run: bool) -> Self {
        let mut project = Project::new();
        for section in ["Scripting", "Cli__ScriptCommands"] {
            project = project
                .env(
                    &format!("ORKEON_Orkeon__{section}__Limits__MemoryLimitBytes"),
                    &MEMORY_LIMIT.to_string(),
                )
                .env(&format!("ORKEON_Orkeon__{section}__Limits__BusyTimeout"), "1h");
        }
        let wait = "const waited = new Promise((wake) => setTimeout(wake, 1e9)); tools.fileWrite({ path: 'started', content: '' }); await waited;";
        project
            .command("wait", wait)
            .crew("wait", wait)
            .crew("quick", "1")
            .write("f.txt", "one\ntwo\n")
            .print("/version");
        let way_in = if is_run { ["run", "wait"] } else { ["-p", "/wait"] };
        let errors = std::fs::File::create(project.outside().join("errors")).unwrap();
        let mut command =
            project.ork_command(&[&["--llm-mock", "--deny", "shell_command"][..], &way_in].concat());
        let host = command.stdout(Stdio::null()).stderr(errors).spawn().unwrap();
        assert!(eventually(|| project.has("started")));
        let [worker] = workers(&host)[..] else { panic!("not one worker") };
        kill_process(worker, Signal::STOP).unwrap();
        let stat = format!("/proc/{}/stat", worker.as_raw_pid());
        assert!(eventually(|| std::fs::read_to_string(&stat).unwrap().contains(") T ")));
        let process = pidfd_open(worker, PidfdFlags::empty()).unwrap();
        let socket = UnixStream::from(pidfd_getfd(process, 0, PidfdGetfdFlags::empty()).unwrap());
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut impostor = Self { project, host, socket, caller: 0, last_id: 1000 };
        // Of the callers that it may name, the latest is the script's own.
        for caller in (0..30).rev() {
            impostor.caller = caller;
            if impostor.call("crews.list", "{}").is_some_and(|answer| answer.kind == Kind::Resolve) {
                return impostor;
            }
        }
        panic!("no caller was let in: {}", impostor.errors())
    }

    fn encode(&mut self, kind: Kind, method: &str, body: &str) -> Vec<u8> {
        self.last_id += 1;
        let mut bytes = Vec::new();
        Frame { kind, id: self.last_id, caller: self.caller, method: method.into(), body: body.into() }
            .encode(&mut bytes);
        bytes
    }

    /// `None` once the host has hung up.
    fn call(&mut self, method: &str, body: &str) -> Option<Frame> {
        let bytes = self.encode(Kind::Call, method, body);
        self.socket.write_all(&bytes).ok()?;
        loop {
            let mut header = [0; 14];
            self.socket.read_exact(&mut header).ok()?;
            let mut rest = vec![0; Frame::rest_len(&header)];
            self.socket.read_exact(&mut rest).ok()?;
            let frame = Frame::decode(&header, rest).unwrap();
            match frame.kind {
                Kind::Resolve | Kind::Reject if frame.id == self.last_id => return Some(frame),
                Kind::Invoke => {
                    let mut bytes = Vec::new();
                    Frame::new(Kind::Resolve, frame.id, "null".into()).encode(&mut bytes);
                    self.socket.write_all(&bytes).ok()?;
                }
                _ => {}
            }
        }
    }

    fn errors(&self) -> String {
        let all = std::fs::read_to_string(self.project.outside().join("errors")).unwrap();
        all[all.floor_char_boundary(all.len().saturating_sub(1000))..].into()
    }

    #[track_caller]
    fn assert_dropped(mut self, why: &str) {
        assert!(eventually(|| self.host.try_wait().unwrap().is_some()), "{why}: the host goes on");
        assert_eq!(self.host.wait().unwrap().code(), Some(2), "{}", self.errors());
        contains(self.errors(), why);
    }
}

impl Drop for Impostor {
    fn drop(&mut self) {
        drop(self.host.kill().and_then(|()| self.host.wait()));
    }
}

#[test]
fn a_broken_frame_ends_the_script_and_not_the_host() {
    type Spoil = fn(&mut Vec<u8>);
    let rows: [(Spoil, &str); 7] = [
        (|frame| frame[..4].fill(0xff), "MemoryLimitBytes"),
        (|frame| frame[12] = 200, "damaged frame"),
        (|frame| frame[12] = Kind::Invoke as u8, "a frame of the kind Invoke"),
        (|frame| frame[14] = 0xff, "damaged frame"),
        (|frame| *frame.last_mut().unwrap() = 0xc3, "damaged frame"),
        (|frame| frame.truncate(5), "worker crashed"),
        (|frame| frame.truncate(20), "worker crashed"),
    ];
    for (row, (spoil, why)) in rows.into_iter().enumerate() {
        let mut impostor = Impostor::start(row % 2 == 0);
        let mut frame = impostor.encode(Kind::Call, "crews.list", "{}");
        spoil(&mut frame);
        impostor.socket.write_all(&frame).unwrap();
        drop(impostor.socket.shutdown(std::net::Shutdown::Write));
        impostor.assert_dropped(why);
    }
}

#[test]
fn what_the_host_holds_for_a_script_counts_against_its_memory() {
    let numbers = format!("[{}0]", "0,".repeat(1 << 20));
    for (kind, method, body, count) in [
        (Kind::Call, "timer", r#"{"ms":1e9}"#, 400_000),
        (Kind::Note, "scope.expire", r#"{"ms":1e9}"#, 10_000),
        (Kind::Call, "scope.expire", r#"{"ms":1e9}"#, 10_000),
        (Kind::Call, "console.write", &numbers, 1),
        (Kind::Resolve, "", &numbers, 1),
    ] {
        let mut impostor = Impostor::start(false);
        let flood: Vec<_> = (0..count).flat_map(|_| impostor.encode(kind, method, body)).collect();
        drop(impostor.socket.write_all(&flood));
        impostor.assert_dropped("MemoryLimitBytes");
    }
}

#[test]
fn a_value_that_nests_too_deep_is_named_so() {
    let answer = Impostor::start(false).call("console.write", &"[".repeat(100_000)).unwrap();
    contains(answer.body, "nests more than 127 deep");
}

#[test]
fn a_sessions_state_is_bounded() {
    let mut impostor = Impostor::start(false);
    let value = "x".repeat(8 << 20);
    let mut set = |key: u32, value: &str| {
        impostor.call("session.setState", &format!(r#"{{"key":"{key}","value":"{value}"}}"#)).unwrap().body
    };
    (0..7).for_each(|key| assert_eq!(set(key, &value), "null"));
    contains(set(7, &value), "at most 64 MiB");
    assert_eq!([set(0, ""), set(7, &value)], ["null"; 2]);
}

fn wild(random: &mut Rng) -> Value {
    let texts = [
        "",
        " ",
        "\0",
        "é😀",
        "/",
        "..",
        "*",
        "[",
        "(",
        "\\",
        "__proto__",
        "-1",
        "a\nb",
        "\u{1b}[2J",
        "f.txt",
        "#",
    ];
    match random.u8(..12) {
        0 => Value::Null,
        1 => random.bool().into(),
        2 => json!([0, 1, -1, i32::MAX.into(), u32::MAX.into(), i64::MIN, i64::MAX][random.usize(..7)]),
        3 => u64::MAX.into(),
        4 => json!([0.5, -0.5, 1e308, -1e308, 5e-324][random.usize(..5)]),
        5 => (0..random.usize(..3)).map(|_| wild(random)).collect(),
        6 => json!({ texts[random.usize(..texts.len())]: wild(random) }),
        7 => (0..[120, 200][random.usize(..2)]).fold(Value::Null, |inner, _| json!([inner])),
        8 => texts[random.usize(..texts.len())].repeat(3000).into(),
        _ => texts[random.usize(..texts.len())].into(),
    }
}

/// Replaces or removes one part, at any depth.
fn mutate(value: &mut Value, random: &mut Rng) {
    let goes_in = random.u8(..8) > 0;
    match value {
        Value::Object(fields) if goes_in && !fields.is_empty() => {
            let key = fields.keys().nth(random.usize(..fields.len())).unwrap().clone();
            if random.u8(..6) == 0 { drop(fields.remove(&key)) } else { mutate(&mut fields[&key], random) }
        }
        Value::Array(items) if goes_in && !items.is_empty() => {
            let place = random.usize(..items.len());
            mutate(&mut items[place], random);
        }
        _ => *value = wild(random),
    }
}

#[test]
fn no_call_with_wrong_arguments_stops_the_host() {
    let mut random = Rng::with_seed(scale());
    let calls = cases("calls");
    for is_run in [false, true] {
        let mut impostor = Impostor::start(is_run);
        for call in calls.iter().cycle().take(calls.len() * 8 * scale() as usize) {
            let (method, mut args) = (call[0].as_str().unwrap(), call[1].clone());
            (0..random.u8(1..3)).for_each(|_| mutate(&mut args, &mut random));
            let mut body = args.to_string();
            if random.u8(..20) == 0 {
                body.truncate(body.floor_char_boundary(random.usize(..body.len())));
            }
            // Before it, the same from a caller or for a request that does not exist.
            let kind = [Kind::Call, Kind::Note, Kind::Resolve, Kind::Reject, Kind::Blocking, Kind::Idle]
                [random.usize(..6)];
            let mut stray = Vec::new();
            let [id, caller] = [(); 2].map(|()| random.u32(1 << 30..));
            Frame { kind, id, caller, method: method.into(), body: body.clone() }.encode(&mut stray);
            impostor.socket.write_all(&stray).unwrap();
            assert!(impostor.call(method, &body).is_some(), "{method} {body:.600}: {}", impostor.errors());
        }
    }
}
