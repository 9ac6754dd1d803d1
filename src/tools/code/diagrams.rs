//! `dependency_graph` and `sub_graph`: nodes and edges, also as Mermaid and DOT.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DEPENDENCIES, Level, files_of, or_default, passes, query, scope};
use crate::code::facts::{EdgeKind, Kind};
use crate::code::{Direction, Edge, Graph, Id, Language};
use crate::tools::Call;

/// Draws what depends on what, among packages, folders, files or symbols.
#[derive(Deserialize, JsonSchema)]
pub struct DependencyGraph {
    scope: Option<Level>,
    /// Only what starts in this folder, file or symbol.
    root_fqn: Option<String>,
    #[serde(default)]
    edge_kinds: Vec<EdgeKind>,
    /// For the scope `symbol`.
    #[serde(default)]
    node_kinds: Vec<Kind>,
    max_nodes: Option<usize>,
    #[serde(default)]
    include_external: bool,
    include_mermaid: Option<bool>,
    #[serde(default)]
    include_dot: bool,
}

/// Draws the neighbourhood of some symbols or files.
#[derive(Deserialize, JsonSchema)]
pub struct SubGraph {
    seeds: Vec<String>,
    depth: Option<usize>,
    direction: Option<Direction>,
    #[serde(default)]
    edge_kinds: Vec<EdgeKind>,
    #[serde(default)]
    node_kinds: Vec<Kind>,
    max_nodes: Option<usize>,
    include_mermaid: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Node {
    fqn: String,
    name: String,
    kind: String,
}

#[derive(Serialize, JsonSchema)]
struct Link {
    from: String,
    to: String,
    kind: EdgeKind,
    count: usize,
    /// Only a name links the two, so it may be wrong. It is drawn dotted.
    by_name: bool,
}

#[derive(Serialize, JsonSchema)]
struct Metrics {
    node_count: usize,
    edge_count: usize,
    /// The groups of nodes that depend on each other.
    cycles: Vec<Vec<String>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Diagram {
    nodes: Vec<Node>,
    edges: Vec<Link>,
    metrics: Metrics,
    mermaid_flowchart: Option<String>,
    dot: Option<String>,
    truncated: bool,
}

/// A diagram cannot be read, or drawn, with more.
const MAX_NODES: usize = 2000;

#[derive(Default)]
struct Draft {
    /// The name and kind, by full name.
    nodes: IndexMap<String, (String, String)>,
    /// The count, and whether all were by name.
    links: BTreeMap<(usize, usize, EdgeKind), (usize, bool)>,
}

impl Draft {
    fn node(&mut self, graph: &Graph, level: Level, id: Id) -> usize {
        let entry = self.nodes.entry(level.group(graph, id));
        let place = entry.index();
        entry.or_insert_with(|| level.describe(graph, id));
        place
    }

    fn link(&mut self, from: usize, to: usize, kind: EdgeKind, by_name: bool) {
        if from != to {
            let (count, all_by_name) = self.links.entry((from, to, kind)).or_insert((0, true));
            *count += 1;
            *all_by_name &= by_name;
        }
    }

    fn edge(&mut self, graph: &Graph, level: Level, edge: &Edge) {
        let [from, to] = [edge.from, edge.to].map(|id| self.node(graph, level, id));
        self.link(from, to, edge.kind, edge.by_name);
    }

