//! `ToolRateLimiting`: how often tools may be called in any 60 seconds.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ork_runtime::Fault;
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::audit::{Entry, Trail};
use crate::caller::Caller;
use crate::console::Level;
use crate::names;
use crate::settings::ToolRateLimiting;
use crate::store::{self, Database};

const WINDOW_MS: i64 = 60_000;
const PRUNE_EVERY: i64 = 100;

/// They only touch the conversation, and a resumed run calls them again to rebuild it.
const UNLIMITED: [&str; 2] = ["session_store", "session_snip"];

/// With a limit of N, the window is full for as long as it holds the Nth latest call.
const READ: &str = "SELECT (SELECT coalesce(max(number), 0) FROM tool_calls) AS last,
    (SELECT at FROM tool_calls WHERE at > $1 AND tool = $2 ORDER BY at DESC LIMIT 1 OFFSET $3) AS own,
    (SELECT at FROM tool_calls WHERE at > $1 ORDER BY at DESC LIMIT 1 OFFSET $4) AS every";

const TAKE: &str = "INSERT INTO tool_calls (number, claim, at, tool) VALUES ($1, $2, $3, $4)
    ON CONFLICT (number) DO UPDATE SET claim = excluded.claim WHERE tool_calls.claim = excluded.claim
    RETURNING number";

#[derive(Default, Deserialize)]
struct Reading {
    last: i64,
    own: Option<i64>,
    every: Option<i64>,
}

pub struct ToolRates {
    limits: ToolRateLimiting,
    database: &'static Database,
    trail: Trail,
    /// This process's calls take turns, so that they do not race each other for a number.
    turn: Mutex<()>,
}

struct Limit {
    calls: u32,
    key: String,
}

impl ToolRates {
    /// `None` when nothing is limited.
    pub fn new(limits: &ToolRateLimiting, database: &'static Database, trail: Trail) -> Result<Option<Self>> {
        let own = &limits.tool_specific_limits;
        for (place, name) in own.keys().enumerate() {
            let key = format!("ToolRateLimiting:ToolSpecificLimits:{name}");
            let is_word = |found: char| found.is_alphanumeric() || "_-.".contains(found);
            ensure!(name.chars().all(is_word), "{key}: expected the name of one tool, with no pattern");
            let is_unlimited = UNLIMITED.iter().any(|tool| names::means(name, tool));
            ensure!(!is_unlimited, "{key}: this tool only holds the conversation, and takes no limit");
            let is_repeated = own.keys().take(place).any(|other| names::same_name(name, other));
            ensure!(!is_repeated, "{key}: this tool is listed twice");
        }
        let shared = [&limits.global_tool_requests_per_minute, &limits.default_tool_requests_per_minute];
        let is_on = limits.enabled && own.values().chain(shared).any(|calls| *calls > 0);
        Ok(is_on.then(|| Self { limits: limits.clone(), database, trail, turn: Mutex::default() }))
    }

    /// The tools that have a limit of their own, as the settings spell them.
    pub fn named_tools(&self) -> impl Iterator<Item = &String> {
        self.limits.tool_specific_limits.keys()
    }

    /// Counts a call, once there is room for it.
    pub async fn admit(
        &self,
        caller: &Caller,
        tool: &str,
        subject: &str,
        origin: &'static str,
    ) -> Result<()> {
        let own = self.limit_of(tool);
        if UNLIMITED.contains(&tool) || (own.calls == 0 && self.limits.global_tool_requests_per_minute == 0) {
            return Ok(());
        }
        let every = Limit {
            calls: self.limits.global_tool_requests_per_minute,
            key: "GlobalToolRequestsPerMinute".into(),
        };
        let deadline = Instant::now() + self.limits.max_wait.0;
        loop {
            let taken =
                self.take(tool, &own, &every).await.context("ToolRateLimiting cannot count this call")?;
            let Some((wait, Limit { calls, key })) = taken else { return Ok(()) };
            let seconds = wait.as_secs_f64().ceil();
            if Instant::now() + wait > deadline {
                let reason = format!(
                    "rate limit: {tool} can be called again in {seconds} s; \
                     the limit is ToolRateLimiting:{key}, {calls} a minute"
                );
                self.trail.add(caller, Entry { origin, tool, subject, allows: false, reason: &reason });
                let fault = Fault::new("ToolRateLimitError", reason);
                return Err(fault.with("retryAfterMs", wait.as_millis() as u64).into());
            }
            caller.notice(Level::Info, &format!("{tool} waits {seconds} s for ToolRateLimiting:{key}"));
            tokio::select! {
                () = tokio::time::sleep(wait) => {}
                () = caller.ended() => return Err(Fault::cancelled().into()),
            }
        }
    }

    /// A tool may be listed under several of its names. The strictest holds.
    fn limit_of(&self, tool: &str) -> Limit {
        let listed = self.limits.tool_specific_limits.iter().filter(|(name, _)| names::means(name, tool));
        match listed.min_by_key(|(_, calls)| (**calls == 0, **calls)) {
            Some((name, calls)) => Limit { calls: *calls, key: format!("ToolSpecificLimits:{name}") },
            None => Limit {
                calls: self.limits.default_tool_requests_per_minute,
                key: "DefaultToolRequestsPerMinute".into(),
            },
        }
    }

    /// Takes a place under both limits, or says when the fuller has one.
    async fn take<'a>(
        &self,
        tool: &str,
        own: &'a Limit,
        every: &'a Limit,
    ) -> Result<Option<(Duration, &'a Limit)>> {
        let _turn = self.turn.lock().await;
        loop {
            let now = store::now();
            let start = now - WINDOW_MS;
            let offset = |limit: &Limit| limit.calls.saturating_sub(1).into();
            let parameters = vec![start.into(), tool.into(), offset(own), offset(every)];
            let reading: Reading = self.database.query(READ, parameters).await?.pop().unwrap_or_default();
            let full = [(reading.own, own), (reading.every, every)]
                .into_iter()
                .filter_map(|(at, limit)| Some((at.filter(|_| limit.calls > 0)?, limit)))
                .max_by_key(|(at, _)| *at);
            if let Some((at, limit)) = full {
                return Ok(Some((Duration::from_millis((at - start).unsigned_abs()), limit)));
            }
            let number = reading.last + 1;
            let row = vec![number.into(), super::new_claim().into(), now.into(), tool.into()];
            if !self.database.touches(TAKE, row).await? {
                continue;
            }
            if number % PRUNE_EVERY == 0 {
                // Twice the window, for a machine whose clock is behind.
                let prune = "DELETE FROM tool_calls WHERE at < $1";
                self.database.touches(prune, vec![(start - WINDOW_MS).into()]).await?;
            }
            return Ok(None);
        }
    }
}
