//! The five profiles: what is done between a question and its passages.

use anyhow::{Context, Result, ensure};
use futures::future::BoxFuture;

use super::keywords;
use super::ranking::{self, fuse};
use super::{Chunker, Passage, Reader, aside, terms};
use crate::settings::{Chunking, RagProfile};

/// How many matches of each kind are fused, at least.
const DEPTH: usize = 50;
const BALANCED_RERANKS: usize = 20;
const QUALITY_RERANKS: usize = 50;
/// With no model to grade it, a passage is relevant if it has this share of the question's words.
const ENOUGH_COVERAGE: f32 = 0.5;
const MAX_PASSAGES: usize = 1000;
const SMALL_TALK: [&str; 10] =
    ["hello", "hi", "hey", "thanks", "thank", "bye", "goodbye", "good", "morning", "evening"];
const COMPARING: [&str; 6] = ["compare", "comparison", "versus", "vs", "difference", "differences"];

/// Web pages for a question: the address and the text of each.
pub type Web<'a> = &'a (dyn Fn() -> BoxFuture<'a, Result<Vec<(String, String)>>> + Send + Sync);

#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub collection: &'a str,
    pub text: &'a str,
    pub profile: RagProfile,
    pub count: usize,
    /// Whether a chat model may be called.
    pub uses_model: bool,
    pub web: Option<Web<'a>>,
}

#[derive(Default)]
pub struct Answer {
    /// Empty when no model may be called.
    pub text: String,
    pub passages: Vec<Passage>,
    /// The model's view on whether the passages bear the answer out.
    pub is_grounded: Option<bool>,
}

/// The profile that `adaptive` stands for. `None` is for a message that needs no passage.
fn route(question: &str) -> Option<RagProfile> {
    let words = terms::telling(question);
    if words.iter().all(|word| SMALL_TALK.contains(&word.as_str())) {
        return None;
    }
    let has_parts = question.matches('?').count() > 1 || COMPARING.iter().any(|word| words.contains(*word));
    Some(if has_parts { RagProfile::Corrective } else { RagProfile::Balanced })
}

impl Reader {
    pub async fn consult(&self, question: Question<'_>) -> Result<Answer> {
        ensure!(!question.text.trim().is_empty(), "the question is empty");
        ensure!((1..=MAX_PASSAGES).contains(&question.count), "ask for 1 to {MAX_PASSAGES} passages");
        let profile = if question.profile == RagProfile::Adaptive {
            route(question.text)
        } else {
            Some(question.profile)
        };
        let mut answer = Answer::default();
        if let Some(profile) = profile {
            answer.passages = self.passages(Question { profile, ..question }).await?;
        }
        if question.uses_model {
            answer.text = match profile {
                Some(_) => self.answer(question.text, &answer.passages).await?,
                None => self.reply_unaided(question.text).await?,
            };
            if matches!(profile, Some(RagProfile::Quality | RagProfile::Corrective))
                && !answer.passages.is_empty()
            {
                answer.is_grounded = self.is_grounded(&answer.text, &answer.passages).await?;
            }
        }
        Ok(answer)
    }

    async fn passages(&self, question: Question<'_>) -> Result<Vec<Passage>> {
        let mut queries = vec![question.text.to_owned()];
        if question.profile == RagProfile::Quality && question.uses_model {
            queries.extend(self.reword(question.text, &queries).await?);
        }
        let found = self.search_all(question, &queries).await?;
        let mut ranked = match question.profile {
            RagProfile::Fast => found,
            RagProfile::Balanced | RagProfile::Adaptive => {
                self.rerank(question, found, BALANCED_RERANKS).await?
            }
            RagProfile::Quality => self.rerank(question, found, QUALITY_RERANKS).await?,
            RagProfile::Corrective => self.correct(question, found).await?,
        };
        let Question { count, .. } = question;
        let diversity = self.settings().retrieval.diversity.min(1.0) as f32;
        if diversity > 0.0 {
            return aside(move || ranking::diversify(ranked, count, diversity)).await;
        }
        ranked.truncate(count);
        Ok(ranked)
    }

