//! The host's end of a worker: starts the process, carries frames, and kills it at a limit.
//! Nothing that a worker sends, or fails to read, can block the host or grow it without bound.

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::process::Child;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep_until};

use crate::frame::{Frame, HEADER, Kind};
use crate::limits::speaks_of_memory;
use crate::timers::Timers;
use crate::{Fault, Limits, worker};

/// What the host is taken to spend on any unanswered call, beyond its arguments.
const CALL_OVERHEAD: usize = 4096;
const TIMER_OVERHEAD: usize = 96;

/// Dropping it kills the process.
pub struct Worker(Arc<Shared>);

/// A script's call. A note has no responder.
pub struct Incoming {
    pub caller: u32,
    pub method: String,
    pub body: String,
    pub blocking: bool,
    pub responder: Option<Responder>,
    /// Keep it for as long as the call's arguments.
    pub debt: Debt,
}

/// What the host holds for a call. Until it is dropped, that counts against the script's memory limit.
pub struct Debt(Arc<Shared>, usize);

impl Debt {
    /// For a call that holds much more than its arguments while it waits.
    pub fn add(&mut self, bytes: usize) {
        self.1 += bytes;
        self.0.state.lock().owed += bytes;
    }
}

impl Drop for Debt {
    fn drop(&mut self) {
        self.0.state.lock().owed -= self.1;
    }
}

/// Dropped unanswered, it rejects the call as cancelled.
pub struct Responder {
    shared: Arc<Shared>,
    id: u32,
    outcome: Option<Result<String, Fault>>,
}

/// A frame on its way, in either direction. It arrives when told to go.
pub struct Passage {
    shared: Arc<Shared>,
    frame: Frame,
    is_up: bool,
}

type Router = Box<dyn Fn(Passage) + Send + Sync>;
type Handler = Arc<dyn Fn(Incoming) + Send + Sync>;

struct Shared {
    limits: Limits,
    state: Mutex<State>,
    handler: Mutex<Option<Handler>>,
    router: std::sync::OnceLock<Router>,
    has_output: Notify,
    has_deadline: Notify,
    has_stopped: Notify,
}

#[derive(Default)]
struct State {
    outbox: Vec<u8>,
    frames_sent: u32,
    /// Whether its engine has started.
    has_spoken: bool,
    busy_since: Option<Instant>,
    /// The cost of the calls not yet answered.
    owed: usize,
    last_request: u32,
    requests: HashMap<u32, oneshot::Sender<Result<String, Fault>>>,
    timers: Timers,
    stopped: Option<Fault>,
}

impl Worker {
    /// Call this on a thread that lasts as long as the host: the worker dies with it.
    pub fn spawn(limits: Limits) -> io::Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let mut command = worker::command(limits.memory_bytes)?;
        // In a group of its own, the worker does not get the terminal's Ctrl-C.
        command.process_group(0).stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::piped());
        let child = tokio::process::Command::from(command).kill_on_drop(true).spawn()?;
        let (state, handler, router, has_output, has_deadline, has_stopped) = Default::default();
        let shared =
            Arc::new(Shared { limits, state, handler, router, has_output, has_deadline, has_stopped });
        tokio::spawn(supervise(shared.clone(), child, UnixStream::from_std(ours)?));
        Ok(Self(shared))
    }

    /// `handler` gets every call, in order. It must not block.
    pub fn serve(&self, handler: impl Fn(Incoming) + Send + Sync + 'static) {
        *self.0.handler.lock() = Some(Arc::new(handler));
    }

    /// From now on, `router` decides when each frame arrives. It must not block.
    pub fn route(&self, router: impl Fn(Passage) + Send + Sync + 'static) {
        self.0.router.get_or_init(|| Box::new(router));
    }

    /// Fetches, compiles and links a module and its imports. An entry gets the entry transform.
    pub fn load(
        &self,
        caller: u32,
        url: &str,
        entry: bool,
    ) -> impl Future<Output = Result<String, Fault>> + use<> {
        self.request(Kind::Load, caller, "", serde_json::json!([url, entry]).to_string())
    }

    /// Parses a file without running it; the answer is a [`crate::syntax::Scan`].
    pub fn scan(&self, url: &str, source: &str) -> impl Future<Output = Result<String, Fault>> + use<> {
        self.request(Kind::Scan, 0, "", serde_json::json!([url, source]).to_string())
    }

    /// Runs the handler that js/ registered as `method`, under `caller`.
    pub fn invoke(
        &self,
        caller: u32,
        method: &str,
        body: String,
    ) -> impl Future<Output = Result<String, Fault>> + use<> {
        self.request(Kind::Invoke, caller, method, body)
    }

    /// The request is sent at once, so several can be under way before any is awaited.
    fn request(
        &self,
        kind: Kind,
        caller: u32,
        method: &str,
        body: String,
    ) -> impl Future<Output = Result<String, Fault>> + use<> {
        let (sender, receiver) = oneshot::channel();
        let mut state = self.0.state.lock();
        state.last_request += 1;
        let id = state.last_request;
        match state.stopped.clone() {
            Some(fault) => drop(sender.send(Err(fault))),
            None => drop(state.requests.insert(id, sender)),
        }
        drop(state);
        self.0.send(Frame { kind, id, caller, method: method.into(), body });
        async { receiver.await.unwrap_or_else(|_| Err(Fault::cancelled())) }
    }

    /// Tells the script that a caller has ended.
    pub fn cancel(&self, caller: u32) {
        self.0.send(Frame { caller, ..Frame::new(Kind::Cancel, 0, String::new()) });
    }

    /// Fails every request, present and future, with `fault`.
    pub fn kill(&self, fault: Fault) {
        self.0.stop(fault);
    }

    pub fn is_alive(&self) -> bool {
        self.0.state.lock().stopped.is_none()
    }

    /// Whether JavaScript is running, rather than waiting on the host.
    pub fn is_busy(&self) -> bool {
        self.0.state.lock().busy_since.is_some()
    }

    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.kill(Fault::cancelled());
    }
}

