//! The one path of every tool call: repair, hooks, the gate, the tool, masking, hooks again.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use futures::future::BoxFuture;
use ork_runtime::Fault;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{AnyTool, OnResume, Prepared, RunsIn, Scripted, Toolbox, screen};
use crate::caller::{Caller, Kind};
use crate::console::Detail;
use crate::gate::{Access, Decision, Effect, Held, ModeCap, Origin, Request, WorkingRoot};
use crate::hooks::Event;
use crate::journal::{self, Label};
use crate::llm::Image;
use crate::mounts::{Located, WORKSPACE};
use crate::schema::Validator;
use crate::services::Services;
use crate::telemetry::{self, Span};

/// Attached to a test, which may answer in a tool's place.
#[derive(Clone)]
pub struct MockedTools(pub Arc<MockedAnswer>);

type MockedAnswer = dyn Fn(&str, &Value) -> BoxFuture<'static, Result<Option<Value>, Fault>> + Send + Sync;

#[derive(Clone)]
pub struct Call {
    pub toolbox: &'static Toolbox,
    pub services: &'static Services,
    pub caller: Caller,
    pub origin: Origin,
    pub tool: AnyTool,
    pub input: Arc<Value>,
    pub effects: Arc<[Effect]>,
    pub(super) extras: Arc<Mutex<Extras>>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Extras {
    /// For the user's screen.
    pub diff: String,
    /// For the model.
    pub images: Vec<Image>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    pub value: Value,
    /// What the model reads in place of the value's JSON.
    pub text: Option<String>,
    /// What hooks add for the model.
    pub notes: Vec<String>,
    pub extras: Extras,
}

impl Call {
    pub fn by_model(&self) -> bool {
        self.origin != Origin::Script
    }

    fn base(&self) -> &str {
        self.caller.nearest::<WorkingRoot>().map_or(WORKSPACE, |root| &root.0)
    }

    pub(super) fn locate(&self, path: &str) -> Result<Located> {
        self.services.mounts.resolve(path, self.base())
    }

    pub(super) fn locate_entry(&self, path: &str) -> Result<Located> {
        self.services.mounts.resolve_entry(path, self.base())
    }

    /// The file of an effect, as the gate judged it.
    pub(super) fn file(&self, index: usize) -> Result<&Located> {
        match self.effects.get(index) {
            Some(Effect::Read(file) | Effect::Write(file) | Effect::Delete(file)) => Ok(file),
            _ => bail!("{} did not declare that file", self.tool.name()),
        }
    }

    /// Runs slow work where it holds up no other call. Work on a few bytes is not worth a thread.
    pub(super) async fn work<T: Send + 'static>(
        &self,
        bytes: u64,
        work: impl FnOnce(&Call) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let call = self.clone();
        if bytes < 1 << 20 { work(&call) } else { tokio::task::spawn_blocking(move || work(&call)).await? }
    }

    fn request<'a>(&'a self, effects: &'a [Effect]) -> Request<'a> {
        Request { tool: self.tool.name(), input: &self.input, effects, origin: self.origin }
    }

    /// For an effect that turns up on the way, such as a redirect.
    pub(super) async fn authorise(&self, effect: Effect, subject: String) -> Result<(), Fault> {
        let detail = || Ok(Detail::Text(subject.clone()));
        self.services.gate.authorise(&self.caller, &self.request(&[effect]), &subject, detail).await
    }

    fn prepare(
        toolbox: &'static Toolbox,
        caller: &Caller,
        tool: &AnyTool,
        input: Arc<Value>,
        origin: Origin,
    ) -> Result<(Self, Option<Box<dyn Prepared>>)> {
        let caller = caller.clone();
        let (effects, extras) = Default::default();
        let mut call = Self {
            toolbox,
            services: toolbox.services,
            caller,
            origin,
            tool: tool.clone(),
            input,
            effects,
            extras,
        };
        let prepared = match tool {
            AnyTool::BuiltIn(tool) => Some((tool.prepare)(&call.input)?),
            AnyTool::Scripted(tool) => tool.check(&call.input).map(|()| None)?,
            AnyTool::Mcp(named) => Some(super::mcp::prepare(named, &call.input)?),
        };
        call.effects = prepared
            .as_ref()
            .map_or(Ok(vec![Effect::Own(tool.access())]), |prepared| prepared.effects(&call))?
            .into();
        Ok((call, prepared))
    }

