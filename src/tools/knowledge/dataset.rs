//! The file of labelled questions that `rag_eval` reads.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::knowledge::Passage;
use crate::mounts::Located;
use crate::settings::Chunking;

#[derive(Deserialize)]
pub struct Dataset {
    pub collection: Option<String>,
    /// What is ingested before the questions are asked.
    #[serde(default)]
    pub sources: Vec<String>,
    #[serde(alias = "chunkingStrategy")]
    pub chunking_strategy: Option<Chunking>,
    #[serde(alias = "questions")]
    pub cases: Vec<Case>,
}

#[derive(Deserialize)]
pub struct Case {
    #[serde(alias = "query")]
    pub question: String,
    #[serde(alias = "relevant_sources", alias = "relevantSources")]
    #[serde(alias = "expected_sources", alias = "expectedSources")]
    pub relevant: Vec<Label>,
    pub answer: Option<String>,
}

/// Something that should be found.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a path, or {source, contains}")]
pub enum Label {
    Source(String),
    /// A quotation holds for any way of chunking.
    Passage {
        source: Option<String>,
        contains: String,
    },
}

impl Label {
    pub fn fits(&self, passage: &Passage) -> bool {
        let is_from = |path: &String| {
            let path = path.replace('\\', "/");
            passage.source == path || passage.source.ends_with(&format!("/{}", path.trim_start_matches("./")))
        };
        let unwrapped = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        match self {
            Self::Source(path) => is_from(path),
            Self::Passage { source, contains } => {
                source.as_ref().is_none_or(is_from) && unwrapped(&passage.text).contains(&unwrapped(contains))
            }
        }
    }
}

impl Dataset {
    pub fn read(file: &Located) -> Result<Self> {
        let bytes = file.read()?;
        let text = crate::words::decode(&bytes);
        crate::tools::json_tool::check_size(&text).with_context(|| format!("cannot use {}", file.asked))?;
        Self::parse(&text).with_context(|| {
            format!(
                "{} must be JSON or JSON Lines with cases such as {{\"question\", \"relevant\"}}",
                file.asked
            )
        })
    }

    fn parse(text: &str) -> Result<Self> {
        let lenient = |text: &str| jsonc_parser::parse_to_serde_value::<Value>(text, &Default::default());
        let lines =
            || serde_json::Deserializer::from_str(text).into_iter::<Value>().collect::<Result<Value, _>>();
        // Lines may have comments, and commas at their ends.
        let typed_lines = || {
            let values = text.lines().map(|line| lenient(line.trim_end().trim_end_matches(',')));
            values.filter(|value| !matches!(value, Ok(Value::Null))).collect::<Result<Value, _>>()
        };
        let value = lenient(text).or_else(|_| lines()).or_else(|error| typed_lines().map_err(|_| error))?;
        let value = match value {
            Value::Array(cases) => json!({ "cases": cases }),
            case if case.get("question").or(case.get("query")).is_some() => json!({ "cases": [case] }),
            whole => whole,
        };
        let dataset: Self = serde_path_to_error::deserialize(value)?;
        ensure!(!dataset.cases.is_empty(), "it has no case");
        for case in &dataset.cases {
            ensure!(!case.relevant.is_empty(), "nothing is relevant to {:?}", case.question);
        }
        Ok(dataset)
    }
}
