//! The REPL: on a terminal, or reading piped lines.

mod complete;
mod editor;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tokio::signal::unix::{SignalKind, signal};

use crate::caller::Caller;
use crate::console::style::{DIM, paint};
use crate::console::{Entered, Event, Level, MAX_INPUT_BYTES, Plain, Terminal};
use crate::gate::Mode;
use crate::host::Host;
use crate::scripts::command::{self, Line};
use crate::scripts::reload;
use crate::shell::Launch;
use editor::{Editor, Typed};

/// A second Ctrl-C this soon, at an empty prompt, leaves.
const QUIT_WINDOW: Duration = Duration::from_secs(2);

fn warm_up(host: &'static Host) {
    host.scripts.pool.spares().keep_warm();
    tokio::spawn(reload::watch(host.scripts));
}

/// Runs a line, and waits for the tickets that it runs in the foreground.
async fn run(host: &'static Host, caller: &Caller, line: &Line, text: &str) {
    match text.trim().strip_prefix('!') {
        Some(shell_line) => run_shell(host, caller, shell_line).await,
        None if starts_with_path(text) => {
            command::run_line(host.scripts, caller, &format!("/assistant {text}")).await
        }
        None => command::run_line(host.scripts, caller, text).await,
    }
    line.foreground.wait().await;
}

/// Runs `work` to its end. Ctrl-C ends `caller`, which makes that soon.
pub async fn cancellable<T>(caller: &Caller, work: impl Future<Output = T>) -> anyhow::Result<T> {
    let mut interrupts = signal(SignalKind::interrupt())?;
    tokio::pin!(work);
    loop {
        tokio::select! {
            done = &mut work => return Ok(done),
            _ = interrupts.recv() => caller.end(),
        }
    }
}

/// As a pasted error does. No command has a slash in its name, though a server's prompt may.
fn starts_with_path(text: &str) -> bool {
    let name = text.trim_start().strip_prefix('/').and_then(|rest| rest.split([' ', '\n', ':']).next());
    name.is_some_and(|name| name.contains('/'))
}

/// The user's own hand, so it is neither judged nor confined.
async fn run_shell(host: &'static Host, caller: &Caller, line: &str) {
    let launch = Launch {
        confined: false,
        merged: true,
        ..Launch::new(line, &host.settings.project, Duration::from_secs(3600))
    };
    match launch.run(host.shell, caller).await {
        Ok(finished) => {
            caller.show(Event::Text(&finished.stdout));
            if finished.exit_code > 0 {
                caller.notice(Level::Warn, &format!("exit code {}", finished.exit_code));
            }
        }
        Err(error) => caller.notice(Level::Error, &format!("{error:#}")),
    }
}

/// Lines run one after another. At the end of the input, their tickets are waited for.
pub async fn piped(host: &'static Host, console: &Plain) -> anyhow::Result<u8> {
    warm_up(host);
    let mut open = Vec::new();
    loop {
        // Anew, so that the Ctrl-C which cancelled the last line does not end the REPL.
        let mut interrupts = signal(SignalKind::interrupt())?;
        let next = async {
            let text = console.next_line().await;
            // No more input is no reason to drop work that has begun.
            for line in open.iter().filter(|_| !matches!(text, Some(Ok(_)))) {
                Line::clone(line).tickets.wait().await;
            }
            text
        };
        let text = tokio::select! {
            text = next => text,
            _ = interrupts.recv() => return Ok(command::CANCELLED),
        };
        let Some(text) = text.transpose()? else { return Ok(0) };
        if text.trim().is_empty() {
            continue;
        }
        let (builder, line) = Line::open(&host.user, Some(&text));
        let caller = builder.start();
        cancellable(&caller, run(host, &caller, &line, &text)).await?;
        console.end_output();
        if line.exits() {
            return Ok(0);
        }
        open.push(line);
        open.retain(|line: &Line| !line.tickets.is_empty());
    }
}

