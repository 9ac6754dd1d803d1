//! What a crew or agent may spend on models. Work is charged to every budget above its caller.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ork_runtime::Fault;
use serde::Deserialize;

use crate::caller::Caller;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    tool_calls: Option<u64>,
    tokens: Option<u64>,
    context_tokens: Option<u64>,
}

#[derive(Clone, Copy)]
pub enum Dimension {
    ToolCalls,
    Tokens,
    ContextTokens,
}

#[derive(Clone)]
pub struct Budget {
    limits: [Option<u64>; 3],
    spent: Arc<[AtomicU64; 3]>,
}

impl From<Limits> for Budget {
    fn from(limits: Limits) -> Self {
        Self { limits: [limits.tool_calls, limits.tokens, limits.context_tokens], spent: Arc::default() }
    }
}

pub fn spend(caller: &Caller, dimension: Dimension, amount: u64) {
    for budget in caller.all::<Budget>() {
        budget.spent[dimension as usize].fetch_add(amount, Relaxed);
    }
}

/// Fails if any budget has none of `dimension` left.
pub fn check(caller: &Caller, dimension: Dimension) -> Result<(), Fault> {
    for budget in caller.all::<Budget>() {
        let spent = budget.spent[dimension as usize].load(Relaxed);
        if let Some(limit) = budget.limits[dimension as usize].filter(|limit| spent >= *limit) {
            let (what, name, key) = match dimension {
                Dimension::ToolCalls => ("Tool-call", "toolCalls", "toolCalls"),
                Dimension::Tokens => ("Token", "tokens", "tokens"),
                Dimension::ContextTokens => ("Token", "tokens", "contextTokens"),
            };
            let message =
                format!("{what} budget exhausted: {spent} of {limit} spent; the limit is the budget's {key}");
            return Err(Fault::new("BudgetExhaustedError", message).with("dimension", name));
        }
    }
    Ok(())
}

pub fn check_tokens(caller: &Caller) -> Result<(), Fault> {
    check(caller, Dimension::Tokens).and_then(|()| check(caller, Dimension::ContextTokens))
}
