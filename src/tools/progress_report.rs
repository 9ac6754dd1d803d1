use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Main, Tool};
use crate::console::Progress;

/// Shows the user how far a long task has come.
#[derive(Deserialize, JsonSchema)]
pub struct ProgressReport {
    label: Option<String>,
    step: Option<u64>,
    total: Option<u64>,
    percent: Option<f64>,
    message: Option<String>,
    #[serde(default)]
    done: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    acknowledged: bool,
}

impl Tool for ProgressReport {
    const NAME: &'static str = "progress_report";
    const MAIN: Main = Main::Text("label");
    type Output = Output;

    async fn run(self, call: &Call) -> Result<Output> {
        let label = self.label.into_iter().chain(self.message).collect::<Vec<_>>().join(": ");
        let (step, total) = self
            .percent
            .filter(|_| self.step.is_none())
            .map_or((self.step, self.total), |percent| (Some(percent as u64), Some(100)));
        call.caller.report(Progress { label, step, total, done: self.done });
        Ok(Output { acknowledged: true })
    }
}
