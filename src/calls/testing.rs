//! What a test does beyond any script: answer for the model and the tools, and type a line.

use std::sync::Arc;

use anyhow::{Result, ensure};
use futures::FutureExt;
use serde_json::{Value, json};

use super::{Call, unknown};
use crate::caller::{Builder, Caller, Kind};
use crate::console::{Capture, Console};
use crate::host::Host;
use crate::llm::{MockedModel, Request};
use crate::scripts::Script;
use crate::scripts::command::{Line, run_line};
use crate::scripts::tickets::Attended;
use crate::tools::MockedTools;

/// Attached to a test: the host, with its empty workspace, that serves the test's calls.
#[derive(Clone)]
pub struct TestHost(pub &'static Host);

/// Lets `script` answer in the place of the model and the tools.
pub fn with_mocks(builder: Builder, parent: &Caller, script: &Arc<Script>) -> Builder {
    let (script, caller) = (Arc::downgrade(script), parent.child(Kind::Step, "mock").start());
    let ask = move |method: &'static str, question: Value| {
        let (script, caller) = (script.upgrade(), caller.clone());
        async move {
            script
                .ok_or_else(ork_runtime::Fault::cancelled)?
                .invoke::<Value>(&caller, method, &question)
                .await
        }
    };
    let ask_model = ask.clone();
    let model = move |request: &Request| {
        let answer =
            ask_model("test.model", json!({ "messages": request.messages, "tools": request.tools.list }));
        async { Ok(serde_json::from_value(answer.await?)?) }.boxed()
    };
    let tool = move |name: &str, input: &Value| {
        let answer = ask("test.tool", json!({ "name": name, "input": input }));
        async { Ok(answer.await?.get("value").cloned()) }.boxed()
    };
    builder.with(MockedModel(Arc::new(model))).with(MockedTools(Arc::new(tool)))
}

pub async fn serve(call: &Call, name: &str) -> Result<Value> {
    ensure!(call.caller.own::<TestHost>().is_some(), "only a test under `ork test` can type a line");
    if name != "line" {
        return unknown(name);
    }
    let (text, capture) = (call.get::<String>("line")?, Arc::new(Capture::default()));
    *capture.answers.lock() = call.get("answers")?;
    let (builder, line) = Line::open(&call.caller, Some(&text));
    let caller = builder.with::<Arc<dyn Console>>(capture.clone()).with(Attended).start();
    run_line(call.host, &caller, &text).await;
    line.tickets.wait().await;
    Ok(json!({
        "output": capture.output.lock().trim_end(),
        "log": capture.asides.lock().trim_end(),
        "exitCode": line.code(),
        "exited": line.exits(),
    }))
}
