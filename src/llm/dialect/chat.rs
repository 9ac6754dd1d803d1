//! OpenAI Chat Completions, as a dozen vendors speak it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Draft, ONLY_JSON, Wire, append, cache_control, legal_name, mentions_json, parse, schema, schema_in_words,
};
use crate::llm::failure::Failure;
use crate::llm::message::{Image, Message, Role};
use crate::llm::request::Format;
use crate::llm::usage::Usage;
use crate::llm::vendor::Switch;
use crate::net::json::size_of;
use crate::settings::{Effort, Provider};

pub fn encode(wire: &Wire) -> String {
    let vendor = wire.endpoint.vendor;
    let mut fields = json!({
        "model": wire.model,
        "stream": true,
        "temperature": wire.temperature(),
        vendor.max_tokens_field: wire.max_tokens(),
    });
    if vendor.asks_usage {
        fields["stream_options"] = json!({ "include_usage": true });
    }
    add_thinking(wire, &mut fields);
    let marks = wire.cache();
    if marks.system_prompt || marks.tools || marks.messages {
        fields["cache_control"] = cache_control(&marks);
    }
    let mut instruction = None;
    fields["response_format"] = match &wire.request.options.response_format {
        Some(Format::JsonSchema { name, schema, strict }) if vendor.json_schema => {
            let strict = *strict && (vendor.provider != Provider::Responses || schema::is_closed(schema));
            json!({ "type": "json_schema", "json_schema": { "name": name, "schema": schema, "strict": strict } })
        }
        Some(Format::JsonSchema { schema, .. }) => {
            instruction = Some(schema_in_words(wire, schema));
            json!({ "type": "json_object" })
        }
        Some(Format::JsonObject) => {
            instruction = (!mentions_json(&wire.request.messages)).then(|| ONLY_JSON.into());
            json!({ "type": "json_object" })
        }
        Some(Format::Text) | None => Value::Null,
    };
    let tools = wire.tools(|tool| json!({ "type": "function", "function": tool }));
    let mut body = wire.open_body(fields, tools, "messages");
    let key = wire.key();
    // A result is text only, so its images follow the last result as a user message.
    let mut images: Vec<Image> = Vec::new();
    let mut given = wire.request.messages.iter().map(|message| &**message).peekable();
    // Many templates take only one system message.
    let opening = instruction.map(|instruction| {
        let system = given.next_if(|first| first.role == Role::System);
        let system = system.map_or(String::new(), |system| format!("{}\n\n", system.content));
        Message::new(Role::System, system + &instruction)
    });
    let mut messages = opening.iter().chain(given).peekable();
    let mut last_role = Role::System;
    let mut write = |message: &Message| {
        // Mistral refuses a user's message right after a result.
        if vendor.provider == Provider::Mistral && (last_role, message.role) == (Role::Tool, Role::User) {
            body += r#",{"role":"assistant","content":"Noted."}"#;
        }
        last_role = message.role;
        message.append_encoded(&mut body, key, || vec![encode_message(wire, message)]);
    };
    while let Some(message) = messages.next() {
        write(message);
        if message.role == Role::Tool {
            images.extend(message.images.iter().cloned());
        }
        if !images.is_empty() && messages.peek().is_none_or(|next| next.role != Role::Tool) {
            let shown = Message {
                images: std::mem::take(&mut images),
                ..Message::new(Role::User, "The images that the tools returned:")
            };
            write(&shown);
        }
    }
    body + "]}"
}

