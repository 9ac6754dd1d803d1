//! Programs that the user's settings keep running beside ork. None outlives it, nor do its children.

use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::environment::is_secret;
use super::keeper::{Kept, Lifeline};
use crate::settings::{Settings, variable};
use crate::words;

/// How long a server has to leave once its input closes, and again once it is told to.
const GRACE: Duration = Duration::from_millis(250);
const TAIL_BYTES: usize = 4096;
/// Marks the servers above this process, so that an `ork serve` in the settings does not start itself for ever.
const ANCESTORS: &str = "ORK_SERVER_ANCESTORS";

/// Dropping it kills the program, and all that it has started.
pub struct Server {
    child: Child,
    lifeline: Lifeline,
}

/// The end of what a server wrote to stderr.
#[derive(Clone, Default)]
pub struct Tail(Arc<Mutex<Vec<u8>>>);

pub struct Program<'a> {
    pub path: &'a Path,
    pub args: &'a [String],
    pub folder: &'a Path,
    pub variables: Vec<(String, String)>,
}

impl Program<'_> {
    pub fn start(self, settings: &Settings, tail: Tail) -> Result<(Server, (ChildStdout, ChildStdin))> {
        ensure!(self.folder.is_dir(), "the working directory {} does not exist", self.folder.display());
        let mark = words::digest(format!("{:?}{:?}", self.path, self.args).as_bytes());
        let ancestors = variable(ANCESTORS).unwrap_or_default();
        ensure!(!ancestors.contains(&mark), "this ork runs inside that very server");
        let inherited = std::env::vars_os()
            .filter(|(name, value)| !is_secret(settings, &name.to_string_lossy(), &value.to_string_lossy()));
        let failure = || format!("cannot start {}", self.path.display());
        let mut command = Command::new(self.path);
        let lifeline = Lifeline::attach(command.as_std_mut(), Kept::Server).with_context(failure)?;
        let mut child = command
            .args(self.args)
            .current_dir(self.folder)
            .env_clear()
            .envs(inherited)
            .envs(self.variables)
            .env(ANCESTORS, ancestors + &mark)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .with_context(failure)?;
        let pipes = child.stdout.take().zip(child.stdin.take()).context("the server has no pipes")?;
        tokio::spawn(tail.follow(child.stderr.take().context("the server has no stderr")?));
        Ok((Server { child, lifeline }, pipes))
    }
}

impl Server {
    pub async fn exited(&mut self) -> std::io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Call once its input is closed.
    pub async fn stop(mut self) {
        if timeout(GRACE, self.child.wait()).await.is_err() {
            self.lifeline.stop(GRACE);
            drop(timeout(GRACE * 2, self.child.wait()).await);
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.lifeline.stop(Duration::ZERO);
    }
}

impl Tail {
    async fn follow(self, mut pipe: ChildStderr) {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
            // A flood must not keep the host's thread.
            tokio::task::yield_now().await;
            let mut tail = self.0.lock();
            tail.extend_from_slice(&buffer[..count]);
            let excess = tail.len().saturating_sub(TAIL_BYTES);
            tail.drain(..excess);
        }
    }

    pub fn text(&self) -> String {
        let text = String::from_utf8_lossy(&self.0.lock()).into_owned();
        words::without_escapes(words::last_lines(&crate::privacy::LOGS.mask(&text), 10)).trim().into()
    }
}

/// Shows a page in the user's browser, if there is one.
pub fn open_in_browser(url: &url::Url) {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let mut command = Command::new(variable("BROWSER").unwrap_or(usual.into()));
    for (name, value) in std::env::vars_os() {
        if !crate::privacy::SECRETS.find(value.as_encoded_bytes()).is_empty() {
            command.env_remove(name);
        }
    }
    command.arg(url.as_str()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // The address is shown too, so a machine without a browser loses nothing.
    drop(command.process_group(0).spawn());
}
