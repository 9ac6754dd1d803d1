//! What is asked of a model, and what comes back.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::message::{Message, estimate_tokens};
use super::usage::Usage;
use crate::settings::Effort;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    pub profile: Option<String>,
    pub model: Option<String>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    pub effort: Option<Effort>,
    pub cache: Option<CacheMarks>,
    pub response_format: Option<Format>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CacheMarks {
    pub system_prompt: bool,
    pub tools: bool,
    /// The conversation so far.
    pub messages: bool,
    pub ttl: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Format {
    Text,
    JsonObject,
    JsonSchema { name: String, schema: Value, strict: bool },
}

#[derive(Clone, Debug, Serialize)]
pub struct ToolOffer {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

/// The tools of a request, with what is derived from them once.
#[derive(Debug, Default)]
pub struct Offers {
    pub list: Vec<ToolOffer>,
    pub tokens: u64,
    pub(super) fingerprint: u64,
    /// Their wire form in each dialect, without and with a cache mark.
    pub(super) encoded: [std::sync::OnceLock<String>; 3],
}

impl Offers {
    pub fn new(mut list: Vec<ToolOffer>) -> Arc<Self> {
        for offer in &mut list {
            super::screen::offer(offer);
            // Providers refuse a schema that does not say so.
            if let Some(schema) = offer.parameters.as_object_mut() {
                schema.entry("type").or_insert("object".into());
            }
        }
        let text = serde_json::to_string(&list).unwrap_or_default();
        let tokens = if list.is_empty() { 0 } else { estimate_tokens(&text) };
        Arc::new(Self { tokens, fingerprint: super::message::hash_of(text), list, ..Self::default() })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub messages: Vec<Arc<Message>>,
    pub tools: Arc<Offers>,
    pub options: Options,
}

impl Request {
    pub fn tokens(&self) -> u64 {
        self.tools.tokens + self.messages.iter().map(|message| message.tokens()).sum::<u64>()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    pub message: Message,
    #[serde(default)]
    pub usage: Usage,
    #[serde(default)]
    pub model: String,
    /// The token limit cut the answer short.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut: bool,
}

/// A part of a reply, as it streams.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Piece {
    Text(String),
    Reasoning(String),
    #[serde(rename_all = "camelCase")]
    Call {
        index: usize,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<String>,
        arguments_delta: String,
    },
}

/// Takes pieces in batches. Without one, nobody sees a reply until it is whole.
pub type Sink<'a> = Option<&'a (dyn Fn(Vec<Piece>) + Send + Sync)>;

/// For a reply that did not stream.
pub fn deliver_whole(reply: Reply, sink: Sink<'_>) -> Reply {
    if let Some(sink) = sink.filter(|_| !reply.message.content.is_empty()) {
        sink(vec![Piece::Text(reply.message.content.clone())]);
    }
    reply
}
