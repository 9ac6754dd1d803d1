//! `ork run`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::flags::{self, Flags};
use super::{cancellable, say, trust};
use crate::caller::{Caller, Kind};
use crate::console::style::safe;
use crate::console::{Format, Level, Plain};
use crate::host::Host;
use crate::mounts::{Mount, Rights};
use crate::runs::{self, Ending, Order, Records, State};
use crate::scripts::command::{self, BAD_INPUT, CANCELLED, FAILED, PAUSED};
use crate::scripts::crews::{Crew, Finished};
use crate::scripts::{Spares, imports, report};
use crate::settings::{Settings, edit};

#[derive(clap::Args)]
pub struct Run {
    /// A crew's name, or a .ork.ts file
    #[arg(required_unless_present_any = ["list_tools", "resume"])]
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
    /// Goes on with a run that stopped; `ork runs` lists them
    #[arg(long, value_name = "ID", conflicts_with_all = ["validate", "test"])]
    resume: Option<String>,
    /// The answer to the question that the run paused on
    #[arg(long, value_name = "TEXT", requires = "resume", allow_hyphen_values = true)]
    input: Option<String>,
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

/// What a run was started with, beyond its crew and inputs.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Started {
    flags: Flags,
    variables: Map<String, Value>,
    skips_decisions: bool,
}

impl Run {
    pub async fn run(self, flags: Flags) -> Result<u8> {
        let mut flags = flags.and(self.flags.clone());
        flags.mount.extend(self.more_mounts.iter().cloned());
        let settings = flags.settings()?;
        let spares = Spares::new(settings.orkeon.scripting.limits.for_workers("Orkeon:Scripting:Limits"), 1);
        let mut started = Started { flags, variables: self.variables()?, skips_decisions: self.no_decision };
        let mut order =
            Order { crew: self.crew.clone().unwrap_or_default(), inputs: self.inputs()?, ..Order::default() };
        if self.resume.is_some() || self.is_journaled(&settings) {
            for given in order.inputs.iter_mut().chain(started.variables.values_mut()) {
                runs::admit(given)?;
            }
        }
        let (mut earlier, mut stores) = (None, None);
        if let Some(id) = &self.resume {
            let (_, database) = stores.insert(super::runs::open_stores(&settings).await?);
            let run = earlier.insert(Records::new(database, &settings.orkeon.runs).named(id).await?);
            (order, started) = self.as_before(run, order, started)?;
        }
        order.context = json!(started);
        let file = script_file(&order.crew)?;
        let mut options = started.flags.options(&settings)?;
        options.stores = stores;
        options.trusted = trust::admit(&settings, started.flags.trust)?;
        let folder = file.as_ref().and_then(|file| file.parent());
        options.mounts.extend(folder.map(|folder| Mount::implied("/script", folder, Rights::ReadOnly)));
        let console = Arc::new(Plain::new(Format::Reserved, false));
        let host = flags::start(settings, options, console.clone(), spares, file.as_deref()).await?;
        if self.list_tools {
            host.tools.wait_for(&["*"]).await;
            host.tools.all().iter().for_each(|tool| say(tool.name()));
            return Ok(0);
        }
        let found = match &file {
            Some(file) => Crew { name: order.crew.clone(), url: imports::url_of(file), ..Crew::default() },
            None => Crew::named(host.scripts, &order.crew)?,
        };
        host.scripts.protect_imports_of(&found.url).await;
        let crew = Crew {
            may_be_declarative: true,
            validates: self.validate,
            mocks: self.test,
            skips_decisions: started.skips_decisions,
            variables: started.variables,
            ..found
        };
        let caller = host.user.child(Kind::Step, "run").start();
        let (id, ending) = cancellable(&caller, self.execute(host, &caller, &crew, order, earlier)).await??;
        console.end_output();
        Ok(self.report(id.as_deref(), ending))
    }

    fn is_journaled(&self, settings: &Settings) -> bool {
        settings.orkeon.runs.journal && !self.validate && !self.test
    }

