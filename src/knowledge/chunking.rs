//! The four ways to cut a text into chunks. A chunk is always one unchanged stretch of the text.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

use super::terms;
use crate::settings::{Chunking, Ingestion};

type Span = Range<usize>;

const BLANK_LINES: &str = r"\n(\s*\n)+";
const FULL_STOP: &str = r#"[.!?]["')\]]*\s+|[。！？]"#;
/// Where a text may be cut, from the best place to the worst. The cut is at the end of a match.
static SEAMS: LazyLock<[Regex; 4]> = LazyLock::new(|| [BLANK_LINES, r"\n", FULL_STOP, r"\s+"].map(pattern));
/// A single line break inside a paragraph ends no sentence.
static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{FULL_STOP}|{BLANK_LINES}")));
const ABBREVIATIONS: [&str; 8] = ["e.g.", "i.e.", " vs.", "Mr.", "Mrs.", "Ms.", "Dr.", "St."];
const MAX_HEADING_CHARS: usize = 100;
/// Parsing Markdown can take forty times its size in memory. A larger file is cut as plain text.
const MAX_MARKDOWN_BYTES: usize = 16 << 20;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

#[derive(Clone, Copy, Debug)]
pub struct Chunker {
    pub strategy: Chunking,
    pub size: usize,
    pub overlap: usize,
}

#[derive(Clone, Debug)]
pub struct Chunk {
    pub text: String,
    /// The file's name and the headings above the chunk. They are searched with it.
    pub context: String,
    /// In UTF-16 units, as a script counts.
    pub start: u32,
    pub line: u32,
}

impl Chunk {
    pub fn searched(&self) -> String {
        searched(&self.context, &self.text)
    }
}

pub fn searched(context: &str, text: &str) -> String {
    format!("{context}\n{text}")
}

impl Chunker {
    pub fn new(settings: &Ingestion, strategy: Option<Chunking>) -> Self {
        let strategy = strategy.unwrap_or(settings.chunking_strategy);
        Self { strategy, size: settings.chunk_size.max(1), overlap: settings.chunk_overlap }
    }

    /// `cohesion` is for `semantic`: how alike each sentence and the next are, by their vectors.
    pub fn cut(&self, name: &str, text: &str, cohesion: Option<Vec<f32>>) -> Vec<Chunk> {
        let is_markdown = text.len() <= MAX_MARKDOWN_BYTES
            && [".md", ".markdown", ".mdx"].iter().any(|end| name.to_lowercase().ends_with(end));
        let headings = if is_markdown { headings(text) } else { Vec::new() };
        let whole = 0..text.len();
        let spans = match self.strategy {
            Chunking::Recursive => self.split(text, whole, 0),
            Chunking::Sentence => self.pack(text, sentences(text), 0),
            Chunking::Structural if is_markdown => {
                let sections = parts(whole, section_starts(text, &headings));
                sections.flat_map(|section| self.split(text, section, 0)).collect()
            }
            Chunking::Structural => self.pack(text, parts(whole, block_starts(text)), 0),
            Chunking::Semantic => {
                topics(text, cohesion).into_iter().flat_map(|topic| self.pack(text, topic, 0)).collect()
            }
        };
        let mut position = Position::default();
        let chunk = |span: Span| {
            let own_start = span.end - text[span.clone()].trim_start().len();
            let start = self.reach_back(text, position.byte..own_start);
            position.advance(text, start);
            let above = headings[..headings.partition_point(|(at, _)| *at <= own_start)].last();
            Chunk {
                text: text[start..span.end].trim_end().into(),
                context: above.map_or(name.into(), |(_, trail)| format!("{name} > {trail}")),
                start: position.units,
                line: position.line + 1,
            }
        };
        spans.into_iter().filter(|span| !text[span.clone()].trim().is_empty()).map(chunk).collect()
    }

    /// The first word that starts within the overlap, at the end of `before`.
    fn reach_back(&self, text: &str, before: Span) -> usize {
        let letters = text[before.clone()].char_indices().rev().take(self.overlap);
        let space = letters.filter(|(_, letter)| letter.is_whitespace()).last();
        space
            .map_or(before.end, |(at, _)| before.end - text[before.start + at..before.end].trim_start().len())
    }

    fn split(&self, text: &str, span: Span, level: usize) -> Vec<Span> {
        let inside = &text[span.clone()];
        let start = span.start;
        match SEAMS.get(level) {
            Some(seam) => {
                self.pack(text, parts(span, seam.find_iter(inside).map(|at| start + at.end())), level + 1)
            }
            None => parts(span, inside.char_indices().step_by(self.size).map(|(at, _)| start + at)).collect(),
        }
    }

