//! `codebase_map` and `package_summary`: what there is.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Level, Mention, cut, files_of, is_visible, query, reads_project, scope, user_may_read, with_graph,
};
use crate::code::facts::{EdgeKind, Kind};
use crate::code::{Graph, Id, Language, digest};
use crate::gate::Effect;
use crate::mounts::WORKSPACE;
use crate::tools::{Call, Tool};

/// Lists the packages, folders, files or symbols of the codebase.
#[derive(Deserialize, JsonSchema)]
pub struct CodebaseMap {
    level: Option<Level>,
    /// Only what is in this folder, file or symbol.
    root_fqn: Option<String>,
    max_entries: Option<usize>,
    #[serde(default)]
    include_metrics: bool,
    /// Gives only `text`, a map of this size for a prompt. It is empty rather than wait for an index.
    digest_tokens: Option<usize>,
}

#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
struct Metrics {
    files: usize,
    symbols: usize,
    lines: u32,
    /// The sum of the functions' cyclomatic complexity.
    complexity: u32,
}

#[derive(Serialize, JsonSchema)]
struct Entry {
    fqn: String,
    name: String,
    kind: String,
    language: &'static str,
    metrics: Option<Metrics>,
}

#[derive(Default, Serialize, JsonSchema)]
struct Totals {
    packages: usize,
    #[serde(flatten)]
    metrics: Metrics,
}

#[derive(Serialize, JsonSchema)]
pub struct Map {
    level: Level,
    entries: Vec<Entry>,
    totals: Totals,
    text: Option<String>,
    truncated: bool,
}

fn measure(graph: &Graph, ids: &[Id]) -> Metrics {
    let mut metrics = Metrics::default();
    for symbol in ids.iter().map(|id| graph.symbol(*id)) {
        match symbol.kind {
            Kind::File => {
                metrics.files += 1;
                metrics.lines += symbol.span.lines();
            }
            _ => metrics.symbols += 1,
        }
        metrics.complexity += if symbol.kind.is_callable() { symbol.branches + 1 } else { 0 };
    }
    if let (0, Some(first)) = (metrics.files, ids.first()) {
        metrics.lines = graph.symbol(*first).span.lines();
    }
    metrics
}

/// The one that most of the files are in, with Markdown last.
fn main_language(graph: &Graph, ids: &[Id]) -> &'static str {
    let mut counts: IndexMap<&str, usize> = IndexMap::new();
    for file in files_of(ids) {
        *counts.entry(graph.file(file).language.name()).or_default() += 1;
    }
    let most = counts.into_iter().max_by_key(|(name, count)| (*name != Language::Markdown.name(), *count));
    most.map_or("", |(name, _)| name)
}

impl CodebaseMap {
    fn answer(self, graph: &Graph) -> Result<Map> {
        let ids = scope(graph, self.root_fqn.as_deref())?;
        let level = self.level.unwrap_or(if self.root_fqn.is_some() { Level::File } else { Level::Package });
        let limit = self.max_entries.unwrap_or(200);
        let mut groups: IndexMap<String, Vec<Id>> = IndexMap::new();
        if level == Level::Symbol {
            let symbols = ids.iter().filter(|id| id.symbol > 0).take(limit.saturating_add(1));
            groups.extend(symbols.map(|id| (graph.fqn(*id), graph.subtree(*id).collect())));
        } else {
            for of_file in ids.chunk_by(|a, b| a.file == b.file) {
                groups.entry(level.group(graph, of_file[0])).or_default().extend(of_file);
            }
            groups.sort_keys();
        }
        let truncated = groups.len() > limit;
        let entry = |(fqn, ids): (String, Vec<Id>)| {
            let (name, kind) = level.describe(graph, ids[0]);
            let metrics = self.include_metrics.then(|| measure(graph, &ids));
            Entry { fqn, name, kind, language: main_language(graph, &ids), metrics }
        };
        let packages: BTreeSet<_> =
            files_of(&ids).into_iter().map(|file| graph.file(file).package()).collect();
        let totals = Totals { packages: packages.len(), metrics: measure(graph, &ids) };
        Ok(Map {
            level,
            entries: groups.into_iter().take(limit).map(entry).collect(),
            totals,
            text: None,
            truncated,
        })
    }
}

