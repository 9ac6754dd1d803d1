//! `ork rules`.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::flags::{self, Flags};
use super::{audit, say, trust};
use crate::audit::Filter;
use crate::console::{Format, Plain};
use crate::tools::{self, AnyTool};

#[derive(clap::Subcommand)]
pub enum Rules {
    /// Says what the rules alone make of a call: allow, ask or deny, and why
    Check {
        /// A tool, or a call spelled as a rule is: 'Bash(git status)'
        tool: String,
        /// Its command, path or URL, as in 'git status'; or all its arguments as a JSON object
        input: Option<String>,
        #[command(flatten)]
        flags: Box<Flags>,
    },
    /// Prints this project's latest verdicts
    Log {
        #[arg(short = 'n', long, default_value_t = 50)]
        count: u32,
        /// One JSON object to a line
        #[arg(long)]
        json: bool,
    },
}

impl Rules {
    pub async fn run(self, outer: Flags) -> Result<u8> {
        match self {
            Self::Check { tool, input, flags } => check(outer.and(*flags), &tool, input.as_deref()).await?,
            Self::Log { count, json } => {
                audit::list(&outer, Filter { count: Some(count), ..Filter::default() }, json).await?
            }
        }
        Ok(0)
    }
}

fn arguments(tool: &AnyTool, given: Option<&str>) -> Result<Value> {
    let Some(given) = given else { return Ok(json!({})) };
    if given.trim_start().starts_with('{') {
        return serde_json::from_str(given).context("the arguments start with `{`, but are not JSON");
    }
    let main = match tool {
        AnyTool::BuiltIn(tool) => tool.main.argument(),
        AnyTool::Scripted(_) | AnyTool::Mcp(_) => None,
    };
    let main = main.with_context(|| {
        format!("{} takes no command, path or URL; give its arguments as a JSON object", tool.name())
    })?;
    Ok(json!({ main: given }))
}

async fn check(flags: Flags, tool: &str, input: Option<&str>) -> Result<()> {
    let (name, input) = match tool.strip_suffix(')').and_then(|call| call.split_once('(')) {
        Some((name, inside)) if input.is_none() => (name, Some(inside)),
        _ => (tool, input),
    };
    let settings = flags.settings()?;
    let mut options = flags.options(&settings)?;
    let spares = flags::spares(&settings, 0);
    options.trusted = trust::admit(&settings, flags.trust)?;
    let host =
        flags::start(settings, options, Arc::new(Plain::new(Format::Reserved, false)), spares, None).await?;
    let tool = host.tools.awaited(name).await?;
    let line = match tools::explain(host.tools, &tool, arguments(&tool, input)?) {
        Ok(decision) => {
            format!("{} because {}", json!(decision.verdict).as_str().unwrap_or(""), decision.reason)
        }
        Err(error) if format!("{error:#}").contains("outside the mounts") => {
            format!("deny because {error:#}")
        }
        Err(error) => return Err(error),
    };
    say(&line);
    Ok(())
}
