//! Background work. A ticket outlives the command that started it, and keeps that command's rights.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::future::BoxFuture;
use indexmap::IndexMap;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Scripts;
use super::command::{self, CANCELLED, Line, Running};
use super::crews::Outcome;
use super::waits::Background;
use crate::caller::{Caller, Kind, TicketId};
use crate::console::{Foreground, LastProgress, Level};

const MAX_CHAIN: usize = 8;
const MAX_RUNNING: usize = 256;
const MAX_KEPT: usize = 500;

/// Attached to a line that somebody waits for to the end: its tickets end with it.
#[derive(Clone)]
pub struct Attended;

#[derive(Default)]
pub struct Tickets {
    all: Mutex<IndexMap<String, Ticket>>,
    issued: AtomicUsize,
}

struct Ticket {
    command: String,
    agent: String,
    intent: String,
    /// Given up at the end, with all that it keeps alive.
    caller: Option<Caller>,
    state: &'static str,
    started: Timestamp,
    ended: Option<(Timestamp, Value)>,
    progress: LastProgress,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Launch {
    pub agent: String,
    pub intent: String,
    exclusive: bool,
    chain: Option<String>,
    foreground: bool,
}

impl Tickets {
    fn issue(&self, ticket: impl FnOnce(&str) -> Ticket) -> String {
        let id = format!("t{}", self.issued.fetch_add(1, Relaxed) + 1);
        let mut all = self.all.lock();
        if let Some(oldest) =
            all.values().position(|ticket| ticket.caller.is_none()).filter(|_| all.len() >= MAX_KEPT)
        {
            all.shift_remove_index(oldest);
        }
        all.insert(id.clone(), ticket(&id));
        id
    }

    /// Records a command that was over its quota, and returns what to tell the user.
    pub fn reject(&self, caller: &Caller, command: &str, max: usize) -> String {
        let why = format!("Rejected: /{command} already runs {max} at once; /ps lists them");
        let started = Timestamp::now();
        let ended = Some((started, json!({ "success": false, "payload": "", "error": why })));
        self.issue(|_| Ticket {
            command: command.into(),
            agent: caller.name().into(),
            intent: String::new(),
            caller: None,
            state: "rejected",
            started,
            ended,
            progress: LastProgress::default(),
        });
        why
    }

    /// The error is a refusal.
    pub fn start(
        &self,
        scripts: &'static Scripts,
        parent: &Caller,
        launch: Launch,
        work: impl FnOnce(Caller) -> BoxFuture<'static, Outcome>,
    ) -> Result<String, String> {
        // Work that a crew, tool or hook starts is not the command's own.
        let owner = parent.chain().find(|step| {
            matches!(step.kind(), Kind::Command | Kind::Tool | Kind::Hook)
                || step.own::<Background>().is_some()
        });
        let running = owner.and_then(Caller::own::<Running>).cloned();
        let depth = running
            .as_ref()
            .map_or(0, |running| running.depth.saturating_sub(usize::from(launch.chain.is_some())));
        self.refusal(&launch, depth).map_or(Ok(()), Err)?;
        let line = parent
            .chain()
            .find(|step| step.own::<Line>().is_some())
            .unwrap_or(&scripts.services.user)
            .clone();
        let command = parent.within(Kind::Command).unwrap_or(parent).name();
        let mut caller = None;
        let id = self.issue(|id| {
            let progress = LastProgress::default();
            let builder = parent
                .child(Kind::Step, "ticket")
                .detached()
                .with(TicketId(id.into()))
                .with(Background)
                .with(progress.clone());
            let caller = Some(
                caller
                    .insert(if launch.foreground { builder.with(Foreground) } else { builder }.start())
                    .clone(),
            );
            let agent = launch.agent.clone();
            let intent = launch.intent.clone();
            Ticket {
                command: command.into(),
                agent,
                intent,
                caller,
                state: "running",
                started: Timestamp::now(),
                ended: None,
                progress,
            }
        });
        let caller = caller.ok_or("the ticket has no caller")?;
        let ticket = id.clone();
        let tokens = line
            .own::<Line>()
            .map(|line| (line.tickets.token(), launch.foreground.then(|| line.foreground.token())));
        let mut work = work(caller.clone());
        let is_attended = launch.foreground || line.own::<Attended>().is_some();
        // `completed` has the rights that the command was started with.
        let outer = owner.and_then(|owner| owner.chain().nth(1)).unwrap_or(&line).clone();
        let follow = async move {
            let outcome = tokio::select! {
                outcome = &mut work => outcome,
                () = line.ended(), if is_attended => {
                    caller.end();
                    work.await
                }
            };
            caller.end();
            let result = scripts.tickets.close(&ticket, &outcome);
            command::mark(&line, outcome.code);
            let completes = running
                .filter(|running| running.invocation.command.completed && !scripts.services.user.has_ended());
            if !launch.foreground || (completes.is_none() && !outcome.ok) {
                let state = outcome.error.as_ref().map_or("done".into(), |error| {
                    if outcome.code == CANCELLED { "cancelled".into() } else { format!("failed: {error}") }
                });
                line.notice(
                    if outcome.ok || outcome.code == CANCELLED { Level::Info } else { Level::Error },
                    &format!("[{ticket}] {} {state}", launch.intent),
                );
            }
            if let Some(Running { invocation, .. }) = completes {
                let after = outer.child(Kind::Step, "completed").with(Background);
                let after = crate::telemetry::in_trace_of(&caller, after);
                invocation
                    .call(
                        scripts,
                        &if outer.has_ended() { after.detached() } else { after }.start(),
                        "completed",
                        &result,
                        depth + 1,
                    )
                    .await;
            }
            drop(tokens);
        };
        tokio::spawn(crate::journal::inherit(follow));
        Ok(id)
    }

