//! Checks a peer's messages before rmcp has them. It drops an answer that it cannot parse, which leaves
//! the call waiting, and it starts a task for each request, however many come.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, ensure};
use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::net::json;

pub const MAX_MESSAGE_BYTES: usize = 64 << 20;
const MAX_UNANSWERED: usize = 1024;

/// What can be read even of a message that is too deep or too large to parse.
#[derive(Default, Deserialize)]
pub struct Head {
    jsonrpc: Option<IgnoredAny>,
    pub id: Option<RequestId>,
    method: Option<IgnoredAny>,
}

impl Head {
    pub fn of(message: &[u8]) -> Self {
        serde_json::from_str(&json::mend(message)).unwrap_or_default()
    }

    pub fn is_request(&self) -> bool {
        self.id.is_some() && self.method.is_some()
    }

    /// The request that the message answers.
    pub fn answered(self) -> Option<RequestId> {
        self.id.filter(|_| self.jsonrpc.is_some() && self.method.is_none())
    }
}

/// Stands in for the answer to a request.
pub fn unreadable(request: RequestId, why: impl std::fmt::Display) -> ServerJsonRpcMessage {
    JsonRpcMessage::error(
        ErrorData::parse_error(format!("its answer cannot be read: {why}"), None),
        Some(request),
    )
}

/// Counts a server's requests whose answers it has not taken.
#[derive(Clone, Default)]
pub struct Unanswered(Arc<AtomicUsize>);

impl Unanswered {
    pub fn add(&self) -> Result<()> {
        let added =
            self.0.try_update(Relaxed, Relaxed, |count| (count < MAX_UNANSWERED).then_some(count + 1));
        ensure!(added.is_ok(), "it has more than {MAX_UNANSWERED} requests under way");
        Ok(())
    }

    /// Gives what to call once `message` has been sent.
    pub fn settles(&self, message: &ClientJsonRpcMessage) -> impl FnOnce() + use<> {
        let answers = usize::from(matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_)));
        let count = self.0.clone();
        move || _ = count.try_update(Relaxed, Relaxed, |count| count.checked_sub(answers))
    }
}
