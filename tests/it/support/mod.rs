//! A throwaway project with a home of its own, and what `ork` did in it.

mod model;
mod postgres;
mod pty;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub use model::*;
pub use postgres::Postgres;
pub use pty::Pty;
pub use serde_json::{Value, json};

pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// The `ork` under test. `ORK_TEST_BINARY` names another, such as a release build.
pub fn binary() -> String {
    std::env::var("ORK_TEST_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_ork").into())
}

pub struct Project {
    top: tempfile::TempDir,
    pub root: PathBuf,
    /// `HOME`.
    pub home: PathBuf,
    variables: Vec<(String, String)>,
}

impl Project {
    pub fn new() -> Self {
        let top = tempfile::tempdir().unwrap();
        let [root, home] = ["project", "home"].map(|name| top.path().canonicalize().unwrap().join(name));
        [&root, &home].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        Self { top, root, home, variables: Vec::new() }
    }

    pub fn with_model(model: &Server) -> Self {
        Self::new().env("ORKEON_Llm__BaseUrl", &format!("{}/v1", model.url)).env("ORKEON_Llm__Model", "mock")
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// `~/` is ork's own folder.
    pub fn path(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/")
            .map_or_else(|| self.root.join(path), |rest| self.home.join(".orkeon-code").join(rest))
    }

    /// A folder that no mount holds.
    pub fn outside(&self) -> PathBuf {
        self.top.path().canonicalize().unwrap()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn has(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    pub fn settings(&self, settings: Value) -> &Self {
        self.write("~/appsettings.json", settings.to_string())
    }

    /// A user's command, whose handler has this body.
    pub fn command(&self, name: &str, body: &str) -> &Self {
        let source = format!(
            "defineCommand({{ name: \"{name}\", description: \"A test\", async handler(args, ctx) {{\n{body}\n}} }});"
        );
        self.write(&format!("~/commands/{name}.cmd.ts"), source)
    }

    pub fn crew(&self, name: &str, source: &str) -> &Self {
        self.write(&format!("~/crews/{name}/crew.ork.ts"), source)
    }

    pub fn program(&self, program: impl AsRef<Path>, args: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .args(args)
            .current_dir(&self.root)
            .env_clear()
            .env("HOME", &self.home)
            .env("PATH", std::env::var("PATH").unwrap());
        command
            .env("TERM", "xterm")
            .envs(self.variables.iter().cloned())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn ork_command(&self, args: &[&str]) -> Command {
        self.program(binary(), args)
    }

    pub fn ork(&self, args: &[&str]) -> Ran {
        self.ork_command(args).output().unwrap().into()
    }

    pub fn print(&self, text: &str) -> Ran {
        self.ork(&["-p", text])
    }

    pub fn piped(&self, args: &[&str], input: &str) -> Ran {
        let mut child = self.ork_command(args).stdin(Stdio::piped()).spawn().unwrap();
        // It may have ended already, without reading.
        if let Err(error) = child.stdin.take().unwrap().write_all(input.as_bytes()) {
            assert_eq!(error.kind(), std::io::ErrorKind::BrokenPipe);
        }
        child.wait_with_output().unwrap().into()
    }

    /// Calls a tool as a script does.
    pub fn tool(&self, flags: &[&str], name: &str, input: Value) -> Ran {
        self.ork(&[flags, &["-p", &format!("/debug-tool-call {name} {input}")]].concat())
    }

    pub fn git(&self, args: &[&str]) -> String {
        Ran::from(self.program("git", args).output().unwrap()).ok().out.clone()
    }

    /// Makes it a repository, with all that it holds committed.
    pub fn commit_all(&self) -> &Self {
        fs::write(
            self.home.join(".gitconfig"),
            "[user]\nname = Test\nemail = test@example.test\n[init]\ndefaultBranch = main\n",
        )
        .unwrap();
        [&["init"][..], &["add", "."], &["commit", "--allow-empty", "-m", "start"]]
            .iter()
            .for_each(|args| drop(self.git(args)));
        self
    }

    pub fn database(&self) -> PathBuf {
        self.path("~/projects").read_dir().unwrap().next().unwrap().unwrap().path().join("ork.db")
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap_or(-1), out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, code, "{self}");
        self
    }

    #[track_caller]
    pub fn ok(&self) -> &Self {
        self.exits(0)
    }

    /// All of stdout.
    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert_eq!(self.out.trim_end(), text, "{self}");
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.out.contains(text) || self.err.contains(text), "{text:?} is missing: {self}");
        self
    }

    #[track_caller]
    pub fn hides(&self, text: &str) -> &Self {
        assert!(!self.out.contains(text) && !self.err.contains(text), "{text:?} is there: {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.ok().out).unwrap()
    }
}

impl std::fmt::Display for Ran {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "exit code {}\n--- stdout\n{:.4000}\n--- stderr\n{:.4000}", self.code, self.out, self.err)
    }
}

#[track_caller]
pub fn contains(text: impl ToString, part: &str) {
    assert!(text.to_string().contains(part), "{part:?} is missing from {:.4000}", text.to_string());
}

/// The limit only ends a test that has failed.
pub fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !holds() {
        if started.elapsed() > Duration::from_secs(60) {
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    true
}

/// Whether a live process has `mark` in its command line.
pub fn is_running(mark: &str) -> bool {
    String::from_utf8_lossy(&Command::new("ps").args(["-A", "-ww", "-o", "args"]).output().unwrap().stdout)
        .lines()
        .any(|line| line.starts_with(mark))
}

pub fn cases(name: &str) -> Vec<Value> {
    fs::read_to_string(format!("{REPOSITORY}/tests/cases/{name}.jsonl"))
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}
