//! The file tools. One that reports success changed exactly what it says, and nothing else.

mod change;
pub mod count_pattern;
pub mod create_directory;
pub mod delete;
pub mod directory_read;
pub mod edit;
pub mod glob;
pub mod grep;
pub mod list_mounts;
pub mod read;
pub mod replacement;
pub mod transfer;
pub mod walk;
pub mod write;

use anyhow::{Context, Result};
pub use change::Seen;
use encoding_rs::Encoding;

use crate::mounts::Located;

fn here() -> String {
    ".".into()
}

fn size_of(file: &Located) -> u64 {
    file.real.metadata().map_or(0, |found| found.len())
}

pub fn encoding(label: Option<&str>) -> Result<&'static Encoding> {
    label
        .map_or(Some(encoding_rs::UTF_8), |label| Encoding::for_label(label.as_bytes()))
        .with_context(|| format!("unknown encoding {label:?}"))
}
