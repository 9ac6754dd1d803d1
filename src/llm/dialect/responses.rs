//! OpenAI Responses. Nothing is stored by the provider, so reasoning items are sent back.

use serde_json::{Value, json};

use super::{Draft, ONLY_JSON, Wire, legal_name, mentions_json, schema};
use crate::llm::failure::Failure;
use crate::llm::message::{Message, Role};
use crate::llm::request::Format;
use crate::llm::usage::Usage;
use crate::net::json::size_of;
use crate::settings::Effort;

/// OpenAI refuses a lower limit.
const LEAST_OUTPUT_TOKENS: u64 = 16;

pub fn encode(wire: &Wire) -> String {
    let messages = &wire.request.messages;
    let (system, rest) =
        messages.split_at(messages.iter().take_while(|message| message.role == Role::System).count());
    let instructions = system.iter().map(|message| message.content.as_str()).collect::<Vec<_>>().join("\n\n");
    let effort = match wire.thinking() {
        (Some(false), _) => Some(Effort::None),
        (enabled, effort) => effort.or(enabled.map(|_| Effort::Medium)),
    };
    let format = match &wire.request.options.response_format {
        Some(Format::JsonSchema { name, schema, strict }) => {
            let strict = *strict && schema::is_closed(schema);
            Some(json!({ "type": "json_schema", "name": name, "schema": schema, "strict": strict }))
        }
        Some(Format::JsonObject) => Some(json!({ "type": "json_object" })),
        Some(Format::Text) | None => None,
    };
    wire.cache();
    let fields = json!({
        "model": wire.model,
        "stream": true,
        "store": false,
        "instructions": (!system.is_empty()).then_some(instructions),
        "temperature": wire.temperature(),
        "max_output_tokens": wire.max_tokens().map(|most| most.max(LEAST_OUTPUT_TOKENS)),
        "reasoning": effort.map(|effort| json!({ "effort": effort })),
        "text": format.map(|format| json!({ "format": format })),
    });
    let tools = wire.tools(|tool| {
        json!({
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.parameters,
            "strict": false,
        })
    });
    let mut body = wire.open_body(fields, tools, "input");
    let key = wire.key();
    // `instructions` do not count as a message that asks for JSON.
    let lacks_json =
        matches!(wire.request.options.response_format, Some(Format::JsonObject)) && !mentions_json(rest);
    let asking = lacks_json.then(|| Message::new(Role::User, ONLY_JSON));
    for message in rest.iter().map(|message| &**message).chain(&asking) {
        message.append_encoded(&mut body, key, || items(wire, message));
    }
    body + "]}"
}

fn items(wire: &Wire, message: &Message) -> Vec<Value> {
    let images = message
        .images
        .iter()
        .map(|image| json!({ "type": "input_image", "image_url": image.data_url(), "detail": "auto" }));
    let content = match message.images.is_empty() {
        true => json!(message.content),
        false => {
            [json!({ "type": "input_text", "text": message.content })].into_iter().chain(images).collect()
        }
    };
    if let Some(id) = &message.tool_call_id {
        return vec![
            json!({ "type": "function_call_output", "call_id": wire.legal_id(id), "output": content }),
        ];
    }
    if message.role != Role::Assistant {
        return vec![json!({ "role": message.role, "content": content })];
    }
    let mut calls = message.tool_calls.iter().map(|call| {
        json!({
            "type": "function_call",
            "call_id": wire.legal_id(&call.id),
            "name": legal_name(&call.name),
            "arguments": call.arguments.to_string(),
        })
    });
    let Some(echoed) = wire.echo_of(message).and_then(Value::as_array) else {
        let text = json!({
            "type": "message",
            "role": "assistant",
            "content": [{ "type": "output_text", "text": message.content }],
        });
        return (!message.content.is_empty()).then_some(text).into_iter().chain(calls).collect();
    };
    // An echoed call takes the id that its result has.
    let with_id = |item: &Value| {
        let mut item = item.clone();
        if item["type"] == "function_call" {
            let call = calls.next().unwrap_or_default();
            ["call_id", "name"].into_iter().for_each(|key| item[key] = call[key].clone());
        }
        item
    };
    echoed.iter().map(with_id).collect()
}

pub fn decode(event: &Value, draft: &mut Draft) -> Result<(), Failure> {
    let text = |key: &str| event[key].as_str().unwrap_or("");
    match text("type").trim_start_matches("response.") {
        "output_text.delta" => draft.say(text("delta")),
        "refusal.delta" => draft.refuse(text("delta")),
        "reasoning_text.delta" | "reasoning_summary_text.delta" => draft.think(text("delta")),
        "output_item.added" => read_call(&event["item"], event["output_index"].as_u64(), draft)?,
        "function_call_arguments.delta" => {
            draft.call(event["output_index"].as_u64(), "", "", text("delta"))?;
        }
        "output_item.done" => read_item(&event["item"], event["output_index"].as_u64(), draft)?,
        "completed" | "incomplete" | "failed" => return read_end(&event["response"], draft),
        "" if event.get("output").is_some() => return read_end(event, draft),
        kind if kind == "error" || !event["error"].is_null() => {
            return Err(Failure::from_body(None, &event.to_string()));
        }
        _ => {}
    }
    Ok(())
}

fn read_call(item: &Value, index: Option<u64>, draft: &mut Draft) -> Result<(), Failure> {
    let text = |key: &str| item[key].as_str().unwrap_or("");
    if item["type"] == "function_call" {
        draft.call(index, text("call_id"), text("name"), text("arguments"))?;
    }
    Ok(())
}

fn read_item(item: &Value, index: Option<u64>, draft: &mut Draft) -> Result<(), Failure> {
    // A finished item's arguments outrank the pieces.
    match draft
        .calls
        .iter_mut()
        .rfind(|call| item["call_id"] == call.id && (index.is_none() || call.index == index))
    {
        Some(call) => item["arguments"].as_str().into_iter().for_each(|arguments| call.restart(arguments)),
        None => read_call(item, index, draft)?,
    }
    if item["type"] == "message" {
        let parts = |key| {
            item["content"].as_array().into_iter().flatten().filter_map(move |part| part.get(key)?.as_str())
        };
        if draft.text.len() == draft.settled {
            parts("text").for_each(|text| draft.say(text));
        }
        if draft.refusal.is_empty() {
            parts("refusal").for_each(|text| draft.refuse(text));
        }
        draft.settled = draft.text.len();
    }
    draft.blocks.push(item.clone());
    draft.size += size_of(item);
    Ok(())
}

fn read_end(response: &Value, draft: &mut Draft) -> Result<(), Failure> {
    match &response["error"] {
        Value::Null if response["status"] == "failed" => {
            return Err(Failure::broken("it failed, with no reason"));
        }
        Value::Null => {}
        error => return Err(Failure::from_body(None, &error.to_string())),
    }
    if draft.blocks.is_empty() {
        for item in response["output"].as_array().into_iter().flatten() {
            read_item(item, None, draft)?;
        }
    }
    draft.usage = Usage::from_openai(&response["usage"]);
    // Whatever the reason, an incomplete reply is not a whole one.
    let status = response["status"].as_str().filter(|status| *status != "completed");
    draft.stop = match response["incomplete_details"]["reason"].as_str() {
        Some(reason @ ("max_output_tokens" | "content_filter")) => Some(reason.into()),
        Some(reason) => Some(format!("incomplete: {reason}")),
        None => status.map(String::from),
    };
    draft.finished = true;
    Ok(())
}
