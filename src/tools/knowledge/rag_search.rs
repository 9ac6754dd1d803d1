use anyhow::Result;
use futures::FutureExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{existing, mending, reader, web_fallback};
use crate::gate::Effect;
use crate::knowledge::Passage;
use crate::knowledge::profiles::{Answer, Question};
use crate::knowledge::prompts::marker;
use crate::settings::RagProfile;
use crate::tools::{Call, Main, Tool};

const SNIPPET_CHARS: usize = 300;

/// Answers a question from a collection of documents, and cites the passages.
#[derive(Deserialize, JsonSchema)]
pub struct RagSearch {
    question: String,
    collection: Option<String>,
    /// Default: 5.
    top_k: Option<usize>,
    profile: Option<RagProfile>,
    /// False gives only the passages, and calls no model.
    generate: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    answer: String,
    citations: Vec<Citation>,
    /// Under `quality` and `corrective`: whether the model finds its answer borne out.
    grounded: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Citation {
    marker: String,
    chunk_id: String,
    source_id: String,
    document_id: String,
    snippet: String,
    content: String,
    score: f32,
    start_offset: usize,
    end_offset: usize,
    line: u32,
}

impl Citation {
    fn new((place, passage): (usize, Passage)) -> Self {
        Self {
            marker: marker(place),
            chunk_id: passage.chunk_id(),
            source_id: passage.source.clone(),
            snippet: passage.text.chars().take(SNIPPET_CHARS).collect(),
            score: passage.score,
            start_offset: passage.start as usize,
            end_offset: passage.start as usize + passage.text.encode_utf16().count(),
            line: passage.line,
            content: passage.chunk.text,
            document_id: passage.source,
        }
    }
}

impl Tool for RagSearch {
    const NAME: &'static str = "rag_search";
    const MAIN: Main = Main::Text("question");
    const CUT: usize = 12_000;
    type Output = Output;

    fn effects(&self, _: &Call) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Session])
    }

    async fn run(self, call: &Call) -> Result<Output> {
        let Answer { text, passages, is_grounded } = mending(call, || self.consult(call)).await?;
        let citations = passages.into_iter().enumerate().map(Citation::new).collect();
        Ok(Output { answer: text, citations, grounded: is_grounded })
    }

    fn for_model(output: &Output) -> Option<String> {
        let cited = |each: &Citation| {
            format!("\n\n{} {}:{}\n{}", each.marker, each.source_id, each.line, each.content)
        };
        let passages: String = output.citations.iter().map(cited).collect();
        let passages = if passages.is_empty() { "\n\nNo passage matches." } else { &passages };
        Some(format!("{}{passages}", output.answer).trim_start().into())
    }
}

impl RagSearch {
    async fn consult(&self, call: &Call) -> Result<Answer> {
        let reader = reader(call);
        let web = || web_fallback::pages(call, &self.question).boxed();
        let question = Question {
            collection: &existing(call, self.collection.as_deref()).await?,
            text: &self.question,
            profile: self.profile.unwrap_or(call.services.settings.orkeon.rag.profile),
            count: self.top_k.unwrap_or(5),
            uses_model: self.generate.unwrap_or_else(|| reader.has_model()),
            web: Some(&web),
        };
        reader.consult(question).await
    }
}
