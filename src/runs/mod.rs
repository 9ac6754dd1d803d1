//! Durable runs of crews: their records and their queue. Any process on the same store may go on
//! with a run whose owner has gone.

mod execute;
mod record;
mod work;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::journal::{Halt, History};
use crate::privacy::MEMORY;
use crate::store::{Database, new_id, now};
pub use execute::{Ending, run_unjournaled};
pub use record::{Order, Run, State};
pub use work::Runs;

/// How often the store is asked for what no notification tells.
const POLL: Duration = Duration::from_millis(500);
const TAKEN: &str = "it was cancelled, or another process has taken it over";
const DAY_MS: i64 = 86_400_000;

/// Newest first. `before` is a run's `number`.
#[derive(Clone, Default)]
pub struct Filter {
    pub crew: Option<String>,
    pub label: Option<String>,
    pub state: Option<State>,
    pub before: Option<i64>,
    pub limit: Option<u32>,
}

/// The stored runs. Whoever runs one holds its lease, without which nothing of it can be written.
pub struct Records {
    database: &'static Database,
    keep: (u32, u32),
    added: AtomicU32,
}

#[derive(Deserialize)]
struct Batch {
    body: String,
}

impl Records {
    pub fn new(database: &'static Database, settings: &crate::settings::Runs) -> Self {
        Self { database, keep: (settings.keep_journals, settings.keep_days), added: AtomicU32::new(0) }
    }

    /// Queues a run for any process that serves its crew.
    pub async fn submit(&self, order: Order) -> Result<Run> {
        self.insert(order, None).await
    }

    /// Records a run that this process starts at once, and that no server takes over.
    pub async fn begin(&self, order: Order) -> Result<Run> {
        self.insert(order, Some(self.database.owner()?)).await
    }

