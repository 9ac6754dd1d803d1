//! Puts a server's form, or the page that it wants opened, to the user.

use serde_json::{Map, Value, json};

use crate::caller::Caller;
use crate::console::{Answer, Choice, Level, Question};
use crate::schema::Validator;
use crate::shell::server::open_in_browser;

/// The protocol's result. `None` when nobody answers.
pub async fn ask(caller: &Caller, server: &str, request: &Value) -> Option<Value> {
    let asks = format!("The MCP server '{server}' asks: {}", request["message"].as_str().unwrap_or(""));
    let page = match request["url"].as_str() {
        Some(url) => Some(url::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?),
        None => None,
    };
    let message = match &page {
        Some(page) => format!("{asks}\nOpen {page}?"),
        None => format!("{asks}\nGo on?"),
    };
    if !matches!(caller.ask(Question::Confirm { message, default: false }).await?, Answer::Confirm(true)) {
        return Some(json!({ "action": "decline" }));
    }
    if let Some(page) = page {
        open_in_browser(&page);
        return Some(json!({ "action": "accept" }));
    }
    let form = &request["requestedSchema"];
    let mut content = Map::new();
    for (name, field) in form["properties"].as_object().into_iter().flatten() {
        let is_required = form["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let value = fill(caller, name, field, is_required).await?;
        if !value.is_null() {
            content.insert(name.clone(), value);
        }
    }
    Some(json!({ "action": "accept", "content": content }))
}

/// Asks until the answer fits. Null is an optional field left empty.
async fn fill(caller: &Caller, name: &str, field: &Value, is_required: bool) -> Option<Value> {
    let mut message = field["title"].as_str().unwrap_or(name).to_owned();
    message.extend(field["description"].as_str().map(|description| format!(" ({description})")));
    let options = options(field);
    let validator = Validator::new(field).ok();
    loop {
        let value = match caller.ask(question(message.clone(), field, &options)).await {
            Some(Answer::Confirm(yes)) => yes.into(),
            Some(Answer::Select(places)) => {
                let mut chosen = places.into_iter().map(|place| options[place].0.clone());
                if field["type"] == "array" { chosen.collect() } else { chosen.next()? }
            }
            Some(Answer::Text(text)) if text.is_empty() => Value::Null,
            Some(Answer::Text(text)) if field["type"] == "string" => text.into(),
            Some(Answer::Text(text)) => serde_json::from_str(&text).unwrap_or(text.into()),
            // An empty line backs out of a list.
            None if !options.is_empty() && !is_required => field["default"].clone(),
            _ => return None,
        };
        let checked = match &validator {
            _ if value.is_null() && is_required => Err("an answer is required".into()),
            Some(validator) if !value.is_null() => validator.check(&value),
            _ => Ok(()),
        };
        match checked {
            Ok(()) => return Some(value),
            Err(why) => caller.notice(Level::Warn, &why),
        }
    }
}

fn question(message: String, field: &Value, options: &[(Value, String)]) -> Question {
    let default = &field["default"];
    if field["type"] == "boolean" {
        return Question::Confirm { message, default: *default == true };
    }
    if options.is_empty() {
        return Question::Text {
            message,
            default: (!default.is_null()).then(|| text(default)),
            secret: false,
        };
    }
    Question::Select {
        message,
        choices: options
            .iter()
            .map(|(_, label)| Choice { label: label.clone(), description: None })
            .collect(),
        default: options.iter().position(|(value, _)| value == default),
        several: field["type"] == "array",
    }
}

/// The values that a field may take, with their labels.
fn options(field: &Value) -> Vec<(Value, String)> {
    let item = field.get("items").unwrap_or(field);
    let each = |keyword: &str| item[keyword].as_array().into_iter().flatten();
    let plain = each("enum")
        .enumerate()
        .map(|(place, value)| (value.clone(), text(item["enumNames"].get(place).unwrap_or(value))));
    let titled = each("oneOf")
        .chain(each("anyOf"))
        .map(|option| (option["const"].clone(), text(option.get("title").unwrap_or(&option["const"]))));
    plain.chain(titled).collect()
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        // rmcp reads every number as a float.
        Value::Number(number) => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}
