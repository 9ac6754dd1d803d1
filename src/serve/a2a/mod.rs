//! Each served crew as an A2A 1.0 agent: its card, and the two bindings of its methods.

mod agent;
mod task;

use std::collections::HashMap;
use std::convert::Infallible;

use a2a::{A2AError, error_code, methods};
use axum::extract::{Extension, Path, Query, State};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use axum::routing::{any, get, post};
use axum::{Json, Router};
use bytes::Bytes;
use futures::StreamExt;
use http::request::Parts;
use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::Server;
use super::guard::Base;
use crate::words::brief;
use agent::{Agent, Reply};

pub const CARD: &str = "/.well-known/agent-card.json";

type Served = State<&'static Server>;

pub fn routes(server: &'static Server) -> Router {
    let first = async |State(server): Served, Extension(base)| {
        card(server, server.menu.crews.first().map_or("", |(crew, _)| crew), &base)
    };
    let named =
        async |State(server): Served, Extension(base), Path(crew): Path<String>| card(server, &crew, &base);
    Router::new()
        .route(CARD, get(first))
        .route(&format!("/a2a/{{crew}}{CARD}"), get(named))
        .route("/a2a/{crew}", post(rpc))
        .route("/a2a/{crew}/", post(rpc))
        .route("/a2a/{crew}/{*rest}", any(rest))
        .with_state(server)
}

/// Whether a path belongs to the HTTP+JSON binding, whose errors are not JSON-RPC's.
pub fn is_rest(path: &str) -> bool {
    path.strip_prefix("/a2a/").is_some_and(|rest| rest.trim_end_matches('/').contains('/'))
}

fn card(server: &'static Server, crew: &str, Base(base): &Base) -> Response {
    let Some(description) = server.menu.crews.get(crew) else { return not_served(crew) };
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(["a2a", crew]);
    }
    let interface =
        |binding| json!({ "url": url, "protocolBinding": binding, "protocolVersion": a2a::VERSION });
    let modes = ["text/plain", "application/json"];
    let card = json!({
        "name": crew,
        "description": description,
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [interface("JSONRPC"), interface("HTTP+JSON")],
        "capabilities": { "streaming": true, "pushNotifications": false },
        "securitySchemes": { "token": { "httpAuthSecurityScheme": { "scheme": "Bearer" } } },
        "securityRequirements": [{ "schemes": { "token": {} } }],
        "defaultInputModes": modes,
        "defaultOutputModes": modes,
        "skills": [{ "id": crew, "name": crew, "description": description, "tags": ["crew"] }],
    });
    Json(card).into_response()
}

fn not_served(crew: &str) -> Response {
    let error = A2AError::invalid_request(format!("no crew named {:?} is served", brief(crew, 80)));
    (StatusCode::NOT_FOUND, Json(rest_error(StatusCode::NOT_FOUND, &error))).into_response()
}

/// A `google.rpc.Status`.
pub fn rest_error(status: StatusCode, error: &A2AError) -> Value {
    let name = match (status.as_u16(), error.code) {
        (401, _) => "UNAUTHENTICATED",
        (403, _) => "PERMISSION_DENIED",
        (404, _) => "NOT_FOUND",
        (500, _) => "INTERNAL",
        (_, error_code::PARSE_ERROR | error_code::INVALID_REQUEST | error_code::INVALID_PARAMS) => {
            "INVALID_ARGUMENT"
        }
        (_, error_code::CONTENT_TYPE_NOT_SUPPORTED) => "INVALID_ARGUMENT",
        _ => "FAILED_PRECONDITION",
    };
    let details = error.to_jsonrpc_error().data;
    json!({ "error": { "code": status.as_u16(), "status": name, "message": error.message, "details": details } })
}

fn query(head: &Parts) -> HashMap<String, String> {
    Query::try_from_uri(&head.uri).map(|Query(pairs)| pairs).unwrap_or_default()
}

/// A request that names no version is taken for 1.0: one of 0.3 fails on its method or its fields.
fn check_version(head: &Parts) -> Result<(), A2AError> {
    let header = head.headers.get(a2a::SVC_PARAM_VERSION);
    let named = header.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    match named.or_else(|| query(head).remove(a2a::SVC_PARAM_VERSION)) {
        Some(version) if !version.is_empty() && !version.split('.').take(2).eq(a2a::VERSION.split('.')) => {
            Err(A2AError::version_not_supported(&brief(&version, 20)))
        }
        _ => Ok(()),
    }
}

fn parse(body: &[u8]) -> Result<Value, A2AError> {
    serde_json::from_slice(body)
        .map_err(|error| A2AError::parse_error(format!("the body is not JSON: {error}")))
}

