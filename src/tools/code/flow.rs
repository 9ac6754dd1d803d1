//! `flow_trace` and `impact_analysis`: where calls lead, and what a change reaches.

use std::collections::{BTreeMap, VecDeque};

use anyhow::{Context, Result, ensure};
use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DEPENDENCIES, Mention, Related, cut, or_default, query, relative};
use crate::code::facts::EdgeKind;
use crate::code::{Direction, Edge, Graph, Id, Reached};
use crate::mounts::WORKSPACE;
use crate::tools::Call;

/// The number of paths can be exponential, so the search is bounded.
const MAX_PARTIAL_PATHS: usize = 50_000;
const MAX_SEEDS: usize = 10_000;

/// Finds the chains of calls that start at a symbol, or lead from one to another.
#[derive(Deserialize, JsonSchema)]
pub struct FlowTrace {
    from: Option<String>,
    to: Option<String>,
    /// `backward` follows callers.
    direction: Option<Direction>,
    max_depth: Option<usize>,
    max_paths: Option<usize>,
    #[serde(default)]
    edge_kinds: Vec<EdgeKind>,
    /// Also paths that come to a symbol by a second way.
    #[serde(default)]
    include_all_paths: bool,
}

#[derive(Serialize, JsonSchema)]
struct CallSite {
    path: String,
    line: u32,
    /// Only a name links the two, so it may be wrong.
    by_name: bool,
}

