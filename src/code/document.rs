//! One file's text, read and edited by selector. An edit that adds a syntax error is refused.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::declaration::children;
use super::facts::{Facts, Kind, Span, Symbol};
use super::line_ends::{self, with_feeds, with_line_ends};
use super::selector::Selector;
use super::{Language, extract};
use crate::privacy::Guard;
use crate::words::{brief, digest, hint};

/// The shortest start of a hash that stands for it.
pub const SHORT_HASH: usize = 8;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Position {
    Inside,
    Before,
    After,
}

pub struct Document {
    pub path: String,
    pub text: String,
    pub language: Language,
    pub facts: Facts,
}

/// What a selector picks.
pub struct Node {
    pub selector: String,
    pub kind: String,
    pub span: Span,
    lead: usize,
    body: Option<Range<usize>>,
}

impl From<&Symbol> for Node {
    fn from(symbol: &Symbol) -> Self {
        Self {
            selector: symbol.selector(),
            kind: symbol.kind.name(),
            span: symbol.span,
            lead: symbol.lead as usize,
            body: symbol.body.as_ref().map(|body| body.start as usize..body.end as usize),
        }
    }
}

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

impl Document {
    pub fn new(path: &str, text: String) -> Result<Self> {
        let language = Language::of(path)
            .with_context(|| format!("{path} is in none of the known languages ({})", Language::names()))?;
        let facts = extract::facts(&text, language).with_context(|| format!("cannot parse {path}"))?;
        Ok(Self { path: path.into(), text, language, facts })
    }

    pub fn hash(&self, span: Span) -> String {
        digest(self.text[span.bytes()].as_bytes())
    }

    /// The selector that one stands for, if it was copied from an outline with asterisks for the values
    /// that `guards` hide. An error shows no part of those.
    pub fn unblanked(&self, selector: &str, guards: [Guard; 2]) -> Result<String> {
        if selector.trim().starts_with("@ts:") || self.matching(selector).len() == 1 {
            return Ok(selector.into());
        }
        let [usual, other] = guards
            .map(|guard| move || Self::new(&self.path, guard.blank(self.text.clone()))?.select(selector));
        let shown = usual().or_else(|error| other().map_err(|_| error))?;
        let is_it =
            |symbol: &&Symbol| symbol.span.bytes() == shown.span.bytes() && symbol.kind.name() == shown.kind;
        Ok(self.facts.symbols[1..].iter().find(is_it).map_or_else(|| selector.into(), Symbol::selector))
    }

    pub(super) fn matching(&self, selector: &str) -> Vec<&Symbol> {
        Selector::new(selector).pick(self.facts.symbols[1..].iter().map(|symbol| (symbol, symbol)))
    }

    pub fn select(&self, selector: &str) -> Result<Node> {
        if let Some(steps) = selector.trim().strip_prefix("@ts:") {
            return self.select_syntax(steps);
        }
        let path = &self.path;
        let shown = brief(selector, 200);
        match self.matching(selector)[..] {
            [symbol] => Ok(symbol.into()),
            [] => {
                let hint = hint(selector, self.facts.symbols[1..].iter().map(|symbol| symbol.path.as_str()));
                bail!(
                    "{path} has no {shown}{}",
                    if hint.is_empty() { "; node_outline lists what it has" } else { &hint }
                )
            }
            ref several => {
                let selectors: Vec<_> = several.iter().take(10).map(|symbol| symbol.selector()).collect();
                bail!("{shown} is ambiguous in {path}; choose from {}", selectors.join(", "))
            }
        }
    }

    /// Each step is `kind`, `kind[n]` or `n`, among the named children, counted from 0.
    fn select_syntax(&self, steps: &str) -> Result<Node> {
        let tree = self.language.parse(&self.text)?;
        let mut node = tree.root_node();
        let below_root =
            steps.strip_prefix(node.kind()).filter(|rest| rest.is_empty() || rest.starts_with('/'));
        for step in below_root.unwrap_or(steps).split('/').filter(|step| !step.is_empty()) {
            let (kind, place) = match step.trim_end_matches(']').split_once('[') {
                Some(parts) => parts,
                None if step.parse::<usize>().is_ok() => ("", step),
                None => (step, "0"),
            };
            let all = children(node);
            let mut fitting = all.iter().filter(|child| kind.is_empty() || child.kind() == kind);
            node = *place.parse().ok().and_then(|place| fitting.nth(place)).with_context(|| {
                let kinds: Vec<_> = all.iter().take(30).map(|child| child.kind()).collect();
                format!("in {}, {} has no {step}; it has: {}", self.path, node.kind(), kinds.join(", "))
            })?;
        }
        Ok(Node {
            selector: format!("@ts:{steps}"),
            kind: node.kind().into(),
            span: Span::within(&self.text, node.byte_range()),
            lead: node.start_byte(),
            body: Some(node.child_by_field_name("body").unwrap_or(node).byte_range()),
        })
    }

