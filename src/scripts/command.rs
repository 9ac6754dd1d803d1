//! Runs a line: finds its command, parses the arguments, and says how it ended.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use ork_runtime::Fault;
use serde_json::{Value, json};
use tokio_util::task::TaskTracker;

use super::Scripts;
use super::catalog::Command;
use super::definition::Invoker;
use super::waits::Background;
use super::{args, markdown, report};
use crate::caller::{Builder, Caller, Kind};
use crate::console::{Capture, Console, Event, Level};
use crate::gate::rules::Rules;
use crate::gate::{Narrowed, Typed};
use crate::telemetry::{self, Span};
use crate::words::{brief, nearest};

const ASSISTANT: &str = "assistant";
const MAX_NESTING: usize = 16;

pub const BAD_INPUT: u8 = 1;
pub const FAILED: u8 = 2;
pub const PAUSED: u8 = 75;
pub const CANCELLED: u8 = 130;

/// Attached to the work of one line: what it has started, and how it ended.
#[derive(Clone, Default)]
pub struct Line {
    pub tickets: TaskTracker,
    /// The tickets that the prompt waits for.
    pub foreground: TaskTracker,
    code: Arc<AtomicU8>,
    exits: Arc<AtomicBool>,
}

impl Line {
    /// `typed` is the user's own text, which may widen what a script's may not.
    pub fn open(parent: &Caller, typed: Option<&str>) -> (Builder, Self) {
        let line = Self::default();
        line.tickets.close();
        line.foreground.close();
        (parent.child(Kind::Step, "line").with(line.clone()).with(Typed(typed.unwrap_or("").into())), line)
    }

    pub fn code(&self) -> u8 {
        self.code.load(Relaxed)
    }

    /// Whether a command asked to leave the REPL.
    pub fn exits(&self) -> bool {
        self.exits.load(Relaxed)
    }
}

pub fn mark(caller: &Caller, code: u8) {
    if let Some(line) = caller.nearest::<Line>() {
        line.code.fetch_max(code, Relaxed);
    }
}

pub fn code_of(fault: &Fault) -> u8 {
    match fault.name.as_str() {
        Fault::CANCELLED => CANCELLED,
        Fault::UNLOADABLE => BAD_INPUT,
        _ => FAILED,
    }
}

fn fail(caller: &Caller, code: u8, message: &str) {
    mark(caller, code);
    if code == CANCELLED {
        caller.notice(Level::Info, "Cancelled.")
    } else {
        caller.notice(Level::Error, message)
    }
}

#[derive(Clone)]
pub struct Invocation {
    pub command: Arc<Command>,
    /// The whole line, and what follows the command's name.
    pub raw: String,
    pub text: String,
    /// In place of parsing the text.
    pub arguments: Option<Value>,
}

/// Attached to a running command. Tickets that it starts are its own.
#[derive(Clone)]
pub struct Running {
    pub invocation: Invocation,
    /// How many `completed` callbacks led here.
    pub depth: usize,
}

impl Invocation {
    /// Text that does not start with `/` is for the assistant.
    pub fn of(scripts: &Scripts, raw: &str) -> Result<Self> {
        let catalog = scripts.catalog();
        let line = raw.trim();
        let (name, text) = line
            .strip_prefix('/')
            .map_or((ASSISTANT, line), |rest| rest.split_once(char::is_whitespace).unwrap_or((rest, "")));
        let command = catalog.command(name).cloned().with_context(|| {
            let advice = nearest(name, catalog.names())
                .map_or("/help lists the commands".into(), |near| format!("did you mean /{near}?"));
            format!("unknown command /{}; {advice}", brief(name, 60))
        })?;
        Ok(Self { command, raw: line.into(), text: text.trim().into(), arguments: None })
    }

    /// Errors are shown, and marked on the line.
    pub async fn run(mut self, scripts: &'static Scripts, caller: &Caller) {
        let command = self.command.clone();
        let is_embedded = command.site.unit.file.builtin && scripts.roots().builtin.is_none();
        let parsed = || match &command.args {
            Some(schema) => schema.parse(&self.text),
            // These take the text whole, and the words of a large paste would not fit in a worker.
            None if command.is_prompt() || (command.name == ASSISTANT && is_embedded) => Ok(args::raw("")),
            None => Ok(args::raw(&self.text)),
        };
        let arguments = match self.arguments.clone().map_or_else(parsed, Ok) {
            Ok(arguments) => arguments,
            Err(why) => {
                return fail(
                    caller,
                    BAD_INPUT,
                    &format!("{why}; usage: /{} {}", command.name, command.usage()),
                );
            }
        };
        if let Some(max) =
            command.max_concurrent.filter(|max| scripts.tickets.running_for(&command.name) >= *max)
        {
            mark(caller, FAILED);
            return caller.notice(Level::Warn, &scripts.tickets.reject(caller, &command.name, max));
        }
        if !command.is_prompt() {
            return self
                .call(scripts, caller, if command.dispatch { "dispatch" } else { "handler" }, &arguments, 0)
                .await;
        }
        let prepare = async {
            let inner = self.caller(caller, 0, &Span::default())?;
            self.text = markdown::expand(scripts, &inner, &command.site.unit.text()?, &self.text).await?;
            self.command = scripts
                .catalog()
                .command(ASSISTANT)
                .filter(|found| !Arc::ptr_eq(found, &command))
                .context("there is no /assistant")?
                .clone();
            anyhow::Ok(inner)
        };
        let prepared = tokio::select! {
            prepared = prepare => prepared.map_err(Fault::from),
            () = caller.ended() => Err(Fault::cancelled()),
        };
        match prepared {
            Ok(inner) => Box::pin(self.run(scripts, &inner)).await,
            Err(fault) => fail(caller, code_of(&fault), &fault.message),
        }
    }

