//! MCP over HTTP and over stdio. rmcp gives no JSON-RPC error for a malformed message, so that is done here.

use std::sync::Arc;

use anyhow::Result;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::{Json, Router};
use bytes::Bytes;
use futures::StreamExt;
use http::request::Parts;
use http::{Method, Request, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService, Transport};
use rmcp::{ErrorData, RoleServer, ServiceExt};
use serde::de::IgnoredAny;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream, Stdout};
use tokio::sync::mpsc;

use super::Handler;
use crate::mcp::screen::Head;
use crate::net::json;
use crate::serve::Server;
use crate::serve::guard::rpc_error;

type Service = StreamableHttpService<Handler, LocalSessionManager>;

pub fn routes(server: &'static Server) -> Router {
    // The guard has checked the host, for both protocols.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_max_request_body_bytes(server.settings.max_request_bytes);
    let sessions = Arc::<LocalSessionManager>::default();
    let service = Arc::new(Service::new(move || Ok(Handler::new(server)), sessions.clone(), config));
    let handle = move |head: Parts, body: Bytes| async move {
        // A session outlasts its connection, until it has been idle for some minutes.
        if sessions.sessions.read().await.len() >= server.settings.max_connections && opens_session(&body) {
            let error = rpc_error(-32000, "there are as many sessions as Orkeon:Serve:MaxConnections allows");
            return (StatusCode::SERVICE_UNAVAILABLE, Json(error)).into_response();
        }
        answer(server, &service, head, body).await
    };
    Router::new().route("/mcp", any(handle.clone())).route("/mcp/", any(handle))
}

fn opens_session(message: &[u8]) -> bool {
    json::parse(message).is_ok_and(|message: serde_json::Value| message["method"] == "initialize")
}

fn parse_error(message: &[u8]) -> Option<ErrorData> {
    if let Err(why) = json::check(message) {
        return Some(ErrorData::parse_error(format!("the message is refused: {why}"), None));
    }
    let error = serde_json::from_slice::<IgnoredAny>(message).err()?;
    Some(ErrorData::parse_error(format!("the message is not JSON: {error}"), None))
}

async fn answer(server: &'static Server, service: &Service, head: Parts, body: Bytes) -> Response {
    let is_post = head.method == Method::POST;
    let response = service.handle(Request::from_parts(head, Body::from(body.clone()))).await.map(Body::new);
    if !is_post {
        // A stream that answers no request would keep the server from stopping.
        let until_draining = |body: Body| body.into_data_stream().take_until(server.draining.cancelled());
        return response.map(|body| Body::from_stream(until_draining(body)));
    }
    let is_json =
        response.headers().get(http::header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if response.status().is_success()
        || is_json
        || serde_json::from_slice::<ClientJsonRpcMessage>(&body).is_ok()
    {
        return response;
    }
    let error = parse_error(&body)
        .unwrap_or_else(|| ErrorData::invalid_request("the message is not one JSON-RPC message", None));
    (StatusCode::BAD_REQUEST, Json(rpc_error(error.code.0, &error.message))).into_response()
}

pub async fn stdio(server: &'static Server) -> Result<()> {
    let limit = server.settings.max_request_bytes;
    let (near, far) = tokio::io::duplex(1 << 16);
    let (sender, errors) = mpsc::channel(1);
    tokio::spawn(async move {
        drop(server.draining.run_until_cancelled(screen(near, sender, limit)).await);
    });
    let inner = AsyncRwTransport::new_server(far, tokio::io::stdout()).with_max_line_length(limit);
    match Handler::new(server).serve(Screened { server, inner, errors }).await {
        Ok(running) => Ok(running.waiting().await.map(drop)?),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Passes stdin on, less the lines that are not JSON. rmcp answers those that are too long.
async fn screen(
    mut passed: DuplexStream,
    errors: mpsc::Sender<ServerJsonRpcMessage>,
    limit: usize,
) -> Result<()> {
    let mut input = BufReader::new(tokio::io::stdin());
    let mut is_overlong = false;
    loop {
        let mut line = Vec::new();
        if (&mut input).take(limit as u64 + 1).read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        let is_cut = line.len() > limit && !line.ends_with(b"\n");
        if is_overlong || is_cut {
            is_overlong = is_cut;
            passed.write_all(&line).await?;
            continue;
        }
        let message = json::mend(&line);
        let message = message.trim_ascii().as_bytes();
        match parse_error(message).filter(|_| !message.is_empty()) {
            Some(error) => errors.send(ServerJsonRpcMessage::error(error, Head::of(message).id)).await?,
            None => passed.write_all(&[message, b"\n"].concat()).await?,
        }
    }
}

struct Screened {
    server: &'static Server,
    inner: AsyncRwTransport<RoleServer, DuplexStream, Stdout>,
    errors: mpsc::Receiver<ServerJsonRpcMessage>,
}

impl Transport<RoleServer> for Screened {
    type Error = std::io::Error;

    fn send(
        &mut self,
        item: ServerJsonRpcMessage,
    ) -> impl Future<Output = std::io::Result<()>> + Send + 'static {
        self.inner.send(item)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let received = loop {
            tokio::select! {
                biased;
                Some(error) = self.errors.recv() => {
                    // Spawned, as rmcp drops this future whenever it has something to send.
                    drop(tokio::spawn(self.inner.send(error)).await);
                }
                received = self.inner.receive() => break received,
            }
        };
        if received.is_none() {
            // rmcp would cancel the calls under way. Those that it has just spawned start first.
            tokio::task::yield_now().await;
            self.server.calls.finished().await;
        }
        received
    }

    async fn close(&mut self) -> std::io::Result<()> {
        self.inner.close().await
    }
}
