//! The part of JSON Schema that a provider can hold an answer to. It refuses a request with more.

use schemars::Schema;
use schemars::transform::{Transform, transform_subschemas};
use serde_json::{Map, Value, json};

const KEPT: [&str; 14] = [
    "type",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "enum",
    "const",
    "anyOf",
    "allOf",
    "$ref",
    "$defs",
    "definitions",
    "title",
    "description",
];

/// Visits a schema and all inside it.
struct Parts<F>(F);

impl<F: FnMut(&mut Map<String, Value>)> Transform for Parts<F> {
    fn transform(&mut self, schema: &mut Schema) {
        schema.as_object_mut().into_iter().for_each(&mut self.0);
        transform_subschemas(self, schema);
    }
}

fn visit(schema: &Value, each: impl FnMut(&mut Map<String, Value>)) -> Option<Value> {
    let mut schema = Schema::try_from(schema.clone()).ok()?;
    Parts(each).transform(&mut schema);
    Some(schema.into())
}

fn is_object(part: &Map<String, Value>) -> bool {
    let names_it =
        |kind: &Value| kind == "object" || kind.as_array().is_some_and(|all| all.contains(&json!("object")));
    part.get("type").is_some_and(names_it) || part.contains_key("properties")
}

/// What OpenAI's `strict` demands: each object requires all its properties, and allows no others.
pub fn is_closed(schema: &Value) -> bool {
    let mut is_closed = true;
    visit(schema, |part| {
        let required = part.get("required").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let mut names = part.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys);
        is_closed &= !is_object(part)
            || (part.get("additionalProperties") == Some(&json!(false))
                && names.all(|name| required.iter().any(|known| known == name)));
    });
    is_closed
}

/// Objects are closed, and other constraints become words. `None` if that would rule out what the schema
/// asks for, as for a map with free keys or a value of any type.
pub fn for_anthropic(schema: &Value) -> Option<Value> {
    let mut fits = true;
    let adapted = visit(schema, |part| {
        part.shift_remove("$schema");
        if let Some(choices) = part.shift_remove("oneOf") {
            fits &= part.insert("anyOf".into(), choices).is_none();
        }
        fits &= ["type", "enum", "const", "anyOf", "allOf", "$ref"].iter().any(|key| part.contains_key(*key));
        if is_object(part) {
            let others = part.insert("additionalProperties".into(), false.into());
            fits &= others.map_or(part.contains_key("properties"), |others| others == false);
        }
        let (kept, told): (Map<_, _>, Map<_, _>) =
            std::mem::take(part).into_iter().partition(|(key, _)| KEPT.contains(&key.as_str()));
        *part = kept;
        if !told.is_empty() {
            let before = part.get("description").and_then(Value::as_str).unwrap_or("");
            let description = format!("{before} {}", Value::Object(told));
            part.insert("description".into(), description.trim_start().into());
        }
    });
    adapted.filter(|_| fits)
}
