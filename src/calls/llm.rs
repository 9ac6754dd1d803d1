//! `ctx.llm`.

use std::sync::Arc;

use anyhow::Result;
use ork_runtime::Fault;
use serde_json::{Value, json};

use super::{Call, answer, unknown};
use crate::llm::{self, Format, Message, Options, Reply, Request, Role};
use crate::schema::Validator;
use crate::{act, budget, telemetry};

pub async fn serve(call: &Call, name: &str) -> Result<Value> {
    let host = call.host;
    let caller = &call.caller;
    let models = &call.host.models;
    match name {
        "act" => answer(telemetry::acting(act::act(host, caller, &call.callbacks()?, call.all()?)).await?),
        "send" => {
            let Reply { message, usage, model, cut } =
                send(call, call.get("messages")?, call.get("options")?).await?;
            Ok(json!({
                "content": message.content,
                "usage": usage,
                "tokensUsed": usage.total(),
                "model": model,
                "cut": cut,
            }))
        }
        "extract" => extract(call).await,
        "embed" => answer(models.embed(caller, &call.get("options")?, &call.get::<Vec<_>>("texts")?).await?),
        "hasJudge" => answer(models.has_judge()),
        "judge" => answer(
            models
                .judge(caller, &call.get::<String>("state")?, &call.get("questions")?)
                .await
                .map_err(Fault::from)?,
        ),
        "describe" => describe(call),
        "usage" => {
            let totals = models.ledger.totals();
            let with = |row: &llm::Row, more: Value| {
                let mut row = json!(row);
                more.as_object().into_iter().flatten().for_each(|(key, value)| row[key] = value.clone());
                row
            };
            let state = |ticket: &Option<String>| {
                ticket
                    .as_ref()
                    .and_then(|id| host.scripts.tickets.views(host.scripts, Some(id)).pop())
                    .map(|mut view| view["state"].take())
            };
            let by_model: Vec<_> =
                totals.by_model.iter().map(|(model, row)| with(row, json!({ "model": model }))).collect();
            let by_command: Vec<_> = totals
                .by_command
                .iter()
                .map(|((ticket, name), row)| {
                    with(row, json!({ "ticket": ticket, "name": name, "state": state(ticket) }))
                })
                .collect();
            Ok(with(
                &totals.all,
                json!({ "totalTokens": totals.all.usage.total(), "byModel": by_model, "byCommand": by_command }),
            ))
        }
        _ => unknown(name),
    }
}

fn describe(call: &Call) -> Result<Value> {
    let models = &call.host.models;
    let named = call.get::<Option<String>>("profile")?;
    let endpoint = match models.target(named.as_deref()) {
        // The default profile is there even when no model is.
        Err(_) if named.as_deref().is_none_or(|name| name.eq_ignore_ascii_case("default")) => None,
        found => Some(found?),
    };
    let model = if named.is_none() {
        Some(call.host.model_name())
    } else {
        endpoint.and_then(|endpoint| endpoint.model_name())
    };
    let provider =
        endpoint.map_or(if models.echoes { "echo" } else { "none" }, |endpoint| endpoint.vendor.name);
    Ok(json!({
        "provider": provider,
        "model": model.unwrap_or_default(),
        "profiles": models.profile_names(),
        "window": models.window(named.as_deref()),
    }))
}

async fn send(call: &Call, messages: Vec<Arc<Message>>, options: Options) -> Result<Reply> {
    budget::check_tokens(&call.caller)?;
    let request = Request {
        messages,
        options: call.host.with_session_choices(options.on_trial(&call.caller)),
        ..Request::default()
    };
    Ok(act::send(call.host, &call.caller, &call.callbacks()?, request, true).await?)
}

/// An answer that does not fit the schema is sent back once, with what is wrong.
async fn extract(call: &Call) -> Result<Value> {
    let (schema, mut messages, mut options): (_, Vec<Arc<Message>>, Options) =
        (&call.args["schema"], call.get("messages")?, call.get("options")?);
    let validator = Validator::new(schema)?;
    let instruction = format!("Answer with JSON alone. It must fit this JSON Schema:\n{schema}");
    if let Some(draft) = call.args["draft"]
        .as_str()
        .and_then(|draft| llm::json_in(draft).ok())
        .filter(|draft| validator.check(draft).is_ok())
    {
        return Ok(draft);
    }
    let system = if messages.first().is_some_and(|first| first.role == Role::System) {
        format!("{}\n\n{instruction}", messages.remove(0).content)
    } else {
        instruction
    };
    messages.insert(0, Arc::new(Message::new(Role::System, system)));
    // JSON mode can only give an object.
    options.response_format = options
        .response_format
        .or((schema["type"] == "object" || schema["type"].is_null()).then_some(Format::JsonObject));
    let mut why = String::new();
    for _ in 0..2 {
        let said = send(call, messages.clone(), options.clone()).await?.message;
        match llm::json_in(&said.content)
            .map_err(|error| format!("it is not JSON ({error})"))
            .and_then(|value| validator.check(&value).map(|()| value))
        {
            Ok(value) => return Ok(value),
            Err(fault) => why = fault,
        }
        messages.extend(
            [said, Message::aside(format!("That does not fit: {why}. Give the corrected JSON alone."))]
                .map(Arc::new),
        );
    }
    Err(Fault::new("LlmError", format!("the model's answer does not fit the schema: {why}"))
        .with("code", "validation")
        .into())
}