fn add_thinking(wire: &Wire, fields: &mut Value) {
    let vendor = wire.endpoint.vendor;
    let (enabled, effort) = wire.thinking();
    fields["reasoning_effort"] = json!(effort);
    match (vendor.switch, enabled) {
        (Switch::ReasoningObject, _) => {
            let effort = fields["reasoning_effort"].take();
            fields["reasoning"] = if effort.is_null() {
                json!(enabled.map(|on| json!({ "enabled": on })))
            } else {
                json!({ "effort": effort })
            };
        }
        (_, None) | (Switch::Effort, Some(true)) => {}
        (Switch::Effort, Some(false)) if vendor.efforts.contains(&Effort::None) => {
            fields["reasoning_effort"] = "none".into()
        }
        (Switch::Effort, Some(false)) => wire.cannot("Thinking:Enabled false"),
        (Switch::ThinkingType, Some(on)) => {
            fields["thinking"] = json!({ "type": if on { "enabled" } else { "disabled" } })
        }
        (Switch::ChatTemplate, Some(on)) => fields["chat_template_kwargs"] = json!({ "enable_thinking": on }),
    }
    if vendor.provider == Provider::Deepseek && enabled != Some(false) && !fields["temperature"].is_null() {
        wire.cannot("Temperature while it thinks");
    }
    if vendor.provider == Provider::Zai && !wire.request.tools.list.is_empty() {
        fields["tool_stream"] = true.into();
    }
}

fn encode_message(wire: &Wire, message: &Message) -> Value {
    let mut out = json!({ "role": message.role, "content": message.content });
    if let Some(id) = &message.tool_call_id {
        out["tool_call_id"] = wire.legal_id(id).into();
        return out;
    }
    let provider = wire.endpoint.vendor.provider;
    if let Some(name) = message.name.as_ref().filter(|_| provider != Provider::Mistral) {
        out["name"] =
            name.replace(|letter: char| letter.is_whitespace() || "<|\\/>".contains(letter), "_").into();
    }
    if !message.images.is_empty() {
        let images = message
            .images
            .iter()
            .map(|image| json!({ "type": "image_url", "image_url": { "url": image.data_url() } }));
        out["content"] = text_part(message).into_iter().chain(images).collect();
    }
    let echo = wire.echo_of(message).unwrap_or(&Value::Null);
    if !message.tool_calls.is_empty() {
        let calls = message.tool_calls.iter().enumerate().map(|(at, call)| {
            let function = json!({ "name": legal_name(&call.name), "arguments": call.arguments.to_string() });
            let mut call = json!({ "id": wire.legal_id(&call.id), "type": "function", "function": function });
            if let Some(extra) = echo["calls"].get(at).filter(|extra| !extra.is_null()) {
                call["extra_content"] = extra.clone();
            } else if provider == Provider::Gemini && at == 0 {
                // Gemini refuses an unsigned call, such as another model's, unless it is marked so.
                call["extra_content"] =
                    json!({ "google": { "thought_signature": "skip_thought_signature_validator" } });
            }
            call
        });
        out["tool_calls"] = calls.collect();
    }
    for field in ["reasoning_content", "reasoning", "reasoning_details"]
        .into_iter()
        .filter(|field| !echo[field].is_null())
    {
        out[field] = echo[field].clone();
    }
    if let Some(thinking) = echo["thinking"].as_str() {
        let mut thought = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": thinking }] });
        if let Some(signature) = echo.get("signature") {
            thought["signature"] = signature.clone();
        }
        out["content"] = [thought].into_iter().chain(text_part(message)).collect();
    }
    if wire.endpoint.vendor.demands_reasoning
        && message.role == Role::Assistant
        && out.get("reasoning_content").is_none()
    {
        // An empty one counts as missing.
        out["reasoning_content"] = " ".into();
    }
    out
}

/// Moonshot refuses an empty one.
fn text_part(message: &Message) -> Option<Value> {
    (!message.content.is_empty()).then(|| json!({ "type": "text", "text": message.content }))
}

/// Typed, unlike the other dialects' events, because local servers send one for each token.
#[derive(Default, Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Value>,
    error: Option<Value>,
    /// Mistral's errors are flat.
    message: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    message: Option<Delta>,
    finish_reason: Option<String>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<Value>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<Value>>,
}

