//! The BERT encoder. A batch is its texts end to end, and only attention takes them one by one,
//! so no work goes to padding and a text's result does not depend on its neighbours.

use std::path::Path;

use anyhow::{Result, ensure};
use candle_core::{DType, Device, Tensor};
use candle_nn::{Activation, Embedding, LayerNorm, Linear, VarBuilder, embedding, layer_norm, linear};

use crate::Stopped;
use crate::recipe::Shape;

pub struct Tokens {
    pub ids: Vec<u32>,
    /// Which text of a pair each token is from.
    pub segments: Vec<u32>,
}

pub struct Bert {
    words: Embedding,
    positions: Embedding,
    /// RoBERTa has one row, for both texts of a pair.
    segments: Embedding,
    first_position: u32,
    norm: LayerNorm,
    layers: Vec<Layer>,
    pub head: Option<Head>,
}

impl Bert {
    pub fn load(file: &Path, shape: &Shape) -> Result<Self> {
        let tensors = candle_core::safetensors::load(file, &Device::Cpu)?;
        let tensors = tensors.into_iter().map(|(name, tensor)| (plain_name(&name), tensor)).collect();
        let weights = VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);
        let table = |rows, name| embedding(rows, shape.hidden_size, weights.pp("embeddings").pp(name));
        let layer = |index| Layer::load(&weights.pp("encoder.layer").pp(index), shape);
        Ok(Self {
            words: table(shape.vocab_size, "word_embeddings")?,
            positions: table(shape.max_position_embeddings, "position_embeddings")?,
            segments: table(shape.type_vocab_size, "token_type_embeddings")?,
            first_position: shape.first_position().try_into()?,
            norm: norm(&weights.pp("embeddings"), shape)?,
            layers: (0..shape.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            head: Head::load(&weights, shape).ok(),
        })
    }

    /// For each text, a row of states for each token.
    pub fn forward(&self, batch: &[Tokens], stopped: Stopped) -> Result<Vec<Tensor>> {
        let look_up = |table, rows: Vec<u32>| Tensor::new(rows, &Device::Cpu)?.apply::<Embedding>(table);
        let lengths: Vec<_> = batch.iter().map(|text| text.ids.len()).collect();
        let last_segment = self.segments.embeddings().dim(0)?.saturating_sub(1) as u32;
        let words = batch.iter().flat_map(|text| &text.ids).copied();
        let segments = batch.iter().flat_map(|text| &text.segments).map(|id| last_segment.min(*id));
        let positions = lengths.iter().flat_map(|length| (self.first_position..).take(*length));
        let mut states = look_up(&self.words, words.collect())?
            .add(&look_up(&self.segments, segments.collect())?)?
            .add(&look_up(&self.positions, positions.collect())?)?
            .apply(&self.norm)?;
        for layer in &self.layers {
            ensure!(!stopped(), "it was stopped");
            states = layer.forward(&states, &lengths)?;
        }
        split(&states, &lengths)
    }
}

/// Checkpoints differ in a prefix, and old ones in what they call a norm's weights.
fn plain_name(name: &str) -> String {
    let name = name.trim_start_matches("bert.").trim_start_matches("roberta.");
    name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
}

fn norm(weights: &VarBuilder, shape: &Shape) -> Result<LayerNorm> {
    Ok(layer_norm(shape.hidden_size, shape.layer_norm_eps.unwrap_or(1e-12), weights.pp("LayerNorm"))?)
}

fn split(states: &Tensor, lengths: &[usize]) -> Result<Vec<Tensor>> {
    let mut end = 0;
    let rows = |length: &usize| {
        end += length;
        Ok(states.narrow(0, end - length, *length)?)
    };
    lengths.iter().map(rows).collect()
}

struct Layer {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    attended: Linear,
    attended_norm: LayerNorm,
    widen: Linear,
    activation: Activation,
    narrow: Linear,
    output_norm: LayerNorm,
}

impl Layer {
    fn load(weights: &VarBuilder, shape: &Shape) -> Result<Self> {
        let width = shape.hidden_size;
        let square = |name| linear(width, width, weights.pp("attention").pp(name));
        Ok(Self {
            heads: shape.num_attention_heads,
            query: square("self.query")?,
            key: square("self.key")?,
            value: square("self.value")?,
            attended: square("output.dense")?,
            attended_norm: norm(&weights.pp("attention.output"), shape)?,
            widen: linear(width, shape.intermediate_size, weights.pp("intermediate.dense"))?,
            activation: shape.hidden_act,
            narrow: linear(shape.intermediate_size, width, weights.pp("output.dense"))?,
            output_norm: norm(&weights.pp("output"), shape)?,
        })
    }

    fn forward(&self, states: &Tensor, lengths: &[usize]) -> Result<Tensor> {
        let queries = split(&states.apply(&self.query)?, lengths)?;
        let keys = split(&states.apply(&self.key)?, lengths)?;
        let values = split(&states.apply(&self.value)?, lengths)?;
        let attended: Result<Vec<_>> =
            (0..lengths.len()).map(|text| self.attend(&queries[text], &keys[text], &values[text])).collect();
        let attended = Tensor::cat(&attended?, 0)?.apply(&self.attended)?;
        let states = attended.add(states)?.apply(&self.attended_norm)?;
        let fed = states.apply(&self.widen)?.apply(&self.activation)?.apply(&self.narrow)?;
        Ok(fed.add(&states)?.apply(&self.output_norm)?)
    }

    fn attend(&self, query: &Tensor, key: &Tensor, value: &Tensor) -> Result<Tensor> {
        let (length, width) = query.dims2()?;
        let size = width / self.heads;
        let by_head = |rows: &Tensor| rows.reshape((length, self.heads, size))?.transpose(0, 1)?.contiguous();
        let scores = by_head(&(query / (size as f64).sqrt())?)?.matmul(&by_head(key)?.t()?)?;
        let mixed = candle_nn::ops::softmax_last_dim(&scores)?.matmul(&by_head(value)?)?;
        Ok(mixed.transpose(0, 1)?.reshape((length, width))?)
    }
}

/// What makes a cross-encoder: it turns the first token's state into one score.
pub struct Head {
    pooler: Linear,
    classifier: Linear,
}

impl Head {
    fn load(weights: &VarBuilder, shape: &Shape) -> Result<Self> {
        let [pooler, classifier] = match shape.model_type.as_str() {
            "bert" => ["pooler.dense", "classifier"],
            _ => ["classifier.dense", "classifier.out_proj"],
        };
        Ok(Self {
            pooler: linear(shape.hidden_size, shape.hidden_size, weights.pp(pooler))?,
            classifier: linear(shape.hidden_size, 1, weights.pp(classifier))?,
        })
    }

    pub fn score(&self, states: &Tensor) -> Result<f32> {
        let pooled = states.narrow(0, 0, 1)?.apply(&self.pooler)?.tanh()?;
        Ok(pooled.apply(&self.classifier)?.reshape(())?.to_scalar()?)
    }
}
