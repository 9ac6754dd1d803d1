//! Reads the keyboard while a command runs and rustyline does not.

#![expect(clippy::disallowed_methods, reason = "it opens the terminal")]

use std::fs::File;
use std::io::{Read, stdin};
use std::os::unix::fs::OpenOptionsExt;

use rustix::termios::{self, InputModes, LocalModes, OptionalActions, Termios};
use tokio::io::unix::AsyncFd;

use super::output;

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

pub enum Key {
    Text(String),
    Enter,
    Backspace,
    ClearLine,
    Cancel,
}

/// The terminal is raw until this is dropped.
pub struct Keyboard {
    /// Opened anew, so that reading without blocking does not change stdin.
    terminal: AsyncFd<File>,
    before: Termios,
    unread: Vec<u8>,
}

impl Keyboard {
    pub fn open() -> std::io::Result<Self> {
        let name = termios::ttyname(stdin(), Vec::new())?;
        let file = File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
            .open(name.to_string_lossy().as_ref())?;
        // SAFETY: the file owns its descriptor, and is never replaced.
        let terminal = unsafe { AsyncFd::register(file) }?;
        let before = termios::tcgetattr(stdin())?;
        let mut raw = before.clone();
        raw.local_modes -= LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG | LocalModes::IEXTEN;
        raw.input_modes -= InputModes::ICRNL | InputModes::IXON;
        termios::tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        output::write("\x1b[?2004h");
        Ok(Self { terminal, before, unread: Vec::new() })
    }

    /// The keys of one read. `None` when the terminal has gone.
    pub async fn next(&mut self) -> Option<Vec<Key>> {
        let mut buffer = [0; 4096];
        let read = self.terminal.async_io(tokio::io::Interest::READABLE, |mut file| file.read(&mut buffer));
        let count = read.await.ok().filter(|count| *count > 0)?;
        self.unread.extend(&buffer[..count]);
        let mut keys = Vec::new();
        // A long paste is not searched from its start at every read.
        let fresh = &self.unread[self.unread.len().saturating_sub(count + PASTE_END.len())..];
        if self.unread.starts_with(PASTE_START) && memchr::memmem::find(fresh, PASTE_END).is_none() {
            return Some(keys);
        }
        let mut used = 0;
        while let Some((key, length)) = first_key(&self.unread[used..]) {
            keys.extend(key);
            used += length;
        }
        self.unread.drain(..used);
        Some(keys)
    }
}

/// With the bytes that it takes. `None` until enough have come.
fn first_key(bytes: &[u8]) -> Option<(Option<Key>, usize)> {
    if let Some(rest) = bytes.strip_prefix(PASTE_START) {
        let length = memchr::memmem::find(rest, PASTE_END)?;
        let text = String::from_utf8_lossy(&rest[..length]).replace("\r\n", "\n").replace('\r', "\n");
        return Some((Some(Key::Text(text)), PASTE_START.len() + length + PASTE_END.len()));
    }
    Some(match bytes {
        [] => return None,
        [3, ..] | [0x1b] => (Some(Key::Cancel), 1),
        [b'\r', b'\n', ..] => (Some(Key::Enter), 2),
        [b'\r' | b'\n', ..] => (Some(Key::Enter), 1),
        [0x7f | 8, ..] => (Some(Key::Backspace), 1),
        [0x15, ..] => (Some(Key::ClearLine), 1),
        [0x1b, b'[' | b'O', rest @ ..] => (None, 3 + rest.iter().position(|byte| *byte >= b'@')?),
        [0..0x20, ..] => (None, 1),
        _ => match bytes.utf8_chunks().next()?.valid().chars().next() {
            Some(found) => (Some(Key::Text(found.into())), found.len_utf8()),
            None => (bytes.len() >= 4).then_some((None, 1))?,
        },
    })
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        output::write("\x1b[?2004l");
        let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &self.before);
    }
}
