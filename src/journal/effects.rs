//! Effects that a run has once, however often it is resumed.

use futures::FutureExt;
use ork_runtime::Fault;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::entry::{Done, Entry, Key};
use super::{MAX_UNSAVED_BYTES, Phase, Place};
use crate::caller::{Caller, Kind};
use crate::{store, words};

/// Tells an effect from others at its place, and stands for it in a timeline.
#[derive(Clone)]
pub struct Label {
    who: String,
    agent: Option<String>,
    what: String,
    subject: String,
    content: Key,
    is_costly: bool,
    at: i64,
}

impl Label {
    pub fn new(caller: &Caller, what: &str, subject: &str) -> Self {
        let who = caller.chain().find(|step| step.kind() != Kind::Step).unwrap_or(caller).name();
        let agent =
            caller.within(Kind::Agent).map(Caller::name).filter(|name| *name != who).map(String::from);
        let subject = words::brief(&crate::privacy::LOGS.mask_start(subject, 800), 200);
        Self {
            who: who.into(),
            agent,
            what: what.into(),
            subject,
            content: Key::default(),
            is_costly: false,
            at: store::now(),
        }
    }

    /// For effects that may start in any order.
    pub fn about(self, content: &str) -> Self {
        Self { content: Key::default().and(content), ..self }
    }

    /// A run that pauses lets it end.
    pub fn costly(self) -> Self {
        Self { is_costly: true, ..self }
    }

    /// Whether this may be that effect again, with other arguments.
    pub(super) fn is_like(&self, done: &Done) -> bool {
        self.who == done.who && self.what == done.what && (done.agent.is_none() || done.agent == self.agent)
    }

    pub(super) fn done<T: Serialize>(&self, key: Key, outcome: Result<&T, &Fault>) -> Done {
        Done {
            key,
            at: self.at,
            ms: (store::now() - self.at).try_into().unwrap_or(0),
            who: self.who.clone(),
            agent: self.agent.clone(),
            what: self.what.clone(),
            subject: self.subject.clone(),
            outcome: outcome
                .map_err(Fault::clone)
                .and_then(|value| Ok(serde_json::value::to_raw_value(value)?)),
        }
    }
}

/// Does `work`, unless the run has done it before: then its outcome is the recorded one.
pub fn once<T: Serialize + DeserializeOwned>(
    label: impl FnOnce() -> Label,
    work: impl Future<Output = Result<T, Fault>>,
) -> impl Future<Output = Result<T, Fault>> {
    recall_or_do(label, work).map(|(outcome, _)| outcome)
}

/// As [`once`], and whether the outcome is a recorded one.
pub async fn recall_or_do<T: Serialize + DeserializeOwned>(
    label: impl FnOnce() -> Label,
    work: impl Future<Output = Result<T, Fault>>,
) -> (Result<T, Fault>, bool) {
    let Some(place) = Place::current() else { return (work.await, false) };
    let journal = &place.journal;
    let label = label();
    let key = place.next(place.key.and(&label.what).and(label.content.bytes()));
    let was_replayed = place.takes_turns() && journal.replays(key).await;
    let recorded = {
        let history = &mut journal.state.lock().history;
        history.done.remove(&key).inspect(|_| drop(history.strays.shift_remove(&key)))
    };
    let is_recalled = recorded.is_some();
    let outcome = match recorded {
        Some(done) => done.outcome.and_then(|value| Ok(serde_json::from_str(value.get())?)),
        None => perform(place.inside(key), label, work).await,
    };
    if let Some(stream) = place.stream.filter(|_| !was_replayed) {
        journal.add(&Entry::Turn(key, stream));
    }
    (outcome, is_recalled)
}

async fn perform<T: Serialize>(
    place: Place,
    label: Label,
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let journal = &place.journal;
    place.may_act().await;
    if journal.state.lock().unsaved.len() > MAX_UNSAVED_BYTES {
        journal.commit().await;
    }
    let _costly = label.is_costly.then(|| journal.costly.token());
    let _release = Release(&place);
    let label = Label { at: store::now(), ..label };
    place.local.lock().label = Some(label.clone());
    let outcome = Place::hold(Some(place.clone()), work).await;
    journal.state.lock().has_model_failed |= outcome.is_err() && label.what == MODEL;
    journal.add(&Entry::Done(label.done(place.key, outcome.as_ref())));
    outcome
}

struct Release<'a>(&'a Place);

impl Drop for Release<'_> {
    fn drop(&mut self) {
        self.0.local.lock().held.clear();
    }
}

impl Place {
    /// Never resolves for a run that is stopping.
    pub(super) async fn may_act(&self) {
        if matches!(*self.journal.phase.borrow(), Phase::Live | Phase::Replaying) {
            return;
        }
        std::future::pending().await
    }
}

/// Waits until the store has all that the run has done, so that it cannot be done again.
pub async fn saved() {
    let Some(place) = Place::current() else { return };
    let key = place.next(place.key.and("saved"));
    if place.takes_turns() && place.journal.replays(key).await {
        return;
    }
    place.journal.commit().await;
    place.stream.inspect(|stream| place.journal.add(&Entry::Turn(key, *stream)));
}

/// [`Caller::expired`], at the same turn in a replay.
pub async fn expired(caller: &Caller, limit: std::time::Duration) {
    let expiry = async {
        caller.expired(limit).await;
        Ok(())
    };
    drop(once(|| Label::new(caller, "scope.expire", ""), expiry).await);
}

/// The `what` of a call to a model.
pub const MODEL: &str = "model";
/// The `what` of an effect that hands a part of a model's reply to a script.
pub const PIECES: &str = "llm.pieces";

/// Held while a script gets a reply in pieces. Make it inside the effect of the first piece.
pub struct Streaming(Place);

impl Streaming {
    pub fn begin() -> Option<Self> {
        let piece = Place::current()?;
        let place = piece.at(piece.key.and(fastrand::u64(..).to_le_bytes()), None);
        place.journal.add(&Entry::Opened(place.key));
        Some(Self(place))
    }
}

impl Drop for Streaming {
    fn drop(&mut self) {
        self.0.journal.add(&Entry::Closed(self.0.key));
    }
}
