//! A run as the store has it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::journal::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Queued,
    Running,
    /// It waits for an answer.
    Paused,
    /// Its process has gone, or was stopped.
    Interrupted,
    Done,
    Failed,
    Cancelled,
}

impl State {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

impl std::fmt::Display for State {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.pad(json!(self).as_str().unwrap_or_default())
    }
}

/// What is asked for.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Order {
    pub crew: String,
    pub inputs: Option<Value>,
    /// For whoever asks, to find the run by.
    pub label: Option<String>,
    /// Anything else that they need in order to resume it.
    pub context: Value,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "Row")]
pub struct Run {
    pub id: String,
    /// Higher for a later run.
    pub number: i64,
    pub state: State,
    pub crew: String,
    pub label: Option<String>,
    pub inputs: Option<Value>,
    pub context: Value,
    pub created: Timestamp,
    pub updated: Timestamp,
    pub result: Value,
    /// The result as text.
    pub summary: String,
    /// Why the result is not the script's value itself.
    pub note: Option<String>,
    pub declarative: bool,
    pub error: Option<String>,
    pub question: Option<String>,
    pub(super) asked: Option<Key>,
    pub answer: Option<String>,
    pub(super) owner: Option<i64>,
    pub(super) lease: Option<String>,
}

#[derive(Deserialize)]
struct Row {
    id: String,
    number: i64,
    state: State,
    request: String,
    outcome: Option<String>,
    answer: Option<String>,
    owner: Option<i64>,
    lease: Option<String>,
    created: i64,
    updated: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Outcome {
    result: Value,
    summary: String,
    note: Option<String>,
    declarative: bool,
    error: Option<String>,
    question: Option<String>,
    asked: Option<Key>,
}

impl Run {
    pub(super) fn outcome(&self) -> Value {
        let Self { result, summary, note, declarative, error, question, asked, .. } = self;
        json!({
            "result": result, "summary": summary, "note": note, "declarative": declarative,
            "error": error, "question": question, "asked": asked,
        })
    }
}

impl TryFrom<Row> for Run {
    type Error = anyhow::Error;

    fn try_from(row: Row) -> anyhow::Result<Self> {
        let Row { id, number, state, owner, lease, .. } = row;
        let Order { crew, inputs, label, context } = serde_json::from_str(&row.request)?;
        let Outcome { result, summary, note, declarative, error, question, asked } =
            serde_json::from_str(row.outcome.as_deref().unwrap_or("{}"))?;
        Ok(Self {
            created: Timestamp::from_millisecond(row.created)?,
            updated: Timestamp::from_millisecond(row.updated)?,
            answer: row.answer.as_deref().map(serde_json::from_str).transpose()?,
            id,
            number,
            state,
            crew,
            label,
            inputs,
            context,
            result,
            summary,
            note,
            declarative,
            error,
            question,
            asked,
            owner,
            lease,
        })
    }
}