    async fn insert(&self, mut order: Order, owner: Option<i64>) -> Result<Run> {
        const INSERT: &str = "
            INSERT INTO runs (id, crew, label, request, state, served, owner, lease, created, updated)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $9)
            ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING *";
        let state = if owner.is_some() { State::Running } else { State::Queued };
        order.inputs.as_mut().map(admit).transpose()?;
        let request = self.seal(&order)?;
        let served = i64::from(owner.is_none());
        let row = json!([new_id(), order.crew, order.label, request, state, served, owner, new_id(), now()]);
        let run = self.change(INSERT, row).await?.context("the run was not stored")?;
        if self.added.fetch_add(1, Relaxed).is_multiple_of(100) {
            tokio::spawn(prune(self.database, self.keep));
        }
        Ok(run)
    }

    pub async fn get(&self, id: &str) -> Result<Option<Run>> {
        let read = || self.database.query::<Run>("SELECT * FROM runs WHERE id = $1", vec![id.into()]);
        if !self.database.exists() || id.contains('\0') {
            return Ok(None);
        }
        let run = read().await?.pop();
        match run.as_ref().and_then(|run| run.owner.filter(|_| run.state == State::Running)) {
            Some(owner) if self.release_if_gone(owner).await? => Ok(read().await?.pop()),
            _ => Ok(run),
        }
    }

    pub async fn named(&self, id: &str) -> Result<Run> {
        self.get(id).await?.with_context(|| format!("there is no run {id}; `ork runs` lists them"))
    }

    pub async fn list(&self, filter: Filter) -> Result<Vec<Run>> {
        const LIST: &str = "
            SELECT * FROM runs
            WHERE crew = coalesce($1, crew) AND state = coalesce($2, state) AND number < $3
                AND coalesce(label, '') = coalesce($4, label, '')
            ORDER BY number DESC LIMIT $5";
        if !self.database.exists() {
            return Ok(Vec::new());
        }
        self.release_abandoned().await?;
        let Filter { crew, label, state, before, limit } = filter;
        let wanted = json!([crew, state, before.unwrap_or(i64::MAX), label, limit.unwrap_or(u32::MAX)]);
        self.database.query(LIST, cells(wanted)).await
    }

    /// Resolves once the run is no longer as `known` has it, whichever process runs it.
    pub async fn changed(&self, known: &Run) -> Result<Run> {
        let mut news = self.database.news.subscribe();
        loop {
            let run = self.named(&known.id).await?;
            if (run.state, &run.lease) != (known.state, &known.lease) {
                return Ok(run);
            }
            let told = async { while news.recv().await.is_ok_and(|id| id != known.id) {} };
            drop(tokio::time::timeout(POLL, told).await);
        }
    }

    /// Gives a paused run its answer, and queues it.
    pub async fn answer(&self, id: &str, text: &str) -> Result<Run> {
        const ANSWER: &str = "
            UPDATE runs SET state = 'queued', answer = $2, updated = $3, lease = $4
            WHERE id = $1 AND (state = 'paused' OR lease = $4) RETURNING *";
        let answered =
            self.change(ANSWER, json!([id, self.seal(&admit_answer(text)?)?, now(), new_id()])).await?;
        match answered {
            Some(run) => Ok(run),
            None => bail!("the run {id} waits for no answer: it is {}", self.named(id).await?.state),
        }
    }

    /// A run that has ended stays as it is.
    pub async fn cancel(&self, id: &str) -> Result<Run> {
        const CANCEL: &str = "
            UPDATE runs SET state = 'cancelled', lease = NULL, updated = $2
            WHERE id = $1 AND state NOT IN ('done', 'failed', 'cancelled') RETURNING *";
        match self.change(CANCEL, json!([id, now()])).await? {
            Some(run) => Ok(run),
            None => self.named(id).await,
        }
    }

    /// Takes a run that nobody is running, to go on as `order` now says, and with `answer` if it is paused.
    pub async fn take(&self, run: &Run, order: &Order, answer: Option<&str>) -> Result<Run> {
        const TAKE: &str = "
            UPDATE runs SET state = 'running', owner = $2, lease = $3, updated = $4, request = $5
            WHERE id = $1 AND (state NOT IN ('running', 'done') OR lease = $3) RETURNING *";
        // Masked now, its inputs would no longer fit its journal.
        ensure!(
            !admit(&mut json!(order.inputs))?,
            "the input of the run {} holds what Orkeon:Dlp now masks; start a new run",
            run.id
        );
        let answer = answer.map(admit_answer).transpose()?;
        let taken = self
            .change(TAKE, json!([run.id, self.database.owner()?, new_id(), now(), self.seal(order)?]))
            .await?;
        let taken = taken.with_context(|| format!("the run {} is under way in another process", run.id))?;
        Ok(Run { answer: answer.or(taken.answer), ..taken })
    }

    /// Takes the oldest served run of `crews` that nobody is running.
    async fn take_next(&self, crews: &[String]) -> Result<Option<Run>> {
        let places: Vec<_> = (0..crews.len()).map(|place| format!("${}", place + 4)).collect();
        // A statement that is sent twice finds the run that it took the first time.
        let take = format!(
            "UPDATE runs SET state = 'running', owner = $1, lease = $2, updated = $3
             WHERE number = coalesce((SELECT number FROM runs WHERE state = 'running' AND lease = $2), (
                 SELECT number FROM runs WHERE state IN ('queued', 'interrupted') AND served = 1 AND crew IN ({})
                 ORDER BY number LIMIT 1 FOR UPDATE SKIP LOCKED
             )) RETURNING *",
            places.join(", ")
        );
        let mut wanted = cells(json!([self.database.owner()?, new_id(), now()]));
        wanted.extend(crews.iter().map(|crew| json!(crew)));
        self.change(&take, wanted.into()).await
    }

    async fn release_abandoned(&self) -> Result<()> {
        #[derive(Deserialize)]
        struct Owner {
            owner: i64,
        }
        let owners = self.database.query("SELECT DISTINCT owner FROM runs WHERE state = 'running'", vec![]);
        for Owner { owner } in owners.await? {
            self.release_if_gone(owner).await?;
        }
        Ok(())
    }

    async fn release_if_gone(&self, owner: i64) -> Result<bool> {
        const RELEASE: &str = "
            UPDATE runs SET state = 'interrupted', lease = NULL WHERE state = 'running' AND owner = $1 RETURNING *";
        Ok(self.database.has_gone(owner).await? && self.change(RELEASE, json!([owner])).await?.is_some())
    }

    /// Gives a run up, in the state and with the outcome that `run` has. False if the lease was lost.
    async fn put_down(&self, run: &Run) -> Result<bool> {
        const PUT: &str = "
            UPDATE runs SET state = $3, outcome = $4, answer = $5, updated = $6, lease = $7
            WHERE id = $1 AND lease IN ($2, $7) RETURNING *";
        let answer = run.answer.as_ref().map(|text| self.seal(text)).transpose()?;
        let mut outcome = run.outcome();
        MEMORY.mask_value(&mut outcome);
        let row = json!([run.id, run.lease, run.state, self.seal(&outcome)?, answer, now(), new_id()]);
        Ok(self.change(PUT, row).await?.is_some())
    }

    /// The journal, and the number of its batches.
    pub async fn history(&self, run: &Run) -> Result<(History, usize)> {
        const READ: &str = "SELECT body FROM journal WHERE run = $1 ORDER BY batch";
        let batches: Vec<Batch> = self.database.query(READ, vec![run.number.into()]).await?;
        Ok((History::read(batches.iter().map(|batch| batch.body.as_str()))?, batches.len()))
    }

    fn seal(&self, value: &impl serde::Serialize) -> Result<String> {
        self.database.vault.seal(serde_json::to_string(value)?)
    }

    async fn change(&self, sql: &str, parameters: Value) -> Result<Option<Run>> {
        let mut runs: Vec<Run> = self.database.query(sql, cells(parameters)).await?;
        for run in runs.iter().filter(|_| !self.database.is_shared()) {
            drop(self.database.news.send(run.id.clone()));
        }
        Ok(runs.pop())
    }
}

