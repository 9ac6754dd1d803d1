//! An error as it crosses the channel, in either direction.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// `name` picks the JavaScript class, and `fields` become properties of the thrown error.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub name: String,
    pub message: String,
    /// TypeScript frames, innermost first, each as `function (file:line:column)`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<String>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub fields: Box<Map<String, Value>>,
}

impl Fault {
    pub const CANCELLED: &str = "OperationCanceledException";
    /// A script was stopped by one of its limits.
    pub const LIMIT: &str = "LimitExceededError";
    /// A script awaits a promise that nothing can settle.
    pub const STALLED: &str = "StalledScriptError";
    /// A script could not be found, parsed or linked, so none of it ran.
    pub const UNLOADABLE: &str = "UnloadableScriptError";

    pub fn new(name: &str, message: impl Into<String>) -> Self {
        Self { name: name.into(), message: message.into(), stack: Vec::new(), fields: Box::default() }
    }

    pub fn cancelled() -> Self {
        Self::new(Self::CANCELLED, "cancelled")
    }

    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(field.into(), value.into());
        self
    }

    /// Points at a place in a module. Lines and columns count characters from 1.
    pub fn at(self, url: &str, line: usize, column: usize) -> Self {
        self.with("url", url).with("line", line).with("column", column)
    }

    /// The place given to [`Fault::at`].
    pub fn place(&self) -> Option<(&str, usize, usize)> {
        let number = |field| self.fields.get(field)?.as_u64().map(|number| number as usize);
        Some((self.fields.get("url")?.as_str()?, number("line")?, number("column")?))
    }

    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }

    pub fn is_cancelled(&self) -> bool {
        self.name == Self::CANCELLED
    }
}

/// Keeps the name and fields of a `Fault` found anywhere in the chain.
impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        let message = format!("{error:#}");
        match error.chain().find_map(|cause| cause.downcast_ref::<Self>()) {
            Some(fault) => Self { message, ..fault.clone() },
            None => Self::new("Error", message),
        }
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        match error.to_string() {
            said if said.starts_with("recursion limit") => {
                Self::new("RangeError", "a value nests more than 127 deep")
            }
            said => Self::new("TypeError", said),
        }
    }
}
