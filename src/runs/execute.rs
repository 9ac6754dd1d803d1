//! Carries one run as far as it goes, from its start or from its journal.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use ork_runtime::Fault;
use serde_json::Value;

use super::{Run, Runs, State};
use crate::caller::{Builder, Caller};
use crate::console::{Answer, Console, Event, Level, Question};
use crate::journal::{Halt, Journal, Place};
use crate::scripts::Scripts;
use crate::scripts::command::Line;
use crate::scripts::crews::{Crew, Finished};
use crate::scripts::tickets::Attended;

pub enum Ending {
    /// With the exit code of the tickets that it started.
    Done(Finished, u8),
    /// With whether a call to a model has failed, which a resume would make again.
    Failed(Fault, bool),
    Paused(String),
    /// It can be resumed. Without a reason, it was told to stop.
    Interrupted(Option<String>),
    /// It cannot be resumed as things are.
    Refused(String),
}

/// Runs a crew to the end of its tickets.
async fn run_crew(
    scripts: &'static Scripts,
    crew: &Crew,
    inputs: Option<Value>,
    caller: &Caller,
    line: &Line,
) -> Ending {
    match crew.run(scripts, caller, inputs).await {
        Ok(finished) => {
            line.tickets.wait().await;
            Ending::Done(finished, line.code())
        }
        Err(fault) => Ending::Failed(fault, false),
    }
}

fn open_line(parent: &Caller) -> (Builder, Line) {
    let (builder, line) = Line::open(parent, None);
    (builder.with(Attended), line)
}

pub async fn run_unjournaled(
    scripts: &'static Scripts,
    crew: &Crew,
    inputs: Option<Value>,
    parent: &Caller,
) -> Ending {
    let (builder, line) = open_line(parent);
    run_crew(scripts, crew, inputs, &builder.start(), &line).await
}

/// However the run stops, its journal ends before its work is cancelled.
struct Stop(Arc<Journal>, Caller);

impl Drop for Stop {
    fn drop(&mut self) {
        self.0.seal();
        self.1.end();
    }
}

impl Runs {
    /// `run` has been taken by this process, when it was in the state `from`. It stops when `parent` ends.
    pub async fn execute(
        &self,
        mut run: Run,
        from: State,
        crew: &Crew,
        parent: &Caller,
        is_attended: bool,
    ) -> Ending {
        let journal = match self.open_journal(&run, from).await {
            Ok(journal) => journal,
            Err(error) => return self.conclude(run, from, Ending::Refused(format!("{error:#}"))).await,
        };
        let console = RunConsole { outer: parent.console().clone(), journal: journal.clone(), is_attended };
        let (builder, line) = open_line(parent);
        let builder = builder.with(crate::quota::RunId(run.id.clone()));
        let caller = builder.detached().with::<Arc<dyn Console>>(Arc::new(console)).start();
        let stop = Stop(journal.clone(), caller.clone());
        let root = Place::root(journal.clone());
        drop(root.check_source("the set of hooks", "the set of hooks", &self.services.hooks.outline()));
        let mut work = Box::pin(Place::hold(
            Some(root),
            run_crew(self.scripts, crew, run.inputs.clone(), &caller, &line),
        ));
        let mut asked = None;
        let mut halted = |halt| match halt {
            Halt::Question { key, wording } => {
                asked = Some(key);
                Ending::Paused(wording)
            }
            Halt::Refused(why) => Ending::Refused(why),
            Halt::Taken => Ending::Interrupted(Some(super::TAKEN.into())),
            Halt::Unsaved(why) => Ending::Interrupted(Some(format!("its journal cannot be written: {why}"))),
        };
        let mut ending = tokio::select! {
            biased;
            halt = journal.halted() => halted(halt),
            () = parent.ended() => Ending::Interrupted(None),
            ending = &mut work => ending,
            _ = self.changed_later(&run) => {
                Ending::Interrupted(Some(super::TAKEN.into()))
            }
        };
        if matches!(ending, Ending::Done(..) | Ending::Failed(..) | Ending::Paused(_))
            && let Err(halt) = journal.finish().await
        {
            ending = halted(halt);
        }
        if let Ending::Failed(_, may_mend) = &mut ending {
            *may_mend = journal.has_model_failed();
        }
        drop(stop);
        drop(work);
        if matches!(ending, Ending::Paused(_)) {
            (run.asked, run.answer) = (asked, None);
        }
        self.conclude(run, from, ending).await
    }

