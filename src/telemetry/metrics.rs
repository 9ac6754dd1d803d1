//! The metrics. Each is taken from a span as it ends, whether or not that span is sampled.

use std::time::Duration;

use opentelemetry::metrics::{Counter, Histogram, Meter};
use opentelemetry::{KeyValue, Value};

use super::span::{Attributes, Operation};

pub struct Instruments {
    tokens: Histogram<u64>,
    duration: Histogram<f64>,
    cost: Counter<f64>,
    model_calls: Counter<u64>,
    tool_executions: Counter<u64>,
    crew_executions: Counter<u64>,
    events: Counter<u64>,
}

impl Instruments {
    pub fn new(meter: &Meter) -> Self {
        // The buckets that the conventions advise.
        let token_bounds = (0..14).map(|power| 4f64.powi(power)).collect();
        let second_bounds = (0..14).map(|power| 2f64.powi(power) / 100.0).collect();
        let tokens = meter.u64_histogram("gen_ai.client.token.usage").with_unit("{token}");
        let duration = meter.f64_histogram("gen_ai.client.operation.duration").with_unit("s");
        Self {
            tokens: tokens.with_boundaries(token_bounds).build(),
            duration: duration.with_boundaries(second_bounds).build(),
            cost: meter.f64_counter("orkeon.llm.cost").with_unit("{USD}").build(),
            model_calls: meter.u64_counter("orkeon.llm.calls").build(),
            tool_executions: meter.u64_counter("orkeon.tool.executions").build(),
            crew_executions: meter.u64_counter("orkeon.crew.executions").build(),
            events: meter.u64_counter("orkeon.events.messages").build(),
        }
    }

    pub(super) fn record(&self, operation: Operation, attributes: &Attributes, lasted: Duration) {
        let tags = |keys: &[&'static str]| -> Vec<_> {
            let tag = |key: &&'static str| Some(KeyValue::new(*key, attributes.get(key)?.clone()));
            keys.iter().chain(&["error.type"]).filter_map(tag).collect()
        };
        match operation {
            Operation::Model => {
                let tags = tags(&["gen_ai.operation.name", "gen_ai.provider.name", "gen_ai.request.model"]);
                self.record_model_call(&tags, attributes, lasted);
            }
            Operation::Tool => self.tool_executions.add(1, &tags(&["gen_ai.tool.name"])),
            Operation::Crew => self.crew_executions.add(1, &tags(&["orkeon.crew.name"])),
            Operation::Send | Operation::Receive => {
                let keys = ["messaging.operation.name", "messaging.destination.name", "orkeon.event.outcome"];
                self.events.add(1, &tags(&keys));
            }
            Operation::Command | Operation::Agent => {}
        }
    }

    fn record_model_call(&self, tags: &[KeyValue], attributes: &Attributes, lasted: Duration) {
        self.model_calls.add(1, tags);
        self.duration.record(lasted.as_secs_f64(), tags);
        for (kind, key) in [("input", "gen_ai.usage.input_tokens"), ("output", "gen_ai.usage.output_tokens")]
        {
            if let Some(Value::I64(count)) = attributes.get(key) {
                let tags = [tags, &[KeyValue::new("gen_ai.token.type", kind)]].concat();
                self.tokens.record(count.unsigned_abs(), &tags);
            }
        }
        if let Some(Value::F64(dollars)) = attributes.get("orkeon.llm.cost") {
            self.cost.add(*dollars, tags);
        }
    }
}
