//! The `MCP` section: the servers whose tools, prompts and resources ork uses.

use std::time::Duration;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{HttpUrl, Timeout, section};

section! {
    Mcp {
        enabled: bool = true,
        servers: IndexMap<String, McpServer>,
    }
    McpServer {
        enabled: bool = true,
        /// `Http` where there is a `Url` and no `Command`, else `Stdio`.
        transport: Option<McpTransport>,
        command: Option<String>,
        args: Vec<String>,
        /// Added to ork's own variables, less its secrets. A value may hold `${NAME}`.
        env: IndexMap<String, String>,
        /// The project, unless set.
        working_directory: Option<String>,
        url: Option<HttpUrl>,
        /// A value may hold `${NAME}`.
        headers: IndexMap<String, String>,
        #[serde(rename = "OAuth")]
        oauth: McpOAuth,
        /// Whether a tool that the server marks `readOnlyHint` counts as a read.
        trust_annotations: bool,
        tools: McpTools,
        connect_timeout: Timeout = Timeout(Duration::from_secs(30)),
        call_timeout: Timeout = Timeout(Duration::from_secs(30 * 60)),
    }
    McpTools {
        /// Tools that are left out. `*` is any text.
        deny: Vec<String>,
    }
    McpOAuth {
        /// For a server where ork cannot register itself.
        client_id: Option<String>,
        /// It may hold `${NAME}`.
        client_secret: Option<String>,
        /// A client ID metadata document, for servers that take one.
        client_metadata_url: Option<String>,
        scopes: Vec<String>,
        /// The port of `http://127.0.0.1:PORT/callback`. Any free one, unless set.
        callback_port: u32,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum McpTransport {
    Stdio,
    Http,
    StreamableHttp,
    /// Taken as `Http`.
    Sse,
}

impl McpServer {
    pub fn is_stdio(&self) -> bool {
        match self.transport {
            Some(transport) => transport == McpTransport::Stdio,
            None => self.command.is_some() || self.url.is_none(),
        }
    }
}

/// Replaces each `${NAME}` or `${NAME:-default}`. `$${` is a plain `${`.
pub fn with_variables(text: &str) -> Result<String> {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        filled += before;
        if before.ends_with('$') {
            filled.push('{');
            rest = after;
            continue;
        }
        let (inside, after) = after.split_once('}').context("a ${ is never closed")?;
        let (name, default) = match inside.split_once(":-") {
            Some((name, default)) => (name, Some(default.into())),
            None => (inside, None),
        };
        let value = super::variable(name).or(default);
        filled += &value.with_context(|| format!("the variable {name} is not set"))?;
        rest = after;
    }
    Ok(filled + rest)
}