    pub(super) fn line_start(&self, byte: usize) -> usize {
        let first = self.text.len() - self.text.trim_start_matches('\u{feff}').len();
        self.text[..byte].rfind(['\r', '\n']).map_or(first.min(byte), |at| at + 1)
    }

    /// Before its line break.
    pub(super) fn line_end(&self, byte: usize) -> usize {
        self.text[byte..].find(['\r', '\n']).map_or(self.text.len(), |at| byte + at)
    }

    pub(super) fn indent_at(&self, byte: usize) -> &str {
        indent_of(&self.text[self.line_start(byte)..])
    }

    /// The text as it goes after `indent`. It may be written for column 0, or as `node_read` gives
    /// it: with only the first line bare.
    fn indented(&self, text: &str, indent: &str) -> String {
        let text = &*line_ends::for_editing(text, &self.text);
        let blank = text.len() - text.trim_start().len();
        let text = text[text[..blank].rfind('\n').map_or(0, |at| at + 1)..].trim_end();
        let mut later = text.lines().skip(1).filter(|line| !line.trim().is_empty());
        let is_in_place = match self.language {
            Language::Python if !text.starts_with(['@', '#']) => {
                later.next().is_some_and(|line| indent_of(line).len() > indent.len())
            }
            Language::Python => later.next().is_some_and(|line| line.starts_with(indent)),
            _ => later.last().is_some_and(|line| line.starts_with(indent)),
        };
        let own = indent_of(text);
        if self.language == Language::Markdown || (own.is_empty() && is_in_place) || own == indent {
            return text.trim_start().into();
        }
        let moved = |line: &str| match line.strip_prefix(own) {
            Some(rest) if !line.trim().is_empty() => format!("{indent}{rest}"),
            _ => line.into(),
        };
        text.lines().map(moved).collect::<Vec<_>>().join("\n").trim_start().into()
    }

    /// Puts the three parts in place of `bytes`, and gives the place of the middle one.
    pub(super) fn splice(&mut self, bytes: Range<usize>, parts: [&str; 3]) -> Result<Span> {
        let [before, middle, after] = parts.map(|part| with_line_ends(part, &self.text));
        let text = [&self.text[..bytes.start], &before, &middle, &after, &self.text[bytes.end..]].concat();
        let start = bytes.start + before.len();
        let edited = Self::new(&self.path, text)?;
        let placed = Span::within(&edited.text, start..start + middle.len());
        edited.refuse_new_errors(self, placed.start_line)?;
        *self = edited;
        // With a comment above it, the text is more than the node that will be read back.
        let fills_it =
            |symbol: &&Symbol| symbol.lead == placed.start_byte && symbol.span.end_byte == placed.end_byte;
        Ok(self.facts.symbols[1..].iter().find(fills_it).map_or(placed, |symbol| symbol.span))
    }

    pub fn refuse_new_errors(&self, before: &Self, near_line: u32) -> Result<()> {
        let nearest = self.facts.errors.iter().min_by_key(|line| line.abs_diff(near_line));
        match nearest.filter(|_| self.facts.errors.len() > before.facts.errors.len()) {
            Some(line) => bail!(
                "the edit would leave a syntax error in {}, at line {line}; nothing was changed",
                self.path
            ),
            None => Ok(()),
        }
    }

