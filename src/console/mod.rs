//! What the host shows to the user and asks of them. Senders pass text as it came: a console
//! makes it safe for the terminal.

mod capture;
pub mod clipboard;
mod fold;
mod keys;
mod lines;
mod markdown;
pub mod output;
mod plain;
mod question;
pub mod style;
mod terminal;

use std::sync::Arc;

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::caller::Caller;
pub use capture::{Capture, Tee};
pub use plain::{Format, MAX_INPUT_BYTES, Plain};
pub use question::Reading;
pub use terminal::{Entered, Terminal};

pub trait Console: Send + Sync {
    fn show(&self, caller: &Caller, event: Event<'_>);

    /// Whether somebody is there to answer questions.
    fn interactive(&self) -> bool;

    /// Whether a model's answer is shown as it comes.
    fn streams(&self) -> bool;

    /// Asks one question at a time. `None` when nobody can answer
    /// or the user backs out. Dropping the future withdraws the question.
    fn ask<'a>(&'a self, caller: &'a Caller, question: Question) -> BoxFuture<'a, Option<Answer>>;
}

/// Attached to a ticket that the prompt waits for. Its output needs no label.
#[derive(Clone)]
pub struct Foreground;

/// Attached to a ticket: how far its work has come.
#[derive(Clone, Default)]
pub struct LastProgress(pub Arc<parking_lot::Mutex<Option<Progress>>>);

impl Caller {
    pub fn console(&self) -> &Arc<dyn Console> {
        self.nearest().expect("every chain starts at a user, who has a console")
    }

    pub fn show(&self, event: Event<'_>) {
        self.console().show(self, event);
    }

    pub fn notice(&self, level: Level, text: &str) {
        let text = &*crate::privacy::LOGS.entry(text);
        tracing::info!(caller = self.name(), ?level, "{:?}", crate::logs::quoted(text));
        self.show(Event::Notice(level, text));
    }

    pub fn report(&self, progress: Progress) {
        self.show(Event::Progress(&progress));
        self.nearest::<LastProgress>().inspect(|last| *last.0.lock() = Some(progress));
    }

    /// The clocks stand still while the question waits.
    pub async fn ask(&self, question: Question) -> Option<Answer> {
        let _paused = self.pause();
        self.console().ask(self, question).await
    }

    /// `[t2] ` for the work of a background ticket.
    fn label(&self) -> String {
        self.ticket()
            .filter(|_| self.nearest::<Foreground>().is_none())
            .map_or(String::new(), |ticket| format!("[{ticket}] "))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub label: String,
    pub step: Option<u64>,
    pub total: Option<u64>,
    pub done: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

pub enum Event<'a> {
    /// What a command writes. No line end is added.
    Text(&'a str),
    Markdown(&'a str),
    Diff(&'a str),
    /// A model request has started.
    ReplyStart,
    /// The next piece of the model's answer, in Markdown.
    Delta(&'a str),
    Reasoning(&'a str),
    /// The request has ended, well or not.
    ReplyEnd {
        tokens: Option<u64>,
    },
    /// `subject` is the call's main argument.
    ToolCall {
        id: &'a str,
        name: &'a str,
        subject: &'a str,
        input: &'a Value,
    },
    ToolResult {
        id: &'a str,
        name: &'a str,
        ok: bool,
        output: &'a str,
        diff: Option<&'a str>,
    },
    /// A message from ork itself, or a script's log line. Never part of the answer.
    Notice(Level, &'a str),
    Progress(&'a Progress),
    Clear,
}

#[derive(Clone, Debug)]
pub enum Question {
    Text {
        message: String,
        default: Option<String>,
        secret: bool,
    },
    Confirm {
        message: String,
        default: bool,
    },
    Select {
        message: String,
        choices: Vec<Choice>,
        default: Option<usize>,
        several: bool,
    },
    /// The gate's question. `always` is the rule that the answer "always" would save.
    Approval {
        tool: String,
        reason: String,
        detail: Detail,
        always: Option<String>,
    },
}

#[derive(Clone, Debug)]
pub struct Choice {
    pub label: String,
    pub description: Option<String>,
}

/// Shown whole, with control characters made visible.
#[derive(Clone, Debug)]
pub enum Detail {
    Text(String),
    Diff(String),
}

#[derive(Clone, Debug)]
pub enum Answer {
    Text(String),
    Confirm(bool),
    Select(Vec<usize>),
    Approval(Approval),
}

#[derive(Clone, Debug)]
pub enum Approval {
    Once,
    Session,
    Always,
    No { reason: Option<String> },
}
