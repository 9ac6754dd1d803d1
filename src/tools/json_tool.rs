use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Call, Tool};

/// Parses, queries or formats JSON text.
#[derive(Deserialize, JsonSchema)]
pub struct JsonTool {
    input: String,
    operation: Operation,
    /// A path such as `users[0].name`.
    query: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Operation {
    Parse,
    Query,
    Format,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Output {
    r#type: &'static str,
    parsed: Option<Value>,
    value: Option<Value>,
    formatted: Option<String>,
    /// Of a list, an object or the formatted text.
    length: Option<usize>,
    query: Option<String>,
}

fn describe(value: &Value) -> Output {
    let (r#type, length) = match value {
        Value::Null => ("null", None),
        Value::Bool(_) => ("boolean", None),
        Value::Number(_) => ("number", None),
        Value::String(_) => ("string", None),
        Value::Array(items) => ("array", Some(items.len())),
        Value::Object(fields) => ("object", Some(fields.len())),
    };
    Output { r#type, length, ..Output::default() }
}

impl Tool for JsonTool {
    const NAME: &'static str = "json_tool";
    type Output = Output;

    async fn run(self, _: &Call) -> Result<Output> {
        let json: Value =
            serde_json::from_str(self.input.trim_start_matches('\u{feff}')).context("input is not JSON")?;
        let about = describe(&json);
        Ok(match self.operation {
            Operation::Parse => Output { parsed: Some(json), ..about },
            Operation::Format => {
                let formatted = serde_json::to_string_pretty(&json)?;
                Output { length: Some(formatted.chars().count()), formatted: Some(formatted), ..about }
            }
            Operation::Query => {
                let query = self.query.context("this operation needs query")?;
                let mut steps =
                    query.trim_start_matches('$').split(['.', '[', ']']).filter(|step| !step.is_empty());
                let found = steps.try_fold(&json, |at, step| {
                    at.get(step.trim_matches(['"', '\''])).or_else(|| at.get(step.parse::<usize>().ok()?))
                });
                let found = found.with_context(|| format!("{query} is not found in the input"))?;
                Output { value: Some(found.clone()), query: Some(query), ..describe(found) }
            }
        })
    }
}