    /// No text removes the node, with the comment above it.
    pub fn replace(&mut self, selector: &str, expected_hash: &str, text: &str) -> Result<Span> {
        let node = self.select(selector)?;
        let expected = expected_hash.trim().trim_start_matches("sha256:").to_lowercase();
        ensure!(
            expected.len() >= SHORT_HASH && self.hash(node.span).starts_with(&expected),
            "expected_hash does not match {} in {}, which may have changed; read it again with node_read",
            node.selector,
            self.path
        );
        let mut bytes = node.span.bytes();
        if text.trim().is_empty() {
            let lines = self.line_start(node.lead)..self.line_end(bytes.end);
            let is_alone = self.text[lines.clone()].trim() == self.text[node.lead..bytes.end].trim();
            let ending = ["\r\n", "\r", "\n"].into_iter().find(|end| self.text[lines.end..].starts_with(end));
            let next_line = lines.end + ending.map_or(0, str::len);
            bytes = if is_alone { lines.start..next_line } else { node.lead..bytes.end };
        }
        let text = self.indented(text, self.indent_at(bytes.start));
        self.splice(bytes, ["", &text, ""])
    }

    pub fn insert(&mut self, node: &Node, position: Position, text: &str) -> Result<Span> {
        ensure!(!text.trim().is_empty(), "text is empty");
        let indent = self.indent_at(node.span.bytes().start).to_owned();
        let is_block = self.language == Language::Markdown || text.trim().contains(['\r', '\n']);
        let is_tall = self.text[node.span.bytes()].trim_end().contains(['\r', '\n']);
        let gap = if is_block || (position != Position::Inside && is_tall) { "\n\n" } else { "\n" };
        let end = node.span.bytes().end;
        match position {
            Position::Before => {
                let text = self.indented(text, &indent);
                self.splice(node.lead..node.lead, ["", &text, &format!("{gap}{indent}")])
            }
            Position::After => self.add_after(end, gap, &indent, text),
            Position::Inside if self.language == Language::Markdown => self.add_after(end, gap, "", text),
            Position::Inside => self.add_to_body(node, gap, &indent, text),
        }
    }

    /// A comma or a comment that follows on the line stays with what it follows.
    pub(super) fn add_after(&mut self, end: usize, gap: &str, indent: &str, text: &str) -> Result<Span> {
        let rest = self.text[end..self.line_end(end)].trim_start_matches([',', ';', ' ', '\t']);
        let is_last = rest.is_empty() || rest.starts_with("//") || rest.starts_with('#');
        let at = if is_last { self.line_end(end) } else { end };
        let text = self.indented(text, indent);
        self.splice(at..at, [&format!("{gap}{indent}"), &text, ""])
    }

    fn add_to_body(&mut self, node: &Node, gap: &str, indent: &str, text: &str) -> Result<Span> {
        let is_python = self.language == Language::Python;
        let body = node.body.clone().filter(|body| is_python || self.text[body.clone()].ends_with('}'));
        let body =
            body.with_context(|| format!("{} has no body; insert before or after it", node.selector))?;
        if is_python {
            let inner = self.indent_at(body.start).to_owned();
            ensure!(
                inner != indent,
                "the body of {} is on its first line; replace it instead",
                node.selector
            );
            return self.add_after(body.end, gap, &inner, text);
        }
        let fed = with_feeds(&self.text);
        let content = fed[body.start..body.end - 1].trim_end();
        let deeper = |lines: &str, than: &str| {
            let indents =
                lines.lines().filter(|line| !line.trim_start().starts_with('*') && !line.trim().is_empty());
            indents.map(indent_of).find(|inner| inner.len() > than.len()).map(String::from)
        };
        let usual = if self.language == Language::Go { "\t" } else { "    " };
        let inner = deeper(content, indent)
            .unwrap_or_else(|| format!("{indent}{}", deeper(&fed, "").as_deref().unwrap_or(usual)));
        let gap = if content.ends_with('{') { "\n" } else { gap };
        // The last field of a Rust struct, or the last member of an enum, may lack its comma.
        let is_list = node.kind == Kind::Enum.name()
            || (self.language == Language::Rust && node.kind == Kind::Struct.name());
        let ends_in_comment = content.lines().last().is_some_and(|line| line.contains("//"));
        let comma =
            if is_list && !ends_in_comment && !content.ends_with(['{', ',', ';', '}']) { "," } else { "" };
        let text = self.indented(text, &inner);
        let blank = body.start + content.len()..body.end - 1;
        self.splice(blank, [&format!("{comma}{gap}{inner}"), &text, &format!("\n{indent}")])
    }
}