    /// A resumed run keeps what it was started with, and flags may add to that.
    fn as_before(&self, run: &runs::Run, order: Order, now: Started) -> Result<(Order, Started)> {
        let before: Started = serde_json::from_value(run.context.clone()).unwrap_or_default();
        let is_same = order.inputs.is_none() || order.inputs == run.inputs;
        ensure!(
            is_same && (now.variables.is_empty() || now.variables == before.variables),
            "the run {} began with other inputs; leave them out, or start a new run",
            run.id
        );
        ensure!(
            self.input.is_none() || run.state == State::Paused,
            "the run {} waits for no answer: it is {}; leave out --input",
            run.id,
            run.state
        );
        let crew = self.crew.clone().unwrap_or(run.crew.clone());
        Ok((
            Order { crew, inputs: run.inputs.clone(), label: run.label.clone(), ..order },
            Started { flags: before.flags.and(now.flags), ..before },
        ))
    }

    /// Gives the run's id too, if it has a journal.
    async fn execute(
        &self,
        host: &'static Host,
        caller: &Caller,
        crew: &Crew,
        order: Order,
        earlier: Option<runs::Run>,
    ) -> Result<(Option<String>, Ending)> {
        let inputs = order.inputs.clone();
        let taken = match earlier {
            Some(runs::Run { state: State::Done, result, summary, note, declarative, .. }) => {
                return Ok((
                    None,
                    Ending::Done(Finished { result, summary, note, declarative, streamed: false }, 0),
                ));
            }
            Some(run) => Some((host.runs.take(&run, &order, self.input.as_deref()).await?, run.state)),
            None if self.is_journaled(&host.settings) => match host.runs.begin(order).await {
                Ok(run) => Some((run, State::Running)),
                Err(error) if host.database.is_shared() => return Err(error),
                Err(error) => {
                    caller.notice(
                        Level::Warn,
                        &format!("{error:#}. This run has no journal, and cannot be resumed."),
                    );
                    None
                }
            },
            None => None,
        };
        Ok(match taken {
            Some((run, from)) => {
                (Some(run.id.clone()), host.runs.execute(run, from, crew, caller, true).await)
            }
            None => (None, runs::run_unjournaled(host.scripts, crew, inputs, caller).await),
        })
    }

    fn report(&self, id: Option<&str>, ending: Ending) -> u8 {
        let tell = |text: &str| drop(writeln!(std::io::stderr(), "{}", safe(text)));
        let resume = format!("ork run --resume {}", id.unwrap_or_default());
        // The last line is the reason alone, for programs that read it.
        let fail = |code, reason: &str| {
            tell(&format!("ERROR: {}", reason.replace('\n', " ")));
            code
        };
        match ending {
            Ending::Done(done, code) => {
                say(&match done.note {
                    _ if self.validate => "VALIDATION OK".into(),
                    _ if done.declarative => format!("=== Crew Output ===\n{}", done.summary),
                    Some(note) => json!({ "result": done.result, "note": note }).to_string(),
                    None => json!({ "result": done.result }).to_string(),
                });
                code
            }
            Ending::Failed(fault, may_mend) => {
                let whole = report::describe(&fault);
                if whole != fault.message {
                    tell(&whole);
                }
                if may_mend {
                    tell(&format!("To try again from that call: {resume}"));
                }
                if self.validate {
                    say("VALIDATION FAILED");
                }
                fail(if self.validate { BAD_INPUT } else { command::code_of(&fault) }, &fault.message)
            }
            Ending::Paused(question) => {
                tell(&format!("{question}\nThe run is paused. To answer: {resume} --input TEXT"));
                PAUSED
            }
            Ending::Interrupted(why) => {
                tell(&format!("To go on: {resume}"));
                why.map_or_else(
                    || fail(CANCELLED, "cancelled"),
                    |why| fail(FAILED, &format!("the run stopped: {why}")),
                )
            }
            Ending::Refused(why) => fail(BAD_INPUT, &format!("the run cannot be resumed: {why}")),
        }
    }

    fn inputs(&self) -> Result<Option<Value>> {
        let given =
            self.inputs.as_ref().map(|text| serde_json::from_str(text).context("--inputs is not JSON"));
        given.or_else(|| self.inputs_file.as_deref().map(edit::read)).transpose()
    }

    fn variables(&self) -> Result<Map<String, Value>> {
        let read = |pair: &String| {
            let (key, value) = pair.split_once('=').with_context(|| format!("-V {pair}: write KEY=VALUE"))?;
            Ok((key.into(), value.into()))
        };
        self.variables.iter().map(read).collect()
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
