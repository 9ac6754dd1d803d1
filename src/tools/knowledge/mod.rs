//! The retrieval tools. `rag.*` in a script calls them too, so both pass the gate and the hooks.

mod dataset;
pub mod directory_search;
pub mod rag_eval;
pub mod rag_ingest;
pub mod rag_search;
mod sources;
mod web_fallback;

use anyhow::{Result, bail, ensure};

use super::Call;
use crate::console::Level;
use crate::knowledge::ingest::{Job, Report};
use crate::knowledge::recipes::Recipe;
use crate::knowledge::{Chunker, Damaged, Reader};
use crate::settings::Chunking;
use crate::words::{brief, hint};
use sources::Pattern;

const MAX_NAME_BYTES: usize = 200;

fn reader(call: &Call) -> Reader {
    Reader {
        services: call.services,
        library: call.toolbox.library.clone(),
        caller: call.caller.clone(),
        origin: call.origin,
    }
}

/// Does `work` once more if the index proves damaged. It has been set aside by then.
async fn mending<T, F: Future<Output = Result<T>>>(call: &Call, work: impl Fn() -> F) -> Result<T> {
    match work().await {
        Err(error) if error.is::<Damaged>() => {
            call.caller
                .notice(Level::Warn, &format!("{Damaged}; each is rebuilt from its sources when it is used"));
            work().await
        }
        outcome => outcome,
    }
}

fn check_name(name: &str) -> Result<()> {
    ensure!(
        !name.trim().is_empty() && name.len() <= MAX_NAME_BYTES && !name.contains(char::is_control),
        "{:?} cannot name a collection; give one line of 1 to {MAX_NAME_BYTES} bytes",
        brief(name, 60)
    );
    Ok(())
}

/// The collection to search, rebuilt if it was lost. It need not be named if there is only one.
async fn existing(call: &Call, name: Option<&str>) -> Result<String> {
    if let Some(name) = name {
        check_name(name)?;
        if restore(call, name).await? {
            return Ok(name.into());
        }
    }
    let all = reader(call).collections().await?;
    let known = if all.is_empty() {
        "ingest some files first".into()
    } else {
        format!("there is {}", all.join(", "))
    };
    match (name, &all[..]) {
        (None, [only]) => restore(call, only).await.map(|_| only.clone()),
        (None, _) => bail!("name a collection ({known})"),
        (Some(name), _) => {
            bail!("no collection is named {name:?} ({known}){}", hint(name, all.iter().map(String::as_str)))
        }
    }
}

/// Ingests again what a lost collection was made from. False if there never was one.
async fn restore(call: &Call, collection: &str) -> Result<bool> {
    let reader = reader(call);
    let Some(missing) = reader.missing(collection).await? else { return Ok(true) };
    let Some(recipe) = missing else { return Ok(false) };
    let steps: Vec<_> = recipe.into_iter().collect();
    for alike in steps.chunk_by(|a, b| a.1 == b.1) {
        let patterns = alike.iter().filter_map(|(source, _)| Pattern::parse(call, source).ok()).collect();
        Ingest { collection, patterns, strategy: Some(alike[0].1), reindexes: false, prunes: false }
            .load(call)
            .await?;
    }
    reader.mark_whole(collection).await?;
    Ok(true)
}

struct Ingest<'a> {
    collection: &'a str,
    patterns: Vec<Pattern>,
    strategy: Option<Chunking>,
    reindexes: bool,
    prunes: bool,
}

impl Ingest<'_> {
    async fn run(self, call: &Call) -> Result<Report> {
        check_name(self.collection)?;
        let reader = reader(call);
        if !restore(call, self.collection).await? {
            reader.mark_whole(self.collection).await?;
        }
        let strategy = self.chunker(call).strategy;
        let recipe: Recipe = self.patterns.iter().map(|pattern| (pattern.absolute(), strategy)).collect();
        reader.save_recipe(self.collection, recipe, self.prunes).await?;
        self.load(call).await
    }

    fn chunker(&self, call: &Call) -> Chunker {
        Chunker::new(&call.services.settings.orkeon.rag.ingestion, self.strategy)
    }

    async fn load(self, call: &Call) -> Result<Report> {
        let chunker = self.chunker(call);
        let Self { collection, patterns, reindexes, prunes, .. } = self;
        let (files, complaints) = call.work(u64::MAX, move |call| sources::expand(call, &patterns)).await?;
        let max_file_bytes = call.services.settings.orkeon.rag.ingestion.max_file_bytes;
        if let Some(complaint) = complaints.first().filter(|_| prunes) {
            anyhow::bail!(
                "{complaint}, so prune could empty {collection} by mistake; correct it or leave it out"
            );
        }
        let job = Job { collection: collection.into(), files, chunker, max_file_bytes, reindexes, prunes };
        let mut report = reader(call).ingest(job).await?;
        complaints.into_iter().for_each(|complaint| report.complain(complaint));
        Ok(report)
    }
}