pub fn decode(data: &str, draft: &mut Draft) -> Result<(), Failure> {
    let chunk: Chunk = parse(data)?;
    if chunk.error.is_some() || (chunk.message.is_some() && data.contains("\"error\"")) {
        return Err(Failure::from_body(None, data));
    }
    if let Some(usage) = &chunk.usage {
        draft.usage = Usage::from_openai(usage);
    }
    let Some(choice) = chunk.choices.into_iter().flatten().next() else { return Ok(()) };
    if let Some(error) = choice.error {
        return Err(Failure::from_body(None, &error.to_string()));
    }
    let whole = choice.delta.is_none() && choice.message.is_some();
    if let Some(delta) = choice.delta.or(choice.message) {
        read_delta(delta, whole, draft)?;
    }
    if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
        draft.stop = Some(reason);
    }
    draft.finished |= whole || draft.stop.is_some();
    Ok(())
}

fn read_delta(delta: Delta, whole: bool, draft: &mut Draft) -> Result<(), Failure> {
    let mut think = |field: &str, text: &str| {
        append(draft.extras.entry(field).or_insert(Value::Null), text);
        draft.think(text);
    };
    match (delta.reasoning_content, delta.reasoning) {
        (Some(text), _) if !text.is_empty() => think("reasoning_content", &text),
        (_, Some(text)) if !text.is_empty() => think("reasoning", &text),
        _ => {}
    }
    let parts = delta.content.as_ref().and_then(Value::as_array).into_iter().flatten();
    for thought in parts.clone().filter_map(|part| part["thinking"].as_array()).flatten() {
        think("thinking", thought["text"].as_str().unwrap_or(""));
    }
    if let Some(signature) =
        parts.clone().map(|part| &part["signature"]).rfind(|signature| signature.is_string())
    {
        draft.extras.insert("signature".into(), signature.clone());
    }
    let texts = delta.content.iter().chain(parts.map(|part| &part["text"])).filter_map(Value::as_str);
    texts.for_each(|text| draft.say(text));
    draft.refuse(delta.refusal.as_deref().unwrap_or(""));
    for detail in delta.reasoning_details.into_iter().flatten() {
        draft.size += merge_detail(draft.extras.entry("reasoning_details").or_insert(json!([])), detail);
    }
    for (position, call) in delta.tool_calls.into_iter().flatten().enumerate() {
        let text = |value: &Value| {
            if value.is_null() {
                String::new()
            } else {
                value.as_str().map_or_else(|| value.to_string(), String::from)
            }
        };
        let index = if whole { Some(position as u64) } else { call["index"].as_u64() };
        let extra = call.get("extra_content").filter(|extra| !extra.is_null());
        draft.size += extra.map_or(0, size_of);
        let drafted = draft.call(
            index,
            &text(&call["id"]),
            &text(&call["function"]["name"]),
            &text(&call["function"]["arguments"]),
        )?;
        drafted.extra = drafted.extra.take().or(extra.cloned());
    }
    Ok(())
}

/// OpenRouter streams one reasoning block as many pieces with the same index and type. Gives the size added.
fn merge_detail(details: &mut Value, piece: Value) -> usize {
    let Some(details) = details.as_array_mut() else { return 0 };
    let same = details.last_mut().filter(|last| {
        last["index"] == piece["index"]
            && last["type"] == piece["type"]
            && piece["data"].is_null()
            && last.is_object()
    });
    let Some(last) = same else {
        let size = size_of(&piece);
        details.push(piece);
        return size;
    };
    let merge = |(key, value): (&String, &Value)| match (key.as_str(), value.as_str()) {
        ("text" | "summary", Some(more)) => {
            append(&mut last[key], more);
            more.len()
        }
        _ if last[key] == *value => 0,
        _ => {
            last[key] = value.clone();
            key.len() + size_of(value)
        }
    };
    piece
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null() && **value != "")
        .map(merge)
        .sum()
}
