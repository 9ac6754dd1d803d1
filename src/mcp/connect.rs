//! Opens a connection, over stdio or streamable HTTP, in whichever revision the server speaks.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use http::{HeaderName, HeaderValue};
use rmcp::RoleClient;
use rmcp::model::{ProtocolVersion, SubscriptionFilter};
use rmcp::service::{
    ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService,
};
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{AuthClient, StreamableHttpClientTransport};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::handler::Handler;
use super::http::Http;
use super::stdio::{Complaint, Lines};
use super::{Server, oauth};
use crate::net;
use crate::settings::mcp::with_variables;
use crate::shell::server::{self as process, Program, Tail};

pub type Client = RunningService<RoleClient, Handler>;
type Greeted = Result<Client, ClientInitializeError>;

/// How long a server's last words and its exit may take to arrive, one after the other.
const LAST_WORDS: Duration = Duration::from_millis(50);
/// How long an HTTP server has to hear that its session is over.
const FAREWELL: Duration = Duration::from_millis(300);
const LISTEN_AGAIN: Duration = Duration::from_secs(5);

pub struct Connection {
    pub client: Arc<Client>,
    process: Option<process::Server>,
    complaint: Complaint,
}

pub async fn open(server: &Server, stderr: &Tail) -> Result<Connection> {
    let either = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    let complaint = Complaint::default();
    let (mut greeted, mut process) = attempt(server, stderr, &complaint, either).await?;
    // Some servers of the handshake era hang up on any other first message.
    if greeted.as_ref().is_err_and(|error| is_hang_up(error) && !wants_login(error))
        && complaint.get().is_none()
    {
        drop(process.take());
        (greeted, process) = attempt(server, stderr, &complaint, ClientLifecycleMode::Initialize).await?;
    }
    let client = match greeted {
        Ok(client) => Arc::new(client),
        Err(error) if wants_login(&error) => return Err(oauth::refused(server, error.auth_challenge())),
        Err(error) => {
            return Err(anyhow!(end_of(&mut process, &complaint).await.unwrap_or_else(|| reason(error))));
        }
    };
    // Scripts expect a resource as it is now.
    client.set_response_cache_config(ClientCacheConfig::disabled()).await;
    Ok(Connection { client, process, complaint })
}

fn wants_login(error: &ClientInitializeError) -> bool {
    error.is_authorization_required() || error.auth_challenge().is_some()
}

fn is_hang_up(error: &ClientInitializeError) -> bool {
    use ClientInitializeError::*;
    match error {
        LegacyFallbackFailed { fallback, .. } => is_hang_up(fallback),
        JsonRpcError(_) | NoCompatibleProtocolVersion { .. } => false,
        _ => true,
    }
}

fn reason(error: ClientInitializeError) -> String {
    use rmcp::transport::streamable_http_client::StreamableHttpError as Http;
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => reason(*fallback),
        ClientInitializeError::TransportError { error, .. } => match error.error.downcast_ref() {
            Some(Http::<reqwest::Error>::Client(error)) => net::cause(error),
            _ => crate::words::brief(&error.error.to_string(), 300),
        },
        other => crate::words::brief(&other.to_string(), 300),
    }
}

async fn end_of(process: &mut Option<process::Server>, complaint: &Complaint) -> Option<String> {
    if let Some(why) = complaint.get() {
        return Some(why.clone());
    }
    let status = timeout(LAST_WORDS * 4, process.as_mut()?.exited()).await.ok()?.ok()?;
    sleep(LAST_WORDS).await;
    Some(format!("it ended ({status})"))
}