    /// Keeps the nodes with the most links.
    fn finish(self, max_nodes: usize, has_mermaid: bool, has_dot: bool) -> Diagram {
        let mut degrees = vec![0; self.nodes.len()];
        for (from, to, _) in self.links.keys() {
            degrees[*from] += 1;
            degrees[*to] += 1;
        }
        let mut kept: Vec<_> = (0..self.nodes.len()).collect();
        kept.sort_by_key(|place| std::cmp::Reverse(degrees[*place]));
        let truncated = super::cut(&mut kept, max_nodes.min(MAX_NODES));
        kept.sort();
        let nodes = self.nodes.into_iter().enumerate().filter(|(place, _)| kept.binary_search(place).is_ok());
        let nodes: Vec<_> = nodes.map(|(_, (fqn, (name, kind)))| Node { fqn, name, kind }).collect();
        let mut arrows = Vec::new();
        let mut edges = Vec::new();
        for ((from, to, kind), (count, by_name)) in self.links {
            if let (Ok(from), Ok(to)) = (kept.binary_search(&from), kept.binary_search(&to)) {
                arrows.push(Arrow { from, to, by_name });
                edges.push(Link {
                    from: nodes[from].fqn.clone(),
                    to: nodes[to].fqn.clone(),
                    kind,
                    count,
                    by_name,
                });
            }
        }
        arrows.sort();
        arrows.dedup_by_key(|arrow| (arrow.from, arrow.to));
        Diagram {
            metrics: Metrics {
                node_count: nodes.len(),
                edge_count: edges.len(),
                cycles: cycles(&nodes, &arrows),
            },
            mermaid_flowchart: has_mermaid.then(|| mermaid(&nodes, &arrows)),
            dot: has_dot.then(|| dot(&nodes, &arrows)),
            nodes,
            edges,
            truncated,
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Arrow {
    from: usize,
    to: usize,
    by_name: bool,
}

fn cycles(nodes: &[Node], arrows: &[Arrow]) -> Vec<Vec<String>> {
    let reached_from = |start: usize| {
        let mut is_reached = vec![false; nodes.len()];
        let mut open = vec![start];
        while let Some(node) = open.pop() {
            let later = &arrows[arrows.partition_point(|arrow| arrow.from < node)..];
            let next = later.iter().take_while(|arrow| arrow.from == node).map(|arrow| arrow.to);
            open.extend(next.filter(|next| !std::mem::replace(&mut is_reached[*next], true)));
        }
        is_reached
    };
    let reaches: Vec<_> = (0..nodes.len()).map(reached_from).collect();
    let group = |first: usize| {
        let members: Vec<_> =
            (0..nodes.len()).filter(|other| reaches[first][*other] && reaches[*other][first]).collect();
        (members.first() == Some(&first))
            .then(|| members.iter().map(|member| nodes[*member].fqn.clone()).collect())
    };
    (0..nodes.len()).filter_map(group).collect()
}

fn mermaid(nodes: &[Node], arrows: &[Arrow]) -> String {
    let escaped = |character: char| match character {
        '"' | '#' | '<' | '>' | '&' | '`' | '\0'..' ' => format!("#{};", character as u32),
        _ => character.into(),
    };
    let mut text = String::from("flowchart LR\n");
    for (place, node) in nodes.iter().enumerate() {
        text += &format!("  n{place}[\"{}\"]\n", node.name.chars().map(escaped).collect::<String>());
    }
    for Arrow { from, to, by_name } in arrows {
        text += &format!("  n{from} {} n{to}\n", if *by_name { "-.->" } else { "-->" });
    }
    text
}

fn dot(nodes: &[Node], arrows: &[Arrow]) -> String {
    let mut text = String::from("digraph dependencies {\n");
    for (place, node) in nodes.iter().enumerate() {
        text += &format!("  n{place} [label={}];\n", serde_json::Value::from(node.name.as_str()));
    }
    for Arrow { from, to, by_name } in arrows {
        text += &format!("  n{from} -> n{to}{};\n", if *by_name { " [style=dotted]" } else { "" });
    }
    text + "}\n"
}

query!(DependencyGraph, "dependency_graph", Diagram);

impl DependencyGraph {
    fn answer(self, graph: &Graph, _: &Call) -> Result<Diagram> {
        let level = self.scope.unwrap_or(Level::File);
        let ids = scope(graph, self.root_fqn.as_deref())?;
        let mut files = files_of(&ids);
        if !self.edge_kinds.contains(&EdgeKind::Documents) {
            files.retain(|file| graph.file(*file).language != Language::Markdown);
        }
        let mut draft = Draft::default();
        let is_symbols = level == Level::Symbol;
        for &file in files.iter().filter(|_| !is_symbols) {
            let from = draft.node(graph, level, Id::of_file(file));
            for name in graph.external_imports(file).filter(|_| self.include_external) {
                let to = draft.nodes.insert_full(name.into(), (name.into(), "external".into())).0;
                draft.link(from, to, EdgeKind::Imports, false);
            }
        }
        let kinds =
            or_default(&self.edge_kinds, if is_symbols { &DEPENDENCIES[..4] } else { &[EdgeKind::Imports] });
        let is_wanted = |edge: &&Edge| {
            let has_kind = |id: Id| passes(&self.node_kinds, graph.symbol(id).kind);
            !is_symbols || (ids.binary_search(&edge.from).is_ok() && has_kind(edge.from) && has_kind(edge.to))
        };
        graph
            .edges_from(&files, kinds)
            .iter()
            .filter(is_wanted)
            .for_each(|edge| draft.edge(graph, level, edge));
        Ok(draft.finish(self.max_nodes.unwrap_or(100), self.include_mermaid != Some(false), self.include_dot))
    }
}

query!(SubGraph, "sub_graph", Diagram);

impl SubGraph {
    fn answer(self, graph: &Graph, _: &Call) -> Result<Diagram> {
        ensure!(!self.seeds.is_empty(), "seeds is empty");
        let mut ids = self.seeds.iter().map(|name| graph.find(name)).collect::<Result<Vec<_>>>()?;
        let kinds = or_default(&self.edge_kinds, &DEPENDENCIES);
        let limit = self.max_nodes.unwrap_or(50).min(MAX_NODES);
        let edges = |id| {
            let mut edges = graph.edges(id, self.direction.unwrap_or(Direction::Both), kinds);
            edges.retain(|edge| passes(&self.node_kinds, graph.symbol(edge.other_end(id)).kind));
            edges
        };
        ids.extend(graph.reach(&ids, edges, self.depth.unwrap_or(1), limit).iter().map(|found| found.id));
        let truncated = super::cut(&mut ids, limit);
        let mut draft = Draft::default();
        for id in &ids {
            draft.node(graph, Level::Symbol, *id);
        }
        let among_them = ids.iter().flat_map(|id| graph.edges(*id, Direction::Forward, kinds));
        among_them
            .filter(|edge| ids.contains(&edge.to))
            .for_each(|edge| draft.edge(graph, Level::Symbol, &edge));
        Ok(Diagram { truncated, ..draft.finish(limit, self.include_mermaid != Some(false), false) })
    }
}
