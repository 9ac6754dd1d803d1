//! The stored form of a journal: one JSON line for each entry.

use ork_runtime::Fault;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Change;

/// Names a place in a run, and is the same in every replay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key(u64);

impl Key {
    pub(super) fn and(self, part: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64_with_seed(part.as_ref(), self.0))
    }

    pub(super) fn bytes(self) -> [u8; 8] {
        self.0.to_le_bytes()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    /// A module as the run loaded it. `lines` has two characters of a hash for each.
    Source {
        key: Key,
        digest: Key,
        lines: String,
    },
    /// What a stream's worker read from its clocks and its source of randomness.
    Readings(Key, Box<RawValue>),
    /// The turn of a frame from a worker: its key, its stream and its method.
    Up(Key, Key, String),
    /// Any other turn, and its stream.
    Turn(Key, Key),
    Done(Done),
    /// An effect that must not be repeated is about to start, perhaps inside another.
    Begun {
        key: Key,
        #[serde(default)]
        within: Option<Key>,
        intent: Option<Intent>,
    },
    /// An effect that had begun turned out to have changed nothing.
    Untouched(Key),
    Answered(Key, String),
    /// A script has begun to get the pieces of a reply, and has had the last.
    Opened(Key),
    Closed(Key),
    /// The run goes on from before this reply, which was cut off.
    Rewound(Key),
    /// The run goes on from before this effect, which failed. What came of that is void.
    Retried(Key),
    /// The user has said what to do about this effect, which the replay did not come to.
    Dismissed(Key),
}

/// What a file tool is about to do, and its outcome if it does.
#[derive(Serialize, Deserialize)]
pub struct Intent {
    pub changes: Vec<Change>,
    pub done: Done,
}

/// An effect that has ended.
#[derive(Clone, Serialize, Deserialize)]
pub struct Done {
    pub key: Key,
    /// When it began, in milliseconds since 1970.
    pub at: i64,
    pub ms: u64,
    pub who: String,
    /// The agent above `who`, if that is a tool or a hook, which several may share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    pub what: String,
    pub subject: String,
    pub outcome: Result<Box<RawValue>, Fault>,
}

impl Done {
    pub fn end(&self) -> i64 {
        self.at + self.ms as i64
    }
}
