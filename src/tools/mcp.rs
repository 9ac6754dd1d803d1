//! Runs a tool of an MCP server, once the gate has passed it.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::{Value, json};

use super::{Call, Outcome, Prepared};
use crate::console::Detail;
use crate::gate::Effect;
use crate::llm::ToolOffer;
use crate::mcp::naming::NamedTool;
use crate::mcp::{Action, content};

/// The default cut of a result for the model, in characters. A server's tool cannot be asked for a part.
pub const CUT: usize = 30_000;

struct Checked(Arc<NamedTool>);

pub fn offer(named: &NamedTool) -> ToolOffer {
    ToolOffer {
        name: named.name.clone(),
        description: named.tool.description.clone(),
        parameters: named.tool.schema.offered.clone(),
    }
}

pub(super) fn prepare(named: &Arc<NamedTool>, input: &Value) -> Result<Box<dyn Prepared>> {
    let checked = named.tool.schema.validator.check(input);
    checked.map_err(|why| anyhow!("wrong arguments for {}: {why}", named.name))?;
    Ok(Box::new(Checked(named.clone())))
}

impl Prepared for Checked {
    fn effects(&self, _: &Call) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Remote(self.0.tool.access)])
    }

    fn preview(&self, call: &Call) -> Result<Option<Detail>> {
        let input = serde_json::to_string_pretty(&*call.input)?;
        Ok(Some(Detail::Text(format!("To the MCP server '{}':\n{input}", self.0.server.name))))
    }

    fn run(self: Box<Self>, call: &Call) -> BoxFuture<'_, Result<Outcome>> {
        async move { run(&self.0, call).await }.boxed()
    }
}

async fn run(NamedTool { server, tool, .. }: &NamedTool, call: &Call) -> Result<Outcome> {
    let params = match tool.action {
        Action::CallTool => json!({ "name": tool.name, "arguments": *call.input }),
        _ => json!({ "uri": call.input["uri"] }),
    };
    let mut result = server.request(&call.caller, tool.action, params).await?;
    if tool.action == Action::ListResources {
        return Ok(Outcome { value: result, ..Outcome::default() });
    }
    let key = if tool.action == Action::CallTool { "content" } else { "contents" };
    let structured = result["structuredContent"].take();
    let blocks = result[key].as_array().map_or(&[][..], Vec::as_slice);
    let text = match blocks {
        [] if !structured.is_null() => structured.to_string(),
        _ => content::text(blocks),
    };
    ensure!(
        result["isError"] != true,
        "{}",
        if text.is_empty() { "it failed, and said no more" } else { &text }
    );
    let limits = &call.services.settings.orkeon.multi_modal;
    if call.by_model() && limits.enabled {
        let mut images = content::images(blocks);
        images.retain(|image| image.data.len() as u64 / 4 * 3 <= limits.max_image_size_bytes);
        call.extras.lock().images = images;
    }
    let value = match structured {
        Value::Null if blocks.iter().all(|block| block["text"].is_string()) => text.clone().into(),
        Value::Null => json!({ "text": text, "content": blocks }),
        structured => structured,
    };
    Ok(Outcome { value, text: call.by_model().then_some(text), ..Outcome::default() })
}
