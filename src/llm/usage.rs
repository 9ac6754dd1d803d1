//! Tokens and cost. A count that no provider reported is `None`, never zero.

use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Options;
use crate::caller::{Caller, Kind};
use crate::quota::Spending;
use crate::settings::Price;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    /// Includes what was read from and written to the cache.
    pub prompt_tokens: Option<u64>,
    /// Includes reasoning.
    pub completion_tokens: Option<u64>,
    pub cache_hit_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    pub reasoning_tokens: Option<u64>,
    /// Dollars.
    pub cost: Option<f64>,
}

fn sum<T: std::ops::Add<Output = T>>(a: Option<T>, b: Option<T>) -> Option<T> {
    a.into_iter().chain(b).reduce(|a, b| a + b)
}

/// A count that no request can reach is as good as none, and would overflow the sums.
pub(super) fn tokens(count: &Value) -> Option<u64> {
    count.as_u64().filter(|count| *count <= u32::MAX.into())
}

impl Usage {
    /// Reads a `usage` object of Chat Completions or Responses.
    pub(super) fn from_openai(usage: &Value) -> Self {
        let count = |pointers: &[&str]| pointers.iter().find_map(|pointer| tokens(usage.pointer(pointer)?));
        let dollars = |cost: &Value| cost.as_f64().filter(|cost| (0.0..1e6).contains(cost));
        let prompt_tokens = count(&["/prompt_tokens", "/input_tokens"]);
        // Some leave thinking out of the completion, and count it in the total alone.
        let rest = count(&["/total_tokens"])
            .zip(prompt_tokens)
            .map_or(0, |(all, prompt)| all.saturating_sub(prompt));
        // With the user's own key, OpenRouter's `cost` is only its fee.
        let upstream = dollars(&usage["cost_details"]["upstream_inference_cost"]);
        Self {
            prompt_tokens,
            completion_tokens: count(&["/completion_tokens", "/output_tokens"]).map(|told| told.max(rest)),
            cache_hit_tokens: count(&[
                "/prompt_tokens_details/cached_tokens",
                "/input_tokens_details/cached_tokens",
                "/prompt_cache_hit_tokens",
                "/cached_tokens",
            ]),
            cache_write_tokens: count(&[
                "/prompt_tokens_details/cache_write_tokens",
                "/input_tokens_details/cache_write_tokens",
            ]),
            reasoning_tokens: count(&[
                "/completion_tokens_details/reasoning_tokens",
                "/output_tokens_details/reasoning_tokens",
            ]),
            cost: sum(dollars(&usage["cost"]), upstream.filter(|_| usage["is_byok"] == true)),
        }
    }

    pub fn total(&self) -> Option<u64> {
        sum(self.prompt_tokens, self.completion_tokens)
    }

    pub(super) fn priced(&self, price: &Price) -> Option<f64> {
        let [read, written] =
            [self.cache_hit_tokens, self.cache_write_tokens].map(|count| count.unwrap_or(0) as f64);
        let fresh = (self.prompt_tokens? as f64 - read - written).max(0.0);
        let cached = read * price.cache_read.unwrap_or(price.input)
            + written * price.cache_write.unwrap_or(price.input);
        Some((fresh * price.input + cached + self.completion_tokens? as f64 * price.output) / 1e6)
    }
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    #[serde(flatten)]
    pub usage: Usage,
    pub calls: u64,
    pub unpriced_calls: u64,
}

impl Row {
    fn add(&mut self, more: &Usage) {
        let old = self.usage;
        self.usage = Usage {
            prompt_tokens: sum(old.prompt_tokens, more.prompt_tokens),
            completion_tokens: sum(old.completion_tokens, more.completion_tokens),
            cache_hit_tokens: sum(old.cache_hit_tokens, more.cache_hit_tokens),
            cache_write_tokens: sum(old.cache_write_tokens, more.cache_write_tokens),
            reasoning_tokens: sum(old.reasoning_tokens, more.reasoning_tokens),
            cost: sum(old.cost, more.cost),
        };
        self.calls += 1;
        self.unpriced_calls += u64::from(more.cost.is_none());
    }
}

#[derive(Clone, Default)]
pub struct Totals {
    pub all: Row,
    pub by_model: IndexMap<String, Row>,
    /// By ticket, if any, and command.
    pub by_command: IndexMap<(Option<String>, String), Row>,
}

/// Attached to one run of an evaluation: what it is run on, and what it has used.
#[derive(Clone)]
pub struct Trial {
    pub profile: String,
    pub model: Option<String>,
    pub used: Arc<Mutex<Row>>,
}

impl Options {
    /// Fills in a trial's profile and model, where the script chose none.
    pub fn on_trial(mut self, caller: &Caller) -> Self {
        if let Some(trial) = caller.nearest::<Trial>().filter(|_| self.profile.is_none()) {
            self.profile = Some(trial.profile.clone());
            self.model = self.model.or_else(|| trial.model.clone());
        }
        self
    }
}

#[derive(Default)]
pub struct Ledger {
    totals: Mutex<Totals>,
    /// The `TokenBudget`, when it limits anything.
    pub spending: Option<&'static Spending>,
}

impl Ledger {
    pub(super) fn record(&self, caller: &Caller, model: &str, usage: &Usage) {
        let command = caller.within(Kind::Command).or(caller.within(Kind::Crew)).unwrap_or(caller);
        caller.all::<Trial>().for_each(|trial| trial.used.lock().add(usage));
        let mut totals = self.totals.lock();
        totals.all.add(usage);
        totals.by_model.entry(model.into()).or_default().add(usage);
        totals
            .by_command
            .entry((caller.ticket().map(String::from), command.name().into()))
            .or_default()
            .add(usage);
    }

    pub fn totals(&self) -> Totals {
        self.totals.lock().clone()
    }

    pub fn tokens_of(&self, ticket: &str, command: &str) -> u64 {
        self.totals
            .lock()
            .by_command
            .get(&(Some(ticket.into()), command.into()))
            .and_then(|row| row.usage.total())
            .unwrap_or(0)
    }
}
