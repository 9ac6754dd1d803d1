//! Puts a script's error into words: the message, the TypeScript line and the stack.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use ork_runtime::Fault;

use super::imports::{self, path_of};

/// A module's path as the user would type it.
pub fn shown(url: &str) -> String {
    let Some(path) = path_of(url) else { return url.into() };
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(&path).display().to_string()
}

/// Errors of the host's own, such as a missing model, are one line: a stack would tell nothing.
pub fn describe(fault: &Fault) -> String {
    if let Some((url, line, column)) = fault.place().or_else(|| unloadable_at(fault)) {
        return format!("{}:{line}:{column}: {}{}", shown(url), fault.message, excerpt(url, line, column));
    }
    let mut text = fault.message.clone();
    if matches!(fault.name.as_str(), "TypeError" | "RangeError" | "ReferenceError" | "SyntaxError") {
        text = format!("{}: {text}", fault.name);
    }
    // Frames of the built-ins are left out, unless the mistake is their own.
    let is_bug = text.len() > fault.message.len();
    for (before, url, line, column) in fault.stack.iter().filter_map(|frame| split_frame(frame)) {
        if is_bug || url.starts_with("file:") {
            let close = if before.ends_with('(') { ")" } else { "" };
            text += &format!("\n    at {before}{}:{line}:{column}{close}", shown(url));
        }
    }
    text
}

/// Names the file, where the error itself has no place.
pub fn describe_in(url: &str, fault: &Fault) -> String {
    if fault.place().is_some() { describe(fault) } else { format!("{}: {}", shown(url), describe(fault)) }
}

fn unloadable_at(fault: &Fault) -> Option<(&str, usize, usize)> {
    let (_, url, line, column) =
        split_frame(fault.stack.first().filter(|_| fault.name == Fault::UNLOADABLE)?)?;
    Some((url, line, column))
}

/// `async handler (file:///a.ts:3:7)` gives `async handler (`, the URL, 3 and 7.
fn split_frame(frame: &str) -> Option<(&str, &str, usize, usize)> {
    let (before, place) = frame.split_at(frame.find("file:/").or_else(|| frame.find("ork:/"))?);
    let (rest, column) = place.trim_end_matches(')').rsplit_once(':')?;
    let (url, line) = rest.rsplit_once(':')?;
    Some((before, url, line.parse().ok()?, column.parse().ok()?))
}

fn excerpt(url: &str, line: usize, column: usize) -> String {
    let source = imports::read(url).unwrap_or_default();
    let Some(text) = source.lines().nth(line.saturating_sub(1)) else { return String::new() };
    let at = text.char_indices().nth(column.saturating_sub(1)).map_or(text.len(), |(offset, _)| offset);
    let snippet = Snippet::source(text).line_start(line).annotation(AnnotationKind::Primary.span(at..at));
    format!("\n{}", Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]))
}
