//! The conversation. It is held in memory and saved as it changes; a session with no message is
//! never saved.

mod checkpoints;
mod saved;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::{Connection, params};

use crate::llm::Message;
use crate::net::json;
use crate::privacy::{CREDENTIALS, Channel, Guard, MEMORY};
use crate::store::{Store, Vault, new_id, now};
pub use checkpoints::{Checkpoint, Original};
pub use saved::Summary;

/// A saved session is only ever read back for a model.
const SAVED: Guard = CREDENTIALS.on(Channel::Memory);
const MAX_STATE_BYTES: usize = 64 << 20;
/// Sixty times the text that the largest context window holds.
const MAX_MESSAGES_BYTES: usize = 256 << 20;

pub struct Session {
    store: Arc<Store>,
    persists: bool,
    /// How many sessions are kept.
    keep: Option<u32>,
    current: Mutex<Current>,
    /// What the user typed during a turn, for the turn's next request.
    steering: Mutex<Vec<String>>,
    /// What hooks said before there was a request to add it to.
    asides: Mutex<Vec<String>>,
    /// Held by the turn that is under way.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Current {
    id: String,
    title: Option<String>,
    messages: Vec<Arc<Message>>,
    messages_bytes: usize,
    state: BTreeMap<String, String>,
    state_bytes: usize,
    /// Whether the database has it.
    stored: bool,
    /// The checkpoint that file changes now belong to; made by the first of them.
    turn: Option<i64>,
    /// The files that the model has changed since the session was opened.
    changed: std::collections::BTreeSet<String>,
    /// Held while this process has the session open, so that no other one writes to it.
    claim: Option<crate::store::Claim>,
}

impl Current {
    fn fresh() -> Self {
        Self { id: new_id(), ..Self::default() }
    }
}

impl Session {
    pub fn new(store: Arc<Store>, settings: &crate::settings::Session) -> Self {
        let (persists, keep) = (settings.persist, settings.keep.as_ref().map(|count| count.0));
        let (steering, asides, turn) = Default::default();
        Self { store, persists, keep, current: Mutex::new(Current::fresh()), steering, asides, turn }
    }

    pub fn id(&self) -> String {
        self.current.lock().id.clone()
    }

    pub fn title(&self) -> Option<String> {
        self.current.lock().title.clone()
    }

    pub fn messages(&self) -> Vec<Arc<Message>> {
        self.current.lock().messages.clone()
    }

    /// For what a script or the user adds.
    pub fn try_append(&self, message: Arc<Message>) -> anyhow::Result<()> {
        ensure_fits(self.current.lock().messages_bytes + message_bytes(&message))?;
        self.append(message);
        Ok(())
    }

    /// For the rest of a turn that has begun: a tool call must not be left without its result.
    pub fn append(&self, message: Arc<Message>) {
        let mut current = self.current.lock();
        current.messages_bytes += message_bytes(&message);
        current.messages.push(message);
        let from = current.messages.len() - 1;
        self.save(&mut current, from);
    }

    /// Replaces the first `count` messages, or all of them. Later ones are kept.
    pub fn replace(&self, count: Option<usize>, messages: Vec<Arc<Message>>) -> anyhow::Result<()> {
        let mut current = self.current.lock();
        let count = count.unwrap_or(usize::MAX).min(current.messages.len());
        let same = current.messages[..count]
            .iter()
            .zip(&messages)
            .take_while(|(old, new)| Arc::ptr_eq(old, new))
            .count();
        let (old, new) = (messages_bytes(&current.messages[same..count]), messages_bytes(&messages[same..]));
        let total = current.messages_bytes - old + new;
        if new > old {
            ensure_fits(total)?;
        }
        current.messages_bytes = total;
        current.messages.splice(..count, messages);
        self.save(&mut current, same);
        Ok(())
    }

    pub fn rename(&self, title: &str) {
        let mut current = self.current.lock();
        current.title = Some(SAVED.mask(title).into());
        let from = current.messages.len();
        self.save(&mut current, from);
    }

    pub fn state(&self, key: &str) -> Option<String> {
        self.current.lock().state.get(key).cloned()
    }

    pub fn set_state(&self, key: &str, value: Option<String>) -> anyhow::Result<()> {
        let mut current = self.current.lock();
        let size = |value: Option<&String>| value.map_or(0, |value| state_bytes(key, value));
        let (old, new) = (size(current.state.get(key)), size(value.as_ref()));
        let total = current.state_bytes - old + new;
        anyhow::ensure!(
            new <= old || total <= MAX_STATE_BYTES,
            "a session's state has at most {} MiB; remove a key, or use ctx.storage or a file",
            MAX_STATE_BYTES >> 20
        );
        current.state_bytes = total;
        match value.clone() {
            Some(value) => current.state.insert(key.into(), value),
            None => current.state.remove(key),
        };
        if current.stored {
            let id = current.id.clone();
            let key = key.to_owned();
            let vault = self.store.vault.clone();
            self.store.write(move |db| save_state(db, &vault, &id, &key, value.as_deref()));
        }
        Ok(())
    }

    /// Starts a new session. The old one stays saved.
    pub fn reset(&self) {
        *self.current.lock() = Current::fresh();
    }

