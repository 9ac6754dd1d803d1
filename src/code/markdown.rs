//! A Markdown file's facts: its sections, and the code and files that they name.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::Language;
use super::declaration::one_line;
use super::facts::{EdgeKind, Facts, Import, Kind, Names, Reference, Span, Symbol};

const MAX_DOC_CHARS: usize = 600;

fn events(text: &str) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
    let body = text.trim_start_matches('\u{feff}');
    let skipped = text.len() - body.len();
    let parser = Parser::new_ext(body, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS | Options::ENABLE_TABLES);
    parser.into_offset_iter().map(move |(event, bytes)| (event, bytes.start + skipped..bytes.end + skipped))
}

/// A section's signature is its heading, with a `#` for each level.
pub fn level(section: &Symbol) -> usize {
    section.signature.bytes().take_while(|byte| *byte == b'#').count()
}

/// Each block, with its fences.
pub fn mermaid_blocks(text: &str) -> impl Iterator<Item = Range<usize>> {
    events(text).filter_map(|(event, bytes)| match event {
        Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) if info.trim() == "mermaid" => Some(bytes),
        _ => None,
    })
}

/// The qualifier and the name of `a.b()` or `a::b`.
fn named(code: &str) -> Option<(&str, &str)> {
    let path = code.split('(').next()?;
    let mut parts = path.rsplit(['.', ':']).filter(|part| !part.is_empty());
    let is_path = path.chars().all(|character| character.is_alphanumeric() || "_.:".contains(character));
    let name = parts.next().filter(|_| is_path)?;
    Some((parts.next().unwrap_or(""), name))
}

pub fn read(text: &str, facts: &mut Facts) {
    let breaks: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    let line_at = |byte: usize| breaks.partition_point(|at| *at < byte) as u32 + 1;
    let close = |section: &mut Symbol, next: usize| {
        let end = text[..next].trim_end().len();
        section.span.end_byte = end as u32;
        section.span.end_line = line_at(end);
        section.body = section.body.take().map(|body| body.start.min(end as u32)..end as u32);
        section.doc = one_line(&section.doc, MAX_DOC_CHARS);
    };
    let mut names = Names::default();
    let mut open: Vec<usize> = Vec::new();
    let mut heading = None;
    for (event, bytes) in events(text) {
        let from = open.last().copied().unwrap_or(0);
        let line = line_at(bytes.start);
        let link =
            |module: &str| Import { from: from as u32, module: module.into(), line, ..Import::default() };
        match &event {
            Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
            Event::End(TagEnd::Heading(depth)) => {
                let depth = *depth as usize;
                while let Some(ended) = open.pop_if(|section| level(&facts.symbols[*section]) >= depth) {
                    close(&mut facts.symbols[ended], bytes.start);
                }
                let parent = open.last().copied().unwrap_or(0);
                let name = one_line(&heading.take().unwrap_or_default(), 200);
                open.push(facts.symbols.len());
                facts.symbols.push(Symbol {
                    path: if parent == 0 {
                        name.clone()
                    } else {
                        format!("{}/{name}", facts.symbols[parent].path)
                    },
                    signature: format!("{} {name}", "#".repeat(depth)),
                    name,
                    kind: Kind::Section,
                    parent: parent as u32,
                    span: Span { start_line: line, start_byte: bytes.start as u32, ..Span::default() },
                    lead: bytes.start as u32,
                    body: Some(bytes.end as u32..0),
                    ..Symbol::default()
                });
            }
            Event::Start(Tag::Link { dest_url, .. }) => {
                let path = dest_url.split('#').next().filter(|path| Language::of(path).is_some());
                facts.imports.extend(path.filter(|path| !path.contains(':')).map(link));
            }
            Event::Code(code) if Language::of(code).is_some() => facts.imports.push(link(code)),
            Event::Code(_) => {
                if let Some((qualifier, name)) = named(text[bytes].trim_matches(['`', ' '])) {
                    // A heading belongs to the section that it opens.
                    let from = if heading.is_some() { facts.symbols.len() } else { from } as u32;
                    let name = names.place(name);
                    let qualifier = names.place(qualifier);
                    let kind = EdgeKind::Documents;
                    facts.references.push(Reference {
                        from,
                        name,
                        qualifier,
                        kind,
                        line,
                        in_loop: false,
                        on_value: false,
                    });
                }
            }
            _ => {}
        }
        let words = heading.as_mut().unwrap_or(&mut facts.symbols[from].doc);
        match event {
            _ if words.len() > MAX_DOC_CHARS => {}
            Event::Text(part) | Event::Code(part) => {
                *words += &part[..part.floor_char_boundary(MAX_DOC_CHARS)]
            }
            Event::SoftBreak | Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::TableCell) => {
                words.push(' ')
            }
            _ => {}
        }
    }
    open.into_iter().for_each(|section| close(&mut facts.symbols[section], text.len()));
    facts.names = names.into_list();
}
