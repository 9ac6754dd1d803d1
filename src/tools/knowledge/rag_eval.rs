use std::time::Instant;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::dataset::{Case, Dataset};
use super::{Ingest, Pattern, existing, mending, reader};
use crate::gate::{Access, Effect};
use crate::knowledge::metrics::Metrics;
use crate::knowledge::profiles::Question;
use crate::settings::RagProfile::{self, Adaptive, Balanced, Corrective, Fast, Quality};
use crate::tools::{Call, Main, OnResume, Tool};

/// Measures retrieval on a file of questions whose right sources are known: recall, MRR and nDCG.
#[derive(Deserialize, JsonSchema)]
pub struct RagEval {
    /// A JSON or JSON Lines file of `{question, relevant: [paths]}`.
    dataset: String,
    collection: Option<String>,
    profile: Option<RagProfile>,
    /// How many passages count. Default: 5.
    k: Option<usize>,
    /// The profiles to measure, or true for all five.
    #[serde(default)]
    compare: Value,
    /// Ingest the dataset's `sources` afresh.
    #[serde(default)]
    reindex: bool,
    /// Also have the model answer each question, and judge the answers.
    #[serde(default)]
    use_llm_judge: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    /// Of the first profile, as `cases` are.
    metrics: Metrics,
    cases: Vec<Outcome>,
    reports: Vec<Report>,
}

#[derive(Serialize, JsonSchema)]
struct Report {
    profile: RagProfile,
    k: usize,
    metrics: Metrics,
    /// The share of answers that the judge found right.
    correct: Option<f64>,
    ms_per_question: f64,
}

#[derive(Serialize, JsonSchema)]
struct Outcome {
    question: String,
    #[serde(flatten)]
    metrics: Metrics,
    /// The source of each passage, best first.
    retrieved: Vec<String>,
    answer: Option<String>,
    correct: Option<bool>,
}

impl Tool for RagEval {
    const NAME: &'static str = "rag_eval";
    const ON_RESUME: OnResume = OnResume::GoesOn;
    const ACCESS: Access = Access::Edit;
    const MAIN: Main = Main::Text("dataset");
    type Output = Output;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Read(call.locate(&self.dataset)?), Effect::Own(Access::Edit)])
    }

    async fn run(self, call: &Call) -> Result<Output> {
        let profiles = self.profiles(call)?;
        let dataset = call.work(u64::MAX, |call| Dataset::read(call.file(0)?)).await?;
        mending(call, || self.evaluate(call, &dataset, &profiles)).await
    }

    fn for_model(output: &Output) -> Option<String> {
        serde_json::to_string(&output.reports).ok()
    }
}

impl RagEval {
    fn profiles(&self, call: &Call) -> Result<Vec<RagProfile>> {
        let compared = match &self.compare {
            Value::Null | Value::Bool(false) => Vec::new(),
            Value::Bool(true) => vec![Fast, Balanced, Quality, Corrective, Adaptive],
            Value::String(list) => {
                serde_json::from_value(list.split(',').map(str::trim).collect()).context("compare")?
            }
            list => serde_json::from_value(list.clone()).context("compare")?,
        };
        let mut profiles: Vec<_> = self.profile.into_iter().collect();
        profiles.extend(compared.into_iter().filter(|other| Some(*other) != self.profile));
        if profiles.is_empty() {
            profiles.push(call.services.settings.orkeon.rag.profile);
        }
        Ok(profiles)
    }

    async fn evaluate(&self, call: &Call, dataset: &Dataset, profiles: &[RagProfile]) -> Result<Output> {
        let collection = self.prepare(call, dataset).await?;
        let k = self.k.unwrap_or(5);
        let mut first = None;
        let mut reports = Vec::new();
        for &profile in profiles {
            let started = Instant::now();
            let mut outcomes = Vec::new();
            for case in &dataset.cases {
                let question = Question {
                    collection: &collection,
                    text: &case.question,
                    profile,
                    count: k,
                    uses_model: self.use_llm_judge,
                    web: None,
                };
                outcomes.push(try_case(call, case, question).await?);
            }
            let count = outcomes.len() as f64;
            let right = outcomes.iter().filter(|outcome| outcome.correct == Some(true)).count();
            reports.push(Report {
                profile,
                k,
                metrics: Metrics::mean(&outcomes.iter().map(|outcome| outcome.metrics).collect::<Vec<_>>()),
                correct: self.use_llm_judge.then_some(right as f64 / count),
                ms_per_question: started.elapsed().as_secs_f64() * 1000.0 / count,
            });
            first.get_or_insert(outcomes);
        }
        Ok(Output { metrics: reports[0].metrics, cases: first.unwrap_or_default(), reports })
    }

    /// The collection, with the dataset's sources in it.
    async fn prepare(&self, call: &Call, dataset: &Dataset) -> Result<String> {
        let named = self.collection.as_deref().or(dataset.collection.as_deref());
        if dataset.sources.is_empty() {
            ensure!(!self.reindex, "reindex needs `sources` in {}", self.dataset);
            return existing(call, named).await;
        }
        let collection = named.unwrap_or("eval");
        let patterns = Pattern::parse_all(call, &dataset.sources)?;
        for pattern in &patterns {
            call.authorise(pattern.effect(), pattern.absolute()).await?;
        }
        let strategy = dataset.chunking_strategy;
        Ingest { collection, patterns, strategy, reindexes: self.reindex, prunes: false }.run(call).await?;
        Ok(collection.into())
    }
}

async fn try_case(call: &Call, case: &Case, question: Question<'_>) -> Result<Outcome> {
    let reader = reader(call);
    let answer = reader.consult(question).await?;
    let passages = &answer.passages;
    let ranks: Vec<_> =
        case.relevant.iter().map(|label| passages.iter().position(|passage| label.fits(passage))).collect();
    let mut correct = None;
    if question.uses_model {
        let relevant = ranks.iter().flatten().map(|place| passages[*place].text.as_str());
        let reference = case.answer.clone().unwrap_or_else(|| relevant.collect::<Vec<_>>().join("\n"));
        correct = match reference.is_empty() {
            true => Some(false),
            false => reader.is_right(&case.question, &answer.text, &reference).await?,
        };
    }
    Ok(Outcome {
        question: case.question.clone(),
        metrics: Metrics::of(&ranks, question.count),
        retrieved: passages.iter().map(|passage| passage.source.clone()).collect(),
        answer: question.uses_model.then_some(answer.text),
        correct,
    })
}
