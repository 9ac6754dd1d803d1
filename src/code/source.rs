//! Reads a file as source code, or says why it is none.

use std::io::Read;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Language;
use super::line_ends::with_feeds;
use crate::mounts::Located;

pub const MAX_BYTES: u64 = 2 << 20;
/// A file is minified if lines longer than this make up most of it.
const LONG_LINE_BYTES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
pub enum Skipped {
    #[error("it is binary")]
    Binary,
    #[error("it is minified")]
    Minified,
    #[error("it has more than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("it cannot be read")]
    Unreadable,
    #[error("it takes too long to parse")]
    TooSlow,
}

pub fn bytes(file: &Located) -> Result<Vec<u8>, Skipped> {
    let opened = file.open().map_err(|_| Skipped::Unreadable)?;
    let size = opened.metadata().map_err(|_| Skipped::Unreadable)?.len();
    if size > MAX_BYTES {
        return Err(Skipped::TooLarge);
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    opened.take(MAX_BYTES).read_to_end(&mut bytes).map_err(|_| Skipped::Unreadable)?;
    Ok(bytes)
}

/// UTF-8 stays as it is, byte order mark included, so that offsets are the file's own.
pub fn decode(bytes: Vec<u8>) -> Result<String, Skipped> {
    let text =
        String::from_utf8(bytes).unwrap_or_else(|error| crate::words::decode(error.as_bytes()).into_owned());
    if text.contains('\0') { Err(Skipped::Binary) } else { Ok(text) }
}

pub fn text(file: &Located) -> Result<String, Skipped> {
    let text = decode(bytes(file)?)?;
    let in_long_lines =
        || with_feeds(&text).lines().map(str::len).filter(|length| *length > LONG_LINE_BYTES).sum::<usize>();
    let is_prose = Language::of(&file.shown).is_none_or(|language| language == Language::Markdown);
    let is_minified = file.shown.ends_with(".min.js") || (!is_prose && in_long_lines() > text.len() / 4 * 3);
    if is_minified { Err(Skipped::Minified) } else { Ok(text) }
}

pub fn hash(text: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(text.as_bytes())
}
