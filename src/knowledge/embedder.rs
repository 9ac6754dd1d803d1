//! The embedding model that the settings name: one on this machine, or an endpoint's.

use anyhow::{Result, ensure};

use super::vectors::Vector;
use crate::caller::Caller;
use crate::llm::Options;
use crate::services::Services;

/// How many texts are embedded between two saves.
pub const BATCH: usize = 96;
/// Endpoints refuse a text of more than some thousands of tokens.
const MAX_CHARS: usize = 8000;

pub struct Embedder<'a> {
    services: &'a Services,
    caller: &'a Caller,
    /// Vectors are compared only with those made under the same name.
    pub name: String,
}

impl<'a> Embedder<'a> {
    pub fn configured(services: &'a Services, caller: &'a Caller) -> Result<Option<Self>> {
        let settings = &services.settings.orkeon.rag.embeddings;
        if !settings.enabled {
            return Ok(None);
        }
        let llm = &services.settings.llm;
        let name = match settings.profile.as_ref().filter(|name| !name.eq_ignore_ascii_case("default")) {
            Some(name) => {
                let profile = llm.profiles.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
                let model = profile.and_then(|(_, profile)| profile.embedding_model.clone());
                ensure!(
                    model.is_some(),
                    "Orkeon:Rag:Embeddings:Profile needs Llm:Profiles:{name}:EmbeddingModel"
                );
                model
            }
            None => llm.embedding_model.clone(),
        };
        // `--llm-mock` and `--llm-replay` promise that no server is called.
        let is_offline = services.models.echoes || services.models.replay.is_some();
        let name = name.filter(|name| !is_offline || name.starts_with(crate::inference::PREFIX));
        Ok(name.filter(|name| !name.trim().is_empty()).map(|name| Self { services, caller, name }))
    }

    /// One vector for each text, all of one size.
    pub async fn embed(&self, texts: &[impl AsRef<str>]) -> Result<Vec<Vector>> {
        let profile = self.services.settings.orkeon.rag.embeddings.profile.clone();
        let options = Options { profile, ..Options::default() };
        let mut vectors = Vec::with_capacity(texts.len());
        for batch in texts.chunks(BATCH) {
            let clipped: Vec<String> =
                batch.iter().map(|text| text.as_ref().chars().take(MAX_CHARS).collect()).collect();
            let embedded = self.services.models.embed(self.caller, &options, &clipped).await?;
            vectors.extend(embedded.iter().map(|values| Vector::quantise(values)));
        }
        ensure!(
            vectors.iter().all(|vector| !vector.0.is_empty() && vector.0.len() == vectors[0].0.len()),
            "{} gave vectors that are empty, or of different sizes",
            self.name
        );
        Ok(vectors)
    }
}
