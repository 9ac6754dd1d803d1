//! Renders Markdown a line at a time, so that a streamed answer costs no more than a whole one.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use syntect::highlighting::{HighlightIterator, HighlightState, Highlighter};
use syntect::parsing::{ParseState, ScopeStack, SyntaxSet};
use two_face::theme::{EmbeddedLazyThemeSet, EmbeddedThemeName};

use super::fold;
use super::style::{self, BOLD, CYAN, DIM, paint};
use crate::settings::Theme;

/// Highlighting is slow, so a longer line, or the rest of a longer answer, goes without.
const MAX_HIGHLIGHTED_LINE: usize = 400;
const MAX_HIGHLIGHTED_BYTES: usize = 40_000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_no_newlines);
static THEMES: LazyLock<EmbeddedLazyThemeSet> = LazyLock::new(two_face::theme::extra);
/// This theme names the terminal's own colours, so it suits a light background and a dark one.
static HIGHLIGHTER: LazyLock<Highlighter> =
    LazyLock::new(|| Highlighter::new(THEMES.get(EmbeddedThemeName::Ansi)));

#[derive(Default)]
pub struct Markdown {
    /// The marks that opened the code block that we are in.
    fence: Option<String>,
    code: Option<(ParseState, HighlightState)>,
    highlighted: usize,
}

impl Markdown {
    /// `line` is safe text with no line end.
    pub fn render(&mut self, line: &str, width: usize) -> String {
        let text = line.trim_start();
        let marks = &text[..text.len() - text.trim_start_matches(['`', '~']).len()];
        match &self.fence {
            Some(fence) if marks.starts_with(fence) && text.trim_end() == marks => {
                (self.fence, self.code) = (None, None)
            }
            Some(_) => return self.highlight(line),
            None if marks.len() >= 3 && !text[marks.len()..].contains('`') => {
                let language = Some(text[marks.len()..].trim())
                    .filter(|language| !language.is_empty() && style::theme() != Theme::None);
                let syntax = language.and_then(|language| SYNTAXES.find_syntax_by_token(language));
                self.code = syntax.map(|syntax| {
                    (ParseState::new(syntax), HighlightState::new(&HIGHLIGHTER, ScopeStack::new()))
                });
                self.fence = Some(marks.into());
            }
            None => return prose(line, width),
        }
        paint(DIM, line)
    }

    fn highlight(&mut self, line: &str) -> String {
        self.highlighted += line.len();
        let fits = line.len() <= MAX_HIGHLIGHTED_LINE && self.highlighted <= MAX_HIGHLIGHTED_BYTES;
        let Some((parser, state)) = self.code.as_mut().filter(|_| fits) else { return line.into() };
        let changes = parser.parse_line(line, &SYNTAXES).unwrap_or_default();
        let coloured = |(style, text): (syntect::highlighting::Style, &str)| match style.foreground {
            colour if colour.a == 0 => paint(&format!("38;5;{}", colour.r), text),
            _ => text.into(),
        };
        HighlightIterator::new(state, &changes, line, &HIGHLIGHTER).map(coloured).collect()
    }
}

fn prose(line: &str, width: usize) -> String {
    let text = line.trim_start();
    let indent = &line[..line.len() - text.len()];
    let (marker, rest) = text.split_once(' ').unwrap_or(("", text));
    let is_number = marker.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u32>().is_ok());
    let (marker, body) = match marker {
        "-" | "*" | "+" => ("• ".into(), inline(rest)),
        ">" => ("│ ".into(), inline(rest)),
        _ if is_number => (format!("{marker} "), inline(rest)),
        _ if !marker.is_empty() && marker.bytes().all(|byte| byte == b'#') => {
            (String::new(), paint(BOLD, &inline(rest)))
        }
        _ if text.starts_with('|') => return line.into(),
        _ => (String::new(), inline(text)),
    };
    let first = format!("{indent}{marker}");
    let later = format!("{indent}{}", " ".repeat(marker.chars().count()));
    textwrap::fill(&body, fold::options(width).initial_indent(&first).subsequent_indent(&later))
}

/// What is not styled is copied from the source, so that no character is lost.
fn inline(text: &str) -> String {
    if style::theme() == Theme::None || !text.contains(['*', '`', '[']) {
        return text.into();
    }
    let mut out = String::new();
    let mut copied = 0;
    for (event, span) in Parser::new_ext(text, Options::empty()).into_offset_iter() {
        let is_starred = text[span.clone()].starts_with('*');
        let (marks, styled) = match event {
            Event::Start(Tag::Strong) if is_starred => (span.start..span.start + 2, "\x1b[1m".into()),
            Event::End(TagEnd::Strong) if is_starred => (span.end - 2..span.end, "\x1b[22m".into()),
            Event::Start(Tag::Emphasis) if is_starred => (span.start..span.start + 1, "\x1b[3m".into()),
            Event::End(TagEnd::Emphasis) if is_starred => (span.end - 1..span.end, "\x1b[23m".into()),
            Event::Code(code) => (span, format!("\x1b[{CYAN}m{code}\x1b[39m")),
            _ => continue,
        };
        if marks.start >= copied {
            out += &text[copied..marks.start];
            out += &styled;
            copied = marks.end;
        }
    }
    out + &text[copied..]
}
