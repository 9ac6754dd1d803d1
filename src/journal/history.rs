//! A stored journal, read back.

use std::collections::{HashMap, HashSet, VecDeque};

use anyhow::{Context, Result};
use serde_json::value::RawValue;

use super::PIECES;
use super::entry::{Done, Entry, Intent, Key};
use super::unsettled::Mark;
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
    closed: HashSet<Key>,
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
    pub fn rewind(&mut self, error: &str) {
        let is_cause = |key: &Key| {
            let fault = self.done.get(key).and_then(|done| done.outcome.as_ref().err());
            fault.is_some_and(|fault| error.contains(&fault.message))
        };
        if let Some(key) = self.turns.iter().rev().filter_map(turn_key).find(is_cause) {
            self.add(|| Entry::Rewound(key));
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
            Entry::Up(..) | Entry::Turn(..) | Entry::Readings(..) | Entry::Opened(_) => {
                self.turns.push(entry)
            }
            Entry::Closed(key) => drop(self.closed.insert(key)),
            Entry::Source { key, digest, lines } => drop(self.sources.insert(key, (digest, lines))),
            Entry::Done(done) => drop(self.done.insert(done.key, done)),
            Entry::Begun { key, intent } => {
                *self.tries.entry(key).or_default() += 1;
                self.begun.insert(key, intent);
            }
            Entry::Untouched(key) => drop(self.begun.remove(&key)),
            Entry::Answered(key, text) => drop(self.answers.insert(key, text)),
            Entry::Rewound(key) => {
                *self.tries.entry(key).or_default() += 1;
                self.done.remove(&key);
                let cut = self.turns.iter().rposition(|entry| turn_key(entry) == Some(key));
                for key in self.turns.split_off(cut.unwrap_or(self.turns.len())).iter().filter_map(turn_key) {
                    if self.done.get(&key).is_some_and(|done| done.what == PIECES) {
                        self.done.remove(&key);
                    }
                }
            }
        }
    }
}

fn turn_key(entry: &Entry) -> Option<Key> {
    if let Entry::Turn(key, _) | Entry::Opened(key) = entry { Some(*key) } else { None }
}
