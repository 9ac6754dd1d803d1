//! Anthropic Messages.

use serde_json::{Value, json};

use super::{Draft, ONLY_JSON, Wire, append, cache_control, legal_name, schema, schema_in_words};
use crate::llm::failure::Failure;
use crate::llm::message::{Message, Role, hash_of};
use crate::llm::request::Format;
use crate::llm::usage::tokens;
use crate::net::json::size_of;
use crate::settings::Effort;

/// The field is required, and counts thinking too.
const DEFAULT_MAX_TOKENS: u64 = 16_384;
const LEAST_THINKING: u64 = 1024;
const MAX_BLOCKS: u64 = 10_000;

/// The body, and the hash of the prefix that the reply's thinking will be bound to.
pub fn encode(wire: &Wire) -> (String, Option<String>) {
    let marks = wire.cache();
    let messages = || wire.request.messages.iter();
    let mut system: Vec<_> = messages()
        .filter(|message| message.role == Role::System)
        .map(|message| text_block(&message.content))
        .collect();
    let max_tokens = wire.max_tokens().unwrap_or(DEFAULT_MAX_TOKENS);
    let (thinking, effort) = thinking(wire, max_tokens);
    let mut output = json!({});
    if let Some(effort) = effort {
        output["effort"] = json!(effort);
    }
    match &wire.request.options.response_format {
        Some(Format::JsonSchema { schema, .. }) => match schema::for_anthropic(schema) {
            Some(schema) => output["format"] = json!({ "type": "json_schema", "schema": schema }),
            None => system.push(text_block(&schema_in_words(wire, schema))),
        },
        Some(Format::JsonObject) => system.push(text_block(ONLY_JSON)),
        Some(Format::Text) | None => {}
    }
    let mut prefix = hash_of((wire.request.tools.fingerprint, json!(system).to_string()));
    if let Some(last) = system.last_mut().filter(|_| marks.system_prompt) {
        last["cache_control"] = cache_control(&marks);
    }
    wire.temperature();
    let fields = json!({
        "model": wire.model,
        "stream": true,
        "max_tokens": max_tokens,
        "system": (!system.is_empty()).then_some(system),
        "thinking": thinking,
        "output_config": (output != json!({})).then_some(output),
        "cache_control": marks.messages.then(|| cache_control(&marks)),
    });
    let tools = wire.tools(
        |tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters }),
    );
    let marked = tools.and_then(|tools| tools.strip_suffix("}]")).filter(|_| marks.tools);
    let marked = marked.map(|open| format!("{open},\"cache_control\":{}}}]", cache_control(&marks)));
    let mut body = wire.open_body(fields, marked.as_deref().or(tools), "messages");
    let key = wire.key();
    // Results and the user's next words share one turn.
    let mut speaking = None;
    for message in messages().filter(|message| message.role != Role::System) {
        let role = if message.role == Role::Assistant { "assistant" } else { "user" };
        if speaking != Some(role) {
            body += if speaking.is_some() { "]}," } else { "" };
            body += &format!("{{\"role\":\"{role}\",\"content\":[");
        }
        speaking = Some(role);
        // Thinking from before an edit of the history would be refused, so it is left out.
        let bound = message.echo.as_ref().is_some_and(|echo| echo.prefix == Some(format!("{prefix:x}")));
        message.append_encoded(&mut body, key ^ u64::from(bound), || blocks(wire, message, bound));
        prefix = hash_of((prefix, message.fingerprint(), bound));
    }
    (body + if speaking.is_some() { "]}]}" } else { "]}" }, Some(format!("{prefix:x}")))
}

/// As `("opus", (4, 5))` for `claude-opus-4-5-20251101`.
fn generation(model: &str) -> Option<(&str, (u8, u8))> {
    let mut words = model.split_once("claude-")?.1.split(['-', '.', '@']);
    let family = words.next()?;
    let mut number = || words.next()?.parse().ok();
    Some((family, (number()?, number().unwrap_or(0))))
}

/// The field `thinking`, and the effort. Each generation refuses what another needs.
fn thinking(wire: &Wire, max_tokens: u64) -> (Option<Value>, Option<Effort>) {
    let (enabled, effort) = wire.thinking();
    let (family, version) = generation(wire.model).unwrap_or(("", (5, 0)));
    let always_thinks = matches!(family, "fable" | "mythos") || (family != "haiku" && version >= (5, 5));
    if enabled == Some(false) && always_thinks {
        wire.cannot("Thinking:Enabled false with this model, so the effort low is sent");
        return (None, Some(Effort::Low));
    }
    if enabled == Some(false) {
        return (Some(json!({ "type": "disabled" })), None);
    }
    if version >= (4, 6) {
        let effort = effort
            .map(|effort| if (effort, version) == (Effort::Xhigh, (4, 6)) { Effort::High } else { effort });
        return (enabled.map(|_| json!({ "type": "adaptive", "display": "summarized" })), effort);
    }
    let eighths = match effort {
        None if enabled.is_none() => return (None, None),
        Some(Effort::Low) => 1,
        None | Some(Effort::Medium) => 2,
        Some(_) => 4,
    };
    let budget = (max_tokens / 8 * eighths).max(LEAST_THINKING);
    if budget >= max_tokens {
        wire.cannot("thinking within so few MaxTokens");
    }
    ((budget < max_tokens).then(|| json!({ "type": "enabled", "budget_tokens": budget })), None)
}

