use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Pattern, mending, reader, sources};
use crate::gate::Effect;
use crate::knowledge::ingest::Job;
use crate::knowledge::recipes::CACHE;
use crate::knowledge::{Chunker, Passage};
use crate::settings::Chunking;
use crate::tools::files::walk;
use crate::tools::{Call, Main, Tool};

const MIN_DEPTH: usize = 50;

/// Finds the passages in a folder's files that best fit a question. grep is for exact text.
#[derive(Deserialize, JsonSchema)]
pub struct DirectorySearch {
    path: String,
    query: String,
    /// Such as `*.md`.
    #[serde(default)]
    file_patterns: Vec<String>,
    /// Default: true.
    recursive: Option<bool>,
    /// Default: 5.
    top_k: Option<usize>,
    /// The lowest score, from 0 to 1. Default: 0.3.
    threshold: Option<f32>,
    /// In characters. Default: 500.
    chunk_size: Option<usize>,
    /// Default: 512.
    max_file_size_kb: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    results: Vec<Hit>,
    result_count: usize,
    query: String,
    files_processed: usize,
    files_skipped: usize,
    total_chunks: usize,
}

#[derive(Serialize, JsonSchema)]
struct Hit {
    source_file: String,
    content: String,
    score: f32,
    approximate_line: u32,
    chunk_index: u32,
    file_extension: String,
}

impl From<Passage> for Hit {
    fn from(Passage { source, position, chunk, score }: Passage) -> Self {
        let extension = std::path::Path::new(&source).extension();
        Self {
            file_extension: extension.map_or(String::new(), |extension| format!(".{}", extension.display())),
            source_file: source,
            content: chunk.text,
            score,
            approximate_line: chunk.line,
            chunk_index: position,
        }
    }
}

impl Tool for DirectorySearch {
    const NAME: &'static str = "directory_search";
    const MAIN: Main = Main::Path("path");
    const CUT: usize = 12_000;
    type Output = Output;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Read(call.locate(&self.path)?)])
    }

    async fn run(self, call: &Call) -> Result<Output> {
        ensure!(!self.query.trim().is_empty(), "the query is empty");
        ensure!(self.chunk_size != Some(0), "chunk_size must be above 0");
        mending(call, || self.search(call)).await
    }

    fn for_model(output: &Output) -> Option<String> {
        let shown = |hit: &Hit| format!("{}:{}\n{}", hit.source_file, hit.approximate_line, hit.content);
        let hits: Vec<_> = output.results.iter().map(shown).collect();
        Some(if hits.is_empty() { "No passage matches.".into() } else { hits.join("\n\n") })
    }
}

impl DirectorySearch {
    /// The folder becomes a collection of its own, so a second search embeds only what has changed.
    async fn search(&self, call: &Call) -> Result<Output> {
        let patterns = self.patterns(call)?;
        let chunker =
            Chunker { strategy: Chunking::Recursive, size: self.chunk_size.unwrap_or(500), overlap: 0 };
        let max_file_bytes = self.max_file_size_kb.unwrap_or(512).saturating_mul(1024);
        let named: Vec<_> = patterns.iter().map(Pattern::absolute).collect();
        let collection = format!("{CACHE}{} {} {max_file_bytes}", named.join(" "), chunker.size);
        let (files, _) = call.work(u64::MAX, move |call| sources::expand(call, &patterns)).await?;
        let reader = reader(call);
        let job = Job { collection, files, chunker, max_file_bytes, reindexes: false, prunes: true };
        let report = reader.ingest(job).await?;
        let count = self.top_k.unwrap_or(5);
        let threshold = self.threshold.unwrap_or(0.3);
        let found = reader.search(&report.collection, &self.query, count.max(MIN_DEPTH), threshold).await?;
        reader.drop_old_caches().await?;
        let results: Vec<_> =
            found.into_iter().filter(|each| each.score >= threshold).take(count).map(Hit::from).collect();
        Ok(Output {
            result_count: results.len(),
            results,
            query: self.query.clone(),
            files_processed: report.documents_loaded + report.sources_unchanged,
            files_skipped: report.sources_skipped,
            total_chunks: report.chunks_created + report.chunks_skipped,
        })
    }

    fn patterns(&self, call: &Call) -> Result<Vec<Pattern>> {
        let root = call.file(0)?;
        walk::must_exist(root)?;
        if !root.real.is_dir() {
            return Ok(vec![Pattern::parse(call, &root.asked)?]);
        }
        // `*.md, *.txt` is a list, but the comma of `*.{md,txt}` is the glob's.
        let listed = self.file_patterns.iter().flat_map(|given| {
            given.split(|letter| letter == ';' || (letter == ',' && !given.contains('{'))).map(str::trim)
        });
        let mut globs: Vec<_> = listed.filter(|glob| !glob.is_empty()).collect();
        if globs.is_empty() {
            globs.push("*");
        }
        let anywhere = if self.recursive.unwrap_or(true) { "**/" } else { "" };
        globs.iter().map(|glob| Pattern::within(root, &format!("{anywhere}{glob}"))).collect()
    }
}
