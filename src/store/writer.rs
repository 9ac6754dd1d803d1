//! Runs the store's jobs. A write that meets a full disk, or a database that will not open, is kept and
//! tried again before any later one, so that what is saved never has a gap.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use rusqlite::{Connection, ErrorCode};

use super::{Alarm, schema};

const RETRY: Duration = Duration::from_secs(1);
/// So many kept writes are tried at a time, which bounds the cost of a try that fails.
const TRIED_AT_ONCE: usize = 64;
const MAX_KEPT: usize = 100_000;

type Work = Box<dyn FnMut(&Connection) -> Result<()> + Send>;

pub(super) struct Job {
    /// Called again after a failure, unless somebody waits for it.
    pub work: Work,
    /// Told once the commit is known. Without it, a failure goes to the store's alarm.
    pub done: Option<Box<dyn FnOnce(Result<()>) + Send>>,
    /// Its commit waits for the disk.
    pub must_last: bool,
}

pub(super) struct Writer {
    path: PathBuf,
    alarm: Alarm,
    db: Option<Connection>,
    kept: VecDeque<Job>,
    last_alarm: String,
}

impl Writer {
    pub fn new(path: PathBuf, alarm: Alarm) -> Self {
        Self { path, alarm, db: None, kept: VecDeque::new(), last_alarm: String::new() }
    }

    pub fn serve(mut self, jobs: &Receiver<Job>) {
        loop {
            match jobs.recv_timeout(if self.kept.is_empty() { Duration::MAX } else { RETRY }) {
                Err(RecvTimeoutError::Disconnected) => return,
                first => self.take(first.into_iter().chain(jobs.try_iter()).collect()),
            }
        }
    }

    pub fn take(&mut self, mut jobs: Vec<Job>) {
        let obstacle = self.catch_up().err();
        if let Some(why) = &obstacle {
            jobs.extract_if(.., |job| job.done.is_none()).for_each(|job| self.keep(job, why));
        }
        if jobs.is_empty() {
            return;
        }
        match self.commit(&mut jobs) {
            Ok(outcomes) => {
                for (job, outcome) in jobs.into_iter().zip(outcomes) {
                    // It may have needed a row that is still kept.
                    let lacks_row =
                        |error: &anyhow::Error| code(error) == Some(ErrorCode::ConstraintViolation);
                    let outcome = match &obstacle {
                        Some(why) if outcome.as_ref().is_err_and(lacks_row) => Err(anyhow!("{why}")),
                        _ => outcome,
                    };
                    self.finish(job, outcome);
                }
            }
            Err(why) => {
                for job in jobs {
                    match job.done {
                        Some(done) => done(Err(anyhow!("{why}"))),
                        None => self.keep(job, &why),
                    }
                }
            }
        }
    }

    fn catch_up(&mut self) -> Result<(), String> {
        while !self.kept.is_empty() {
            let mut jobs: Vec<_> = self.kept.drain(..self.kept.len().min(TRIED_AT_ONCE)).collect();
            match self.commit(&mut jobs) {
                Ok(outcomes) => {
                    self.last_alarm.clear();
                    jobs.into_iter().zip(outcomes).for_each(|(job, outcome)| self.finish(job, outcome));
                }
                Err(why) => {
                    jobs.into_iter().rev().for_each(|job| self.kept.push_front(job));
                    return Err(why);
                }
            }
        }
        Ok(())
    }

    fn keep(&mut self, job: Job, why: &str) {
        if self.kept.len() >= MAX_KEPT {
            return self
                .warn(format!("{why}. {MAX_KEPT} writes wait for that to be mended; later ones are lost."));
        }
        self.kept.push_back(job);
        self.warn(format!("{why}. Until that is mended, this session is not being saved."));
    }

    fn finish(&mut self, job: Job, outcome: Result<()>) {
        let outcome = outcome.map_err(|error| match code(&error) {
            Some(_) => anyhow!(self.describe(&error)),
            None => error,
        });
        match (job.done, outcome) {
            (Some(done), outcome) => done(outcome),
            (None, Err(error)) => self.warn(format!("{error:#}. Part of this session is not being saved.")),
            (None, Ok(())) => {}
        }
    }

    fn warn(&mut self, warning: String) {
        if self.last_alarm != warning {
            (self.alarm)(&warning);
            self.last_alarm = warning;
        }
    }

    /// The error says why none of the jobs took effect.
    fn commit(&mut self, jobs: &mut [Job]) -> Result<Vec<Result<()>>, String> {
        let must_last = jobs.iter().any(|job| job.must_last);
        let mut attempt = || {
            let db = match self.db.take() {
                Some(db) => self.db.insert(db),
                None => {
                    let db = super::open(&self.path, schema::MIGRATIONS)?;
                    // Savepoints and sorts would spill into the system's temporary folder, which may be full.
                    db.pragma_update(None, "temp_store", "MEMORY")?;
                    self.db.insert(db)
                }
            };
            if !must_last {
                return transact(db, jobs);
            }
            // A new database's first page was not synced, and SQLite drops the log of an empty file.
            if self.path.metadata()?.len() <= 4096 {
                db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?;
            }
            db.pragma_update(None, "synchronous", "FULL")?;
            let outcomes = transact(db, jobs);
            db.pragma_update(None, "synchronous", "NORMAL")?;
            outcomes
        };
        attempt().map_err(|error| self.describe(&error))
    }

    fn describe(&self, error: &anyhow::Error) -> String {
        let cause = match code(error) {
            // SQLite's own words for these do not say what the system refused.
            Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen | ErrorCode::DiskFull) => {
                self.path.parent().and_then(crate::disk::obstacle).map(|cause| cause.to_string())
            }
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Some(format!("{error}; stop ork and move it aside, with its -wal file, to get a new one"))
            }
            _ => None,
        };
        let cause = cause
            .unwrap_or_else(|| if code(error).is_some() { error.to_string() } else { format!("{error:#}") });
        format!("cannot use the database {}: {cause}", self.path.display())
    }
}

fn code(error: &anyhow::Error) -> Option<ErrorCode> {
    error.downcast_ref::<rusqlite::Error>()?.sqlite_error_code()
}

fn transact(db: &Connection, jobs: &mut [Job]) -> Result<Vec<Result<()>>> {
    let batch = rusqlite::Transaction::new_unchecked(db, rusqlite::TransactionBehavior::Immediate)?;
    let step = |sql| db.prepare_cached(sql)?.execute([]);
    let may_pass = |error: &anyhow::Error| {
        use ErrorCode::*;
        matches!(code(error), Some(DiskFull | SystemIoFailure | CannotOpen | OutOfMemory | ReadOnly))
    };
    let mut outcomes = Vec::new();
    for job in jobs {
        step("SAVEPOINT job")?;
        let outcome = match (job.work)(db) {
            Err(error) if may_pass(&error) || step("ROLLBACK TO job").is_err() => return Err(error),
            outcome => outcome,
        };
        step("RELEASE job")?;
        outcomes.push(outcome);
    }
    batch.commit()?;
    Ok(outcomes)
}
