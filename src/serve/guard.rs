//! What every HTTP request must pass: its `Host`, its `Origin`, the token, and the size of its body.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use a2a::A2AError;
use axum::Json;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use ring::hmac;
use serde_json::{Value, json};
use url::Url;

use super::a2a::{CARD, is_rest, rest_error};
use crate::{net, settings};

const BODY_PATIENCE: Duration = Duration::from_secs(60);

pub struct Guard {
    settings: &'static settings::Serve,
    is_loopback: bool,
    key: hmac::Key,
    token: hmac::Tag,
}

/// Attached to a request: the address at which its sender reaches this server.
#[derive(Clone)]
pub struct Base(pub Url);

type Refusal = (StatusCode, String);

impl Guard {
    pub fn new(settings: &'static settings::Serve, address: SocketAddr, token: &str) -> Self {
        // Tags are compared in place of tokens: ring does that in constant time, whatever the lengths.
        let key = hmac::Key::new(hmac::HMAC_SHA256, token.as_bytes());
        let token = hmac::sign(&key, token.as_bytes());
        Self { settings, is_loopback: address.ip().is_loopback(), key, token }
    }

    /// A web page can point a name of its own at this server, but not an address.
    fn base(&self, headers: &HeaderMap) -> Result<Base, Refusal> {
        let public = self.settings.public_url.as_ref().map(|url| &url.0);
        let is_ours = |url: &Url| {
            let name = url.host_str().unwrap_or("");
            net::is_loopback(url)
                || (url.domain().is_none() && !self.is_loopback)
                || public.is_some_and(|public| public.host() == url.host())
                || self.settings.allowed_hosts.iter().any(|allowed| {
                    allowed.eq_ignore_ascii_case(name) || allowed.eq_ignore_ascii_case(url.authority())
                })
        };
        let host = only(headers, header::HOST).filter(|host| !host.contains(['@', '/', '\\', '?', '#']));
        let Some(asked) = host.and_then(|host| Url::parse(&format!("http://{host}")).ok()).filter(is_ours)
        else {
            let why = "the Host header does not name this server; add the name to Orkeon:Serve:AllowedHosts";
            return Err((StatusCode::FORBIDDEN, why.into()));
        };
        let is_own_page = |origin: Url| {
            origin.origin() == asked.origin()
                || public.is_some_and(|public| public.origin() == origin.origin())
        };
        if headers.contains_key(header::ORIGIN)
            && !only(headers, header::ORIGIN).and_then(|origin| origin.parse().ok()).is_some_and(is_own_page)
        {
            return Err((StatusCode::FORBIDDEN, "a page of another Origin cannot call this server".into()));
        }
        Ok(Base(public.cloned().unwrap_or(asked)))
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        let given = only(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        given.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("Bearer")
                && hmac::verify(&self.key, token.trim().as_bytes(), self.token.as_ref()).is_ok()
        })
    }

    async fn read(&self, body: Body) -> Result<Vec<u8>, Refusal> {
        let limit = self.settings.max_request_bytes;
        let mut chunks = body.into_data_stream();
        let mut whole = Vec::new();
        let mut size = 0;
        // Some of the excess is read and dropped, as most clients cannot hear an answer while they send.
        while size <= limit.saturating_add(64 << 20)
            && let Some(chunk) = chunks.next().await
        {
            let chunk = chunk.map_err(|_| (StatusCode::BAD_REQUEST, "the body was cut short".to_owned()))?;
            size += chunk.len();
            if size <= limit {
                whole.extend_from_slice(&chunk);
            }
        }
        if size > limit {
            let why = format!("the request is larger than {limit} bytes (Orkeon:Serve:MaxRequestBytes)");
            return Err((StatusCode::PAYLOAD_TOO_LARGE, why));
        }
        Ok(whole)
    }

    async fn admit(&self, request: Request) -> Result<Request, Refusal> {
        let (mut head, body) = request.into_parts();
        head.extensions.insert(self.base(&head.headers)?);
        // The card is how a client learns that it needs a token.
        if head.method == Method::GET && is_card(head.uri.path()) {
            return Ok(Request::from_parts(head, Body::empty()));
        }
        if !self.has_token(&head.headers) {
            return Err((
                StatusCode::UNAUTHORIZED,
                "send the token, as `Authorization: Bearer TOKEN`".into(),
            ));
        }
        let late = |_| (StatusCode::REQUEST_TIMEOUT, "the body did not come in time".to_owned());
        let body = tokio::time::timeout(BODY_PATIENCE, self.read(body)).await.map_err(late)??;
        Ok(Request::from_parts(head, body.into()))
    }
}

fn is_card(path: &str) -> bool {
    let of_crew = path.strip_prefix("/a2a/").and_then(|rest| rest.find('/').map(|at| &rest[at..]));
    of_crew.unwrap_or(path) == CARD
}

fn only(headers: &HeaderMap, name: header::HeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let wants_rest = is_rest(request.uri().path());
    let (status, why) = match guard.admit(request).await {
        Ok(request) => return next.run(request).await,
        Err(refusal) => refusal,
    };
    let error = A2AError::invalid_request(why);
    let body = if wants_rest { rest_error(status, &error) } else { rpc_error(error.code, &error.message) };
    let mut response = (status, Json(body)).into_response();
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

/// For a JSON-RPC request whose id is not known.
pub fn rpc_error(code: i32, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": null, "error": { "code": code, "message": message } })
}
