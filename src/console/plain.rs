//! The console of `-p`, `run` and a piped REPL: the answer on stdout, and all else on stderr.

use std::collections::HashMap;
use std::io::{BufRead, IsTerminal, Read, Write, stderr, stdin, stdout};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::question::Reading;
use super::style::safe;
use super::{Answer, Console, Event, Level, Question, lines, output};
use crate::caller::Caller;

/// Of one line, typed or piped, or of all that is piped to `-p`.
pub const MAX_INPUT_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    StreamJson,
    /// Stdout is left to a crew's result.
    #[value(skip)]
    Reserved,
}

pub struct Plain {
    format: Format,
    /// Piped lines may answer a command's questions, though never the gate's.
    is_repl: bool,
    state: Mutex<State>,
    input: OnceLock<tokio::sync::Mutex<mpsc::Receiver<Result<String>>>>,
}

#[derive(Default)]
struct State {
    mid_line: bool,
    /// The unfinished line of each background ticket.
    held: HashMap<String, String>,
    response: String,
    calls: Vec<Value>,
    errors: Vec<String>,
}

impl Plain {
    pub fn new(format: Format, is_repl: bool) -> Self {
        Self { format, is_repl, state: Mutex::default(), input: OnceLock::new() }
    }

    /// `None` at the end of the input.
    pub async fn next_line(&self) -> Option<Result<String>> {
        let start = || {
            let (sender, receiver) = mpsc::channel(1);
            std::thread::spawn(move || {
                while let Some(line) = read_line().transpose() {
                    let has_failed = line.is_err();
                    if sender.blocking_send(line).is_err() || has_failed {
                        break;
                    }
                }
            });
            receiver.into()
        };
        self.input.get_or_init(start).lock().await.recv().await
    }

    /// Ends the output. The JSON formats print their result, with `fields` added.
    pub fn finish(&self, mut fields: Value) {
        let mut state = self.state.lock();
        self.end_line(&mut state);
        if matches!(self.format, Format::Json | Format::StreamJson) {
            (fields["response"], fields["tool_calls"]) =
                (state.response.trim_end().into(), json!(state.calls));
            fields["error"] = json!(state.errors.last().filter(|_| fields["success"] == false));
            print_json(&fields);
        }
    }

    fn write(&self, state: &mut State, text: &str) {
        let text = safe(text);
        match self.format {
            Format::Text => output::write(&text),
            Format::Reserved => drop(stderr().write_all(text.as_bytes())),
            Format::Json | Format::StreamJson => state.response += &text,
        }
        state.mid_line = text.chars().last().map_or(state.mid_line, |last| last != '\n');
    }

    pub fn end_output(&self) {
        self.end_line(&mut self.state.lock());
    }

    fn end_line(&self, state: &mut State) {
        if state.mid_line {
            self.write(state, "\n");
        }
    }
}

fn read_line() -> Result<Option<String>> {
    let mut line = Vec::new();
    stdin()
        .lock()
        .take(MAX_INPUT_BYTES as u64 + 1)
        .read_until(b'\n', &mut line)
        .context("cannot read the input")?;
    ensure!(
        line.len() <= MAX_INPUT_BYTES,
        "a line of the input is longer than {} MiB",
        MAX_INPUT_BYTES >> 20
    );
    Ok((!line.is_empty()).then(|| encoding_rs::UTF_8.decode(&line).0.trim_end_matches(['\r', '\n']).into()))
}

fn print_json(value: &Value) {
    output::write(&format!("{value}\n"));
}

fn as_json(event: &Event) -> Option<Value> {
    Some(match *event {
        Event::Text(text) | Event::Markdown(text) | Event::Diff(text) => {
            json!({ "type": "text", "text": text })
        }
        Event::Delta(text) => json!({ "type": "delta", "text": text }),
        Event::Reasoning(text) => json!({ "type": "reasoning", "text": text }),
        Event::ToolCall { id, name, input, .. } => {
            json!({ "type": "tool_call", "id": id, "name": name, "arguments": input })
        }
        Event::ToolResult { id, name, ok, output, .. } => {
            json!({ "type": "tool_result", "id": id, "name": name, "is_error": !ok, "result": output })
        }
        Event::Notice(level, text) if level > Level::Debug => {
            json!({ "type": "notice", "level": level, "text": text })
        }
        Event::Progress(progress) => json!({ "type": "progress", "progress": progress }),
        _ => return None,
    })
}

