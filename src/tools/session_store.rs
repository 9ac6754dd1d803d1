//! `session_store`, and `session_snip`, which is one of its operations.

use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Main, OnResume, Tool};
use crate::gate::{Access, Effect};
use crate::llm::{Message, Role};
use crate::session::Session;

/// Reads and changes the conversation, and the session's state.
#[derive(Deserialize, JsonSchema)]
pub struct SessionStore {
    operation: Option<Operation>,
    messages: Option<Vec<Plain>>,
    role: Option<Role>,
    content: Option<String>,
    note: Option<String>,
    title: Option<String>,
    retain_count: Option<usize>,
    key: Option<String>,
    keys: Option<Vec<String>>,
    /// Without one, `set_state` removes the key.
    value: Option<String>,
    values: Option<IndexMap<String, Option<String>>>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Operation {
    ReadMessages,
    WriteMessages,
    AppendMessage,
    AppendNote,
    GetMetadata,
    SetTitle,
    Truncate,
    Reset,
    GetState,
    SetState,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Plain {
    role: Role,
    content: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Output {
    success: bool,
    messages: Option<Vec<Plain>>,
    metadata: Option<Metadata>,
    value: Option<String>,
    values: Option<IndexMap<String, String>>,
    removed_count: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    id: String,
    title: String,
    model: String,
    message_count: usize,
    estimated_tokens: u64,
    available_models: Vec<String>,
}

impl Tool for SessionStore {
    const NAME: &'static str = "session_store";
    const ON_RESUME: OnResume = OnResume::Refills;
    const MAIN: Main = Main::Text("operation");
    type Output = Output;

    fn effects(&self, _: &Call) -> Result<Vec<Effect>> {
        let reads = matches!(
            self.operation,
            None | Some(Operation::ReadMessages | Operation::GetMetadata | Operation::GetState)
        );
        Ok(vec![if reads { Effect::Session } else { Effect::Own(Access::Edit) }])
    }

    async fn run(self, call: &Call) -> Result<Output> {
        let session = &call.services.session;
        let mut output = Output { success: true, ..Output::default() };
        let needs = |name: &str| format!("this operation needs {name}");
        match self.operation.unwrap_or(Operation::ReadMessages) {
            Operation::ReadMessages => {
                let messages = session.messages();
                let spoken = messages
                    .iter()
                    .filter(|message| message.role != Role::Tool && !message.content.is_empty());
                output.messages = Some(
                    spoken
                        .map(|message| Plain {
                            role: message.role,
                            content: message.content.clone(),
                            timestamp: message.timestamp.clone(),
                        })
                        .collect(),
                );
            }
            Operation::WriteMessages => {
                let whole = |plain: Plain| {
                    Arc::new(Message {
                        timestamp: plain.timestamp,
                        ..Message::new(plain.role, plain.content)
                    })
                };
                session.replace(
                    None,
                    self.messages.with_context(|| needs("messages"))?.into_iter().map(whole).collect(),
                )?;
            }
            Operation::AppendMessage => session.try_append(Arc::new(Message::new(
                self.role.unwrap_or_default(),
                self.content.with_context(|| needs("content"))?,
            )))?,
            Operation::AppendNote => session.try_append(Arc::new(Message::aside(
                self.note.or(self.content).with_context(|| needs("note"))?,
            )))?,
            Operation::GetMetadata => {
                let messages = session.messages();
                let available_models = call.services.settings.llm.available_models.clone();
                let id = session.id();
                let title = session.title().unwrap_or_default();
                let model = call.services.model_name();
                let estimated_tokens = messages.iter().map(|message| message.tokens()).sum();
                output.metadata = Some(Metadata {
                    id,
                    title,
                    model,
                    message_count: messages.len(),
                    estimated_tokens,
                    available_models,
                });
            }
            Operation::SetTitle => session.rename(&self.title.with_context(|| needs("title"))?),
            Operation::Truncate => output.removed_count = Some(snip(session, self.retain_count)?),
            Operation::Reset => session.reset(),
            Operation::GetState => {
                output.value = self.key.and_then(|key| session.state(&key));
                output.values = self.keys.map(|keys| {
                    keys.into_iter().filter_map(|key| Some((key.clone(), session.state(&key)?))).collect()
                });
            }
            Operation::SetState => {
                let removed = self.keys.into_iter().flatten().map(|key| (key, None));
                let changes = self
                    .key
                    .map(|key| (key, self.value))
                    .into_iter()
                    .chain(self.values.into_iter().flatten())
                    .chain(removed);
                changes.into_iter().try_for_each(|(key, value)| session.set_state(&key, value))?;
            }
        }
        Ok(output)
    }
}

/// Drops all but the first request and the last few turns.
#[derive(Deserialize, JsonSchema)]
pub struct SessionSnip {
    /// Turns to keep. Default: 3.
    retain_count: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Snipped {
    removed_count: usize,
    retained_count: usize,
}

impl Tool for SessionSnip {
    const NAME: &'static str = "session_snip";
    const ON_RESUME: OnResume = OnResume::Refills;
    type Output = Snipped;

    fn effects(&self, _: &Call) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Session])
    }

    async fn run(self, call: &Call) -> Result<Snipped> {
        let removed_count = snip(&call.services.session, self.retain_count)?;
        Ok(Snipped { removed_count, retained_count: call.services.session.messages().len() })
    }
}

fn snip(session: &Session, turns: Option<usize>) -> Result<usize> {
    let messages = session.messages();
    let starts = (0..messages.len())
        .filter(|at| messages[*at].role == Role::User && !messages[*at].aside)
        .chain([messages.len()]);
    let cut = starts.rev().nth(turns.unwrap_or(3)).unwrap_or(0);
    session.replace(Some(cut), messages[..cut.min(1)].to_vec())?;
    Ok(cut.saturating_sub(1))
}
