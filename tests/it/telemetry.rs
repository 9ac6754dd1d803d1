//! Traces and metrics, as a collector on loopback decodes them, and the settings of the event stages.

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::{metric, number_data_point};
use opentelemetry_proto::tonic::trace::v1::{Span, span::SpanKind, status::StatusCode};
use prost::Message;

use crate::support::*;

const AGENT: &str =
    r#"const agent = (name, body) => agentBuilder().name(name).role("r").goal("g").body(body);"#;

struct Collector(Server);

impl Collector {
    fn new() -> Self {
        Self(Server::new([Reply::of(200, "application/x-protobuf", "")]))
    }

    fn watching(&self, project: Project) -> Project {
        project.env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.0.url).env("ORKEON_Telemetry__FlushTimeout", "60s")
    }

    fn decoded<T: Message + Default>(&self, path: &str) -> Vec<T> {
        let posts = self.0.seen().into_iter().filter(|seen| seen.line == format!("POST {path}"));
        posts.map(|seen| T::decode(seen.bytes.as_slice()).unwrap()).collect()
    }

    fn spans(&self) -> Vec<Span> {
        let requests = self.decoded::<ExportTraceServiceRequest>("/v1/traces");
        let resources = requests.into_iter().flat_map(|request| request.resource_spans);
        resources.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans).collect()
    }

    #[track_caller]
    fn span(&self, name: &str) -> Span {
        let found = self.spans().into_iter().find(|span| span.name == name);
        found.unwrap_or_else(|| panic!("no {name} in {:?}", self.paths()))
    }

    /// Each span with those above it, as `a > b`, sorted.
    fn paths(&self) -> Vec<String> {
        let spans = self.spans();
        let parent = |child: &&Span| {
            spans.iter().find(|span| span.span_id == child.parent_span_id && span.trace_id == child.trace_id)
        };
        let path = |span| {
            let names = std::iter::successors(Some(span), parent).map(|span| span.name.clone());
            names.reduce(|below, above| format!("{above} > {below}")).unwrap()
        };
        let mut paths: Vec<_> = spans.iter().map(path).collect();
        paths.sort();
        paths
    }

    /// The sum of a metric's series that have a tag.
    fn sum(&self, name: &str, (key, value): (&str, &str)) -> f64 {
        let last = self.decoded::<ExportMetricsServiceRequest>("/v1/metrics").pop().unwrap();
        let metrics = &last.resource_metrics[0].scope_metrics[0].metrics;
        let points: Vec<_> = match metrics.iter().find(|metric| metric.name == name).unwrap().data.clone() {
            Some(metric::Data::Histogram(all)) => {
                all.data_points.into_iter().map(|point| (point.sum(), point.attributes)).collect()
            }
            Some(metric::Data::Sum(all)) => {
                let number = |value| match value {
                    number_data_point::Value::AsInt(count) => count as f64,
                    number_data_point::Value::AsDouble(amount) => amount,
                };
                all.data_points
                    .into_iter()
                    .map(|point| (number(point.value.unwrap()), point.attributes))
                    .collect()
            }
            other => panic!("{name} is {other:?}"),
        };
        points.iter().filter(|(_, tags)| object(tags)[key] == value).map(|(sum, _)| sum).sum()
    }

    fn got(&self, text: &str) -> bool {
        self.0.seen().iter().any(|seen| String::from_utf8_lossy(&seen.bytes).contains(text))
    }
}

fn plain(value: &Option<any_value::Value>) -> Value {
    match value.as_ref().unwrap() {
        any_value::Value::StringValue(text) => json!(text),
        any_value::Value::IntValue(number) => json!(number),
        any_value::Value::DoubleValue(number) => json!(number),
        any_value::Value::ArrayValue(list) => list.values.iter().map(|item| plain(&item.value)).collect(),
        other => panic!("unexpected {other:?}"),
    }
}

fn object(pairs: &[KeyValue]) -> Value {
    pairs.iter().map(|pair| (pair.key.as_str(), plain(&pair.value.as_ref().unwrap().value))).collect()
}

#[track_caller]
fn has(span: &Span, expected: Value) {
    let found = object(&span.attributes);
    assert_eq!(found.as_object().unwrap().len(), span.attributes.len(), "a key is there twice");
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&found[key], value, "{key} of {found}");
    }
}

fn daily_log(project: &Project) -> String {
    let days = project.database().with_file_name("logs").read_dir().unwrap();
    days.map(|day| std::fs::read_to_string(day.unwrap().path()).unwrap()).collect()
}

