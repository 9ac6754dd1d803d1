use std::time::Instant;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Ingest, Pattern, mending};
use crate::gate::{Access, Effect};
use crate::knowledge::ingest::Report;
use crate::settings::Chunking;
use crate::tools::{Call, Main, OnResume, Tool};

/// Adds text files to a collection that rag_search can search. Unchanged files are skipped.
#[derive(Deserialize, JsonSchema)]
pub struct RagIngest {
    collection: String,
    /// Files, folders or globs.
    sources: Vec<String>,
    chunking_strategy: Option<Chunking>,
    /// Take unchanged files again too.
    #[serde(default)]
    reindex: bool,
    /// Remove from the collection whatever these sources do not name.
    #[serde(default)]
    prune: bool,
}

impl Tool for RagIngest {
    const NAME: &'static str = "rag_ingest";
    const ON_RESUME: OnResume = OnResume::GoesOn;
    const ACCESS: Access = Access::Edit;
    const MAIN: Main = Main::Text("collection");
    type Output = Report;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        let patterns = Pattern::parse_all(call, &self.sources)?;
        Ok(patterns.iter().map(Pattern::effect).chain([Effect::Own(Access::Edit)]).collect())
    }

    async fn run(self, call: &Call) -> Result<Report> {
        ensure!(!self.sources.is_empty(), "sources is empty; give files, folders or globs");
        let started = Instant::now();
        let patterns = Pattern::parse_all(call, &self.sources)?;
        let ingest = || Ingest {
            collection: &self.collection,
            patterns: patterns.clone(),
            strategy: self.chunking_strategy,
            reindexes: self.reindex,
            prunes: self.prune,
        };
        let report = mending(call, || ingest().run(call)).await?;
        Ok(Report { duration_ms: started.elapsed().as_millis() as u64, ..report })
    }
}
