//! Traces and metrics, named by OpenTelemetry's GenAI conventions. Until [`start`] finds somewhere
//! to export to, nothing is built and every [`Span`] is empty.

mod console;
mod export;
mod metrics;
mod span;
mod work;

use std::sync::OnceLock;
use std::time::Duration;

use opentelemetry::metrics::MeterProvider;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tokio_util::task::TaskTracker;
use tracing_subscriber::Layer;

use crate::logs;
use crate::settings::{Settings, variable};
pub use span::{Span, cut};
pub use work::*;

static ACTIVE: OnceLock<Active> = OnceLock::new();

struct Active {
    exports: export::Exports,
    instruments: metrics::Instruments,
    captures_content: bool,
    /// The span of the program that started ork, if it gave one.
    outside: opentelemetry::Context,
    /// The tasks that end a span when its caller ends.
    watchers: TaskTracker,
}

pub fn is_on() -> bool {
    ACTIVE.get().is_some()
}

fn is_true(name: &str) -> bool {
    variable(name).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
}

/// Returns the layer that exports `tracing`'s spans. A wrong variable only adds a warning.
pub fn start(settings: &mut Settings) -> Option<logs::Exporter> {
    let section = &settings.root.telemetry;
    if !section.enabled || is_true("OTEL_SDK_DISABLED") {
        return None;
    }
    let captures_content =
        section.capture_content || is_true("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
    let exports = export::Exports::open(section, captures_content, &mut settings.warnings)?;
    let layer = tracing_opentelemetry::layer()
        .with_tracer(exports.traces.tracer("Orkeon.Scripting"))
        .with_location(false)
        .with_threads(false)
        .with_target(false)
        .with_tracked_inactivity(false);
    let carrier: std::collections::HashMap<_, _> = ["traceparent", "tracestate"]
        .into_iter()
        .filter_map(|name| Some((name.to_owned(), variable(&name.to_uppercase())?)))
        .collect();
    let active = Active {
        instruments: metrics::Instruments::new(&exports.metrics.meter("Orkeon")),
        exports,
        captures_content,
        outside: TraceContextPropagator::new().extract(&carrier),
        watchers: TaskTracker::new(),
    };
    ACTIVE.set(active).ok().map(|()| layer.boxed())
}

/// Sends what is left, once the host has stopped.
pub async fn finish() {
    let Some(active) = ACTIVE.get() else { return };
    active.watchers.close();
    drop(tokio::time::timeout(Duration::from_millis(50), active.watchers.wait()).await);
    // Calls that were cancelled a moment ago end their spans when they are next polled.
    tokio::task::yield_now().await;
    if let Err(error) = active.exports.flush().await {
        tracing::info!("the last telemetry did not reach the collector: {error:#}");
    }
}
