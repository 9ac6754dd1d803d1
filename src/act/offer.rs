//! The tools that one `act` offers.

use std::sync::{Arc, OnceLock};

use futures::FutureExt;
use ork_runtime::Fault;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Spec;
use crate::caller::Caller;
use crate::gate::{Access, Mode};
use crate::host::Host;
use crate::llm::{Offers, ToolOffer};
use crate::scripts::Callbacks;
use crate::tools::{self, AnyTool, Scripted};
use crate::words::hint;

/// A tool that the script built, and runs when called back.
#[derive(Deserialize)]
pub struct OwnTool {
    name: String,
    description: String,
    schema: Value,
    #[serde(default)]
    access: Access,
    #[serde(default)]
    delegates: bool,
}

pub struct Offer {
    /// Hidden ones too: the gate says why they are refused.
    tools: Vec<AnyTool>,
    pub offers: Arc<Offers>,
}

impl Offer {
    pub async fn new(
        host: &'static Host,
        caller: &Caller,
        callbacks: &Callbacks,
        spec: &mut Spec,
        mode: Mode,
    ) -> Result<Self, Fault> {
        host.tools.wait_for(&spec.tools).await;
        let mut tools: Vec<_> = spec.own_tools.drain(..).map(|own| own.into_tool(callbacks)).collect();
        let mut unknown = Vec::new();
        for name in &spec.tools {
            match host.tools.find(name) {
                Some(tool) if tools.iter().any(|known| known.name() == tool.name()) => {}
                Some(tool) => tools.push(tool),
                None => unknown.push(name.as_str()),
            }
        }
        if let Some(first) = unknown.first() {
            let all = host.tools.all();
            let agent = caller.name();
            let available: Vec<_> = all.iter().map(AnyTool::name).collect();
            let message = format!(
                "{agent} names the unknown tool {}{}{}",
                unknown.join(", "),
                hint(first, available.iter().copied()),
                host.tools.mcp.failures()
            );
            return Err(Fault::new("UnknownToolError", message)
                .with("agentName", agent)
                .with("toolNames", unknown)
                .with("availableTools", available));
        }
        // In plan mode no rule can allow an edit, so offering one would only waste a step.
        // For a server's tool, the class in `tools.extra` has decided that.
        let is_useless = |tool: &AnyTool| {
            let may_read = tool.name() == "shell_command" || matches!(tool, AnyTool::Mcp(_));
            mode == Mode::Plan && tool.access() > Access::Read && !may_read
        };
        let offered = tools.iter().filter(|tool| !is_useless(tool) && !host.gate.hides(caller, tool.name()));
        Ok(Self { offers: Offers::new(offered.map(AnyTool::offer).collect()), tools })
    }

    pub fn find(&self, name: &str) -> Result<&AnyTool, String> {
        let named = |name: &str| self.tools.iter().find(|tool| tool.name().eq_ignore_ascii_case(name));
        named(name).or_else(|| named(&tools::canonical_name(name))).ok_or_else(|| {
            let names: Vec<_> = self.offers.list.iter().map(|tool| tool.name.as_str()).collect();
            format!(
                "no tool named {name} is offered{} The tools are: {}",
                Some(hint(name, names.iter().copied())).filter(|hint| !hint.is_empty()).unwrap_or(".".into()),
                names.join(", ")
            )
        })
    }
}

impl OwnTool {
    fn into_tool(self, callbacks: &Callbacks) -> AnyTool {
        let callbacks = callbacks.clone();
        let name = self.name.clone();
        let execute = move |caller: Caller, input: Value| {
            let callbacks = callbacks.clone();
            let call = json!({ "name": name, "input": input });
            async move { Ok(callbacks.call(&caller, "tool", call).await?.unwrap_or(Value::Null)) }.boxed()
        };
        let offer = ToolOffer { name: self.name, description: self.description, parameters: self.schema };
        AnyTool::Scripted(Arc::new(Scripted {
            offer,
            access: self.access,
            delegates: self.delegates,
            runs_in: tools::RunsIn::Caller,
            execute: Box::new(execute),
            validator: OnceLock::new(),
        }))
    }
}
