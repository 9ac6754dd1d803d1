//! One running file: its worker, and the callers under which that worker may make calls.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use ork_runtime::{Fault, Import, ImportRequest, Incoming, Worker};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::builtins;
use super::imports::{self, Imports};
use super::waits::Waits;
use crate::caller::Caller;
use crate::journal::{self, Place, Stream};
use crate::privacy::SECRETS;

/// How long a cancelled script has to stop by itself before its worker is killed.
const GRACE: Duration = Duration::from_millis(50);
/// How long an ended caller may still make calls, so that its script can say why it stopped.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Takes a script's call, in order and without blocking.
pub type Serve = Arc<dyn Fn(Arc<Script>, Caller, Incoming) + Send + Sync>;

/// Module texts by URL, used in place of what is on disk now.
pub type Sources = Arc<HashMap<String, Arc<str>>>;

pub struct Script {
    worker: Worker,
    imports: Arc<Imports>,
    pinned: Sources,
    /// The URLs of the modules that the worker has been given.
    given: Mutex<HashSet<String>>,
    /// Each with its place in a run, if this worker is not replayed with that.
    callers: Mutex<HashMap<u32, (Caller, Option<Place>)>>,
    /// With the URL of the entry file.
    stream: OnceLock<(Arc<Stream>, String)>,
    pub(super) waits: Waits,
}

impl Script {
    pub fn new(worker: Worker, imports: Arc<Imports>, pinned: Sources, serve: Serve) -> Arc<Self> {
        Arc::new_cyclic(|script: &Weak<Self>| {
            let script = script.clone();
            worker.serve(move |incoming| {
                if let Some(script) = script.upgrade() {
                    script.receive(incoming, &serve);
                }
            });
            let (given, callers, stream, waits) = Default::default();
            Self { worker, imports, pinned, given, callers, stream, waits }
        })
    }

    /// Makes this worker a part of the current run's replay, if there is one. Call it before `load`.
    pub fn join_run(&self, url: &str) {
        let Some(stream) = Stream::open() else { return };
        let router = Arc::downgrade(&stream);
        self.worker.route(move |passage| {
            if let Some(stream) = router.upgrade() {
                stream.route(passage);
            }
        });
        self.stream.get_or_init(|| (stream, url.into()));
    }

    pub fn stream(&self) -> Option<&Stream> {
        self.stream.get().map(|(stream, _)| &**stream)
    }

    fn receive(self: Arc<Self>, incoming: Incoming, serve: &Serve) {
        let caller = self.callers.lock().get(&incoming.caller).cloned();
        if incoming.method == "import" {
            let imported =
                self.import(caller.as_ref().map(|(caller, _)| caller), &incoming.body).map_err(Fault::from);
            incoming.responder.into_iter().for_each(|responder| responder.send(imported.clone()));
        } else if let Some((caller, place)) = caller {
            let apart = place.map(|place| place.apart(&[&incoming.method, &incoming.body]));
            let place = if self.stream().is_some() { Place::current() } else { apart };
            Place::enter(place, || serve(self, caller, incoming));
        }
    }

    fn import(&self, caller: Option<&Caller>, request: &str) -> Result<String> {
        let ImportRequest { specifier, referrer } = serde_json::from_str(request)?;
        let mut given = self.given.lock();
        let url = match referrer {
            None if given.is_empty() => specifier,
            Some(referrer) if given.contains(&referrer) => {
                let url = self.imports.resolve(&specifier, &referrer)?;
                self.imports.check(&caller.cloned().unwrap_or_else(|| Caller::user().start()), &url)?;
                url
            }
            _ => anyhow::bail!("cannot import {specifier:?} from here"),
        };
        let source = match self.pinned.get(&url) {
            _ if given.contains(&url) => None,
            Some(source) => Some(source.to_string()),
            None => Some(imports::read(&url)?),
        };
        if let Some(((stream, entry), source)) = self.stream.get().zip(source.as_ref()) {
            let name = url::Url::parse(entry)?.make_relative(&url.parse()?).unwrap_or(url.clone());
            stream.check_source(&name, &super::report::shown(&url), source)?;
        }
        let code =
            source.as_ref().and(builtins::find(&url)).and_then(|builtin| builtin.code).map(String::from);
        given.insert(url.clone());
        Ok(SECRETS.mask_json(serde_json::to_string(&Import { url, source, code })?))
    }

