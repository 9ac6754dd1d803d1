//! Walks the chain. It has no key, so only a head that was kept elsewhere shows a chain written anew.

use anyhow::Result;
use rusqlite::OptionalExtension;
use serde::Serialize;

use super::{Filter, Row, Snapshot};

const MAX_PROBLEMS: usize = 100;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verified {
    pub intact: bool,
    /// The rows in the chain.
    pub rows: usize,
    /// The rows from before the chain, of which it proves nothing.
    pub unchained_rows: usize,
    /// The last row's hash, which stands for every row up to it.
    pub head: Option<String>,
    /// The first hundred.
    pub problems: Vec<String>,
}

/// A place in the chain. The hash is empty before the first row.
#[derive(Clone, Default, PartialEq)]
struct Link {
    id: i64,
    hash: String,
}

fn missing(first: i64, last: i64) -> String {
    if first == last {
        format!("row {first} is missing")
    } else {
        format!("rows {first} to {last} are missing")
    }
}

impl Verified {
    fn add(&mut self, problem: String) {
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(problem);
        }
    }

    /// Goes on from the stored hash, so that one fault is reported once and hides no later one.
    fn follow(&mut self, last: &Link, id: i64, row: Option<Row>) -> Result<Link> {
        self.rows += 1;
        let expected = row.as_ref().map(|row| row.hash_after(&last.hash)).transpose()?;
        let stored = row.and_then(|row| row.hash);
        if id - 1 > last.id {
            self.add(missing(last.id + 1, id - 1));
        } else if stored.is_none() || stored != expected {
            self.add(format!(
                "row {id} does not match its hash: it, or the row before it, was changed or moved"
            ));
        }
        Ok(Link { id, hash: stored.unwrap_or_default() })
    }
}

impl Snapshot {
    /// `kept_head` is what an earlier check gave as the head. The chain must still pass through it.
    pub fn verify(&self, kept_head: Option<&str>) -> Result<Verified> {
        let mut found = Verified::default();
        let (base, head) = self.ends()?.unwrap_or_else(|| {
            found.add("the record of the chain's ends is missing or damaged".into());
            Default::default()
        });
        let was_trimmed = !base.hash.is_empty();
        if was_trimmed && head.id.saturating_sub(base.id) < self.kept_rows {
            found.add(format!("the rows up to {} were removed before the trail was full", base.id));
        }
        let mut has_kept_head = kept_head.is_none_or(|kept| kept == base.hash);
        let mut last = base.clone();
        self.each_stored(&Filter::default(), |id, row| {
            let row = row.ok();
            if id > base.id {
                last = found.follow(&last, id, row)?;
                has_kept_head |= kept_head == Some(&last.hash);
            } else if was_trimmed || row.is_none_or(|row| row.hash.is_some()) {
                found.add(format!("row {id} lies before the start of the chain"));
            } else {
                found.unchained_rows += 1;
            }
            Ok(())
        })?;
        if last.id < head.id {
            found.add(format!("the end was cut off: {}", missing(last.id + 1, head.id)));
        } else if last != head {
            found.add(format!("the trail ends at row {}, which is not its recorded head", last.id));
        }
        if !has_kept_head {
            found.add(
                "no row has the given head: the trail was rewritten, cut short, or trimmed past it".into(),
            );
        }
        found.intact = found.problems.is_empty();
        found.head = Some(last.hash).filter(|hash| !hash.is_empty());
        Ok(found)
    }

    /// Where the chain starts from, and its head.
    fn ends(&self) -> Result<Option<(Link, Link)>> {
        let Some(db) = &self.db else { return Ok(Some(Default::default())) };
        let read = |row: &rusqlite::Row| {
            let hash = |place| self.vault.open(row.get(place).ok()?).ok();
            let link = |place| Some(Link { id: row.get(place).ok()?, hash: hash(place + 1)? });
            Ok(link(0).zip(link(2)))
        };
        let sql = "SELECT base_id, base_hash, head_id, head_hash FROM audit_chain";
        Ok(db.query_row(sql, [], read).optional()?.flatten())
    }
}
