//! What the host shows to the user and asks of them. Senders pass text as it came: a console
//! makes it safe for the terminal.

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::caller::Caller;

pub trait Console: Send + Sync {
    fn show(&self, caller: &Caller, event: Event<'_>);

    /// Whether somebody is there to answer questions.
    fn interactive(&self) -> bool;

    /// Asks one question at a time, with the caller's clock paused. `None` when nobody can answer
    /// or the user backs out. Dropping the future withdraws the question.
    fn ask<'a>(&'a self, caller: &'a Caller, question: Question) -> BoxFuture<'a, Option<Answer>>;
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
    ReplyEnd { tokens: Option<u64> },
    /// `subject` is the call's main argument.
    ToolCall { id: &'a str, name: &'a str, subject: &'a str, input: &'a Value },
    ToolResult { id: &'a str, name: &'a str, ok: bool, output: &'a str, diff: Option<&'a str> },
    /// A message from ork itself, or a script's log line. Never part of the answer.
    Notice(Level, &'a str),
    Progress { label: &'a str, step: Option<u64>, total: Option<u64>, done: bool },
    Clear,
}

#[derive(Clone, Debug)]
pub enum Question {
    Text { message: String, default: Option<String>, secret: bool },
    Confirm { message: String, default: bool },
    Select { message: String, choices: Vec<Choice>, default: Option<usize> },
    /// The gate's question. `always` is the rule that the answer "always" would save.
    Approval { tool: String, input: Value, reason: String, detail: Detail, always: Option<String> },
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
    Select(usize),
    Approval(Approval),
}

#[derive(Clone, Debug)]
pub enum Approval {
    Once,
    Session,
    Always,
    No { reason: Option<String> },
}
