//! The prompts of MCP servers, as `/server:prompt` commands.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::Scripts;
use super::args::{Arg, ArgKind, ArgSchema};
use crate::caller::Caller;
use crate::mcp::{Action, Prompt, content, naming};
use crate::words::hint;

fn schema(prompt: &Prompt) -> ArgSchema {
    let arguments = prompt.arguments.iter().map(|argument| {
        let arg = Arg {
            kind: ArgKind::String,
            required: argument.required,
            description: argument.description.clone(),
            default: None,
            choices: Vec::new(),
            min: None,
            max: None,
        };
        (argument.name.clone(), arg)
    });
    ArgSchema(arguments.collect())
}

/// As `commands.catalog` describes a command.
pub fn described(scripts: &Scripts) -> impl Iterator<Item = Value> {
    scripts.tools.mcp.prompts().into_iter().map(|(name, prompt)| {
        let args = schema(&prompt);
        json!({
            "name": name,
            "aliases": [],
            "description": crate::words::brief(prompt.description.as_deref().unwrap_or(""), 200),
            "group": "MCP",
            "usage": args.usage(),
            "args": args,
            "source": "an MCP server",
        })
    })
}

/// The request that a line stands for, if it names a server's prompt.
pub async fn expand(scripts: &Scripts, caller: &Caller, line: &str) -> Result<Option<String>> {
    let Some(line) = line.trim().strip_prefix('/') else { return Ok(None) };
    let (name, text) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let server = name.split_once(':').and_then(|(server, _)| {
        scripts.tools.mcp.all.iter().find(|known| naming::legal(known.name).eq_ignore_ascii_case(server))
    });
    let Some(server) = server.filter(|_| scripts.catalog().command(name).is_none()) else { return Ok(None) };
    let prompts = tokio::select! {
        prompts = server.prompts() => prompts?,
        () = caller.ended() => return Err(ork_runtime::Fault::cancelled().into()),
    };
    let names: Vec<_> = prompts.iter().map(|prompt| prompt.command(server.name)).collect();
    let place = names.iter().position(|known| known.eq_ignore_ascii_case(name));
    let unknown = || format!("unknown command /{name}{}", hint(name, names.iter().map(String::as_str)));
    let prompt = &prompts[place.with_context(unknown)?];
    let schema = schema(prompt);
    let mut arguments =
        schema.parse(text).map_err(|why| anyhow!("{why}; usage: /{name} {}", schema.usage()))?;
    arguments.as_object_mut().into_iter().for_each(|given| given.retain(|_, value| !value.is_null()));
    let params = json!({ "name": prompt.name, "arguments": arguments });
    let result = server.request(caller, Action::GetPrompt, params).await?;
    let messages = result["messages"].as_array().into_iter().flatten();
    let request = content::text(messages.map(|message| &message["content"]));
    ensure!(!request.trim().is_empty(), "the prompt /{name} is empty");
    // With this line first, the server's text can be taken for neither a command nor a mode.
    Ok(Some(format!("From the prompt /{name}:\n\n{request}")))
}
