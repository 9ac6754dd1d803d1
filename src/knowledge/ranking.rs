//! Orders matches, and merges ranked lists.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use indexmap::IndexMap;

use super::{Passage, terms};

/// In reciprocal rank fusion, the rank at which a list's vote has halved.
const HALF_VOTE_RANK: f32 = 60.0;

#[derive(Clone, Copy, PartialEq)]
pub struct Match {
    pub id: i64,
    pub score: f32,
}

impl Eq for Match {}

impl Ord for Match {
    fn cmp(&self, other: &Self) -> Ordering {
        self.score.total_cmp(&other.score).then(other.id.cmp(&self.id))
    }
}

impl PartialOrd for Match {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Sorts only as many as are taken.
pub fn best_first(matches: Vec<Match>) -> impl Iterator<Item = Match> {
    let mut heap = BinaryHeap::from(matches);
    std::iter::from_fn(move || heap.pop())
}

pub fn sort(passages: &mut [Passage]) {
    passages.sort_by(|a, b| b.score.total_cmp(&a.score));
}

/// Reciprocal rank fusion, scaled so that the first of every list scores 1. A lone list keeps its scores.
pub fn fuse(mut lists: Vec<Vec<Passage>>) -> Vec<Passage> {
    lists.retain(|list| !list.is_empty());
    if lists.len() == 1 {
        return lists.remove(0);
    }
    let share = 1.0 / lists.len() as f32;
    let mut fused = IndexMap::new();
    for (rank, passage) in lists.into_iter().flat_map(|list| list.into_iter().enumerate()) {
        let entry = fused.entry(passage.chunk_id()).or_insert(Passage { score: 0.0, ..passage });
        entry.score += share * HALF_VOTE_RANK / (HALF_VOTE_RANK + rank as f32);
    }
    let mut fused: Vec<_> = fused.into_values().collect();
    sort(&mut fused);
    fused
}

/// Maximal marginal relevance: each pick weighs its score against its likeness to the earlier picks.
pub fn diversify(passages: Vec<Passage>, count: usize, diversity: f32) -> Vec<Passage> {
    let mut left: Vec<_> = passages.into_iter().map(|each| (terms::telling(&each.text), 0.0, each)).collect();
    let mut picked = Vec::new();
    while picked.len() < count && !left.is_empty() {
        let worth = |place: usize| (1.0 - diversity) * left[place].2.score - diversity * left[place].1;
        let best = (0..left.len()).min_by(|a, b| worth(*b).total_cmp(&worth(*a))).unwrap_or(0);
        let (words, _, passage) = left.remove(best);
        for (others, likeness, _) in &mut left {
            *likeness = terms::likeness(&words, others).max(*likeness);
        }
        picked.push(passage);
    }
    picked
}
