//! The clipboard: through the system's program for it, or else through the terminal.

#![expect(
    clippy::disallowed_methods,
    reason = "these programs stay behind to hold the text, so `shell` would kill them"
)]

use std::io::{IsTerminal, stdout};
use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use tokio::io::AsyncWriteExt;

use super::output;
use crate::settings::variable;

const PATIENCE: Duration = Duration::from_secs(5);

/// Each with the variable that shows that it can work.
const PROGRAMS: [(&str, &[&str]); 5] = [
    ("TERM_PROGRAM", &["pbcopy"]),
    ("WAYLAND_DISPLAY", &["wl-copy"]),
    ("DISPLAY", &["xclip", "-selection", "clipboard"]),
    ("DISPLAY", &["xsel", "--clipboard", "--input"]),
    ("TMUX", &["tmux", "load-buffer", "-w", "-"]),
];

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Copied {
    Program,
    /// A terminal does not say whether it has taken the text.
    Terminal,
}

/// `None` when stdout is no terminal, and so is where the user wants the text.
pub async fn copy(text: String) -> Option<Copied> {
    if !stdout().is_terminal() {
        return None;
    }
    for (_, words) in PROGRAMS.iter().filter(|(sign, _)| variable(sign).is_some()) {
        if let Ok(Ok(true)) = tokio::time::timeout(PATIENCE, pipe(words, &text)).await {
            return Some(Copied::Program);
        }
    }
    output::write(&format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text)));
    Some(Copied::Terminal)
}

async fn pipe(words: &[&str], text: &str) -> std::io::Result<bool> {
    let mut command = tokio::process::Command::new(words[0]);
    command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.kill_on_drop(true).spawn()?;
    if let Some(mut input) = child.stdin.take() {
        input.write_all(text.as_bytes()).await?;
    }
    Ok(child.wait().await?.success())
}
