//! The settings of traces and metrics, and of the stages that crews' events pass.

use std::process::Command;

use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{HttpUrl, Timeout, section};

/// They hold a collector's key.
pub const COLLECTOR_HEADERS: [&str; 4] = [
    "OTEL_EXPORTER_OTLP_HEADERS",
    "OTEL_EXPORTER_OTLP_TRACES_HEADERS",
    "OTEL_EXPORTER_OTLP_METRICS_HEADERS",
    "OTEL_EXPORTER_OTLP_LOGS_HEADERS",
];

impl super::Settings {
    /// For a program that is given ork's own environment.
    pub fn without_secrets<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        self.secret_variables().into_iter().fold(command, Command::env_remove)
    }
}

section! {
    Telemetry {
        /// False exports nothing, whatever the `OTEL_` variables say.
        enabled: bool = true,
        /// A collector that takes OTLP over HTTP, such as `http://localhost:4318`.
        otlp_endpoint: Option<HttpUrl>,
        /// Writes spans and metrics to stderr, as lines of JSON.
        export_to_console: bool,
        service_name: Option<String>,
        /// Adds prompts, answers, tools' arguments and results, and error messages to spans.
        capture_content: bool,
        /// How long an exit waits for the collector. Default: 0.3 s on loopback, else 1 s.
        flush_timeout: Option<Timeout>,
    }
    Events {
        /// Writes a line to the daily log for each message on a topic or queue.
        log: bool,
        link_policy: LinkPolicy = LinkPolicy::Open,
        /// How many message ids a queue remembers.
        idempotency_capacity: usize = 10_000,
    }
}

/// What a crew that declares no links may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum LinkPolicy {
    Open,
    Closed,
}
