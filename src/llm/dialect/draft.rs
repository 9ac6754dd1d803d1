//! A reply while it arrives. Only a finished one gives tool calls.

use serde_json::{Map, Value, json};

use crate::llm::failure::{Code, Failure};
use crate::llm::message::{Message, Role, ToolCall};
use crate::llm::request::{Piece, Reply};
use crate::llm::usage::Usage;
use crate::net::json::{self, Shape};
use crate::words::brief;

const MAX_CALLS: usize = 1024;
const MAX_SIZE: usize = 32 << 20;

#[derive(Default)]
pub struct Draft {
    pub text: String,
    /// Not yet handed on.
    pub pieces: Vec<Piece>,
    pub(super) calls: Vec<DraftCall>,
    pub usage: Usage,
    /// Chat Completions' extra message fields.
    pub(super) extras: Map<String, Value>,
    /// Anthropic's content blocks, or Responses' output items.
    pub(super) blocks: Vec<Value>,
    /// The reason, in the provider's words.
    pub stop: Option<String>,
    /// The model declines, or the provider says why it stopped the reply.
    pub(super) refusal: String,
    /// How much of the text belongs to Responses' finished items.
    pub(super) settled: usize,
    /// About the bytes that are kept.
    pub size: usize,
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
    shape: Shape,
}

impl DraftCall {
    pub(super) fn restart(&mut self, arguments: &str) {
        self.shape = Shape::default();
        self.shape.feed(arguments.as_bytes());
        self.arguments = vec![arguments.into()];
    }

    fn is_resent(&self, text: &str) -> bool {
        self.shape.is_closed()
            && json::parse(text.as_bytes()).is_ok_and(|new: Value| Some(new) == self.arguments())
    }

    /// The pieces joined. Only if that is not JSON: the last of several whole objects, or the last
    /// piece from a server that resends all it has so far.
    fn arguments(&self) -> Option<Value> {
        let joined = self.arguments.concat();
        if joined.trim().is_empty() {
            return Some(json!({}));
        }
        let last_whole = || {
            self.shape.check().ok()?;
            let values = serde_json::Deserializer::from_str(&joined).into_iter();
            let mut values: Vec<Value> = values.collect::<Result<_, _>>().ok()?;
            let at = values.iter().rposition(|value| *value != json!({})).unwrap_or(0);
            values.drain(at..).next()
        };
        last_whole().or_else(|| {
            let mut pieces = self.arguments.iter().filter(|piece| !matches!(piece.trim(), "" | "{}"));
            let last = pieces.next_back()?;
            pieces.all(|piece| last.starts_with(piece.as_str())).then(|| json::parse(last.as_bytes()).ok())?
        })
    }
}

pub fn check_count(calls: usize) -> Result<(), Failure> {
    match calls {
        0..=MAX_CALLS => Ok(()),
        _ => Err(Failure::excessive(format!("it makes more than {MAX_CALLS} tool calls"))),
    }
}

impl Draft {
    pub(super) fn check(&self) -> Result<(), Failure> {
        if self.size > MAX_SIZE {
            return Err(Failure::excessive(format!("it is larger than {} MiB", MAX_SIZE >> 20)));
        }
        check_count(self.calls.len())
    }

    pub(super) fn refuse(&mut self, text: &str) {
        self.size += text.len();
        self.refusal.push_str(text);
    }

    pub(super) fn say(&mut self, text: &str) {
        if !text.is_empty() {
            self.size += text.len();
            self.text.push_str(text);
            self.pieces.push(Piece::Text(text.into()));
        }
    }

