//! Where spans and metrics go. Each exporter has a thread and a bounded queue, so the host never waits.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use opentelemetry::KeyValue;
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{MetricExporter, Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider};
use tokio::task::spawn_blocking;
use url::Url;

use super::console::Console;
use crate::net;
use crate::settings::{HttpUrl, Telemetry, variable};

/// A script can call tools faster than the SDK's queue of 2,048 spans is emptied.
const QUEUED_SPANS: usize = 32_768;

static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// The exporter sends a batch again when the collector is busy or out of reach, as OTLP asks. That must
/// not keep every exit waiting for one that is down, so then it is told of a failure that is final.
#[derive(Debug)]
struct Client(reqwest::blocking::Client);

#[async_trait::async_trait]
impl HttpClient for Client {
    async fn send_bytes(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, HttpError> {
        match self.0.send_bytes(request).await {
            Err(error) if IS_EXITING.load(Relaxed) => {
                Ok(http::Response::builder().status(http::StatusCode::GONE).body(error.to_string().into())?)
            }
            outcome => outcome,
        }
    }
}

pub struct Exports {
    pub traces: SdkTracerProvider,
    pub metrics: SdkMeterProvider,
    flush_timeout: Duration,
}

/// Where one signal goes: `TRACES` or `METRICS`.
struct Route {
    signal: &'static str,
    collector: Option<Url>,
    console: bool,
}

/// The signal's own variable, else the one for all signals.
fn otlp_variable(signal: &str, key: &str) -> Option<(String, String)> {
    [format!("OTEL_EXPORTER_OTLP_{signal}_{key}"), format!("OTEL_EXPORTER_OTLP_{key}")]
        .into_iter()
        .find_map(|name| variable(&name).map(|value| (name, value.trim().to_owned())))
}

fn collector(signal: &str, section: &Telemetry, is_asked_for: bool) -> Result<Option<Url>> {
    let mut base = match (otlp_variable(signal, "ENDPOINT"), &section.otlp_endpoint) {
        (Some((name, value)), _) => {
            let url = Url::parse(&value).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            let url = url.with_context(|| format!("{name} must start with http:// or https://"))?;
            if name.contains(signal) {
                return Ok(Some(url));
            }
            url
        }
        (None, Some(url)) => url.0.clone(),
        (None, None) if is_asked_for => Url::parse("http://localhost:4318")?,
        (None, None) => return Ok(None),
    };
    // Vendors' pages often give the address of traces.
    let path = base.path().trim_end_matches('/').trim_end_matches("/v1/traces").to_owned();
    base.set_path(&path);
    Ok(Some(HttpUrl(base).with(&format!("/v1/{}", signal.to_lowercase())).parse()?))
}

impl Route {
    fn read(signal: &'static str, section: &Telemetry, warn: &mut impl FnMut(String)) -> Self {
        let listed = variable(&format!("OTEL_{signal}_EXPORTER"));
        let lists = |name: &str| {
            listed.as_ref().map(|list| list.split(',').any(|each| each.trim().eq_ignore_ascii_case(name)))
        };
        let collector = match lists("otlp") {
            Some(false) => None,
            asked => collector(signal, section, asked.is_some()).unwrap_or_else(|error| {
                warn(format!("{error}, so nothing is sent there"));
                None
            }),
        };
        if let Some((name, protocol)) = otlp_variable(signal, "PROTOCOL")
            && collector.is_some()
            && !protocol.eq_ignore_ascii_case("http/protobuf")
        {
            warn(format!(
                "{name} is {protocol:?}, but ork sends http/protobuf; give it the collector's HTTP port, \
                 usually 4318"
            ));
        }
        Self { signal, collector, console: lists("console").unwrap_or(section.export_to_console) }
    }

