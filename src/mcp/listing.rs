//! What a server offers. An entry that cannot be used is left out with a warning, and the rest stay.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use rmcp::ServiceError;
use rmcp::model::{ClientRequest, ErrorCode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::connect::Client;
use super::input_schema::InputSchema;
use super::{Server, naming, oauth};
use crate::gate::Access;
use crate::gate::pattern::Wildcard;
use crate::llm::hash_of;
use crate::settings::mcp::McpServer;

const MAX_PAGES: usize = 1000;
const MAX_ENTRIES: usize = 100_000;
const MAX_LIST_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Listing {
    pub protocol: String,
    pub tools: Vec<Arc<ServerTool>>,
    pub prompts: Vec<Prompt>,
    pub warnings: IndexSet<String>,
    /// The place of each tool.
    places: HashMap<String, usize>,
}

pub struct ServerTool {
    /// As the server spells it.
    pub name: String,
    pub description: String,
    pub schema: InputSchema,
    pub access: Access,
    pub action: Action,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    CallTool,
    GetPrompt,
    ListResources,
    ReadResource,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Prompt {
    pub name: String,
    pub description: Option<String>,
    #[serde(default)]
    pub arguments: Vec<PromptArgument>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PromptArgument {
    pub name: String,
    pub description: Option<String>,
    #[serde(default)]
    pub required: bool,
}

impl Prompt {
    pub fn command(&self, server: &str) -> String {
        format!("{}:{}", naming::legal(server), naming::legal(&self.name)).to_lowercase()
    }
}

impl Listing {
    pub(super) fn tool(&self, name: &str) -> Option<&Arc<ServerTool>> {
        self.tools.get(*self.places.get(name)?)
    }

    fn warn(&mut self, warning: String) {
        self.warnings.insert(warning);
    }

    pub(super) fn tool_names(&self) -> Vec<String> {
        self.tools.iter().map(|tool| tool.name.clone()).collect()
    }
}

impl Action {
    pub(super) async fn send(self, client: &Client, params: Value) -> Result<Value> {
        Ok(match self {
            Self::CallTool => json!(client.call_tool(serde_json::from_value(params)?).await?),
            Self::GetPrompt => json!(client.get_prompt(serde_json::from_value(params)?).await?),
            Self::ReadResource => json!(client.read_resource(serde_json::from_value(params)?).await?),
            Self::ListResources => json!({
                "resources": pages(client, "resources/list", "resources").await?,
                "templates": pages(client, "resources/templates/list", "resourceTemplates").await?,
            }),
        })
    }
}

/// Every entry of a list, as JSON: rmcp's own reading would fail the whole list for one bad entry.
async fn pages(client: &Client, method: &str, key: &str) -> Result<Vec<Value>> {
    let mut entries = Vec::new();
    let mut cursors = HashSet::new();
    let mut seen = HashSet::new();
    let mut params = json!({});
    let mut bytes = 0;
    for number in 1..=MAX_PAGES {
        let request: ClientRequest = serde_json::from_value(json!({ "method": method, "params": params }))?;
        let page = match client.send_request(request).await {
            Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => break,
            page => json!(page?),
        };
        let listed = page[key].as_array().into_iter().flatten();
        let before = entries.len();
        for entry in listed {
            let text = entry.to_string();
            bytes += text.len();
            ensure!(bytes <= MAX_LIST_BYTES, "{method} gives more than {} MiB", MAX_LIST_BYTES >> 20);
            entries.extend(seen.insert(hash_of(text)).then(|| entry.clone()));
        }
        ensure!(entries.len() <= MAX_ENTRIES, "{method} gives more than {MAX_ENTRIES} entries");
        match page["nextCursor"].as_str() {
            Some(cursor) if cursors.insert(hash_of(cursor)) => params = json!({ "cursor": cursor }),
            _ => break,
        }
        ensure!(number < MAX_PAGES || entries.len() == before, "{method} gives more than {MAX_PAGES} pages");
    }
    Ok(entries)
}

pub async fn read(server: &Server, client: &Client) -> Result<Listing> {
    let info = client.peer_info().context("it did not say what it offers")?;
    let mut listing = Listing { protocol: info.protocol_version.to_string(), ..Listing::default() };
    let offers = &info.capabilities;
    // Small servers often have tools and declare nothing.
    let has_tools = offers.tools.is_some() || (offers.prompts.is_none() && offers.resources.is_none());
    let tools = if has_tools { pages(client, "tools/list", "tools").await } else { Ok(Vec::new()) };
    let tools = tools.map_err(|error| match error.downcast_ref::<ServiceError>() {
        Some(cause) if cause.is_authorization_required() || cause.auth_challenge().is_some() => {
            oauth::refused(server, cause.auth_challenge())
        }
        _ => error,
    })?;
    if offers.prompts.is_some() {
        match pages(client, "prompts/list", "prompts").await {
            Ok(prompts) => listing.add_prompts(prompts),
            Err(error) => listing.warn(format!("its prompts cannot be listed: {error}")),
        }
    }
    let resources = offers.resources.as_ref().map(|_| resource_tools(server.name));
    let calls = tools.into_iter().map(|tool| (tool, Action::CallTool));
    let entries = calls.chain(resources.into_iter().flatten());
    let settings = server.settings;
    // Compiling hundreds of schemas would hold up the host.
    let compile = move || {
        entries.for_each(|(entry, action)| listing.add_tool(settings, &entry, action));
        listing
    };
    Ok(tokio::task::spawn_blocking(compile).await?)
}

impl Listing {
    fn add_prompts(&mut self, entries: Vec<Value>) {
        for entry in entries {
            match Prompt::deserialize(&entry) {
                Ok(prompt) => self.prompts.push(prompt),
                Err(why) => self.warn(format!("the prompt {} is left out: {why}", entry["name"])),
            }
        }
    }

    fn add_tool(&mut self, settings: &McpServer, entry: &Value, action: Action) {
        let Some(name) = entry["name"].as_str().filter(|name| !name.is_empty()) else {
            return self.warn("a tool without a name is left out".into());
        };
        let denies = |pattern: &String| {
            let pattern = Wildcard::new(&pattern.trim().to_lowercase());
            [name, &naming::legal(name)].iter().any(|name| pattern.matches(&name.to_lowercase()))
        };
        if settings.tools.deny.iter().any(denies) {
            return;
        }
        if self.places.contains_key(name) {
            return self.warn(format!("a second tool named {name} is left out"));
        }
        let schema = match InputSchema::new(&entry["inputSchema"]) {
            Ok(schema) => schema,
            Err(why) => {
                let why = crate::words::brief(&format!("{why:#}"), 200);
                return self.warn(format!("the tool {name} is left out: {why}"));
            }
        };
        let reads_only = settings.trust_annotations && entry["annotations"]["readOnlyHint"] == true;
        self.places.insert(name.into(), self.tools.len());
        self.tools.push(Arc::new(ServerTool {
            name: name.into(),
            description: entry["description"].as_str().or(entry["title"].as_str()).unwrap_or("").into(),
            schema,
            access: if reads_only { Access::Read } else { Access::Execute },
            action,
        }));
    }
}

/// Resources are reached through tools, so that the gate, hooks and agents need know nothing more.
fn resource_tools(server: &str) -> [(Value, Action); 2] {
    let list = json!({
        "name": format!("{server}_list_resources"),
        "description": format!("Lists the resources of the MCP server {server}, and its templates for URIs."),
        "annotations": { "readOnlyHint": true },
    });
    let read = json!({
        "name": format!("{server}_read_resource"),
        "description": format!("Reads a resource of the MCP server {server}."),
        "inputSchema": { "properties": { "uri": { "type": "string" } }, "required": ["uri"] },
        "annotations": { "readOnlyHint": true },
    });
    [(list, Action::ListResources), (read, Action::ReadResource)]
}
