//! Reads the trail as it stood at one moment, without holding up those who write to it.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Result, bail};
use rusqlite::{Connection, OpenFlags, named_params};

use super::{Row, Trail};
use crate::store::{Locked, Vault};

/// Which verdicts. What is not given does not narrow.
#[derive(Clone, Default)]
pub struct Filter {
    /// Milliseconds since 1970.
    pub since: Option<i64>,
    pub until: Option<i64>,
    pub verdict: Option<String>,
    pub origin: Option<String>,
    pub ticket: Option<String>,
    /// The name that the tool is recorded under.
    pub tool: Option<String>,
    /// One of the names in the chain of callers.
    pub caller: Option<String>,
    /// Text in the subject or the reason.
    pub contains: Option<String>,
    /// Only the latest so many.
    pub count: Option<u32>,
}

const MATCHES: &str = "(:since IS NULL OR at >= :since) AND (:until IS NULL OR at < :until)
    AND (:verdict IS NULL OR verdict = :verdict) AND (:origin IS NULL OR origin = :origin)
    AND (:ticket IS NULL OR ticket = :ticket) AND (:tool IS NULL OR tool = :tool COLLATE NOCASE)
    AND (:caller IS NULL OR instr(' > ' || caller || ' > ', ' > ' || :caller || ' > '))";

/// Its methods block.
pub struct Snapshot {
    /// `None` for a project that has stored nothing.
    pub(super) db: Option<Connection>,
    pub(super) kept_rows: i64,
    pub(super) vault: Arc<Vault>,
}

impl Trail {
    /// Runs `work` on a thread of its own.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Snapshot) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        // This also brings an older database up to date.
        let path = match self.store.exists() {
            true => self.store.run(|db| Ok(db.path().map(String::from))).await?,
            false => None,
        };
        let kept_rows = self.kept_rows;
        let vault = self.store.vault.clone();
        let open = |path| {
            let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            db.execute_batch("BEGIN")?;
            anyhow::Ok(db)
        };
        tokio::task::spawn_blocking(move || {
            work(&Snapshot { db: path.map(open).transpose()?, kept_rows, vault })
        })
        .await?
    }
}

impl Snapshot {
    /// Oldest first. A damaged row is an error, once all the others have been taken.
    pub fn each(&self, filter: &Filter, mut take: impl FnMut(Row) -> Result<()>) -> Result<()> {
        // SQLite cannot look into sealed text, and so cannot count the matches either.
        let stored = Filter { count: filter.count.filter(|_| filter.contains.is_none()), ..filter.clone() };
        let mut latest = VecDeque::new();
        let mut damaged = Vec::new();
        self.each_stored(&stored, |id, row| {
            let row = match row {
                Ok(row) => row,
                Err(error) if error.is::<Locked>() => return Err(error),
                Err(_) => {
                    damaged.push(id);
                    return Ok(());
                }
            };
            let Some(text) = &filter.contains else { return take(row) };
            match filter.count {
                _ if !row.subject.contains(text) && !row.reason.contains(text) => {}
                None => take(row)?,
                Some(count) => {
                    latest.push_front(row);
                    latest.truncate(count as usize);
                }
            }
            Ok(())
        })?;
        latest.into_iter().rev().try_for_each(take)?;
        match damaged[..] {
            [] => Ok(()),
            [id] => bail!("row {id} of the audit trail is damaged"),
            [id, ..] => bail!("{} rows of the audit trail are damaged, from row {id} on", damaged.len()),
        }
    }

    /// It does not apply `contains`.
    pub(super) fn each_stored(
        &self,
        filter: &Filter,
        mut take: impl FnMut(i64, Result<Row>) -> Result<()>,
    ) -> Result<()> {
        let Some(db) = &self.db else { return Ok(()) };
        let mut statement = db.prepare(&format!(
            "SELECT * FROM audit WHERE id IN
             (SELECT id FROM audit WHERE {MATCHES} ORDER BY id DESC LIMIT :count) ORDER BY id"
        ))?;
        let mut rows = statement.query(named_params! {
            ":since": filter.since, ":until": filter.until, ":verdict": filter.verdict,
            ":origin": filter.origin, ":ticket": filter.ticket, ":tool": filter.tool,
            ":caller": filter.caller,
            ":count": filter.count.map_or(-1, i64::from),
        })?;
        while let Some(stored) = rows.next()? {
            take(stored.get("id")?, read(stored, &self.vault))?;
        }
        Ok(())
    }
}

fn read(stored: &rusqlite::Row, vault: &Vault) -> Result<Row> {
    Ok(Row {
        id: stored.get("id")?,
        at: stored.get("at")?,
        verdict: stored.get("verdict")?,
        origin: stored.get("origin")?,
        caller: stored.get("caller")?,
        ticket: stored.get("ticket")?,
        tool: stored.get("tool")?,
        subject: vault.open(stored.get("subject")?)?,
        reason: vault.open(stored.get("reason")?)?,
        hash: stored.get::<_, Option<String>>("hash")?.map(|hash| vault.open(hash)).transpose()?,
    })
}
