//! Runs BERT models on the CPU. Every call blocks. It is a crate so that it builds without an engine.

mod bert;
mod recipe;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Error, Result, anyhow};
use candle_core::Tensor;
use tokenizers::{EncodeOptions, Inputs, Tokenizer, TruncationParams};

use bert::{Bert, Tokens};
use recipe::{Pooling, Recipe};

/// Texts are packed end to end, with no padding, into batches of about this many tokens.
const BATCH_TOKENS: usize = 384;
const MOST_THREADS: usize = 8;
/// Far more than any token takes, so that what truncation would drop need not be tokenised.
const BYTES_PER_TOKEN: usize = 256;

/// Asked between layers. Work ends with an error once it says yes.
pub type Stopped<'a> = &'a (dyn Fn() -> bool + Sync);

/// Fails if the configuration in `folder` is of a model that cannot be run. It needs no weights.
pub fn check(folder: &Path) -> Result<()> {
    Recipe::read(folder).map(drop)
}

pub struct Model {
    recipe: Recipe,
    tokenizer: Tokenizer,
    bert: Bert,
}

impl Model {
    pub fn load(folder: &Path) -> Result<Self> {
        let recipe = Recipe::read(folder)?;
        let tokenizer = tokenizers::from_file(folder.join("tokenizer.json"))
            .map_err(|error| anyhow!("cannot read tokenizer.json: {error}"))?;
        let bert = Bert::load(&folder.join("model.safetensors"), &recipe.shape)
            .context("cannot read model.safetensors")?;
        Ok(Self { recipe, tokenizer, bert })
    }

    /// One unit vector for each text.
    pub fn embed(&self, texts: &[String], stopped: Stopped) -> Result<Vec<Vec<f32>>> {
        let tokens = |text: &str| {
            let text = self.recipe.prompt.clone() + self.clipped(text);
            self.tokens(self.prepared(&text))
        };
        self.run(texts, stopped, tokens, |states| {
            let pooled = match self.recipe.pooling {
                Pooling::First => states.get(0),
                Pooling::Last => states.get(states.dim(0)? - 1),
                Pooling::Mean => states.mean(0),
                Pooling::Max => states.max(0),
            };
            let vector: Vec<f32> = pooled?.to_vec1()?;
            let length = vector.iter().map(|part| part * part).sum::<f32>().sqrt().max(1e-12);
            Ok(vector.into_iter().map(|part| part / length).collect())
        })
    }

    /// One score for each passage. Higher is more relevant.
    pub fn rerank(&self, query: &str, passages: &[String], stopped: Stopped) -> Result<Vec<f32>> {
        let head = self.bert.head.as_ref().context(
            "it is not a cross-encoder with one score; name one such as cross-encoder/ms-marco-MiniLM-L6-v2",
        )?;
        let tokens = |passage: &str| self.tokens((self.prepared(query), self.prepared(passage)));
        self.run(passages, stopped, tokens, |states| {
            let logit = head.score(states)?;
            Ok(if self.recipe.gives_logits { logit } else { 1.0 / (1.0 + (-logit).exp()) })
        })
    }

    fn clipped<'a>(&self, text: &'a str) -> &'a str {
        &text[..text.floor_char_boundary(self.recipe.most_tokens * BYTES_PER_TOKEN)]
    }

    fn prepared(&self, text: &str) -> String {
        let text = self.clipped(text);
        if self.recipe.lowers_case { text.to_lowercase() } else { text.into() }
    }

    /// Truncates, the longer of a pair first, and adds the special tokens.
    fn tokens(&self, texts: impl Into<Inputs>) -> Result<Tokens> {
        // The reference also overrides what the file says of these.
        let options = EncodeOptions::default()
            .without_padding()
            .with_truncation(TruncationParams::new(self.recipe.most_tokens));
        let whole = self.tokenizer.encode(texts, &options).wait().map_err(Error::from_boxed)?.pop();
        let whole = whole.filter(|whole| !whole.is_empty());
        let whole = whole.context("tokenizer.json gives no tokens for an empty text")?;
        let segments = whole.type_ids().map(|ids| ids.iter().copied().map(u32::from).collect());
        Ok(Tokens { ids: whole.ids().into(), segments: segments.unwrap_or_else(|| vec![0; whole.len()]) })
    }

    /// Gives `finish` the last layer's states for each text. The answers keep the order of the texts.
    fn run<T: Send>(
        &self,
        texts: &[String],
        stopped: Stopped,
        tokens: impl Fn(&str) -> Result<Tokens> + Sync,
        finish: impl Fn(&Tensor) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let next = AtomicUsize::new(0);
        let work = || -> Result<Vec<(usize, T)>> {
            let mut answers = Vec::new();
            loop {
                let mut places = Vec::new();
                let mut batch: Vec<Tokens> = Vec::new();
                while batch.iter().map(|text| text.ids.len()).sum::<usize>() < BATCH_TOKENS {
                    let place = next.fetch_add(1, Ordering::Relaxed);
                    let Some(text) = texts.get(place) else { break };
                    places.push(place);
                    batch.push(tokens(text)?);
                }
                if batch.is_empty() {
                    return Ok(answers);
                }
                for (place, states) in places.into_iter().zip(self.bert.forward(&batch, stopped)?) {
                    answers.push((place, finish(&states)?));
                }
            }
        };
        // candle spreads only matrix products over the cores. These threads are not rayon's, on which
        // one product could start inside another.
        let threads = std::thread::available_parallelism()?.get().min(MOST_THREADS).min(texts.len());
        let parts: Result<Vec<_>> = std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            workers.into_iter().map(|worker| worker.join().map_err(|_| anyhow!("it crashed"))?).collect()
        });
        let mut answers: Vec<_> = parts?.into_iter().flatten().collect();
        answers.sort_by_key(|(place, _)| *place);
        Ok(answers.into_iter().map(|(_, answer)| answer).collect())
    }
}
