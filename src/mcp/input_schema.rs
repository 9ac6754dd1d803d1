//! Makes a tool's input schema one that every provider takes: a plain object, in the 2020-12 draft.

use anyhow::{Result, ensure};
use schemars::Schema;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::{Map, Value, json};

use crate::schema::Validator;

/// Providers refuse these at the top of a schema.
const NOT_AT_TOP: [&str; 10] =
    ["$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const", "if", "then", "else"];
/// Bounds the work on a schema that refers to itself.
const MAX_PARTS: usize = 256;

pub struct InputSchema {
    /// As the server gave it.
    pub given: Value,
    /// For the model. It may allow more than the server's does.
    pub offered: Value,
    pub validator: Validator,
}

impl InputSchema {
    pub fn new(given: &Value) -> Result<Self> {
        let mut schema = if given.is_null() || *given == true { json!({}) } else { given.clone() };
        ensure!(schema.is_object(), "its input schema is not an object");
        let takes_object = match &schema["type"] {
            Value::Array(types) => types.contains(&json!("object")),
            one => one.is_null() || one == "object",
        };
        ensure!(takes_object, "its input is a {}, not an object", schema["type"]);
        everywhere(&mut schema, modernise);
        // Servers write patterns with look-arounds, which the validator lacks. They check those themselves.
        let validator = Validator::new(&schema).or_else(|_| {
            everywhere(&mut schema, |part| drop(part.remove("pattern")));
            Validator::new(&schema)
        })?;
        Ok(Self { given: given.clone(), offered: flatten(&schema), validator })
    }
}

fn everywhere(schema: &mut Value, change: fn(&mut Schema)) {
    if let Ok(schema) = <&mut Schema>::try_from(schema) {
        RecursiveTransform(change).transform(schema);
    }
}

/// Rewrites what drafts 3 to 7 say in another way.
fn modernise(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.shift_remove("$schema");
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(is_exclusive) = schema.get(exclusive).and_then(Value::as_bool) {
            schema.shift_remove(exclusive);
            if is_exclusive && let Some(bound) = schema.shift_remove(bound) {
                schema.insert(exclusive.into(), bound);
            }
        }
    }
    if schema.get("items").is_some_and(Value::is_array) {
        let rest = schema.shift_remove("additionalItems").unwrap_or(json!({}));
        let first = schema.insert("items".into(), rest);
        schema.extend(first.map(|first| ("prefixItems".into(), first)));
    }
    if schema.get("type").is_some_and(|kind| kind == "array") {
        schema.entry("items").or_insert(json!({}));
    }
    schema.retain(|keyword, value| match keyword.as_str() {
        "required" => value.is_array(),
        "properties" | "description" | "title" => !value.is_null(),
        _ => true,
    });
}

fn flatten(root: &Value) -> Value {
    let mut fields = Fields { root, properties: Map::new(), parts: 0 };
    let required = fields.gather(root);
    let mut flat = root.as_object().cloned().unwrap_or_default();
    flat.retain(|keyword, _| !NOT_AT_TOP.contains(&keyword.as_str()));
    flat.insert("type".into(), "object".into());
    flat.insert("properties".into(), fields.properties.into());
    if !required.is_empty() {
        flat.insert("required".into(), required.into());
    }
    flat.into()
}

/// The properties of all the parts that a schema is made of.
struct Fields<'a> {
    root: &'a Value,
    properties: Map<String, Value>,
    parts: usize,
}

impl Fields<'_> {
    /// Gives the names that are required whichever alternative is chosen.
    fn gather(&mut self, part: &Value) -> Vec<Value> {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            return Vec::new();
        }
        for (name, property) in part["properties"].as_object().into_iter().flatten() {
            let known = self.properties.entry(name).or_insert_with(|| property.clone());
            if known != property {
                *known = json!({ "anyOf": [known.take(), property] });
            }
        }
        let each = |keyword: &str| part[keyword].as_array().into_iter().flatten();
        let mut required: Vec<_> = each("required").cloned().collect();
        let target = part["$ref"].as_str().and_then(|place| self.root.pointer(place.strip_prefix('#')?));
        for inner in target.into_iter().chain(each("allOf")) {
            required.extend(self.gather(inner));
        }
        for keyword in ["anyOf", "oneOf"] {
            let common = each(keyword).map(|inner| self.gather(inner)).reduce(|mut common, next| {
                common.retain(|name| next.contains(name));
                common
            });
            required.extend(common.unwrap_or_default());
        }
        let mut seen = std::collections::HashSet::new();
        required.retain(|name| seen.insert(name.to_string()));
        required
    }
}
