//! Runs a command line under a keeper, which leaves nothing of it behind.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::confine::{self, Backend, Policy};
use super::environment;
use super::keeper::Kept;
use super::output::Output;
use super::watch::Watch;
use crate::caller::Caller;
use crate::console::Level;
use crate::disk;
use crate::privacy::SECRETS;
use crate::shell::Shell;

/// How long a process has between the polite signal and the final one.
const AT_TIMEOUT: Duration = Duration::from_millis(500);
const AT_CANCEL: Duration = Duration::from_millis(40);
/// How long a process that was killed may take to go, as one that waits on a dead disk never does.
const AT_KILL: Duration = Duration::from_secs(2);
/// How long output is still read once the keeper has exited.
const DRAIN: Duration = Duration::from_millis(150);

pub struct Launch<'a> {
    pub line: &'a str,
    pub folder: &'a Path,
    /// False for the user's own hooks and `!` lines.
    pub confined: bool,
    pub reads_only: bool,
    pub stdin: Option<String>,
    pub variables: Vec<(&'static str, String)>,
    pub timeout: Duration,
    /// Both streams go to `stdout`, in the order written.
    pub merged: bool,
}

#[derive(Clone, Debug)]
pub struct Finished {
    pub exit_code: i32,
    /// False if it was stopped.
    pub completed: bool,
    pub stdout: String,
    pub stderr: String,
    /// The bytes of output that were not kept.
    pub omitted: u64,
}

pub struct Running {
    pub stdout: Arc<Mutex<Output>>,
    /// It goes on, and cleans up, even if nobody waits for it.
    pub finished: JoinHandle<Finished>,
}

impl<'a> Launch<'a> {
    pub fn new(line: &'a str, folder: &'a Path, timeout: Duration) -> Self {
        Self {
            line,
            folder,
            confined: true,
            reads_only: false,
            stdin: None,
            variables: Vec::new(),
            timeout,
            merged: false,
        }
    }

    pub async fn run(self, shell: &'static Shell, caller: &Caller) -> Result<Finished> {
        let step = caller.child(crate::caller::Kind::Step, "shell").start();
        let _stop = step.end_on_drop();
        Ok(self.start(shell, &step)?.finished.await?)
    }

    /// The command is stopped when `caller` ends.
    pub fn start(self, shell: &'static Shell, caller: &Caller) -> Result<Running> {
        ensure!(
            self.folder.is_dir(),
            "the working directory {} does not exist",
            shell.mounts.virtualise(&self.folder.to_string_lossy())
        );
        let backend = if self.confined { shell.backend(&shell.settings)? } else { Backend::None };
        ["tmp", "output", "shell-home"]
            .iter()
            .try_for_each(|name| disk::create_private_folder(&shell.settings.state().join(name)))?;
        // A back end can hide only what exists.
        drop(disk::create_private_folder(&shell.settings.home.join(crate::settings::WATCHES)));
        let build = |confined| {
            environment::build(&shell.settings, confined, |warning| caller.notice(Level::Warn, &warning))
        };
        let variables = if self.confined {
            shell.environment.get_or_init(|| build(backend != Backend::None)).clone()
        } else {
            build(false)
        };
        let policy = if backend == Backend::None {
            Policy::default()
        } else {
            Policy::new(shell, caller, self.reads_only)
        };
        let watch = (backend != Backend::None && !self.reads_only)
            .then(|| Watch::begin(shell, &policy, backend))
            .transpose()?;
        let program = ["/bin/bash", "/usr/bin/bash"]
            .into_iter()
            .find(|program| Path::new(program).exists())
            .unwrap_or("/bin/sh");
        let kept = if self.confined { Kept::Command } else { Kept::UsersLine };
        let (mut command, lifeline) =
            backend.command(&policy, self.folder, program, kept).context("cannot start the shell")?;
        let line = if self.merged { format!("exec 2>&1; {}", self.line) } else { self.line.into() };
        let given = self.variables.iter().map(|(name, value)| (name, SECRETS.mask(value).into_owned()));
        command.args(["-c", &line]).env_clear().envs(variables).envs(given);
        command
            .stdin(if self.stdin.is_some() { Stdio::piped() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = tokio::process::Command::from(command).spawn().context("cannot start the shell")?;
        watch.as_ref().zip(child.id()).inspect(|(watch, keeper)| watch.kept_by(*keeper));
        if let Some((mut pipe, text)) = child.stdin.take().zip(self.stdin) {
            tokio::spawn(async move { pipe.write_all(SECRETS.mask(&text).as_bytes()).await });
        }
        let [stdout, stderr] = [(); 2].map(|()| Arc::new(Mutex::new(Output::default())));
        let mut reading = tokio::spawn(futures::future::join(
            collect(child.stdout.take(), stdout.clone()),
            collect(child.stderr.take(), stderr.clone()),
        ));
        let caller = caller.clone();
        let limit = self.timeout;
        let shared = stdout.clone();
        let finished = shell.chores.spawn(async move {
            let (status, grace) = tokio::select! {
                status = child.wait() => (status.ok(), Duration::ZERO),
                () = tokio::time::sleep(limit) => (None, AT_TIMEOUT),
                () = caller.ended() => (None, AT_CANCEL),
            };
            if status.is_none() {
                lifeline.stop(grace);
                drop(timeout(grace + AT_KILL, child.wait()).await);
            }
            drop(timeout(if status.is_some() { DRAIN } else { AT_CANCEL }, &mut reading).await);
            reading.abort();
            let exit_code = status.map_or(-1, |status| {
                status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(-1)
            });
            let omitted = stdout.lock().omitted() + stderr.lock().omitted();
            let [stdout, mut stderr] = [stdout, stderr].map(|output| output.lock().text());
            let last_words = format!(
                "{}\n{}",
                crate::words::last_lines(&stdout, 20),
                crate::words::last_lines(&stderr, 20)
            );
            let held =
                futures::future::OptionFuture::from(watch.map(|watch| watch.end(&caller))).await.flatten();
            for note in confine::explain(backend, &policy, &shell.settings.project, &last_words)
                .filter(|_| exit_code > 0)
                .into_iter()
                .chain(held)
            {
                stderr += &format!(
                    "{}{note}\n",
                    if stderr.is_empty() || stderr.ends_with('\n') { "" } else { "\n" }
                );
            }
            Finished { exit_code, completed: status.is_some(), stdout, stderr, omitted }
        });
        Ok(Running { stdout: shared, finished })
    }
}

async fn collect(pipe: Option<impl AsyncRead + Unpin>, into: Arc<Mutex<Output>>) {
    let (Some(mut pipe), mut buffer) = (pipe, vec![0; 1 << 16]) else { return };
    while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
        into.lock().add(&buffer[..count]);
    }
}
