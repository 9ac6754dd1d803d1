//! What command files add: `defineTool`, `defineHook`, and commands that the model may call.

use std::sync::{Arc, OnceLock};

use futures::FutureExt;
use serde_json::{Value, json};

use super::Scripts;
use super::catalog::Command;
use super::command::{self, Invocation};
use super::definition::{HookSpec, ToolSpec};
use super::report;
use super::unit::Site;
use crate::caller::Caller;
use crate::gate::Access;
use crate::hooks::ScriptHook;
use crate::llm::ToolOffer;
use crate::tools::{Execute, RunsIn, Scripted};
use ork_runtime::Fault;

fn scripted(offer: ToolOffer, access: Access, execute: Execute) -> Arc<Scripted> {
    Arc::new(Scripted {
        offer,
        access,
        delegates: false,
        runs_in: RunsIn::CommandFile,
        execute,
        validator: OnceLock::new(),
    })
}

pub fn tool(scripts: &'static Scripts, site: Site, spec: &ToolSpec) -> Arc<Scripted> {
    let parameters =
        spec.schema.clone().unwrap_or_else(|| spec.args.clone().unwrap_or_default().json_schema());
    let args = spec.args.clone();
    let command = json!({ "name": spec.name, "rawInput": "", "text": "" });
    let execute = move |caller: Caller, input: Value| {
        let site = site.clone();
        let command = command.clone();
        let input = args.as_ref().map(|args| args.with_defaults(&input)).unwrap_or(input);
        async move { site.run(scripts, &caller, "execute", &input, &command).await }.boxed()
    };
    scripted(
        ToolOffer { name: spec.name.clone(), description: spec.description.clone(), parameters },
        spec.access,
        Box::new(execute),
    )
}

pub fn command_as_tool(scripts: &'static Scripts, command: Arc<Command>) -> Arc<Scripted> {
    let as_text = || {
        json!({
            "type": "object",
            "properties": { "text": { "type": "string", "description": command.usage() } },
        })
    };
    let parameters = command.args.as_ref().map_or_else(as_text, |args| args.json_schema());
    let offer = ToolOffer {
        name: format!("command_{}", command.name.replace('-', "_")),
        description: command.description.clone(),
        parameters,
    };
    let execute = move |caller: Caller, input: Value| {
        let text = input["text"].as_str().filter(|_| command.args.is_none()).unwrap_or("");
        let arguments = command.args.as_ref().map(|args| args.with_defaults(&input));
        let invocation = Invocation {
            raw: format!("/{} {text}", command.name),
            text: text.into(),
            command: command.clone(),
            arguments,
        };
        async move { Ok(command::captured(scripts, &caller, invocation).await?.into()) }.boxed()
    };
    scripted(offer, Access::Execute, Box::new(execute))
}

pub fn hook(scripts: &'static Scripts, site: Site, spec: &HookSpec) -> ScriptHook {
    let name = spec.name.clone().unwrap_or_else(|| site.place());
    let command = json!({ "name": name, "rawInput": "", "text": "" });
    let handler = move |caller: Caller, event: Value| {
        let site = site.clone();
        let command = command.clone();
        let explain = |fault: Fault| Fault { message: report::describe(&fault), ..fault };
        async move { site.run(scripts, &caller, "handler", &event, &command).await.map_err(explain) }.boxed()
    };
    ScriptHook {
        name,
        event: spec.on,
        tools: spec.tools.clone(),
        continue_on_error: spec.continue_on_error,
        handler: Box::new(handler),
    }
}
