//! One call of a tool, command or crew. It is a task of its own, since a question makes it outlive its request.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_util::sync::DropGuard;
use tokio_util::task::TaskTracker;

use super::{form, unknown};
use crate::caller::Caller;
use crate::console::{Answer, Console, Event, Level, Progress, Question};
use crate::gate::Origin;
use crate::runs::State;
use crate::scripts::command::Line;
use crate::scripts::report;
use crate::scripts::tickets::Attended;
use crate::serve::{Server, unguessable};
use crate::settings;
use crate::tools::{self, AnyTool};

const ANSWER_PATIENCE: Duration = Duration::from_secs(600);
/// Logs and progress beyond this are dropped, when the client reads slowly.
const UNREAD_NEWS: usize = 1024;

pub struct Calls {
    running: TaskTracker,
    turns: Semaphore,
    /// Those that wait for an answer, by their `requestState`.
    parked: Mutex<HashMap<String, (Call, Asked)>>,
}

impl Calls {
    pub fn new(settings: &settings::Serve) -> Self {
        let turns = Semaphore::new(settings.max_concurrent_runs);
        Self { running: TaskTracker::new(), turns, parked: Mutex::default() }
    }

    pub async fn finished(&self) {
        self.running.close();
        self.running.wait().await;
    }

    pub async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        self.turns.acquire().await.ok()
    }

    pub(super) fn park(&'static self, call: Call, asked: Asked) -> Result<String, ErrorData> {
        let state = unguessable().map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        self.parked.lock().insert(state.clone(), (call, asked));
        let expiring = state.clone();
        tokio::spawn(async move {
            tokio::time::sleep(ANSWER_PATIENCE).await;
            self.parked.lock().remove(&expiring);
        });
        Ok(state)
    }

    /// Without a reply that fits, the call asks again.
    pub(super) fn resume(&self, state: &str, name: &str, reply: Option<&Value>) -> Result<Call, ErrorData> {
        let mut parked = self.parked.lock();
        let is_known = parked.get(state).is_some_and(|(call, _)| call.name == name);
        let Some((mut call, asked)) = is_known.then(|| parked.remove(state)).flatten() else {
            return Err(ErrorData::invalid_params(
                "the requestState is unknown or has expired; call again",
                None,
            ));
        };
        match reply.filter(|reply| form::is_refusal(reply) || form::read(&asked.question, reply).is_some()) {
            Some(reply) => asked.settle(reply),
            None => call.unanswered = Some(asked),
        }
        Ok(call)
    }
}

pub enum News {
    Progress(Progress),
    Log(Level, String),
    Asks(Asked),
    Done(CallToolResult),
}

/// To drop it is to give no answer.
pub struct Asked {
    pub question: Question,
    answer: oneshot::Sender<Option<Answer>>,
}

impl Asked {
    pub fn settle(self, reply: &Value) {
        drop(self.answer.send(form::read(&self.question, reply)));
    }
}

/// To drop it is to cancel it.
pub struct Call {
    name: String,
    news: mpsc::Receiver<News>,
    unanswered: Option<Asked>,
    task: JoinHandle<CallToolResult>,
    _end: DropGuard,
}

impl Call {
    pub fn start(server: &'static Server, name: &str, input: Value) -> Result<Self, ErrorData> {
        let tool = server.menu.tools.get(name);
        if tool.is_none() && !server.menu.crews.contains_key(name) {
            return Err(unknown("tool", name));
        }
        if server.draining.is_cancelled() {
            return Err(ErrorData::internal_error("the server is stopping", None));
        }
        if server.calls.running.len()
            >= server.settings.max_concurrent_runs + server.settings.max_waiting_runs
        {
            return Err(ErrorData::internal_error(crate::serve::crews::BUSY, None));
        }
        let (sender, news) = mpsc::channel(UNREAD_NEWS);
        let relay = Arc::new(Relay { server, news: sender, turn: Mutex::default() });
        // Nothing that a caller sends counts as typed by the user.
        let (builder, _) = Line::open(&server.host.user, None);
        let caller = builder.with::<Arc<dyn Console>>(relay.clone()).with(Attended).start();
        let end = caller.end_on_drop();
        let crew = name.to_owned();
        let task = server.calls.running.spawn(async move {
            let ran = match tool {
                Some(tool) => tokio::select! {
                    ran = run_tool(&relay, &caller, tool, input) => ran,
                    () = caller.ended() => Err(ork_runtime::Fault::cancelled().into()),
                },
                None => run_crew(server, &caller, &crew, input).await,
            };
            relay.turn.lock().take();
            ran.unwrap_or_else(|error| failure(format!("{error:#}")))
        });
        Ok(Self { name: name.into(), news, unanswered: None, task, _end: end })
    }

