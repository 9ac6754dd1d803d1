//! A stored journal, read back.

use std::collections::{HashMap, HashSet, VecDeque};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::entry::{Done, Entry, Intent, Key};
use super::unsettled::Mark;
use super::{MODEL, PIECES};
use crate::mounts::Mounts;

#[derive(Default)]
pub struct History {
    /// The turns, with the entries that a rewind takes back along with them.
    pub(super) turns: Vec<Entry>,
    /// What was learnt since the run stopped, to be written once it goes on.
    pub(super) additions: Vec<Entry>,
    pub(super) done: HashMap<Key, Done>,
    pub(super) begun: HashMap<Key, Option<Intent>>,
    /// How often each effect has been tried, so that each try has a question of its own.
    pub(super) tries: HashMap<Key, u32>,
    pub(super) answers: HashMap<Key, String>,
    pub(super) sources: HashMap<Key, (Key, String)>,
    pub(super) readings: HashMap<Key, Vec<Box<RawValue>>>,
    /// The frames that each stream's worker must send, in order.
    pub(super) expected: HashMap<Key, VecDeque<(Key, String)>>,
    pub(super) has_turn: HashSet<Key>,
    /// Finished changes that a replay may miss, though it makes much the same call: those after a cut,
    /// and those inside a script's tool that runs again. None is repeated without a question.
    pub(super) strays: IndexMap<Key, Done>,
    closed: HashSet<Key>,
    /// For each effect that has begun: the number of turns before it, and the effect around it.
    starts: HashMap<Key, (usize, Option<Key>)>,
    dismissed: HashSet<Key>,
}

