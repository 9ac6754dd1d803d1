//! `complexity_report`.

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{cut, query, scope};
use crate::code::facts::EdgeKind;
use crate::code::{Direction, Graph, Id};
use crate::tools::Call;

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Metric {
    Cyclomatic,
    Cognitive,
    #[serde(alias = "nesting_depth", alias = "NestingDepth")]
    Nesting,
    #[serde(alias = "loc", alias = "LoC", alias = "lines_of_code")]
    Lines,
    Parameters,
    FanIn,
    FanOut,
}

impl Metric {
    pub(super) fn of(self, graph: &Graph, id: Id) -> u32 {
        let symbol = graph.symbol(id);
        let neighbours = |direction| {
            let edges = graph.edges(id, direction, &[EdgeKind::Calls]);
            edges.iter().map(|edge| edge.other_end(id)).collect::<rustc_hash::FxHashSet<_>>().len() as u32
        };
        match self {
            Self::Cyclomatic => symbol.branches + 1,
            Self::Cognitive => symbol.cognitive,
            Self::Nesting => symbol.nesting,
            Self::Lines => symbol.span.lines(),
            Self::Parameters => symbol.parameters.len() as u32,
            Self::FanIn => neighbours(Direction::Backward),
            Self::FanOut => neighbours(Direction::Forward),
        }
    }
}

/// Ranks functions by a measure of their complexity.
#[derive(Deserialize, JsonSchema)]
pub struct ComplexityReport {
    metric: Option<Metric>,
    /// Only in this folder, file or symbol.
    root_fqn: Option<String>,
    top_n: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Ranked {
    fqn: String,
    metric: Metric,
    value: u32,
}

#[derive(Serialize, JsonSchema)]
pub struct Report {
    metric: Metric,
    top: Vec<Ranked>,
    median: f64,
    p95: u32,
    evaluated_count: usize,
    truncated: bool,
}

query!(ComplexityReport, "complexity_report", Report);

/// One pass over all calls, where asking for each function's callers would be quadratic.
fn caller_counts(graph: &Graph) -> FxHashMap<Id, u32> {
    let mut calls = graph.edges_from(&graph.all_files().collect::<Vec<_>>(), &[EdgeKind::Calls]);
    calls.par_sort_unstable();
    calls.dedup_by_key(|edge| (edge.from, edge.to));
    let mut counts = FxHashMap::default();
    calls.iter().for_each(|edge| *counts.entry(edge.to).or_default() += 1);
    counts
}

impl ComplexityReport {
    fn answer(self, graph: &Graph, _: &Call) -> Result<Report> {
        let metric = self.metric.unwrap_or(Metric::Cyclomatic);
        let callers = (metric == Metric::FanIn).then(|| caller_counts(graph));
        let value =
            |id| callers.as_ref().map_or_else(|| metric.of(graph, id), |all| *all.get(&id).unwrap_or(&0));
        let has_code = |id: &Id| graph.symbol(*id).kind.is_callable() && graph.symbol(*id).body.is_some();
        let functions = scope(graph, self.root_fqn.as_deref())?.into_par_iter().filter(has_code);
        let mut values: Vec<_> = functions.map(|id| (value(id), id)).collect();
        values.sort_by_key(|(value, _)| std::cmp::Reverse(*value));
        let count = values.len();
        let at = |place: usize| values.get(place).map_or(0, |(value, _)| *value);
        let median = f64::from(at(count / 2) + at(count.saturating_sub(1) / 2)) / 2.0;
        let p95 = at(count - (count * 95).div_ceil(100));
        let truncated = cut(&mut values, self.top_n.unwrap_or(20));
        let top =
            values.into_iter().map(|(value, id)| Ranked { fqn: graph.fqn(id), metric, value }).collect();
        Ok(Report { metric, top, median, p95, evaluated_count: count, truncated })
    }
}
