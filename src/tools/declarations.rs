//! Writes types/tools.d.ts from the tools' Rust types.

use serde_json::Value;

use super::ALL;

pub fn typescript() -> String {
    let mut text = String::from(
        "// Generated from src/tools. To renew it, run the tests with \
         ORK_BLESS=1.\n\ndeclare namespace Ork {\n  interface BuiltInTools {\n",
    );
    for tool in ALL.iter() {
        let input = tool.schema();
        let output = (tool.make_output_schema)();
        let mut words = tool.name.split('_');
        let member: String = words
            .next()
            .map(String::from)
            .into_iter()
            .chain(words.map(|word| word[..1].to_uppercase() + &word[1..]))
            .collect();
        let optional = if input.get("required").is_none() { "?" } else { "" };
        text += &format!(
            "{}    {member}(input{optional}: {}): Promise<{}>;\n",
            comment(input, "    "),
            type_of(input, "    "),
            type_of(&output, "    ")
        );
    }
    text + "  }\n}\n"
}

fn comment(schema: &Value, indent: &str) -> String {
    let text = schema["description"].as_str().map(|text| text.replace('\n', " ").replace("*/", "*\\/"));
    text.map_or(String::new(), |text| format!("{indent}/** {text} */\n"))
}

fn type_of(schema: &Value, indent: &str) -> String {
    if let Some(choices) = schema["enum"].as_array() {
        return choices.iter().map(Value::to_string).collect::<Vec<_>>().join(" | ");
    }
    match (schema["type"].as_str(), schema["properties"].as_object()) {
        (_, Some(properties)) if !properties.is_empty() => {
            let inner = format!("{indent}  ");
            let field = |(name, property): (&String, &Value)| {
                let required = schema["required"]
                    .as_array()
                    .is_some_and(|required| required.contains(&name.as_str().into()));
                format!(
                    "{}{inner}{name}{}: {};\n",
                    comment(property, &inner),
                    if required { "" } else { "?" },
                    type_of(property, &inner)
                )
            };
            format!("{{\n{}{indent}}}", properties.iter().map(field).collect::<String>())
        }
        (Some("object"), _) => {
            format!("Record<string, {}>", type_of(&schema["additionalProperties"], indent))
        }
        (Some("array"), _) => format!("Array<{}>", type_of(&schema["items"], indent)),
        (Some("integer"), _) => "number".into(),
        (other, _) => other.unwrap_or("unknown").into(),
    }
}
