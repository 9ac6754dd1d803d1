use anyhow::Result;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::gate::Effect;
use crate::tools::{Call, Main, Tool};

/// Counts the matches of regular expressions in a file.
#[derive(Deserialize, JsonSchema)]
pub struct CountPattern {
    path: String,
    patterns: Vec<String>,
    /// `^` and `$` match at each line. Default: true.
    multiline: Option<bool>,
    /// Count each matched text once.
    #[serde(default)]
    distinct_matches: bool,
    #[serde(default)]
    include_matches: bool,
    max_matches_returned: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    counts: Vec<Count>,
    bytes_scanned: usize,
    bom_stripped: bool,
}

#[derive(Serialize, JsonSchema)]
struct Count {
    pattern: String,
    count: usize,
    matches: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Tool for CountPattern {
    const NAME: &'static str = "count_pattern";
    const MAIN: Main = Main::Path("path");
    type Output = Output;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Read(call.locate(&self.path)?)])
    }

    async fn run(self, call: &Call) -> Result<Output> {
        let count = move |call: &Call| {
            let bytes = call.file(0)?.read()?;
            let text = encoding_rs::UTF_8.decode(&bytes).0;
            let text = if self.include_matches { call.guard().mask(&text) } else { (*text).into() };
            let counts = self.patterns.iter().map(|pattern| self.count(pattern, &text)).collect();
            Ok(Output {
                counts,
                bytes_scanned: bytes.len(),
                bom_stripped: encoding_rs::Encoding::for_bom(&bytes).is_some(),
            })
        };
        call.work(super::size_of(call.file(0)?), count).await
    }
}

impl CountPattern {
    fn count(&self, pattern: &str, text: &str) -> Count {
        let regex =
            regex::RegexBuilder::new(pattern).multi_line(self.multiline.unwrap_or(true)).crlf(true).build();
        let mut seen = IndexSet::new();
        let found = regex.iter().flat_map(|regex| regex.find_iter(text)).map(|found| found.as_str());
        let mut count = 0;
        let mut matches = Vec::new();
        for found in found.filter(|found| !self.distinct_matches || seen.insert(*found)) {
            count += 1;
            matches.extend(
                (self.include_matches && count <= self.max_matches_returned.unwrap_or(100))
                    .then(|| found.to_owned()),
            );
        }
        Count { pattern: pattern.into(), count, matches, error: regex.err().map(|error| error.to_string()) }
    }
}
