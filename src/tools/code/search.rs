//! `codebase_search` and `statement_query`.

use anyhow::Result;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Level, cut, files_of, passes, query, relative, scope, text_of};
use crate::code::facts::{Kind, Statement, StatementKind};
use crate::code::search::{Origin, coverage};
use crate::code::{Graph, Id, Language};
use crate::mounts::WORKSPACE;
use crate::tools::Call;
use crate::words::brief;

/// Finds functions, types and other symbols by the words in their names, signatures and comments.
#[derive(Deserialize, JsonSchema)]
pub struct CodebaseSearch {
    query: String,
    top_k: Option<usize>,
    /// `exact` finds only the very name.
    mode: Option<String>,
    #[serde(default)]
    levels: Vec<Level>,
    min_score: Option<f32>,
    #[serde(default)]
    filter_kinds: Vec<Kind>,
    #[serde(default)]
    filter_languages: Vec<String>,
    /// Folders, or the names of packages.
    #[serde(default)]
    filter_packages: Vec<String>,
    include_signature: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Hit {
    fqn: String,
    name: String,
    kind: Kind,
    path: String,
    line: u32,
    score: f64,
    match_origin: Origin,
    signature: Option<String>,
    summary_short: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Hits {
    hits: Vec<Hit>,
    total_candidates: usize,
    refreshed_files: usize,
    truncated: bool,
}

fn rounded(score: f32) -> f64 {
    (f64::from(score) * 1000.0).round() / 1000.0
}

fn listed(found: &Hits) -> String {
    let line = |hit: &Hit| {
        let fqn = relative(WORKSPACE, &hit.fqn);
        let signature = hit.signature.as_deref().unwrap_or("");
        format!("{fqn} (line {}) {signature}  {}", hit.line, hit.summary_short).trim_end().to_owned()
    };
    let mut lines: Vec<_> = found.hits.iter().map(line).collect();
    lines.extend(
        found.truncated.then(|| format!("[The best {} of {}.]", lines.len(), found.total_candidates)),
    );
    if lines.is_empty() { "No symbol matches. grep searches all text.".into() } else { lines.join("\n") }
}

query!(CodebaseSearch, "codebase_search", Hits, listed);

impl CodebaseSearch {
    fn answer(self, graph: &Graph, _: &Call) -> Result<Hits> {
        let languages = self.filter_languages.iter().map(|name| Language::named(name).map(Language::name));
        let languages = languages.collect::<Result<Vec<_>>>()?;
        let mut files: Vec<_> = self.filter_packages.iter().flat_map(|place| graph.files_in(place)).collect();
        files.sort();
        let is_exact = self.mode.is_some_and(|mode| mode.eq_ignore_ascii_case("exact"));
        let exact = if is_exact { graph.find_all(&self.query) } else { Vec::new() };
        let is_wanted = |id: Id| {
            (self.filter_kinds.is_empty() || self.filter_kinds.contains(&graph.symbol(id).kind))
                && passes(&self.levels, if id.symbol == 0 { Level::File } else { Level::Symbol })
                && (languages.is_empty() || languages.contains(&graph.file(id.file).language.name()))
                && (self.filter_packages.is_empty() || files.binary_search(&id.file).is_ok())
                && (!is_exact || exact.binary_search(&id).is_ok())
        };
        let (mut hits, total_candidates) = graph.search(&self.query, &is_wanted, self.top_k.unwrap_or(10));
        let shown = hits.len();
        hits.retain(|hit| hit.score >= self.min_score.unwrap_or(0.0));
        let truncated = hits.len() == shown && shown < total_candidates;
        let describe = |hit: crate::code::search::Hit| {
            let symbol = graph.symbol(hit.id);
            Hit {
                fqn: graph.fqn(hit.id),
                name: symbol.name.clone(),
                kind: symbol.kind,
                path: graph.file(hit.id.file).path.clone(),
                line: symbol.span.start_line,
                score: rounded(hit.score),
                match_origin: hit.origin,
                signature: (self.include_signature != Some(false)).then(|| symbol.signature.clone()),
                summary_short: symbol.summary(),
            }
        };
        let hits = hits.into_iter().map(describe).collect();
        Ok(Hits { hits, total_candidates, refreshed_files: graph.refreshed, truncated })
    }
}

/// Finds statements by their kind, their function and their words.
#[derive(Deserialize, JsonSchema)]
pub struct StatementQuery {
    #[serde(default)]
    kinds: Vec<StatementKind>,
    /// Symbols, files or folders.
    #[serde(default)]
    parent_fqns: Vec<String>,
    /// Words to look for in the statement.
    semantic_query: Option<String>,
    top_k: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct StatementHit {
    /// For symbol_source.
    statement_id: String,
    parent_fqn: String,
    kind: StatementKind,
    start_line: u32,
    end_line: u32,
    /// Its first line.
    text: String,
    score: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Statements {
    hits: Vec<StatementHit>,
    truncated: bool,
}

pub(super) fn statement_id(statement: &Statement) -> String {
    format!("{:?}@{}", statement.kind, statement.span.start_byte).to_lowercase()
}

impl StatementHit {
    pub(super) fn new(graph: &Graph, file: u32, statement: &Statement, text: &str) -> Self {
        Self {
            statement_id: statement_id(statement),
            parent_fqn: graph.fqn(Id { file, symbol: statement.from }),
            kind: statement.kind,
            start_line: statement.span.start_line,
            end_line: statement.span.end_line,
            text: brief(&text[statement.span.bytes()], 200),
            score: None,
        }
    }
}

query!(StatementQuery, "statement_query", Statements);

impl StatementQuery {
    fn answer(self, graph: &Graph, call: &Call) -> Result<Statements> {
        let mut parents = if self.parent_fqns.is_empty() { scope(graph, None)? } else { Vec::new() };
        for name in &self.parent_fqns {
            parents.extend(graph.scope(name)?);
        }
        parents.sort();
        let limit = self.top_k.unwrap_or(50);
        let coverage = self.semantic_query.as_deref().filter(|query| !query.trim().is_empty()).map(coverage);
        let of_file = |&file: &u32| {
            let is_wanted = |statement: &&Statement| {
                passes(&self.kinds, statement.kind)
                    && parents.binary_search(&Id { file, symbol: statement.from }).is_ok()
            };
            let wanted: Vec<_> = graph.file(file).facts.statements.iter().filter(is_wanted).collect();
            let goes_on = !wanted.is_empty() && !call.caller.has_ended();
            let Some(text) = goes_on.then(|| text_of(graph, call, file).ok()).flatten() else {
                return Vec::new();
            };
            // A statement is cut short, which would leave a part of a secret.
            let text = call.guard().blank(text);
            let hit = |statement: &Statement| {
                let own = &text[statement.span.bytes()];
                let score = coverage
                    .as_ref()
                    .map(|coverage| rounded(coverage(&own[..own.floor_char_boundary(2000)])));
                (score != Some(0.0))
                    .then(|| StatementHit { score, ..StatementHit::new(graph, file, statement, &text) })
            };
            wanted.into_iter().filter_map(hit).collect()
        };
        let files = files_of(&parents);
        let mut hits: Vec<_> = match coverage {
            Some(_) => files.par_iter().flat_map_iter(of_file).collect(),
            None => files.iter().flat_map(of_file).take(limit.saturating_add(1)).collect(),
        };
        hits.sort_by(|a, b| b.score.unwrap_or(0.0).total_cmp(&a.score.unwrap_or(0.0)));
        Ok(Statements { truncated: cut(&mut hits, limit), hits })
    }
}
