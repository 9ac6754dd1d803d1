//! `Orkeon:Dlp`: what becomes of personal data.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::values::section;

section! {
    Dlp {
        enabled: bool,
        /// For each channel that `Channels` leaves out.
        default_action: DlpAction = DlpAction::Mask,
        channels: DlpChannels,
        detectors: DlpDetectors,
        /// Your own regular expressions, by name.
        patterns: IndexMap<String, String>,
        /// Values that are not personal, such as a support address.
        allowed_values: Vec<String>,
    }
    DlpChannels {
        /// What a tool gives to a model or a script.
        tool_output: Option<DlpAction>,
        /// What one agent hands to another.
        delegation: Option<DlpAction>,
        /// Logs, traces, recordings, exports and the audit trail.
        logs: Option<DlpAction>,
        /// Memory, scripts' storage, saved sessions, and runs' inputs and results.
        memory: Option<DlpAction>,
        /// Requests to web sites, MCP servers and models, and models' answers.
        external_output: Option<DlpAction>,
    }
    DlpDetectors {
        email: bool = true,
        phone: bool = true,
        card: bool = true,
        iban: bool = true,
        national_id: bool = true,
    }
}

/// From the most lenient to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
pub enum DlpAction {
    Allow,
    Mask,
    Block,
}