impl History {
    pub fn read<'a>(batches: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut history = Self::default();
        for (number, line) in batches.into_iter().flat_map(str::lines).enumerate() {
            let entry = serde_json::from_str(line);
            history.take(entry.with_context(|| format!("entry {} of its journal is damaged", number + 1))?);
        }
        Ok(history)
    }

    /// Every effect that ended, by when it began.
    pub fn effects(&self) -> Vec<&Done> {
        let mut effects: Vec<_> = self.done.values().collect();
        let order: HashMap<_, _> = self.turns.iter().filter_map(turn_key).zip(0..).collect();
        effects.sort_by_key(|done| (done.at, order.get(&done.key)));
        effects
    }

    pub fn answer(&mut self, question: Key, text: &str) {
        self.add(|| Entry::Answered(question, text.into()));
    }

    /// Takes back the effect whose error ended the run, so that it is tried again.
    pub fn retry(&mut self, error: &str) {
        let latest_first = || self.turns.iter().rev().filter_map(|entry| self.done.get(&turn_key(entry)?));
        let is_named =
            |done: &&Done| done.outcome.as_ref().is_err_and(|fault| error.contains(&fault.message));
        let mut cause = latest_first().find(is_named).filter(|done| done.what != MODEL);
        if cause.is_none() {
            // An outage fails many calls. It began with the first that no successful call was made after.
            let mut last_success = i64::MIN;
            for done in latest_first().filter(|done| done.what == MODEL) {
                match done.outcome {
                    Ok(_) => last_success = last_success.max(done.at),
                    Err(_) if last_success < done.end() || (cause.is_none() && is_named(&done)) => {
                        cause = Some(done)
                    }
                    Err(_) => break,
                }
            }
        }
        if let Some(key) = cause.map(|done| done.key) {
            self.add(|| Entry::Retried(key));
        }
    }

    /// Looks at the files that were being changed, before the run can change them again.
    pub fn settle(&mut self, mounts: &Mounts) {
        let open: Vec<_> = self.begun.keys().filter(|key| !self.done.contains_key(key)).copied().collect();
        for key in open {
            let Some(Some(intent)) = self.begun.get(&key) else { continue };
            let holds =
                |path: &str, mark: &Mark| mounts.resolve_entry(path, "/").is_ok_and(|file| mark.fits(&file));
            if intent.changes.iter().all(|change| holds(&change.path, &change.after)) {
                let done = intent.done.clone();
                self.add(|| Entry::Done(done.clone()));
            } else if intent.changes.iter().all(|change| holds(&change.path, &change.before)) {
                self.add(|| Entry::Untouched(key));
            }
        }
    }

    /// Makes the tables that a replay looks things up in. Call it last.
    pub(super) fn index(&mut self) {
        // A reply that was cut off is asked for again, so its script must not have seen its start.
        let is_cut = |entry: &&Entry| matches!(entry, Entry::Opened(key) if !self.closed.contains(key));
        if let Some(key) = self.turns.iter().find(is_cut).and_then(turn_key) {
            self.add(|| Entry::Rewound(key));
        }
        for (key, (_, within)) in &self.starts {
            let runs_again = within.is_some_and(|outer| !self.done.contains_key(&outer));
            if let Some(done) = self.done.get(key).filter(|_| runs_again && !self.dismissed.contains(key)) {
                self.strays.insert(*key, done.clone());
            }
        }
        self.strays.sort_by_cached_key(|_, done| done.at);
        for entry in std::mem::take(&mut self.turns) {
            match entry {
                Entry::Readings(stream, values) => {
                    self.readings.entry(stream).or_default().push(values);
                    continue;
                }
                Entry::Up(key, stream, ref method) => {
                    self.expected.entry(stream).or_default().push_back((key, method.clone()));
                }
                _ => self.has_turn.extend(turn_key(&entry)),
            }
            self.turns.push(entry);
        }
    }

    fn add(&mut self, entry: impl Fn() -> Entry) {
        self.additions.push(entry());
        self.take(entry());
    }

    fn take(&mut self, entry: Entry) {
        match entry {
            Entry::Turn(key, _) => {
                self.strays.shift_remove(&key);
                self.turns.push(entry);
            }
            Entry::Up(..) | Entry::Readings(..) | Entry::Opened(_) => self.turns.push(entry),
            Entry::Dismissed(key) => {
                self.strays.shift_remove(&key);
                self.dismissed.insert(key);
            }
            Entry::Closed(key) => drop(self.closed.insert(key)),
            Entry::Source { key, digest, lines } => drop(self.sources.insert(key, (digest, lines))),
            Entry::Done(done) => drop(self.done.insert(done.key, done)),
            Entry::Begun { key, within, intent } => {
                self.starts.insert(key, (self.turns.len(), within));
                *self.tries.entry(key).or_default() += 1;
                self.begun.insert(key, intent);
            }
            Entry::Untouched(key) => drop(self.begun.remove(&key)),
            Entry::Answered(key, text) => drop(self.answers.insert(key, text)),
            Entry::Rewound(key) => self.rewind(key),
            Entry::Retried(key) => self.void_from(key),
        }
    }

    fn place_of(&self, key: Key) -> usize {
        self.turns.iter().rposition(|entry| turn_key(entry) == Some(key)).unwrap_or(self.turns.len())
    }

    /// Other work keeps its outcomes and its readings, so it should make the calls that it made.
    fn rewind(&mut self, reply: Key) {
        for entry in self.turns.split_off(self.place_of(reply)) {
            match turn_key(&entry).and_then(|key| self.done.get(&key)) {
                Some(done) if done.what == PIECES => drop(self.done.remove(&done.key.clone())),
                Some(done) if self.begun.contains_key(&done.key) => {
                    drop(self.strays.insert(done.key, done.clone()))
                }
                _ if matches!(entry, Entry::Readings(..)) => self.turns.push(entry),
                _ => {}
            }
        }
    }

    /// What had started before the failure and ended well stands. All else may have come of the failure.
    fn void_from(&mut self, failed: Key) {
        let cut = self.place_of(failed);
        let end = self.done.get(&failed).map_or(i64::MAX, Done::end);
        for key in self.turns.split_off(cut).iter().filter_map(turn_key) {
            let Some(done) = self.done.remove(&key) else { continue };
            let is_earlier = self.starts.get(&key).map_or(done.at < end, |(turns, _)| *turns <= cut);
            match done.outcome {
                Err(_) => *self.tries.entry(key).or_default() += 1,
                Ok(_) if is_earlier && done.what != PIECES => drop(self.done.insert(key, done)),
                Ok(_) if self.begun.remove(&key).is_some() => drop(self.strays.insert(key, done)),
                Ok(_) => {}
            }
        }
    }
}

fn turn_key(entry: &Entry) -> Option<Key> {
    if let Entry::Turn(key, _) | Entry::Opened(key) = entry { Some(*key) } else { None }
}
