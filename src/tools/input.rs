//! A tool's input schema, and the repair of arguments. The gate sees only repaired ones.

use anyhow::{Result, bail};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Map, Value, json};

use crate::llm::ToolOffer;
use crate::names::same_name;

/// What models write for an argument, and what it may stand for.
#[rustfmt::skip]
const ALIASES: [(&[&str], &[&str]); 10] = [
    (&["file_path", "file", "filename", "dir", "directory", "folder", "source", "from"], &["path"]),
    (&["to", "dest", "target", "new_path"], &["destination"]),
    (&["cmd"], &["command"]),
    (&["query", "regex", "search"], &["pattern"]),
    (&["find", "old", "old_text", "old_str"], &["old_string"]),
    (&["replace", "new", "new_text", "new_str"], &["new_string"]),
    (&["text", "contents"], &["content"]),
    (&["cwd", "workdir"], &["working_directory"]),
    (&["timeout"], &["timeout_seconds"]),
    (&["question", "q"], &["prompt", "query"]),
];

/// Arguments that scripts use, or that a result names when it needs them. They would only mislead a small model.
const NOT_OFFERED: [&str; 9] = [
    "skip",
    "create_backup",
    "encoding",
    "max_files",
    "max_length",
    "binary",
    "body_base64",
    "redirect",
    "edit_file_path",
];

pub fn schema_of<T: JsonSchema>(is_output: bool) -> Value {
    let tidy = |schema: &mut schemars::Schema| {
        for noise in ["format", "minimum", "maximum", "title"] {
            schema.remove(noise);
        }
        if schema.get("default").is_some_and(|default| {
            [json!(null), json!(false), json!(""), json!([]), json!({})].contains(default)
        }) {
            schema.remove("default");
        }
        // An absent value is left out, never null.
        for keyword in ["type", "enum"] {
            let Some(Value::Array(items)) = schema.get_mut(keyword) else { continue };
            items.retain(|item| !item.is_null() && item != "null");
            if let ([only], "type") = (&items.clone()[..], keyword) {
                schema.insert(keyword.into(), only.clone());
            }
        }
    };
    let mut settings = SchemaSettings::draft07().with_transform(RecursiveTransform(tidy));
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let mut schema: Value = settings.into_generator().into_root_schema_for::<T>().into();
    if !is_output && schema.get("properties").is_none() {
        schema["properties"] = json!({});
    }
    schema
}

pub fn offer(name: &str, mut schema: Value) -> ToolOffer {
    let description =
        schema.as_object_mut().and_then(|schema| schema.shift_remove("description")).unwrap_or_default();
    schema["properties"]
        .as_object_mut()
        .into_iter()
        .for_each(|known| known.retain(|name, _| !NOT_OFFERED.contains(&name.as_str())));
    ToolOffer {
        name: name.into(),
        description: description.as_str().unwrap_or("").replace('\n', " "),
        parameters: schema,
    }
}

pub fn property<'a>(properties: &'a Map<String, Value>, given: &str) -> Option<&'a str> {
    let named = |name: &str| {
        properties
            .keys()
            .find(|known| *known == name)
            .or_else(|| properties.keys().find(|known| same_name(known, name)))
    };
    let aliased = || {
        let fitting =
            ALIASES.iter().filter(|(aliases, _)| aliases.iter().any(|alias| same_name(alias, given)));
        fitting.flat_map(|(_, meant)| *meant).find_map(|meant| named(meant))
    };
    named(given).or_else(aliased).map(String::as_str)
}

pub fn normalise(schema: &Value, given: Value, drops_unknown: bool) -> Result<Value> {
    match repair(schema, if given.is_null() { json!({}) } else { given }, drops_unknown) {
        object if object.is_object() => Ok(object),
        other => {
            bail!("the arguments must be a JSON object, not {}", crate::words::brief(&other.to_string(), 80))
        }
    }
}

fn repair(schema: &Value, given: Value, drops_unknown: bool) -> Value {
    let parsed = |text: &str| serde_json::from_str::<Value>(text).ok();
    match (schema["type"].as_str().unwrap_or(""), given) {
        (_, Value::Object(fields)) if schema["properties"].is_object() => {
            repair_fields(schema, fields, drops_unknown).into()
        }
        ("object", Value::Object(fields)) => fields
            .into_iter()
            .map(|(key, value)| (key, repair(&schema["additionalProperties"], value, drops_unknown)))
            .collect(),
        ("array", Value::Array(items)) => {
            items.into_iter().map(|item| repair(&schema["items"], item, drops_unknown)).collect()
        }
        ("array", Value::String(text)) => repair(
            schema,
            parsed(&text).filter(Value::is_array).unwrap_or_else(|| json!([text])),
            drops_unknown,
        ),
        ("object", Value::String(text)) => parsed(&text)
            .filter(Value::is_object)
            .map_or(text.into(), |object| repair(schema, object, drops_unknown)),
        ("integer" | "number" | "boolean", Value::String(text)) => parsed(&text.to_lowercase())
            .filter(|value| value.is_number() || value.is_boolean())
            .unwrap_or(text.into()),
        ("integer", Value::Number(number))
            if number.is_f64() && number.as_f64().is_some_and(|whole| whole.fract() == 0.0) =>
        {
            (number.as_f64().unwrap_or(0.0) as i64).into()
        }
        ("string", Value::String(text)) => {
            let mut choices = schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let exact = choices.clone().any(|choice| choice == text);
            choices
                .find(|choice| !exact && same_name(choice, &text))
                .map_or(text.clone(), String::from)
                .into()
        }
        ("string", other) if !other.is_null() => other.to_string().into(),
        (_, other) => other,
    }
}

fn repair_fields(schema: &Value, fields: Map<String, Value>, drops_unknown: bool) -> Map<String, Value> {
    let properties = schema["properties"].as_object();
    let mut repaired = Map::new();
    for (key, value) in fields {
        let name = properties.and_then(|properties| property(properties, &key));
        match name {
            Some(name) if value.is_null() && schema["properties"][name]["type"].is_string() => {}
            // The argument's own name beats an alias of it.
            Some(name) if name != key && repaired.contains_key(name) => {}
            Some(name) => {
                drop(repaired.insert(name.into(), repair(&schema["properties"][name], value, drops_unknown)))
            }
            None if drops_unknown => {}
            None => drop(repaired.insert(key, value)),
        }
    }
    repaired
}
