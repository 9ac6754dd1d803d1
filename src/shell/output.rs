//! A command's output, bounded while it is read: its start, its end, and how much lay between.

use std::collections::VecDeque;

const HEAD_BYTES: usize = 2 << 20;
const TAIL_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct Output {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted: u64,
}

impl Output {
    pub fn add(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(TAIL_BYTES);
        self.tail.drain(..excess);
        self.omitted += excess as u64;
    }

    pub fn omitted(&self) -> u64 {
        self.omitted
    }

    pub fn text(&self) -> String {
        let gap = if self.omitted > 0 {
            format!("\n[... truncated, {} bytes omitted. …]\n", self.omitted)
        } else {
            String::new()
        };
        let (older, newer) = self.tail.as_slices();
        crate::words::without_escapes(&String::from_utf8_lossy(
            &[&self.head, gap.as_bytes(), older, newer].concat(),
        ))
        .into()
    }
}
