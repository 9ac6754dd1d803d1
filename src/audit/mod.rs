//! The audit trail: a row for each verdict, chained to the row before it by a hash.
//!
//! `audit_chain` has one row, with the chain's two ends. It is read and moved in the transaction that
//! adds a verdict, so several processes make one chain. Rows up to `base_id` are older than the chain,
//! or have been trimmed. Hashes are of the plain text, so encrypting the trail leaves its chain as it is.

pub mod controls;
pub mod export;
mod read;
mod verify;

use std::sync::Arc;

use anyhow::Result;
use rusqlite::{Connection, params};
use serde::Serialize;

use crate::caller::{Caller, Kind};
use crate::store::{self, Store, Vault};
use crate::words;
pub use read::{Filter, Snapshot};
pub use verify::Verified;

/// The trail keeps at least this many verdicts.
pub const KEPT_ROWS: i64 = 200_000;
const TRIM_EVERY: i64 = 1000;
const SUBJECT_CHARS: usize = 2000;

#[derive(Clone)]
pub struct Trail {
    store: Arc<Store>,
    kept_rows: i64,
}

/// A verdict that is to be recorded.
pub struct Entry<'a> {
    /// `model` or `script`.
    pub origin: &'static str,
    pub tool: &'a str,
    pub subject: &'a str,
    pub allows: bool,
    pub reason: &'a str,
}

#[derive(Clone, Default, Serialize)]
pub struct Row {
    #[serde(serialize_with = "export::serialize_time")]
    pub at: i64,
    pub verdict: String,
    pub origin: String,
    pub caller: String,
    pub ticket: Option<String>,
    pub tool: String,
    pub subject: String,
    pub reason: String,
    pub id: i64,
    /// `None` for a row from before the chain.
    pub hash: Option<String>,
}

impl Row {
    /// Part of the database's format, and given in the manual: it cannot change.
    fn hash_after(&self, previous: &str) -> Result<String> {
        let Self { id, at, verdict, origin, caller, ticket, tool, subject, reason, hash: _ } = self;
        let fields = (previous, id, at, verdict, origin, caller, ticket, tool, subject, reason);
        Ok(words::digest(&serde_json::to_vec(&fields)?))
    }
}

impl Trail {
    pub fn new(store: Arc<Store>) -> Self {
        Self::keeping(store, KEPT_ROWS)
    }

    pub fn keeping(store: Arc<Store>, kept_rows: i64) -> Self {
        Self { store, kept_rows }
    }

    /// Returns at once: the hash is made on the store's thread.
    pub fn add(&self, caller: &Caller, entry: Entry) {
        let mut names: Vec<_> = caller
            .chain()
            .filter(|step| !matches!(step.kind(), Kind::User | Kind::Step))
            .map(Caller::name)
            .collect();
        names.reverse();
        let row = Row {
            at: store::now(),
            verdict: if entry.allows { "allow" } else { "deny" }.into(),
            origin: entry.origin.into(),
            caller: names.join(" > "),
            ticket: caller.ticket().map(String::from),
            tool: entry.tool.into(),
            subject: entry.subject.chars().take(SUBJECT_CHARS).collect(),
            reason: entry.reason.into(),
            ..Row::default()
        };
        let kept_rows = self.kept_rows;
        let vault = self.store.vault.clone();
        self.store.write(move |db| append(db, &vault, row.clone(), kept_rows));
    }
}

/// The chain goes on from its recorded head, not from the last row, so new verdicts hide no cut.
fn append(db: &Connection, vault: &Vault, mut row: Row, kept_rows: i64) -> Result<()> {
    let ends =
        "SELECT max(coalesce((SELECT max(id) FROM audit), 0), coalesce(max(head_id), 0)), max(head_hash)
        FROM audit_chain";
    let (last_id, head): (i64, Option<String>) =
        db.prepare_cached(ends)?.query_row([], |ends| ends.try_into())?;
    if head.is_none() {
        // Somebody has removed the ends. Verdicts are still recorded, and verifying shows the break.
        db.execute("INSERT INTO audit_chain VALUES (0, '', 0, '')", [])?;
    }
    row.id = last_id + 1;
    let hash = row.hash_after(&head.unwrap_or_default())?;
    let Row { id, at, verdict, origin, caller, ticket, tool, subject, reason, hash: _ } = row;
    let (subject, reason, sealed_hash) =
        (vault.seal(subject)?, vault.seal(reason)?, vault.seal(hash.clone())?);
    db.prepare_cached(
        "INSERT INTO audit (id, at, verdict, origin, caller, ticket, tool, subject, reason, hash)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?
    .execute(params![id, at, verdict, origin, caller, ticket, tool, subject, reason, sealed_hash])?;
    db.prepare_cached("UPDATE audit_chain SET head_id = ?, head_hash = ?")?.execute(params![id, hash])?;
    if id % TRIM_EVERY == 0 {
        trim(db, id - kept_rows)?;
    }
    Ok(())
}

/// The hash of the last row that goes is kept, for the first that stays to be checked against.
fn trim(db: &Connection, last_to_go: i64) -> Result<()> {
    db.execute(
        "UPDATE audit_chain
         SET base_id = ?1, base_hash = coalesce((SELECT hash FROM audit WHERE id = ?1), 'lost')
         WHERE base_id < ?1",
        [last_to_go],
    )?;
    db.execute("DELETE FROM audit WHERE id <= ?", [last_to_go])?;
    Ok(())
}
