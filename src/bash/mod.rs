//! What a command line would do. Nothing here runs one.

mod effect;
mod parse;
pub mod programs;

pub use effect::ShellEffect;
pub use parse::{Line, Simple, Word, parse};

/// The quote that is open at the end of a line's start, or nothing.
pub fn open_quote(start: &str) -> &'static str {
    let mut open = "";
    let mut characters = start.chars();
    while let Some(next) = characters.next() {
        match (open, next) {
            ("" | "\"", '\\') => drop(characters.next()),
            ("", '"') => open = "\"",
            ("", '\'') => open = "'",
            ("\"", '"') | ("'", '\'') => open = "",
            _ => {}
        }
    }
    open
}
