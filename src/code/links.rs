//! The edges of the graph, worked out for the symbols that a query comes to.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Deserialize;

use super::facts::{EdgeKind, Kind, Reference};
use super::snapshot::Id;
use super::{Graph, Language};

const MIN_FILES_PER_THREAD: usize = 128;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    #[serde(alias = "downstream", alias = "outgoing", alias = "out", alias = "callees")]
    Forward,
    #[serde(alias = "upstream", alias = "incoming", alias = "in", alias = "callers")]
    Backward,
    Both,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub from: Id,
    pub to: Id,
    pub kind: EdgeKind,
    /// Only the name says that this is the target.
    pub by_name: bool,
    /// In the file of `from`.
    pub line: u32,
}

impl Edge {
    pub fn other_end(&self, id: Id) -> Id {
        if self.from == id { self.to } else { self.from }
    }
}

pub struct Reached {
    pub id: Id,
    pub depth: usize,
    pub through: Edge,
    /// Some edge on the way was found by name.
    pub by_name: bool,
}

impl Graph {
    pub fn edges_of(&self, file: u32, reference: &Reference) -> impl Iterator<Item = Edge> {
        let targets = self.resolve(file, reference);
        let from = Id { file, symbol: reference.from };
        targets.ids.into_iter().map(move |to| {
            // C# lists classes and interfaces together.
            let is_contract =
                self.symbol(to).kind == Kind::Interface && self.symbol(from).kind != Kind::Interface;
            let kind = match reference.kind {
                EdgeKind::Extends if is_contract => EdgeKind::Implements,
                kind => kind,
            };
            Edge { from, to, kind, by_name: targets.by_name, line: reference.line }
        })
    }

    /// Of a package or namespace, only the files that declare something this one mentions.
    pub fn import_edges(&self, file: u32) -> Vec<Edge> {
        let own = self.file(file);
        let is_document = own.language == Language::Markdown;
        let kind = if is_document { EdgeKind::Documents } else { EdgeKind::Imports };
        let mut used: Option<FxHashSet<u32>> = None;
        let mut edges = Vec::new();
        for (import, targets) in own.facts.imports.iter().zip(self.targets(file)) {
            let from = Id { file, symbol: if is_document { import.from } else { 0 } };
            for &target in targets.iter().filter(|target| **target != file && self.sees(**target)) {
                let is_named = targets.len() == 1 && import.line > 0;
                if is_named || used.get_or_insert_with(|| self.files_used_by(file)).contains(&target) {
                    edges.push(Edge {
                        from,
                        to: Id::of_file(target),
                        kind,
                        by_name: false,
                        line: import.line,
                    });
                }
            }
        }
        edges.sort();
        edges.dedup_by_key(|edge| (edge.from, edge.to));
        edges
    }

    fn files_used_by(&self, file: u32) -> FxHashSet<u32> {
        let edges =
            self.file(file).facts.references.iter().flat_map(|reference| self.edges_of(file, reference));
        edges.filter(|edge| !edge.by_name).map(|edge| edge.to.file).collect()
    }

    /// The packages from outside that a file imports.
    pub fn external_imports(&self, file: u32) -> impl Iterator<Item = &str> {
        let own = self.file(file);
        let imports = own.facts.imports.iter().zip(self.targets(file));
        let outside = imports.filter(|(import, targets)| targets.is_empty() && import.line > 0);
        outside.filter_map(|(import, _)| {
            let module = import.module.as_str();
            let package = match own.language {
                Language::Markdown => "",
                _ if module.starts_with('.') => "",
                Language::Rust => module.split("::").next()?,
                Language::Python => module.split('.').next()?,
                Language::Go | Language::Java | Language::CSharp => module,
                _ => module
                    .match_indices('/')
                    .nth(usize::from(module.starts_with('@')))
                    .map_or(module, |(at, _)| &module[..at]),
            };
            let is_local_enum = own.language == Language::Rust && package.starts_with(char::is_uppercase);
            (!matches!(package, "" | "crate" | "self" | "super") && !is_local_enum).then_some(package)
        })
    }

    /// The paths in a Markdown file that lead to no file.
    pub fn dead_links(&self, file: u32) -> impl Iterator<Item = &str> {
        let links = self.file(file).facts.imports.iter().zip(self.targets(file));
        links
            .filter(|(_, files)| !files.iter().any(|file| self.sees(*file)))
            .map(|(link, _)| link.module.as_str())
    }