    /// Most runs are short, and need not ask the store at all.
    async fn changed_later(&self, run: &Run) -> Run {
        loop {
            tokio::time::sleep(super::POLL).await;
            if let Ok(run) = self.changed(run).await {
                return run;
            }
        }
    }

    async fn open_journal(&self, run: &Run, from: State) -> Result<Arc<Journal>> {
        let (mut history, mut batches) =
            if from == State::Running { Default::default() } else { self.history(run).await? };
        if let Some((question, text)) = run.asked.zip(run.answer.as_deref()) {
            history.answer(question, text);
        }
        if let Some(error) = run.error.as_deref().filter(|_| from == State::Failed) {
            history.retry(error);
        }
        history.settle(&self.services.mounts);
        let database = self.database;
        let number = run.number;
        let lease = run.lease.clone();
        let append = move |lines, must_last| {
            batches += 1;
            super::append(database, number, lease.clone(), batches, lines, must_last).boxed()
        };
        // A script may compute for this long between two turns.
        let patience = self.scripts.pool.spares().limits().busy + Duration::from_secs(5);
        Ok(Journal::start(history, Box::new(append), patience))
    }

    pub(super) async fn conclude(&self, mut run: Run, from: State, ending: Ending) -> Ending {
        let is_served = matches!(from, State::Queued);
        if !matches!(ending, Ending::Refused(_)) {
            (run.error, run.question) = (None, None);
        }
        run.state = match &ending {
            Ending::Done(finished, code) => {
                let Finished { result, summary, note, declarative, .. } = finished.clone();
                (run.result, run.summary, run.note, run.declarative) = (result, summary, note, declarative);
                run.error = (*code != 0).then(|| "work that it started in the background failed".into());
                if *code == 0 { State::Done } else { State::Failed }
            }
            Ending::Failed(fault, _) => {
                run.error = Some(fault.message.clone());
                State::Failed
            }
            Ending::Paused(question) => {
                run.question = Some(question.clone());
                State::Paused
            }
            Ending::Interrupted(_) => State::Interrupted,
            // Back in the queue, it would only be refused again.
            Ending::Refused(why) if is_served => {
                run.error = Some(why.clone());
                State::Failed
            }
            Ending::Refused(_) => from,
        };
        if is_served && matches!(ending, Ending::Interrupted(Some(_))) {
            // It goes back to the queue, and a full disk must not make that a busy loop.
            tokio::time::sleep(super::POLL).await;
        }
        let mut stored = self.put_down(&run).await;
        // While a server lives, no other process takes its run, so nobody else can end it.
        if let (true, Err(error)) = (is_served, &stored) {
            self.services
                .user
                .notice(Level::Error, &format!("the run {} waits to be stored: {error:#}", run.id));
            while stored.is_err() {
                tokio::time::sleep(super::POLL).await;
                stored = self.put_down(&run).await;
            }
        }
        match (stored, ending) {
            (_, ending @ Ending::Interrupted(_)) | (Ok(true), ending) => ending,
            (Ok(false), _) => Ending::Interrupted(Some(super::TAKEN.into())),
            (Err(error), _) => Ending::Interrupted(Some(format!("its end cannot be stored: {error:#}"))),
        }
    }
}

/// Keeps quiet about what the user saw the first time.
struct RunConsole {
    outer: Arc<dyn Console>,
    journal: Arc<Journal>,
    is_attended: bool,
}

impl Console for RunConsole {
    fn show(&self, caller: &Caller, event: Event<'_>) {
        if !self.journal.is_replaying() {
            self.outer.show(caller, event);
        }
    }

    fn interactive(&self) -> bool {
        self.is_attended && self.outer.interactive()
    }

    fn streams(&self) -> bool {
        self.outer.streams()
    }

    fn ask<'a>(&'a self, caller: &'a Caller, question: Question) -> BoxFuture<'a, Option<Answer>> {
        if self.is_attended { self.outer.ask(caller, question) } else { async { None }.boxed() }
    }
}
