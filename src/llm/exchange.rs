//! One HTTP request to a model, and the waiting for its reply.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{Method, Response};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::dialect::Draft;
use super::endpoint::Endpoint;
use super::failure::{Code, Failure};
use super::reader::Reader;
use super::request::Sink;
use crate::net;

/// Pieces wait at most this long to be handed on together.
const BATCH: Duration = Duration::from_millis(12);
/// After a reply's end, how long to wait for its usage and the end of the body.
const LINGER: Duration = Duration::from_secs(2);
const BLOCK_BYTES: usize = 32 << 10;
/// Keep-alives hold a reply open while a model queues or thinks, for so many times `TimeoutSeconds`.
const KEPT_ALIVE: u32 = 10;

impl Endpoint {
    pub(super) async fn post(&self, path: &str, body: Bytes) -> Result<Response, Failure> {
        let request = self
            .request(Method::POST, &self.base.with(path))?
            .header("content-type", "application/json")
            .body(body);
        // A server may close a kept connection just as it is used again, which is no failure worth a word.
        let again = request.try_clone();
        let send = async {
            match (request.send().await, again) {
                (Err(error), Some(again)) if error.is_request() && !error.is_connect() => again.send().await,
                (outcome, _) => outcome,
            }
        };
        let response = timeout(self.patience(), send).await.map_err(|_| self.silent())?.map_err(|error| {
            let cause = net::cause(&error);
            let server = self.base.0.origin().ascii_serialization();
            // Nothing listens, or TLS refuses: asking again would only delay the message.
            let is_final = error.is_builder()
                || cause.contains("certificate")
                || (error.is_connect() && net::is_loopback(&self.base.0));
            Failure {
                retry: !is_final,
                ..Failure::new(Code::Network, format!("cannot reach {server}: {cause}"))
            }
        })?;
        if response.status().is_success() {
            return Ok(response);
        }
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        let body = timeout(LINGER, net::read_body(response, 1 << 16))
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default()
            .0;
        Err(Failure::from_response(status, &headers, &String::from_utf8_lossy(&body)))
    }

    pub(super) fn silent(&self) -> Failure {
        Failure::new(Code::Timeout, format!("timeout: the model sent nothing for {:?}", self.patience()))
    }

    pub(super) async fn read_reply(&self, response: Response, sink: Sink<'_>) -> Result<Draft, Failure> {
        let mut reader = Reader::new(self.dialect);
        let (mut body, _reading) = gathered(response);
        let patience = self.patience();
        let mut heard = Instant::now();
        let mut grew = heard;
        let mut handed = Instant::now() - BATCH;
        let hand_on = |draft: &mut Draft| match sink {
            Some(sink) if !draft.pieces.is_empty() => sink(std::mem::take(&mut draft.pieces)),
            _ => draft.pieces.clear(),
        };
        // One timer for the whole reply: setting one for each token would cost more than reading it.
        let alarm = sleep_until(heard + patience);
        tokio::pin!(alarm);
        loop {
            let stall =
                grew + if reader.draft.finished { LINGER.min(patience) } else { patience * KEPT_ALIVE };
            let silence = stall.min(heard + patience);
            let due = if reader.draft.pieces.is_empty() || sink.is_none() { silence } else { handed + BATCH };
            if due < alarm.deadline() || alarm.is_elapsed() {
                alarm.as_mut().reset(due);
            }
            let chunk = tokio::select! {
                biased;
                chunk = body.recv() => Some(chunk.transpose()),
                () = &mut alarm => None,
            };
            let now = Instant::now();
            match chunk {
                Some(Ok(Some(chunk))) => {
                    let before = (reader.draft.size, reader.draft.finished);
                    reader.feed(&chunk)?;
                    heard = now;
                    if before != (reader.draft.size, reader.draft.finished) {
                        grew = now;
                    }
                }
                Some(Err(error)) if !reader.draft.finished => {
                    return Err(Failure::broken(net::cause(&error)));
                }
                None if now < silence => {}
                None if reader.draft.finished => break,
                None if now < stall => return Err(self.silent()),
                None => {
                    let message = format!(
                        "timeout: the server sent no part of a reply for {KEPT_ALIVE} times {patience:?}"
                    );
                    return Err(Failure::new(Code::Timeout, message));
                }
                _ => break,
            }
            if now >= handed + BATCH && !reader.draft.pieces.is_empty() {
                hand_on(&mut reader.draft);
                handed = now;
            }
        }
        let mut draft = reader.end()?;
        hand_on(&mut draft);
        Ok(draft)
    }
}

/// The body in blocks of all that has arrived. Servers send a chunk for each token, and waking the
/// whole turn for each would cost more than reading it.
fn gathered(mut response: Response) -> (mpsc::Receiver<reqwest::Result<Vec<u8>>>, AbortOnDropHandle<()>) {
    let (sender, blocks) = mpsc::channel(4);
    let read = async move {
        let mut block = Vec::new();
        let end = loop {
            tokio::select! {
                biased;
                chunk = response.chunk(), if block.len() < BLOCK_BYTES => match chunk {
                    Ok(Some(chunk)) => block.extend_from_slice(&chunk),
                    end => break end,
                },
                // This comes only once the connection's task has had nothing more to give.
                () = tokio::task::yield_now(), if !block.is_empty() => drop(sender.send(Ok(std::mem::take(&mut block))).await),
            }
        };
        for last in [Ok(block)].into_iter().chain(end.err().map(Err)) {
            drop(sender.send(last).await);
        }
    };
    (blocks, AbortOnDropHandle::new(tokio::spawn(read)))
}
