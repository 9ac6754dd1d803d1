//! Reads a stdio server's lines. rmcp would answer a JSON log line with an error, and would keep the host's
//! thread through a flood.

use std::sync::{Arc, OnceLock};

use futures::FutureExt;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, Empty};
use tokio::process::{ChildStdin, ChildStdout};

use super::screen::{Head, MAX_MESSAGE_BYTES, Unanswered, unreadable};
use crate::net::json;

/// Why ork hung up on a server, if it did.
pub type Complaint = Arc<OnceLock<String>>;

pub struct Lines {
    output: BufReader<ChildStdout>,
    /// It outlasts a `receive` that rmcp drops.
    line: Vec<u8>,
    input: AsyncRwTransport<RoleClient, Empty, ChildStdin>,
    unanswered: Unanswered,
    complaint: Complaint,
}

impl Lines {
    pub fn new(output: ChildStdout, input: ChildStdin, complaint: Complaint) -> Self {
        Self {
            output: BufReader::with_capacity(1 << 16, output),
            line: Vec::new(),
            input: AsyncRwTransport::new_client(tokio::io::empty(), input),
            unanswered: Unanswered::default(),
            complaint,
        }
    }

    fn hang_up(&self, why: String) -> Option<ServerJsonRpcMessage> {
        drop(self.complaint.set(why));
        None
    }
}

/// `None` for a line that nobody waits for.
fn message_in(line: &[u8]) -> Option<ServerJsonRpcMessage> {
    memchr::memmem::find(line, b"\"jsonrpc\"")?;
    json::parse(line).map_or_else(|why| Some(unreadable(Head::of(line).answered()?, why)), Some)
}

impl Transport<RoleClient> for Lines {
    type Error = std::io::Error;

    fn send(
        &mut self,
        item: ClientJsonRpcMessage,
    ) -> impl Future<Output = std::io::Result<()>> + Send + 'static {
        let settle = self.unanswered.settles(&item);
        self.input.send(item).inspect(|_| settle())
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            tokio::task::coop::consume_budget().await;
            let room = MAX_MESSAGE_BYTES + 1 - self.line.len();
            (&mut self.output).take(room as u64).read_until(b'\n', &mut self.line).await.ok()?;
            let line = Some(std::mem::take(&mut self.line)).filter(|line| !line.is_empty())?;
            if line.len() > MAX_MESSAGE_BYTES {
                return self.hang_up(format!("it sent a line of more than {} MiB", MAX_MESSAGE_BYTES >> 20));
            }
            let Some(message) = message_in(&line) else { continue };
            if matches!(message, JsonRpcMessage::Request(_))
                && let Err(why) = self.unanswered.add()
            {
                return self.hang_up(why.to_string());
            }
            return Some(message);
        }
    }

    async fn close(&mut self) -> std::io::Result<()> {
        self.input.close().await
    }
}
