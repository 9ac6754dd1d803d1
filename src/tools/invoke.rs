//! The one path of every tool call: repair, hooks, the gate, the tool, hooks again.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use futures::future::BoxFuture;
use ork_runtime::Fault;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Toolbox;
use super::{AnyTool, Prepared, Scripted};
use crate::caller::{Caller, Kind};
use crate::console::Detail;
use crate::gate::{Decision, Effect, Held, ModeCap, Origin, Request, WorkingRoot};
use crate::hooks::Event;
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

#[derive(Default)]
pub struct Extras {
    /// For the user's screen.
    pub diff: String,
    /// For the model.
    pub images: Vec<Image>,
}

#[derive(Default)]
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
        input: Value,
        origin: Origin,
    ) -> Result<(Self, Option<Box<dyn Prepared>>)> {
        let (caller, input, (effects, extras)) = (caller.clone(), Arc::new(input), Default::default());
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
        };
        call.effects = prepared
            .as_ref()
            .map_or(Ok(vec![Effect::Own(tool.access())]), |prepared| prepared.effects(&call))?
            .into();
        Ok((call, prepared))
    }

    async fn run(&self, prepared: Option<Box<dyn Prepared>>, span: &Span) -> Result<(Value, Option<String>)> {
        let mocked = match self.caller.nearest::<MockedTools>() {
            Some(mock) => mock.0(self.tool.name(), &self.input).await?,
            None => None,
        };
        if let Some(value) = mocked {
            return Ok((value, None));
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
        match (prepared, &self.tool) {
            (Some(prepared), _) => prepared.run(self).await,
            (None, AnyTool::Scripted(tool)) => {
                let inner = self.caller.child(Kind::Tool, &tool.offer.name);
                let inner = match self.origin {
                    Origin::Model(mode) if tool.delegates => inner.with(ModeCap(mode)),
                    Origin::Model(mode) => inner.with(Held { access: tool.access, mode }),
                    Origin::Script => inner,
                };
                let inner = span.attach(inner).start();
                let _end = inner.end_on_drop();
                Ok(((tool.execute)(inner, (*self.input).clone()).await?, None))
            }
            (None, tool) => bail!("{} was not prepared", tool.name()),
        }
    }
}

impl Scripted {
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
    let (mut input, mut notes) = (tool.normalise(input)?, Vec::new());
    let (name, by) = (tool.name(), if origin == Origin::Script { "script" } else { "model" });
    if toolbox.services.hooks.listens(caller, Event::BeforeTool, name) {
        let said = toolbox
            .services
            .hooks
            .fire(caller, Event::BeforeTool, json!({ "tool": name, "input": input, "by": by }))
            .await?;
        notes = said.context;
        input = tool.normalise(said.event["input"].clone())?;
    }
    let (call, prepared) = Call::prepare(toolbox, caller, tool, input, origin)?;
    let mut ran = call.run(prepared, span).await.map_err(Fault::from);
    let was_refused =
        ran.as_ref().is_err_and(|fault| fault.name == crate::gate::DENIED || fault.is_cancelled());
    if !was_refused && toolbox.services.hooks.listens(caller, Event::AfterTool, name) {
        let (result, error) =
            (ran.as_ref().ok().map(|ran| &ran.0), ran.as_ref().err().map(|fault| &fault.message));
        let event = json!({ "tool": name, "input": *call.input, "by": by, "result": result, "error": error });
        let mut said = toolbox.services.hooks.fire(caller, Event::AfterTool, event).await?;
        if said.rewritten {
            ran = Ok((said.event["result"].take(), None));
        }
        notes.extend(said.context);
    }
    let (value, text) = ran?;
    Ok(Outcome { value, text, notes, extras: std::mem::take(&mut call.extras.lock()) })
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
        input,
        Origin::Model(toolbox.services.gate.mode()),
    )?;
    Ok(toolbox.services.gate.judge_by_rules(&toolbox.services.user, &call.request(&call.effects)))
}