    /// As [`Self::prepare`], with what leaves this machine masked, and a file's own masks turned back.
    fn prepare_screened(
        toolbox: &'static Toolbox,
        caller: &Caller,
        tool: &AnyTool,
        input: Arc<Value>,
        origin: Origin,
    ) -> Result<(Self, Option<Box<dyn Prepared>>)> {
        let prepare = |input| Self::prepare(toolbox, caller, tool, input, origin);
        let (call, prepared) = prepare(input)?;
        // Only the tool gets the values. The gate, the audit trail and the journal keep the masks.
        if let Some(unmasked) = call.unmasked_arguments()? {
            return Ok((call, prepare(unmasked.into())?.1));
        }
        call.outgoing_arguments()?.map_or(Ok((call, prepared)), |masked| prepare(masked.into()))
    }

    /// `None` for a tool that its caller is now to run.
    async fn run(&self, prepared: Option<Box<dyn Prepared>>, span: &Span) -> Result<Option<Outcome>> {
        let mocked = match self.caller.nearest::<MockedTools>() {
            Some(mock) => mock.0(self.tool.name(), &self.input).await?,
            None => None,
        };
        if let Some(value) = mocked {
            return Ok(Some(Outcome { value, ..Outcome::default() }));
        }
        let detail = || match prepared.as_ref().map(|prepared| prepared.preview(self)).transpose()?.flatten()
        {
            Some(detail) => Ok(detail),
            None => Ok(Detail::Text(serde_json::to_string_pretty(&*self.input)?)),
        };
        self.services
            .gate
            .authorise(&self.caller, &self.request(&self.effects), &self.tool.subject(&self.input), detail)
            .await?;
        if let Some(rates) = &self.services.tool_rates {
            let origin = if self.by_model() { "model" } else { "script" };
            Box::pin(rates.admit(&self.caller, self.tool.name(), &self.tool.subject(&self.input), origin))
                .await?;
        }
        if let Some(outcome) = self.begin().await? {
            return Ok(Some(outcome));
        }
        let outcome = match (prepared, &self.tool) {
            (Some(prepared), _) => prepared.run(self).await?,
            (None, AnyTool::Scripted(tool)) if tool.runs_in == RunsIn::Caller => return Ok(None),
            (None, AnyTool::Scripted(tool)) => tool.run(&self.caller, self.origin, &self.input, span).await?,
            (None, tool) => bail!("{} was not prepared", tool.name()),
        };
        Ok(Some(Outcome { extras: std::mem::take(&mut self.extras.lock()), ..outcome }))
    }
}

impl Scripted {
    async fn run(
        &self,
        caller: &Caller,
        origin: Origin,
        input: &Value,
        span: &Span,
    ) -> Result<Outcome, Fault> {
        let inner = caller.child(Kind::Tool, &self.offer.name);
        let inner = match origin {
            Origin::Model(mode) if self.delegates => inner.with(ModeCap(mode)),
            Origin::Model(mode) => inner.with(Held { access: self.access, mode }),
            Origin::Script => inner,
        };
        let inner = span.attach(inner).start();
        let _end = inner.end_on_drop();
        Ok(Outcome { value: (self.execute)(inner, input.clone()).await?, ..Outcome::default() })
    }

    fn check(&self, input: &Value) -> Result<()> {
        let validator = self
            .validator
            .get_or_init(|| Validator::new(&self.offer.parameters).map_err(|error| error.to_string()));
        let checked = validator.as_ref().map_err(String::clone).and_then(|validator| validator.check(input));
        checked.map_err(|why| anyhow!("wrong arguments for {}: {why}", self.offer.name))
    }
}

pub async fn invoke(
    toolbox: &'static Toolbox,
    caller: &Caller,
    tool: &AnyTool,
    input: Value,
    origin: Origin,
) -> Result<Outcome, Fault> {
    let span = telemetry::tool(caller, tool.name(), &input);
    let outcome = invoke_within(&span, toolbox, caller, tool, input, origin).await;
    span.end_tool(outcome.as_ref().map(|outcome| &outcome.value));
    outcome
}

