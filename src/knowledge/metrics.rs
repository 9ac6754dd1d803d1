//! Recall, reciprocal rank and nDCG of one ranked list, where a result is relevant or not.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub struct Metrics {
    pub recall: f64,
    pub mrr: f64,
    pub ndcg: f64,
}

impl Metrics {
    /// `ranks` has, for each thing that should be found, the place of the first result that holds it.
    pub fn of(ranks: &[Option<usize>], k: usize) -> Self {
        let gain = |place: usize| 1.0 / (place as f64 + 2.0).log2();
        let mut places: Vec<_> = ranks.iter().flatten().copied().collect();
        let found = places.len();
        places.sort_unstable();
        places.dedup();
        // Where one result holds several, the ideal list is shorter too.
        let ideal: f64 = (0..k.min(ranks.len() - (found - places.len()))).map(gain).sum();
        Self {
            recall: found as f64 / ranks.len() as f64,
            mrr: places.first().map_or(0.0, |first| 1.0 / (*first as f64 + 1.0)),
            ndcg: places.into_iter().map(gain).fold(0.0, |sum, each| sum + each) / ideal,
        }
    }

    pub fn mean(all: &[Self]) -> Self {
        let mean = |field: fn(&Self) -> f64| all.iter().map(field).sum::<f64>() / all.len() as f64;
        Self { recall: mean(|each| each.recall), mrr: mean(|each| each.mrr), ndcg: mean(|each| each.ndcg) }
    }
}
