//! Gives out turns: in the recorded order while there is one, and then as they come.

use std::time::Duration;

use ork_runtime::Passage;
use std::collections::HashMap;
use tokio::sync::oneshot;

use super::entry::{Entry, Key};
use super::{Halt, Journal, Phase, Place};

/// What has come before its turn.
pub(super) type Waiting = HashMap<Key, Waiter>;

pub(super) enum Waiter {
    /// With its number in the order of arrival.
    Frame(Box<Held>, u64),
    /// Gets a sender if its turn was a recorded one. It drops that as it goes on.
    Task(oneshot::Sender<oneshot::Sender<()>>),
}

pub(super) struct Held {
    pub passage: Passage,
    /// What records its turn.
    pub entry: Entry,
    /// Of the work that it starts.
    pub place: Option<Place>,
}

impl Held {
    fn go(self) {
        Place::enter(self.place, || self.passage.go());
    }
}

impl Journal {
    pub(super) async fn replay(&self, turns: Vec<Entry>, patience: Duration) {
        for (number, turn) in turns.iter().enumerate() {
            let (Entry::Up(key, stream, _) | Entry::Turn(key, stream)) = turn else { continue };
            let Ok(waiter) = tokio::time::timeout(patience, self.arrival(key, stream)).await else {
                let what = if let Entry::Up(.., method) = turn { method } else { "an answer of the host" };
                let why = format!("at turn {} of {}, {what} did not come", number + 1, turns.len());
                return self.diverge(&why);
            };
            match waiter {
                Some(Waiter::Frame(frame, _)) => frame.go(),
                Some(Waiter::Task(task)) => {
                    let (resumed, has_resumed) = oneshot::channel();
                    drop(task.send(resumed));
                    let _ = has_resumed.await;
                }
                None => {}
            }
            // What the turn has woken runs before the next turn.
            tokio::task::yield_now().await;
        }
        self.phase.send_if_modified(|phase| {
            let ends = *phase == Phase::Replaying;
            *phase = if ends { Phase::Live } else { *phase };
            ends
        });
        let waiting = std::mem::take(&mut self.state.lock().waiting);
        let mut waiting: Vec<_> = waiting.into_values().collect();
        waiting.sort_by_key(|waiter| if let Waiter::Frame(.., number) = waiter { *number } else { 0 });
        for waiter in waiting {
            if let Waiter::Frame(frame, _) = waiter {
                self.add(&frame.entry);
                frame.go();
            }
        }
    }

    /// `None` if it can never come, as its worker has gone.
    async fn arrival(&self, key: &Key, stream: &Key) -> Option<Waiter> {
        loop {
            {
                let mut state = self.state.lock();
                let waiter = state.waiting.remove(key);
                if waiter.is_some() || state.closed.contains(stream) {
                    return waiter;
                }
            }
            self.has_arrival.notified().await;
        }
    }

    pub(super) fn diverge(&self, why: &str) {
        self.fail(Halt::Refused(format!("the replay left the path of the run: {why}")));
    }

    pub(super) fn pass(&self, key: Key, frame: Held) {
        if self.is_replaying() {
            let state = &mut *self.state.lock();
            state.arrivals += 1;
            state.waiting.insert(key, Waiter::Frame(frame.into(), state.arrivals));
            return self.has_arrival.notify_one();
        }
        self.add(&frame.entry);
        frame.go();
    }

    /// Waits for a recorded turn, or for the replay to end. True for the first.
    pub(super) async fn replays(&self, key: Key) -> bool {
        if !self.is_replaying() {
            return false;
        }
        let (task, turn) = oneshot::channel();
        self.state.lock().waiting.insert(key, Waiter::Task(task));
        self.has_arrival.notify_one();
        turn.await.is_ok()
    }
}
