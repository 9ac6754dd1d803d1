//! Where in a run the current task is. Outside a journaled run it is nowhere.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Journal, Key, Label};

tokio::task_local! {
    static CURRENT: Option<Place>;
}

#[derive(Clone)]
pub struct Place {
    pub(super) journal: Arc<Journal>,
    pub(super) key: Key,
    /// The stream that its turns belong to. Work inside an effect takes no turns: a replay skips it.
    pub(super) stream: Option<Key>,
    /// The effect that takes a turn, and that this place is or is inside.
    pub(super) outermost: Option<Key>,
    pub(super) local: Arc<Mutex<Local>>,
}

#[derive(Default)]
pub(super) struct Local {
    counts: HashMap<Key, u32>,
    /// Of the effect that this place is.
    pub label: Option<Label>,
    /// What that effect holds until its outcome is written.
    pub held: Vec<Box<dyn Send>>,
}

impl Place {
    pub fn root(journal: Arc<Journal>) -> Self {
        Self {
            journal,
            key: Key::default(),
            stream: Some(Key::default()),
            outermost: None,
            local: Arc::default(),
        }
    }

    pub fn current() -> Option<Self> {
        CURRENT.try_with(Clone::clone).ok().flatten()
    }

    /// Runs `work` at `place`, or outside any run.
    pub fn hold<F: Future>(place: Option<Self>, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(place, work)
    }

    pub fn enter<T>(place: Option<Self>, work: impl FnOnce() -> T) -> T {
        CURRENT.sync_scope(place, work)
    }

    pub fn takes_turns(&self) -> bool {
        self.stream.is_some()
    }

    /// For work in a worker that outlives the run, and so cannot be replayed with it. Such work is
    /// known by what it is, not by when it comes.
    pub fn apart(&self, what: &[&str]) -> Self {
        self.at(self.next(what.iter().fold(self.key.and("apart"), Key::and)), None)
    }

    pub(super) fn at(&self, key: Key, stream: Option<Key>) -> Self {
        Self { journal: self.journal.clone(), key, stream, outermost: self.outermost, local: Arc::default() }
    }

    /// The place of an effect that starts here.
    pub(super) fn inside(&self, key: Key) -> Self {
        Self { outermost: self.outermost.or(Some(key)), ..self.at(key, None) }
    }

    /// Tells the several things of one key apart, by their order.
    pub(super) fn next(&self, key: Key) -> Key {
        let mut local = self.local.lock();
        let count = local.counts.entry(key).or_default();
        *count += 1;
        key.and(count.to_le_bytes())
    }
}

/// For work that is spawned: it keeps the place of whoever made it.
pub fn inherit<F: Future>(work: F) -> impl Future<Output = F::Output> {
    Place::hold(Place::current(), work)
}