/// Runs a crew whose model reads a file. Each piece of content has `PRIVATE` in it.
fn run_reader(collector: &Collector, settings: Value) {
    let mut named = delta(json!({ "content": "PRIVATE answer" }));
    named["id"] = json!("reply-7");
    named["model"] = json!("mock-0613");
    let reads = [("file_read", json!({ "path": "PRIVATE.txt" })), ("grep", json!({ "pattern": "PRIVATE(" }))];
    let model = Server::new([calls(&reads), finished(vec![named])]);
    let project = collector.watching(Project::with_model(&model));
    project.settings(settings).write("PRIVATE.txt", "PRIVATE result").crew(
        "file",
        &format!(
            r#"{AGENT}
            const reader = agent("reader", (_, ctx) => ctx.llm.act("PRIVATE prompt"));
            reader.tools(["file_read", "grep"]);
            export const crew = crewBuilder().name("library").withAgent(reader.build()).build();"#
        ),
    );
    assert_eq!(project.ork(&["run", "file"]).ok().err.matches("elemetry").count(), 0);
}

#[test]
fn a_run_is_one_trace_with_the_conventional_names() {
    let collector = Collector::new();
    let prices = json!({ "mock": { "Input": 1e5, "Output": 2e5 } });
    run_reader(&collector, json!({ "Llm": { "Temperature": 0.5, "MaxTokens": 99, "Prices": prices } }));
    let below = ["", " > chat mock", " > chat mock", " > execute_tool file_read", " > execute_tool grep"];
    assert_eq!(collector.paths()[1..], below.map(|name| format!("crew.run > invoke_agent reader{name}")));
    has(
        &collector.span("crew.run"),
        json!({ "orkeon.crew.name": "library", "orkeon.crew.process": "sequential" }),
    );
    let agent = collector.span("invoke_agent reader");
    has(&agent, json!({ "gen_ai.agent.name": "reader", "gen_ai.request.model": "mock", "error.type": null }));
    assert!(object(&agent.attributes)["gen_ai.agent.id"].is_string());
    let chat = collector.spans().into_iter().rfind(|span| span.name == "chat mock").unwrap();
    assert_eq!(chat.kind(), SpanKind::Client);
    assert!(agent.start_time_unix_nano < chat.start_time_unix_nano);
    assert!(chat.end_time_unix_nano < agent.end_time_unix_nano);
    has(
        &chat,
        json!({
            "gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai-compatible",
            "gen_ai.request.temperature": 0.5, "gen_ai.request.max_tokens": 99,
            "gen_ai.response.id": "reply-7", "gen_ai.response.model": "mock-0613",
            "gen_ai.response.finish_reasons": ["stop"], "orkeon.llm.method": "act",
            "gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 5,
        }),
    );
    let read = collector.span("execute_tool file_read");
    has(&read, json!({ "gen_ai.tool.call.id": "call_0", "gen_ai.agent.name": "reader", "error.type": null }));
    has(
        &collector.span("execute_tool grep"),
        json!({ "gen_ai.tool.call.id": "call_1", "error.type": "Error" }),
    );
    let model = ("gen_ai.request.model", "mock");
    assert_eq!(collector.sum("gen_ai.client.token.usage", ("gen_ai.token.type", "input")), 20.0);
    assert_eq!(collector.sum("gen_ai.client.token.usage", ("gen_ai.token.type", "output")), 10.0);
    assert!(collector.sum("gen_ai.client.operation.duration", model) > 0.0);
    assert_eq!(collector.sum("orkeon.llm.calls", model), 2.0);
    assert_eq!(collector.sum("orkeon.llm.cost", model), 4.0);
    assert_eq!(collector.sum("orkeon.tool.executions", ("gen_ai.tool.name", "grep")), 1.0);
    assert_eq!(collector.sum("orkeon.crew.executions", ("orkeon.crew.name", "library")), 1.0);
    assert!(!collector.got("PRIVATE"));
}

#[test]
fn content_is_exported_when_asked_for() {
    let collector = Collector::new();
    run_reader(&collector, json!({ "Telemetry": { "CaptureContent": true } }));
    for part in ["PRIVATE prompt", "PRIVATE answer", "PRIVATE.txt", "PRIVATE result"] {
        assert!(collector.got(part), "{part}");
    }
    let sent = object(&collector.span("chat mock").attributes)["gen_ai.input.messages"].clone();
    let sent: Vec<Value> = serde_json::from_str(sent.as_str().unwrap()).unwrap();
    assert_eq!(sent.last().unwrap()["parts"], json!([{ "type": "text", "content": "PRIVATE prompt" }]));
}

