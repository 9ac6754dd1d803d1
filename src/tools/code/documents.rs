//! `documented_in` and `documents_of`: the links between Markdown and the code that it names.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Related, cut, query};
use crate::code::facts::EdgeKind;
use crate::code::{Direction, Graph, Language};
use crate::tools::Call;

const MAX_LISTED: usize = 500;

/// Finds the Markdown sections that name a symbol or file.
#[derive(Deserialize, JsonSchema)]
pub struct DocumentedIn {
    fqn: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Sections {
    sections: Vec<Related>,
    /// The name that was asked for, if nothing has it.
    unresolved: Vec<String>,
    truncated: bool,
}

query!(DocumentedIn, "documented_in", Sections);

impl DocumentedIn {
    fn answer(self, graph: &Graph, _: &Call) -> Result<Sections> {
        let ids = graph.find_all(&self.fqn);
        let edges = ids.iter().flat_map(|id| graph.edges(*id, Direction::Backward, &[EdgeKind::Documents]));
        let mut sections = Related::ranked(graph, edges.map(|edge| (edge.from, edge)));
        let unresolved = ids.is_empty().then_some(self.fqn).into_iter().collect();
        Ok(Sections { truncated: cut(&mut sections, MAX_LISTED), sections, unresolved })
    }
}

/// Finds the symbols and files that a Markdown file names.
#[derive(Deserialize, JsonSchema)]
pub struct DocumentsOf {
    path: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Symbols {
    symbols: Vec<Related>,
    /// Names in backticks, and links, that lead to nothing in the index.
    unresolved: Vec<String>,
    truncated: bool,
}

query!(DocumentsOf, "documents_of", Symbols);

impl DocumentsOf {
    fn answer(self, graph: &Graph, _: &Call) -> Result<Symbols> {
        let mut files = graph.files_in(&self.path);
        files.retain(|file| graph.file(*file).language == Language::Markdown);
        ensure!(!files.is_empty(), "there is no indexed Markdown at {}", self.path);
        let edges = graph.edges_from(&files, &[EdgeKind::Documents]);
        let mut symbols = Related::ranked(graph, edges.iter().map(|edge| (edge.to, *edge)));
        let mut unresolved = BTreeSet::new();
        for file in files {
            let facts = &graph.file(file).facts;
            for reference in facts.references.iter().filter(|it| graph.edges_of(file, it).next().is_none()) {
                let name = format!("{}.{}", facts.name(reference.qualifier), facts.name(reference.name));
                unresolved.insert(name.trim_start_matches('.').to_owned());
            }
            unresolved.extend(graph.dead_links(file).map(String::from));
        }
        let mut unresolved = unresolved.into_iter().collect();
        let truncated = cut(&mut symbols, MAX_LISTED) | cut(&mut unresolved, MAX_LISTED);
        Ok(Symbols { symbols, unresolved, truncated })
    }
}