async fn invoke_within(
    span: &Span,
    toolbox: &'static Toolbox,
    caller: &Caller,
    tool: &AnyTool,
    input: Value,
    origin: Origin,
) -> Result<Outcome, Fault> {
    let mut input = tool.normalise(input)?;
    let mut notes = Vec::new();
    let name = tool.name();
    let by = if origin == Origin::Script { "script" } else { "model" };
    if toolbox.services.hooks.listens(caller, Event::BeforeTool, name) {
        let said = toolbox
            .services
            .hooks
            .fire(caller, Event::BeforeTool, json!({ "tool": name, "input": input, "by": by }))
            .await?;
        notes = said.context;
        input = tool.normalise(said.event["input"].clone())?;
    }
    screen::kept_arguments(tool, &mut input)?;
    let input = Arc::new(input);
    let mut ran = perform(span, toolbox, caller, tool, &input, origin).await;
    let never_ran = ran.as_mut().is_err_and(|fault| {
        fault.fields.remove(UNPREPARED).is_some() || fault.name == crate::gate::DENIED || fault.is_cancelled()
    });
    if !never_ran && toolbox.services.hooks.listens(caller, Event::AfterTool, name) {
        let result = ran.as_ref().ok().map(|ran| &ran.value);
        let error = ran.as_ref().err().map(|fault| &fault.message);
        let event = json!({ "tool": name, "input": *input, "by": by, "result": result, "error": error });
        let mut said = toolbox.services.hooks.fire(caller, Event::AfterTool, event).await?;
        if said.rewritten {
            ran = Ok(Outcome { value: said.event["result"].take(), text: None, ..ran.unwrap_or_default() });
        }
        notes.extend(said.context);
    }
    Ok(Outcome { notes, ..ran? })
}

/// Marks the error of a call whose arguments were refused.
const UNPREPARED: &str = "unprepared";

/// The gate and the tool, which a journaled run passes once.
async fn perform(
    span: &Span,
    toolbox: &'static Toolbox,
    caller: &Caller,
    tool: &AnyTool,
    input: &Arc<Value>,
    origin: Origin,
) -> Result<Outcome, Fault> {
    let attempt = || async {
        let prepared = Call::prepare_screened(toolbox, caller, tool, input.clone(), origin);
        let (call, prepared) = prepared.map_err(|error| Fault::from(error).with(UNPREPARED, true))?;
        let ran = call.run(prepared, span).await.map_err(Fault::from).transpose();
        ran.map(|ran| screen::result(tool, origin, ran)).transpose()
    };
    let label = || {
        let label = Label::new(caller, tool.name(), &tool.subject(input));
        if origin == Origin::Script { label } else { label.about(&input.to_string()) }
    };
    let (ran, is_recalled) = journal::recall_or_do(label, attempt()).await;
    if is_recalled && tool.on_resume() == OnResume::Refills {
        drop(journal::Place::hold(None, attempt()).await);
    }
    if tool.access() > Access::Read {
        toolbox.code.note_change();
        journal::saved().await;
    }
    match (ran?, tool) {
        (None, AnyTool::Scripted(scripted)) => {
            screen::result(tool, origin, scripted.run(caller, origin, input, span).await)
        }
        (outcome, _) => Ok(outcome.unwrap_or_default()),
    }
}

/// What the rules alone say. Arguments that the rules cannot be about may be left out.
pub fn explain(toolbox: &'static Toolbox, tool: &AnyTool, input: Value) -> Result<Decision> {
    let mut input = tool.normalise(input)?;
    if let AnyTool::BuiltIn(tool) = tool {
        let required = tool.schema()["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        for name in required.filter(|name| Some(*name) != tool.main.argument()) {
            if input.get(name).is_none() {
                input[name] =
                    if tool.schema()["properties"][name]["type"] == "array" { json!([]) } else { json!(".") };
            }
        }
    }
    let (call, _) = Call::prepare(
        toolbox,
        &toolbox.services.user,
        tool,
        input.into(),
        Origin::Model(toolbox.services.gate.mode()),
    )?;
    Ok(toolbox.services.gate.judge_by_rules(&toolbox.services.user, &call.request(&call.effects)))
}