pub async fn interactive(host: &'static Host, terminal: &Terminal) -> anyhow::Result<u8> {
    let has_model = host.models.echoes || host.models.target(None).is_ok();
    let model =
        if has_model { host.model_name() } else { "no model yet: ask something, or run `ork setup`".into() };
    host.user.notice(Level::Info, &["ork", env!("CARGO_PKG_VERSION"), "·", &model, "· /help"].join(" "));
    let mut editor = Editor::start(host)?;
    warm_up(host);
    let mut queue = VecDeque::new();
    let mut draft = String::new();
    let mut interrupted = None::<Instant>;
    let mut is_leaving = false;
    loop {
        let text = match queue.pop_front() {
            Some(text) => {
                host.user.show(Event::Text(&format!("> {text}\n")));
                text
            }
            None => match editor.read(terminal, prompt(host), std::mem::take(&mut draft)).await {
                Typed::Line(text, _) if refuses(host, &text) => continue,
                Typed::Line(text, begun) if terminal.answer(&text, begun) || text.trim().is_empty() => {
                    continue;
                }
                Typed::Line(text, _) => text,
                Typed::NextMode(text) => {
                    host.gate.choose_mode(next_mode(host.gate.mode()));
                    draft = text;
                    continue;
                }
                Typed::Cleared => continue,
                Typed::Interrupt => {
                    match host.scripts.tickets.running().pop() {
                        Some(newest) => drop(host.scripts.tickets.cancel(&newest)),
                        None if interrupted
                            .replace(Instant::now())
                            .is_some_and(|last| last.elapsed() < QUIT_WINDOW) =>
                        {
                            return Ok(command::CANCELLED);
                        }
                        None => host.user.notice(Level::Info, "Ctrl-C again, Ctrl-D or /exit leaves."),
                    }
                    continue;
                }
                // What a session taught is gathered by /exit, so Ctrl-D goes that way too, once.
                Typed::End
                    if !is_leaving && host.config.get("memory.learn").is_some_and(|on| on == "true") =>
                {
                    is_leaving = true;
                    "/exit".into()
                }
                Typed::End => return Ok(0),
                Typed::Failed(error) => anyhow::bail!("cannot read from the terminal: {error}"),
            },
        };
        editor.remember(&text);
        terminal.set_verbs(&host.config.get("spinnerVerbs").unwrap_or_default());
        let (builder, line) = Line::open(&host.user, Some(&text));
        let caller = builder.start();
        let entered = |entered| match entered {
            Entered::Cancel => caller.end(),
            Entered::Line(text) if refuses(host, &text) => {}
            // While a question waits, a command may be what the user needs to answer it.
            Entered::Line(text) if text.starts_with('/') && terminal.is_asking() => {
                drop(tokio::spawn(async move {
                    let (builder, line) = Line::open(&host.user, Some(&text));
                    run(host, &builder.start(), &line, &text).await;
                }))
            }
            Entered::Line(text) if text.starts_with(['/', '!']) => queue.push_back(text),
            Entered::Line(text) => queue.extend(host.session.steer(text)),
        };
        draft += &terminal.attend(cancellable(&caller, run(host, &caller, &line, &text)), entered).await.1;
        if line.exits() {
            return Ok(0);
        }
        queue.extend(host.session.take_steering());
    }
}

/// Says so if the input is too long.
fn refuses(host: &Host, text: &str) -> bool {
    let is_too_long = text.len() > MAX_INPUT_BYTES;
    if is_too_long {
        let limit = MAX_INPUT_BYTES >> 20;
        host.user.notice(
            Level::Error,
            &format!("the input is longer than {limit} MiB; save it, and name the file instead"),
        );
    }
    is_too_long
}

fn next_mode(mode: Mode) -> Mode {
    match mode {
        Mode::Default => Mode::AcceptEdits,
        Mode::AcceptEdits => Mode::Plan,
        _ => Mode::Default,
    }
}

/// Plain, and as shown.
fn prompt(host: &Host) -> (String, String) {
    let used = host.session.messages().iter().map(|message| message.tokens()).sum::<u64>() * 100
        / host.window().max(1);
    let mode = host.gate.mode();
    let tickets = host.scripts.tickets.running().len();
    let parts = [
        (mode != Mode::Default).then(|| mode.name().into()),
        (used > 0).then(|| format!("{used}%")),
        (tickets > 0).then(|| format!("{tickets} running")),
    ];
    let status =
        ["ork".into()].into_iter().chain(parts.into_iter().flatten()).collect::<Vec<String>>().join(" ");
    (format!("{status}> "), format!("{}> ", paint(DIM, &status)))
}