    async fn search_all(&self, question: Question<'_>, queries: &[String]) -> Result<Vec<Passage>> {
        let min_score = self.settings().retrieval.min_score as f32;
        let mut lists = Vec::new();
        for query in queries {
            lists.push(self.search(question.collection, query, question.count.max(DEPTH), min_score).await?);
        }
        Ok(fuse(lists))
    }

    async fn rerank(
        &self,
        question: Question<'_>,
        mut found: Vec<Passage>,
        depth: usize,
    ) -> Result<Vec<Passage>> {
        let reranker = &self.settings().reranker;
        if !reranker.enabled || found.is_empty() {
            return Ok(found);
        }
        found.truncate(depth.max(question.count));
        let texts = found.iter().map(|passage| passage.searched()).collect();
        let settings = &self.services.settings;
        let model = reranker.model.trim_start_matches(crate::inference::PREFIX);
        let scores = crate::inference::rerank(settings, &self.caller, model, question.text.into(), texts)
            .await
            .context(
                "cannot rerank; the profiles fast and corrective need no reranker (Orkeon:Rag:Reranker)",
            )?;
        // Some cross-encoders give logits, and others have taken the sigmoid already.
        let are_logits = scores.iter().any(|score| !(0.0..=1.0).contains(score));
        for (passage, score) in found.iter_mut().zip(scores) {
            passage.score = if are_logits { 1.0 / (1.0 + (-score).exp()) } else { score };
        }
        ranking::sort(&mut found);
        Ok(found)
    }

    /// Keeps what is relevant. While nothing is, it tries other words, and at last the web.
    async fn correct(&self, question: Question<'_>, found: Vec<Passage>) -> Result<Vec<Passage>> {
        let mut relevant = self.relevant(question, found.clone()).await?;
        let mut tried = vec![question.text.to_owned()];
        for _ in 0..self.settings().corrective.max_rewrites {
            if !relevant.is_empty() || !question.uses_model {
                break;
            }
            let queries = self.reword(question.text, &tried).await?;
            relevant = self.relevant(question, self.search_all(question, &queries).await?).await?;
            tried.extend(queries);
        }
        if let Some(web) = question.web.filter(|_| relevant.is_empty()) {
            let pages = web().await?;
            let chunker = Chunker::new(&self.settings().ingestion, Some(Chunking::Recursive));
            let text = question.text.to_owned();
            let from_web = aside(move || best_of_pages(&text, pages, chunker)).await??;
            if !from_web.is_empty() {
                return Ok(from_web);
            }
        }
        // Words are a poor judge of a match by meaning, so their verdict alone drops no passage.
        Ok(if question.uses_model { relevant } else { found })
    }

    async fn relevant(&self, question: Question<'_>, mut found: Vec<Passage>) -> Result<Vec<Passage>> {
        found.truncate(question.count * 2);
        let graded = if question.uses_model && !found.is_empty() {
            self.grade(question.text, &found).await?
        } else {
            None
        };
        let helps = |(number, passage): &(usize, Passage)| match &graded {
            Some(numbers) => numbers.contains(number),
            None => terms::coverage(question.text, &passage.searched()) >= ENOUGH_COVERAGE,
        };
        Ok((1..).zip(found).filter(helps).map(|(_, passage)| passage).collect())
    }
}

fn best_of_pages(question: &str, pages: Vec<(String, String)>, chunker: Chunker) -> Result<Vec<Passage>> {
    let mut passages = Vec::new();
    for (address, text) in pages {
        let passage = |(position, chunk)| Passage { source: address.clone(), position, chunk, score: 0.0 };
        passages.extend((0..).zip(chunker.cut("", &text, None)).map(passage));
    }
    // Here a text is its own key.
    let texts: Vec<_> =
        passages.iter().map(|passage| (passage.text.as_str(), passage.text.as_str())).collect();
    let scores = keywords::Texts::new()?.score(question, &texts)?;
    for (passage, score) in passages.iter_mut().zip(scores) {
        passage.score = score;
    }
    ranking::sort(&mut passages);
    passages.truncate(MAX_PASSAGES);
    Ok(passages)
}
