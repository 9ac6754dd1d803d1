//! Compares an evaluation with an earlier one. The shapes are those of types/eval.d.ts.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// Rates and means are quotients, so two that are equal may differ in their last digits.
const ROUNDING: f64 = 1e-9;

#[derive(Deserialize)]
pub struct Report {
    pub cases: Vec<Row>,
    pub totals: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    case: Option<String>,
    profile: String,
    model: Option<String>,
    pub runs: u32,
    pub errors: u32,
    pub pass_rate: f64,
    seconds: Option<Spread>,
    tokens: Option<Spread>,
    cost: Option<Spread>,
    #[serde(default)]
    pub trials: Vec<Trial>,
}

#[derive(Deserialize)]
pub struct Trial {
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
struct Spread {
    mean: f64,
    deviation: f64,
}

/// How much worse than its baseline a case may be.
#[derive(clap::Args)]
pub struct Tolerance {
    /// The points by which a case's pass rate may fall
    #[arg(long, value_name = "PERCENT", default_value = "0", value_parser = percent, requires = "baseline")]
    max_drop: f64,
    /// How much a case's mean tokens and cost may grow
    #[arg(long, value_name = "PERCENT", default_value = "20", value_parser = percent, requires = "baseline")]
    max_growth: f64,
    /// How much a case's mean time may grow [default: time is not compared]
    #[arg(long, value_name = "PERCENT", value_parser = percent, requires = "baseline")]
    max_slowdown: Option<f64>,
}

/// As a share of 1.
pub fn percent(text: &str) -> Result<f64> {
    let number = text.trim_end_matches('%').parse::<f64>().ok();
    Ok(number.filter(|number| number.is_finite() && *number >= 0.0).context("write a number, as in 20")?
        / 100.0)
}

#[derive(Default)]
pub struct Comparison {
    pub regressions: Vec<String>,
    /// What could not be compared.
    pub notes: Vec<String>,
}

impl Row {
    pub fn label(&self) -> String {
        let case = self.case.as_deref().unwrap_or("all cases");
        let model = self.model.as_ref().map_or(String::new(), |model| format!(" with {model}"));
        format!("{case} on {}{model}", self.profile)
    }

    pub fn is_below(&self, rate: f64) -> bool {
        self.pass_rate < rate - ROUNDING
    }

    fn is_same(&self, other: &Self) -> bool {
        self.case == other.case
            && self.profile.eq_ignore_ascii_case(&other.profile)
            && self.model == other.model
    }

    fn compare(&self, before: &Self, tolerance: &Tolerance, found: &mut Comparison) {
        let label = self.label();
        if self.is_below(before.pass_rate - tolerance.max_drop) {
            let [was, is] = [before.pass_rate, self.pass_rate].map(|rate| rate * 100.0);
            found.regressions.push(format!("{label}: the pass rate fell from {was:.1}% to {is:.1}%"));
        }
        let figures = [
            ("tokens", 0, before.tokens, self.tokens, Some(tolerance.max_growth)),
            ("cost", 5, before.cost, self.cost, Some(tolerance.max_growth)),
            ("seconds", 2, before.seconds, self.seconds, tolerance.max_slowdown),
        ];
        for (name, digits, was, is, share) in figures {
            let Some((was, share)) = was.zip(share) else { continue };
            let Some(is) = is else {
                found.notes.push(format!("{label}: {name} is unknown now, and was not compared"));
                continue;
            };
            // Growth within two standard errors is as likely to be chance.
            let variance = |spread: Spread, runs: u32| spread.deviation.powi(2) / f64::from(runs.max(1));
            let chance = 2.0 * (variance(was, before.runs) + variance(is, self.runs)).sqrt();
            if is.mean - was.mean > (was.mean * share).max(chance) + ROUNDING {
                let growth = format!("from {:.digits$} to {:.digits$}", was.mean, is.mean);
                found.regressions.push(format!("{label}: mean {name} grew {growth}"));
            }
        }
    }
}

impl Report {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || anyhow::Ok(serde_json::from_str(&crate::disk::read_text(path)?)?);
        read().with_context(|| format!("--baseline {}: give a file that --save wrote", path.display()))
    }

    pub fn compare(&self, baseline: &Self, tolerance: &Tolerance) -> Result<Comparison> {
        let mut found = Comparison::default();
        let mut has_compared = false;
        for row in &self.cases {
            match baseline.cases.iter().find(|before| before.is_same(row)) {
                Some(before) => {
                    row.compare(before, tolerance, &mut found);
                    has_compared = true;
                }
                None => found.notes.push(format!("{} is not in the baseline", row.label())),
            }
        }
        ensure!(
            has_compared,
            "the baseline has none of these cases on these profiles; --save writes a new one"
        );
        let skipped =
            baseline.cases.iter().filter(|before| !self.cases.iter().any(|row| row.is_same(before)));
        found
            .notes
            .extend(skipped.map(|before| format!("{} is in the baseline, but was not run", before.label())));
        Ok(found)
    }
}