    /// The text of a Markdown command, for another model than the assistant.
    pub async fn prompt(&self, scripts: &'static Scripts, parent: &Caller) -> Result<String> {
        markdown::expand(
            scripts,
            &self.caller(parent, 0, &Span::default())?,
            &self.command.site.unit.text()?,
            &self.text,
        )
        .await
    }

    fn caller(&self, parent: &Caller, depth: usize, span: &Span) -> Result<Caller> {
        ensure!(
            parent.all::<Running>().count() < MAX_NESTING,
            "commands call each other more than {MAX_NESTING} deep"
        );
        let caller =
            parent.child(Kind::Command, &self.command.name).with(Running { invocation: self.clone(), depth });
        let caller = span.attach(caller);
        Ok(match &self.command.permissions {
            Some(rules) => {
                caller.with(Narrowed(Arc::new(Rules::from_list(rules, crate::tools::signature)?))).start()
            }
            None => caller.start(),
        })
    }

    /// Runs one of the command's functions, and acts on what it returns.
    pub async fn call(
        &self,
        scripts: &'static Scripts,
        parent: &Caller,
        member: &str,
        argument: &Value,
        depth: usize,
    ) {
        let span = telemetry::command(parent, &self.command.name);
        let called = self.try_call(scripts, parent, member, argument, depth, &span).await;
        span.end_command(&called);
        let result = match called {
            Ok(result) => result,
            Err(fault) => return fail(parent, code_of(&fault), &report::describe(&fault)),
        };
        match (result["message"].as_str().filter(|message| !message.is_empty()), result["failed"] == true) {
            (message, true) => fail(parent, FAILED, message.unwrap_or("the command failed")),
            (Some(message), _) => {
                parent.show(Event::Text(&format!("{}\n", message.strip_suffix('\n').unwrap_or(message))))
            }
            (None, _) => {}
        }
        parent
            .nearest::<Line>()
            .filter(|_| result["exit"] == true)
            .inspect(|line| line.exits.store(true, Relaxed));
    }

    async fn try_call(
        &self,
        scripts: &'static Scripts,
        parent: &Caller,
        member: &str,
        argument: &Value,
        depth: usize,
        span: &Span,
    ) -> Result<Value, Fault> {
        let site = &self.command.site;
        let caller = self.caller(parent, depth, span)?;
        let end = caller.end_on_drop();
        // A command that its own file's command is waiting for takes that one's turn.
        let mut waiting = parent
            .chain()
            .take_while(|step| step.own::<Background>().is_none())
            .filter_map(Caller::own::<Running>);
        let _turn = tokio::select! {
            biased;
            () = caller.ended() => return Err(Fault::cancelled()),
            () = async {}, if waiting.any(|outer| Arc::ptr_eq(&outer.invocation.command.site.unit, &site.unit)) => None,
            turn = site.unit.turn.lock() => Some(turn),
        };
        let context = json!({ "name": self.command.name, "rawInput": self.raw, "text": self.text });
        let (script, ran) = site.start(scripts, &caller, member, argument, &context).await?;
        if ran.lingers {
            tokio::spawn(async move {
                drop(script.timed(&caller, script.invoke::<Value>(&caller, "scope.quiet", &())).await);
                drop(end);
            });
        }
        Ok(ran.value)
    }
}

pub async fn run_line(scripts: &'static Scripts, caller: &Caller, text: &str) {
    let prompt = match super::mcp_prompts::expand(scripts, caller, text).await {
        Ok(prompt) => prompt,
        Err(_) if caller.has_ended() => return fail(caller, CANCELLED, ""),
        Err(error) => return fail(caller, BAD_INPUT, &error.to_string()),
    };
    match Invocation::of(scripts, prompt.as_deref().unwrap_or(text)) {
        Ok(invocation) => invocation.run(scripts, caller).await,
        Err(error) => fail(caller, BAD_INPUT, &error.to_string()),
    }
}

/// For `commands.run`.
pub async fn run_for_script(scripts: &'static Scripts, caller: &Caller, text: &str) -> Result<String> {
    let invocation = Invocation::of(scripts, &format!("/{}", text.trim().trim_start_matches('/')))?;
    let command = &invocation.command;
    ensure!(
        command.callable_by.contains(&Invoker::Scripts),
        "/{} does not say `callableBy: [\"scripts\"]`",
        command.name
    );
    captured(scripts, caller, invocation).await
}

/// Runs a command to the end of its tickets, and gives what it wrote.
pub async fn captured(scripts: &'static Scripts, parent: &Caller, invocation: Invocation) -> Result<String> {
    let capture = Arc::new(Capture { outer: Some(parent.clone()), ..Capture::default() });
    let (builder, line) = Line::open(parent, None);
    let caller = builder.with::<Arc<dyn Console>>(capture.clone()).with(super::tickets::Attended).start();
    let name = invocation.command.name.clone();
    let _end = caller.end_on_drop();
    invocation.run(scripts, &caller).await;
    line.tickets.wait().await;
    let output = capture.output.lock().trim_end().to_owned();
    ensure!(
        line.code() == 0,
        "/{name} failed: {}",
        format!("{}\n{output}", capture.asides.lock().trim_end()).trim()
    );
    Ok(output)
}