    pub fn modules(&self) -> Vec<String> {
        self.given.lock().iter().cloned().collect()
    }

    pub fn is_alive(&self) -> bool {
        self.worker.is_alive()
    }

    /// Lets the worker make calls as `caller`, and tells it when `caller` ends.
    pub fn enrol(self: &Arc<Self>, caller: &Caller) {
        if let Entry::Vacant(vacant) = self.callers.lock().entry(caller.id()) {
            let place = Place::current().filter(|_| self.stream().is_none());
            vacant.insert((caller.clone(), place.map(|place| place.apart(&[caller.name()]))));
            self.stream().inspect(|stream| stream.enrol(caller));
            let script = Arc::downgrade(self);
            let caller = caller.clone();
            tokio::spawn(async move {
                caller.ended().await;
                script.upgrade().inspect(|script| script.worker.cancel(caller.id()));
                tokio::time::sleep(LAST_WORDS).await;
                // A caller holds its command, which holds this script: kept, neither would be freed.
                script.upgrade().inspect(|script| drop(script.callers.lock().remove(&caller.id())));
            });
        }
    }

    /// Compiles and links a file and its imports. None of it runs.
    pub async fn load(self: &Arc<Self>, caller: &Caller, url: &str, entry: bool) -> Result<(), Fault> {
        self.enrol(caller);
        self.answer(caller, self.worker.load(caller.id(), url, entry).boxed()).await.map(drop)
    }

    /// Runs a handler of js/ under `caller`.
    pub async fn invoke<T: DeserializeOwned>(
        self: &Arc<Self>,
        caller: &Caller,
        method: &str,
        args: &(impl Serialize + ?Sized),
    ) -> Result<T, Fault> {
        if caller.has_ended() {
            return Err(Fault::cancelled());
        }
        let _waiting = Waits::begin(caller, self)?;
        self.enrol(caller);
        let request =
            self.worker.invoke(caller.id(), method, SECRETS.mask_json(serde_json::to_string(args)?));
        Ok(serde_json::from_str(&self.answer(caller, request.boxed()).await?)?)
    }

    /// Holds `work` to the time limit, on the caller's clock.
    pub async fn timed<T>(
        &self,
        caller: &Caller,
        work: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let limits = self.worker.limits();
        let expiry = async {
            match self.stream() {
                Some(_) => journal::expired(caller, limits.execution).await,
                None => caller.expired(limits.execution).await,
            }
        };
        tokio::pin!(work);
        tokio::select! {
            outcome = &mut work => outcome,
            () = expiry => {
                caller.end();
                drop(work.await);
                Err(limits.out_of_time())
            }
        }
    }

    async fn answer(self: &Arc<Self>, caller: &Caller, request: Request) -> Result<String, Fault> {
        let mut unanswered = Unanswered { script: self.clone(), request: Some(request) };
        if let Some(request) = &mut unanswered.request {
            tokio::select! {
                biased;
                outcome = request => {
                    unanswered.request = None;
                    // Whatever a cancelled script throws on its way out, it was cancelled.
                    return outcome.map_err(|fault| if caller.has_ended() { Fault::cancelled() } else { fault });
                }
                () = caller.ended() => {}
            }
        }
        match unanswered.request.take() {
            Some(request) => self.wind_down(request).await.ok_or_else(Fault::cancelled),
            None => Err(Fault::cancelled()),
        }
    }

    async fn wind_down(&self, request: Request) -> Option<String> {
        let outcome = timeout(GRACE, request).await;
        if outcome.is_err() && self.worker.is_busy() {
            self.worker
                .kill(Fault::new("Error", "the script's worker was stopped, as it ignored a cancellation"));
        }
        outcome.ok()?.ok()
    }
}

type Request = BoxFuture<'static, Result<String, Fault>>;

/// A request that nobody waits for any more must not leave its worker spinning.
struct Unanswered {
    script: Arc<Script>,
    request: Option<Request>,
}

impl Drop for Unanswered {
    fn drop(&mut self) {
        if let (Some(request), Ok(runtime)) = (self.request.take(), tokio::runtime::Handle::try_current()) {
            let script = self.script.clone();
            runtime.spawn(async move { script.wind_down(request).await });
        }
    }
}
