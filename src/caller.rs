//! Who is making a call: a command, crew, agent, tool or hook, and the chain that started it.
//! Rights, budgets and tickets are attached to a caller and bind everything below it.

use std::iter::successors;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use http::Extensions;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    User,
    /// A command file while its top level runs.
    Loading,
    Command,
    Crew,
    Agent,
    Tool,
    Hook,
    /// A part of its parent's work that can be cancelled alone.
    Step,
}

/// Attached to the work of a background ticket.
#[derive(Clone, Debug)]
pub struct TicketId(pub String);

#[derive(Clone)]
pub struct Caller(Arc<Node>);

struct Node {
    id: u32,
    kind: Kind,
    name: String,
    parent: Option<Caller>,
    attached: Extensions,
    ended: CancellationToken,
    clock: watch::Sender<Clock>,
}

/// Wall time, less the time spent waiting for the user.
struct Clock {
    counted: Duration,
    since: Instant,
    questions: usize,
}

impl Clock {
    fn elapsed(&self) -> Duration {
        self.counted + if self.questions == 0 { self.since.elapsed() } else { Duration::ZERO }
    }
}

pub struct Builder {
    kind: Kind,
    name: String,
    parent: Option<Caller>,
    attached: Extensions,
    ended: CancellationToken,
}

impl Builder {
    /// Attaches one value per type. Each subject defines its own types.
    pub fn with<T: Clone + Send + Sync + 'static>(mut self, value: T) -> Self {
        self.attached.insert(value);
        self
    }

    /// The child keeps its parent's attachments, but outlives it.
    pub fn detached(mut self) -> Self {
        self.ended = CancellationToken::new();
        self
    }

    pub fn start(self) -> Caller {
        static NEXT_ID: AtomicU32 = AtomicU32::new(1);
        let Self { kind, name, parent, attached, ended } = self;
        let clock = Clock { counted: Duration::ZERO, since: Instant::now(), questions: 0 };
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Caller(Arc::new(Node { id, kind, name, parent, attached, ended, clock: watch::Sender::new(clock) }))
    }
}

impl Caller {
    pub fn user() -> Builder {
        let (attached, ended) = Default::default();
        Builder { kind: Kind::User, name: "user".into(), parent: None, attached, ended }
    }

    pub fn child(&self, kind: Kind, name: impl Into<String>) -> Builder {
        let attached = Extensions::new();
        let ended = self.0.ended.child_token();
        Builder { kind, name: name.into(), parent: Some(self.clone()), attached, ended }
    }

    pub fn id(&self) -> u32 {
        self.0.id
    }

    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// This caller, then its parent, up to the user.
    pub fn chain(&self) -> impl Iterator<Item = &Caller> {
        successors(Some(self), |caller| caller.0.parent.as_ref())
    }

    /// The nearest caller of a kind, this one included.
    pub fn within(&self, kind: Kind) -> Option<&Caller> {
        self.chain().find(|caller| caller.kind() == kind)
    }

    /// An attachment of this very caller.
    pub fn own<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.0.attached.get()
    }

    /// Every attachment of a type along the chain, nearest first.
    pub fn all<T: Send + Sync + 'static>(&self) -> impl Iterator<Item = &T> {
        self.chain().filter_map(Caller::own)
    }

    pub fn nearest<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.all().next()
    }

    pub fn ticket(&self) -> Option<&str> {
        self.nearest::<TicketId>().map(|ticket| ticket.0.as_str())
    }

    /// Ends this caller and its children: on cancellation, and also when its work is done.
    pub fn end(&self) {
        self.0.ended.cancel();
    }

    pub fn end_on_drop(&self) -> tokio_util::sync::DropGuard {
        self.0.ended.clone().drop_guard()
    }

    pub fn has_ended(&self) -> bool {
        self.0.ended.is_cancelled()
    }

    pub async fn ended(&self) {
        self.0.ended.cancelled().await;
    }

    /// Stops the clocks of the whole chain while a question waits for the user.
    pub fn pause(&self) -> Paused {
        self.adjust_questions(1);
        Paused(self.clone())
    }

    fn adjust_questions(&self, change: isize) {
        for caller in self.chain() {
            caller.0.clock.send_modify(|clock| {
                let questions = clock.questions.saturating_add_signed(change);
                *clock = Clock { counted: clock.elapsed(), since: Instant::now(), questions };
            });
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.0.clock.borrow().elapsed()
    }

    /// Resolves once this caller's clock has counted `limit`.
    pub async fn expired(&self, limit: Duration) {
        let mut clock = self.0.clock.subscribe();
        loop {
            let (left, running) = {
                let clock = clock.borrow_and_update();
                (limit.saturating_sub(clock.elapsed()), clock.questions == 0)
            };
            tokio::select! {
                () = tokio::time::sleep(left), if running => return,
                _ = clock.changed() => {}
            }
        }
    }
}

pub struct Paused(Caller);

impl Drop for Paused {
    fn drop(&mut self) {
        self.0.adjust_questions(-1);
    }
}
