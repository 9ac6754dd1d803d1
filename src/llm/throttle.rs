//! The user's own limits on requests: `RateLimiting:*`.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use super::failure::{Code, Failure};
use crate::caller::{Caller, Kind};
use crate::console::Level;
use crate::settings::RateLimiting;

const MINUTE: Duration = Duration::from_secs(60);

pub struct Throttle {
    limits: RateLimiting,
    slots: Semaphore,
    waiting: AtomicU32,
    /// When the last minute's requests started, by bucket.
    started: Mutex<HashMap<(&'static str, String), VecDeque<Instant>>>,
}

/// Attached by `maxRpm`: requests a minute, each with the name of its bucket.
#[derive(Clone)]
pub struct Paces(pub Vec<(String, u32)>);

struct Queued<'a>(&'a AtomicU32);

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Throttle {
    pub fn new(limits: RateLimiting) -> Self {
        let slots = if limits.max_concurrent_requests == 0 {
            Semaphore::MAX_PERMITS
        } else {
            limits.max_concurrent_requests as usize
        };
        Self { limits, slots: Semaphore::new(slots), waiting: AtomicU32::new(0), started: Mutex::default() }
    }

    pub async fn admit(
        &self,
        caller: &Caller,
        provider: &str,
    ) -> Result<Option<SemaphorePermit<'_>>, Failure> {
        let ahead = self.waiting.fetch_add(1, Relaxed);
        let _queued = Queued(&self.waiting);
        if self.limits.queue_limit > 0 && ahead >= self.limits.queue_limit {
            let message =
                format!("{ahead} model requests are waiting already; the limit is RateLimiting:QueueLimit");
            return Err(Failure { retry: false, ..Failure::new(Code::RateLimit, message) });
        }
        while let Some((until, key)) = self.full_until(caller, provider) {
            caller.notice(
                Level::Info,
                &format!("waiting {} s for {key}", (until - Instant::now()).as_secs() + 1),
            );
            tokio::time::sleep_until(until).await;
        }
        Ok(self.slots.acquire().await.ok())
    }

    /// Takes a place in every bucket, or says when the fullest has one.
    fn full_until(&self, caller: &Caller, provider: &str) -> Option<(Instant, &'static str)> {
        let agent = caller.within(Kind::Agent);
        let buckets = [
            ("RateLimiting:GlobalRequestsPerMinute", "", self.limits.global_requests_per_minute),
            ("RateLimiting:ProviderRequestsPerMinute", provider, self.limits.provider_requests_per_minute),
            (
                "RateLimiting:AgentRequestsPerMinute",
                agent.map_or("", Caller::name),
                agent.map_or(0, |_| self.limits.agent_requests_per_minute),
            ),
        ];
        let paces: Vec<_> = caller
            .nearest::<Paces>()
            .into_iter()
            .flat_map(|paces| &paces.0)
            .map(|(name, limit)| ("maxRpm", name.as_str(), *limit))
            .collect();
        let buckets = buckets.into_iter().chain(paces).filter(|(.., limit)| *limit > 0);
        let mut started = self.started.lock();
        let now = Instant::now();
        let full = buckets.clone().filter_map(|(key, name, limit)| {
            let times = started.entry((key, name.into())).or_default();
            times.retain(|time| now - *time < MINUTE);
            Some((*times.front().filter(|_| times.len() >= limit as usize)? + MINUTE, key))
        });
        full.max().or_else(|| {
            buckets.for_each(|(key, name, _)| started.entry((key, name.into())).or_default().push_back(now));
            None
        })
    }
}