/// `wrap` gives a binding's form to each result or error.
fn respond(
    reply: Result<Reply, A2AError>,
    wrap: impl Fn(Result<Value, A2AError>) -> (StatusCode, Value) + Send + 'static,
) -> Response {
    let (status, body) = match reply {
        Ok(Reply::Stream(updates)) => {
            let event = move |update: Result<Value, A2AError>| {
                let event = if update.is_err() { Event::default().event("error") } else { Event::default() };
                Ok::<_, Infallible>(event.data(wrap(update).1.to_string()))
            };
            return Sse::new(updates.map(event)).keep_alive(KeepAlive::default()).into_response();
        }
        Ok(Reply::One(result)) => wrap(Ok(result)),
        Err(error) => wrap(Err(error)),
    };
    (status, Json(body)).into_response()
}

async fn rpc(State(server): Served, Path(crew): Path<String>, head: Parts, body: Bytes) -> Response {
    let Some(agent) = Agent::named(server, &crew) else { return not_served(&crew) };
    let request = parse(&body);
    let id =
        request.as_ref().ok().map(|request| &request["id"]).filter(|id| id.is_string() || id.is_number());
    let id = json!(id);
    let reply = async {
        let mut request = request?;
        let method = request["method"].as_str().filter(|_| request["jsonrpc"] == "2.0" && !id.is_null());
        let malformed =
            || A2AError::invalid_request("a request needs `jsonrpc: \"2.0\"`, an id and a method");
        let method = method.ok_or_else(malformed)?.to_owned();
        check_version(&head)?;
        agent.call(&method, request["params"].take()).await
    };
    respond(reply.await, move |answer| match answer {
        Ok(result) => (StatusCode::OK, json!({ "jsonrpc": "2.0", "id": id, "result": result })),
        Err(error) => {
            (StatusCode::OK, json!({ "jsonrpc": "2.0", "id": id, "error": error.to_jsonrpc_error() }))
        }
    })
}

async fn rest(
    State(server): Served,
    Path((crew, path)): Path<(String, String)>,
    head: Parts,
    body: Bytes,
) -> Response {
    let Some(agent) = Agent::named(server, &crew) else { return not_served(&crew) };
    let reply = async {
        check_version(&head)?;
        let (method, params) = route(&head, &path, &body)?;
        agent.call(method, params).await
    };
    respond(reply.await, |answer| match answer {
        Ok(result) => (StatusCode::OK, result),
        Err(error) => {
            let status = match error.code {
                error_code::METHOD_NOT_FOUND => StatusCode::NOT_FOUND,
                _ => StatusCode::from_u16(error.http_status_code())
                    .unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
            };
            (status, rest_error(status, &error))
        }
    })
}

/// The JSON-RPC method and parameters that an HTTP+JSON request stands for.
fn route(head: &Parts, path: &str, body: &[u8]) -> Result<(&'static str, Value), A2AError> {
    let (resource, verb) = path.rsplit_once(':').unwrap_or((path, ""));
    let typed = |(key, text): (String, String)| match key.as_str() {
        "pageSize" | "historyLength" | "includeArtifacts" => {
            (key, text.parse().unwrap_or(Value::String(text)))
        }
        _ => (key, Value::String(text)),
    };
    let mut params = Value::Object(query(head).into_iter().map(typed).collect());
    let (method, id) = match (&head.method, &resource.split('/').collect::<Vec<_>>()[..], verb) {
        (&Method::POST, ["message"], "send") => return Ok((methods::SEND_MESSAGE, parse(body)?)),
        (&Method::POST, ["message"], "stream") => return Ok((methods::SEND_STREAMING_MESSAGE, parse(body)?)),
        (&Method::GET, ["extendedAgentCard"], "") => return Ok((methods::GET_EXTENDED_AGENT_CARD, params)),
        (&Method::GET, ["tasks"], "") => return Ok((methods::LIST_TASKS, params)),
        (&Method::GET, ["tasks", id], "") => (methods::GET_TASK, *id),
        (&Method::POST, ["tasks", id], "cancel") => (methods::CANCEL_TASK, *id),
        (&Method::GET | &Method::POST, ["tasks", id], "subscribe") => (methods::SUBSCRIBE_TO_TASK, *id),
        (_, ["tasks", _, "pushNotificationConfigs", ..], _) => {
            return Err(A2AError::push_notification_not_supported());
        }
        _ => return Err(A2AError::method_not_found(&format!("{} /{}", head.method, brief(path, 80)))),
    };
    params["id"] = id.into();
    Ok((method, params))
}