fn digest_at_hand(call: &Call, max_tokens: usize) -> Result<Map> {
    let project = call.locate(WORKSPACE)?;
    let at_hand =
        || call.toolbox.code.digest_at_hand(&call.services.mounts, &project, user_may_read(call, &project));
    let lines = if call.services.settings.raggable_tree.enabled { at_hand() } else { Default::default() };
    let is_visible = is_visible(call);
    let is_shown = |path: &str| is_visible(path) && call.locate(path).is_ok_and(|file| file.exists());
    let text = digest::render(&lines, &call.file(0)?.shown, max_tokens, is_shown);
    Ok(Map {
        level: Level::File,
        entries: Vec::new(),
        totals: Totals::default(),
        text: Some(text),
        truncated: false,
    })
}

impl Tool for CodebaseMap {
    const NAME: &'static str = "codebase_map";
    const CUT: usize = super::CUT;
    type Output = Map;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        reads_project(call)
    }

    async fn run(self, call: &Call) -> Result<Map> {
        match self.digest_tokens {
            Some(max_tokens) => call.work(u64::MAX, move |call| digest_at_hand(call, max_tokens)).await,
            None => with_graph(call, |graph, _| self.answer(graph)).await,
        }
    }
}

/// Sums up a package or folder: its size, what it depends on, what it exports and where it starts.
#[derive(Deserialize, JsonSchema)]
pub struct PackageSummary {
    /// Its folder, or its name.
    fqn: Option<String>,
    include_dependencies: Option<bool>,
    include_public_exports: Option<bool>,
    max_exports: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Package {
    fqn: String,
    name: String,
    file_count: usize,
    symbol_count: usize,
    /// The folders of packages in the index, then the names of those outside it.
    dependencies: Option<Vec<String>>,
    public_exports: Option<Vec<Mention>>,
    entry_points: Vec<String>,
    truncated: bool,
}

query!(PackageSummary, "package_summary", Package);

impl PackageSummary {
    fn answer(self, graph: &Graph, _: &Call) -> Result<Package> {
        let asked = self.fqn.as_deref().unwrap_or(".");
        let fqn = graph.place(asked);
        let mut files = graph.files_in(&fqn);
        ensure!(
            !files.is_empty(),
            "no package or folder with code is named {asked}; codebase_map lists them"
        );
        if graph.packages.contains_key(&fqn) && files.iter().any(|file| graph.file(*file).package() == fqn) {
            files.retain(|file| graph.file(*file).package() == fqn);
        }
        let dependencies = || {
            let edges = graph.edges_from(&files, &[EdgeKind::Imports]);
            let outward = edges.iter().filter(|edge| files.binary_search(&edge.to.file).is_err());
            let mut all: BTreeSet<_> = outward.map(|edge| graph.file(edge.to.file).package()).collect();
            all.extend(files.iter().flat_map(|file| graph.external_imports(*file)));
            all.into_iter().map(String::from).collect()
        };
        let ids: Vec<_> = files.iter().flat_map(|file| graph.subtree(Id::of_file(*file))).collect();
        let shipped = ids.iter().copied().filter(|id| !graph.file(id.file).is_test());
        let is_export = |id: &Id| {
            graph.symbol(*id).is_public && graph.file(id.file).facts.is_top_level(graph.symbol(*id))
        };
        let mut exports: Vec<_> = shipped.clone().filter(is_export).collect();
        let truncated =
            cut(&mut exports, self.max_exports.unwrap_or(50)) && self.include_public_exports != Some(false);
        let is_entry = |id: &Id| match graph.symbol(*id) {
            symbol if symbol.kind == Kind::File => {
                let folder = graph.file(id.file).folder();
                let stem = symbol.name.split('.').next().unwrap_or("");
                (folder == fqn || folder == format!("{fqn}/src"))
                    && graph.file(id.file).language != Language::Markdown
                    && ["index", "main", "lib", "__main__", "Program"].contains(&stem)
            }
            symbol => symbol.kind.is_callable() && symbol.name.eq_ignore_ascii_case("main"),
        };
        let mentions = || exports.iter().map(|id| Mention::new(graph, *id)).collect();
        Ok(Package {
            name: graph.package_name(&fqn).into(),
            file_count: files.len(),
            symbol_count: ids.len() - files.len(),
            dependencies: (self.include_dependencies != Some(false)).then(dependencies),
            public_exports: (self.include_public_exports != Some(false)).then(mentions),
            entry_points: shipped.filter(is_entry).take(50).map(|id| graph.fqn(id)).collect(),
            truncated,
            fqn,
        })
    }
}
