//! `TokenBudget`: the tokens and money that an agent, a crew's run and a day may use.
//!
//! A request first holds what it may come to, and then settles for what it did. While the holds of
//! others fill a budget, it waits. So requests at once pass a limit by no more than one alone would.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{Mutex, Notify};
use tokio_util::task::TaskTracker;

use crate::audit::{Entry, Trail};
use crate::caller::{Caller, Kind};
use crate::console::Level;
use crate::settings::TokenBudget;
use crate::store::{self, Database};

const DAY_MS: i64 = 86_400_000;
const PRUNE_EVERY: i64 = 1000;
/// How often a waiting request looks for what other processes have settled.
const POLL: Duration = Duration::from_millis(100);
const NOTICE_AFTER: Duration = Duration::from_secs(5);
/// How long an exit waits to settle a cancelled request.
const LAST_WRITE: Duration = Duration::from_secs(2);
/// Money is kept in billionths of a dollar.
const PER_DOLLAR: f64 = 1e9;
/// No one request counts for more, so that sums cannot overflow whatever a server reports.
const MAX_UNITS: f64 = 1e13;

const SUMS: &str = "owner, CAST(sum(tokens) AS bigint) AS tokens, CAST(sum(cost) AS bigint) AS cost,
    CAST(sum(spare_tokens) AS bigint) AS spare_tokens, CAST(sum(spare_cost) AS bigint) AS spare_cost";

const TAKE: &str = "INSERT INTO spending
    (number, claim, day, run, agents, owner, tokens, cost, spare_tokens, spare_cost)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
    ON CONFLICT (number) DO UPDATE SET claim = excluded.claim WHERE spending.claim = excluded.claim
    RETURNING number";

const SETTLE: &str =
    "UPDATE spending SET owner = NULL, tokens = $3, cost = $4 WHERE number = $1 AND claim = $2";

/// What a dead process had under way counts for its prompts.
const RELEASE: &str = "UPDATE spending SET owner = NULL WHERE owner = $1";

/// A run that can still be resumed keeps what it has spent.
const PRUNE: &str = "DELETE FROM spending WHERE day < $1
    AND run NOT IN (SELECT id FROM runs) AND run NOT IN (SELECT run FROM spending WHERE day >= $1)";

/// Attached to a run that may be resumed, in which case it goes on with the same budgets.
#[derive(Clone)]
pub struct RunId(pub String);

#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub tokens: u64,
    pub dollars: f64,
}

impl Amount {
    /// As the store keeps them, by [`Unit`].
    fn units(self) -> [i64; 2] {
        [self.tokens as f64, self.dollars * PER_DOLLAR]
            .map(|units| units.clamp(0.0, MAX_UNITS).round() as i64)
    }
}

pub struct Estimate<'a> {
    pub model: &'a str,
    pub is_priced: bool,
    pub prompt: Amount,
    /// The most that the reply is expected to add.
    pub reply: Amount,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Tokens(String),
    #[error("{0}")]
    Cost(String),
    #[error("{0}")]
    Unpriced(String),
    #[error("TokenBudget cannot count this request: {0:#}")]
    Store(#[from] anyhow::Error),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Scope {
    Agent,
    Crew,
    Day,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Unit {
    Tokens,
    Cost,
}

struct Limit {
    scope: Scope,
    unit: Unit,
    most: i64,
}

impl Limit {
    fn key(&self) -> String {
        format!("TokenBudget:Max{:?}Per{:?}", self.unit, self.scope)
    }

    fn refuse(&self, whose: &str, spent: i64) -> Refusal {
        let renewal = if self.scope == Scope::Day { ", which starts anew at midnight UTC" } else { "" };
        let limit = format!("the limit is {}{renewal}", self.key());
        let most = self.most;
        match self.unit {
            Unit::Tokens => {
                Refusal::Tokens(format!("Token budget exhausted: {spent} of {most} spent {whose}; {limit}"))
            }
            Unit::Cost => {
                let [spent, most] = [spent, most].map(|units| units as f64 / PER_DOLLAR);
                Refusal::Cost(format!("Cost budget exhausted: ${spent} of ${most} spent {whose}; {limit}"))
            }
        }
    }
}

/// Whose budgets a request is charged to.
struct Payer<'a> {
    run: String,
    /// The outermost crew. Those inside it have the same limits, and can have spent only less.
    crew: Option<&'a str>,
    agents: Vec<&'a str>,
}

/// Rows that have the same agents and owner, added up.
#[derive(Deserialize)]
struct Sum {
    /// A JSON list.
    #[serde(default)]
    agents: String,
    /// The process that still waits for these replies.
    owner: Option<i64>,
    tokens: i64,
    cost: i64,
    spare_tokens: i64,
    spare_cost: i64,
}

