//! The words of a Markdown text, as far as they are worth reading aloud.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// A long text ends at the last sentence that ends in the second half of `max_chars`.
pub fn spoken(markdown: &str, max_chars: usize) -> String {
    let mut words = String::new();
    let mut is_skipped = false;
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Start(Tag::CodeBlock(_) | Tag::Table(_)) => is_skipped = true,
            Event::End(TagEnd::CodeBlock | TagEnd::Table) => is_skipped = false,
            Event::Text(text) | Event::Code(text) if !is_skipped => words += &text,
            Event::SoftBreak | Event::HardBreak => words.push(' '),
            Event::Start(Tag::Item) | Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Item)
                if !words.ends_with('\n') =>
            {
                words.push('\n')
            }
            _ => {}
        }
    }
    let words = words.trim();
    let Some((limit, _)) = words.char_indices().nth(max_chars) else { return words.into() };
    let ends =
        words[..limit].rmatch_indices(['.', '!', '?', '。', '\n']).map(|(at, mark)| (at + mark.len(), mark));
    let mut ends = ends.filter(|(end, mark)| *mark != "." || words[*end..].starts_with(char::is_whitespace));
    let end = ends.next().map(|(end, _)| end).filter(|end| *end > limit / 2);
    words[..end.unwrap_or(limit)].trim_end().into()
}
