//! Answers scripts' calls: one file for each capability. What a script sends is outside data.

mod console;
pub(crate) mod eval;
mod events;
mod launch;
mod llm;
mod mcp;
mod memory;
mod permissions;
mod replay;
mod scope;
mod session;
mod settings;
mod speech;
mod storage;
mod testing;
mod tools;
mod undo;

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use futures::FutureExt;
use ork_runtime::{Fault, Incoming};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::caller::{Caller, Kind};
use crate::console::Detail;
use crate::gate::{Effect, Origin, Request};
use crate::host::Host;
use crate::journal;
use crate::privacy::SECRETS;
use crate::scripts::{Callbacks, Script, Serve};
pub use testing::TestHost;

/// All that a command file may do while it loads.
const WHILE_LOADING: [&str; 8] = [
    "console.log",
    "script.stray",
    "tools.list",
    "tools.secret",
    "llm.describe",
    "agents.register",
    "events.policy",
    "events.check",
];

/// What a request to a model holds while it waits, beyond what any call does.
const MODEL_CALL_BYTES: usize = 12 << 10;

struct Call {
    host: &'static Host,
    script: Arc<Script>,
    caller: Caller,
    id: u32,
    blocking: bool,
    args: Value,
}

impl Call {
    /// A missing argument is null.
    fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        read(&self.args[name]).map_err(|fault| Fault { message: format!("{name}: {fault}"), ..fault }.into())
    }

    fn all<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(read(&self.args)?)
    }

    /// Puts an effect before the gate as the script's own call of `tool`, whose rules then bind it.
    async fn authorise(
        &self,
        tool: &str,
        input: Value,
        effect: Effect,
        subject: &str,
        diff: Option<&(dyn Fn() -> String + Sync)>,
    ) -> Result<(), Fault> {
        let request = Request { tool, input: &input, effects: &[effect], origin: Origin::Script };
        let detail = || Ok(diff.map_or_else(|| Detail::Text(subject.into()), |diff| Detail::Diff(diff())));
        self.host.gate.authorise(&self.caller, &request, subject, detail).await
    }

    fn callbacks(&self) -> Result<Callbacks> {
        Ok(Callbacks {
            script: self.script.clone(),
            call: self.id,
            names: self.get::<Option<_>>("callbacks")?.unwrap_or_default(),
        })
    }
}

fn read<T: DeserializeOwned>(value: &Value) -> Result<T, Fault> {
    serde_path_to_error::deserialize(value).map_err(|error| Fault::new("TypeError", error.to_string()))
}

pub fn server(host: &'static Host) -> Serve {
    Arc::new(move |script, caller, Incoming { method, body, blocking, responder, mut debt, .. }| {
        let mut answering = Box::pin(journal::inherit(async move {
            if method.starts_with("llm.") {
                debt.add(MODEL_CALL_BYTES);
            }
            let _debt = debt;
            let host = caller.nearest::<TestHost>().map_or(host, |test| test.0);
            let id = responder.as_ref().map_or(0, |responder| responder.id());
            let answer = async {
                let args = serde_json::from_str(&body).map_err(Fault::from)?;
                let call = Call { host, script, caller, id, blocking, args };
                // A script that is being cancelled may still say why.
                let may_finish = responder.is_none() || method == "console.info";
                tokio::select! {
                    biased;
                    () = call.caller.ended(), if !may_finish => Err(Fault::cancelled().into()),
                    answer = route(&call, &method), if responder.is_none() => answer,
                    answer = replay::answer(&call, &method), if responder.is_some() => answer,
                }
            };
            let answer = answer.await.map(|value| SECRETS.mask_json(value.to_string())).map_err(Fault::from);
            let answer =
                answer.map_err(|fault| Fault { message: SECRETS.mask(&fault.message).into(), ..fault });
            responder.into_iter().for_each(|responder| responder.send(answer.clone()));
        }));
        // Most calls end at once. Starting each here also keeps them in the order sent.
        if (&mut answering).now_or_never().is_none() {
            tokio::spawn(answering);
        }
    })
}

async fn route(call: &Call, method: &str) -> Result<Value> {
    let may_call = call.caller.kind() != Kind::Loading || WHILE_LOADING.contains(&method);
    ensure!(may_call, "a command file has no rights while it loads; make this call ({method}) in a handler");
    match method.split_once('.').ok_or_else(|| anyhow!("no such call"))? {
        ("console" | "script", name) => console::serve(call, name).await,
        ("tools", name) => tools::serve(call, name).boxed().await,
        ("llm", name) => llm::serve(call, name).boxed().await,
        ("mcp", name) => mcp::serve(call, name).boxed().await,
        ("memory", name) => memory::serve(call, name).boxed().await,
        ("scope", name) => scope::serve(call, name).await,
        ("crews" | "tickets" | "agents" | "commands", _) => launch::serve(call, method).boxed().await,
        ("eval", name) => eval::serve(call, name).boxed().await,
        ("events", name) => events::serve(call, name),
        ("permissions", name) => permissions::serve(call, name),
        ("session", name) => session::serve(call, name).boxed().await,
        ("checkpoints", name) => undo::serve(call, name).boxed().await,
        ("speech", name) => speech::serve(call, name).boxed().await,
        ("storage", name) => storage::serve(call, name).await,
        ("config" | "hooks" | "runtime", _) => settings::serve(call, method).await,
        ("test", name) => testing::serve(call, name).boxed().await,
        _ => unknown(method),
    }
}

fn unknown(method: &str) -> Result<Value> {
    bail!("the host has no call named {method}")
}

fn answer(value: impl serde::Serialize) -> Result<Value> {
    Ok(serde_json::to_value(value)?)
}
