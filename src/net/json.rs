//! JSON from a peer. Parsed, a text of small values takes forty times its size, so it is measured first.

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::{Captures, Regex};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// About what a value takes in memory, beside its text.
pub const VALUE_BYTES: usize = 64;
pub const MAX_VALUES: usize = 2_000_000;
/// serde_json reads 128 levels, and what is kept is read again inside a few more.
const MAX_DEPTH: usize = 100;

/// What can be told of a text without parsing it. It may come in pieces.
#[derive(Default)]
pub struct Shape {
    values: usize,
    depth: usize,
    deepest: usize,
    in_string: bool,
    is_escaped: bool,
}

impl Shape {
    pub fn feed(&mut self, text: &[u8]) {
        for byte in text {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => self.is_escaped = *byte == b'\\',
                b'[' | b'{' => {
                    self.values += 1;
                    self.depth += 1;
                    self.deepest = self.deepest.max(self.depth);
                }
                b']' | b'}' => self.depth = self.depth.saturating_sub(1),
                b',' => self.values += 1,
                _ => {}
            }
        }
    }

    /// Whether a bracket was opened, and all are closed.
    pub fn is_closed(&self) -> bool {
        self.deepest > 0 && self.depth == 0
    }

    pub fn check(&self) -> Result<()> {
        ensure!(self.deepest <= MAX_DEPTH, "it is nested more than {MAX_DEPTH} deep");
        ensure!(self.values <= MAX_VALUES, "it holds more than {MAX_VALUES} values");
        Ok(())
    }
}

pub fn check(text: &[u8]) -> Result<()> {
    // Most texts have too few brackets to be worth a closer look.
    if text.len() <= MAX_VALUES && memchr::memchr2_iter(b'[', b'{', text).nth(MAX_DEPTH).is_none() {
        return Ok(());
    }
    let mut shape = Shape::default();
    shape.feed(text);
    shape.check()
}

/// Replaces what is not Unicode. JavaScript writes half a surrogate pair when it cuts a text inside an emoji.
pub fn mend(text: &[u8]) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\\(\\|u[dD][89abAB]..\\u[dD][c-fC-F]..|(?<half>u[dD][89a-fA-F]..))")
            .expect("it is valid")
    });
    let text = String::from_utf8_lossy(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text));
    if !text.contains("\\ud") && !text.contains("\\uD") {
        return text;
    }
    let whole = |escape: &Captures| escape.name("half").map_or(&escape[0], |_| "\u{fffd}").to_owned();
    ESCAPE.replace_all(&text, whole).into_owned().into()
}

pub fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T> {
    check(text)?;
    Ok(serde_json::from_slice(text).or_else(|_| serde_json::from_str(&mend(text)))?)
}

/// About the bytes that it takes in memory.
pub fn size_of(value: &Value) -> usize {
    VALUE_BYTES
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(size_of).sum(),
            Value::Object(fields) => fields.iter().map(|(key, value)| key.len() + size_of(value)).sum(),
            _ => 0,
        }
}