impl Sum {
    fn has_agent(&self, name: &str) -> bool {
        serde_json::from_str::<Vec<String>>(&self.agents).is_ok_and(|all| all.iter().any(|one| one == name))
    }

    fn amount(&self, unit: Unit) -> i64 {
        let (known, spare) = match unit {
            Unit::Tokens => (self.tokens, self.spare_tokens),
            Unit::Cost => (self.cost, self.spare_cost),
        };
        if self.owner.is_some() { known + spare } else { known }
    }
}

pub struct Spending {
    limits: Vec<Limit>,
    database: &'static Database,
    trail: Trail,
    chores: TaskTracker,
    /// This process's requests take turns, so that they do not race each other for a number.
    turn: Mutex<()>,
    settled: Notify,
}

impl Spending {
    /// `None` when nothing is limited.
    pub fn new(
        budget: &TokenBudget,
        database: &'static Database,
        trail: Trail,
        chores: TaskTracker,
    ) -> Option<Self> {
        let given = [
            (Scope::Agent, budget.max_tokens_per_agent, budget.max_cost_per_agent),
            (Scope::Crew, budget.max_tokens_per_crew, budget.max_cost_per_crew),
            (Scope::Day, budget.max_tokens_per_day, budget.max_cost_per_day),
        ];
        let limits: Vec<_> = given
            .into_iter()
            .flat_map(|(scope, tokens, dollars)| {
                let cost = if dollars > 0.0 { (dollars * PER_DOLLAR).round().max(1.0) } else { 0.0 };
                [
                    Limit { scope, unit: Unit::Tokens, most: tokens.try_into().unwrap_or(i64::MAX) },
                    Limit { scope, unit: Unit::Cost, most: cost as i64 },
                ]
            })
            .filter(|limit| budget.enabled && limit.most > 0)
            .collect();
        let is_on = !limits.is_empty();
        is_on.then(|| Self {
            limits,
            database,
            trail,
            chores,
            turn: Mutex::default(),
            settled: Notify::new(),
        })
    }

    /// Waits for room in every budget above `caller`. `None` if no budget is about it.
    pub async fn hold(
        &'static self,
        caller: &Caller,
        estimate: &Estimate<'_>,
    ) -> Result<Option<Hold>, Refusal> {
        let held = self.wait_for_room(caller, estimate).await;
        if let Err(refusal) = &held {
            let reason = &refusal.to_string();
            let entry =
                Entry { origin: "script", tool: "model", subject: estimate.model, allows: false, reason };
            self.trail.add(caller, entry);
        }
        held
    }

    async fn wait_for_room(
        &'static self,
        caller: &Caller,
        estimate: &Estimate<'_>,
    ) -> Result<Option<Hold>, Refusal> {
        let owner = self.database.owner()?;
        let payer = Payer::of(caller, owner);
        let limits: Vec<_> = self.limits.iter().filter(|limit| payer.is_under(limit)).collect();
        if limits.is_empty() {
            return Ok(None);
        }
        if let Some(limit) = limits.iter().find(|limit| limit.unit == Unit::Cost && !estimate.is_priced) {
            let key = limit.key();
            let model = estimate.model;
            return Err(Refusal::Unpriced(format!(
                "{key} is set, but {model} has no price; give it one in Llm:Prices (zero, if it is free)"
            )));
        }
        let mut notice_at = Some(Instant::now() + NOTICE_AFTER);
        loop {
            let settled = self.settled.notified();
            let turn = self.turn.lock().await;
            let day = store::now() / DAY_MS;
            let number = self.last_number().await? + 1;
            let holders = self.holders_in_the_way(&payer, &limits, day).await?;
            if holders.is_empty() {
                match self.take(number, day, &payer, owner, estimate).await? {
                    Some(hold) => return Ok(Some(hold)),
                    None => continue,
                }
            }
            for holder in holders {
                if self.database.has_gone(holder).await? {
                    self.database.touches(RELEASE, vec![holder.into()]).await?;
                }
            }
            drop(turn);
            if notice_at.take_if(|due| *due < Instant::now()).is_some() {
                caller.notice(
                    Level::Info,
                    "waiting for other requests, which hold the rest of the TokenBudget",
                );
            }
            drop(tokio::time::timeout(POLL, settled).await);
        }
    }

    async fn last_number(&self) -> Result<i64> {
        #[derive(Deserialize)]
        struct Last {
            number: i64,
        }
        let sql = "SELECT number FROM spending ORDER BY number DESC LIMIT 1";
        Ok(self.database.query::<Last>(sql, Vec::new()).await?.pop().map_or(0, |last| last.number))
    }

