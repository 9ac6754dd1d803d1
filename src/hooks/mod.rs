//! Hooks: the scripts' `defineHook`s and the user's shell commands. They can block, rewrite or add
//! context. A hook's own calls fire no hooks, and one that guards something denies if it fails.

mod command;

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use ork_runtime::Fault;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::caller::{Caller, Kind};
use crate::console::Level;
use crate::gate::DENIED;
use crate::journal::{self, Label};
use crate::names::means;
use crate::settings::Settings;
use crate::shell::Shell;
pub use command::{CommandHook, CommandHooks};

const TIME_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    SessionStart,
    SessionEnd,
    Prompt,
    #[serde(alias = "pre-tool")]
    BeforeTool,
    #[serde(alias = "post-tool")]
    AfterTool,
    Compact,
    Stop,
    BeforeKickoff,
    AfterKickoff,
}

impl Event {
    fn guards(self) -> bool {
        matches!(self, Self::Prompt | Self::BeforeTool | Self::BeforeKickoff)
    }

    /// The field of the event that a hook may return anew.
    fn rewritable(self) -> Option<&'static str> {
        match self {
            Self::Prompt => Some("text"),
            Self::BeforeTool | Self::BeforeKickoff => Some("input"),
            Self::AfterTool => Some("result"),
            _ => None,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Said {
    pub event: Value,
    pub rewritten: bool,
    pub context: Vec<String>,
}

pub struct Hooks {
    shell: &'static Shell,
    pub commands: CommandHooks,
    /// In the order in which they run.
    pub scripted: RwLock<Arc<[ScriptHook]>>,
}

impl Hooks {
    pub fn new(settings: &Settings, shell: &'static Shell) -> Self {
        Self { shell, commands: CommandHooks::new(settings), scripted: RwLock::default() }
    }

    pub fn listens(&self, caller: &Caller, event: Event, tool: &str) -> bool {
        let by_script = || self.scripted.read().iter().any(|hook| hook.is_for(event, tool));
        caller.within(Kind::Hook).is_none()
            && (!self.commands.matching(event, tool).is_empty() || by_script())
    }

    /// Which events and tools have hooks. A replay depends on that, though not on what the hooks do.
    pub fn outline(&self) -> String {
        let scripted = self.scripted.read();
        let commands = self.commands.0.lock();
        let scripted = scripted.iter().map(|hook| format!("{:?} {:?};", hook.event, hook.tools));
        scripted.chain(commands.iter().map(|hook| format!("{:?} {:?};", hook.event, hook.tool))).collect()
    }

    /// A block is an error named [`DENIED`].
    pub async fn fire(&'static self, caller: &Caller, event: Event, details: Value) -> Result<Said, Fault> {
        let about = if journal::is_kept() { details.to_string() } else { String::new() };
        let label = || Label::new(caller, &format!("hooks.{event:?}"), "").about(&about);
        journal::once(label, self.run_all(caller, event, details)).await
    }

    async fn run_all(&'static self, caller: &Caller, event: Event, details: Value) -> Result<Said, Fault> {
        let mut said = Said { event: details, rewritten: false, context: Vec::new() };
        let scripted = self.scripted.read().clone();
        let tool = said.event["tool"].as_str().unwrap_or("").to_owned();
        if caller.within(Kind::Hook).is_some() {
            return Ok(said);
        }
        for hook in scripted.iter().filter(|hook| hook.is_for(event, &tool)) {
            let answer = match hook.run(caller, &said.event).await {
                Ok(answer) => answer,
                Err(_) if caller.has_ended() => return Err(Fault::cancelled()),
                Err(fault) => {
                    let failure = format!("the hook {} failed: {}", hook.name, fault.message);
                    if event.guards() && !hook.continue_on_error {
                        return Err(Fault::new(DENIED, failure));
                    }
                    caller.notice(Level::Warn, &failure);
                    continue;
                }
            };
            match (&answer["block"], event) {
                (Value::Null | Value::Bool(false), _) => {}
                (reason, _) => {
                    return Err(Fault::new(
                        DENIED,
                        format!(
                            "the hook {} blocked it: {}",
                            hook.name,
                            reason.as_str().unwrap_or("no reason given")
                        ),
                    ));
                }
            }
            if let Some((field, value)) =
                event.rewritable().and_then(|field| Some((field, answer.get(field)?)))
            {
                (said.event[field], said.rewritten) = (value.clone(), true);
            }
            said.context.extend(answer["context"].as_str().map(String::from));
        }
        // These cannot rewrite, so they come last and see the call as it will be made.
        for hook in self.commands.matching(event, &tool) {
            if !hook.concerns(&said.event) {
                continue;
            }
            match hook.run(self.shell, caller, &said.event).await {
                Err(why) if event == Event::AfterTool => said.context.push(why),
                Err(why) => return Err(Fault::new(DENIED, why)),
                Ok(()) => {}
            }
        }
        Ok(said)
    }

    /// For events at which there is nothing to block.
    pub async fn announce(&'static self, caller: &Caller, event: Event, details: Value) -> Vec<String> {
        self.fire(caller, event, details).await.map_or(Vec::new(), |said| said.context)
    }
}

/// A `defineHook`.
pub struct ScriptHook {
    pub name: String,
    pub event: Event,
    /// None is every tool.
    pub tools: Vec<String>,
    pub continue_on_error: bool,
    pub handler: Box<Handler>,
}

type Handler = dyn Fn(Caller, Value) -> BoxFuture<'static, Result<Value, Fault>> + Send + Sync;

impl ScriptHook {
    fn is_for(&self, event: Event, tool: &str) -> bool {
        self.event == event
            && (tool.is_empty() || self.tools.is_empty() || self.tools.iter().any(|given| names(given, tool)))
    }

    async fn run(&self, caller: &Caller, event: &Value) -> Result<Value, Fault> {
        let inner = caller.child(Kind::Hook, &self.name).start();
        let _end = inner.end_on_drop();
        tokio::select! {
            answer = (self.handler)(inner.clone(), event.clone()) => answer,
            () = inner.expired(TIME_LIMIT) => Err(Fault::new("Error", format!("it gave no answer in {TIME_LIMIT:?}"))),
        }
    }
}

/// Whether a hook's name for a tool covers `tool`. A guard on edits also covers several at once.
fn names(given: &str, tool: &str) -> bool {
    given.trim() == "*" || means(given, tool) || (tool == "multi_edit" && means(given, "edit_file"))
}
