//! `ork runs`.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::flags::{Flags, HOST};
use super::say;
use crate::console::Level;
use crate::gate::DENIED;
use crate::journal::{Done, MODEL};
use crate::llm::Reply;
use crate::runs::{Filter, Records, Run, State};
use crate::settings::Settings;
use crate::store::{Database, Store};
use crate::words::brief;

const BAR_CELLS: i64 = 20;

#[derive(clap::Args)]
pub struct Runs {
    #[command(subcommand)]
    action: Option<Action>,
    /// Prints JSON
    #[arg(long, global = true)]
    json: bool,
    /// How many runs to list [default: 50, or all with --json]
    #[arg(short = 'n', long)]
    limit: Option<u32>,
    /// The settings file
    #[arg(short, long, value_name = "FILE", global = true)]
    settings: Option<std::path::PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Draws a run's timeline of calls, verdicts and tokens
    Show { id: String },
    /// Stops a run, in whichever process has it
    Cancel { id: String },
}

/// The project's stores, unlocked, before there is a host.
pub async fn open_stores(settings: &Settings) -> Result<(Arc<Store>, &'static Database)> {
    let alarm = |why: &str| HOST.get().into_iter().for_each(|host| host.user.notice(Level::Error, why));
    let store = Arc::new(Store::new(&settings.state(), alarm));
    let database = Box::leak(Box::new(Database::new(settings, store.clone())?));
    crate::keys::unlock(settings, &store, database).await?;
    Ok((store, database))
}

impl Runs {
    pub async fn run(self, mut flags: Flags) -> Result<u8> {
        flags.settings = self.settings.or(flags.settings);
        let settings = flags.settings()?;
        let records = Records::new(open_stores(&settings).await?.1, &settings.orkeon.runs);
        match self.action {
            Some(Action::Show { id }) => show(&records, &records.named(&id).await?, self.json).await?,
            Some(Action::Cancel { id }) => say(&row(&records.cancel(&id).await?)),
            None => {
                let limit = self.limit.or((!self.json).then_some(50));
                let runs = records.list(Filter { limit, ..Filter::default() }).await?;
                match self.json {
                    true => say(&runs.iter().map(summary).collect::<Value>().to_string()),
                    false if runs.is_empty() => say("No crew has been run here. `ork run` starts one."),
                    false => runs.iter().for_each(|run| say(&row(run))),
                }
            }
        }
        Ok(0)
    }
}

fn summary(run: &Run) -> Value {
    json!({
        "id": run.id, "state": run.state, "crew": run.crew, "created": run.created, "updated": run.updated,
        "question": run.question.as_ref().filter(|_| run.state == State::Paused), "error": run.error,
    })
}

fn row(run: &Run) -> String {
    let end = if run.state == State::Running { Timestamp::now() } else { run.updated };
    let started = run.created.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string();
    let seconds = end.duration_since(run.created).as_secs_f64();
    format!("{}  {:11}  {started}  {seconds:7.1} s  {}", run.id, run.state, brief(&run.crew, 80))
}

fn verdict(done: &Done) -> &'static str {
    match &done.outcome {
        Err(fault) if fault.name == DENIED => "deny",
        Err(_) => "error",
        Ok(_) if done.what == MODEL => "ok",
        Ok(_) => "allow",
    }
}

fn tokens(done: &Done) -> Option<u64> {
    let reply = done.outcome.as_ref().ok().filter(|_| done.what == MODEL)?;
    serde_json::from_str::<Reply>(reply.get()).ok()?.usage.total()
}

async fn show(records: &Records, run: &Run, as_json: bool) -> Result<()> {
    let (history, batches) = records.history(run).await?;
    // A script's other calls, such as `tools.list`, have a dot in their names.
    let calls: Vec<_> = history.effects().into_iter().filter(|done| !done.what.contains('.')).collect();
    let total: u64 = calls.iter().filter_map(|done| tokens(done)).sum();
    let start = run.created.as_millisecond();
    if as_json {
        let call = |done: &&Done| {
            json!({
                "atMs": done.at - start, "ms": done.ms, "caller": done.who, "call": done.what,
                "subject": done.subject, "verdict": verdict(done), "tokens": tokens(done),
                "error": done.outcome.as_ref().err().map(|fault| &fault.message),
            })
        };
        let mut whole = summary(run);
        (whole["result"], whole["tokens"]) = (run.result.clone(), total.into());
        whole["calls"] = calls.iter().map(call).collect();
        say(&whole.to_string());
        return Ok(());
    }
    say(&row(run));
    let span = calls.iter().map(|done| done.end() - start).max().unwrap_or(0).max(1);
    let width = calls.iter().map(|done| done.who.chars().count()).max().unwrap_or(0).min(20);
    for done in &calls {
        let cell = |ms: i64| ((ms - start) * BAR_CELLS / span).clamp(0, BAR_CELLS - 1) as usize;
        let from = cell(done.at);
        let to = cell(done.end());
        let bar = format!("{}{}", " ".repeat(from), "█".repeat(to - from + 1));
        let detail = match (&done.outcome, tokens(done)) {
            (Err(fault), _) => format!(": {}", brief(&fault.message, 80)),
            (_, Some(tokens)) => format!(" ({tokens} tokens)"),
            _ => String::new(),
        };
        say(&format!(
            "{:8.2} s |{bar:20}| {:width$}  {:5}  {} {}{detail}",
            (done.at - start) as f64 / 1000.0,
            brief(&done.who, 19),
            verdict(done),
            done.what,
            brief(&done.subject, 60),
        ));
    }
    match batches {
        0 if run.state == State::Done => say("Its journal has been pruned (Orkeon:Runs:KeepJournals)."),
        _ => say(&format!("{}, {total} tokens", crate::words::count(calls.len(), "call"))),
    }
    match run.state {
        State::Done => say(&format!("Result: {}", brief(&run.summary, 200))),
        State::Failed => say(&format!("Error: {}", run.error.as_deref().unwrap_or_default())),
        State::Paused => say(&format!("Question: {}", run.question.as_deref().unwrap_or_default())),
        _ => {}
    }
    Ok(())
}
