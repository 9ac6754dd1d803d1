use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Call, Tool};

/// Of the input, and of the formatted text.
const MAX_BYTES: usize = 64 << 20;
/// A value takes some 100 bytes once it is parsed, however short it is.
const MAX_VALUES: usize = 4_000_000;
/// serde_json's own.
const MAX_DEPTH: usize = 127;

/// Parses, queries or formats JSON text.
#[derive(Deserialize, JsonSchema)]
pub struct JsonTool {
    input: String,
    operation: Operation,
    /// A path such as `users[0].name`, or `["a.b"]` for a key with a dot.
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

/// Strings, brackets, separators and what lies between them.
fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let ends_word = |byte: u8| b"{}[],:\"".contains(&byte) || byte.is_ascii_whitespace();
        let mut is_escaped = false;
        let ends_string = |byte| {
            !std::mem::replace(&mut is_escaped, false) && {
                is_escaped = byte == b'\\';
                byte == b'"'
            }
        };
        let length = match rest.bytes().next()? {
            b'"' => rest.bytes().skip(1).position(ends_string).map(|last| last + 2),
            first if ends_word(first) => Some(1),
            _ => rest.bytes().position(ends_word),
        };
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(rest.len()));
        Some(token)
    })
}

/// Refuses a text that would take too much memory as a [`Value`].
pub(super) fn check_size(text: &str) -> Result<()> {
    ensure!(text.len() <= MAX_BYTES, "the JSON is larger than {} MiB", MAX_BYTES >> 20);
    let mut depth = 0usize;
    let mut values = 0;
    for token in tokens(text) {
        match token {
            "{" | "[" => depth += 1,
            "}" | "]" => depth = depth.saturating_sub(1),
            _ => {}
        }
        values += usize::from(!matches!(token, "}" | "]" | "," | ":"));
        ensure!(depth <= MAX_DEPTH, "the JSON is nested more than {MAX_DEPTH} deep");
        ensure!(values <= MAX_VALUES, "the JSON has more than {MAX_VALUES} keys and values");
    }
    Ok(())
}

/// Only white space changes. A round trip through [`Value`] would round long numbers and drop repeated keys.
fn format(json: &str) -> Result<String> {
    let mut formatted = String::new();
    let mut depth = 0;
    let mut previous = "";
    for token in tokens(json) {
        let has_opened = matches!(previous, "{" | "[");
        let closes = matches!(token, "}" | "]");
        depth = depth + usize::from(has_opened) - usize::from(closes);
        if has_opened != closes || previous == "," {
            formatted.push('\n');
            formatted.extend(std::iter::repeat_n("  ", depth));
        }
        formatted.extend([if previous == ":" { " " } else { "" }, token]);
        ensure!(formatted.len() <= MAX_BYTES, "formatted, it would be larger than {} MiB", MAX_BYTES >> 20);
        previous = token;
    }
    Ok(formatted)
}

fn find<'a>(json: &'a mut Value, query: &str) -> Option<&'a mut Value> {
    static STEP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""([^"]*)"|'([^']*)'|([^.\[\]]+)"#).expect("the pattern is valid"));
    let query = query.strip_prefix('$').filter(|_| json.get(query).is_none()).unwrap_or(query);
    STEP.captures_iter(query).try_fold(json, |at, step| {
        let (_, [step]) = step.extract();
        if at.is_array() { at.get_mut(step.parse::<usize>().ok()?) } else { at.get_mut(step) }
    })
}

impl JsonTool {
    fn answer(self) -> Result<Output> {
        let text = self.input.trim_start_matches('\u{feff}');
        check_size(text)?;
        let mut json: Value = serde_json::from_str(text).context("input is not JSON")?;
        let about = describe(&json);
        Ok(match self.operation {
            Operation::Parse => Output { parsed: Some(json), ..about },
            Operation::Format => {
                let formatted = format(text)?;
                Output { length: Some(formatted.chars().count()), formatted: Some(formatted), ..about }
            }
            Operation::Query => {
                let query = self.query.context("this operation needs query")?;
                let found =
                    find(&mut json, &query).with_context(|| format!("{query} is not found in the input"))?;
                let about = describe(found);
                Output { value: Some(found.take()), query: Some(query), ..about }
            }
        })
    }
}

impl Tool for JsonTool {
    const NAME: &'static str = "json_tool";
    type Output = Output;

    async fn run(self, call: &Call) -> Result<Output> {
        call.work(self.input.len() as u64, move |_| self.answer()).await
    }
}
