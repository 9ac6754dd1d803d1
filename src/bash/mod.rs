//! What a command line would do. Nothing here runs one.

mod effect;
mod misreading;
mod parse;
pub mod programs;

pub use effect::ShellEffect;
pub use parse::{Line, Simple, Word, parse};

/// The quote that is open at the end of a line's start, or an empty text. `None` where closing it would
/// not lead to a plain word: in `${…}`, `$'…'`, arithmetic or a comment, and after a `$` or `\`.
pub fn open_quote(start: &str) -> Option<&'static str> {
    let mut open: Vec<&'static str> = Vec::new();
    let mut rest = start;
    let mut begins_word = true;
    while let Some(next) = rest.chars().next() {
        let inner = open.last().copied().unwrap_or("(");
        let (openers, closer): (&[&'static str], _) = match inner {
            "'" | "$'" => (&[], '\''),
            "\"" => (&["$((", "$(", "${"], '"'),
            _ => (&["$((", "$(", "${", "$'", "((", "(", "'", "\""], if inner == "${" { '}' } else { ')' }),
        };
        let mut length = next.len_utf8();
        if next == '\\' && inner != "'" {
            length += rest[1..].chars().next()?.len_utf8();
        } else if next == closer {
            open.pop();
        } else if let Some(opener) = openers.iter().find(|opener| rest.starts_with(**opener)) {
            // Arithmetic has two parentheses to close.
            open.extend([opener].into_iter().chain(opener.ends_with("((").then_some(&"(")));
            length = opener.len();
        } else if next == '#' && begins_word && closer == ')' {
            length = rest.find('\n')?;
        } else if rest == "$" && closer != '\'' {
            return None;
        }
        begins_word = " \t\n;&|(".contains(next) || rest.starts_with("$(");
        rest = &rest[length..];
    }
    let is_plain = open.iter().all(|opener| matches!(*opener, "(" | "$(" | "'" | "\""));
    is_plain.then(|| open.pop().filter(|opener| !opener.ends_with('(')).unwrap_or(""))
}
