//! A Markdown file's front matter, for the host's commands and for scripts alike.
//!
//! It is read a field at a time, because what other agents' files hold is often not YAML as a whole.

use serde::de::DeserializeOwned;

/// Free text, in which a `#` is no comment unless quotes have ended before it.
const PROSE: [&str; 3] = ["description", "title", "argument-hint"];

#[derive(Debug, Default)]
pub struct Document {
    /// With keys in lower case. Of two with one key, the last counts.
    pub fields: Vec<(String, Field)>,
    pub body: String,
    /// It begins as front matter does, but no line closes that. All of it is then the body.
    pub is_unclosed: bool,
}

#[derive(Debug, Default)]
pub struct Field {
    /// On one line. The items of a `-` list are joined by commas.
    pub text: String,
    /// For a `-` list, and for one in brackets whose items are quoted.
    pub items: Option<Vec<String>>,
}

impl Document {
    pub fn parse(text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let text = text.trim();
        let is_rule =
            |line: &str| line.starts_with("---") && line.trim_end().bytes().all(|byte| byte == b'-');
        let plain = |is_unclosed| Self { body: text.into(), is_unclosed, ..Self::default() };
        let Some((_, rest)) = text.split_once('\n').filter(|(first, _)| first.trim_end() == "---") else {
            return plain(false);
        };
        let lines: Vec<_> = rest.split('\n').collect();
        let is_field = |line: &str| line.split_once(':').is_some_and(|(key, _)| !key.trim().contains(' '));
        let rule = lines.iter().position(|line| is_rule(line));
        // YAML's other ending, unless fields go on after it: one of them may narrow the command.
        let dots = lines[..rule.unwrap_or(lines.len())].iter().position(|line| line.trim_end() == "...");
        let is_last =
            |dots: &usize| rule.is_none_or(|rule| !lines[*dots..rule].iter().any(|line| is_field(line)));
        match dots.filter(is_last).or(rule) {
            Some(end) => Self {
                fields: fields(&lines[..end]),
                body: lines[end + 1..].join("\n").trim().into(),
                is_unclosed: false,
            },
            None => plain(is_field(lines[0])),
        }
    }

    /// `None` for an empty one too.
    pub fn get(&self, key: &str) -> Option<&Field> {
        let (_, field) = self.fields.iter().rfind(|(known, _)| known == key)?;
        (!field.text.is_empty()).then_some(field)
    }
}

fn fields(lines: &[&str]) -> Vec<(String, Field)> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut margin = usize::MAX;
    let mut entries: Vec<(String, Vec<&str>)> = Vec::new();
    for line in lines.iter().filter(|line| !line.trim().is_empty()) {
        let text = line.trim();
        let is_inner = indent(line) > margin;
        let pair = text.split_once(':').filter(|_| !is_inner && !text.starts_with(['-', '#']));
        match (pair, entries.last_mut()) {
            (Some((key, value)), _) => {
                margin = indent(line);
                entries.push((scalar(key.trim()).to_lowercase(), vec![value.trim()]));
            }
            (None, Some((_, value))) if !text.starts_with('#') || (is_inner && holds_hashes(value[0])) => {
                value.push(text)
            }
            (None, _) => {}
        }
    }
    entries
        .into_iter()
        .map(|(key, lines)| (key.clone(), field(&lines, PROSE.contains(&key.as_str()))))
        .collect()
}

/// Whether a later line of the value that begins so is text, even if it looks like a comment.
fn holds_hashes(first: &str) -> bool {
    is_block_mark(first) || first.starts_with(['"', '\''])
}

/// YAML's ways to say that the value is the lines below, as they stand.
fn is_block_mark(first: &str) -> bool {
    uncommented(first)
        .strip_prefix(['>', '|'])
        .is_some_and(|rest| rest.len() <= 2 && rest.bytes().all(|byte| b"+-12468".contains(&byte)))
}

fn field(lines: &[&str], is_prose: bool) -> Field {
    if is_block_mark(lines[0]) {
        return Field { text: lines[1..].join(" "), items: None };
    }
    let is_below = uncommented(lines[0]).is_empty();
    let lines = &lines[usize::from(is_below)..];
    let is_item = |line: &str| line == "-" || line.starts_with("- ");
    if is_below && lines.first().is_some_and(|line| is_item(line)) {
        let items = lines.chunk_by(|_, next| !is_item(next)).map(|item| scalar(item.join("\n")[1..].trim()));
        let items: Vec<_> = items.filter(|item| !item.is_empty()).collect();
        return Field { text: items.join(", "), items: Some(items) };
    }
    let value = lines.join("\n");
    if is_prose {
        return Field { text: quoted(&value).unwrap_or_else(|| lines.join(" ")), items: None };
    }
    // Without quotes, YAML would split `shell_command(a, b)` at its comma.
    let is_quoted_list =
        value.strip_prefix('[').is_some_and(|list| list.trim_start().starts_with(['"', '\'']));
    Field { text: scalar(&value), items: is_quoted_list.then(|| yaml(&value)).flatten() }
}

fn scalar(value: &str) -> String {
    quoted(value)
        .unwrap_or_else(|| value.lines().map(uncommented).collect::<Vec<_>>().join(" ").trim().into())
}

fn quoted(value: &str) -> Option<String> {
    let quote = value.chars().next().filter(|first| matches!(first, '"' | '\''))?;
    // "C:\dir" has an escape that YAML lacks.
    let bare = || value[1..].strip_suffix(quote).filter(|inside| !inside.contains(quote));
    yaml(value).or_else(|| Some(bare()?.replace('\n', " ")))
}

fn yaml<T: DeserializeOwned>(value: &str) -> Option<T> {
    // As the one item of a list, so that nothing after the value goes unnoticed.
    let (only,) = serde_saphyr::from_str(&format!("- {}", value.replace('\n', "\n  "))).ok()?;
    Some(only)
}

/// Only a `#` that stands alone begins a comment, so `Fix #12` is whole.
fn uncommented(line: &str) -> &str {
    let is_gap = |next: Option<char>| next.is_none_or(char::is_whitespace);
    let stands_alone =
        |at: &usize| is_gap(line[..*at].chars().next_back()) && is_gap(line[at + 1..].chars().next());
    line.match_indices('#').map(|(at, _)| at).find(stands_alone).map_or(line, |at| line[..at].trim_end())
}
