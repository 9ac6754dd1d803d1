//! Keeps a turn inside the model's window: by cutting old results, or by having the script compact.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Turn;
use crate::budget::{self, Dimension};
use crate::caller::Caller;
use crate::console::Level;
use crate::gate::Access;
use crate::llm::{Message, Reply, Role};

/// The room that a turn needs, in a window large enough to spare it.
const RESERVE: u64 = 36_576;
const MAX_FRUITLESS_COMPACTIONS: usize = 3;

#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pressure {
    threshold_tokens: u64,
    keep_recent: usize,
    head_chars: usize,
}

impl Default for Pressure {
    fn default() -> Self {
        Self { threshold_tokens: 100_000, keep_recent: 4, head_chars: 1000 }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Prune {
    fill_share: Option<f64>,
    keep_recent_messages: Option<usize>,
    head_chars: Option<usize>,
}

#[derive(Default)]
pub struct Window {
    last_prompt: u64,
    /// By how much the provider's count was above our estimate.
    uncounted: u64,
    /// Compactions since a request last fitted with room to spare.
    fruitless: usize,
}

impl Window {
    /// The context is paid for once: a call spends its answer, and what its prompt grew by.
    pub fn charge(&mut self, caller: &Caller, estimate: u64, reply: &Reply) {
        let prompt = reply.usage.prompt_tokens.unwrap_or(estimate);
        let grown = prompt
            .saturating_sub(self.last_prompt)
            .min(prompt.saturating_sub(reply.usage.cache_hit_tokens.unwrap_or(0)));
        budget::spend(
            caller,
            Dimension::ContextTokens,
            grown + reply.usage.completion_tokens.unwrap_or_else(|| reply.message.clone().tokens()),
        );
        (self.last_prompt, self.uncounted) = (prompt, prompt.saturating_sub(estimate));
    }
}

impl Turn<'_> {
    fn used(&self) -> u64 {
        self.window.uncounted
            + self.offer.offers.tokens
            + self.opening.iter().chain(&self.history()).map(|message| message.tokens()).sum::<u64>()
    }

    pub(super) async fn relieve(&mut self) -> Result<()> {
        let used = self.used();
        let window = self.host.models.window(self.spec.options.profile.as_deref());
        let defaults = &self.host.settings.orkeon.compaction.prune;
        if self.callbacks.has("onContextPressure") && used >= self.spec.context_pressure.threshold_tokens {
            self.ask_what_to_cut(used).await?;
        } else if let Some(prune) =
            self.spec.prune.as_ref().filter(|prune| {
                used as f64 >= window as f64 * prune.fill_share.unwrap_or(defaults.fill_share)
            })
        {
            let history = self.history();
            let head = prune.head_chars.unwrap_or(defaults.head_chars);
            let old = history
                .len()
                .saturating_sub(prune.keep_recent_messages.unwrap_or(defaults.keep_recent_messages));
            let cuts = self.reads(&history[..old]).into_iter().map(|at| (at, head)).collect();
            let pruned = self.cut_results(history, cuts)
                + self.acted.flags.get("pruned").and_then(Value::as_u64).unwrap_or(0);
            self.acted.flags.insert("pruned".into(), pruned.into());
        }
        if !self.callbacks.has("onContextFull") {
            return Ok(());
        }
        let trigger = self
            .host
            .config
            .get("compaction.trigger")
            .and_then(|text| crate::settings::config::compaction_trigger(&text, window));
        if used < trigger.unwrap_or(window - RESERVE.min(window / 4)) {
            self.window.fruitless = 0;
            return Ok(());
        }
        self.compact(false).await.map(drop)
    }

    /// Whether the history has become shorter.
    pub(super) async fn compact(&mut self, overflow: bool) -> Result<bool> {
        if self.window.fruitless >= MAX_FRUITLESS_COMPACTIONS {
            return Ok(false);
        }
        self.window.fruitless += 1;
        let before = self.used();
        match self
            .callbacks
            .call::<Value>(
                self.caller,
                "onContextFull",
                json!({ "usedTokens": before, "overflow": overflow }),
            )
            .await
        {
            Err(fault) if fault.is_cancelled() => return Err(fault.into()),
            Err(fault) => self.caller.notice(
                Level::Warn,
                &format!("the history could not be compacted, and stays as it is: {fault}"),
            ),
            Ok(_) => {}
        }
        Ok(self.used() < before)
    }

    /// The places of the results that can be had again by reading again.
    fn reads(&self, history: &[Arc<Message>]) -> Vec<usize> {
        let is_read = |message: &Message| {
            self.offer
                .find(message.name.as_deref().unwrap_or(""))
                .is_ok_and(|tool| tool.access() == Access::Read)
        };
        (0..history.len())
            .filter(|at| {
                history[*at].role == Role::Tool
                    && !history[*at].content.ends_with(CUT)
                    && is_read(&history[*at])
            })
            .collect()
    }

    async fn ask_what_to_cut(&mut self, used: u64) -> Result<()> {
        let history = self.history();
        let Pressure { threshold_tokens, keep_recent, head_chars } = &self.spec.context_pressure;
        let reads = self.reads(&history);
        let calls = history.iter().flat_map(|message| &message.tool_calls);
        let inputs: HashMap<_, _> = calls.map(|call| (Some(call.id.clone()), &call.arguments)).collect();
        let old = &reads[..reads.len().saturating_sub(*keep_recent)];
        let describe = |(place, at): (usize, &usize)| {
            let Message { tool_call_id, name, content, .. } = &*history[*at];
            json!({
                "id": tool_call_id,
                "name": name,
                "input": inputs.get(tool_call_id),
                "resultChars": content.chars().count(),
                "age": reads.len() - 1 - place,
            })
        };
        let in_results: u64 =
            history.iter().filter(|message| message.role == Role::Tool).map(|message| message.tokens()).sum();
        let calls: Vec<_> = old.iter().enumerate().map(describe).collect();
        let pressure = json!({
            "usedTokens": used,
            "thresholdTokens": threshold_tokens,
            "usedTokensByKind": { "tool": in_results },
            "calls": calls,
        });
        let said = if old.is_empty() {
            None
        } else {
            self.callbacks.call::<Value>(self.caller, "onContextPressure", pressure).await?
        };
        let kept = |at: &usize| match said.as_ref()?[history[*at].tool_call_id.as_ref()?].as_str()? {
            "head" => Some((*at, *head_chars)),
            "drop" => Some((*at, 0)),
            _ => None,
        };
        let cuts = old.iter().filter_map(kept).collect();
        self.cut_results(history, cuts);
        Ok(())
    }

    /// Each cut is a place, and the characters to keep. Returns how many were made.
    fn cut_results(&mut self, mut history: Vec<Arc<Message>>, mut cuts: Vec<(usize, usize)>) -> u64 {
        cuts.retain(|(at, chars)| history[*at].content.chars().nth(*chars).is_some());
        for (at, chars) in &cuts {
            let content = history[*at].content.chars().take(*chars).chain(CUT.chars()).collect();
            history[*at] = Arc::new(Message { content, images: Vec::new(), ..(*history[*at]).clone() });
        }
        match self.spec.session {
            // Only growth is refused.
            true if !cuts.is_empty() => drop(self.host.session.replace(Some(history.len()), history)),
            true => {}
            false => self.spec.history = history,
        }
        cuts.len() as u64
    }
}

const CUT: &str = "\n[This old result was cut to save room. Make the call again if you need it.]";
