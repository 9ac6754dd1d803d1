//! The lines of a stream of server-sent events, however its bytes are split.

#[derive(Default)]
pub struct Lines {
    /// Without its end. Whoever has read a whole one clears it.
    pub line: Vec<u8>,
    after_return: bool,
}

impl Lines {
    /// Moves bytes to `line`, up to the next CR, LF or CRLF. False when they have run out before it.
    pub fn fill(&mut self, bytes: &mut &[u8]) -> bool {
        if !bytes.is_empty() && std::mem::take(&mut self.after_return) {
            *bytes = bytes.strip_prefix(b"\n").unwrap_or(bytes);
        }
        let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) else {
            self.line.extend_from_slice(std::mem::take(bytes));
            return false;
        };
        self.line.extend_from_slice(&bytes[..end]);
        self.after_return = bytes[end] == b'\r';
        *bytes = &bytes[end + 1..];
        true
    }
}