    fn configure<B: WithExportConfig + WithHttpConfig>(&self, builder: B, url: &Url) -> Result<B> {
        let timeout = otlp_variable(self.signal, "TIMEOUT").and_then(|(_, millis)| millis.parse().ok());
        let client = reqwest::blocking::ClientBuilder::from(net::client_for(url))
            .timeout(Duration::from_millis(timeout.filter(|millis| *millis > 0).unwrap_or(10_000)));
        // A blocking client cannot be built on a runtime's thread.
        let client =
            std::thread::spawn(|| client.build()).join().map_err(|_| anyhow!("no HTTP client"))??;
        Ok(builder
            .with_endpoint(url.as_str())
            .with_protocol(Protocol::HttpBinary)
            .with_http_client(Client(client)))
    }
}

fn resource(section: &Telemetry) -> Resource {
    let is_named = variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|pairs| pairs.contains("service.name="));
    let name = section.service_name.clone().unwrap_or_else(|| "ork".into());
    Resource::builder()
        .with_attributes((!is_named).then(|| KeyValue::new("service.name", name)))
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        // Each process counts from zero, so a backend must be able to tell their series apart.
        .with_attribute(KeyValue::new("service.instance.id", format!("{:032x}", fastrand::u128(..))))
        .build()
}

fn batched(
    exporter: impl opentelemetry_sdk::trace::SpanExporter + 'static,
    large: bool,
) -> BatchSpanProcessor {
    let mut config = BatchConfigBuilder::default();
    if !large && variable("OTEL_BSP_MAX_QUEUE_SIZE").is_none() {
        config = config.with_max_queue_size(QUEUED_SPANS);
    }
    BatchSpanProcessor::builder(exporter).with_batch_config(config.build()).build()
}

impl Exports {
    /// `None` when nothing says where to export to.
    pub fn open(section: &Telemetry, large_spans: bool, warnings: &mut Vec<String>) -> Option<Self> {
        let mut warn = |warning: String| {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        };
        let routes = ["TRACES", "METRICS"].map(|signal| Route::read(signal, section, &mut warn));
        if routes.iter().all(|route| route.collector.is_none() && !route.console) {
            return None;
        }
        Self::build(&routes, section, large_spans)
            .map_err(|error| warn(format!("telemetry is off: {error:#}")))
            .ok()
    }

    fn build(routes: &[Route; 2], section: &Telemetry, large_spans: bool) -> Result<Self> {
        let [of_traces, of_metrics] = routes;
        let resource = resource(section);
        let mut traces = SdkTracerProvider::builder().with_resource(resource.clone());
        let mut metrics = SdkMeterProvider::builder().with_resource(resource);
        // The console comes first, so that a mute collector cannot use up its time to flush.
        if of_traces.console {
            traces = traces.with_span_processor(batched(Console, large_spans));
        }
        if of_metrics.console {
            metrics = metrics.with_periodic_exporter(Console);
        }
        if let Some(url) = &of_traces.collector {
            let exporter = of_traces.configure(SpanExporter::builder().with_http(), url)?.build()?;
            traces = traces.with_span_processor(batched(exporter, large_spans));
        }
        if let Some(url) = &of_metrics.collector {
            let exporter = of_metrics.configure(MetricExporter::builder().with_http(), url)?.build()?;
            metrics = metrics.with_periodic_exporter(exporter);
        }
        let is_near = routes.iter().flat_map(|route| &route.collector).all(net::is_loopback);
        let usual = Duration::from_millis(if is_near { 300 } else { 1000 });
        let flush_timeout = section.flush_timeout.as_ref().map_or(usual, |timeout| timeout.0);
        Ok(Self { traces: traces.build(), metrics: metrics.build(), flush_timeout })
    }

    pub async fn flush(&'static self) -> Result<()> {
        IS_EXITING.store(true, Relaxed);
        let traces = spawn_blocking(|| self.traces.shutdown_with_timeout(self.flush_timeout));
        let metrics = spawn_blocking(|| self.metrics.shutdown());
        let both = tokio::time::timeout(self.flush_timeout, async { tokio::try_join!(traces, metrics) });
        let (traces, metrics) = both.await.context("it did not answer within Telemetry:FlushTimeout")??;
        Ok(traces.and(metrics)?)
    }
}
