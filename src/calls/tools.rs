//! `tools.*`.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Call, answer, unknown};
use crate::caller::Kind;
use crate::gate::Origin;
use crate::tools::{self, AnyTool};

pub async fn serve(call: &Call, name: &str) -> Result<Value> {
    let host = call.host;
    let named = call.args["name"].as_str().unwrap_or("");
    match name {
        "call" => Ok(tools::invoke(
            host.tools,
            &call.caller,
            &host.tools.awaited(named).await?,
            call.args["input"].clone(),
            Origin::Script,
        )
        .await?
        .value),
        "list" => {
            // A file that loads must not hold up the prompt.
            if call.caller.kind() != Kind::Loading {
                host.tools.wait_for(&call.get::<Option<Vec<String>>>("awaited")?.unwrap_or_default()).await;
            }
            let row = |tool: &AnyTool| {
                json!({
                    "name": tool.name(),
                    "access": tool.access(),
                    "builtIn": matches!(tool, AnyTool::BuiltIn(_)),
                    "server": if let AnyTool::Mcp(named) = tool { Some(named.server.name) } else { None },
                })
            };
            let is_listed = |tool: &&AnyTool| !super::memory::is_providers(&host.settings, tool.name());
            Ok(json!({
                "tools": host.tools.all().iter().filter(is_listed).map(row).collect::<Vec<_>>(),
                "complete": host.tools.mcp.all.iter().all(|server| server.is_connected()),
            }))
        }
        "member" => answer(host.tools.awaited_member(named).await?.name()),
        "standIn" => {
            if call.caller.nearest::<super::TestHost>().is_some() {
                host.tools.stand_in_for(named);
            }
            answer(())
        }
        "describe" => answer(host.tools.named(named)?.offer()),
        // A test has no secrets, and sends nothing.
        "secret" if call.caller.nearest::<super::TestHost>().is_some() => answer(format!("secret-{named}")),
        "secret" => answer(tools::secret_handle(&host.settings, named)?),
        _ => unknown(name),
    }
}
