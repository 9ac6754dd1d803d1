//! What a test does beyond any script: type a line.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Call, unknown};
use crate::console::{Capture, Console};
use crate::host::Host;
use crate::scripts::command::{Line, run_line};
use crate::scripts::tickets::Attended;

/// Attached to a test: the host, with its empty workspace, that serves the test's calls.
#[derive(Clone)]
pub struct TestHost(pub &'static Host);

pub async fn serve(call: &Call, name: &str) -> Result<Value> {
    ensure!(call.caller.own::<TestHost>().is_some(), "only a test under `ork test` can type a line");
    if name != "line" {
        return unknown(name);
    }
    let text = call.get::<String>("line")?;
    let capture = Arc::new(Capture::default());
    *capture.answers.lock() = call.get("answers")?;
    let (builder, line) = Line::open(&call.caller, Some(&text));
    let caller = builder.with::<Arc<dyn Console>>(capture.clone()).with(Attended).start();
    run_line(call.host.scripts, &caller, &text).await;
    line.tickets.wait().await;
    Ok(json!({
        "output": capture.output.lock().trim_end(),
        "log": capture.asides.lock().trim_end(),
        "exitCode": line.code(),
        "exited": line.exits(),
    }))
}
