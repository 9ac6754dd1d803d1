//! A short map of the codebase for a prompt: the files that the rest depends on most, with their
//! best-known names.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Language;
use super::facts::Kind;
use super::index::Entry;
use super::scan::{self, Options, Read, Readable, Walk};
use super::snapshot::{File, Snapshot};
use crate::mounts::{Located, Mounts, inside};

const MAX_FILES: usize = 1000;
const NAMES_PER_FILE: usize = 6;
/// A tree within both limits is parsed in a few milliseconds.
const TINY_ENTRIES: usize = 100;
const TINY_BYTES: u64 = 24 << 10;
/// Paths and identifiers take more tokens than prose.
const CHARS_PER_TOKEN: usize = 3;

#[derive(Serialize, Deserialize)]
pub struct Line {
    path: String,
    names: Vec<String>,
}

/// The most used first.
pub fn of(snapshot: &Snapshot) -> Vec<Line> {
    let line = |file: &File| {
        let top = file.facts.symbols[1..].iter().filter(|symbol| {
            file.facts.is_top_level(symbol)
                && !symbol.is_test
                && !matches!(symbol.kind, Kind::Impl | Kind::Module)
        });
        let mut scored: Vec<_> = top
            .map(|symbol| {
                let uses = snapshot.users(&symbol.name).len() as f32
                    / snapshot.definitions("", &symbol.name).len() as f32;
                ((1.0 + uses).ln() * if symbol.is_public { 1.0 } else { 0.2 }, &symbol.name)
            })
            .collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.dedup();
        scored.truncate(NAMES_PER_FILE);
        let weight =
            scored.iter().map(|(score, _)| score).sum::<f32>() * if file.is_test() { 0.1 } else { 1.0 };
        (
            weight,
            Line {
                path: file.path.clone(),
                names: scored.into_iter().map(|(_, name)| name.clone()).collect(),
            },
        )
    };
    let code = snapshot.files.iter().filter(|file| file.language != Language::Markdown);
    let mut lines: Vec<_> = code.map(line).filter(|(_, line)| !line.names.is_empty()).collect();
    lines.sort_by(|a, b| b.0.total_cmp(&a.0));
    lines.into_iter().take(MAX_FILES).map(|(_, line)| line).collect()
}

/// `None` as soon as the tree turns out not to be tiny.
pub(super) fn of_tiny_tree(mounts: &Mounts, root: &Located, readable: Readable) -> Option<Vec<Line>> {
    let options = Options::default();
    let mut files = Vec::new();
    let mut bytes = 0;
    for (step, found) in Walk::new(root, &options, readable).ok()?.steps().enumerate() {
        let found = found
            .filter(|file| Language::of(&file.path).is_some_and(|language| language != Language::Markdown));
        bytes += found.as_ref().map_or(0, |file| file.size);
        files.extend(found);
        if step > TINY_ENTRIES || bytes > TINY_BYTES {
            return None;
        }
    }
    let mut entries = BTreeMap::new();
    for file in files {
        if let Read::Changed(summary, facts) = scan::read(&file, mounts.at(file.real.clone()), None) {
            entries.insert(file.path, Entry { summary, facts: facts.map(Arc::new) });
        }
    }
    Some(of(&Snapshot::new(&entries)))
}

/// As many of the lines that `is_shown` accepts as fit, in the order of their paths.
pub fn render(lines: &[Line], base: &str, max_tokens: usize, is_shown: impl Fn(&str) -> bool) -> String {
    let mut room = max_tokens.saturating_mul(CHARS_PER_TOKEN);
    let mut kept = Vec::new();
    for Line { path, names } in lines.iter().filter(|line| is_shown(&line.path)) {
        let path = inside(path, base).unwrap_or(path).replace(char::is_control, " ");
        let text = format!("{path}: {}", names.join(", "));
        let Some(left) = room.checked_sub(text.len() + 1) else { break };
        room = left;
        kept.push(text);
    }
    kept.sort();
    kept.join("\n")
}
