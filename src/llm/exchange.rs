//! One HTTP request to a model, and the reading of its server-sent events.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{Method, Response};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::dialect::{self, Draft};
use super::endpoint::Endpoint;
use super::failure::{Code, Failure};
use super::request::Sink;
use crate::net;

/// Pieces wait at most this long to be handed on together.
const BATCH: Duration = Duration::from_millis(12);
/// After a reply's end, how long to wait for its usage and the end of the body.
const LINGER: Duration = Duration::from_secs(2);
const BLOCK_BYTES: usize = 32 << 10;
const MAX_REPLY_BYTES: usize = 512 << 20;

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

    fn silent(&self) -> Failure {
        Failure::new(Code::Timeout, format!("timeout: the model sent nothing for {:?}", self.patience()))
    }

    pub(super) async fn read_reply(&self, response: Response, sink: Sink<'_>) -> Result<Draft, Failure> {
        let mut draft = Draft::default();
        let mut events = Events::default();
        let (mut body, _reading) = gathered(response);
        let patience = self.patience();
        let mut total = 0;
        let mut heard = Instant::now();
        let mut handed = Instant::now() - BATCH;
        let hand_on = |draft: &mut Draft| match sink {
            Some(sink) if !draft.pieces.is_empty() => sink(std::mem::take(&mut draft.pieces)),
            _ => draft.pieces.clear(),
        };
        // One timer for the whole reply: setting one for each token would cost more than reading it.
        let alarm = sleep_until(heard + patience);
        tokio::pin!(alarm);
        loop {
            let silence = heard + if draft.finished { LINGER.min(patience) } else { patience };
            let due = if draft.pieces.is_empty() || sink.is_none() { silence } else { handed + BATCH };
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
                    (heard, total) = (now, total + chunk.len());
                    if total > MAX_REPLY_BYTES {
                        return Err(Failure { retry: false, ..Failure::broken("it is larger than 512 MiB") });
                    }
                    events.feed(&chunk, |data| dialect::decode(self.dialect, data, &mut draft))?;
                }
                Some(Err(error)) if !draft.finished => return Err(Failure::broken(net::cause(&error))),
                None if now < silence => {}
                None if !draft.finished => return Err(self.silent()),
                _ => break,
            }
            if now >= handed + BATCH && !draft.pieces.is_empty() {
                hand_on(&mut draft);
                handed = now;
            }
        }
        let ended = events.end(|data| dialect::decode(self.dialect, data, &mut draft));
        if !draft.finished {
            ended?;
        }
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

/// Splits bytes into the data of events. A body that is not a stream counts as one event.
#[derive(Default)]
struct Events {
    line: Vec<u8>,
    data: Vec<u8>,
    after_return: bool,
    /// The body, until it shows itself to be a stream.
    whole: Vec<u8>,
    is_stream: bool,
}

impl Events {
    fn feed(
        &mut self,
        mut bytes: &[u8],
        mut each: impl FnMut(&str) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        if !self.is_stream {
            self.whole.extend_from_slice(bytes);
        }
        while let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) {
            let ends_crlf = std::mem::replace(&mut self.after_return, bytes[end] == b'\r')
                && end == 0
                && bytes[0] == b'\n';
            self.line.extend_from_slice(&bytes[..end]);
            bytes = &bytes[end + 1..];
            if ends_crlf {
                continue;
            }
            let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
            if let Some(data) = line.strip_prefix(b"data:") {
                self.is_stream = true;
                self.data.extend_from_slice(data);
                self.data.push(b'\n');
            } else if line.is_empty() && !self.data.is_empty() {
                each(bstr::ByteSlice::to_str_lossy(self.data.as_slice()).trim())?;
                self.data.clear();
            }
            self.line.clear();
        }
        self.after_return &= bytes.is_empty();
        self.line.extend_from_slice(bytes);
        Ok(())
    }

    fn end(&mut self, mut each: impl FnMut(&str) -> Result<(), Failure>) -> Result<(), Failure> {
        self.feed(b"\n\n", &mut each)?;
        match String::from_utf8_lossy(&self.whole).trim() {
            page if !self.is_stream && page.starts_with('<') => Err(Failure {
                retry: false,
                ..Failure::new(Code::Network, "the server sent a web page, not a model's reply")
            }),
            whole if !self.is_stream => each(whole),
            _ => Ok(()),
        }
    }
}
