//! `ork -p`.

use std::io::{IsTerminal, Read, stdin};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::json;

use super::flags::{self, Flags};
use super::{cancellable, session, trust};
use crate::console::{Format, Level, MAX_INPUT_BYTES, Plain};
use crate::host::Host;
use crate::scripts::command::{self, Line};
use crate::scripts::tickets::Attended;

/// How long a pipe may stay silent when the request is in the arguments: it may be nobody's.
const PIPE_PATIENCE: Timespec = Timespec { tv_sec: 3, tv_nsec: 0 };

pub async fn print(flags: Flags, which: session::Which, text: String, format: Format) -> Result<u8> {
    let started = Instant::now();
    let settings = flags.settings()?;
    // A request needs a worker for /assistant and one for its crew. They start while the host does.
    let is_command = text.trim_start().starts_with('/');
    let spares = flags::spares(&settings, if is_command { 1 } else { 2 });
    let console = Arc::new(Plain::new(format, false));
    let mut options = flags.options(&settings)?;
    (options.trusted, options.wants_deltas) =
        (trust::admit(&settings, flags.trust)?, format == Format::StreamJson);
    let host = flags::start(settings, options, console.clone(), spares, None).await?;
    if !is_command {
        host.store.prepare();
    }
    let request = match text.as_str() {
        _ if is_command => text,
        "-" => with_piped_input(host, "").await?,
        text => with_piped_input(host, text).await?,
    };
    ensure!(!request.trim().is_empty(), "-p needs a request: give it as an argument, or pipe it in");
    // Text may come from anywhere, so only a slash command counts as typed by the user.
    let (builder, line) = Line::open(&host.user, is_command.then_some(&request));
    let caller = builder.with(Attended).start();
    session::open(host, which).await?;
    let run = async {
        command::run_line(host.scripts, &caller, &request).await;
        line.tickets.wait().await;
    };
    cancellable(&caller, run).await?;
    session::close(host).await;
    let code = if caller.has_ended() { command::CANCELLED } else { line.code() };
    let usage = host.models.ledger.totals().all.usage;
    let changed = if format == Format::Text { Vec::new() } else { host.session.changed_files() };
    console.finish(json!({
        "type": "result",
        "success": code == 0,
        "exit_code": code,
        "session_id": host.session.id(),
        "duration_ms": started.elapsed().as_millis(),
        "tokens": usage.total(), "usage": usage, "files_modified": changed,
    }));
    Ok(code)
}

async fn with_piped_input(host: &Host, text: &str) -> Result<String> {
    let input = stdin();
    if input.is_terminal() {
        return Ok(text.into());
    }
    if !text.is_empty() && poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&PIPE_PATIENCE))? == 0 {
        host.user.notice(
            Level::Warn,
            "nothing came on stdin for 3 s, so it is left out; `-p -` \
             waits for it, and `</dev/null` does not wait",
        );
        return Ok(text.into());
    }
    // On another thread, so that signals are heard meanwhile.
    let read = tokio::task::spawn_blocking(move || {
        let mut bytes = Vec::new();
        input.lock().take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    });
    let bytes = read.await??;
    ensure!(
        bytes.len() <= MAX_INPUT_BYTES,
        "the piped input is larger than {} MiB; name the file in the request instead",
        MAX_INPUT_BYTES >> 20
    );
    Ok(format!("{text}\n\n{}", encoding_rs::UTF_8.decode(&bytes).0).trim().into())
}