    pub fn outgoing(&self, id: Id) -> Vec<Edge> {
        let file = self.file(id.file);
        let references = file.facts.references_from(id.symbol);
        let mut edges: Vec<_> =
            references.iter().flat_map(|reference| self.edges_of(id.file, reference)).collect();
        if id.symbol == 0 || file.language == Language::Markdown {
            edges.extend(self.import_edges(id.file).into_iter().filter(|edge| edge.from == id));
        }
        edges
    }

    pub fn incoming(&self, id: Id) -> Vec<Edge> {
        if id.symbol == 0 {
            let imports =
                |file: u32| self.targets(file).iter().any(|files| files.binary_search(&id.file).is_ok());
            let importers = (0..self.files.len() as u32)
                .into_par_iter()
                .filter(|file| imports(*file) && self.sees(*file));
            return importers
                .flat_map_iter(|file| self.import_edges(file))
                .filter(|edge| edge.to == id)
                .collect();
        }
        let symbol = self.symbol(id);
        let is_export = |name: &str| name == symbol.name || (symbol.is_default_export && name == "default");
        let mut users = self.users(&symbol.name).to_vec();
        if symbol.is_default_export {
            users.extend(self.users("default"));
            users.sort();
            users.dedup();
        }
        let may_lead_here = self.sieve(id);
        let from_file = |file: u32| -> Vec<Edge> {
            let facts = &self.file(file).facts;
            let aliases: Vec<_> = facts.imports.iter().filter(|import| is_export(&import.name)).collect();
            let is_its_name =
                |name: &String| *name == symbol.name || aliases.iter().any(|import| import.alias == *name);
            let names: Vec<u32> =
                (0..).zip(&facts.names).filter(|(_, name)| is_its_name(name)).map(|(at, _)| at).collect();
            let references = facts.references.iter().filter(|reference| {
                names.contains(&reference.name) && may_lead_here(file, reference) && self.sees(file)
            });
            references
                .flat_map(|reference| self.edges_of(file, reference))
                .filter(|edge| edge.to == id)
                .collect()
        };
        users.into_par_iter().with_min_len(MIN_FILES_PER_THREAD).flat_map_iter(from_file).collect()
    }

    /// The exact ones first.
    pub fn edges(&self, id: Id, direction: Direction, kinds: &[EdgeKind]) -> Vec<Edge> {
        let mut edges = if direction == Direction::Backward { Vec::new() } else { self.outgoing(id) };
        if direction != Direction::Forward {
            edges.extend(self.incoming(id));
        }
        edges.retain(|edge| kinds.contains(&edge.kind));
        edges.sort_by_key(|edge| edge.by_name);
        edges
    }

    /// Every edge that starts in these files.
    pub fn edges_from(&self, files: &[u32], kinds: &[EdgeKind]) -> Vec<Edge> {
        let of_file = |&file: &u32| {
            let mut edges = self.import_edges(file);
            if kinds != [EdgeKind::Imports] {
                edges.extend(
                    self.file(file)
                        .facts
                        .references
                        .iter()
                        .flat_map(|reference| self.edges_of(file, reference)),
                );
            }
            edges.retain(|edge| kinds.contains(&edge.kind));
            edges
        };
        files.par_iter().flat_map_iter(of_file).collect()
    }

    /// Breadth first, without the seeds. It stops at one more than `max_nodes`.
    pub fn reach(
        &self,
        seeds: &[Id],
        edges: impl Fn(Id) -> Vec<Edge>,
        max_depth: usize,
        max_nodes: usize,
    ) -> Vec<Reached> {
        let mut is_guessed: FxHashMap<Id, bool> = seeds.iter().map(|id| (*id, false)).collect();
        let mut reached = Vec::new();
        let mut frontier = seeds.to_vec();
        for depth in 1..=max_depth {
            frontier.sort_by_key(|id| is_guessed[id]);
            let mut steps = Vec::new();
            for &id in &frontier {
                let step = |edge: Edge| (is_guessed[&id] || edge.by_name, edge.other_end(id), edge);
                steps.extend(
                    edges(id).into_iter().map(step).filter(|(_, next, _)| !is_guessed.contains_key(next)),
                );
                if steps.len() > max_nodes.saturating_mul(20) {
                    break;
                }
            }
            steps.sort_by_key(|(by_name, ..)| *by_name);
            frontier.clear();
            for (by_name, id, through) in steps {
                if reached.len() <= max_nodes && !is_guessed.contains_key(&id) {
                    is_guessed.insert(id, by_name);
                    frontier.push(id);
                    reached.push(Reached { id, depth, through, by_name });
                }
            }
            if frontier.is_empty() || reached.len() > max_nodes {
                break;
            }
        }
        reached
    }
}
