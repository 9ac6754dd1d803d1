//! Parses HTML in bounded time and memory. A small page can stand for a huge tree, and the parser's work
//! grows with the square of the depth, so the tree is watched while it grows.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use html5ever::tendril::TendrilSink;
use scraper::{Html, HtmlTreeSink, Node, Selector};

/// The converter to Markdown recurses, so it gets no page that is nested deeper.
const MAX_DEPTH: usize = 400;
/// Elements, attributes and texts.
const MAX_PARTS: usize = 2_000_000;
/// For what shows in no tree, such as one tag with a million attributes.
const PATIENCE: Duration = Duration::from_secs(10);
const STEP_BYTES: usize = 512;
const MAX_MARKDOWN_WORK: usize = 128 << 20;

pub fn selector(text: &str) -> Result<Selector> {
    Selector::parse(text).map_err(|_| anyhow!("{text:?} is not a CSS selector"))
}

fn check_depth(depth: usize) -> Result<()> {
    ensure!(depth <= MAX_DEPTH, "the page is nested more than {MAX_DEPTH} deep");
    Ok(())
}

pub fn parse(mut text: &str) -> Result<Html> {
    let started = Instant::now();
    let mut parser = html5ever::parse_document(HtmlTreeSink::new(Html::new_document()), Default::default());
    let mut nodes = 0;
    let mut parts = 0;
    while !text.is_empty() {
        let (step, rest) = text.split_at(text.floor_char_boundary(STEP_BYTES));
        text = rest;
        parser.process(step.into());
        let mut html = parser.tokenizer.sink.sink.0.borrow_mut();
        html.errors.clear();
        let count = html.tree.nodes().len();
        for node in html.tree.nodes().rev().take(count - nodes) {
            parts += 1 + node.value().as_element().map_or(0, |element| element.attrs.len());
        }
        nodes = count;
        check_depth(html.tree.nodes().next_back().map_or(0, |newest| newest.ancestors().count()))?;
        ensure!(parts <= MAX_PARTS, "the page has more than {MAX_PARTS} elements, attributes and texts");
        ensure!(started.elapsed() < PATIENCE, "the page takes more than {} s to parse", PATIENCE.as_secs());
    }
    Ok(parser.finish())
}

/// Markdown fills each row of a table to the longest, repeats the address of a link that was left open,
/// and writes a line again for each quotation or list around it.
pub fn check_markdown_size(html: &Html) -> Result<()> {
    let is_one_of =
        |node: &Node, names: &[&str]| node.as_element().is_some_and(|tag| names.contains(&tag.name()));
    let mut work = 0;
    let mut tables = HashMap::new();
    let mut waiting = vec![(html.tree.root(), 0, 0)];
    while let Some((node, depth, indents)) = waiting.pop() {
        // Misnested tags move nodes down after they were first seen.
        check_depth(depth)?;
        let inside = indents + usize::from(is_one_of(node.value(), &["blockquote", "li"]));
        waiting.extend(node.children().map(|child| (child, depth + 1, inside)));
        let lines = node.value().as_text().map_or(1, |text| text.lines().count());
        let attributes = node.value().as_element().into_iter().flat_map(|element| element.attrs());
        work += lines * indents * indents + attributes.map(|(_, value)| value.len()).sum::<usize>();
        if is_one_of(node.value(), &["tr"]) {
            let table = node.ancestors().find(|outer| is_one_of(outer.value(), &["table"]));
            let (rows, columns) = tables.entry(table.map(|table| table.id())).or_insert((0, 0));
            *rows += 1;
            *columns = node.children().count().max(*columns);
        }
    }
    work += tables.values().map(|(rows, columns)| rows * columns * "|     ".len()).sum::<usize>();
    ensure!(
        work <= MAX_MARKDOWN_WORK,
        "the page's tables, lists or links are too large to write as Markdown"
    );
    Ok(())
}
