//! A lone carriage return ends a line for the parsers, as it does for compilers and editors. It starts
//! no new line number, since `file_read`, `grep` and git count line feeds.

use std::borrow::Cow;

use super::facts::Facts;

/// The text with a line feed for each lone carriage return, so every offset stays.
pub fn with_feeds(text: &str) -> Cow<'_, str> {
    let mut fed = Cow::Borrowed(text);
    for at in memchr::memchr_iter(b'\r', text.as_bytes()).filter(|at| is_lone_return(text, *at)) {
        fed.to_mut().replace_range(at..=at, "\n");
    }
    fed
}

fn is_lone_return(text: &str, at: usize) -> bool {
    text[at..].starts_with('\r') && !text[at..].starts_with("\r\n")
}

/// Gives the facts of `with_feeds(text)` the line numbers of `text`.
pub fn renumber(facts: &mut Facts, text: &str) {
    let mut numbers = vec![0, 1];
    let mut number = 1;
    for at in memchr::memchr2_iter(b'\r', b'\n', text.as_bytes()) {
        let is_feed = text.as_bytes()[at] == b'\n';
        number += u32::from(is_feed);
        numbers.extend((is_feed || is_lone_return(text, at)).then_some(number));
    }
    let Facts { symbols, statements, references, imports, errors, .. } = facts;
    let spans = symbols.iter_mut().map(|symbol| &mut symbol.span);
    let spans = spans.chain(statements.iter_mut().map(|statement| &mut statement.span));
    spans
        .flat_map(|span| [&mut span.start_line, &mut span.end_line])
        .chain(references.iter_mut().map(|reference| &mut reference.line))
        .chain(imports.iter_mut().map(|import| &mut import.line))
        .chain(errors)
        .for_each(|line| *line = numbers.get(*line as usize).copied().unwrap_or(number));
}

/// `with_feeds`, where `with_line_ends` undoes it. In any other file a lone carriage return must stay.
pub fn for_editing<'a>(text: &'a str, file: &str) -> Cow<'a, str> {
    if usual(file) == "\r" { with_feeds(text) } else { text.into() }
}

/// The text with the line ends of `file`.
pub fn with_line_ends(text: &str, file: &str) -> String {
    for_editing(text, file).replace("\r\n", "\n").replace('\n', usual(file))
}

fn usual(file: &str) -> &'static str {
    match file.split_once('\n') {
        Some((first, _)) if first.ends_with('\r') => "\r\n",
        None if file.contains('\r') => "\r",
        _ => "\n",
    }
}
