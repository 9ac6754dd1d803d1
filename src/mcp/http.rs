//! The HTTP side of rmcp's transport. rmcp's own parses a JSON body before it can be measured, so here each
//! message of a server is screened first, whether it comes whole or as an event.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, stream};
use http::header::{ACCEPT, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, StatusCode};
use reqwest::{RequestBuilder, Response};
use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::auth::WWWAuthenticateParams;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::common::http_header::{
    EVENT_STREAM_MIME_TYPE, HEADER_LAST_EVENT_ID, HEADER_SESSION_ID, JSON_MIME_TYPE,
};
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, HttpStatusError, InsufficientScopeError, StreamableHttpClient,
    StreamableHttpError as Error, StreamableHttpPostResponse as Answer,
};
use serde_json::json;

use super::events::{self, TooLarge};
use super::screen::{Head, MAX_MESSAGE_BYTES, Unanswered, unreadable};
use crate::net::{self, json};
use crate::words::brief;

/// Of an error page, which is only quoted.
const MAX_PAGE_BYTES: usize = 64 << 10;

type Headers = HashMap<HeaderName, HeaderValue>;
type Result<T> = std::result::Result<T, Error<reqwest::Error>>;

#[derive(Clone)]
pub struct Http {
    client: reqwest::Client,
    unanswered: Unanswered,
}

impl Http {
    pub fn new(client: reqwest::Client) -> Self {
        Self { client, unanswered: Unanswered::default() }
    }

    fn admit(&self, data: &str) -> anyhow::Result<String> {
        json::check(data.as_bytes())?;
        if data.contains("\"method\"") && Head::of(data.as_bytes()).is_request() {
            self.unanswered.add()?;
        }
        Ok(json::mend(data.as_bytes()).into())
    }

    /// An event past a limit ends the stream, and fails the request that waits on it.
    fn screened(&self, events: BoxedSseResponse, request: Option<RequestId>) -> BoxedSseResponse {
        let next = |state: Option<(Self, BoxedSseResponse, Option<RequestId>)>| async {
            let (http, mut events, request) = state?;
            let (why, request) = match events.next().await? {
                Ok(mut event) => match event.data.as_deref().map(|data| http.admit(data)).transpose() {
                    Ok(data) => {
                        event.data = data;
                        return Some((Ok(event), Some((http, events, request))));
                    }
                    Err(why) => {
                        (why.to_string(), request.or_else(|| Head::of(event.data?.as_bytes()).answered()))
                    }
                },
                Err(error) if events::is_too_large(&error) => (TooLarge.to_string(), request),
                // rmcp takes a broken stream up again.
                Err(error) => return Some((Err(error), Some((http, events, request)))),
            };
            Some((Ok(sse_stream::Sse::default().data(json!(unreadable(request?, why)).to_string())), None))
        };
        stream::unfold(Some((self.clone(), events, request)), next).boxed()
    }

    /// `request` is the id of the message that was sent, if that waits for an answer.
    async fn accepted(&self, response: Response, request: Option<RequestId>) -> Result<Answer> {
        let session = header(&response, HEADER_SESSION_ID);
        if is_of_type(&response, EVENT_STREAM_MIME_TYPE) {
            return Ok(Answer::Sse(self.screened(events::of(response), request), session));
        }
        if !is_of_type(&response, JSON_MIME_TYPE) {
            return request.map_or(Ok(Answer::Accepted), |_| Err(unexpected_type(&response)));
        }
        let (body, is_cut) = net::read_body(response, MAX_MESSAGE_BYTES).await?;
        Ok(match request {
            Some(id) => Answer::Json(parse(&body, is_cut).unwrap_or_else(|why| unreadable(id, why)), session),
            None => Answer::Accepted,
        })
    }
}

fn header(response: &Response, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(response.headers().get(name)?.as_bytes()).into())
}

fn is_of_type(response: &Response, wanted: &str) -> bool {
    let given = header(response, CONTENT_TYPE.as_str()).unwrap_or_default();
    given.split(';').next().is_some_and(|kind| kind.trim().eq_ignore_ascii_case(wanted))
}

fn unexpected_type(response: &Response) -> Error<reqwest::Error> {
    Error::UnexpectedContentType(header(response, CONTENT_TYPE.as_str()))
}

fn parse(body: &[u8], is_cut: bool) -> anyhow::Result<ServerJsonRpcMessage> {
    anyhow::ensure!(!is_cut, TooLarge);
    json::parse(body)
}