#[test]
fn concurrent_agents_keep_their_own_children_and_outcomes() {
    let collector = Collector::new();
    let project = collector.watching(Project::new());
    let source = r#"
        const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
        const crew = crewBuilder().withAgents([
          agent("a", async (_, ctx) => {
            await ctx.receive();
            await tools.listMounts({});
            ctx.send("b", 1);
          }),
          agent("b", async (_, ctx) => {
            ctx.send("a", 1);
            await ctx.receive();
            await ctx.llm.complete("x");
          }),
          agent("thrower", () => { throw new RangeError("PRIVATE"); }),
          agent("late", () => sleep(1e9)),
          agent("left", () => sleep(1e9)),
        ].map((each) => each.build())).build();
        crew.runAgent("left").catch(() => {});
        const late = crew.runAgent("late", null, { timeout: 1 });
        await Promise.allSettled([late, ...["a", "b", "thrower"].map((name) => crew.runAgent(name))]);"#;
    project.crew("many", &format!("{AGENT}{source}")).ork(&["run", "many", "--llm-mock"]).ok();
    let below = ["a", "a > execute_tool list_mounts", "b", "b > chat echo", "late", "left", "thrower"];
    assert_eq!(collector.paths()[1..], below.map(|name| format!("crew.run > invoke_agent {name}")));
    for (name, error) in [("thrower", "RangeError"), ("late", "TimeoutError"), ("left", "cancelled")] {
        let span = collector.span(&format!("invoke_agent {name}"));
        has(&span, json!({ "error.type": error }));
        assert_eq!(span.status.unwrap().code(), StatusCode::Error);
    }
    has(&collector.span("chat echo"), json!({ "orkeon.llm.method": "complete" }));
    assert!(!collector.got("PRIVATE"));
}

#[test]
fn a_failed_task_is_exported_with_its_model_error() {
    let collector = Collector::new();
    let model = Server::new([Reply::json(401, json!({ "error": "no" }))]);
    let project = collector.watching(Project::with_model(&model));
    let source = r#"const writer = agentBuilder().name("writer").role("r").goal("g").build();
        const task = taskBuilder().description("d").build();
        globalThis.crew = crewBuilder().withAgent(writer).withTask(task).process("parallel").build();"#;
    project.crew("tasks", source).ork(&["run", "tasks"]).exits(2);
    has(&collector.span("chat mock"), json!({ "error.type": "auth" }));
    has(&collector.span("crew.run"), json!({ "error.type": "Error", "orkeon.crew.process": "parallel" }));
    assert!(object(&collector.span("invoke_agent writer").attributes)["orkeon.task.id"].is_string());
}

#[test]
fn a_request_to_the_assistant_joins_the_trace_that_started_ork() {
    let collector = Collector::new();
    let model = Server::new([text("hello")]);
    let parent = format!("00-{}-{}-01", "07".repeat(16), "09".repeat(8));
    collector.watching(Project::with_model(&model)).env("TRACEPARENT", &parent).print("hi").prints("hello");
    assert!(collector.spans().iter().all(|span| span.trace_id == [7; 16]));
    let roots = collector.spans().into_iter().filter(|span| span.parent_span_id == [9; 8]);
    assert_eq!(roots.map(|span| span.name).collect::<Vec<_>>(), ["command /assistant"]);
    let is_chat = |path: &String| path.starts_with("command /assistant > ") && path.ends_with("chat mock");
    assert!(collector.paths().iter().any(is_chat), "{:?}", collector.paths());
}

#[test]
fn headers_reach_the_collector_and_no_child() {
    let collector = Collector::new();
    let project = Project::new().env("OTEL_EXPORTER_OTLP_HEADERS", "x-team=open%20sesame");
    project.settings(json!({
        "Telemetry": { "OtlpEndpoint": format!("{}/otel/", collector.0.url), "FlushTimeout": "60s" },
        "Orkeon": { "Tools": { "Shell": {
            "Confinement": { "Mode": "None" },
            "Environment": { "Propagate": ["OTEL_EXPORTER_OTLP_HEADERS"] },
        } } },
    }));
    let ran = project.tool(&["--allow", "shell_command"], "shell_command", json!({ "command": "env" }));
    ran.ok().says("PATH=").says("looks like a secret").hides("sesame");
    let mut lines: Vec<_> = collector.0.seen().into_iter().map(|seen| seen.line).collect();
    lines.sort();
    lines.dedup();
    assert_eq!(lines, ["POST /otel/v1/metrics", "POST /otel/v1/traces"]);
    assert_eq!(collector.0.last().headers["x-team"], "open sesame");
}

