//! A Markdown command as a prompt, for the client's own model.

use std::sync::Arc;

use rmcp::ErrorData;
use serde_json::{Map, Value, json};

use crate::scripts::Command;
use crate::scripts::command::{Invocation, Line};
use crate::serve::Server;

/// Each `<required>` and `[optional]` of the `argument-hint`, or else one for the whole text.
fn arguments(command: &Command) -> Vec<(String, bool)> {
    let hint = command.usage();
    let named = hint.split_inclusive(['>', ']']).filter_map(|part| {
        let (_, name) = part.strip_suffix(['>', ']'])?.rsplit_once(['<', '['])?;
        Some((name.to_owned(), part.ends_with('>') && !part.contains('[')))
    });
    let named: Vec<_> = named.collect();
    if named.is_empty() { vec![("text".into(), false)] } else { named }
}

pub fn describe(command: &Command) -> Value {
    let argument = |(name, required)| json!({ "name": name, "required": required });
    let arguments: Vec<_> = arguments(command).into_iter().map(argument).collect();
    json!({ "name": command.name, "description": command.description, "arguments": arguments })
}

/// What the user would have typed after the command's name.
fn text(command: &Command, given: &Map<String, Value>) -> Result<String, ErrorData> {
    let mut values = Vec::new();
    for (name, required) in arguments(command) {
        values.push(match given.get(&name) {
            Some(Value::String(value)) => value.as_str(),
            None if !required => "",
            _ => return Err(ErrorData::invalid_params(format!("give the argument {name}, as text"), None)),
        });
    }
    if let [only] = values[..] {
        return Ok(only.into());
    }
    while values.pop_if(|last| last.is_empty()).is_some() {}
    let word = |value: &&str| match value.is_empty()
        || value.contains(|c: char| c.is_whitespace() || "\"'".contains(c))
    {
        true => format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"")),
        false => value.to_string(),
    };
    Ok(values.iter().map(word).collect::<Vec<_>>().join(" "))
}

pub async fn expand(
    server: &Server,
    command: &Arc<Command>,
    given: Map<String, Value>,
) -> Result<String, ErrorData> {
    let text = text(command, &given)?;
    let raw = format!("/{} {text}", command.name);
    let invocation = Invocation { command: command.clone(), raw, text, arguments: None };
    let caller = Line::open(&server.host.user, None).0.start();
    let _end = caller.end_on_drop();
    let _turn = server.calls.turn().await;
    let expanded = invocation.prompt(server.host.scripts, &caller).await;
    expanded.map_err(|error| ErrorData::internal_error(format!("{error:#}"), None))
}