    /// Joins neighbours while they fit. One that is too long alone is split at the seams of `level`.
    fn pack(&self, text: &str, pieces: impl IntoIterator<Item = Span>, level: usize) -> Vec<Span> {
        let mut packed: Vec<Span> = Vec::new();
        let mut room = 0;
        for piece in pieces {
            let chars = text[piece.clone()].chars().count();
            match packed.last_mut() {
                Some(last) if chars <= room => last.end = piece.end,
                _ if chars <= self.size => {
                    packed.push(piece);
                    room = self.size;
                }
                _ => packed.extend(self.split(text, piece, level)),
            }
            room = room.saturating_sub(chars);
        }
        packed
    }
}

#[derive(Default)]
struct Position {
    byte: usize,
    units: u32,
    line: u32,
}

impl Position {
    fn advance(&mut self, text: &str, to: usize) {
        let passed = &text[self.byte..to];
        self.units += passed.encode_utf16().count() as u32;
        self.line += passed.matches('\n').count() as u32;
        self.byte = to;
    }
}

/// A span, cut at each of the rising offsets.
fn parts(span: Span, cuts: impl IntoIterator<Item = usize>) -> impl Iterator<Item = Span> {
    let mut start = span.start;
    let part = move |end| std::mem::replace(&mut start, end)..end;
    cuts.into_iter().chain([span.end]).map(part).filter(|part| !part.is_empty())
}

pub fn sentences(text: &str) -> Vec<Span> {
    let ends = SENTENCE_END.find_iter(text).filter(|end| {
        let before = &text.as_bytes()[..=end.start()];
        !ABBREVIATIONS.iter().any(|short| before.ends_with(short.as_bytes()))
    });
    parts(0..text.len(), ends.map(|end| end.end())).collect()
}

/// Where each heading starts, and its title after those of the headings above it.
fn headings(text: &str) -> Vec<(usize, String)> {
    let mut above = Vec::new();
    let mut found = Vec::new();
    for (event, span) in Parser::new(text).into_offset_iter() {
        let Event::Start(Tag::Heading { level, .. }) = event else { continue };
        above.retain(|(higher, _)| *higher < level);
        above.push((
            level,
            crate::words::brief(text[span.clone()].trim_start_matches('#'), MAX_HEADING_CHARS),
        ));
        let titles: Vec<_> = above.iter().map(|(_, title)| title.as_str()).collect();
        found.push((span.start, titles.join(" > ")));
    }
    found
}

/// A heading with nothing under it stays with the next one.
fn section_starts(text: &str, headings: &[(usize, String)]) -> Vec<usize> {
    let later = headings.windows(2).filter(|pair| text[pair[0].0..pair[1].0].trim().contains('\n'));
    headings.first().into_iter().chain(later.map(|pair| &pair[1])).map(|(at, _)| *at).collect()
}

/// In code and plain text, a block starts at an unindented line after a blank one.
fn block_starts(text: &str) -> impl Iterator<Item = usize> {
    let opens = |next: char| !next.is_whitespace() && !"})]".contains(next);
    SEAMS[0].find_iter(text).map(|gap| gap.end()).filter(move |at| text[*at..].starts_with(opens))
}

/// Runs of sentences. One ends where cohesion dips well under its mean.
fn topics(text: &str, cohesion: Option<Vec<f32>>) -> Vec<Vec<Span>> {
    let sentences = sentences(text);
    let cohesion = cohesion.unwrap_or_else(|| shared_words(text, &sentences));
    let count = cohesion.len().max(1) as f32;
    let mean = cohesion.iter().sum::<f32>() / count;
    let deviation = (cohesion.iter().map(|each| (each - mean).powi(2)).sum::<f32>() / count).sqrt();
    let dips = (0..cohesion.len()).filter(|&gap| {
        let around = &cohesion[gap.saturating_sub(1)..cohesion.len().min(gap + 2)];
        cohesion[gap] < mean - deviation / 2.0 - f32::EPSILON
            && around.iter().all(|near| *near >= cohesion[gap])
    });
    parts(0..sentences.len(), dips.map(|gap| gap + 1)).map(|run| sentences[run].to_vec()).collect()
}

/// Cohesion without vectors: the words that the two sentences on each side of a gap have in common.
fn shared_words(text: &str, sentences: &[Span]) -> Vec<f32> {
    let words =
        |first: usize, last: usize| terms::telling(&text[sentences[first].start..sentences[last].end]);
    let across = |next: usize| {
        let last = (next + 1).min(sentences.len() - 1);
        terms::likeness(&words(next.saturating_sub(2), next - 1), &words(next, last))
    };
    (1..sentences.len()).map(across).collect()
}