fn text_block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn blocks(wire: &Wire, message: &Message, bound: bool) -> Vec<Value> {
    let images = message.images.iter().map(|image| {
        json!({
            "type": "image",
            "source": { "type": "base64", "media_type": image.media_type, "data": image.data },
        })
    });
    let text = (!message.content.trim().is_empty()).then(|| text_block(&message.content));
    let content: Vec<_> = text.into_iter().chain(images).collect();
    if let Some(id) = &message.tool_call_id {
        let content = if message.images.is_empty() { json!(message.content) } else { content.into() };
        return vec![json!({
            "type": "tool_result",
            "tool_use_id": wire.legal_id(id),
            "content": content,
            "is_error": message.is_error,
        })];
    }
    let mut calls = message.tool_calls.iter().map(|call| {
        let input = if call.arguments.is_object() { &call.arguments } else { &json!({}) };
        json!({ "type": "tool_use", "id": wire.legal_id(&call.id), "name": legal_name(&call.name), "input": input })
    });
    match wire.echo_of(message).and_then(Value::as_array).filter(|_| bound) {
        Some(echoed) => {
            let kept = echoed.iter().filter(|block| block["type"] != "text" || block["text"] != "");
            kept.filter_map(
                |block| if block["type"] == "tool_use" { calls.next() } else { Some(block.clone()) },
            )
            .collect()
        }
        None if content.is_empty() && message.tool_calls.is_empty() => vec![text_block("(empty)")],
        None => content.into_iter().chain(calls).collect(),
    }
}

pub fn decode(event: &Value, draft: &mut Draft) -> Result<(), Failure> {
    let index = event["index"].as_u64().unwrap_or(0);
    if index >= MAX_BLOCKS {
        return Err(Failure::excessive(format!("it has more than {MAX_BLOCKS} blocks")));
    }
    let index = index as usize;
    match event["type"].as_str().unwrap_or("") {
        "message_start" => read_usage(&event["message"]["usage"], draft),
        "content_block_start" => start_block(index, &event["content_block"], draft)?,
        "content_block_delta" => {
            let delta = |key: &str| event["delta"][key].as_str();
            // The provider's own tools stream their input in the same way.
            let is_ours = draft.blocks.get(index).is_none_or(|block| block["type"] != "server_tool_use");
            if let Some(json) = delta("partial_json").filter(|_| is_ours) {
                draft.call(Some(index as u64), "", "", json)?;
            }
            draft.size += delta("signature").map_or(0, str::len);
            delta("text").into_iter().for_each(|text| draft.say(text));
            delta("thinking").into_iter().for_each(|text| draft.think(text));
            for (key, more) in
                ["text", "thinking", "signature"].into_iter().filter_map(|key| Some((key, delta(key)?)))
            {
                draft
                    .blocks
                    .get_mut(index)
                    .filter(|block| block.is_object())
                    .into_iter()
                    .for_each(|block| append(&mut block[key], more));
            }
        }
        "message_delta" => {
            read_stop(&event["delta"], draft);
            draft.finished = draft.stop.is_some();
            read_usage(&event["usage"], draft);
        }
        "message_stop" => draft.finished = true,
        "message" => {
            for (index, block) in event["content"].as_array().into_iter().flatten().enumerate() {
                start_block(index, block, draft)?;
            }
            read_usage(&event["usage"], draft);
            read_stop(event, draft);
            draft.finished = true;
        }
        _ if !event["error"].is_null() => return Err(Failure::from_body(None, &event.to_string())),
        _ => {}
    }
    Ok(())
}

fn read_stop(told: &Value, draft: &mut Draft) {
    draft.stop = told["stop_reason"].as_str().map(String::from).or(draft.stop.take());
    if told["stop_reason"] == "refusal" {
        draft.refuse(told["stop_details"]["explanation"].as_str().unwrap_or(""));
    }
}

fn start_block(index: usize, block: &Value, draft: &mut Draft) -> Result<(), Failure> {
    let text = |key: &str| block[key].as_str().unwrap_or("");
    if block["type"] == "tool_use" {
        // In a stream, the opening input is an empty placeholder.
        let input = block["input"]
            .as_object()
            .filter(|input| !input.is_empty())
            .map(|input| json!(input).to_string());
        draft.call(Some(index as u64), text("id"), text("name"), &input.unwrap_or_default())?;
    }
    draft.say(text("text"));
    draft.blocks.resize(draft.blocks.len().max(index + 1), Value::Null);
    draft.blocks[index] = block.clone();
    draft.size += size_of(block);
    Ok(())
}

/// Counts are cumulative, and `input_tokens` leaves out the cache.
fn read_usage(reported: &Value, draft: &mut Draft) {
    let usage = &mut draft.usage;
    let cached = |read: Option<u64>, written: Option<u64>| read.unwrap_or(0) + written.unwrap_or(0);
    let fresh = usage
        .prompt_tokens
        .map(|all| all - cached(usage.cache_hit_tokens, usage.cache_write_tokens).min(all));
    let fresh = tokens(&reported["input_tokens"]).or(fresh);
    usage.cache_hit_tokens = tokens(&reported["cache_read_input_tokens"]).or(usage.cache_hit_tokens);
    usage.cache_write_tokens = tokens(&reported["cache_creation_input_tokens"]).or(usage.cache_write_tokens);
    usage.prompt_tokens = fresh.map(|fresh| fresh + cached(usage.cache_hit_tokens, usage.cache_write_tokens));
    usage.completion_tokens = tokens(&reported["output_tokens"]).or(usage.completion_tokens);
    usage.reasoning_tokens =
        tokens(&reported["output_tokens_details"]["thinking_tokens"]).or(usage.reasoning_tokens);
}
