//! Effects that a crash may leave half known, and the questions that a run must have answered.

use std::io::{Read, Seek, SeekFrom};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::entry::{Done, Entry, Intent, Key};
use super::{Halt, Phase, Place};
use crate::caller::Caller;
use crate::console::{Answer, Question, Reading};
use crate::mounts::Located;
use crate::words;

/// What a path holds.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    Absent,
    /// Anything at all.
    Present,
    /// This many bytes. A file that is not there has none.
    EndsAt(u64),
    /// A file with this hash from `offset` to its end. A log is not read whole for each line.
    Bytes {
        offset: u64,
        hash: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Change {
    /// Virtual.
    pub path: String,
    pub before: Mark,
    pub after: Mark,
}

impl Mark {
    pub fn bytes(offset: u64, bytes: &[u8]) -> Self {
        Self::Bytes { offset, hash: xxh3_64(bytes) }
    }

    pub fn of(file: &Located) -> Self {
        Self::from_offset(file, 0).unwrap_or(if file.exists() { Self::Present } else { Self::Absent })
    }

    fn from_offset(file: &Located, offset: u64) -> Result<Self> {
        let mut file = file.open()?;
        let mut hash = Xxh3::new();
        let mut buffer = vec![0; 1 << 16];
        anyhow::ensure!(file.metadata()?.len() >= offset);
        file.seek(SeekFrom::Start(offset))?;
        while let count @ 1.. = file.read(&mut buffer)? {
            hash.update(&buffer[..count]);
        }
        Ok(Self::Bytes { offset, hash: hash.digest() })
    }

    pub(super) fn fits(&self, file: &Located) -> bool {
        match self {
            Self::Absent => !file.exists(),
            Self::Present => file.exists(),
            Self::EndsAt(end) => file.real.metadata().map_or(0, |found| found.len()) == *end,
            Self::Bytes { offset, .. } => Self::from_offset(file, *offset).is_ok_and(|found| found == *self),
        }
    }
}

/// Whether the current work is part of a journaled run.
pub fn is_kept() -> bool {
    Place::current().is_some()
}

/// Whether an effect that must not be repeated is to start.
pub enum Start {
    Go,
    /// The user does not want it again. With its earlier outcome, if that is known.
    Skip(Option<Box<RawValue>>),
}

/// Call inside an effect that must not be repeated, before it starts. `what` names the call.
/// One that `leaves_no_trace` does not wait for the disk.
pub async fn may_start(caller: &Caller, leaves_no_trace: bool, what: impl FnOnce() -> String) -> Start {
    let Some(place) = Place::current() else { return Start::Go };
    let start = place.may_repeat(caller, what).await;
    if matches!(start, Start::Go) {
        place.begin(None, !leaves_no_trace).await;
    }
    start
}

/// As [`may_start`], for an effect on files, which then calls [`intend`].
pub async fn hold_files(caller: &Caller, what: impl FnOnce() -> String) -> Start {
    let Some(place) = Place::current() else { return Start::Go };
    let start = place.may_repeat(caller, what).await;
    let lock = place.journal.files.clone().lock_owned().await;
    place.local.lock().held.push(Box::new(lock));
    start
}

/// Saves what is about to change, and the outcome that the effect has once it has.
pub async fn intend<T: Serialize>(changes: Vec<Change>, outcome: &T) {
    let Some(place) = Place::current() else { return };
    let done = place.local.lock().label.as_ref().map(|label| label.done(place.key, Ok(outcome)));
    // To make a new file twice does no harm. To edit or append twice does.
    let must_last = changes.iter().any(|change| change.before != Mark::Absent);
    place.begin(done.map(|done| Intent { changes, done }), must_last).await;
}

/// For a question that nobody is there to answer. In a journaled run it resolves only with the answer
/// that a resume brings; until there is one, the run pauses.
pub async fn await_answer(question: &Question) -> Option<Answer> {
    Some(Place::current()?.await_answer(question, None).await)
}

impl Place {
    async fn begin(&self, intent: Option<Intent>, must_last: bool) {
        self.may_act().await;
        self.local.lock().held.push(Box::new(self.journal.costly.token()));
        self.journal.add(&Entry::Begun {
            key: self.key,
            within: self.outermost.filter(|outer| *outer != self.key),
            intent,
        });
        self.journal.state.lock().must_last |= must_last;
        self.journal.commit().await;
    }

    async fn may_repeat(&self, caller: &Caller, what: impl FnOnce() -> String) -> Start {
        let (tries, stray) = self.doubts();
        // The call's own key may change with its arguments at each resume, so a stray names its question.
        let (key, message) = match (tries, &stray) {
            (Some(tries), _) => (
                self.key.and(tries.to_le_bytes()),
                format!(
                    "This was under way when the run stopped, and may have taken effect: {}
Do it again?",
                    what()
                ),
            ),
            (None, Some(done)) => (
                done.key.and(done.at.to_le_bytes()),
                format!(
                    "The run has already done this: {} {}
Now it comes to: {}
Do that too?",
                    done.what,
                    done.subject,
                    what()
                ),
            ),
            (None, None) => return Start::Go,
        };
        let question = Question::Confirm { message, default: false };
        let answer = match caller.ask(question.clone()).await {
            Some(answer) => answer,
            None => self.await_answer(&question, Some(key)).await,
        };
        stray.as_ref().inspect(|done| self.journal.add(&Entry::Dismissed(done.key)));
        match answer {
            Answer::Confirm(true) => Start::Go,
            _ => Start::Skip(stray.and_then(|done| done.outcome.ok())),
        }
    }

    /// How often this effect has begun without ending, or else a finished one that it may be a repeat of.
    fn doubts(&self) -> (Option<u32>, Option<Done>) {
        let history = &mut self.journal.state.lock().history;
        if history.begun.contains_key(&self.key) {
            return (history.tries.get(&self.key).copied(), None);
        }
        let local = self.local.lock();
        let is_alike = |done: &Done| local.label.as_ref().is_some_and(|own| own.is_like(done));
        let found = history.strays.values().position(is_alike);
        (None, found.and_then(|place| history.strays.shift_remove_index(place)).map(|(_, done)| done))
    }

    async fn await_answer(&self, question: &Question, key: Option<Key>) -> Answer {
        let key = key.unwrap_or_else(|| self.next(self.key.and("question")));
        let given = self.journal.state.lock().history.answers.get(&key).map(|text| question.read(text));
        let mut wording = words::without_escapes(&question.wording("")).trim_end().to_owned();
        match given {
            Some(Reading::Answer(answer)) => return answer,
            Some(Reading::Unclear(advice)) => wording = format!("{wording}\n{advice}"),
            Some(Reading::BackedOut) | None => {}
        }
        self.may_act().await;
        self.journal.phase.send_replace(Phase::Pausing);
        self.journal.halt.send_replace(Some(Halt::Question { key, wording }));
        std::future::pending().await
    }
}
