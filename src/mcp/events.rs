//! An HTTP server's stream of events. sse-stream's reader has no bound, and fails on a field that it
//! does not know.

use futures::{StreamExt, TryStreamExt, stream};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use sse_stream::{Error, Sse};

use super::screen::MAX_MESSAGE_BYTES;
use crate::net::lines::Lines;

#[derive(Debug, thiserror::Error)]
#[error("it is larger than {} MiB", MAX_MESSAGE_BYTES >> 20)]
pub struct TooLarge;

pub fn is_too_large(error: &Error) -> bool {
    matches!(error, Error::Body(cause) if cause.is::<TooLarge>())
}

/// It ends with its first error.
pub fn of(response: reqwest::Response) -> BoxedSseResponse {
    let next = |(mut response, mut reader): (reqwest::Response, Reader)| async {
        if reader.held() > MAX_MESSAGE_BYTES {
            return Err(Error::Body(TooLarge.into()));
        }
        let chunk = response.chunk().await.map_err(|error| Error::Body(error.into()))?;
        Ok(chunk.map(|chunk| (reader.feed(&chunk), (response, reader))))
    };
    let batches = stream::try_unfold((response, Reader::default()), next);
    batches.map_ok(|events| stream::iter(events).map(Ok)).try_flatten().boxed()
}

#[derive(Default)]
struct Reader {
    lines: Lines,
    event: Option<Sse>,
}

impl Reader {
    fn held(&self) -> usize {
        self.lines.line.len()
            + self.event.as_ref().and_then(|event| event.data.as_ref()).map_or(0, String::len)
    }

    /// The events that these bytes complete.
    fn feed(&mut self, mut bytes: &[u8]) -> Vec<Sse> {
        let mut whole = Vec::new();
        while self.lines.fill(&mut bytes) && self.held() <= MAX_MESSAGE_BYTES {
            let line = std::mem::take(&mut self.lines.line);
            match String::from_utf8_lossy(&line).trim_start_matches('\u{feff}') {
                "" => whole.extend(self.event.take()),
                field if field.starts_with(':') => {}
                field => add(self.event.get_or_insert_default(), field),
            }
        }
        whole
    }
}

fn add(event: &mut Sse, field: &str) {
    let (name, value) = field.split_once(':').unwrap_or((field, ""));
    let value = value.strip_prefix(' ').unwrap_or(value);
    match (name, &mut event.data) {
        ("data", Some(data)) => data.extend(["\n", value]),
        ("data", None) => event.data = Some(value.into()),
        ("event", _) => event.event = Some(value.into()),
        ("id", _) if !value.contains('\0') => event.id = Some(value.into()),
        ("retry", _) => event.retry = value.parse().ok().or(event.retry),
        _ => {}
    }
}
