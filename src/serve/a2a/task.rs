//! A run as an A2A task, and a message as a crew's inputs.

use a2a::{A2AError, Message, PartContent, TaskState};
use serde_json::{Map, Value, json};

use crate::runs::{Run, State};
use crate::serve::crews;

/// A task's label is this and its context. Other runs are the user's, and no caller sees them.
pub const LABEL: &str = "a2a:";

pub fn context(run: &Run) -> Option<&str> {
    run.label.as_ref()?.strip_prefix(LABEL)
}

pub fn state(run: &Run) -> TaskState {
    match run.state {
        State::Queued => TaskState::Submitted,
        State::Running | State::Interrupted => TaskState::Working,
        State::Paused => TaskState::InputRequired,
        State::Done => TaskState::Completed,
        State::Failed => TaskState::Failed,
        State::Cancelled => TaskState::Canceled,
    }
}

fn status(run: &Run) -> Value {
    let time = run.updated;
    let mut status = json!({ "state": state(run), "timestamp": format!("{time:.3}") });
    let said = match run.state {
        State::Paused => Some(crews::question(run)),
        State::Failed => run.error.clone(),
        _ => None,
    };
    if let Some(text) = said {
        status["message"] = json!({
            "messageId": format!("{}-{}", run.id, run.updated.as_millisecond()),
            "taskId": run.id,
            "contextId": context(run),
            "role": a2a::Role::Agent,
            "parts": [{ "text": text }],
        });
    }
    status
}

fn artifact(run: &Run) -> Option<Value> {
    if run.state != State::Done {
        return None;
    }
    let mut parts = vec![json!({ "text": run.summary, "mediaType": "text/plain" })];
    let result = &run.result;
    if !result.is_null() && !result.is_string() {
        parts.push(json!({ "data": result, "mediaType": "application/json" }));
    }
    Some(json!({ "artifactId": "result", "name": "result", "parts": parts }))
}

pub fn of(run: &Run, with_artifacts: bool) -> Value {
    let mut task = json!({ "id": run.id, "contextId": context(run), "status": status(run) });
    if let Some(artifact) = with_artifacts.then(|| artifact(run)).flatten() {
        task["artifacts"] = json!([artifact]);
    }
    task
}

/// The events of a stream for a run that has just changed.
pub fn updates(run: &Run) -> Vec<Value> {
    let id = &run.id;
    let context = context(run);
    let result = artifact(run).map(|artifact| {
        json!({ "artifactUpdate": { "taskId": id, "contextId": context, "artifact": artifact, "lastChunk": true } })
    });
    let status = json!({ "statusUpdate": { "taskId": id, "contextId": context, "status": status(run) } });
    result.into_iter().chain([status]).collect()
}

/// The fields of the data parts, and the text parts as `text`.
pub fn inputs(message: &Message) -> Result<Map<String, Value>, A2AError> {
    let mut inputs = Map::new();
    let mut texts = Vec::new();
    for part in &message.parts {
        match &part.content {
            PartContent::Text(text) => texts.push(text.as_str()),
            PartContent::Data(Value::Object(fields)) => inputs.extend(fields.clone()),
            PartContent::Data(other) => drop(inputs.insert("data".into(), other.clone())),
            PartContent::Raw(_) | PartContent::Url(_) => {
                let why = "a crew takes text and data, not files";
                return Err(A2AError::new(a2a::error_code::CONTENT_TYPE_NOT_SUPPORTED, why));
            }
        }
    }
    if !texts.is_empty() {
        inputs.insert("text".into(), texts.join("\n").into());
    }
    Ok(inputs)
}
