//! Reads the bytes of a reply, however they are split: server-sent events, or one whole body.

use bstr::ByteSlice;

use super::dialect::{self, Draft};
use super::failure::{Code, Failure};
use super::vendor::Dialect;
use crate::net::lines::Lines;

/// An event for each token takes some 300 bytes, and the longest replies have 400,000 tokens.
const MAX_STREAM_BYTES: usize = 256 << 20;
const MAX_EVENT_BYTES: usize = 32 << 20;
const BOM: &[u8] = "\u{feff}".as_bytes();

pub struct Reader {
    dialect: Dialect,
    pub(super) draft: Draft,
    total: usize,
    lines: Lines,
    data: Vec<u8>,
    is_error: bool,
    /// The body, until it shows itself to be a stream.
    whole: Option<Vec<u8>>,
    /// `[DONE]` has come.
    is_done: bool,
}

impl Reader {
    pub fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            draft: Draft::default(),
            total: 0,
            lines: Lines::default(),
            data: Vec::new(),
            is_error: false,
            whole: Some(Vec::new()),
            is_done: false,
        }
    }

    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<(), Failure> {
        self.total += bytes.len();
        if self.total > MAX_STREAM_BYTES {
            return Err(Failure::excessive(format!(
                "its stream is longer than {} MiB",
                MAX_STREAM_BYTES >> 20
            )));
        }
        if let Some(whole) = &mut self.whole {
            whole.extend_from_slice(bytes);
        }
        while self.lines.fill(&mut bytes) {
            self.end_line()?;
        }
        if self.whole.as_ref().map_or(self.lines.line.len() + self.data.len(), Vec::len) > MAX_EVENT_BYTES {
            return Err(Failure::excessive(format!("an event is larger than {} MiB", MAX_EVENT_BYTES >> 20)));
        }
        Ok(())
    }

    fn end_line(&mut self) -> Result<(), Failure> {
        let line = self.lines.line.strip_prefix(BOM).unwrap_or(&self.lines.line);
        if let Some(data) = line.strip_prefix(b"data:") {
            self.whole = None;
            self.data.extend_from_slice(data);
            self.data.push(b'\n');
        } else if let Some(name) = line.strip_prefix(b"event:") {
            self.is_error = name.trim_ascii() == b"error";
        } else if line.is_empty() {
            let is_error = std::mem::take(&mut self.is_error);
            match self.data.to_str_lossy().trim() {
                data if data.is_empty() || self.is_done => {}
                "[DONE]" => self.is_done = true,
                data if is_error => return Err(Failure::from_body(None, data)),
                data => dialect::decode(self.dialect, data, &mut self.draft)?,
            }
            self.data.clear();
        }
        self.lines.line.clear();
        Ok(())
    }

    /// Once the provider has said that the reply is whole, a damaged rest takes nothing from it.
    pub fn end(mut self) -> Result<Draft, Failure> {
        let was_finished = self.draft.finished;
        match self.read_rest() {
            Err(failure) if !was_finished => Err(failure),
            _ => Ok(self.draft),
        }
    }

    fn read_rest(&mut self) -> Result<(), Failure> {
        self.feed(b"\n\n")?;
        let Some(whole) = &self.whole else { return Ok(()) };
        match whole.strip_prefix(BOM).unwrap_or(whole).to_str_lossy().trim() {
            page if page.starts_with('<') => Err(Failure {
                retry: false,
                ..Failure::new(Code::Network, "the server sent a web page, not a model's reply")
            }),
            whole => dialect::decode(self.dialect, whole, &mut self.draft),
        }
    }
}
