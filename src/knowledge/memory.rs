//! Long-term memory: merging near-duplicates, and ranking by relevance, recency and importance.
//! A store only keeps entries and offers candidates, so every store behaves alike.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::embedder::Embedder;
use super::keywords::Texts;
use super::vectors::Vector;
use super::{aside, terms};
use crate::caller::Caller;
use crate::services::Services;
use crate::store::now;

const MAX_TEXT_BYTES: usize = 64 << 10;
const MAX_ID_BYTES: usize = 1000;
const KEPT_INDEXES: usize = 8;
const USUAL_IMPORTANCE: f64 = 0.5;
/// Under this, a vector says nothing about what a memory is about.
const MIN_COSINE: f32 = 0.25;
const SAME_WORDS: f32 = 0.8;
const SAME_MEANING: f32 = 0.95;
/// `won't` is cut into `won` and `t`, and `t` is a stop word.
const NEGATIONS: [&str; 12] =
    ["no", "not", "never", "cannot", "without", "don", "doesn", "didn", "isn", "aren", "wasn", "won"];

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub id: String,
    pub text: String,
    /// From 0 to 1.
    pub importance: f64,
    /// Milliseconds since 1970.
    pub updated_at: i64,
    /// For what `store` was given: the key, and the value as JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stored: Option<String>,
    #[serde(skip)]
    pub embedding: Option<Embedding>,
}

#[derive(Clone)]
pub struct Embedding {
    pub model: String,
    pub vector: Vector,
}

#[derive(Serialize)]
pub struct Recalled {
    #[serde(flatten)]
    pub entry: Entry,
    pub score: f64,
}

#[derive(Deserialize)]
pub struct Note {
    pub text: String,
    pub importance: Option<f64>,
    /// A note with an id replaces the memory that has it, and is merged with no other.
    pub id: Option<String>,
    pub stored: Option<String>,
}

#[derive(Serialize)]
pub struct Remembered {
    pub id: String,
    pub merged: bool,
}

/// The entries of one crew or agent.
pub trait Shelf: Sync {
    /// Those that may bear on the text. It may give all that it has.
    fn find(&self, text: &str, near: Option<&Embedding>) -> impl Future<Output = Result<Vec<Entry>>> + Send;
    /// Replaces the entry with the same id.
    fn save(&self, entry: &Entry) -> impl Future<Output = Result<()>> + Send;
    fn delete(&self, id: &str) -> impl Future<Output = Result<bool>> + Send;
    /// Gives an entry a new vector, unless it has changed since it was found.
    fn refresh(&self, entry: &Entry) -> impl Future<Output = Result<()>> + Send;
}

pub struct Memory<'a, S> {
    pub services: &'a Services,
    pub caller: &'a Caller,
    pub shelf: S,
}

