//! Embeddings at one byte for each dimension, and the scan that compares a query with all of them.

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::ranking::Match;

/// Only its direction is kept, which is all that a cosine needs. The bytes are signed.
#[derive(Clone, Debug)]
pub struct Vector(pub Vec<u8>);

fn dot(first: &[u8], second: &[u8]) -> f32 {
    let products =
        first.iter().zip(second).map(|(a, b)| i32::from(*a as i8).wrapping_mul(i32::from(*b as i8)));
    products.fold(0, i32::wrapping_add) as f32
}

fn length(bytes: &[u8]) -> f32 {
    dot(bytes, bytes).sqrt().max(1.0)
}

impl Vector {
    pub fn quantise(values: &[f32]) -> Self {
        let largest = values.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        Self(values.iter().map(|value| (value / largest * 127.0).round() as i8 as u8).collect())
    }

    pub fn unit(&self) -> Vec<f32> {
        let length = length(&self.0);
        self.0.iter().map(|byte| f32::from(*byte as i8) / length).collect()
    }

    pub fn cosine(&self, other: &Self) -> f32 {
        dot(&self.0, &other.0) / (length(&self.0) * length(&other.0))
    }
}

/// A collection's vectors, side by side in memory.
#[derive(Default)]
pub struct Matrix {
    dimensions: usize,
    bytes: Vec<u8>,
    /// Each chunk's id, and its vector's length.
    rows: Vec<(i64, f32)>,
}

impl Matrix {
    pub fn new(dimensions: usize) -> Self {
        Self { dimensions, ..Self::default() }
    }

    pub fn push(&mut self, id: i64, vector: &[u8]) -> Result<()> {
        ensure!(vector.len() == self.dimensions, super::Damaged);
        self.bytes.extend_from_slice(vector);
        self.rows.push((id, length(vector)));
        Ok(())
    }

    pub fn cosines(&self, query: &Vector) -> Vec<Match> {
        let query_length = length(&query.0);
        let rows = self.bytes.par_chunks_exact(self.dimensions).zip(&self.rows).with_min_len(4096);
        rows.map(|(bytes, &(id, length))| Match { id, score: dot(bytes, &query.0) / (length * query_length) })
            .collect()
    }
}
