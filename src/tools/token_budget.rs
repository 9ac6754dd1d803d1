//! The tools that say what the session has used: `token_budget`, `session_cost` and `session_stats`.

use anyhow::Result;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Tool};
use crate::llm::Role;

/// Says how full the context window is.
#[derive(Deserialize, JsonSchema)]
pub struct TokenBudget {}

#[derive(Serialize, JsonSchema)]
pub struct Window {
    model: String,
    context_window_tokens: u64,
    used_tokens: u64,
    available_tokens: u64,
    used_tokens_by_kind: ByKind,
}

#[derive(Serialize, JsonSchema)]
struct ByKind {
    system: u64,
    user: u64,
    assistant: u64,
    tool: u64,
    other: u64,
}

impl Tool for TokenBudget {
    const NAME: &'static str = "token_budget";
    type Output = Window;

    async fn run(self, call: &Call) -> Result<Window> {
        let messages = call.services.session.messages();
        let window = call.services.window();
        let of = |role| {
            messages
                .iter()
                .filter(|message| message.role == role)
                .map(|message| message.tokens())
                .sum::<u64>()
        };
        let [system, user, assistant, tool] = [Role::System, Role::User, Role::Assistant, Role::Tool].map(of);
        let used_tokens = system + user + assistant + tool;
        let used_tokens_by_kind = ByKind { system, user, assistant, tool, other: 0 };
        Ok(Window {
            model: call.services.model_name(),
            context_window_tokens: window,
            used_tokens,
            available_tokens: window.saturating_sub(used_tokens),
            used_tokens_by_kind,
        })
    }
}

/// Says what the model calls have cost.
#[derive(Deserialize, JsonSchema)]
pub struct SessionCost {}

#[derive(Serialize, JsonSchema)]
pub struct Cost {
    /// `n/a` when no call had a price.
    total_cost_usd: String,
    total_tokens: Option<u64>,
    total_calls: u64,
    by_model: IndexMap<String, String>,
}

impl Tool for SessionCost {
    const NAME: &'static str = "session_cost";
    type Output = Cost;

    async fn run(self, call: &Call) -> Result<Cost> {
        let totals = call.services.models.ledger.totals();
        let dollars = |cost: Option<f64>| cost.map_or("n/a".into(), |cost| format!("{cost:.4}"));
        let by_model =
            totals.by_model.into_iter().map(|(model, row)| (model, dollars(row.usage.cost))).collect();
        Ok(Cost {
            total_cost_usd: dollars(totals.all.usage.cost),
            total_tokens: totals.all.usage.total(),
            total_calls: totals.all.calls,
            by_model,
        })
    }
}

/// Says what the session holds and has cost.
#[derive(Deserialize, JsonSchema)]
pub struct SessionStats {}

#[derive(Serialize, JsonSchema)]
pub struct Stats {
    #[serde(flatten)]
    cost: Cost,
    message_count: usize,
    estimated_tokens: u64,
    by_model_tokens: Vec<ModelTokens>,
}

#[derive(Serialize, JsonSchema)]
struct ModelTokens {
    model: String,
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    cache_read_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

impl Tool for SessionStats {
    const NAME: &'static str = "session_stats";
    type Output = Stats;

    async fn run(self, call: &Call) -> Result<Stats> {
        let cost = SessionCost {}.run(call).await?;
        let messages = call.services.session.messages();
        let rows = call.services.models.ledger.totals().by_model.into_iter().map(|(model, row)| {
            let crate::llm::Usage {
                prompt_tokens,
                completion_tokens,
                cache_hit_tokens,
                cache_write_tokens,
                ..
            } = row.usage;
            ModelTokens {
                model,
                prompt_tokens,
                completion_tokens,
                cache_read_tokens: cache_hit_tokens,
                cache_write_tokens,
            }
        });
        Ok(Stats {
            cost,
            message_count: messages.len(),
            estimated_tokens: messages.iter().map(|message| message.tokens()).sum(),
            by_model_tokens: rows.collect(),
        })
    }
}