    fn refusal(&self, launch: &Launch, depth: usize) -> Option<String> {
        let all = self.all.lock();
        let mut running = all.iter().filter(|(_, ticket)| ticket.caller.is_some());
        if running.clone().count() >= MAX_RUNNING {
            return Some(format!("{MAX_RUNNING} tickets are running already"));
        }
        let twin = running.find(|(_, ticket)| {
            launch.exclusive && ticket.agent == launch.agent && ticket.intent == launch.intent
        });
        let clash = twin.map(|(id, _)| format!("{} is already running (ticket {id})", launch.intent));
        clash.or_else(|| {
            (depth > MAX_CHAIN).then(|| {
                format!(
                    "launches from `completed` chain more than {MAX_CHAIN} \
                     deep; say `chain: \"continue\"` if that is meant"
                )
            })
        })
    }

    fn close(&self, id: &str, outcome: &Outcome) -> Value {
        let mut all = self.all.lock();
        let Some(ticket) = all.get_mut(id) else { return Value::Null };
        let Outcome { ok, summary, error, streamed, code } = outcome;
        let Ticket { agent, intent, .. } = &*ticket;
        let mut result = json!({
            "ticket": id,
            "agent": agent,
            "intent": intent,
            "success": ok,
            "payload": summary,
            "streamed": streamed,
            "cancelled": *code == CANCELLED,
        });
        error.iter().for_each(|error| result["error"] = error.as_str().into());
        ticket.state = match *code {
            0 => "done",
            CANCELLED => "cancelled",
            _ => "failed",
        };
        (ticket.caller, ticket.ended) = (None, Some((Timestamp::now(), result.clone())));
        result
    }

    pub fn running_for(&self, command: &str) -> usize {
        self.all.lock().values().filter(|ticket| ticket.caller.is_some() && ticket.command == command).count()
    }

    /// Oldest first.
    pub fn running(&self) -> Vec<String> {
        self.all
            .lock()
            .iter()
            .filter(|(_, ticket)| ticket.caller.is_some())
            .map(|(id, _)| id.clone())
            .collect()
    }

    pub fn cancel(&self, id: &str) -> bool {
        self.all.lock().get(id).and_then(|ticket| ticket.caller.as_ref()).map(Caller::end).is_some()
    }

    pub fn cancel_all(&self) {
        self.all.lock().values().flat_map(|ticket| &ticket.caller).for_each(Caller::end);
    }

    pub fn views(&self, scripts: &Scripts, only: Option<&str>) -> Vec<Value> {
        let view = |(id, ticket): (&String, &Ticket)| {
            let Ticket { command, agent, intent, state, started, ended, progress, .. } = ticket;
            let (end, result) = ended.clone().unzip();
            let mut view = json!({
                "ticket": id,
                "name": command,
                "kind": "async",
                "targetAgent": agent,
                "intent": intent,
                "correlationId": id,
                "state": state,
                "startedAt": started,
                "completedAt": end,
                "elapsedMs": end.unwrap_or_else(Timestamp::now).duration_since(*started).as_millis(),
                "tokens": scripts.services.models.ledger.tokens_of(id, command),
                "error": result.as_ref().map(|result| &result["error"]),
                "result": result,
                "progress": *progress.0.lock(),
            });
            view.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
            view
        };
        self.all.lock().iter().filter(|(id, _)| only.is_none_or(|only| only == *id)).map(view).collect()
    }
}
