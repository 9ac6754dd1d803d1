//! `tools.*`.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Call, answer, unknown};
use crate::gate::Origin;
use crate::tools::{self, AnyTool};

pub async fn serve(call: &Call, name: &str) -> Result<Value> {
    let (host, named) = (call.host, call.args["name"].as_str().unwrap_or(""));
    match name {
        "call" => Ok(tools::invoke(
            host.tools,
            &call.caller,
            &host.tools.named(named)?,
            call.args["input"].clone(),
            Origin::Script,
        )
        .await?
        .value),
        "list" => {
            let row = |tool: &AnyTool| {
                json!({
                    "name": tool.name(),
                    "access": tool.access(),
                    "builtIn": matches!(tool, AnyTool::BuiltIn(_)),
                })
            };
            Ok(host.tools.all().iter().map(row).collect())
        }
        "describe" => answer(host.tools.named(named)?.offer()),
        // A test has no secrets, and sends nothing.
        "secret" if call.caller.nearest::<super::TestHost>().is_some() => answer(format!("secret-{named}")),
        "secret" => answer(tools::secret_handle(&host.settings, named)?),
        _ => unknown(name),
    }
}
