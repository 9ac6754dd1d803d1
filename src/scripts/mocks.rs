//! A test's answers in the place of the model and the tools.

use std::sync::Arc;

use futures::FutureExt;
use serde_json::{Value, json};

use super::Script;
use crate::caller::{Builder, Caller, Kind};
use crate::llm::{MockedModel, Request};
use crate::tools::MockedTools;

pub fn with_mocks(builder: Builder, parent: &Caller, script: &Arc<Script>) -> Builder {
    let script = Arc::downgrade(script);
    let caller = parent.child(Kind::Step, "mock").start();
    let ask = move |method: &'static str, question: Value| {
        let script = script.upgrade();
        let caller = caller.clone();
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
