//! A script's question as an elicitation form of one field, and the reply as its answer.

use serde_json::{Value, json};

use crate::console::{Answer, Question};

/// Names the request, and the field.
pub const KEY: &str = "answer";

pub fn of(question: &Question) -> Value {
    let (message, mut field, default) = match question {
        Question::Text { message, default, .. } => (message, json!({ "type": "string" }), json!(default)),
        Question::Confirm { message, default } => (message, json!({ "type": "boolean" }), json!(default)),
        Question::Select { message, choices, default, several } => {
            let labels: Vec<_> = choices.iter().map(|choice| &choice.label).collect();
            let one = json!({ "type": "string", "enum": labels });
            match several {
                true => (message, json!({ "type": "array", "items": one }), Value::Null),
                false => (message, one, json!(default.and_then(|place| labels.get(place)))),
            }
        }
        Question::Approval { .. } => return Value::Null,
    };
    if !default.is_null() {
        field["default"] = default;
    }
    let schema = json!({ "type": "object", "properties": { KEY: field }, "required": [KEY] });
    json!({ "mode": "form", "message": message, "requestedSchema": schema })
}

pub fn is_refusal(reply: &Value) -> bool {
    reply["action"] == "decline" || reply["action"] == "cancel"
}

pub fn read(question: &Question, reply: &Value) -> Option<Answer> {
    let fields = reply["content"].as_object().filter(|_| reply["action"] == "accept")?;
    let given = fields.get(KEY).or_else(|| fields.values().next().filter(|_| fields.len() == 1))?;
    match question {
        Question::Text { .. } => Some(Answer::Text(given.as_str()?.into())),
        Question::Confirm { .. } => given.as_bool().map(Answer::Confirm),
        Question::Select { choices, several, .. } => {
            let labels = if *several { given.as_array()? } else { std::slice::from_ref(given) };
            let place = |label: &Value| choices.iter().position(|choice| *label == choice.label);
            labels.iter().map(place).collect::<Option<_>>().map(Answer::Select)
        }
        Question::Approval { .. } => None,
    }
}
