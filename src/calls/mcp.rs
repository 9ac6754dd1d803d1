//! `services.get("mcp")`. The servers' tools are called as any other, through `tools.*`.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::{Call, answer, unknown};
use crate::gate::was_typed;
use crate::mcp::Server;
use crate::tools::{self, Toolbox};

pub async fn serve(call: &Call, name: &str) -> Result<Value> {
    let toolbox = call.host.tools;
    let server = || toolbox.mcp.named(&call.get::<String>("server")?);
    match name {
        "servers" => Ok(toolbox.mcp.all.iter().map(|server| describe(toolbox, server)).collect()),
        "ready" => {
            let names = call.get::<Option<Vec<String>>>("tools")?;
            toolbox.wait_for(&names.unwrap_or(vec!["*".into()])).await;
            answer(())
        }
        "reconnect" => answer(server()?.reconnect().await?),
        "login" | "logout" if !was_typed(&call.caller, name) => bail!("only the user can type /mcp {name}"),
        "login" => answer(server()?.login(&call.caller).await?),
        "logout" => answer(server()?.logout()?),
        _ => unknown(name),
    }
}

fn describe(toolbox: &Toolbox, server: &Server) -> Value {
    let served = toolbox.served();
    let tools = served.iter().filter(|named| named.server.name == server.name).map(|named| {
        json!({
            "name": named.name,
            "ownName": named.tool.name,
            "description": named.tool.description,
            "access": named.tool.access,
            "inputSchema": named.tool.schema.given,
        })
    });
    let listing = server.listing();
    json!({
        "name": server.name,
        "transport": if server.settings.is_stdio() { "stdio" } else { "http" },
        "state": server.state_name(),
        "protocol": listing.protocol,
        "error": server.failure(),
        "warnings": listing.warnings,
        "tools": tools.collect::<Vec<_>>(),
        "prompts": listing.prompts.iter().map(|prompt| prompt.command(server.name)).collect::<Vec<_>>(),
    })
}

/// What `/config set tools.extra` takes.
pub fn check_extra_tools(list: &str) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    for entry in list.split([',', ' ', '\t']).filter(|entry| !entry.is_empty()) {
        let (name, class) = entry.split_once(':').unwrap_or((entry, "write"));
        let is_name = name == "*" || crate::mcp::naming::legal(name) == name;
        ensure!(
            is_name && ["read", "write"].contains(&class.to_lowercase().as_str()),
            "tools.extra: write {entry:?} as name, name:read or name:write"
        );
        ensure!(tools::signature(name).is_none(), "tools.extra: {name} is a built-in tool");
        ensure!(seen.insert(name.to_lowercase()), "tools.extra names {name} twice");
    }
    Ok(())
}
