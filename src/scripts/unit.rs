//! One version of one script file. A command file's worker starts on first use, and stays.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ork_runtime::Fault;
use ork_runtime::syntax::Definition;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Scripts;
use super::definition::Defined;
use super::discovery::{Found, Role};
use super::script::{Script, Sources};
use super::{imports, report};
use crate::caller::{Caller, Kind};

/// A built-in keeps no state, so its idle worker is given up.
const IDLE: Duration = Duration::from_secs(60);

pub struct Unit {
    pub file: Found,
    /// The URLs of the file and of all that it imports.
    pub modules: Vec<String>,
    pub fingerprint: u64,
    /// Each with its line.
    pub defined: Vec<(Defined, usize)>,
    pub sources: OnceLock<Sources>,
    /// Why it cannot run.
    pub broken: Option<Fault>,
    /// One file's handlers never overlap.
    pub turn: tokio::sync::Mutex<()>,
    live: tokio::sync::Mutex<Option<Arc<Script>>>,
}

/// One definition in a file.
#[derive(Clone)]
pub struct Site {
    pub unit: Arc<Unit>,
    pub index: usize,
}

#[derive(Deserialize)]
pub struct Ran {
    #[serde(default)]
    pub value: Value,
    /// It has left timers or calls behind.
    pub lingers: bool,
}

impl Unit {
    pub fn new(file: Found, modules: Vec<String>, fingerprint: u64) -> Self {
        let (defined, sources, turn, live) = Default::default();
        Self { file, modules, fingerprint, defined, sources, broken: None, turn, live }
    }

    pub fn text(&self) -> anyhow::Result<String> {
        let pinned = self.sources.get().and_then(|sources| sources.get(&self.file.url));
        pinned.map_or_else(|| imports::read(&self.file.url), |text| Ok(text.to_string()))
    }

    /// The file's worker, with the file loaded.
    pub async fn script(&self, scripts: &'static Scripts, caller: &Caller) -> Result<Arc<Script>, Fault> {
        self.broken.clone().map_or(Ok(()), Err)?;
        let mut live = self.live.lock().await;
        if let Some(script) = live.as_ref().filter(|script| script.is_alive()) {
            return Ok(script.clone());
        }
        let script = scripts.pool.start(self.sources.get().cloned().unwrap_or_default())?;
        let url = &self.file.url;
        let loading = caller.child(Kind::Loading, report::shown(url)).start();
        let _end = loading.end_on_drop();
        let load = async {
            script.load(&loading, url, false).await?;
            script.invoke::<Value>(&loading, "file.evaluate", &json!({ "url": url })).await
        };
        script.timed(&loading, load).await?;
        Ok(live.insert(script).clone())
    }

    /// Runs the file to learn what it defines. Start-up waits for that, so its time is short.
    pub async fn describe(&self, scripts: &'static Scripts) -> Result<Vec<Definition>, Fault> {
        let limits = scripts.pool.spares().limits();
        let too_slow = |_| {
            let (limit, section) = (limits.busy, limits.section);
            let message = format!(
                "it did not load within {limit:?}; move slow work to a handler. The limit is {section}:BusyTimeout"
            );
            Fault::new(Fault::LIMIT, message)
        };
        let loading = self.script(scripts, &scripts.services.user);
        let script = tokio::time::timeout(limits.busy, loading).await.map_err(too_slow)??;
        let asking = scripts.services.user.child(Kind::Loading, "index").start();
        let _end = asking.end_on_drop();
        script.invoke(&asking, "file.describe", &json!({ "url": self.file.url })).await
    }

    /// Loads a command file. A crew is only linked, as its top level would run it.
    pub async fn check(&self, scripts: &'static Scripts) -> Result<(), Fault> {
        match self.file.role {
            Role::Commands { .. } => {
                self.script(scripts, &scripts.services.user).await.map(|_| self.retire())
            }
            Role::Crew { .. } => {
                scripts
                    .pool
                    .start(Sources::default())?
                    .load(&scripts.services.user, &self.file.url, true)
                    .await
            }
            Role::Prompt { .. } => Ok(()),
        }
    }

    pub fn retire(&self) {
        drop(self.live.try_lock().map(|mut live| live.take()));
    }

    pub fn retire_when_idle(self: &Arc<Self>) {
        let unit = Arc::downgrade(self);
        let script = self.live.try_lock().ok().and_then(|live| live.as_ref().map(Arc::downgrade));
        // The first of these tasks is the only one.
        let Some(script) = script.filter(|_| self.file.builtin && Arc::weak_count(self) == 1) else { return };
        tokio::spawn(async move {
            while script.strong_count() > 0 {
                tokio::time::sleep(IDLE).await;
                unit.upgrade().filter(|_| script.strong_count() == 1).inspect(|unit| unit.retire());
            }
        });
    }
}

impl Site {
    /// Runs one of the definition's functions. `command` is its `ctx.command`.
    pub async fn start(
        &self,
        scripts: &'static Scripts,
        caller: &Caller,
        member: &str,
        argument: &Value,
        command: &Value,
    ) -> Result<(Arc<Script>, Ran), Fault> {
        let script = self.unit.script(scripts, caller).await?;
        self.unit.retire_when_idle();
        // What a file defines is cached, and another load may not repeat it.
        let name = self.unit.defined.get(self.index).and_then(|(defined, _)| defined.name());
        let invocation = json!({ "index": self.index, "name": name, "member": member, "argument": argument, "command": command });
        let ran = script.timed(caller, script.invoke(caller, "definition.run", &invocation)).await;
        // A promise that never settles has no stack. The definition is the nearest place to it.
        let place = || format!("{}:{}:1", self.unit.file.url, self.line());
        Ok((
            script,
            ran.map_err(|fault| {
                if fault.name == Fault::STALLED && fault.stack.is_empty() {
                    Fault { stack: vec![place()], ..fault }
                } else {
                    fault
                }
            })?,
        ))
    }

    pub async fn run(
        &self,
        scripts: &'static Scripts,
        caller: &Caller,
        member: &str,
        argument: &Value,
        command: &Value,
    ) -> Result<Value, Fault> {
        Ok(self.start(scripts, caller, member, argument, command).await?.1.value)
    }

    fn line(&self) -> usize {
        self.unit.defined.get(self.index).map_or(1, |(_, line)| *line)
    }

    /// `file:line`.
    pub fn place(&self) -> String {
        let line = self.line();
        if self.unit.file.builtin {
            "the built-ins".into()
        } else {
            format!("{}:{line}", report::shown(&self.unit.file.url))
        }
    }
}