    /// The processes whose holds fill a budget. Fails for a budget that is spent.
    async fn holders_in_the_way(
        &self,
        payer: &Payer<'_>,
        limits: &[&Limit],
        day: i64,
    ) -> Result<Vec<i64>, Refusal> {
        let mut of_day: Vec<Sum> = Vec::new();
        if limits.iter().any(|limit| limit.scope == Scope::Day) {
            let sql = format!("SELECT {SUMS} FROM spending WHERE day = $1 GROUP BY owner");
            of_day = self.database.query(&sql, vec![day.into()]).await?;
        }
        let mut of_run: Vec<Sum> = Vec::new();
        if limits.iter().any(|limit| limit.scope != Scope::Day) {
            let sql = format!("SELECT agents, {SUMS} FROM spending WHERE run = $1 GROUP BY agents, owner");
            of_run = self.database.query(&sql, vec![payer.run.as_str().into()]).await?;
        }
        let of_agent = |name: &&str| -> (String, Vec<&Sum>) {
            (format!("by the agent {name}"), of_run.iter().filter(|sum| sum.has_agent(name)).collect())
        };
        let mut holders = Vec::new();
        for limit in limits {
            let budgets = match limit.scope {
                Scope::Agent => payer.agents.iter().map(of_agent).collect(),
                Scope::Crew => {
                    vec![(format!("by the crew {}", payer.crew.unwrap_or_default()), of_run.iter().collect())]
                }
                Scope::Day => vec![("today".into(), of_day.iter().collect())],
            };
            for (whose, sums) in budgets {
                let spent =
                    sums.iter().filter(|sum| sum.owner.is_none()).map(|sum| sum.amount(limit.unit)).sum();
                if spent >= limit.most {
                    return Err(limit.refuse(&whose, spent));
                }
                if sums.iter().map(|sum| sum.amount(limit.unit)).sum::<i64>() >= limit.most {
                    holders.extend(sums.iter().filter_map(|sum| sum.owner));
                }
            }
        }
        holders.sort_unstable();
        holders.dedup();
        Ok(holders)
    }

    /// `None` if another process took the number first.
    async fn take(
        &'static self,
        number: i64,
        day: i64,
        payer: &Payer<'_>,
        owner: i64,
        estimate: &Estimate<'_>,
    ) -> Result<Option<Hold>> {
        // Made first, so that a request cancelled during the write leaves nothing held.
        let mut hold =
            Hold { spending: self, number, claim: super::new_claim(), owed: Some(Amount::default()) };
        let mut row = vec![number.into(), hold.claim.into(), day.into(), payer.run.as_str().into()];
        row.extend([json!(payer.agents).to_string().into(), owner.into()]);
        row.extend([estimate.prompt, estimate.reply].into_iter().flat_map(Amount::units).map(Into::into));
        if !self.database.touches(TAKE, row).await? {
            hold.owed = None;
            return Ok(None);
        }
        if number % PRUNE_EVERY == 0 {
            self.database.touches(PRUNE, vec![(day - 1).into()]).await?;
        }
        hold.owed = Some(estimate.prompt);
        Ok(Some(hold))
    }

    async fn settle(&self, number: i64, claim: i64, used: Amount) -> Result<()> {
        let [tokens, cost] = used.units();
        self.database.touches(SETTLE, vec![number.into(), claim.into(), tokens.into(), cost.into()]).await?;
        self.settled.notify_waiters();
        Ok(())
    }
}

impl<'a> Payer<'a> {
    fn of(caller: &'a Caller, owner: i64) -> Self {
        let of_kind = |kind| caller.chain().filter(move |step| step.kind() == kind);
        let crew = of_kind(Kind::Crew).last();
        let top = crew.or(of_kind(Kind::Agent).last()).unwrap_or(caller);
        let run =
            caller.nearest::<RunId>().map_or_else(|| format!("{owner}-{}", top.id()), |id| id.0.clone());
        Self { run, crew: crew.map(Caller::name), agents: of_kind(Kind::Agent).map(Caller::name).collect() }
    }

    fn is_under(&self, limit: &Limit) -> bool {
        match limit.scope {
            Scope::Agent => !self.agents.is_empty(),
            Scope::Crew => self.crew.is_some(),
            Scope::Day => true,
        }
    }
}

/// Room for one request. Dropped, it settles for the prompt, which the provider has probably read.
pub struct Hold {
    spending: &'static Spending,
    number: i64,
    claim: i64,
    /// `None` once it is settled.
    owed: Option<Amount>,
}

impl Hold {
    pub async fn settle(mut self, used: Amount) -> Result<()> {
        self.owed = Some(used);
        self.spending.settle(self.number, self.claim, used).await?;
        self.owed = None;
        Ok(())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let Self { spending, number, claim, owed: Some(owed) } = *self else { return };
        // It goes on trying for as long as the process lives, but an exit waits only briefly.
        let settling = tokio::spawn(async move {
            while spending.settle(number, claim, owed).await.is_err() {
                tokio::time::sleep(LAST_WRITE).await;
            }
        });
        spending.chores.spawn(tokio::time::timeout(LAST_WRITE, settling));
    }
}
