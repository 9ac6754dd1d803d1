//! What the user has named. A request reaches nothing but through this list.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;

use crate::gate::rule::SCRIPT_TOOL;
use crate::host::Host;
use crate::scripts::crews::Crew;
use crate::scripts::{Command, command_as_tool};
use crate::tools::AnyTool;
use crate::{settings, words};

#[derive(Default)]
pub struct Menu {
    /// Commands too.
    pub tools: IndexMap<String, AnyTool>,
    /// Markdown commands.
    pub prompts: IndexMap<String, Arc<Command>>,
    /// Each with its description.
    pub crews: IndexMap<String, String>,
}

impl Menu {
    pub fn new(host: &'static Host, named: &settings::Serve) -> Result<Self> {
        let mut menu = Self::default();
        let catalog = host.scripts.catalog();
        for name in &named.tools {
            let tool = host.tools.named(name)?;
            menu.tools.insert(tool.name().into(), tool);
        }
        for name in &named.commands {
            let name = name.trim_start_matches('/');
            let command = catalog.command(name).with_context(|| {
                format!("no command is named {name}{}", words::hint(name, catalog.names()))
            })?;
            if command.is_prompt() {
                menu.prompts.insert(command.name.clone(), command.clone());
                continue;
            }
            let tool = AnyTool::Scripted(command_as_tool(host.scripts, command.clone()));
            let earlier = menu.tools.insert(command.name.clone(), tool.clone());
            ensure!(earlier.is_none_or(|earlier| earlier.name() == tool.name()), clash(name));
        }
        for name in &named.crews {
            Crew::named(host.scripts, name)?;
            ensure!(!menu.tools.contains_key(name), clash(name));
            let comment = opening_comment(&catalog.crews[name].text()?);
            menu.crews.insert(name.clone(), comment.unwrap_or_else(|| format!("Runs the crew {name}.")));
        }
        menu.allow_scripts(host)?;
        Ok(menu)
    }

    /// To name one's own script is to allow it. A built-in tool can reach anything, so it needs a rule.
    fn allow_scripts(&self, host: &Host) -> Result<()> {
        let mut rules = host.gate.rules();
        for tool in self.tools.values().filter(|tool| matches!(tool, AnyTool::Scripted(_))) {
            rules.allow.push(host.gate.parse(&format!("{SCRIPT_TOOL}{}", tool.name()), false)?);
        }
        host.gate.start_with(rules);
        Ok(())
    }
}

fn clash(name: &str) -> String {
    format!("two of the things to serve are named {name}; rename one, or leave it out")
}

/// The `//` lines that a file starts with.
fn opening_comment(source: &str) -> Option<String> {
    let lines = source.lines().map(str::trim).skip_while(|line| line.is_empty() || line.starts_with("///"));
    let comment: Vec<_> = lines.map_while(|line| line.strip_prefix("//")).map(str::trim).collect();
    Some(comment.join(" ").trim().to_owned()).filter(|comment| !comment.is_empty())
}
