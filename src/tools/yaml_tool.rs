//! YAML for scripts, which have no packages unless the user installs them.

use anyhow::{Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Call, Tool};

const MAX_BYTES: usize = 16 << 20;
const MIN_NODES: usize = 250_000;
const MAX_NODES: usize = 2_000_000;

/// Parses one YAML document.
#[derive(Deserialize, JsonSchema)]
pub struct YamlTool {
    input: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    /// Absent for an empty document.
    parsed: Option<Value>,
}

/// The parser's budget bounds the depth, and what aliases expand to.
fn parse(text: &str) -> Result<Option<Value>> {
    // It grows with the text, so that a long file passes and a short one that explodes is stopped early.
    let nodes = (MIN_NODES + text.len()).min(MAX_NODES);
    let budget = serde_saphyr::budget! {
        max_nodes: nodes,
        max_events: nodes * 4,
        max_aliases: nodes,
        max_anchors: nodes,
        max_merge_keys: nodes,
        // A CI file may well use one anchor in hundreds of jobs.
        enforce_alias_anchor_ratio: false,
    };
    // As in YAML 1.2, `no` and `on` are text.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false, budget: budget };
    serde_saphyr::from_str_with_options(text.trim_start_matches('\u{feff}'), options).map_err(|error| {
        anyhow!("not valid YAML: {}", error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
    })
}

impl Tool for YamlTool {
    const NAME: &'static str = "yaml_tool";
    type Output = Output;

    async fn run(self, call: &Call) -> Result<Output> {
        ensure!(self.input.len() <= MAX_BYTES, "the input is larger than {} MiB", MAX_BYTES >> 20);
        // Aliases make even a short text slow, so it always gets a thread.
        call.work(u64::MAX, move |_| Ok(Output { parsed: parse(&self.input)? })).await
    }
}
