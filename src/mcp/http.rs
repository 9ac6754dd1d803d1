//! rmcp's HTTP client, with each event of a server's streams screened.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, stream};
use http::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, RequestId};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
    StreamableHttpResponseLimits,
};
use serde_json::json;

use super::screen::{Head, MAX_MESSAGE_BYTES, Unanswered, unreadable};
use crate::net::json;

type Headers = HashMap<HeaderName, HeaderValue>;
type Result<T> = std::result::Result<T, StreamableHttpError<reqwest::Error>>;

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
                Err(error) if is_too_large(&error) => {
                    (format!("an event is larger than {} MiB", MAX_MESSAGE_BYTES >> 20), request)
                }
                // rmcp takes a broken stream up again.
                Err(error) => return Some((Err(error), Some((http, events, request)))),
            };
            Some((Ok(sse_stream::Sse::default().data(json!(unreadable(request?, why)).to_string())), None))
        };
        stream::unfold(Some((self.clone(), events, request)), next).boxed()
    }
}

/// rmcp keeps the type of this error to itself.
fn is_too_large(error: &SseError) -> bool {
    error.to_string().contains("exceeded the maximum size")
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
    ) -> Result<StreamableHttpPostResponse> {
        let mut limits = StreamableHttpResponseLimits::default();
        limits.max_sse_event_size = MAX_MESSAGE_BYTES;
        limits.max_json_response_size = MAX_MESSAGE_BYTES;
        let request =
            if let JsonRpcMessage::Request(request) = &message { Some(request.id.clone()) } else { None };
        let settle = self.unanswered.settles(&message);
        let response = self
            .client
            .post_message_with_response_limits(uri, message, session, token, headers, limits)
            .await;
        settle();
        Ok(match response? {
            StreamableHttpPostResponse::Sse(events, session) => {
                StreamableHttpPostResponse::Sse(self.screened(events, request), session)
            }
            whole => whole,
        })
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
        let events = self.client.get_stream_with_max_sse_event_size(
            uri,
            session,
            last_event,
            token,
            headers,
            MAX_MESSAGE_BYTES,
        );
        Ok(self.screened(events.await?, None))
    }
}
