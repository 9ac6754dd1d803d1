//! The agents that command files build with `onCommand`, which other commands can send requests to.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::Value;

use super::Script;
use super::Scripts;
use super::discovery::Role;
use crate::caller::{Caller, Kind};
use crate::journal::{self, Label};

#[derive(Default)]
pub struct Agents(Mutex<HashMap<String, Weak<Script>>>);

impl Agents {
    pub fn register(&self, name: String, script: &Arc<Script>) {
        self.0.lock().insert(name, Arc::downgrade(script));
    }

    fn get(&self, name: &str) -> Option<Arc<Script>> {
        self.0.lock().get(name)?.upgrade().filter(|script| script.is_alive())
    }

    /// Files load on demand, so the one that builds the agent may not have run yet.
    pub async fn find(&self, scripts: &'static Scripts, caller: &Caller, name: &str) -> Result<Arc<Script>> {
        let catalog = scripts.catalog();
        for unit in catalog
            .units
            .iter()
            .filter(|unit| matches!(unit.file.role, Role::Commands { .. }) && !unit.file.builtin)
        {
            if self.get(name).is_none()
                && unit
                    .modules
                    .iter()
                    .any(|url| super::imports::read(url).is_ok_and(|text| text.contains("onCommand")))
            {
                drop(unit.script(scripts, caller).await);
            }
        }
        self.get(name).with_context(|| {
            format!("no agent is named {name:?}; build one with onCommand in a *.cmd.ts file")
        })
    }
}

pub async fn request(
    script: Arc<Script>,
    parent: &Caller,
    envelope: &Value,
) -> Result<Value, ork_runtime::Fault> {
    let name = envelope["agent"].as_str().unwrap_or("");
    let span = crate::telemetry::agent(parent, name);
    let caller = span.attach(parent.child(Kind::Agent, name)).start();
    let _end = caller.end_on_drop();
    let reply = script.timed(&caller, script.invoke(&caller, "agent.command", envelope));
    let answer = match script.stream() {
        Some(_) => reply.await,
        None => journal::once(|| Label::new(&caller, "agents.request", ""), reply).await,
    };
    span.end(answer.as_ref().err());
    answer
}
