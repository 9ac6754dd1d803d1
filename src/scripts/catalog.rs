//! Every command, crew, tool and hook, by name. The first name wins, unless a later one overrides.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;

use super::Scripts;
use super::definition::{CommandSpec, Defined, HookSpec, Invoker};
use super::discovery::Role;
use super::unit::{Site, Unit};
use super::{extensions, imports, report};
use crate::hooks::ScriptHook;
use crate::tools::Scripted;

/// Built-ins that a command replaces without saying `override`. Each new built-in is one, as it must
/// not take a name from a command that somebody already has.
#[rustfmt::skip]
const REPLACEABLE: [&str; 14] = [
    "exit", "clear", "analyze", "mcp", "say", "transcribe", "voice", "init-verifiers", "verify",
    "dev-spec", "dev-plan", "dev-batches", "dev-status", "dev-learn",
];

#[derive(Default)]
pub struct Catalog {
    pub units: Vec<Arc<Unit>>,
    /// By name and by alias.
    commands: HashMap<String, Arc<Command>>,
    pub crews: BTreeMap<String, Arc<Unit>>,
    pub tools: IndexMap<String, Arc<Scripted>>,
    /// In the order in which they run.
    hooks: Vec<Hook>,
    /// Files that could not be used.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// The modules of those files, which are watched all the same.
    pub broken: Vec<String>,
}

pub struct Command {
    pub site: Site,
}

struct Hook {
    site: Site,
    spec: HookSpec,
}

impl std::ops::Deref for Command {
    type Target = CommandSpec;

    fn deref(&self) -> &CommandSpec {
        match &self.site.unit.defined[self.site.index].0 {
            Defined::Command(spec) => spec,
            _ => unreachable!("a command's site defines a command"),
        }
    }
}

impl Command {
    pub fn usage(&self) -> String {
        self.usage.clone().or_else(|| self.args.as_ref().map(|args| args.usage())).unwrap_or_default()
    }

    /// Whether it is a Markdown file.
    pub fn is_prompt(&self) -> bool {
        matches!(self.site.unit.file.role, Role::Prompt { .. })
    }

    pub fn group(&self) -> &str {
        match (&self.group, &self.site.unit.file.role) {
            (Some(group), _) | (None, Role::Commands { group } | Role::Prompt { group }) => group,
            _ => "",
        }
    }
}

impl Catalog {
    pub fn add(&mut self, scripts: &'static Scripts, unit: Arc<Unit>) {
        if let Role::Crew { name } = &unit.file.role {
            // A crew has no `override`, so the user's own beats a built-in one.
            match self.crews.get(name).filter(|first| !first.file.builtin) {
                Some(first) => self.warnings.push(format!(
                    "the crew {name} in {} is hidden by {}",
                    report::shown(&unit.file.url),
                    report::shown(&first.file.url)
                )),
                None => drop(self.crews.insert(name.clone(), unit.clone())),
            }
        }
        for (index, (defined, _)) in unit.defined.iter().enumerate() {
            let site = Site { unit: unit.clone(), index };
            match defined {
                Defined::Command(_) => self.add_command(Arc::new(Command { site })),
                Defined::Tool(spec) if self.tools.contains_key(&spec.name) => self.warnings.push(format!(
                    "{}: another tool is named {} already",
                    site.place(),
                    spec.name
                )),
                Defined::Tool(spec) => {
                    drop(self.tools.insert(spec.name.clone(), extensions::tool(scripts, site, spec)))
                }
                Defined::Hook(spec) => self.hooks.push(Hook { site, spec: spec.clone() }),
            }
        }
        self.units.push(unit);
    }

    fn add_command(&mut self, command: Arc<Command>) {
        for (place, name) in [&command.name].into_iter().chain(&command.aliases).enumerate() {
            let name = name.to_lowercase();
            let first = self.commands.get(&name).cloned();
            let gives_way = |first: &Command| {
                first.site.unit.file.builtin
                    && (REPLACEABLE.contains(&name.as_str()) || (first.name != name && place == 0))
            };
            match first {
                Some(first) if Arc::ptr_eq(&first, &command) => {}
                Some(first) if !command.r#override && !gives_way(&first) => {
                    self.warnings.push(format!(
                        "{}: /{name} is defined already, in {}; rename it, or say `override: true`",
                        command.site.place(),
                        first.site.place()
                    ));
                    if place == 0 {
                        return;
                    }
                }
                // The aliases of a replaced command go to its replacement.
                Some(first) if first.name == name => self
                    .commands
                    .values_mut()
                    .filter(|known| Arc::ptr_eq(known, &first))
                    .for_each(|known| *known = command.clone()),
                _ => drop(self.commands.insert(name, command.clone())),
            }
        }
    }

    /// Call once every file has been added.
    pub fn finish(&mut self, scripts: &'static Scripts) {
        self.hooks.sort_by_key(|hook| hook.spec.priority);
        let mut callable: Vec<_> = self
            .commands
            .iter()
            .filter(|(name, command)| command.callable_by.contains(&Invoker::Model) && **name == command.name)
            .collect();
        callable.sort_by_key(|(name, _)| *name);
        for (_, command) in callable {
            let tool = extensions::command_as_tool(scripts, command.clone());
            self.tools.entry(tool.offer.name.clone()).or_insert(tool);
        }
        // Any name may be that of a server's tool.
        for hook in self.hooks.iter().filter(|_| scripts.tools.mcp.all.is_empty()) {
            let is_known = |name: &&String| {
                *name == "*"
                    || self.tools.contains_key(*name)
                    || crate::tools::built_in(&crate::tools::canonical_name(name)).is_some()
            };
            for name in hook.spec.tools.iter().filter(|name| !is_known(name)) {
                let near = crate::words::nearest(name, crate::tools::ALL.iter().map(|tool| tool.name));
                self.warnings.extend(near.map(|near| {
                    format!("{}: the hook names the tool {name}; did you mean {near}?", hook.site.place())
                }));
            }
        }
    }

    pub fn hooks(&self, scripts: &'static Scripts) -> Arc<[ScriptHook]> {
        self.hooks.iter().map(|hook| extensions::hook(scripts, hook.site.clone(), &hook.spec)).collect()
    }

    pub fn command(&self, name: &str) -> Option<&Arc<Command>> {
        self.commands.get(&name.to_lowercase())
    }

    /// Aliases too.
    pub fn names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.commands.keys().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    /// Each once, by name.
    pub fn commands(&self) -> Vec<&Arc<Command>> {
        self.names()
            .into_iter()
            .map(|name| (name, &self.commands[name]))
            .filter(|(name, command)| *name == command.name)
            .map(|(_, command)| command)
            .collect()
    }

    pub fn pin(&self) {
        let mut texts = HashMap::<&str, Option<Arc<str>>>::new();
        for unit in
            self.units.iter().filter(|unit| unit.file.url.starts_with("file:") && unit.broken.is_none())
        {
            let mut text =
                |url| texts.entry(url).or_insert_with(|| imports::read(url).ok().map(Arc::from)).clone();
            unit.sources.get_or_init(|| {
                Arc::new(unit.modules.iter().filter_map(|url| Some((url.clone(), text(url)?))).collect())
            });
        }
    }
}
