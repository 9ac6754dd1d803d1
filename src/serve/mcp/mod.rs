//! The MCP server: what each method answers. rmcp speaks the revisions.

#![expect(deprecated, reason = "handshake-era clients still ask for logs")]

mod call;
mod form;
mod prompts;
mod transport;

use parking_lot::Mutex;
use rmcp::handler::server::common::reject_cursor;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, GetPromptRequestParams, GetPromptResponse, InputRequiredResult,
    ListPromptsResult, ListToolsResult, LoggingLevel, PaginatedRequestParams, ProtocolVersion, ServerConfig,
    SetLevelRequestParams, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Server;
use crate::console::{Level, Progress};
use crate::gate::Access;
use crate::words;
pub use call::Calls;
use call::{Call, News};
pub use transport::{routes, stdio};

type Context = RequestContext<RoleServer>;

/// One for each session; the current revision has none, so there one for each request.
struct Handler {
    server: &'static Server,
    log_level: Mutex<Option<LoggingLevel>>,
}

/// rmcp's types cannot be built by field, and their JSON is what the specification shows.
fn typed<T: DeserializeOwned>(value: Value) -> Result<T, ErrorData> {
    serde_json::from_value(value).map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

fn unknown(kind: &str, name: &str) -> ErrorData {
    ErrorData::invalid_params(format!("no {kind} named {:?} is served", words::brief(name, 80)), None)
}

fn is_stateless(context: &Context) -> bool {
    context
        .protocol_version()
        .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
}

impl Handler {
    fn new(server: &'static Server) -> Self {
        Self { server, log_level: Mutex::default() }
    }

    fn describe(&self, name: &str) -> Option<Value> {
        if let Some(description) = self.server.menu.crews.get(name) {
            let inputs = json!({ "type": "object", "additionalProperties": true });
            return Some(json!({ "name": name, "description": description, "inputSchema": inputs }));
        }
        let tool = self.server.menu.tools.get(name)?;
        let mut offer = tool.offer();
        if let Some(schema) = offer.parameters.as_object_mut() {
            schema.entry("type").or_insert("object".into());
        }
        Some(json!({
            "name": name,
            "description": offer.description,
            "inputSchema": offer.parameters,
            "annotations": { "readOnlyHint": tool.access() == Access::Read },
        }))
    }

    /// Passes on what a call says, until it ends or must be taken up again by another request.
    async fn follow(&self, mut call: Call, context: &Context) -> Result<CallToolResponse, ErrorData> {
        let mut reached = None;
        loop {
            let asked = match call.next().await {
                News::Done(result) => return Ok(CallToolResponse::Complete(result)),
                News::Progress(progress) => {
                    report(context, progress, &mut reached).await;
                    continue;
                }
                News::Log(level, text) => {
                    self.log(context, level, text).await;
                    continue;
                }
                News::Asks(asked) => asked,
            };
            let takes_forms = context.client_capabilities().and_then(|client| client.elicitation);
            if !takes_forms.is_some_and(|modes| modes.form.is_some() || modes.url.is_none()) {
                continue;
            }
            let form = form::of(&asked.question);
            if !is_stateless(context) {
                let reply = context.peer.create_elicitation(typed(form)?).await;
                asked.settle(&json!(reply.ok()));
                continue;
            }
            let requests = json!({ form::KEY: { "method": "elicitation/create", "params": form } });
            let state = self.server.calls.park(call, asked)?;
            let required = InputRequiredResult::new(Some(typed(requests)?), Some(state));
            return Ok(CallToolResponse::InputRequired(required));
        }
    }

    async fn log(&self, context: &Context, level: Level, text: String) {
        let level = match level {
            Level::Debug => LoggingLevel::Debug,
            Level::Info => LoggingLevel::Info,
            Level::Warn => LoggingLevel::Warning,
            Level::Error => LoggingLevel::Error,
        };
        let wanted = if is_stateless(context) { context.meta.log_level() } else { *self.log_level.lock() };
        if wanted.is_some_and(|wanted| wanted as u8 <= level as u8)
            && let Ok(message) = typed(json!({ "level": level, "data": text }))
        {
            drop(context.peer.notify_logging_message(message).await);
        }
    }
}

/// The protocol wants a figure that only grows.
async fn report(context: &Context, progress: Progress, reached: &mut Option<u64>) {
    let Some(token) = context.meta.get_progress_token() else { return };
    let step = progress.step.unwrap_or(reached.map_or(0, |reached| reached.saturating_add(1)));
    if Some(step) <= *reached {
        return;
    }
    *reached = Some(step);
    let note = json!({ "progressToken": token, "progress": step, "total": progress.total, "message": progress.label });
    if let Ok(note) = typed(note) {
        drop(context.peer.notify_progress(note).await);
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::default();
        info.server_info.name = "ork".into();
        info.server_info.version = env!("CARGO_PKG_VERSION").into();
        info.capabilities.tools = Some(Default::default());
        info.capabilities.prompts = Some(Default::default());
        info.capabilities.logging = Some(Default::default());
        info
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        typed(self.describe(name)?).ok()
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        reject_cursor(page.as_ref())?;
        let names = self.server.menu.tools.keys().chain(self.server.menu.crews.keys());
        typed(json!({ "tools": names.filter_map(|name| self.describe(name)).collect::<Vec<_>>() }))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = match &request.request_state {
            Some(state) => {
                let reply = request.input_responses.as_ref().and_then(|replies| replies.get(form::KEY));
                self.server.calls.resume(state, &request.name, reply)?
            }
            None => Call::start(self.server, &request.name, request.arguments.unwrap_or_default().into())?,
        };
        let followed = context.ct.run_until_cancelled(self.follow(call, &context)).await;
        followed.unwrap_or_else(|| Err(ErrorData::internal_error("the call was cancelled", None)))
    }

    async fn list_prompts(
        &self,
        page: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        reject_cursor(page.as_ref())?;
        let all: Vec<_> =
            self.server.menu.prompts.values().map(|command| prompts::describe(command)).collect();
        typed(json!({ "prompts": all }))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        // A file named a_b.md is the command a-b.
        let command = self.server.menu.prompts.get(&request.name.replace('_', "-"));
        let command = command.ok_or_else(|| unknown("prompt", &request.name))?;
        let text = prompts::expand(self.server, command, request.arguments.unwrap_or_default());
        let text = context.ct.run_until_cancelled(text).await.transpose()?.unwrap_or_default();
        let messages = json!([{ "role": "user", "content": { "type": "text", "text": text } }]);
        typed(json!({ "description": command.description, "messages": messages }))
            .map(GetPromptResponse::Complete)
    }

    async fn set_level(&self, request: SetLevelRequestParams, _: Context) -> Result<(), ErrorData> {
        *self.log_level.lock() = Some(request.level);
        Ok(())
    }
}
