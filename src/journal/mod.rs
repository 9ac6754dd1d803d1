//! The journal of a run, and its replay.
//!
//! A resumed run starts again from the top, in the workers and in the host alike. Two things make it
//! take the same path. Each effect is done [`once`]: its outcome is kept under a key that names its
//! place in the run. And all that can happen next, a frame or the end of an effect, has a turn: turns
//! are written down as they come, and on replay are given out in that order.

mod effects;
mod entry;
mod history;
mod place;
mod replay;
mod stream;
mod unsettled;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::task::TaskTracker;

pub use effects::{Label, MODEL, PIECES, Streaming, expired, once, recall_or_do, saved};
use entry::Entry;
pub use entry::{Done, Key};
pub use history::History;
pub use place::{Place, inherit};
pub use stream::Stream;
pub use unsettled::{Change, Mark, Start, await_answer, hold_files, intend, is_kept, may_start};

/// How long entries that are cheap to lose may wait for others to share their commit.
const LAZY: Duration = Duration::from_millis(5);
/// With this much unsaved, the run waits for its store.
const MAX_UNSAVED_BYTES: usize = 8 << 20;

/// Stores the next batch of lines. With `true`, they and all before them must survive a power cut.
pub type Append = Box<dyn FnMut(String, bool) -> BoxFuture<'static, Result<(), Halt>> + Send>;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Replaying,
    Live,
    /// No effect starts. Those under way may end.
    Pausing,
    /// Nothing more is written or done.
    Sealed,
}

/// Why a run cannot go on.
#[derive(Clone)]
pub enum Halt {
    Question {
        key: Key,
        wording: String,
    },
    /// The replay does not fit the journal. Nothing has been written.
    Refused(String),
    /// Another process has the run now, or none may.
    Taken,
    Unsaved(String),
}

pub struct Journal {
    state: Mutex<State>,
    phase: watch::Sender<Phase>,
    halt: watch::Sender<Option<Halt>>,
    /// How many entries the store has.
    saved: watch::Sender<u64>,
    has_entries: Notify,
    is_urgent: Notify,
    has_arrival: Notify,
    /// Model calls and changes that are under way.
    costly: TaskTracker,
    /// One change to files at a time, so that hashes can tell which were made.
    files: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct State {
    history: History,
    waiting: replay::Waiting,
    arrivals: u64,
    has_model_failed: bool,
    unsaved: Vec<u8>,
    /// Whether `unsaved` tells of an effect that must not be repeated after a power cut.
    must_last: bool,
    entries: u64,
    /// The streams whose workers have gone.
    closed: HashSet<Key>,
}

impl Journal {
    /// `patience` is how long a replay waits for its next turn to be taken.
    pub fn start(mut history: History, append: Append, patience: Duration) -> Arc<Self> {
        history.index();
        let turns = std::mem::take(&mut history.turns);
        let additions = std::mem::take(&mut history.additions);
        let journal = Arc::new(Self {
            state: Mutex::new(State { history, ..State::default() }),
            phase: watch::Sender::new(if turns.is_empty() { Phase::Live } else { Phase::Replaying }),
            halt: watch::Sender::new(None),
            saved: watch::Sender::new(0),
            has_entries: Notify::new(),
            is_urgent: Notify::new(),
            has_arrival: Notify::new(),
            costly: TaskTracker::new(),
            files: Arc::default(),
        });
        journal.costly.close();
        additions.iter().for_each(|entry| journal.add(entry));
        let kept = journal.clone();
        tokio::spawn(async move {
            let work = async {
                kept.replay(turns, patience).await;
                kept.write(append).await;
            };
            tokio::select! {
                () = work => {}
                () = kept.reach(Phase::Sealed) => {}
            }
        });
        journal
    }

    pub fn is_replaying(&self) -> bool {
        *self.phase.borrow() == Phase::Replaying
    }

    pub fn has_model_failed(&self) -> bool {
        self.state.lock().has_model_failed
    }

    /// Call before the run is cancelled, so that a resumed run does not see that.
    pub fn seal(&self) {
        self.phase.send_replace(Phase::Sealed);
        let waiting = std::mem::take(&mut self.state.lock().waiting);
        drop(waiting);
    }

    /// A run that must ask first lets its model calls and commands end, as they would be lost.
    pub async fn halted(&self) -> Halt {
        let mut halt = self.halt.subscribe();
        loop {
            let found = halt.borrow_and_update().clone();
            let is_question = matches!(found, Some(Halt::Question { .. }));
            tokio::select! {
                () = async { if is_question { self.costly.wait().await } }, if found.is_some() => {
                    return found.expect("the branch is for a halt");
                }
                _ = halt.changed() => {}
            }
        }
    }

    /// Saves what is left. The error is why that cannot be done.
    pub async fn finish(&self) -> Result<(), Halt> {
        tokio::select! {
            biased;
            () = self.reach(Phase::Sealed) => self.halt.borrow().clone().map_or(Ok(()), Err),
            () = async {}, if self.is_replaying() => Ok(()),
            () = self.commit() => Ok(()),
        }
    }

    /// Resolves once every entry so far is in the store.
    async fn commit(&self) {
        let wanted = self.state.lock().entries;
        self.is_urgent.notify_one();
        drop(self.saved.subscribe().wait_for(|saved| *saved >= wanted).await.map(drop));
    }

    fn fail(&self, halt: Halt) {
        self.seal();
        self.halt.send_replace(Some(halt));
    }

    async fn reach(&self, wanted: Phase) {
        drop(self.phase.subscribe().wait_for(|phase| *phase == wanted).await.map(drop));
    }

    fn add(&self, entry: &Entry) {
        if *self.phase.borrow() == Phase::Sealed {
            return;
        }
        let mut state = self.state.lock();
        serde_json::to_writer(&mut state.unsaved, entry).expect("an entry is JSON");
        state.unsaved.push(b'\n');
        state.entries += 1;
        self.has_entries.notify_one();
    }

    async fn write(&self, mut append: Append) {
        loop {
            self.has_entries.notified().await;
            drop(tokio::time::timeout(LAZY, self.is_urgent.notified()).await);
            let (lines, entries, must_last) = {
                let mut state = self.state.lock();
                (std::mem::take(&mut state.unsaved), state.entries, std::mem::take(&mut state.must_last))
            };
            if lines.is_empty() {
                continue;
            }
            let lines = crate::privacy::SECRETS.mask_json(String::from_utf8(lines).expect("JSON is text"));
            if let Err(halt) = append(lines, must_last).await {
                return self.fail(halt);
            }
            self.saved.send_replace(entries);
        }
    }
}
