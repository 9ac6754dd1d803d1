//! Masks text that comes in pieces. A value is found wherever the pieces part it.

use std::io::{self, Cursor, Read};

use super::shapes::MAX_BYTES;
use super::{Guard, secrets};

const CHUNK_BYTES: u64 = 128 << 10;
/// A value that is longer still is masked in parts.
const MAX_WAITING_BYTES: usize = 1 << 20;

pub struct Stream {
    guard: Guard,
    /// The end of what has been handed on, as it came, and then what waits.
    text: Vec<u8>,
    handed: usize,
}

impl Stream {
    pub fn new(guard: Guard) -> Self {
        Self { guard, text: Vec::new(), handed: 0 }
    }

    /// Gives all that cannot be the start of a value, so that a reader sees an answer as it comes.
    pub fn push(&mut self, piece: &str) -> String {
        self.text.extend(piece.as_bytes());
        let personal = self.guard.detectors().map_or(0, |detectors| detectors.unfinished(&self.text));
        let mut end = self.text.len() - personal.max(secrets::unfinished(&self.text));
        while end > 0 && self.text.get(end).is_some_and(|byte| byte & 0xc0 == 0x80) {
            end -= 1;
        }
        String::from_utf8_lossy(&self.take(end)).into_owned()
    }

    /// Gives what was held back.
    pub fn finish(&mut self) -> String {
        String::from_utf8_lossy(&self.take(self.text.len())).into_owned()
    }

    fn take(&mut self, mut end: usize) -> Vec<u8> {
        if end <= self.handed {
            return Vec::new();
        }
        let found = self.guard.find(&self.text);
        let parted = found.iter().find(|found| found.span.start < end && end < found.span.end);
        if let Some(parted) = parted.filter(|_| end - self.handed < MAX_WAITING_BYTES) {
            end = parted.span.start.max(self.handed);
        }
        let masked = self.guard.render(&self.text, &found, self.handed..end);
        let forgotten = end.saturating_sub(MAX_BYTES);
        self.text.drain(..forgotten);
        self.handed = end - forgotten;
        masked
    }
}

struct Reader<R> {
    source: R,
    stream: Stream,
    ready: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Guard {
    /// `source`, masked, so that no cut made later can fall inside a value.
    pub fn reader<'a>(self, source: impl Read + 'a) -> Box<dyn Read + 'a> {
        if self.is_idle() {
            return Box::new(source);
        }
        Box::new(Reader { source, stream: Stream::new(self), ready: Cursor::default(), has_ended: false })
    }
}

impl<R: Read> Read for Reader<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.ready.position() == self.ready.get_ref().len() as u64 && !self.has_ended {
            let text = &mut self.stream.text;
            text.reserve(8 << 10);
            self.has_ended = (self.source.by_ref().take(CHUNK_BYTES).read_to_end(text)? as u64) < CHUNK_BYTES;
            let end = text.len() - if self.has_ended { 0 } else { MAX_BYTES };
            self.ready = Cursor::new(self.stream.take(end));
        }
        self.ready.read(into)
    }
}