#[test]
fn variables_turn_signals_off() {
    for (name, value, paths) in [
        ("OTEL_SDK_DISABLED", "true", vec![]),
        ("ORKEON_Telemetry__Enabled", "false", vec![]),
        ("OTEL_METRICS_EXPORTER", "none", vec!["POST /v1/traces"]),
        ("OTEL_TRACES_SAMPLER", "always_off", vec!["POST /v1/metrics"]),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "no address", vec!["POST /v1/metrics"]),
    ] {
        let collector = Collector::new();
        let ran = collector.watching(Project::new()).env(name, value).crew("one", "1").ork(&["run", "one"]);
        assert_eq!(ran.ok().err.contains("must start with http"), value == "no address", "{ran}");
        assert_eq!(collector.0.seen().iter().map(|seen| &seen.line).collect::<Vec<_>>(), paths, "{name}");
    }
}

#[test]
fn a_batch_that_a_busy_collector_refuses_is_sent_again() {
    let collector =
        Collector(Server::new([503, 200].map(|status| Reply::of(status, "application/x-protobuf", ""))));
    let project = collector.watching(Project::new()).env("OTEL_METRICS_EXPORTER", "none");
    project.crew("one", "1").ork(&["run", "one"]).ok();
    assert_eq!(collector.paths(), ["crew.run", "crew.run"]);
}

#[test]
fn a_collector_that_never_answers_does_not_hold_the_exit() {
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let project = Project::new()
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://{}", mute.local_addr().unwrap()))
        .env("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000");
    let ran = project.crew("one", "1").ork(&["run", "one"]);
    assert_eq!(ran.prints(r#"{"result":1}"#).ok().err, "");
    contains(daily_log(&project), "did not reach the collector");
}

#[test]
fn the_console_gets_json_and_the_daily_log_stays_as_it_is() {
    let run = |on: &str| {
        let project = Project::new().env("ORKEON_Telemetry__FlushTimeout", "60s");
        let project = project.env("ORKEON_Telemetry__ExportToConsole", on);
        let source = r#"const warner = agent("a", (_, ctx) => ctx.log.warn("mind")).build();
            globalThis.crew = crewBuilder().withAgent(warner).build();"#;
        let ran = project.crew("one", &format!("{AGENT}{source}")).ork(&["run", "one"]);
        let lines: Vec<Value> = ran.ok().err.lines().flat_map(serde_json::from_str).collect();
        (lines, daily_log(&project).split_once(' ').unwrap().1.to_owned())
    };
    let (lines, log) = run("true");
    assert!(lines.iter().any(|line| line["span"] == "invoke_agent a"), "{lines:?}");
    assert!(lines.iter().any(|line| line["metric"] == "orkeon.crew.executions" && line["sum"] == 1));
    assert_eq!(run("false"), (vec![], log));
}

fn run_body(project: &Project, declared: &str, body: &str) -> Ran {
    let agent = format!("agent(\"a\", async (_, {{ events }}) => {{ {body} }}).build()");
    let source = format!("{AGENT} crewBuilder().withAgent({agent}){declared}.build().runAgent(\"a\")");
    project.crew("events", &source).ork(&["run", "events"])
}

#[test]
fn events_are_logged_and_traced_without_their_payload() {
    let collector = Collector::new();
    let project = collector.watching(Project::new()).env("ORKEON_Orkeon__Events__Log", "true");
    let body = r#"const jobs = events.queue("jobs");
        for (const id of ["j1", "j1"]) jobs.push("PRIVATE", { id });
        await jobs.pop();
        await events.topic("news").publish("PRIVATE");"#;
    run_body(&project, r#".links({ send: ["jobs"], receive: ["*"] })"#, body)
        .exits(2)
        .says("may not send on news");
    let below = ["pop jobs", "publish news", "push jobs", "push jobs"];
    assert_eq!(collector.paths()[2..], below.map(|name| format!("crew.run > invoke_agent a > {name}")));
    has(&collector.span("publish news"), json!({ "error.type": "EventLinkError" }));
    assert_eq!(collector.sum("orkeon.events.messages", ("orkeon.event.outcome", "duplicate")), 1.0);
    contains(daily_log(&project), r#"operation="push" name="jobs" outcome="duplicate" id="j1""#);
    assert!(!collector.got("PRIVATE") && !daily_log(&project).contains("PRIVATE"));
}

#[test]
fn settings_close_the_link_policy_and_bound_the_ids() {
    let project = Project::new();
    project.settings(json!({ "Orkeon": { "Events": { "LinkPolicy": "closed", "IdempotencyCapacity": 2 } } }));
    let body = r#"return [..."abacab"].map((id) => events.queue("jobs").push(0, { id }));"#;
    run_body(&project, "", body).exits(2).says("Orkeon:Events:LinkPolicy is Closed");
    let ran = run_body(&project, r#".links({ send: ["jobs"] })"#, body);
    assert_eq!(ran.json()["result"], json!([true, true, false, true, true, true]));
}
