//! Brings a collection up to date with files. Text is saved first and vectors after, both in small
//! transactions, so an ingest that is interrupted keeps what it did.

use std::collections::{HashMap, HashSet};
use std::io::Read;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::chunking::{self, Chunk, Chunker};
use super::collection::{Collection, Ingested, Source};
use super::embedder::{BATCH, Embedder};
use super::library::Db;
use super::{Reader, aside};
use crate::console::Progress;
use crate::mounts::Located;
use crate::privacy::{CREDENTIALS, Channel};
use crate::settings::Chunking;

const BATCH_BYTES: usize = 2 << 20;
const BATCH_FILES: usize = 500;
const MAX_ERRORS: usize = 100;
const MINIFIED_LINE_BYTES: usize = 5000;

pub struct Job {
    pub collection: String,
    pub files: Vec<Located>,
    pub chunker: Chunker,
    pub max_file_bytes: u64,
    /// Unchanged files are cut and embedded again too.
    pub reindexes: bool,
    /// Sources that are not among `files` are removed.
    pub prunes: bool,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Report {
    pub collection: String,
    /// The files that were new or had changed.
    pub documents_loaded: usize,
    pub chunks_created: usize,
    pub chunks_embedded: usize,
    /// The chunks of unchanged files.
    pub chunks_skipped: usize,
    pub sources_added: usize,
    pub sources_unchanged: usize,
    pub sources_reingested: usize,
    pub sources_pruned: usize,
    /// Binary, minified, huge or unreadable files.
    pub sources_skipped: usize,
    pub duration_ms: u64,
    /// The first hundred files that were skipped and sources that matched nothing, with the reasons.
    pub errors: Vec<String>,
}

/// A file that is read, but holds nothing worth searching.
#[derive(Debug, thiserror::Error)]
#[error("{0} was skipped: it is {1}")]
struct Unfit(String, String);

struct Document {
    source: Source,
    digest: String,
    text: String,
}

impl Reader {
    pub async fn ingest(&self, mut job: Job) -> Result<Report> {
        let embedder = Embedder::configured(self.services, &self.caller)?;
        let name = job.collection.clone();
        let mut earlier =
            self.library.write(move |db| Collection::find_or_create(db, &name)?.sources()).await?;
        let mut report = Report { collection: job.collection.clone(), ..Report::default() };
        let mut met = HashSet::new();
        let mut files = std::mem::take(&mut job.files).into_iter();
        while files.len() > 0 {
            let loaded;
            (loaded, files) =
                aside(move || (load_some(&mut files, job.chunker, job.max_file_bytes), files)).await?;
            let mut changes = Vec::new();
            for (source, document) in loaded {
                met.insert(source.path.clone());
                changes.extend(report.note(source, document, &mut earlier, job.reindexes));
            }
            self.apply(&job, changes, embedder.as_ref(), &mut report).await?;
        }
        if job.prunes {
            let gone = earlier.into_keys().filter(|source| !met.contains(&source.path)).collect();
            report.sources_pruned = self.prune(&job.collection, gone).await?;
        }
        if let Some(embedder) = &embedder {
            report.chunks_embedded = self.embed_missing(&job.collection, embedder).await?;
        }
        Ok(report)
    }

    async fn apply(
        &self,
        job: &Job,
        changes: Vec<Document>,
        embedder: Option<&Embedder<'_>>,
        report: &mut Report,
    ) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let mut prepared = Vec::new();
        for document in changes {
            let cohesion = match embedder.filter(|_| job.chunker.strategy == Chunking::Semantic) {
                Some(embedder) => Some(cohesion(embedder, &document.text).await?),
                None => None,
            };
            prepared.push((document, cohesion));
        }
        let Job { chunker, reindexes, .. } = *job;
        let name = job.collection.clone();
        let caller = self.caller.clone();
        let save = move |db: Db| {
            let collection = Collection::named(db, &name)?;
            let mut created = 0;
            for (Document { source, digest, text }, cohesion) in prepared {
                let mut known = collection.remove(&source.path)?;
                known.retain(|_, _| !reindexes);
                let chunks: Vec<Chunk> =
                    chunker.cut(source.path.rsplit('/').next().unwrap_or(""), &text, cohesion);
                if !digest.is_empty() {
                    collection.add(&caller, &source, &digest, &chunks, &known)?;
                }
                created += chunks.len();
            }
            Ok(created)
        };
        report.chunks_created += self.library.write(save).await?;
        Ok(())
    }

    /// A source that a rule hides from this caller is not gone, and stays for those who may read it.
    async fn prune(&self, name: &str, mut gone: Vec<Source>) -> Result<usize> {
        let name = name.to_owned();
        let reader = self.clone();
        let remove = move |db: Db| {
            let mounts = &reader.services.mounts;
            let is_there = |source: &Source| {
                let file = mounts.resolve(&source.path, "/");
                file.is_ok_and(|file| file.exists() && file.real.to_string_lossy() == source.real)
            };
            gone.retain(|source| reader.may_read(source) || !is_there(source));
            let collection = Collection::named(db, &name)?;
            gone.iter().try_for_each(|source| collection.remove(&source.path).map(drop))?;
            Ok(gone.len())
        };
        self.library.write(remove).await
    }