impl<S: Shelf> Memory<'_, S> {
    pub async fn remember(&self, note: Note) -> Result<Remembered> {
        let Note { text, importance, id, stored } = note;
        ensure!(!text.trim().is_empty(), "a memory needs some text");
        let bytes = text.len().max(stored.as_ref().map_or(0, String::len));
        ensure!(bytes <= MAX_TEXT_BYTES, "a memory has at most {} KiB", MAX_TEXT_BYTES >> 10);
        ensure!(
            id.as_ref().is_none_or(|id| id.len() <= MAX_ID_BYTES),
            "an id has at most {MAX_ID_BYTES} bytes"
        );
        let importance = importance.unwrap_or(USUAL_IMPORTANCE);
        ensure!((0.0..=1.0).contains(&importance), "importance must be from 0 to 1, not {importance}");
        let embedding = self.embed(&text).await?;
        let is_named = id.is_some();
        let id = id.unwrap_or_else(|| format!("{:016x}", fastrand::u64(..)));
        let mut entry = Entry { id, text, importance, updated_at: now(), stored, embedding };
        let mut twins = Vec::new();
        if !is_named {
            let mut others = self.shelf.find(&entry.text, entry.embedding.as_ref()).await?;
            let new = Gist::of(&entry);
            let new_signs = signs(&entry.text);
            let keep_twins = move || {
                others.retain(|other| other.stored.is_none() && new.repeats(&Gist::of(other)));
                others.retain(|other| signs(&other.text) == new_signs);
                others
            };
            twins = aside(keep_twins).await?;
        }
        twins.iter().for_each(|twin| entry.absorb(twin));
        self.shelf.save(&entry).await?;
        // Two processes that learn the same thing at once leave two entries.
        for twin in twins.iter().filter(|twin| twin.id != entry.id) {
            self.shelf.delete(&twin.id).await?;
        }
        Ok(Remembered { id: entry.id, merged: !twins.is_empty() })
    }

    pub async fn recall(&self, query: String, count: usize) -> Result<Vec<Recalled>> {
        let near = if query.trim().is_empty() { None } else { self.embed(&query).await? };
        let mut entries = self.shelf.find(&query, near.as_ref()).await?;
        if let Some(near) = &near {
            self.re_embed(&mut entries, near).await?;
        }
        let half_life = self.services.settings.orkeon.memory.half_life.0.as_millis().max(1) as f64;
        aside(move || rank(entries, &query, near.as_ref(), half_life, count)).await?
    }

    async fn embed(&self, text: &str) -> Result<Option<Embedding>> {
        let Some(embedder) = Embedder::configured(self.services, self.caller)? else { return Ok(None) };
        Ok(embedder.embed(&[text]).await?.pop().map(|vector| Embedding { model: embedder.name, vector }))
    }

    /// For the entries that have no vector from today's model.
    async fn re_embed(&self, entries: &mut [Entry], like: &Embedding) -> Result<()> {
        let Some(embedder) = Embedder::configured(self.services, self.caller)? else { return Ok(()) };
        let mut stale: Vec<_> = entries.iter_mut().filter(|entry| entry.cosine(like).is_none()).collect();
        for batch in stale.chunks_mut(super::embedder::BATCH) {
            let texts: Vec<_> = batch.iter().map(|entry| entry.text.clone()).collect();
            for (entry, vector) in batch.iter_mut().zip(embedder.embed(&texts).await?) {
                entry.embedding = Some(Embedding { model: embedder.name.clone(), vector });
                self.shelf.refresh(entry).await?;
            }
        }
        Ok(())
    }
}

impl Embedding {
    pub fn new(model: String, values: &[f32]) -> Self {
        Self { model, vector: Vector::quantise(values) }
    }

    pub fn values(&self) -> Vec<f32> {
        self.vector.unit()
    }

    /// `None` for vectors that cannot be compared.
    fn cosine(&self, other: &Self) -> Option<f32> {
        let are_akin = self.model == other.model && self.vector.0.len() == other.vector.0.len();
        are_akin.then(|| self.vector.cosine(&other.vector))
    }
}

impl Entry {
    fn cosine(&self, other: &Embedding) -> Option<f32> {
        self.embedding.as_ref()?.cosine(other)
    }

    /// The newer wording stands, unless the older says all of it and more.
    fn absorb(&mut self, older: &Self) {
        let [new_words, old_words] = [&self.text, &older.text].map(|text| terms::telling(text));
        if new_words.len() < old_words.len() && new_words.is_subset(&old_words) {
            self.text = older.text.clone();
            self.embedding = older.embedding.clone().or(self.embedding.take());
        }
        self.id = older.id.clone();
        self.importance = self.importance.max(older.importance);
    }
}