    pub async fn next(&mut self) -> News {
        if let Some(asked) = self.unanswered.take() {
            return News::Asks(asked);
        }
        tokio::select! {
            biased;
            Some(news) = self.news.recv() => news,
            ended = &mut self.task => News::Done(ended.unwrap_or_else(|error| failure(error.to_string()))),
        }
    }
}

fn failure(message: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(message)])
}

/// A script that returns MCP's own `{ content: [...] }` means it.
fn success(value: Value, text: Option<String>) -> CallToolResult {
    let is_result = value["content"].as_array().is_some_and(|blocks| !blocks.is_empty());
    if is_result && let Ok(result) = serde_json::from_value(value.clone()) {
        return result;
    }
    let text = text.unwrap_or_else(|| match &value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    });
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    result.structured_content = Some(value).filter(Value::is_object);
    result
}

async fn run_tool(relay: &Relay, caller: &Caller, tool: &AnyTool, input: Value) -> Result<CallToolResult> {
    let host = relay.server.host;
    let turn = relay.server.calls.turn().await;
    *relay.turn.lock() = turn;
    let outcome = tools::invoke(host.tools, caller, tool, input, Origin::Model(host.gate.mode())).await;
    let outcome = outcome.map_err(|fault| anyhow::anyhow!(report::describe(&fault)))?;
    let mut result = success(outcome.value, outcome.text);
    let images = outcome.extras.images.into_iter();
    result.content.extend(images.map(|image| ContentBlock::image(image.data, image.media_type)));
    result.content.extend(outcome.notes.into_iter().map(ContentBlock::text));
    Ok(result)
}

async fn run_crew(server: &Server, caller: &Caller, crew: &str, inputs: Value) -> Result<CallToolResult> {
    let mut run = server.submit(crew, inputs, "mcp".into()).await?;
    let id = run.id.clone();
    let follow = async {
        loop {
            run = server.settled(run).await?;
            let id = &run.id;
            match run.state {
                State::Done => return Ok(success(run.result, Some(run.summary))),
                State::Failed => bail!("{}", run.error.unwrap_or_default()),
                State::Cancelled => bail!("the run {id} was cancelled"),
                State::Paused => {}
                _ => bail!("the server is stopping; the run {id} goes on at its next start"),
            }
            let message = crate::serve::crews::question(&run);
            let waits = format!("the run {id} is paused, and `ork runs` shows it. It asks: {message}");
            let question = Question::Text { message, default: None, secret: false };
            let Some(Answer::Text(text)) = caller.ask(question).await else { bail!(waits) };
            run = server.answer(&run, &text).await.context("the answer was not taken")?;
        }
    };
    tokio::select! {
        followed = follow => followed,
        () = caller.ended() => {
            // When it is the server that ends, the run is kept for the next.
            if !server.draining.is_cancelled() {
                server.host.runs.cancel(&id).await?;
            }
            bail!("the call was cancelled")
        }
    }
}

/// The console of a call. The client may answer a script's questions, and never the gate's.
struct Relay {
    server: &'static Server,
    news: mpsc::Sender<News>,
    turn: Mutex<Option<SemaphorePermit<'static>>>,
}

impl Console for Relay {
    fn show(&self, caller: &Caller, event: Event<'_>) {
        match event {
            Event::Progress(progress) => return drop(self.news.try_send(News::Progress(progress.clone()))),
            Event::Notice(level, text) => drop(self.news.try_send(News::Log(level, text.into()))),
            _ => {}
        }
        self.server.host.user.console().show(caller, event);
    }

    fn interactive(&self) -> bool {
        false
    }

    fn streams(&self) -> bool {
        false
    }

    fn ask<'a>(&'a self, _: &'a Caller, question: Question) -> BoxFuture<'a, Option<Answer>> {
        let ask = async move {
            // MCP forbids asking for a password in a form.
            if matches!(question, Question::Approval { .. }) || question.is_secret() {
                return None;
            }
            let (answer, answered) = oneshot::channel();
            self.news.send(News::Asks(Asked { question, answer })).await.ok()?;
            let had_turn = self.turn.lock().take().is_some();
            let answered = tokio::time::timeout(ANSWER_PATIENCE, answered);
            let answered = self.server.draining.run_until_cancelled(answered).await;
            if had_turn {
                let turn = self.server.calls.turn().await;
                *self.turn.lock() = turn;
            }
            answered?.ok()?.ok()?
        };
        ask.boxed()
    }
}