    /// Goes on in a copy. The original stays as it is.
    pub fn fork(&self) {
        let mut current = self.current.lock();
        let Current { id: from, title, messages, messages_bytes, state, state_bytes, .. } =
            std::mem::take(&mut *current);
        *current = Current { title, messages, messages_bytes, state, state_bytes, ..Current::fresh() };
        self.save(&mut current, 0);
        const COPY: &str = "INSERT INTO checkpoints SELECT id, turn, path, before, mode, after \
             FROM checkpoints, sessions WHERE session = ? AND id = ?";
        let to = current.id.clone();
        self.store.write(move |db| Ok(db.execute(COPY, [&from, &to]).map(drop)?));
    }

    /// One turn runs at a time, and its changes share a checkpoint.
    pub fn open_turn(&self) -> anyhow::Result<tokio::sync::MutexGuard<'_, ()>> {
        let turn = self.turn.try_lock().map_err(|_| {
            anyhow::anyhow!("another turn of this session is under way; wait for it, or /cancel it")
        })?;
        self.current.lock().turn = None;
        Ok(turn)
    }

    /// Gives the text back if no turn is under way.
    pub fn steer(&self, text: String) -> Option<String> {
        if self.turn.try_lock().is_ok() {
            return Some(text);
        }
        self.steering.lock().push(text);
        None
    }

    pub fn add_asides(&self, asides: Vec<String>) {
        self.asides.lock().extend(asides);
    }

    pub fn take_asides(&self) -> Vec<String> {
        std::mem::take(&mut self.asides.lock())
    }

    pub fn take_steering(&self) -> Vec<String> {
        std::mem::take(&mut self.steering.lock())
    }

    /// Makes the database agree with memory from message `from` on.
    fn save(&self, current: &mut Current, from: usize) {
        if self.persists && (current.stored || !current.messages.is_empty()) {
            self.store_from(current, from);
        }
    }

    fn store_from(&self, current: &mut Current, from: usize) {
        let is_new = !std::mem::replace(&mut current.stored, true);
        let from = if is_new { 0 } else { from };
        let id = current.id.clone();
        let title = current.title.clone();
        let messages = current.messages[from..].to_vec();
        let state = if is_new { current.state.clone() } else { BTreeMap::new() };
        if current.claim.is_none() {
            // What keeps the lock from being made keeps the session from being saved, which is reported.
            current.claim = crate::store::Claim::take(self.store.folder(), &id).unwrap_or_default();
        }
        let folder = self.store.folder().to_owned();
        let keep = self.keep;
        let vault = self.store.vault.clone();
        self.store.write(move |db| {
            let upsert = "INSERT INTO sessions VALUES (?1, ?2, ?3, ?3) ON \
                 CONFLICT DO UPDATE SET title = ?2, updated = ?3";
            db.prepare_cached(upsert)?.execute(params![
                id,
                title.clone().map(|title| vault.seal(title)).transpose()?,
                now()
            ])?;
            db.prepare_cached("DELETE FROM messages WHERE session = ? AND position >= ?")?
                .execute(params![id, from as i64])?;
            let mut insert = db.prepare_cached("INSERT INTO messages VALUES (?, ?, ?)")?;
            for (position, message) in (from as i64..).zip(&messages) {
                let body = SAVED.mask_json(serde_json::to_string(message)?);
                insert.execute(params![id, position, vault.seal(body)?])?;
            }
            state.iter().try_for_each(|(key, value)| save_state(db, &vault, &id, key, Some(value)))?;
            if is_new { saved::prune(db, &folder, keep) } else { Ok(()) }
        });
    }
}

fn ensure_fits(bytes: usize) -> anyhow::Result<()> {
    anyhow::ensure!(
        bytes <= MAX_MESSAGES_BYTES,
        "a session's messages have at most {} MiB, so this was not added; /clear starts a new session, and keeps this one",
        MAX_MESSAGES_BYTES >> 20
    );
    Ok(())
}

fn messages_bytes(messages: &[Arc<Message>]) -> usize {
    messages.iter().map(|message| message_bytes(message)).sum()
}

/// With what an empty one costs.
fn message_bytes(message: &Message) -> usize {
    let Message { content, name, images, tool_calls, tool_call_id, echo, timestamp, .. } = message;
    let texts = [name, tool_call_id, timestamp].into_iter().flatten().chain([content]);
    let texts = texts
        .chain(images.iter().flat_map(|image| [&image.media_type, &image.data]))
        .chain(tool_calls.iter().flat_map(|call| [&call.id, &call.name]))
        .chain(echo.iter().flat_map(|echo| echo.prefix.iter().chain([&echo.owner])));
    let values = tool_calls.iter().map(|call| &call.arguments).chain(echo.iter().map(|echo| &echo.data));
    size_of::<Message>()
        + texts.map(|text| size_of::<String>() + text.len()).chain(values.map(json::size_of)).sum::<usize>()
}

/// With what an entry of a map costs.
fn state_bytes(key: &str, value: &str) -> usize {
    key.len() + value.len() + 100
}

fn save_state(
    db: &Connection,
    vault: &Vault,
    session: &str,
    key: &str,
    value: Option<&str>,
) -> anyhow::Result<()> {
    match value {
        Some(value) => db.execute(
            "REPLACE INTO session_state VALUES (?, ?, ?)",
            [session, key, &vault.seal(MEMORY.mask(value).into())?],
        )?,
        None => db.execute("DELETE FROM session_state WHERE session = ? AND key = ?", [session, key])?,
    };
    Ok(())
}
