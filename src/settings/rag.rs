//! `Orkeon:Rag` and `Orkeon:Memory`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{HttpUrl, Span, section};

const DAY: u64 = 24 * 3600;

section! {
    Rag {
        profile: RagProfile = RagProfile::Fast,
        embeddings: Embeddings,
        ingestion: Ingestion,
        retrieval: Retrieval,
        reranker: Reranker,
        corrective: Corrective,
        web_fallback: WebTransport,
    }
    Embeddings {
        /// False searches by keywords alone, whatever else is set.
        enabled: bool = true,
        /// The profile under `Llm:Profiles` whose `EmbeddingModel` is used. Default: `Llm` itself.
        profile: Option<String>,
    }
    Ingestion {
        chunking_strategy: Chunking = Chunking::Recursive,
        /// The most characters in a chunk, before its overlap.
        chunk_size: usize = 1000,
        /// How many characters of the chunk before it a chunk may repeat.
        chunk_overlap: usize,
        /// A larger file is skipped.
        max_file_bytes: u64 = 64 << 20,
    }
    Retrieval {
        /// Drops a match whose cosine, or whose keyword score as a share of the best, is lower.
        min_score: f64,
        /// From 0 to 1: how much a chunk loses for repeating a better one (maximal marginal relevance).
        diversity: f64,
    }
    Reranker {
        /// False leaves the reranking out of every profile.
        enabled: bool = true,
        /// A cross-encoder: a name on the model hub, or a folder.
        model: String = "cross-encoder/ms-marco-MiniLM-L6-v2".into(),
    }
    Corrective {
        /// How many times the question is reworded when nothing relevant is found.
        max_rewrites: usize = 2,
        web_fallback: WebPolicy,
    }
    WebPolicy {
        /// Lets the corrective loop turn to the web. `Orkeon:Rag:WebFallback` must be on too.
        enabled: bool,
    }
    WebTransport {
        enabled: bool,
        /// A SearxNG server.
        endpoint: Option<HttpUrl>,
        max_results: usize = 3,
        /// Keeps a page that reads a little like instructions to a model. A blatant one is never kept.
        keep_suspicious: bool,
    }
    Memory {
        /// Another store: the tools `<Provider>_save`, `<Provider>_find` and `<Provider>_delete`.
        provider: Option<String>,
        /// The age at which a memory has lost half of its credit for being recent.
        half_life: Span = Span(std::time::Duration::from_secs(30 * DAY)),
        /// For each crew and agent, in ork's own store. The old and unimportant go first.
        max_entries: u32 = 2000,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RagProfile {
    Fast,
    Balanced,
    Quality,
    Corrective,
    Adaptive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Chunking {
    Recursive,
    Sentence,
    Structural,
    Semantic,
}
