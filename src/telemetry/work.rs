//! The span of each kind of work, with its name and first attributes.

use std::cell::Cell;
use std::sync::Arc;

use ork_runtime::Fault;
use serde::Deserialize;
use serde_json::Value;

use super::span::{Operation, Shared, above};
use super::{Span, cut, is_on};
use crate::caller::{Builder, Caller, Kind};

tokio::task_local! {
    static TOOL_CALL_ID: Cell<Option<String>>;
    static ACTING: ();
}

/// Attached to a crew that shares the span of its file.
#[derive(Clone)]
struct Sharing(Arc<Shared>);

fn agent_above(caller: &Caller) -> Option<&Arc<Shared>> {
    above(caller).find(|span| span.operation == Operation::Agent)
}

/// For work that follows from `earlier` but is not below it in the chain.
pub fn in_trace_of(earlier: &Caller, builder: Builder) -> Builder {
    match above(earlier).next() {
        Some(span) => builder.with(span.clone()),
        None => builder,
    }
}

pub fn command(parent: &Caller, name: &str) -> Span {
    let span = Span::start(parent, Operation::Command, format_args!("command /{name}"));
    span.text("orkeon.command.name", name);
    span
}

pub fn crew(parent: &Caller, name: &str) -> Span {
    let span = Span::start(parent, Operation::Crew, format_args!("crew.run"));
    span.text("orkeon.crew.name", name);
    span
}

pub fn agent(parent: &Caller, name: &str) -> Span {
    let span = Span::start(parent, Operation::Agent, format_args!("invoke_agent {name}"));
    span.text("gen_ai.operation.name", "invoke_agent").text("gen_ai.agent.name", name);
    span
}

/// Starts a crew, agent or step that a script opens. `said` is all that the script says of it.
pub fn open_scope(parent: &Caller, builder: Builder, kind: Kind, said: &Value) -> Caller {
    if !is_on() || kind == Kind::Step {
        return builder.start();
    }
    let name = said["name"].as_str().unwrap_or("");
    let process = said["process"].as_str().unwrap_or("sequential");
    // Most files run one crew, which should show as one span.
    let file = above(parent).next().filter(|span| span.operation == Operation::Crew);
    let span = match (kind, file.filter(|file| file.get("orkeon.crew.process").is_none())) {
        (Kind::Crew, Some(file)) => {
            file.set("orkeon.crew.name", cut(name));
            file.set("orkeon.crew.process", cut(process));
            return builder.with(Sharing(file.clone())).start();
        }
        (Kind::Crew, None) => crew(parent, name),
        _ => agent(parent, name),
    };
    span.text("orkeon.crew.process", (kind == Kind::Crew).then_some(process))
        .text("gen_ai.agent.id", said["agentId"].as_str())
        .text("orkeon.task.id", said["taskId"].as_str());
    let scope = span.attach(builder).start();
    span.last_as_long_as(&scope);
    scope
}

/// `failure` is what the scope's work threw, or null.
pub fn end_scope(scope: &Caller, failure: &Value) {
    if !is_on() {
        return;
    }
    let fault = Fault::deserialize(failure).ok();
    if let Some(span) = scope.own::<Arc<Shared>>() {
        span.end(fault.as_ref());
    } else if let (Some(Sharing(file)), Some(fault)) = (scope.own(), &fault) {
        file.fail(fault);
    }
}

/// Marks the model calls that `work` makes as steps of `act`.
pub fn acting<F: Future>(work: F) -> impl Future<Output = F::Output> {
    ACTING.scope((), work)
}

/// `operation` is `chat` or `embeddings`.
pub fn model_call(caller: &Caller, operation: &str, provider: &str, model: &str) -> Span {
    let span = Span::start(caller, Operation::Model, format_args!("{operation} {model}"));
    if !span.is_recording() {
        return span;
    }
    // An agent is said to use the first model that it talks to.
    let agent = agent_above(caller).filter(|_| operation == "chat");
    for (key, value) in [("gen_ai.provider.name", &*provider.to_lowercase()), ("gen_ai.request.model", model)]
    {
        span.text(key, value);
        agent.filter(|agent| agent.get(key).is_none()).inspect(|agent| agent.set(key, cut(value)));
    }
    let method = ACTING.try_with(|()| "act").unwrap_or("complete");
    span.text("gen_ai.operation.name", operation)
        .text("gen_ai.agent.name", caller.within(Kind::Agent).map(Caller::name))
        .text("orkeon.llm.method", (operation == "chat").then_some(method));
    span
}

/// Gives the model's own id to the tool call that `work` makes.
pub fn with_call_id<F: Future>(id: &str, work: F) -> impl Future<Output = F::Output> + use<F> {
    TOOL_CALL_ID.scope(Cell::new(is_on().then(|| id.into())), work)
}

pub fn tool(caller: &Caller, name: &str, input: &Value) -> Span {
    let span = Span::start(caller, Operation::Tool, format_args!("execute_tool {name}"));
    if span.is_recording() {
        span.text("gen_ai.operation.name", "execute_tool")
            .text("gen_ai.tool.name", name)
            .text("gen_ai.tool.call.id", TOOL_CALL_ID.try_with(Cell::take).ok().flatten().as_deref())
            .text("gen_ai.agent.name", caller.within(Kind::Agent).map(Caller::name))
            .content("gen_ai.tool.call.arguments", || cut(&input.to_string()));
    }
    span
}

impl Span {
    /// A command fails by throwing, or by saying so in its result.
    pub fn end_command(self, outcome: &Result<Value, Fault>) {
        match outcome {
            Ok(result) if result["failed"] == true => {
                self.end(Some(&Fault::new("failed", result["message"].as_str().unwrap_or(""))));
            }
            _ => self.end(outcome.as_ref().err()),
        }
    }

    pub fn end_tool(self, outcome: Result<&Value, &Fault>) {
        if let Ok(result) = outcome {
            self.content("gen_ai.tool.call.result", || cut(&result.to_string()));
        }
        self.end(outcome.err());
    }
}

/// `operation` is the method of the topic or queue, such as `publish`.
pub fn event(caller: &Caller, operation: &str, name: &str, sends: bool) -> Span {
    let kind = if sends { Operation::Send } else { Operation::Receive };
    let span = Span::start(caller, kind, format_args!("{operation} {name}"));
    span.text("messaging.system", "ork")
        .text("messaging.operation.name", operation)
        .text("messaging.destination.name", name);
    span
}
