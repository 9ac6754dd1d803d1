//! A reply while it arrives. Only a finished one gives tool calls.

use serde_json::{Map, Value, json};

use crate::llm::failure::{Code, Failure};
use crate::llm::message::{Message, Role, ToolCall};
use crate::llm::request::{Piece, Reply};
use crate::llm::usage::Usage;

#[derive(Default)]
pub struct Draft {
    pub text: String,
    /// Not yet handed on.
    pub pieces: Vec<Piece>,
    pub(super) calls: Vec<DraftCall>,
    pub(super) usage: Usage,
    /// Chat Completions' extra message fields.
    pub(super) extras: Map<String, Value>,
    /// Anthropic's content blocks, or Responses' output items.
    pub(super) blocks: Vec<Value>,
    /// The reason, in the provider's words.
    pub stop: Option<String>,
    pub identity: crate::llm::trace::Identity,
    /// The provider has said that the reply is whole.
    pub finished: bool,
}

#[derive(Default)]
pub struct DraftCall {
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: Vec<String>,
    pub extra: Option<Value>,
}

impl Draft {
    pub(super) fn say(&mut self, text: &str) {
        if !text.is_empty() {
            self.text.push_str(text);
            self.pieces.push(Piece::Text(text.into()));
        }
    }

    pub(super) fn think(&mut self, text: &str) {
        if !text.is_empty() {
            self.pieces.push(Piece::Reasoning(text.into()));
        }
    }

    /// A new id starts a call; otherwise the piece goes on with its index, or with the last call.
    pub(super) fn call(
        &mut self,
        index: Option<u64>,
        id: &str,
        name: &str,
        arguments: &str,
    ) -> &mut DraftCall {
        let same_index = |call: &DraftCall| index.is_none() || call.index == index;
        let latest = self.calls.iter().rposition(same_index);
        let known = match id {
            // With no ids at all, a second name after whole arguments is a second call.
            "" => latest.or(self.calls.len().checked_sub(1).filter(|_| name.is_empty())).filter(|at| {
                let call = &self.calls[*at];
                let whole = || serde_json::from_str::<Value>(&call.arguments.concat()).ok();
                let resent = |old: Value| {
                    name == call.name
                        && (arguments.is_empty()
                            || serde_json::from_str(arguments).is_ok_and(|new: Value| new == old))
                };
                name.is_empty() || !call.id.is_empty() || whole().is_none_or(resent)
            }),
            _ => (self.calls.iter().rposition(|call| call.id == id && (same_index(call) || name.is_empty())))
                .or(latest.filter(|at| self.calls[*at].id.is_empty() && name.is_empty())),
        };
        let at = known.unwrap_or_else(|| {
            self.calls.push(DraftCall { index, ..DraftCall::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        let first = |slot: &mut String, value: &str| {
            (slot.is_empty() && !value.is_empty()).then(|| *slot = value.into()).map(|()| value.to_owned())
        };
        let id = first(&mut call.id, id);
        let name = first(&mut call.name, name);
        call.arguments.push(arguments.into());
        self.pieces.push(Piece::Call { index: at, id, name, arguments_delta: arguments.into() });
        call
    }

    /// The reply, and the data to echo with it.
    pub fn finish(mut self, section: &str) -> Result<(Reply, Option<Value>), Failure> {
        if !self.finished {
            return Err(Failure::broken("the connection closed before its end"));
        }
        let stop = self.stop.take().unwrap_or_default();
        let cut = matches!(stop.as_str(), "length" | "max_tokens" | "max_output_tokens");
        match stop.as_str() {
            "model_context_window_exceeded" => {
                return Err(Failure::new(
                    Code::ContextOverflow,
                    "the reply ran past the model's context window",
                ));
            }
            "error" | "network_error" | "insufficient_system_resource" | "schema_enforcement_failed" => {
                return Err(Failure::broken(stop));
            }
            "content_filter" | "sensitive" | "refusal" => {
                return Err(Failure::new(
                    Code::Refused,
                    format!(
                        "the provider stopped the reply ({stop}) {}",
                        crate::words::brief(&self.text, 300)
                    ),
                ));
            }
            _ => {}
        }
        let mut message = Message::new(Role::Assistant, self.text);
        let count = self.calls.len();
        for (at, call) in self.calls.iter().enumerate() {
            // The limit may also have struck between a call's name and its arguments.
            let cut_here = cut && at + 1 == count && call.arguments.concat().trim().is_empty();
            let Some(arguments) = arguments(&call.arguments).filter(|_| !cut_here && !call.name.is_empty())
            else {
                let advice = if cut { format!("; raise {section}:MaxTokens") } else { String::new() };
                return Err(Failure {
                    retry: !cut,
                    ..Failure::broken(format!("the arguments of {} are not whole JSON{advice}", call.name))
                });
            };
            message.tool_calls.push(ToolCall { id: call.id.clone(), name: call.name.clone(), arguments });
        }
        if self.calls.iter().any(|call| call.extra.is_some()) {
            self.extras.insert("calls".into(), self.calls.iter().map(|call| json!(call.extra)).collect());
        }
        // Plain text and calls are rebuilt from the message itself.
        let is_plain = |block: &Value| {
            matches!(block["type"].as_str(), None | Some("text" | "tool_use" | "function_call" | "message"))
                && block["phase"].is_null()
        };
        let echo = match self.blocks.iter().all(is_plain) {
            true => (!self.extras.is_empty()).then(|| self.extras.into()),
            false => Some(self.blocks.into_iter().filter(|block| !block.is_null()).collect()),
        };
        Ok((Reply { message, usage: self.usage, model: String::new(), cut }, echo))
    }
}

/// The pieces joined. Only if that is not JSON: the last of several whole objects, or the last
/// piece from a server that resends all it has so far.
fn arguments(pieces: &[String]) -> Option<Value> {
    let joined = pieces.concat();
    if joined.trim().is_empty() {
        return Some(json!({}));
    }
    let values: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(&joined).into_iter().collect();
    let last_of =
        |values: Vec<Value>| values.iter().rfind(|value| **value != json!({})).or(values.last()).cloned();
    values.ok().and_then(last_of).or_else(|| {
        let mut pieces = pieces.iter().filter(|piece| !matches!(piece.trim(), "" | "{}"));
        let last = pieces.next_back()?;
        pieces.all(|piece| last.starts_with(piece.as_str())).then(|| serde_json::from_str(last).ok())?
    })
}