    pub(super) fn think(&mut self, text: &str) {
        if !text.is_empty() {
            self.size += text.len();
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
    ) -> Result<&mut DraftCall, Failure> {
        self.size += json::VALUE_BYTES + id.len() + name.len() + arguments.len();
        self.check()?;
        let mut is_resent = false;
        let same_index = |call: &DraftCall| index.is_none() || call.index == index;
        let latest = self.calls.iter().rposition(same_index);
        let known = match id {
            // With no ids at all, a second call shows by its name, or by new arguments after whole ones.
            "" => latest.or(self.calls.len().checked_sub(1).filter(|_| name.is_empty())).filter(|at| {
                let call = &self.calls[*at];
                if name.is_empty() || call.name.is_empty() || !call.id.is_empty() {
                    return true;
                }
                is_resent = name == call.name && call.is_resent(arguments);
                name == call.name && (is_resent || !call.shape.is_closed() || arguments.trim().is_empty())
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
        if is_resent {
            call.restart(arguments);
        } else {
            call.shape.feed(arguments.as_bytes());
            call.arguments.push(arguments.into());
        }
        self.pieces.push(Piece::Call { index: at, id, name, arguments_delta: arguments.into() });
        Ok(call)
    }

    /// The reply, and the data to echo with it.
    pub fn finish(mut self, section: &str) -> Result<(Reply, Option<Value>), Failure> {
        if !self.finished {
            return Err(Failure::broken("the connection closed before its end"));
        }
        let stop = self.stop.take().unwrap_or_default();
        let cut = match Ending::of(&stop) {
            Ending::Overflow => {
                return Err(Failure::new(
                    Code::ContextOverflow,
                    "the reply ran past the model's context window",
                ));
            }
            Ending::Broken => return Err(Failure::broken(stop)),
            Ending::Filtered => {
                let why = brief(if self.refusal.is_empty() { &self.text } else { &self.refusal }, 300);
                return Err(Failure::new(
                    Code::Refused,
                    format!("the provider stopped the reply ({stop}) {why}"),
                ));
            }
            _ if !self.refusal.is_empty() => {
                return Err(Failure::new(
                    Code::Refused,
                    format!("the model refuses: {}", brief(&self.refusal, 300)),
                ));
            }
            ending => ending == Ending::Cut,
        };
        let mut message = Message::new(Role::Assistant, self.text);
        let count = self.calls.len();
        for (at, call) in self.calls.iter().enumerate() {
            // The limit may also have struck between a call's name and its arguments.
            let cut_here = cut && at + 1 == count && call.arguments.concat().trim().is_empty();
            let Some(arguments) = call.arguments().filter(|_| !cut_here && !call.name.is_empty()) else {
                call.shape
                    .check()
                    .map_err(|why| Failure::excessive(format!("a call of {}: {why}", call.name)))?;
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

/// What a provider's reason for stopping means.
#[derive(PartialEq)]
enum Ending {
    Whole,
    Cut,
    Filtered,
    Broken,
    Overflow,
}

impl Ending {
    /// Gateways pass on the words of the model behind them, at times as `kind: DETAIL`.
    fn of(stop: &str) -> Self {
        let mut endings = stop.split(':').map(|word| match word.trim().to_lowercase().as_str() {
            "length" | "model_length" | "max_tokens" | "max_output_tokens" | "incomplete" | "pause_turn"
            | "continuation" => Self::Cut,
            "content_filter"
            | "content_filtered"
            | "sensitive"
            | "refusal"
            | "safety"
            | "recitation"
            | "blocklist"
            | "prohibited_content"
            | "spii"
            | "language"
            | "guardrail_intervened" => Self::Filtered,
            "error"
            | "network_error"
            | "insufficient_system_resource"
            | "schema_enforcement_failed"
            | "abort"
            | "cancelled"
            | "queued"
            | "in_progress"
            | "malformed_function_call"
            | "malformed_response"
            | "unexpected_tool_call"
            | "too_many_tool_calls" => Self::Broken,
            "model_context_window_exceeded" => Self::Overflow,
            _ => Self::Whole,
        });
        endings.rfind(|ending| *ending != Self::Whole).unwrap_or(Self::Whole)
    }
}