impl Console for Plain {
    fn show(&self, caller: &Caller, event: Event<'_>) {
        let state = &mut *self.state.lock();
        let label = caller.label();
        let is_json = matches!(self.format, Format::Json | Format::StreamJson);
        if self.format == Format::StreamJson {
            as_json(&event).iter().for_each(print_json);
        }
        match event {
            Event::Text(text) => self.write(state, text),
            Event::Delta(text) if self.streams() && label.is_empty() => self.write(state, text),
            Event::Delta(text) if self.streams() => {
                let held = state.held.entry(label.clone()).or_default();
                held.push_str(text);
                let whole: String = held.drain(..held.rfind('\n').map_or(0, |at| at + 1)).collect();
                whole.lines().for_each(|line| self.write(state, &format!("{label}{line}\n")));
            }
            Event::ReplyEnd { .. } if self.streams() => {
                let rest = state.held.remove(&label).filter(|rest| !rest.is_empty());
                rest.into_iter().for_each(|rest| self.write(state, &format!("{label}{rest}")));
                self.end_line(state);
            }
            Event::Markdown(text) | Event::Diff(text) => {
                self.end_line(state);
                self.write(state, text);
                self.end_line(state);
            }
            Event::ToolCall { id, name, input, .. } if is_json => {
                state.calls.push(json!({ "id": id, "name": name, "arguments": input }))
            }
            Event::ToolResult { id, ok, output, .. } => {
                let call = state.calls.iter_mut().rfind(|call| call["id"] == id);
                call.into_iter()
                    .for_each(|call| (call["result"], call["is_error"]) = (output.into(), (!ok).into()));
            }
            Event::Notice(Level::Error, text) if is_json => state.errors.push(text.into()),
            Event::Progress(progress) if progress.done || progress.step.unwrap_or(0) == 0 => {
                drop(writeln!(
                    stderr(),
                    "{label}{}{}",
                    lines::progress(progress),
                    if progress.done { " done" } else { "" }
                ));
            }
            _ => {}
        }
        if let Some(text) = lines::aside(&event, &label, 200) {
            if state.mid_line && stdout().is_terminal() {
                self.end_line(state);
            }
            drop(stderr().write_all(text.as_bytes()));
        }
    }

    fn interactive(&self) -> bool {
        stdin().is_terminal() && stderr().is_terminal()
    }

    fn streams(&self) -> bool {
        static IS_TERMINAL: OnceLock<bool> = OnceLock::new();
        self.format == Format::Text && (self.is_repl || *IS_TERMINAL.get_or_init(|| stdout().is_terminal()))
    }

    fn ask<'a>(&'a self, caller: &'a Caller, question: Question) -> BoxFuture<'a, Option<Answer>> {
        static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        let ask = async move {
            let may_be_piped =
                self.is_repl && !matches!(question, Question::Approval { .. }) && caller.label().is_empty();
            if !self.interactive() && !may_be_piped {
                return None;
            }
            let _turn = TURN.lock().await;
            self.end_output();
            let _echo = self.interactive().then(|| Echo::prepare(self, question.is_secret()));
            let mut wording = question.wording(&caller.label());
            loop {
                drop(write!(stderr(), "{wording}{}", if self.interactive() { "? " } else { "" }));
                match question.read(&self.next_line().await?.ok()?) {
                    Reading::Answer(answer) => return Some(answer),
                    Reading::Unclear(advice) if self.interactive() => wording = format!("{advice}\n"),
                    _ => return None,
                }
            }
        };
        ask.boxed()
    }
}

/// Drops what was typed ahead, and hides a password until dropped.
struct Echo(Option<termios::Termios>);

impl Echo {
    fn prepare(console: &Plain, hides: bool) -> Self {
        let _ = termios::tcflush(stdin(), QueueSelector::IFlush);
        if let Some(mut lines) = console.input.get().and_then(|lines| lines.try_lock().ok()) {
            while lines.try_recv().is_ok() {}
        }
        let before = termios::tcgetattr(stdin()).ok().filter(|_| hides);
        if let Some(mut hidden) = before.clone() {
            hidden.local_modes = (hidden.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
            let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &hidden);
        }
        Self(before)
    }
}

impl Drop for Echo {
    fn drop(&mut self) {
        if let Some(before) = &self.0 {
            let _ = termios::tcsetattr(stdin(), OptionalActions::Now, before);
        }
    }
}
