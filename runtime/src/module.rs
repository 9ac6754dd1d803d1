//! How a worker asks the host for a module: the blocking call `import`.

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct ImportRequest {
    pub specifier: String,
    /// The importing module's URL; none for the file that the host asked to load.
    pub referrer: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    TypeScript,
    JavaScript,
    Json,
    Text,
}

impl Language {
    pub fn of(url: &str) -> Self {
        match url.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).as_deref() {
            Some("ts" | "mts") => Self::TypeScript,
            Some("js" | "mjs" | "cjs") => Self::JavaScript,
            Some("json") => Self::Json,
            _ => Self::Text,
        }
    }

    pub fn is_code(self) -> bool {
        matches!(self, Self::TypeScript | Self::JavaScript)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Import {
    pub url: String,
    /// None when this worker has been given the module before.
    pub source: Option<String>,
    /// The source already transpiled, when the host has that.
    pub code: Option<String>,
}