impl Responder {
    pub fn id(&self) -> u32 {
        self.id
    }

    pub fn send(mut self, outcome: Result<String, Fault>) {
        self.outcome = Some(outcome);
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        let outcome = self.outcome.take().unwrap_or_else(|| Err(Fault::cancelled()));
        self.shared.send(Frame::answer(self.id, outcome));
    }
}

impl Passage {
    pub fn is_up(&self) -> bool {
        self.is_up
    }

    pub fn frame_mut(&mut self) -> &mut Frame {
        &mut self.frame
    }

    pub fn go(self) {
        if !self.is_up {
            self.shared.put(&self.frame);
        } else if let Err(error) = self.shared.receive(self.frame) {
            self.shared.stop(Fault::new("Error", format!("the script's worker failed: {error}")));
        }
    }
}

impl Shared {
    fn send(self: &Arc<Self>, frame: Frame) {
        self.pass(frame, false);
    }

    fn pass(self: &Arc<Self>, frame: Frame, is_up: bool) {
        let passage = Passage { shared: self.clone(), frame, is_up };
        match self.router.get().filter(|_| passage.frame.kind != Kind::Idle) {
            Some(router) => router(passage),
            None => passage.go(),
        }
    }

    fn put(&self, frame: &Frame) {
        let mut state = self.state.lock();
        if state.stopped.is_some() {
            return;
        }
        frame.encode(&mut state.outbox);
        state.frames_sent = state.frames_sent.wrapping_add(1);
        if state.busy_since.is_none() {
            state.busy_since = Some(Instant::now());
            self.has_deadline.notify_one();
        }
        drop(state);
        self.has_output.notify_one();
        self.has_room(0);
    }

    /// What the host holds on a script's behalf counts against the script's memory limit.
    /// Stops the worker unless there is room for `more`, and says whether it goes on.
    fn has_room(&self, more: usize) -> bool {
        let state = self.state.lock();
        let held = state.owed + state.outbox.len() + state.timers.count() * TIMER_OVERHEAD + more;
        drop(state);
        let fits = held as u64 <= self.limits.memory_bytes;
        if !fits {
            self.stop(self.limits.out_of_memory());
        }
        fits
    }

    fn stop(&self, fault: Fault) {
        let mut state = self.state.lock();
        let fault = state.stopped.get_or_insert(fault).clone();
        state.outbox = Vec::new();
        for (_, request) in state.requests.drain() {
            drop(request.send(Err(fault.clone())));
        }
        self.has_stopped.notify_one();
    }

    fn receive(self: &Arc<Self>, frame: Frame) -> io::Result<()> {
        let cost = frame.decoded_bytes() + CALL_OVERHEAD;
        if !self.has_room(cost) {
            return Ok(());
        }
        let mut state = self.state.lock();
        state.has_spoken = true;
        match (frame.kind, frame.method.as_str()) {
            (Kind::Idle, _) => state.busy_since = (frame.id != state.frames_sent).then(Instant::now),
            (Kind::Resolve | Kind::Reject, _) => {
                if let Some(request) = state.requests.remove(&frame.id) {
                    drop(request.send(frame.into_outcome().map_err(|fault| self.limits.explain(fault))));
                }
            }
            (Kind::Call, "timer") => {
                state.timers.set(frame.id, &frame.body);
                self.has_deadline.notify_one();
            }
            (Kind::Note, "timer.clear") => state.timers.clear(frame.id),
            (Kind::Call | Kind::Blocking | Kind::Note, _) => {
                let Frame { kind, id, caller, method, body } = frame;
                state.owed += cost;
                drop(state);
                let debt = Debt(self.clone(), cost);
                let responder =
                    (kind != Kind::Note).then(|| Responder { shared: self.clone(), id, outcome: None });
                let handler =
                    self.handler.lock().clone().ok_or_else(|| io::Error::other("it made a call unasked"))?;
                handler(Incoming { caller, method, body, blocking: kind == Kind::Blocking, responder, debt });
            }
            (kind, _) => return Err(io::Error::other(format!("it sent a frame of the kind {kind:?}"))),
        }
        Ok(())
    }
}

