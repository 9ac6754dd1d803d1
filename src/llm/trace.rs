//! What a model call adds to its span.

use std::sync::Arc;

use ork_runtime::Fault;
use serde_json::{Value, json};

use super::dialect::Draft;
use super::failure::Failure;
use super::{Endpoint, Message, Reply, Request, Role, Usage};
use crate::caller::Caller;
use crate::telemetry::{self, Span, cut};

/// Of a long conversation, a span takes the latest messages that fit.
const MAX_MESSAGES_BYTES: usize = 48 << 10;

/// What a server calls its reply and its model. Read only while telemetry is on.
#[derive(Default)]
pub struct Identity {
    id: Option<String>,
    model: Option<String>,
    events_read: u8,
}

impl Identity {
    /// Every dialect tells both at the start of a reply.
    pub fn read(&mut self, data: &str) {
        if !telemetry::is_on() || self.id.is_some() || self.events_read == 3 {
            return;
        }
        self.events_read += 1;
        let event: Value = serde_json::from_str(data).unwrap_or_default();
        let reply = event.get("message").or(event.get("response")).unwrap_or(&event);
        let text = |key: &str| reply[key].as_str().filter(|text| !text.is_empty()).map(String::from);
        self.id = text("id");
        self.model = text("model").or(self.model.take());
    }
}

/// The span of one request. A retry has its own.
pub struct Chat {
    span: Span,
    stop: Option<String>,
}

impl Chat {
    pub fn start(caller: &Caller, endpoint: &Endpoint, model: &str, request: &Request) -> Self {
        let chat = Self::open(caller, endpoint.vendor.name, model, request);
        let server = &endpoint.base.0;
        chat.span
            .set("gen_ai.request.temperature", request.options.temperature.or(endpoint.settings.temperature))
            .count("gen_ai.request.max_tokens", request.options.max_tokens.or(endpoint.settings.max_tokens))
            .text("server.address", server.host_str())
            .count("server.port", server.port_or_known_default().map(u64::from));
        chat
    }

    fn open(caller: &Caller, provider: &str, model: &str, request: &Request) -> Self {
        let span = telemetry::model_call(caller, "chat", provider, model);
        span.content("gen_ai.input.messages", || latest(&request.messages));
        Self { span, stop: None }
    }

    /// For the reply of a test, a recording or the echo.
    pub fn stood_in(caller: &Caller, request: &Request, reply: &Reply) {
        Self::open(caller, "mock", &reply.model, request).succeed(reply);
    }

    pub fn heard(&mut self, draft: &Draft) {
        self.stop = draft.stop.clone().filter(|stop| !stop.is_empty());
        self.span
            .text("gen_ai.response.id", draft.identity.id.as_deref())
            .text("gen_ai.response.model", draft.identity.model.as_deref());
    }

    pub fn end(self, outcome: &Result<Reply, Failure>) {
        match outcome {
            Ok(reply) => self.succeed(reply),
            Err(failure) => self.span.end(Some(&fault(failure))),
        }
    }

    fn succeed(self, reply: &Reply) {
        if !self.span.is_recording() {
            return;
        }
        let implied = if reply.message.tool_calls.is_empty() { "stop" } else { "tool_calls" };
        let stop = cut(self.stop.as_deref().unwrap_or(implied));
        let reasons =
            opentelemetry::Value::Array(vec![opentelemetry::StringValue::from(stop.clone())].into());
        self.span.set("gen_ai.response.finish_reasons", Some(reasons)).content(
            "gen_ai.output.messages",
            || {
                let mut said = described(&reply.message);
                said["finish_reason"] = stop.into();
                json!([said]).to_string()
            },
        );
        end_with_usage(self.span, Ok(reply.usage));
    }
}

/// Without the message, in which a server may have echoed the key.
fn fault(failure: &Failure) -> Fault {
    let code = json!(failure.code);
    Fault::new("LlmError", code.as_str().unwrap_or("")).with("code", code)
}

pub fn end_embeddings(span: Span, answer: &Result<Value, Failure>) {
    end_with_usage(span, answer.as_ref().map(|answer| Usage::from_openai(&answer["usage"])));
}

fn end_with_usage(span: Span, outcome: Result<Usage, &Failure>) {
    if let Ok(usage) = outcome {
        span.count("gen_ai.usage.input_tokens", usage.prompt_tokens)
            .count("gen_ai.usage.output_tokens", usage.completion_tokens)
            .count("gen_ai.usage.cache_read.input_tokens", usage.cache_hit_tokens)
            .count("gen_ai.usage.cache_write.input_tokens", usage.cache_write_tokens)
            .count("gen_ai.usage.reasoning.output_tokens", usage.reasoning_tokens)
            .set("orkeon.llm.cost", usage.cost);
    }
    span.end(outcome.err().map(fault).as_ref());
}

/// In the conventions' shape. Images stay out.
fn described(message: &Message) -> Value {
    let text = cut(&message.content);
    let said = match message.role {
        Role::Tool => {
            Some(json!({ "type": "tool_call_response", "id": message.tool_call_id, "response": text }))
        }
        _ => (!text.is_empty()).then(|| json!({ "type": "text", "content": text })),
    };
    let calls = message.tool_calls.iter().map(|call| {
        let arguments = cut(&call.arguments.to_string());
        json!({ "type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments })
    });
    json!({ "role": message.role, "parts": said.into_iter().chain(calls).collect::<Value>() })
}

fn latest(messages: &[Arc<Message>]) -> String {
    let mut bytes = 0;
    let texts = messages.iter().rev().map(|message| described(message).to_string());
    let mut kept: Vec<_> = texts
        .take_while(|text| {
            let had_room = bytes < MAX_MESSAGES_BYTES;
            bytes += text.len();
            had_room
        })
        .collect();
    kept.reverse();
    format!("[{}]", kept.join(","))
}