/// What search terms leave out, though a fact turns on it: symbols, `n't`, and the word that `from`
/// or `to` points at.
fn signs(text: &str) -> Vec<String> {
    let text = text.to_lowercase().replace('\u{2019}', "'");
    let words = text.split_whitespace().map(|word| word.trim_end_matches(['.', ',', ';', ':', '!', '?']));
    let words: Vec<_> = words.collect();
    let is_symbol = |c: char| !c.is_alphanumeric() && !"'\"`()".contains(c);
    let is_directed = words.contains(&"from");
    let is_sign = |&(at, word): &(usize, &&str)| {
        let is_pointed_at = is_directed && at > 0 && ["from", "to"].contains(&words[at - 1]);
        let points = is_directed && ["from", "to"].contains(word);
        word.contains(is_symbol) || word.ends_with("n't") || points || is_pointed_at
    };
    words.iter().enumerate().filter(is_sign).map(|(_, word)| word.to_string()).collect()
}

/// What tells whether two memories say the same.
struct Gist {
    words: IndexSet<String>,
    embedding: Option<Embedding>,
}

impl Gist {
    fn of(entry: &Entry) -> Self {
        Self { words: terms::telling(&entry.text), embedding: entry.embedding.clone() }
    }

    /// A changed number or negation makes another fact, however alike the rest is.
    fn repeats(&self, other: &Self) -> bool {
        let is_decisive =
            |word: &String| word.contains(char::is_numeric) || NEGATIONS.contains(&word.as_str());
        if self.words.symmetric_difference(&other.words).any(is_decisive) {
            return false;
        }
        let only_adds = self.words.is_subset(&other.words) || other.words.is_subset(&self.words);
        // "Ann owes Bob" is not "Bob owes Ann".
        if only_adds && !self.words.intersection(&other.words).eq(other.words.intersection(&self.words)) {
            return false;
        }
        let cosine = self.embedding.as_ref().zip(other.embedding.as_ref()).and_then(|(a, b)| a.cosine(b));
        (only_adds && terms::likeness(&self.words, &other.words) >= SAME_WORDS)
            || cosine.is_some_and(|cosine| cosine >= SAME_MEANING)
    }
}

/// Indexing the entries is most of a recall's work, so the indexes of the latest shelves are kept.
fn keyword_scores(entries: &[Entry], query: &str) -> Result<Vec<f32>> {
    static KEPT: Mutex<VecDeque<Texts>> = Mutex::new(VecDeque::new());
    let Some(oldest) = entries.last() else { return Ok(Vec::new()) };
    let kept = {
        let mut kept = KEPT.lock();
        kept.iter().position(|texts| texts.has(&oldest.id)).and_then(|place| kept.remove(place))
    };
    let mut texts = kept.map_or_else(Texts::new, Ok)?;
    let keyed: Vec<_> = entries.iter().map(|entry| (entry.id.as_str(), entry.text.as_str())).collect();
    let scores = texts.score(query, &keyed)?;
    let mut kept = KEPT.lock();
    kept.push_front(texts);
    kept.truncate(KEPT_INDEXES);
    Ok(scores)
}

/// Recency and importance scale a memory's relevance, so they never bring up one that has none.
fn rank(
    entries: Vec<Entry>,
    query: &str,
    near: Option<&Embedding>,
    half_life_ms: f64,
    count: usize,
) -> Result<Vec<Recalled>> {
    let by_keyword = keyword_scores(&entries, query)?;
    let scored = entries.into_iter().zip(by_keyword).map(|(entry, keyword)| {
        let relevance = match near.and_then(|near| entry.cosine(near)) {
            _ if query.trim().is_empty() => 1.0,
            Some(cosine) => (keyword + if cosine < MIN_COSINE { 0.0 } else { cosine }) / 2.0,
            None => keyword,
        };
        let recency = 0.5f64.powf((now() - entry.updated_at).max(0) as f64 / half_life_ms);
        let weight = 0.4 + 0.25 * recency + 0.35 * entry.importance.clamp(0.0, 1.0);
        Recalled { score: f64::from(relevance) * weight, entry }
    });
    let mut ranked: Vec<_> = scored.filter(|each| each.score > 0.0).collect();
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
    ranked.truncate(count);
    Ok(ranked)
}
