//! Runs a crew file, in a worker of its own.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ork_runtime::Fault;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Scripts;
use super::report;
use super::script::Sources;
use crate::caller::{Caller, Kind};
use crate::hooks::Event;
use crate::telemetry;
use crate::words::nearest;

/// Each level is a process, so a crew that runs itself is stopped early.
const MAX_NESTING: usize = 16;

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Crew {
    pub name: String,
    pub url: String,
    #[serde(skip)]
    pub sources: Sources,
    /// Only `ork run` takes the declarative route.
    pub may_be_declarative: bool,
    pub validates: bool,
    /// The script may mock the model and tools.
    pub mocks: bool,
    pub skips_decisions: bool,
    /// For `{KEY}` in declarative tasks.
    pub variables: Map<String, Value>,
}

/// Attached to a crew run: the last answer that the user saw as it came.
#[derive(Clone, Default)]
pub struct Shown(pub Arc<parking_lot::Mutex<Option<String>>>);

#[derive(Clone)]
struct Nested;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Finished {
    pub result: Value,
    pub summary: String,
    /// Why the result is not the script's value itself.
    pub note: Option<String>,
    pub declarative: bool,
    pub streamed: bool,
}

/// How a crew or a request ended, as scripts see it.
#[derive(Clone, Default, Serialize)]
pub struct Outcome {
    pub ok: bool,
    pub summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub streamed: bool,
    #[serde(skip)]
    pub code: u8,
}

impl From<Result<Finished, Fault>> for Outcome {
    fn from(ran: Result<Finished, Fault>) -> Self {
        match ran {
            Ok(Finished { summary, streamed, .. }) => Self { ok: true, summary, streamed, ..Self::default() },
            Err(fault) => Self {
                error: Some(report::describe(&fault)),
                code: super::command::code_of(&fault),
                ..Self::default()
            },
        }
    }
}

impl Crew {
    pub fn named(scripts: &Scripts, name: &str) -> Result<Self> {
        let catalog = scripts.catalog();
        let unit = catalog.crews.get(name).with_context(|| {
            let near =
                nearest(name, catalog.crews.keys().map(String::as_str).filter(|name| !name.starts_with('_')))
                    .map_or(String::new(), |near| format!("did you mean {near}? If not, "));
            format!(
                "crew {name:?} not found; {near}save it as {name}/crew.ork.ts in \
                 .orkeon/crews, or in a folder given with --crews-dir"
            )
        })?;
        Ok(Self {
            name: name.into(),
            url: unit.file.url.clone(),
            sources: unit.sources.get().cloned().unwrap_or_default(),
            ..Self::default()
        })
    }

    pub async fn run(
        &self,
        scripts: &'static Scripts,
        parent: &Caller,
        mut input: Option<Value>,
    ) -> Result<Finished, Fault> {
        if scripts.services.hooks.listens(parent, Event::BeforeKickoff, "") {
            let mut said = scripts
                .services
                .hooks
                .fire(parent, Event::BeforeKickoff, json!({ "crew": self.name, "input": input }))
                .await?;
            input = if said.rewritten { Some(said.event["input"].take()) } else { input };
        }
        let span = telemetry::crew(parent, &self.name);
        let ran = self.evaluate(scripts, parent, input, &span).await.map_err(Fault::from);
        span.end(ran.as_ref().err());
        if scripts.services.hooks.listens(parent, Event::AfterKickoff, "") {
            let summary = ran.as_ref().ok().map(|done| &done.summary);
            let error = ran.as_ref().err().map(|fault| &fault.message);
            scripts
                .services
                .hooks
                .announce(
                    parent,
                    Event::AfterKickoff,
                    json!({ "crew": self.name, "ok": ran.is_ok(), "summary": summary, "error": error }),
                )
                .await;
        }
        ran
    }

    async fn evaluate(
        &self,
        scripts: &'static Scripts,
        parent: &Caller,
        input: Option<Value>,
        span: &telemetry::Span,
    ) -> Result<Finished> {
        ensure!(
            parent.all::<Nested>().count() < MAX_NESTING,
            "crews start each other more than {MAX_NESTING} deep"
        );
        let script = scripts.pool.start(Arc::clone(&self.sources))?;
        let shown = Shown::default();
        let builder = span.attach(parent.child(Kind::Crew, &self.name)).with(Nested).with(shown.clone());
        let caller = if self.mocks { super::with_mocks(builder, parent, &script) } else { builder }.start();
        let _end = caller.end_on_drop();
        let mut request = json!(self);
        input.into_iter().for_each(|input| request["inputs"] = input);
        script.join_run(&self.url);
        request["readings"] = json!(script.stream().map(|stream| stream.readings()));
        let run = async {
            script.load(&caller, &self.url, true).await?;
            script.invoke::<Finished>(&caller, "crew.run", &request).await
        };
        let finished = script.timed(&caller, run).await?;
        let streamed = shown.0.lock().as_ref().is_some_and(|shown| shown.trim() == finished.summary.trim());
        Ok(Finished { streamed, ..finished })
    }
}
