//! Checks what a `define…` call says.

use anyhow::{Context, Result, anyhow, bail, ensure};
use ork_runtime::syntax::Definition;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde_json::Value;

use super::args::ArgSchema;
use crate::gate::Access;
use crate::gate::rules::Rules;
use crate::hooks::Event;

const RESERVED: [&str; 3] = ["help", "h", "?"];

#[derive(Clone)]
pub enum Defined {
    Command(CommandSpec),
    Tool(ToolSpec),
    Hook(HookSpec),
}

impl Defined {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Command(spec) => Some(&spec.name),
            Self::Tool(spec) => Some(&spec.name),
            Self::Hook(spec) => spec.name.as_deref(),
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CommandSpec {
    pub name: String,
    pub description: String,
    pub aliases: Vec<String>,
    pub group: Option<String>,
    pub args: Option<ArgSchema>,
    pub usage: Option<String>,
    pub permissions: Option<Vec<String>>,
    pub r#override: bool,
    pub callable_by: Vec<Invoker>,
    pub max_concurrent: Option<usize>,
    pub handler: bool,
    pub dispatch: bool,
    pub completed: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Invoker {
    Model,
    Scripts,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub args: Option<ArgSchema>,
    pub schema: Option<Value>,
    pub access: Access,
    execute: bool,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HookSpec {
    pub on: Event,
    pub name: Option<String>,
    #[serde(default)]
    pub tools: Vec<String>,
    #[serde(default)]
    pub priority: i64,
    #[serde(default)]
    pub continue_on_error: bool,
    #[serde(default)]
    handler: bool,
}

impl HookSpec {
    /// Stands for the guard in a file that does not load.
    pub fn broken_guard() -> Self {
        Self {
            on: Event::BeforeTool,
            name: None,
            tools: Vec::new(),
            priority: i64::MIN,
            continue_on_error: false,
            handler: true,
        }
    }
}

fn fields<T: DeserializeOwned>(definition: &Definition) -> Result<T> {
    serde_path_to_error::deserialize((&definition.fields).into_deserializer())
        .map_err(|error| anyhow!("{error}"))
}

pub fn is_command_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
}

pub fn check(definition: &Definition, builtin: bool) -> Result<Defined> {
    let checked = match definition.definer.as_str() {
        "defineTool" => fields(definition).and_then(tool),
        "defineHook" => fields(definition).and_then(hook),
        definer => {
            fields(definition).and_then(|spec| command(spec, definer == "defineAsyncCommand", builtin))
        }
    };
    checked.with_context(|| definition.definer.clone())
}

pub fn command(spec: CommandSpec, is_async: bool, builtin: bool) -> Result<Defined> {
    let CommandSpec { name, description, aliases, .. } = &spec;
    ensure!(
        is_command_name(name),
        "the name {name:?} must be lower case letters, digits and `-`, and start with a letter"
    );
    for name in aliases.iter().chain([name]).filter(|_| !builtin) {
        ensure!(!RESERVED.contains(&name.to_lowercase().as_str()), "the name {name:?} is reserved");
        ensure!(
            !name.is_empty()
                && !name.contains(|found: char| found.is_whitespace() || found.is_control() || found == '/'),
            "the alias {name:?} must be one word"
        );
    }
    let is_one_line =
        !description.trim().is_empty() && !description.contains('\n') && description.chars().count() <= 200;
    ensure!(is_one_line, "/{name} needs a description: one line of at most 200 characters");
    ensure!(
        if is_async { spec.dispatch } else { spec.handler },
        "/{name} needs a {} function",
        if is_async { "dispatch" } else { "handler" }
    );
    ensure!(spec.max_concurrent != Some(0), "maxConcurrent must be at least 1");
    spec.permissions
        .as_deref()
        .map(|rules| Rules::from_list(rules, crate::tools::signature))
        .transpose()
        .context("permissions")?;
    Ok(Defined::Command(CommandSpec { dispatch: is_async, completed: is_async && spec.completed, ..spec }))
}

fn tool(spec: ToolSpec) -> Result<Defined> {
    let name = &spec.name;
    ensure!(
        is_command_name(&name.replace('_', "-")) && name.len() <= 64,
        "the name {name:?} must be at most 64 lower case letters, digits and `_`"
    );
    if crate::tools::built_in(&crate::tools::canonical_name(name)).is_some() {
        bail!("the name {name:?} is a built-in tool's");
    }
    ensure!(!spec.description.trim().is_empty(), "{name} needs a description");
    ensure!(spec.execute, "{name} needs an execute function");
    Ok(Defined::Tool(spec))
}

fn hook(spec: HookSpec) -> Result<Defined> {
    ensure!(spec.handler, "the hook needs a handler function");
    Ok(Defined::Hook(spec))
}
