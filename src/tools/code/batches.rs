//! `batch_anchors`: what a piece of work touches, and whether two pieces can go on side by side.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DEPENDENCIES, query, scopes};
use crate::code::{Direction, Graph, Id};
use crate::tools::Call;

const MAX_LISTED: usize = 1000;

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Closure,
    Overlap,
}

/// `closure` lists symbols with their members and what those use directly. `overlap` compares two closures.
#[derive(Deserialize, JsonSchema)]
pub struct BatchAnchors {
    action: Option<Action>,
    #[serde(default)]
    fqns: Vec<String>,
    #[serde(default)]
    files: Vec<String>,
    /// Symbols or files.
    #[serde(default)]
    a: Vec<String>,
    #[serde(default)]
    b: Vec<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Anchors {
    nodes: Vec<String>,
    shared: Vec<String>,
    /// Nothing is shared, and every name was found.
    disjoint: Option<bool>,
    unresolved: Vec<String>,
    unresolved_a: Vec<String>,
    unresolved_b: Vec<String>,
    /// The nodes that are listed only because of an edge found by name.
    by_name: Vec<String>,
    truncated: bool,
}

struct Closure {
    all: BTreeSet<Id>,
    exact: BTreeSet<Id>,
    unresolved: Vec<String>,
}

impl Closure {
    fn new<'a>(graph: &Graph, names: impl IntoIterator<Item = &'a String>) -> Self {
        let (seeds, unresolved) = scopes(graph, names);
        let used =
            graph.reach(&seeds, |id| graph.edges(id, Direction::Forward, &DEPENDENCIES[..4]), 1, usize::MAX);
        let all = used.iter().map(|found| found.id).chain(seeds.clone()).collect();
        let exact = used.iter().filter(|found| !found.by_name).map(|found| found.id).chain(seeds).collect();
        Self { all, exact, unresolved }
    }
}

query!(BatchAnchors, "batch_anchors", Anchors);

impl BatchAnchors {
    fn answer(self, graph: &Graph, _: &Call) -> Result<Anchors> {
        let named = |ids: &BTreeSet<Id>| ids.iter().take(MAX_LISTED).map(|id| graph.fqn(*id)).collect();
        if self.action.unwrap_or(if self.a.is_empty() { Action::Closure } else { Action::Overlap })
            == Action::Closure
        {
            ensure!(!self.fqns.is_empty() || !self.files.is_empty(), "closure needs fqns or files");
            let Closure { all, exact, unresolved } = Closure::new(graph, self.fqns.iter().chain(&self.files));
            return Ok(Anchors {
                nodes: named(&all),
                by_name: named(&(&all - &exact)),
                unresolved,
                truncated: all.len() > MAX_LISTED,
                ..Anchors::default()
            });
        }
        ensure!(!self.a.is_empty() && !self.b.is_empty(), "overlap needs a and b");
        let [a, b] = [&self.a, &self.b].map(|names| Closure::new(graph, names));
        let shared = &a.all & &b.all;
        Ok(Anchors {
            shared: named(&shared),
            by_name: named(&(&shared - &(&a.exact & &b.exact))),
            disjoint: Some(shared.is_empty() && a.unresolved.is_empty() && b.unresolved.is_empty()),
            unresolved_a: a.unresolved,
            unresolved_b: b.unresolved,
            truncated: shared.len() > MAX_LISTED,
            ..Anchors::default()
        })
    }
}
