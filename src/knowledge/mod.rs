//! Retrieval over collections of documents, and long-term memory. Both search by keywords, and also
//! by vectors when there is an embedding model. Which files a caller may read is told to it.

mod chunking;
mod collection;
pub mod damage;
mod embedder;
pub mod ingest;
mod keywords;
mod library;
pub mod memory;
pub mod memory_table;
pub mod metrics;
pub mod profiles;
pub mod prompts;
mod ranking;
pub mod recipes;
pub mod screening;
mod search;
mod terms;
mod vectors;

use std::sync::Arc;

use crate::caller::Caller;
use crate::gate::{Origin, WorkingRoot};
use crate::mounts::inside;
use crate::services::Services;
use crate::settings::Rag;
pub use chunking::Chunker;
pub use collection::Passage;
pub use library::{Damaged, Library};

/// One caller's use of the collections.
#[derive(Clone)]
pub struct Reader {
    pub services: &'static Services,
    pub library: Arc<Library>,
    pub caller: Caller,
    pub origin: Origin,
}

impl Reader {
    fn settings(&self) -> &'static Rag {
        &self.services.settings.orkeon.rag
    }

    /// Judged at each use: rules and mounts may have changed since the file was ingested.
    fn may_read(&self, source: &collection::Source) -> bool {
        self.services.mounts.resolve(&source.path, "/").is_ok_and(|file| {
            file.real.to_string_lossy() == source.real
                && self.caller.all::<WorkingRoot>().all(|root| inside(&file.shown, &root.0).is_some())
                && self.services.gate.read_refusal(&self.caller, &file).is_none()
                && !self.services.gate.withholds(&self.caller, self.origin, &file.real)
        })
    }
}

/// Runs slow work off the host's thread.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> anyhow::Result<T> {
    Ok(tokio::task::spawn_blocking(work).await?)
}