/// Masks or refuses what is given to a run, as it will be stored. Whether it changed.
pub fn admit(input: &mut Value) -> Result<bool> {
    MEMORY.admit("the run's input", input)
}

fn admit_answer(text: &str) -> Result<String> {
    MEMORY.check("the answer", text)?;
    Ok(MEMORY.mask(text).into())
}

fn cells(array: Value) -> Vec<Value> {
    if let Value::Array(cells) = array { cells } else { Vec::new() }
}

async fn append(
    database: &Database,
    number: i64,
    lease: Option<String>,
    batch: usize,
    body: String,
    must_last: bool,
) -> Result<(), Halt> {
    const APPEND: &str = "
        INSERT INTO journal (run, batch, body)
        SELECT number, $3, $4 FROM runs WHERE number = $1 AND lease = $2 FOR SHARE
        ON CONFLICT (run, batch) DO UPDATE SET body = excluded.body RETURNING run";
    let unsaved = |error| Halt::Unsaved(format!("{error:#}"));
    let row =
        vec![number.into(), lease.into(), batch.into(), database.vault.seal(body).map_err(unsaved)?.into()];
    let stored = database.query_as::<IgnoredAny>(APPEND, row, must_last).await.map_err(unsaved)?;
    if stored.is_empty() { Err(Halt::Taken) } else { Ok(()) }
}

async fn prune(database: &Database, (journals, days): (u32, u32)) -> Result<bool> {
    const RUNS: &str = "
        DELETE FROM runs WHERE state IN ('done', 'failed', 'cancelled', 'interrupted') AND updated < $1";
    const JOURNALS: &str = "
        DELETE FROM journal WHERE run IN (
            SELECT number FROM runs WHERE state = 'done' ORDER BY updated DESC LIMIT 200 OFFSET $1
        )";
    let old = database.touches(RUNS, vec![(now() - i64::from(days) * DAY_MS).into()]);
    Ok(tokio::try_join!(old, database.touches(JOURNALS, vec![journals.into()]))?.0)
}