    async fn embed_missing(&self, name: &str, embedder: &Embedder<'_>) -> Result<usize> {
        let mut waiting = self.unembedded(name, &embedder.name).await?;
        let shows_progress = waiting.len() > BATCH;
        let mut done = 0;
        let mut next = 0;
        while next < waiting.len() {
            let ids: Vec<_> = waiting[next..].iter().take(BATCH).copied().collect();
            next += ids.len();
            let (count, replaced_all) = self.embed_batch(name, embedder, ids).await?;
            if replaced_all {
                ensure!(done == 0, "the embedding model changed during the ingest; run it again");
                waiting = self.unembedded(name, &embedder.name).await?;
                next = 0;
            }
            done += count;
            if shows_progress {
                self.caller.report(Progress {
                    label: "Embedding".into(),
                    step: Some(next as u64),
                    total: Some(waiting.len() as u64),
                    done: next == waiting.len(),
                });
            }
        }
        Ok(done)
    }

    /// Text that the caller may not read is not sent to a model for it.
    async fn unembedded(&self, name: &str, model: &str) -> Result<Vec<i64>> {
        let [name, model] = [name, model].map(String::from);
        let reader = self.clone();
        let list =
            move |db: Db| Collection::named(db, &name)?.unembedded(&model, |source| reader.may_read(source));
        self.library.read(list).await
    }

    /// How many were embedded, and whether they displaced the vectors of another model.
    async fn embed_batch(&self, name: &str, embedder: &Embedder<'_>, ids: Vec<i64>) -> Result<(usize, bool)> {
        let [reading, writing, model] = [name, name, &embedder.name].map(String::from);
        let found = self.library.read(move |db| Collection::named(db, &reading)?.texts(&ids)).await?;
        let (ids, texts): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let vectors: Vec<_> = ids.into_iter().zip(embedder.embed(&texts).await?).collect();
        let save = move |db: Db| Collection::named(db, &writing)?.set_vectors(&model, &vectors);
        Ok((texts.len(), self.library.write(save).await?))
    }
}

impl Report {
    pub fn complain(&mut self, error: String) {
        if self.errors.len() < MAX_ERRORS {
            self.errors.push(error);
        }
    }

    /// Counts a file, and gives what is to be saved for it. A document with no digest only removes.
    fn note(
        &mut self,
        source: Source,
        document: Result<Document>,
        earlier: &mut HashMap<Source, Ingested>,
        reindexes: bool,
    ) -> Option<Document> {
        match (document, earlier.remove(&source)) {
            (Ok(document), Some(before)) if before.digest == document.digest && !reindexes => {
                self.sources_unchanged += 1;
                self.chunks_skipped += before.chunks;
                None
            }
            (Ok(document), before) => {
                *if before.is_some() { &mut self.sources_reingested } else { &mut self.sources_added } += 1;
                self.documents_loaded += 1;
                Some(document)
            }
            (Err(error), before) => {
                self.sources_skipped += 1;
                self.complain(format!("{error:#}"));
                // A file that only failed to open keeps its chunks.
                let is_stale = before.is_some() && error.is::<Unfit>();
                is_stale.then(|| Document { source, digest: String::new(), text: String::new() })
            }
        }
    }
}

async fn cohesion(embedder: &Embedder<'_>, text: &str) -> Result<Vec<f32>> {
    let owned = text.to_owned();
    let spans = aside(move || chunking::sentences(&owned)).await?;
    if spans.len() < 2 {
        return Ok(Vec::new());
    }
    let vectors = embedder.embed(&spans.into_iter().map(|span| &text[span]).collect::<Vec<_>>()).await?;
    aside(move || vectors.windows(2).map(|pair| pair[0].cosine(&pair[1])).collect()).await
}

fn load_some(
    files: &mut impl Iterator<Item = Located>,
    chunker: Chunker,
    max_bytes: u64,
) -> Vec<(Source, Result<Document>)> {
    let mut loaded = Vec::new();
    let mut bytes = 0;
    while bytes < BATCH_BYTES
        && loaded.len() < BATCH_FILES
        && let Some(file) = files.next()
    {
        let source = Source { path: file.asked.clone(), real: file.real.to_string_lossy().into() };
        let document = text_of(&file, max_bytes).map(|text| {
            bytes += text.len();
            let Chunker { strategy, size, overlap } = chunker;
            let hash = xxhash_rust::xxh3::xxh3_128(text.as_bytes());
            Document {
                source: source.clone(),
                digest: format!("{hash:x} {strategy:?} {size} {overlap}"),
                text,
            }
        });
        loaded.push((source, document));
    }
    loaded
}

fn text_of(file: &Located, max_bytes: u64) -> Result<String> {
    let unfit = |why: &str| Unfit(file.asked.clone(), why.into());
    let opened = file.open()?;
    ensure!(opened.metadata()?.len() <= max_bytes, unfit(&format!("larger than {max_bytes} bytes")));
    let mut bytes = Vec::new();
    opened.take(max_bytes).read_to_end(&mut bytes)?;
    let text = crate::words::decode(&bytes);
    ensure!(!text.contains('\0') && !text.starts_with("%PDF-"), unfit("binary"));
    let packed: usize = text.lines().filter(|line| is_minified(line)).map(str::len).sum();
    ensure!(packed <= text.len() / 2, unfit("minified"));
    // A value that is cut across two chunks would be found in neither.
    let guard = CREDENTIALS.on(Channel::ToolOutput).on(Channel::ExternalOutput);
    Ok(guard.blank(text.into_owned()))
}

/// Prose on one long line has many more spaces, or is in a script that needs none.
fn is_minified(line: &str) -> bool {
    let share = |is_counted: fn(&u8) -> bool| line.bytes().filter(is_counted).count() * 100 / line.len();
    line.len() > MINIFIED_LINE_BYTES && share(u8::is_ascii) > 90 && share(u8::is_ascii_whitespace) < 6
}
