//! The frames of one worker in a journaled run, each with a key and a turn.

use std::collections::HashMap;
use std::sync::Arc;

use ork_runtime::{Fault, Frame, FrameKind, Passage};
use parking_lot::Mutex;
use serde_json::value::RawValue;

use super::entry::{Entry, Key};
use super::replay::Held;
use super::{Halt, Place};
use crate::caller::Caller;
use crate::words;

/// Of a longer file, such as a bundle, a change is reported without its line.
const MAX_MARKED_LINES: usize = 5000;

pub struct Stream {
    place: Place,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Callers' ids differ from one process to the next. Each has a key and a name.
    callers: HashMap<u32, (Key, String)>,
    /// The calls that have no answer yet, by their ids.
    calls: HashMap<u32, Key>,
}

impl Stream {
    /// For a worker that starts now, if this is a part of a run that can be replayed.
    pub fn open() -> Option<Arc<Self>> {
        let parent = Place::current().filter(Place::takes_turns)?;
        let key = parent.next(parent.key.and("stream"));
        Some(Arc::new(Self { place: parent.at(key, Some(key)), state: Mutex::default() }))
    }

    /// What the worker read from its clocks and its source of randomness, the last time.
    pub fn readings(&self) -> Vec<Box<RawValue>> {
        self.place.journal.state.lock().history.readings.remove(&self.place.key).unwrap_or_default()
    }

    pub fn enrol(&self, caller: &Caller) {
        let place = Place::current().unwrap_or_else(|| self.place.clone());
        let key = place.next(place.key.and("caller").and(caller.name()));
        self.state.lock().callers.insert(caller.id(), (key, caller.name().into()));
    }

    /// `name` is the same on every machine, and `shown` is for the user.
    pub fn check_source(&self, name: &str, shown: &str, text: &str) -> Result<(), Fault> {
        self.place.check_source(name, shown, text)
    }

    pub fn route(&self, mut passage: Passage) {
        let journal = &self.place.journal;
        let stream = self.place.key;
        let is_up = passage.is_up();
        let frame = passage.frame_mut();
        if !is_up {
            return match self.down_key(frame) {
                Some(key) if frame.kind == FrameKind::Reject => self.reject(key, passage),
                Some(key) => {
                    journal.pass(key, Held { passage, entry: Entry::Turn(key, stream), place: None })
                }
                None => passage.go(),
            };
        }
        match frame.method.as_str() {
            // The worker does nothing else while it imports, so that needs no turn.
            "import" => return passage.go(),
            "readings" => {
                let values = RawValue::from_string(std::mem::take(&mut frame.body));
                return values.into_iter().for_each(|values| journal.add(&Entry::Readings(stream, values)));
            }
            _ => {}
        }
        let key = self.up_key(frame);
        if journal.is_replaying() {
            let mut state = journal.state.lock();
            let expected = state.history.expected.get_mut(&stream).and_then(|frames| frames.pop_front());
            if frame.method == "timer" && state.history.has_turn.contains(&key.and("answer")) {
                frame.body = r#"{"ms":0}"#.into();
            }
            drop(state);
            if let Some((_, method)) = expected.filter(|(expected, _)| *expected != key) {
                return journal.diverge(&self.difference(frame, &method));
            }
        }
        let entry = Entry::Up(key, stream, frame.method.clone());
        journal.pass(key, Held { passage, entry, place: Some(self.place.at(key, Some(stream))) });
    }

    fn reject(&self, answer: Key, mut passage: Passage) {
        let journal = &self.place.journal;
        if journal.is_replaying() && journal.state.lock().history.has_turn.contains(&answer) {
            let fault = serde_json::from_str::<Fault>(&passage.frame_mut().body);
            let why = fault.map_or_else(|error| error.to_string(), |fault| fault.message);
            return journal.diverge(&format!("a call that had succeeded now fails: {why}"));
        }
        let key = answer.and("error");
        journal.pass(key, Held { passage, entry: Entry::Turn(key, self.place.key), place: None });
    }

    fn up_key(&self, frame: &Frame) -> Key {
        let mut state = self.state.lock();
        let caller = state.callers.get(&frame.caller).map_or(Key::default(), |(key, _)| *key);
        // Logs and errors may name this machine's paths, and change nothing.
        let body = if matches!(frame.kind, FrameKind::Note | FrameKind::Reject) { "" } else { &frame.body };
        let key = self.place.next(self.place.key.and(caller.bytes()).and(&frame.method).and(body));
        match frame.kind {
            FrameKind::Call | FrameKind::Blocking => drop(state.calls.insert(frame.id, key)),
            FrameKind::Note if frame.method == "timer.clear" => drop(state.calls.remove(&frame.id)),
            _ => {}
        }
        key
    }

    /// `None` for the answer to an import.
    fn down_key(&self, frame: &Frame) -> Option<Key> {
        let mut state = self.state.lock();
        if matches!(frame.kind, FrameKind::Resolve | FrameKind::Reject) {
            return state.calls.remove(&frame.id).map(|call| call.and("answer"));
        }
        let caller = state.callers.get(&frame.caller).map_or(Key::default(), |(key, _)| *key);
        // Callbacks of several calls are under way at once. Other bodies hold this machine's paths.
        let body = if frame.method == "callback" { &frame.body } else { "" };
        let key = self.place.key.and([frame.kind as u8]).and(caller.bytes()).and(&frame.method).and(body);
        Some(self.place.next(key))
    }

    fn difference(&self, frame: &Frame, expected: &str) -> String {
        let state = self.state.lock();
        let who = state.callers.get(&frame.caller).map_or("the script", |(_, name)| name);
        let named = |method: &str| if method.is_empty() { "a result".into() } else { method.to_owned() };
        let before = if frame.method == expected { "a different one".into() } else { named(expected) };
        let body = words::brief(&frame.body, 200);
        format!("{who} sends {} {body}, where it had sent {before}", named(&frame.method))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.place.journal.state.lock().closed.insert(self.place.key);
        self.place.journal.has_arrival.notify_one();
    }
}

impl Place {
    /// Refuses the replay if what the run depends on has changed.
    pub fn check_source(&self, name: &str, shown: &str, text: &str) -> Result<(), Fault> {
        let key = self.key.and(name);
        let digest = Key::default().and(text);
        let mark = |line: &str| Key::default().and(line).bytes().map(|byte| char::from(b'a' + byte % 26));
        let lines: String =
            text.lines().take(MAX_MARKED_LINES).flat_map(|line| mark(line).into_iter().take(2)).collect();
        let known = self.journal.state.lock().history.sources.remove(&key);
        let Some((known, old_lines)) = known else {
            self.journal.add(&Entry::Source { key, digest, lines });
            return Ok(());
        };
        if known == digest {
            return Ok(());
        }
        let same = lines.bytes().zip(old_lines.bytes()).take_while(|(new, old)| new == old).count() / 2;
        let line = if lines == old_lines || text.lines().nth(1).is_none() {
            String::new()
        } else {
            format!(":{}", same + 1)
        };
        let why = format!("{shown}{line} has changed since the run began; put it back, or start a new run");
        self.journal.fail(Halt::Refused(why.clone()));
        Err(Fault::new("Error", why))
    }
}
