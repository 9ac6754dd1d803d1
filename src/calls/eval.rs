//! One trial of an evaluation: runs a crew or a prompt on a profile, and measures it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use ork_runtime::Fault;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Call, unknown};
use crate::budget;
use crate::caller::{Caller, Kind};
use crate::console::{Capture, Console};
use crate::host::Host;
use crate::llm::{Message, Options, Request, Role, Trial};
use crate::runs::{self, Ending};
use crate::scripts::crews::{Crew, Finished};
use crate::scripts::{imports, report};

/// What js/errors.ts calls a script's wrong use of the API.
pub const MISUSE: &str = "InvalidScriptException";

/// Attached by `ork eval`. Only a suite that the user named may give its crew as a path.
#[derive(Clone)]
pub struct SuiteFolder {
    folder: PathBuf,
    /// The crew, once it has been found.
    crew: Arc<Mutex<Option<Crew>>>,
}

impl From<PathBuf> for SuiteFolder {
    fn from(folder: PathBuf) -> Self {
        Self { folder, crew: Arc::default() }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Order {
    name: String,
    profile: String,
    model: Option<String>,
    crew: Option<String>,
    inputs: Option<Value>,
    #[serde(default)]
    variables: Map<String, Value>,
    prompt: Option<String>,
    timeout_ms: Option<f64>,
}

enum Work {
    Prompt(String),
    Crew(Crew, Option<Value>),
}

pub(super) async fn serve(call: &Call, name: &str) -> Result<Value> {
    if name != "trial" {
        return unknown(name);
    }
    let Order { name, profile, model, crew, inputs, variables, prompt, timeout_ms } = call.all()?;
    let work = match prompt {
        Some(prompt) => Work::Prompt(prompt),
        None => {
            let found = find_crew(call, crew.as_deref()).await;
            let found = found.map_err(|error| Fault::new(MISUSE, format!("{error:#}")))?;
            Work::Crew(Crew { may_be_declarative: true, variables, ..found }, inputs)
        }
    };
    let trial = Trial { profile, model, used: Arc::default() };
    // Nobody watches a trial, and nobody answers its questions.
    let console: Arc<dyn Console> = Arc::new(Capture::default());
    let caller = call.caller.child(Kind::Step, name).with(trial.clone()).with(console).start();
    let _end = caller.end_on_drop();
    let limit = timeout_ms.and_then(|ms| Duration::try_from_secs_f64(ms.min(3e11) / 1000.0).ok());
    let ran = tokio::select! {
        ran = work.run(call.host, &caller) => ran,
        () = caller.expired(limit.unwrap_or_default()), if limit.is_some() => {
            Err(Fault::new(Fault::LIMIT, "the run reached the suite's timeout"))
        }
    };
    let seconds = caller.elapsed().as_secs_f64();
    let (finished, error) = match ran {
        Ok(finished) => (finished, None),
        Err(fault) if would_fail_every_run(&fault) => return Err(fault.into()),
        Err(fault) => (Finished::default(), Some(report::describe(&fault))),
    };
    let used = *trial.used.lock();
    Ok(json!({
        "output": finished.summary,
        "result": finished.result,
        "error": error,
        "seconds": seconds,
        "tokens": if used.calls == 0 { Some(0) } else { used.usage.total() },
        "cost": (used.unpriced_calls == 0).then(|| used.usage.cost.unwrap_or(0.0)),
    }))
}

/// Such a fault tells nothing of the crew's quality, so it ends the evaluation.
pub fn would_fail_every_run(fault: &Fault) -> bool {
    fault.name == Fault::UNLOADABLE || fault.fields.get("code").is_some_and(|code| code == "no_model")
}

async fn find_crew(call: &Call, given: Option<&str>) -> Result<Crew> {
    let is_path = |given: &str| given.contains('/') || ork_runtime::Language::of(given).is_code();
    let Some(suite) = call.caller.own::<SuiteFolder>().filter(|_| given.is_none_or(is_path)) else {
        return Crew::named(call.host.scripts, given.context("the suite names no crew")?);
    };
    if let Some(crew) = suite.crew.lock().clone() {
        return Ok(crew);
    }
    let path = suite.folder.join(given.unwrap_or("."));
    let file = if path.is_dir() { path.join("crew.ork.ts") } else { path };
    let file = file.canonicalize().with_context(|| {
        format!("the suite's `crew` must be a name or a path; there is no crew at {}", file.display())
    })?;
    call.host.gate.check_import(&call.caller, &file)?;
    let url = imports::url_of(&file);
    call.host.scripts.protect_imports_of(&url).await;
    Ok(suite.crew.lock().insert(Crew { name: report::shown(&url), url, ..Crew::default() }).clone())
}

impl Work {
    async fn run(self, host: &'static Host, caller: &Caller) -> Result<Finished, Fault> {
        match self {
            Self::Prompt(prompt) => {
                budget::check_tokens(caller)?;
                let messages = vec![Arc::new(Message::new(Role::User, prompt))];
                let options = host.with_session_choices(Options::default().on_trial(caller));
                let request = Request { messages, options, ..Request::default() };
                let summary = host.models.send(caller, request, None).await?.message.content;
                Ok(Finished { result: summary.as_str().into(), summary, ..Finished::default() })
            }
            Self::Crew(crew, inputs) => {
                match runs::run_unjournaled(host.scripts, &crew, inputs, caller).await {
                    Ending::Done(finished, 0) => Ok(finished),
                    Ending::Failed(fault, _) => Err(fault),
                    _ => Err(Fault::new("Error", "work that the crew started in the background failed")),
                }
            }
        }
    }
}
