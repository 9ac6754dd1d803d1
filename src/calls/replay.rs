//! What a replay does with each call. Unless it is listed here, a call is made once and its answer kept.

use anyhow::Result;
use serde_json::Value;

use super::{Call, route};
use crate::journal::{self, Label};

/// These are made again, and journal the effects inside them.
const COMPOSITE: [&str; 11] = [
    "tools.call",
    "llm.act",
    "llm.send",
    "llm.extract",
    "scope.open",
    "scope.end",
    "crews.run",
    "crews.runBlocking",
    "crews.start",
    "agents.request",
    "agents.post",
];

/// These change what only the host's memory holds, so they are made again, though the answer is the old one.
const IN_MEMORY: [&str; 14] = [
    "permissions.add",
    "permissions.remove",
    "permissions.clear",
    "permissions.setMode",
    "session.setState",
    "session.replace",
    "session.truncate",
    "session.rename",
    "session.reset",
    "session.fork",
    "session.resume",
    "config.set",
    "tickets.cancel",
    "agents.register",
];

const PAID: [&str; 2] = ["llm.embed", "llm.judge"];

pub async fn answer(call: &Call, method: &str) -> Result<Value> {
    // A password is asked for again rather than stored.
    if !journal::is_kept() || COMPOSITE.contains(&method) || call.args["type"] == "password" {
        return route(call, method).await;
    }
    let is_paid = PAID.contains(&method);
    let label = Label::new(&call.caller, method, "");
    let fresh = Box::pin(async { Ok(route(call, method).await?) });
    let (answer, is_recalled) =
        journal::recall_or_do(|| if is_paid { label.costly() } else { label }, fresh).await;
    let answer = answer?;
    if is_recalled && IN_MEMORY.contains(&method) {
        journal::Place::hold(None, route(call, method)).await?;
    }
    if is_paid {
        journal::saved().await;
    }
    Ok(answer)
}