#[derive(Serialize, JsonSchema)]
struct Path {
    fqns: Vec<String>,
    /// The number of calls.
    length: usize,
    call_sites: Vec<CallSite>,
    by_name: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Paths {
    paths: Vec<Path>,
    truncated: bool,
}

query!(FlowTrace, "flow_trace", Paths);

#[derive(Clone)]
struct Trail {
    ids: Vec<Id>,
    edges: Vec<Edge>,
}

impl Trail {
    fn describe(self, graph: &Graph) -> Path {
        let site = |edge: &Edge| CallSite {
            path: graph.file(edge.from.file).path.clone(),
            line: edge.line,
            by_name: edge.by_name,
        };
        Path {
            fqns: self.ids.iter().map(|id| graph.fqn(*id)).collect(),
            length: self.edges.len(),
            call_sites: self.edges.iter().map(site).collect(),
            by_name: self.edges.iter().any(|edge| edge.by_name),
        }
    }
}

impl FlowTrace {
    fn answer(self, graph: &Graph, _: &Call) -> Result<Paths> {
        let find = |name: &Option<String>| {
            name.as_deref().filter(|name| !name.is_empty()).map(|name| graph.find(name))
        };
        let (start, goal, usual) = match (find(&self.from).transpose()?, find(&self.to).transpose()?) {
            (Some(from), to) => (from, to, Direction::Forward),
            (None, to) => (to.context("give from, to or both")?, None, Direction::Backward),
        };
        let kinds = or_default(&self.edge_kinds, &[EdgeKind::Calls]);
        let max_depth = self.max_depth.unwrap_or(8).min(50);
        let max_paths = self.max_paths.unwrap_or(20);
        let mut edges_at = FxHashMap::default();
        let mut visited = FxHashSet::from_iter([start]);
        let mut open = VecDeque::from([Trail { ids: vec![start], edges: Vec::new() }]);
        let mut found = Vec::new();
        let mut budget = MAX_PARTIAL_PATHS;
        while let Some(trail) = open.pop_front().filter(|_| found.len() <= max_paths) {
            let here = trail.ids[trail.edges.len()];
            let has_arrived = goal == Some(here) && !trail.edges.is_empty();
            let waiting = open.len();
            if !has_arrived && trail.edges.len() < max_depth {
                let edges = edges_at.entry(here).or_insert_with(|| {
                    let mut ends = FxHashSet::default();
                    let mut edges = graph.edges(here, self.direction.unwrap_or(usual), kinds);
                    edges.retain(|edge| ends.insert(edge.other_end(here)));
                    edges
                });
                for edge in edges.iter().take(budget) {
                    let next = edge.other_end(here);
                    let is_new = if self.include_all_paths {
                        !trail.ids.contains(&next)
                    } else {
                        visited.insert(next)
                    };
                    if is_new || goal == Some(next) {
                        let mut longer = trail.clone();
                        longer.ids.push(next);
                        longer.edges.push(*edge);
                        open.push_back(longer);
                        budget -= 1;
                    }
                }
            }
            if has_arrived || (goal.is_none() && open.len() == waiting && !trail.edges.is_empty()) {
                found.push(trail);
            }
        }
        let truncated = cut(&mut found, max_paths) || budget == 0;
        Ok(Paths { paths: found.into_iter().map(|trail| trail.describe(graph)).collect(), truncated })
    }
}

/// Lists what uses a symbol or file, directly and through others: what a change to it may break.
#[derive(Deserialize, JsonSchema)]
pub struct ImpactAnalysis {
    /// `name`, `Type.member`, `path::Type.member` or a path.
    target: String,
    /// `forward` lists what it uses instead.
    direction: Option<Direction>,
    max_depth: Option<usize>,
    max_nodes: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Affected {
    #[serde(flatten)]
    symbol: Mention,
    depth: usize,
    edge_kind: EdgeKind,
    /// The line of the reference.
    site_line: u32,
    /// Only a name links some step on the way, so it may be wrong.
    by_name: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Impact {
    target: String,
    direct_impact: Vec<Affected>,
    /// Those that are two or more steps away.
    transitive_impact: Vec<Affected>,
    by_package: BTreeMap<String, usize>,
    top_callers: Vec<Related>,
    truncated: bool,
}

fn listed(impact: &Impact) -> String {
    let line = |affected: &Affected| {
        let doubt = if affected.by_name { ", by name only" } else { "" };
        let fqn = relative(WORKSPACE, &affected.symbol.fqn);
        format!("{fqn} (line {}, depth {}{doubt})", affected.site_line, affected.depth)
    };
    let mut lines: Vec<_> = impact.direct_impact.iter().chain(&impact.transitive_impact).map(line).collect();
    lines.extend(impact.truncated.then(|| "[There are more. Raise max_nodes.]".into()));
    if lines.is_empty() {
        "None found. A use through a value of unknown type can be missed: try grep.".into()
    } else {
        lines.join("\n")
    }
}

query!(ImpactAnalysis, "impact_analysis", Impact, listed);

impl ImpactAnalysis {
    fn answer(self, graph: &Graph, _: &Call) -> Result<Impact> {
        let seeds = graph.scope(&self.target)?;
        ensure!(
            seeds.len() <= MAX_SEEDS,
            "{} holds more than {MAX_SEEDS} symbols; name a part of it, or use dependency_graph",
            self.target
        );
        let direction = self.direction.unwrap_or(Direction::Backward);
        let limit = self.max_nodes.unwrap_or(100);
        let edges = |id| graph.edges(id, direction, &DEPENDENCIES);
        let mut reached = graph.reach(&seeds, edges, self.max_depth.unwrap_or(3), limit);
        let truncated = cut(&mut reached, limit);
        let mut by_package = BTreeMap::new();
        for found in &reached {
            *by_package.entry(graph.file(found.id.file).package().to_owned()).or_default() += 1;
        }
        let calls = seeds.iter().flat_map(|id| graph.edges(*id, Direction::Backward, &[EdgeKind::Calls]));
        let from_outside = calls.filter(|edge| seeds.binary_search(&edge.from).is_err());
        let mut top_callers = Related::ranked(graph, from_outside.map(|edge| (edge.from, edge)));
        top_callers.truncate(10);
        let describe = |found: &Reached| Affected {
            symbol: Mention::new(graph, found.id),
            depth: found.depth,
            edge_kind: found.through.kind,
            site_line: found.through.line,
            by_name: found.by_name,
        };
        let (direct_impact, transitive_impact) =
            reached.iter().map(describe).partition(|found| found.depth == 1);
        let target = graph.find(&self.target).map_or_else(|_| graph.place(&self.target), |id| graph.fqn(id));
        Ok(Impact { target, direct_impact, transitive_impact, by_package, top_callers, truncated })
    }
}
