//! Saved sessions: listing, resuming, and keeping their number down.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde::Serialize;

use super::{Current, Session};
use crate::llm::Message;
use crate::store::{Claim, Locked, Vault};
use crate::words;

#[derive(Clone, Serialize)]
pub struct Summary {
    pub id: String,
    /// Its own, or the start of its first request.
    pub title: String,
    pub updated: jiff::Timestamp,
    pub messages: u32,
    pub current: bool,
    /// The session that `/fork` copied it from.
    pub parent: Option<String>,
}

const USUALLY_KEPT: u32 = 50;
/// Unless a count is set, a loop of `ork -p` does not push out last week's work.
const SPARED_MS: i64 = 30 * 86_400_000;

/// Spares the sessions that are open, and those that the user has named.
pub fn prune(db: &Connection, folder: &Path, keep: Option<u32>) -> Result<()> {
    const OLD: &str =
        "SELECT id FROM (SELECT id, updated FROM sessions ORDER BY updated DESC, rowid DESC LIMIT -1 OFFSET ?)
        WHERE updated < ? AND NOT EXISTS (SELECT 1 FROM session_state WHERE session = id AND key = 'named')";
    let bounds = keep.map_or((USUALLY_KEPT, crate::store::now() - SPARED_MS), |keep| (keep, i64::MAX));
    let old: Vec<String> = db.prepare(OLD)?.query_map(bounds, |row| row.get(0))?.collect::<Result<_, _>>()?;
    for (id, claim) in old.iter().filter_map(|id| Some((id, Claim::take(folder, id).ok()??))) {
        db.execute("DELETE FROM sessions WHERE id = ?", [id])?;
        claim.remove();
    }
    Ok(())
}

impl Session {
    /// Newest first.
    pub async fn list(&self) -> Result<Vec<Summary>> {
        const LIST: &str = "
            SELECT id, updated, (SELECT max(position) + 1 FROM messages WHERE session = id) AS count, title,
                (SELECT body FROM messages WHERE session = id AND position = 0 AND title IS NULL),
                (SELECT value FROM session_state WHERE session = id AND key = 'forked_from')
            FROM sessions WHERE count > 0 ORDER BY updated DESC, rowid DESC";
        let open = self.id();
        let vault = self.store.vault.clone();
        let summary = move |row: &rusqlite::Row| {
            let id: String = row.get(0)?;
            let title = match row.get(3)? {
                Some(title) => vault.open(title).map(Some),
                None => read_message(&vault, row.get_ref(4)?).map(|first| first.map(|first| first.content)),
            };
            let title = title.unwrap_or(Some("(encrypted)".into())).unwrap_or_default();
            let updated = jiff::Timestamp::from_millisecond(row.get(1)?).unwrap_or_default();
            Ok(Summary {
                current: id == open,
                id,
                title: words::brief(&title, 60),
                updated,
                messages: row.get(2)?,
                parent: row.get::<_, Option<String>>(5)?.and_then(|parent| vault.open(parent).ok()),
            })
        };
        self.store.run(|db| Ok(db.prepare(LIST)?.query_map([], summary)?.collect::<Result<_, _>>()?)).await
    }

    /// `which` is a place in the list, from 1, or the start of an id.
    async fn find(&self, which: &str) -> Result<Summary> {
        let saved = self.list().await?;
        let by_place = which.parse::<usize>().ok().and_then(|place| saved.get(place.checked_sub(1)?));
        let by_id: Vec<_> =
            saved.iter().filter(|session| which.len() > 2 && session.id.starts_with(which)).collect();
        match (by_place, &by_id[..]) {
            (Some(found), _) | (None, &[found]) => Ok(found.clone()),
            (None, []) => bail!("no saved session is {which:?}; `ork --resume` lists them"),
            (None, several) => bail!("{} sessions start with {which:?}; give more of the id", several.len()),
        }
    }

    /// With its messages and checkpoints.
    pub async fn delete(&self, which: &str) -> Result<Summary> {
        let found = self.find(which).await?;
        let id = found.id.clone();
        let Some(claim) = Claim::take(self.store.folder(), &id)? else {
            bail!("the session {id} is open, here or in another ork; /clear leaves it");
        };
        self.store.run(move |db| Ok(db.execute("DELETE FROM sessions WHERE id = ?", [id])?)).await?;
        claim.remove();
        self.store.erase_leftovers().await.context("it is deleted, but its text may still be on the disk")?;
        Ok(found)
    }

    /// Returns what the user should know.
    pub async fn resume(&self, which: &str) -> Result<Vec<String>> {
        let id = self.find(which).await?.id;
        if id == self.id() {
            return Ok(Vec::new());
        }
        let claim = Claim::take(self.store.folder(), &id)?;
        let shared = claim.is_none();
        let vault = self.store.vault.clone();
        let (loaded, damaged) = self.store.run(move |db| load(db, &vault, id)).await?;
        *self.current.lock() = Current { claim, ..loaded };
        let mut notes = Vec::new();
        notes.extend(
            shared.then(|| "That session is open in another ork, so this one goes on in a copy.".into()),
        );
        notes.extend((damaged > 0).then(|| {
            format!("{damaged} damaged messages were left out, so this is a copy of that session.")
        }));
        if !notes.is_empty() {
            self.fork();
        }
        Ok(notes)
    }
}

/// `None` for one that is damaged.
fn read_message(vault: &Vault, body: ValueRef) -> Result<Option<Message>> {
    match vault.open_bytes(body.as_bytes().unwrap_or_default()) {
        Err(error) if error.is::<Locked>() => Err(error.context("cannot open that session")),
        body => Ok(body.ok().and_then(|body| serde_json::from_slice(&body).ok())),
    }
}

fn load(db: &Connection, vault: &Vault, id: String) -> Result<(Current, usize)> {
    let mut rows = db.prepare("SELECT body FROM messages WHERE session = ? ORDER BY position")?;
    let bodies: Vec<_> =
        rows.query_and_then([&id], |row| read_message(vault, row.get_ref(0)?))?.collect::<Result<_>>()?;
    let damaged = bodies.iter().filter(|body| body.is_none()).count();
    let messages: Vec<_> = bodies.into_iter().flatten().map(Arc::new).collect();
    let messages_bytes = super::messages_bytes(&messages);
    let title: Option<String> =
        db.query_row("SELECT title FROM sessions WHERE id = ?", [&id], |row| row.get(0))?;
    let title = title.map(|title| vault.open(title)).transpose()?;
    let mut rows = db.prepare("SELECT key, value FROM session_state WHERE session = ?")?;
    let state: BTreeMap<String, String> = rows
        .query_and_then([&id], |row| Ok((row.get(0)?, vault.open(row.get(1)?)?)))?
        .collect::<Result<_>>()?;
    let state_bytes = state.iter().map(|(key, value)| super::state_bytes(key, value)).sum();
    Ok((
        Current {
            id,
            title,
            messages,
            messages_bytes,
            state,
            state_bytes,
            stored: true,
            ..Current::default()
        },
        damaged,
    ))
}