async fn supervise(shared: Arc<Shared>, mut child: Child, mut channel: UnixStream) {
    let (reader, writer) = channel.split();
    let pid = child.id();
    // Reading comes first: after the host was suspended, the worker's news outranks the clock.
    let stopped = tokio::select! {
        biased;
        () = shared.has_stopped.notified() => None,
        _ = read_frames(&shared, reader) => None,
        () = write_frames(&shared, writer) => None,
        () = keep_deadlines(&shared) => Some(shared.limits.too_busy()),
        () = worker::outgrows(pid, shared.limits.memory_bytes) => Some(shared.limits.out_of_memory()),
    };
    if let Some(fault) = stopped {
        shared.stop(fault);
    }
    drop(child.start_kill());
    let mut last_words = Vec::new();
    if let Some(stderr) = child.stderr.take() {
        drop(stderr.take(1 << 16).read_to_end(&mut last_words).await);
    }
    let status = child.wait().await;
    let last_words = String::from_utf8_lossy(&last_words);
    // V8's C++ library aborts without a word when it is refused memory. Its other faults say what they are.
    // A contended lock of V8's also notes that the sandbox hides thread priorities, which is no fault.
    let is_noise = |line: &str| line.trim().is_empty() || line.contains("pthread_getschedparam failed");
    let is_silent_abort = last_words.lines().all(is_noise)
        && status.as_ref().is_ok_and(|status| status.signal() == Some(libc::SIGABRT));
    let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
    let lacks_memory = is_silent_abort || speaks_of_memory(&last_words);
    let has_started = shared.state.lock().has_spoken;
    shared.stop(if !has_started && (lacks_memory || last_words.contains("Check failed: Start()")) {
        let lack =
            if lacks_memory { "memory (see ulimit -d and -v)" } else { "a thread (see ulimit -u and -d)" };
        Fault::new("Error", format!("cannot start a worker: the system refused it {lack}"))
    } else if lacks_memory {
        shared.limits.out_of_memory()
    } else if let Some((_, reason)) = last_words.split_once(worker::LAST_WORDS) {
        Fault::new("Error", format!("the script's worker failed: {}", reason.trim()))
    } else if last_words.contains("overflowed its stack") {
        Fault::new("RangeError", "the script is nested too deeply")
    } else {
        Fault::new("Error", format!("the script's worker crashed ({status})"))
    });
}

async fn read_frames(shared: &Arc<Shared>, reader: ReadHalf<'_>) -> io::Result<()> {
    let mut reader = BufReader::with_capacity(1 << 16, reader);
    loop {
        let mut header = [0; HEADER];
        reader.read_exact(&mut header).await?;
        let length = Frame::rest_len(&header);
        if length as u64 > shared.limits.memory_bytes {
            shared.stop(shared.limits.out_of_memory());
            return Ok(());
        }
        let mut rest = vec![0; length];
        reader.read_exact(&mut rest).await?;
        let frame = Frame::decode(&header, rest).inspect_err(|error| {
            shared.stop(Fault::new("Error", format!("the script's worker sent a damaged frame: {error}")))
        })?;
        shared.pass(frame, true);
        // A worker that floods the channel must not starve the clock or the terminal.
        tokio::task::consume_budget().await;
    }
}

async fn write_frames(shared: &Shared, mut writer: WriteHalf<'_>) {
    loop {
        shared.has_output.notified().await;
        let bytes = std::mem::take(&mut shared.state.lock().outbox);
        // A worker that has gone is noticed by the reader, once it has read what was sent.
        drop(writer.write_all(&bytes).await);
    }
}

/// Fires timers, and returns when the worker has been busy for too long.
async fn keep_deadlines(shared: &Arc<Shared>) {
    loop {
        let due = shared.state.lock().timers.take_due();
        if let Some(id) = due {
            shared.send(Frame::answer(id, Ok("null".into())));
            continue;
        }
        let (timer, busy) = {
            let state = shared.state.lock();
            (state.timers.next(), state.busy_since.and_then(|since| since.checked_add(shared.limits.busy)))
        };
        if busy.is_some_and(|deadline| deadline <= Instant::now()) {
            return;
        }
        let next = timer.into_iter().chain(busy).min();
        // Unconstrained, because a flooding worker's reader spends this task's whole budget.
        tokio::task::unconstrained(async {
            tokio::select! {
                () = sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
                () = shared.has_deadline.notified() => {}
            }
        })
        .await;
    }
}
