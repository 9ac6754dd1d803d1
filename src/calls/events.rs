//! The host's part in the stages of topics and queues: their settings, schemas, log and spans.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::LazyLock;

use anyhow::Result;
use ork_runtime::Fault;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, answer, unknown};
use crate::schema::Validator;
use crate::settings::LinkPolicy;
use crate::telemetry;

const MAX_COMPILED: usize = 256;

/// By the schema's text.
static COMPILED: LazyLock<Mutex<HashMap<String, Validator>>> = LazyLock::new(Mutex::default);

/// What happened to a message. Its payload never comes with it.
#[derive(Deserialize)]
struct Report {
    crew: String,
    name: String,
    operation: String,
    outcome: String,
    id: Option<String>,
    schema: Option<String>,
}

pub fn serve(call: &Call, name: &str) -> Result<Value> {
    let settings = &call.host.settings.orkeon.events;
    match name {
        "policy" => Ok(json!({
            "isObserved": settings.log || telemetry::is_on(),
            "isClosed": settings.link_policy == LinkPolicy::Closed,
            "capacity": settings.idempotency_capacity,
        })),
        "check" => answer(misfit(call.get("schema")?, call.args.get("value"))?),
        "report" => {
            report(call, call.all()?);
            answer(())
        }
        _ => unknown(name),
    }
}

/// What is wrong with the value. With no value, only the schema is checked.
fn misfit(schema: String, value: Option<&Value>) -> Result<Option<String>> {
    let mut compiled = COMPILED.lock();
    if compiled.len() > MAX_COMPILED {
        compiled.clear();
    }
    let validator = match compiled.entry(schema) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(place) => {
            let validator = Validator::new(&serde_json::from_str(place.key())?)?;
            place.insert(validator)
        }
    };
    Ok(value.and_then(|value| validator.check(value).err()))
}

fn report(call: &Call, Report { crew, name, operation, outcome, id, schema }: Report) {
    if call.host.settings.orkeon.events.log {
        tracing::info!(caller = call.caller.name(), crew, operation, name, outcome, id, schema, "event");
    }
    let sends = matches!(operation.as_str(), "publish" | "push");
    let span = telemetry::event(&call.caller, &operation, &name, sends);
    span.text("orkeon.crew.name", crew.as_str())
        .text("orkeon.event.outcome", outcome.as_str())
        .text("orkeon.event.schema", schema.as_deref())
        .text("messaging.message.id", id.as_deref());
    let error = match outcome.as_str() {
        "unlinked" => Some("EventLinkError"),
        "invalid" => Some("EventSchemaError"),
        _ => None,
    };
    span.end(error.map(|error| Fault::new(error, outcome)).as_ref());
}
