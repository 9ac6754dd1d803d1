//! `ork run`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::flags::{self, Flags};
use super::{cancellable, say, trust};
use crate::console::style::safe;
use crate::console::{Format, Plain};
use crate::mounts::{Mount, Rights};
use crate::scripts::command::{self, Line};
use crate::scripts::crews::Crew;
use crate::scripts::tickets::Attended;
use crate::scripts::{Spares, imports, report};
use crate::settings::edit;

#[derive(clap::Args)]
pub struct Run {
    /// A crew's name, or a .ork.ts file
    #[arg(required_unless_present = "list_tools")]
    crew: Option<String>,
    /// Orkeon takes several mounts after one --mount.
    #[arg(hide = true, requires = "mount")]
    more_mounts: Vec<String>,
    /// The script's `inputs`
    #[arg(long, value_name = "JSON", conflicts_with = "inputs_file")]
    inputs: Option<String>,
    #[arg(long, value_name = "FILE")]
    inputs_file: Option<PathBuf>,
    /// Fills {KEY} in a declarative crew's tasks
    #[arg(short = 'V', long = "var", value_name = "KEY=VALUE")]
    variables: Vec<String>,
    /// Loads the script and checks its crew, without running that
    #[arg(long)]
    validate: bool,
    /// Gives the script the `test` global, to mock the model and tools
    #[arg(long)]
    test: bool,
    /// Decision tasks take their fallback
    #[arg(long)]
    no_decision: bool,
    /// Prints the names of the tools
    #[arg(long)]
    list_tools: bool,
    #[command(flatten)]
    flags: Flags,
}

impl Run {
    pub async fn run(self, flags: Flags) -> Result<u8> {
        let mut flags = flags.and(self.flags.clone());
        flags.mount.extend(self.more_mounts.iter().cloned());
        let (settings, name) = (flags.settings()?, self.crew.as_deref().unwrap_or(""));
        let spares = Spares::new(settings.orkeon.scripting.limits.for_workers("Orkeon:Scripting:Limits"), 1);
        let (inputs, file, mut options) = (self.inputs()?, script_file(name)?, flags.options(&settings)?);
        options.trusted = trust::admit(&settings, flags.trust, false)? == Some(true);
        options.mounts.extend(
            file.as_ref()
                .and_then(|file| file.parent())
                .map(|folder| Mount::implied("/script", folder, Rights::ReadOnly)),
        );
        let console = Arc::new(Plain::new(Format::Reserved, false));
        let host = flags::start(settings, options, console.clone(), spares, file.as_deref()).await?;
        if self.list_tools {
            host.tools.all().iter().for_each(|tool| say(tool.name()));
            return Ok(0);
        }
        let found = match &file {
            Some(file) => Crew { name: name.into(), url: imports::url_of(file), ..Crew::default() },
            None => Crew::named(host.scripts, name)?,
        };
        host.scripts.protect_imports_of(&found.url).await;
        let variable = |pair: &String| {
            pair.split_once('=')
                .map(|(key, value)| (key.into(), value.into()))
                .with_context(|| format!("-V {pair}: write KEY=VALUE"))
        };
        let variables = self.variables.iter().map(variable).collect::<Result<_>>()?;
        let crew = Crew {
            may_be_declarative: true,
            validates: self.validate,
            mocks: self.test,
            skips_decisions: self.no_decision,
            variables,
            ..found
        };
        let (builder, line) = Line::open(&host.user, None);
        let caller = builder.with(Attended).start();
        let run = async {
            let ran = crew.run(host.scripts, &caller, inputs).await;
            if ran.is_ok() {
                line.tickets.wait().await;
            }
            ran
        };
        let ran = cancellable(&caller, run).await?;
        console.end_output();
        match ran {
            Ok(_) if self.validate => say("VALIDATION OK"),
            Ok(done) if done.declarative => say(&format!("=== Crew Output ===\n{}", done.summary)),
            Ok(done) => say(&done
                .note
                .map_or(
                    json!({ "result": done.result }),
                    |note| json!({ "result": done.result, "note": note }),
                )
                .to_string()),
            Err(fault) => {
                // The last line is the reason alone, for programs that read it.
                let (whole, reason) = (report::describe(&fault), fault.message.replace('\n', " "));
                let details = if whole == reason { String::new() } else { whole + "\n" };
                drop(writeln!(std::io::stderr(), "{}", safe(&format!("{details}ERROR: {reason}"))));
                if self.validate {
                    say("VALIDATION FAILED");
                }
                return Ok(if self.validate { command::BAD_INPUT } else { command::code_of(&fault) });
            }
        }
        Ok(line.code())
    }

    fn inputs(&self) -> Result<Option<Value>> {
        let given =
            self.inputs.as_ref().map(|text| serde_json::from_str(text).context("--inputs is not JSON"));
        given.or_else(|| self.inputs_file.as_deref().map(edit::read)).transpose()
    }
}

/// `None` for a crew's name.
fn script_file(given: &str) -> Result<Option<PathBuf>> {
    if !given.contains('/') && !ork_runtime::Language::of(given).is_code() {
        return Ok(None);
    }
    let path = PathBuf::from(given);
    let file = if path.is_dir() { path.join("crew.ork.ts") } else { path };
    ensure!(
        file.is_file(),
        "script not found: {}; give a .ork.ts file, or the name of a crew",
        file.display()
    );
    Ok(Some(file.canonicalize()?))
}
