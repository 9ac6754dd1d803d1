//! `Telemetry:ExportToConsole`: a line of JSON on stderr for each span and each metric's series.

use std::io::Write;
use std::time::Duration;

use opentelemetry::trace::{SpanId, Status};
use opentelemetry::{Array, KeyValue};
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::Temporality;
use opentelemetry_sdk::metrics::data::{AggregatedMetrics, MetricData, ResourceMetrics};
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use opentelemetry_sdk::trace::{SpanData, SpanExporter};
use serde_json::{Value, json};

#[derive(Debug)]
pub struct Console;

fn print(line: &Value) {
    // JSON leaves the C1 controls as they are, and some terminals obey them.
    let text: String = line.to_string().replace(char::is_control, "\u{fffd}");
    drop(std::io::stderr().write_all((text + "\n").as_bytes()));
}

fn object<'a>(attributes: impl Iterator<Item = &'a KeyValue>) -> Value {
    let plain = |value: &opentelemetry::Value| match value {
        opentelemetry::Value::I64(number) => json!(number),
        opentelemetry::Value::F64(number) => json!(number),
        opentelemetry::Value::Array(Array::String(texts)) => texts.iter().map(|text| text.as_str()).collect(),
        other => json!(other.as_str()),
    };
    attributes.map(|pair| (pair.key.as_str(), plain(&pair.value))).collect()
}

impl SpanExporter for Console {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        for span in batch {
            let parent = Some(span.parent_span_id).filter(|id| *id != SpanId::INVALID);
            let lasted = span.end_time.duration_since(span.start_time).unwrap_or_default();
            print(&json!({
                "span": span.name,
                "traceId": span.span_context.trace_id().to_string(),
                "spanId": span.span_context.span_id().to_string(),
                "parentId": parent.map(|id| id.to_string()),
                "start": jiff::Timestamp::try_from(span.start_time).ok(),
                "seconds": lasted.as_secs_f64(),
                "ok": !matches!(span.status, Status::Error { .. }),
                "attributes": object(span.attributes.iter()),
            }));
        }
        Ok(())
    }
}

fn print_series<T: Copy + serde::Serialize>(name: &str, data: &MetricData<T>) {
    match data {
        MetricData::Sum(sum) => sum.data_points().for_each(|point| {
            print(&json!({ "metric": name, "sum": point.value(), "attributes": object(point.attributes()) }));
        }),
        MetricData::Histogram(histogram) => histogram.data_points().for_each(|point| {
            let attributes = object(point.attributes());
            print(&json!({
                "metric": name, "count": point.count(), "sum": point.sum(), "attributes": attributes,
            }));
        }),
        _ => {}
    }
}

impl PushMetricExporter for Console {
    async fn export(&self, metrics: &ResourceMetrics) -> OTelSdkResult {
        for metric in metrics.scope_metrics().flat_map(|scope| scope.metrics()) {
            match metric.data() {
                AggregatedMetrics::F64(data) => print_series(metric.name(), data),
                AggregatedMetrics::U64(data) => print_series(metric.name(), data),
                AggregatedMetrics::I64(data) => print_series(metric.name(), data),
            }
        }
        Ok(())
    }

    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }

    fn shutdown_with_timeout(&self, _: Duration) -> OTelSdkResult {
        Ok(())
    }

    /// So that an idle session prints nothing.
    fn temporality(&self) -> Temporality {
        Temporality::Delta
    }
}
