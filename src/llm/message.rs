//! The one message model behind every dialect. It is also the stored format of a session.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::privacy::Guard;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    #[default]
    User,
    Assistant,
    Tool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Message {
    pub role: Role,
    pub content: String,
    /// A speaker's name, or the tool that a result comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
    /// A user message that the user did not type, such as a summary or a hook's context.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub aside: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub echo: Option<Echo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<String>,
    #[serde(skip)]
    pub memo: Memo,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    pub media_type: String,
    /// Base64.
    pub data: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: Value,
}

/// Reasoning and signatures that the same model must get back unchanged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Echo {
    /// The dialect and the model.
    pub owner: String,
    /// A hash of all that came before the message. Anthropic binds thinking to that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    pub data: Value,
}

/// Work done once per message rather than once per request. A copy starts afresh.
#[derive(Debug, Default)]
pub struct Memo {
    encoded: Mutex<Option<(u64, String)>>,
    summary: OnceLock<(u64, u64)>,
    /// The message as a model gets it, where that differs.
    masked: OnceLock<Option<Arc<Message>>>,
}

impl Clone for Memo {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Image {
    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.data)
    }
}

/// Four ASCII characters to a token, and one of any other script.
pub fn estimate_tokens(text: &str) -> u64 {
    let ascii = text.bytes().filter(u8::is_ascii).count();
    (ascii.div_ceil(4) + (text.len() - ascii) / 3) as u64
}

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Message {
    pub fn new(role: Role, content: impl Into<String>) -> Self {
        Self { role, content: content.into(), ..Self::default() }
    }

    pub fn aside(content: impl Into<String>) -> Self {
        Self { aside: true, ..Self::new(Role::User, content) }
    }

    pub fn result(call: &ToolCall, content: String, is_error: bool) -> Self {
        Self {
            tool_call_id: Some(call.id.clone()),
            name: Some(call.name.clone()),
            is_error,
            ..Self::new(Role::Tool, content)
        }
    }

    /// `None` if there is nothing to mask.
    pub(super) fn masked_once(&self, guard: Guard) -> Option<Arc<Self>> {
        let masked = || {
            let mut copy = self.clone();
            let mut has_changed = guard.mask_in_place(&mut copy.content) | copy.mask_echo(guard);
            for call in &mut copy.tool_calls {
                has_changed |= guard.mask_value(&mut call.arguments);
            }
            has_changed.then(|| Arc::new(copy))
        };
        self.memo.masked.get_or_init(masked).clone()
    }

    /// Whether it changed. A list of blocks is signed, and would be refused once changed, so it is left out.
    pub(super) fn mask_echo(&mut self, guard: Guard) -> bool {
        let has_changed = self.echo.as_mut().is_some_and(|echo| guard.mask_value(&mut echo.data));
        self.echo.take_if(|echo| has_changed && echo.data.is_array());
        has_changed
    }

    fn summary(&self) -> (u64, u64) {
        *self.memo.summary.get_or_init(|| {
            let calls: String =
                self.tool_calls.iter().map(|call| format!("{}{}", call.name, call.arguments)).collect();
            let tokens = 4
                + estimate_tokens(&self.content)
                + estimate_tokens(&calls)
                + 1200 * self.images.len() as u64;
            (tokens, hash_of((self.role, &self.content, calls, self.images.len())))
        })
    }

    pub fn tokens(&self) -> u64 {
        self.summary().0
    }

    pub(super) fn fingerprint(&self) -> u64 {
        self.summary().1
    }

    /// Appends this message's wire form, which `encode` makes once for each `key`.
    pub(super) fn append_encoded(&self, out: &mut String, key: u64, encode: impl FnOnce() -> Vec<Value>) {
        let mut memo = self.memo.encoded.lock();
        if memo.as_ref().is_none_or(|(known, _)| *known != key) {
            *memo = Some((key, encode().iter().map(Value::to_string).collect::<Vec<_>>().join(",")));
        }
        if let Some((_, encoded)) = memo.as_ref().filter(|(_, encoded)| !encoded.is_empty()) {
            if !out.ends_with('[') {
                out.push(',');
            }
            out.push_str(encoded);
        }
    }
}

/// A history that every provider accepts: each call is followed by exactly one result.
pub fn repair(messages: &[Arc<Message>]) -> Vec<Arc<Message>> {
    let mut repaired = Vec::with_capacity(messages.len());
    for (index, message) in messages.iter().enumerate() {
        let is_blank = || {
            message.tool_calls.is_empty() && message.images.is_empty() && message.content.trim().is_empty()
        };
        if message.role == Role::Tool || (is_blank() && message.role != Role::User) {
            continue;
        }
        repaired.push(message.clone());
        for call in &message.tool_calls {
            let mut exchange = messages[index + 1..].iter().take_while(|later| later.role != Role::Assistant);
            let result = exchange
                .find(|later| later.role == Role::Tool && later.tool_call_id.as_ref() == Some(&call.id));
            let interrupted =
                || Arc::new(Message::result(call, "ERROR: interrupted before it gave a result".into(), true));
            repaired.push(result.cloned().unwrap_or_else(interrupted));
        }
    }
    repaired
}

/// Some servers send no id, or the same one at every turn.
pub fn make_ids_unique(calls: &mut [ToolCall], history: &[Arc<Message>]) {
    let mut fresh = HashSet::new();
    for call in calls {
        let used = history.iter().flat_map(|message| &message.tool_calls).any(|old| old.id == call.id);
        if call.id.is_empty() || used || fresh.contains(&call.id) {
            call.id = format!("call_{:016x}", fastrand::u64(..));
        }
        fresh.insert(call.id.clone());
    }
}