/// An error if the server wants a login or a new session, which rmcp then sees to.
async fn send(
    mut request: RequestBuilder,
    session: Option<&str>,
    token: Option<String>,
    headers: Headers,
) -> Result<Response> {
    request = request.header(ACCEPT, format!("{EVENT_STREAM_MIME_TYPE}, {JSON_MIME_TYPE}"));
    request = request.headers(headers.into_iter().collect());
    request = session.into_iter().fold(request, |request, id| request.header(HEADER_SESSION_ID, id));
    let response = token.into_iter().fold(request, RequestBuilder::bearer_auth).send().await?;
    match (response.status(), header(&response, WWW_AUTHENTICATE.as_str())) {
        (StatusCode::UNAUTHORIZED, Some(challenge)) => {
            Err(Error::AuthRequired(AuthRequiredError::new(challenge)))
        }
        (StatusCode::FORBIDDEN, Some(challenge)) => {
            let scope = WWWAuthenticateParams::parse(&challenge, response.url()).scope;
            Err(Error::InsufficientScope(InsufficientScopeError::new(challenge, scope)))
        }
        (StatusCode::NOT_FOUND, _) if session.is_some() => Err(Error::SessionExpired),
        _ => Ok(response),
    }
}

/// The error that the server gives `request`, or else that of the status.
async fn refused(response: Response, request: Option<RequestId>, is_greeting: bool) -> Result<Answer> {
    let status = response.status();
    let is_json = is_of_type(&response, JSON_MIME_TYPE);
    let is_busy = status == StatusCode::TOO_MANY_REQUESTS;
    let bare = || Err(HttpStatusError::new(status.as_u16(), None).into());
    if is_busy || (status.is_server_error() && !is_json) {
        return bare();
    }
    let limit = if is_json { MAX_MESSAGE_BYTES } else { MAX_PAGE_BYTES };
    let (body, is_cut) = net::read_body(response, limit).await.unwrap_or_default();
    let page = String::from_utf8_lossy(&body[..body.len().min(MAX_PAGE_BYTES)]);
    let said = format!("HTTP {status}: {}", brief(&page, 1000));
    let is_barred = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
    let error = match (&request, parse(&body, is_cut)) {
        _ if is_barred => return Err(Error::UnexpectedServerResponse(said.into())),
        // A notification that the server does not know is no reason to leave it.
        (None, Ok(JsonRpcMessage::Error(_))) => return Ok(Answer::Accepted),
        (Some(_), Ok(JsonRpcMessage::Error(given))) => given.error,
        // This tells rmcp to try the handshake of the older revisions.
        (Some(_), _) if is_greeting && status.is_client_error() => ErrorData::invalid_request(said, None),
        _ if status.is_server_error() => return bare(),
        _ => return Err(Error::UnexpectedServerResponse(said.into())),
    };
    // What stands before a server may refuse a request without knowing its id.
    Ok(Answer::Json(JsonRpcMessage::error(error, request), None))
}

impl StreamableHttpClient for Http {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Answer> {
        let (request, is_greeting) = match &message {
            JsonRpcMessage::Request(sent) => (
                Some(sent.id.clone()),
                session.is_none() && matches!(sent.request, ClientRequest::DiscoverRequest(_)),
            ),
            _ => (None, false),
        };
        let exchange = async {
            let response =
                send(self.client.post(&*uri).json(&message), session.as_deref(), token, headers).await?;
            match response.status() {
                StatusCode::ACCEPTED | StatusCode::NO_CONTENT => Ok(Answer::Accepted),
                status if status.is_success() => self.accepted(response, request).await,
                _ => refused(response, request, is_greeting).await,
            }
        };
        let settle = self.unanswered.settles(&message);
        let answer = exchange.await;
        settle();
        answer
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<()> {
        self.client.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse> {
        let request = last_event
            .into_iter()
            .fold(self.client.get(&*uri), |request, id| request.header(HEADER_LAST_EVENT_ID, id));
        let response = send(request, session.as_deref(), token, headers).await?;
        if response.status() == StatusCode::METHOD_NOT_ALLOWED {
            return Err(Error::ServerDoesNotSupportSse);
        }
        let response = response.error_for_status()?;
        if ![EVENT_STREAM_MIME_TYPE, JSON_MIME_TYPE].iter().any(|kind| is_of_type(&response, kind)) {
            return Err(unexpected_type(&response));
        }
        Ok(self.screened(events::of(response), None))
    }
}
