//! Turns texts into vectors, on a server or with a local model.

use ork_runtime::Fault;
use serde_json::{Value, json};

use super::failure::{Code, Failure};
use super::{Models, Options, Usage, screen, trace};
use crate::caller::Caller;

/// Gemini takes 100 texts at most.
const BATCH_TEXTS: usize = 96;
/// OpenAI takes 300,000 tokens at most, and no token is shorter than a byte.
const BATCH_BYTES: usize = 300_000;

impl Models {
    /// Only the settings may name one, because its folder is read past the gate.
    fn local_embedder(&self, options: &Options) -> Option<&str> {
        let llm = &self.settings.llm;
        let profile = match options.profile.as_deref().filter(|name| !name.eq_ignore_ascii_case("default")) {
            Some(name) => llm.profiles.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?.1,
            None => llm,
        };
        let model = profile.embedding_model.as_ref()?;
        let is_meant = options.model.as_ref().is_none_or(|asked| asked == model);
        model.strip_prefix(crate::inference::PREFIX).filter(|_| is_meant)
    }

    pub async fn embed(
        &self,
        caller: &Caller,
        options: &Options,
        texts: &[String],
    ) -> Result<Vec<Vec<f32>>, Fault> {
        if let Some(model) = self.local_embedder(options) {
            return Ok(crate::inference::embed(&self.settings, caller, model, texts.to_vec()).await?);
        }
        let endpoint = self.target(options.profile.as_deref())?;
        let model = options.model.as_ref().or(endpoint.settings.embedding_model.as_ref());
        let model = model.ok_or_else(|| {
            Failure::new(
                Code::NoModel,
                format!("embed needs a model; set {}:EmbeddingModel", endpoint.section),
            )
        })?;
        if model.starts_with(crate::inference::PREFIX) {
            let message =
                format!("only the settings can name {model}; set {}:EmbeddingModel", endpoint.section);
            return Err(Failure::new(Code::NoModel, message).into());
        }
        texts.iter().try_for_each(|text| screen::OUTGOING.check("the text to embed", text))?;
        // An empty text would fail its whole batch.
        let texts: Vec<_> = texts
            .iter()
            .map(|text| screen::OUTGOING.mask(if text.is_empty() { " " } else { text }))
            .collect();
        let mut vectors = Vec::with_capacity(texts.len());
        while vectors.len() < texts.len() {
            let rest = &texts[vectors.len()..];
            let mut bytes = 0;
            let fitting = rest.iter().take(BATCH_TEXTS).take_while(|text| {
                bytes += text.len();
                bytes <= BATCH_BYTES
            });
            let batch = &rest[..fitting.count().max(1)];
            let span = crate::telemetry::model_call(caller, "embeddings", endpoint.vendor.name, model);
            let answer = self
                .post_json(caller, endpoint, "/embeddings", &json!({ "model": model, "input": batch }))
                .await;
            trace::end_embeddings(span, &answer);
            let answer = answer?;
            vectors.extend(vectors_in(&answer, batch.len()).ok_or_else(|| {
                Failure::new(Code::Server, "the server did not give one vector for each text")
            })?);
            let mut usage = Usage::from_openai(&answer["usage"]);
            let priced =
                || Usage { completion_tokens: Some(0), ..usage }.priced(self.price(endpoint, model)?);
            usage.cost = usage.cost.or_else(priced);
            self.ledger.record(caller, model, &usage);
        }
        Ok(vectors)
    }
}

/// In the order of the texts. `None` unless each has one, and all are of one length.
fn vectors_in(answer: &Value, count: usize) -> Option<Vec<Vec<f32>>> {
    let mut rows: Vec<_> = answer["data"].as_array()?.iter().collect();
    rows.sort_by_key(|row| row["index"].as_u64());
    let read = rows.into_iter().map(|row| serde::Deserialize::deserialize(&row["embedding"]).ok());
    let vectors: Vec<Vec<f32>> = read.collect::<Option<_>>()?;
    let is_sound = |vector: &Vec<f32>| {
        !vector.is_empty() && vector.len() == vectors[0].len() && vector.iter().all(|part| part.is_finite())
    };
    (vectors.len() == count && vectors.iter().all(is_sound)).then_some(vectors)
}