async fn attempt(
    server: &Server,
    stderr: &Tail,
    complaint: &Complaint,
    lifecycle: ClientLifecycleMode,
) -> Result<(Greeted, Option<process::Server>)> {
    let handler = Handler::new(server.name);
    if !server.settings.is_stdio() {
        return Ok((over_http(server, handler, lifecycle).await?, None));
    }
    let settings = &server.services.settings;
    let command = server.settings.command.as_deref().context("it has no Command and no Url")?;
    let path = if command.contains('/') { settings.path(command) } else { PathBuf::from(command) };
    let folder = server.settings.working_directory.as_ref().map(|folder| settings.path(folder));
    let variable = |(name, value): (&String, &String)| {
        Ok((name.clone(), with_variables(value).with_context(|| format!("Env:{name}"))?))
    };
    let program = Program {
        path: &path,
        args: &server.settings.args,
        folder: folder.as_ref().unwrap_or(&settings.project),
        variables: server.settings.env.iter().map(variable).collect::<Result<_>>()?,
    };
    let (mut process, (output, input)) = program.start(settings, stderr.clone())?;
    let transport = Lines::new(output, input, complaint.clone());
    // A child of the server may hold the pipe open after the server has gone.
    let greeted = tokio::select! {
        greeted = handler.serve_with_lifecycle(transport, lifecycle) => greeted,
        _ = process.exited() => Err(ClientInitializeError::ConnectionClosed("it ended".into())),
    };
    Ok((greeted, Some(process)))
}

async fn over_http(server: &Server, handler: Handler, lifecycle: ClientLifecycleMode) -> Result<Greeted> {
    let url = oauth::url_of(server)?;
    let mut retries = ExponentialBackoff::default();
    retries.max_times = Some(3);
    retries.base_duration = Duration::from_millis(100);
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    config.custom_headers = headers(server)?;
    config.retry_config = Arc::new(retries);
    // Loading the TLS roots reads files.
    let http = Http::new(tokio::task::spawn_blocking(|| net::client_for(url).build()).await??);
    Ok(match oauth::signed_in(server).await? {
        Some(manager) => {
            let transport =
                StreamableHttpClientTransport::with_client(AuthClient::new(http, manager), config);
            handler.serve_with_lifecycle(transport, lifecycle).await
        }
        None => {
            let transport = StreamableHttpClientTransport::with_client(http, config);
            handler.serve_with_lifecycle(transport, lifecycle).await
        }
    })
}

fn headers(server: &Server) -> Result<HashMap<HeaderName, HeaderValue>> {
    let header = |name: &str, value: &str| {
        let is_own = ["accept", "mcp-session-id", "last-event-id"].contains(&name.to_lowercase().as_str());
        anyhow::ensure!(!is_own, "the protocol sets this header itself; remove it");
        let mut value = HeaderValue::try_from(with_variables(value)?.trim())?;
        value.set_sensitive(true);
        anyhow::Ok((HeaderName::try_from(name)?, value))
    };
    let given = server.settings.headers.iter();
    given.map(|(name, value)| header(name, value).with_context(|| format!("Headers:{name}"))).collect()
}

impl Connection {
    /// Waits for the server to go, and says how it went.
    pub async fn lost(&mut self) -> String {
        let exited = async {
            match &mut self.process {
                Some(process) => drop(process.exited().await),
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            () = exited => {}
            () = self.client.service().closed.cancelled() => {}
            () = listen(&self.client) => {}
        }
        format!(
            "stopped: {}",
            end_of(&mut self.process, &self.complaint).await.unwrap_or("it closed the connection".into())
        )
    }

    pub async fn close(self) {
        self.client.cancellation_token().cancel();
        match (self.process, Arc::into_inner(self.client)) {
            (Some(process), _) => process.stop().await,
            (None, Some(mut client)) => drop(client.close_with_timeout(FAREWELL).await),
            (None, None) => {}
        }
    }
}

/// Since 2026-07-28 a server announces changes only to those who ask. Returns when the connection closes.
async fn listen(client: &Client) {
    let filter = changing_lists(client);
    while !client.is_transport_closed() {
        if let Some(filter) = &filter
            && let Ok(mut subscription) = client.listen(filter.clone()).await
        {
            // A change may have come while nobody listened.
            client.service().announce_change();
            while let Ok(Some(_)) = subscription.next().await {
                client.service().announce_change();
            }
        }
        sleep(LISTEN_AGAIN).await;
    }
}

fn changing_lists(client: &Client) -> Option<SubscriptionFilter> {
    let info = client.peer_info().filter(|info| info.protocol_version == ProtocolVersion::LATEST)?;
    let capabilities = json!(info.capabilities);
    let changing = ["tools", "prompts"].into_iter().filter(|list| capabilities[list]["listChanged"] == true);
    let filter: serde_json::Map<_, _> =
        changing.map(|list| (format!("{list}ListChanged"), json!(true))).collect();
    serde_json::from_value(json!(filter)).ok().filter(|_| !filter.is_empty())
}
