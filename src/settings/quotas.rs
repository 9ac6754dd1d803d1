//! `ToolRateLimiting` and `TokenBudget`.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;

use super::values::{Span, section};

section! {
    /// Calls in any 60 seconds, by all processes on one store. Zero is no limit.
    ToolRateLimiting {
        enabled: bool = true,
        /// For all tools together.
        global_tool_requests_per_minute: u32,
        /// For each tool that has no limit of its own.
        default_tool_requests_per_minute: u32,
        /// By the name of the tool.
        tool_specific_limits: IndexMap<String, u32>,
        /// How long a call may wait for its turn before it is refused.
        max_wait: Span = Span(Duration::ZERO),
    }
    /// What models may use, in tokens and in dollars. Zero is no limit.
    TokenBudget {
        enabled: bool = true,
        /// For one agent and those that it starts, in one run of a crew.
        max_tokens_per_agent: u64,
        /// For one run of a crew, with all that it starts.
        max_tokens_per_crew: u64,
        /// For all processes on one store, from midnight UTC.
        max_tokens_per_day: u64,
        max_cost_per_agent: f64,
        max_cost_per_crew: f64,
        max_cost_per_day: f64,
    }
}

/// In lower case. Empty for any other warning.
fn unknown_key(warning: &str) -> String {
    warning.split_once(": unknown key ").map_or("", |(_, key)| key).to_lowercase()
}

impl super::Settings {
    /// A mistyped limit would limit nothing, so here an unknown key is an error.
    pub(super) fn check_quotas(&self) -> Result<()> {
        let is_about_quotas = |warning: &&String| {
            let key = unknown_key(warning);
            key.contains("tokenbudget") || key.contains("toolratelimiting")
        };
        if let Some(warning) = self.warnings.iter().find(is_about_quotas) {
            bail!(
                "{warning} (TokenBudget and ToolRateLimiting stand at the top, and take only their own keys)"
            );
        }
        let budget = &self.token_budget;
        let costs = [
            ("Agent", budget.max_cost_per_agent),
            ("Crew", budget.max_cost_per_crew),
            ("Day", budget.max_cost_per_day),
        ];
        let limits_money = budget.enabled && costs.iter().any(|(_, dollars)| *dollars > 0.0);
        let is_about_prices = |warning: &&String| limits_money && unknown_key(warning).contains(":prices:");
        if let Some(warning) = self.warnings.iter().find(is_about_prices) {
            bail!("{warning} (TokenBudget limits money, and that price would count as zero)");
        }
        for (scope, dollars) in costs {
            ensure!(
                dollars.is_finite() && dollars >= 0.0,
                "TokenBudget:MaxCostPer{scope}: expected dollars, or 0 for no limit, found {dollars}"
            );
        }
        Ok(())
    }
}
