//! Output, logs and questions.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::{Call, answer, unknown};
use crate::console::{Answer, Choice, Event, Level, Question, style};
use crate::scripts::{command, report};

pub async fn serve(call: &Call, name: &str) -> Result<Value> {
    let caller = &call.caller;
    let text = call.args["text"].as_str().unwrap_or("");
    match name {
        "write" => caller.show(Event::Text(text)),
        "markdown" => caller.show(Event::Markdown(text)),
        "diff" => caller.show(Event::Diff(text)),
        "clear" => caller.show(Event::Clear),
        "log" if call.args["quiet"] == true && !crate::logs::is_verbose() => {
            caller.notice(Level::Debug, text)
        }
        "log" => caller.notice(call.get::<Level>("level")?.max(Level::Info), text),
        "progress" => caller.report(call.all()?),
        "stray" => {
            command::mark(caller, command::FAILED);
            caller.notice(Level::Error, &report::describe(&call.all()?));
        }
        "info" => {
            return Ok(json!({ "interactive": caller.console().interactive(), "theme": style::theme() }));
        }
        "theme" => style::set_theme(call.get("name")?),
        "prompt" => return prompt(call).await,
        _ => return unknown(name),
    }
    answer(())
}

/// Null when nobody answers.
async fn prompt(call: &Call) -> Result<Value> {
    let message = call.get("message")?;
    let kind = call.get::<String>("type")?;
    let question = match kind.as_str() {
        "text" | "password" => {
            Question::Text { message, default: call.get("default")?, secret: kind == "password" }
        }
        "confirm" => Question::Confirm { message, default: call.args["default"] == true },
        "select" => {
            let choices: Vec<_> = call
                .get::<Vec<_>>("choices")?
                .into_iter()
                .map(|(label, description)| Choice { label, description })
                .collect();
            ensure!(!choices.is_empty(), "a select prompt needs choices");
            Question::Select {
                message,
                default: call.get::<Option<usize>>("default")?.filter(|place| *place < choices.len()),
                choices,
                several: false,
            }
        }
        _ => bail!("a prompt's type is text, password, confirm or select, not {kind:?}"),
    };
    Ok(match call.caller.ask(question).await {
        Some(Answer::Text(text)) => text.into(),
        Some(Answer::Confirm(yes)) => yes.into(),
        Some(Answer::Select(places)) => json!(places.first()),
        _ => Value::Null,
    })
}
