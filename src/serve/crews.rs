//! Served crews, as runs in the durable queue.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::Server;
use crate::runs::{Filter, Order, Run, State};

pub const BUSY: &str = "too many runs are waiting (Orkeon:Serve:MaxWaitingRuns); try again later";

/// How many more runs may be queued before the queue must be counted again.
#[derive(Default)]
pub struct Backlog(AtomicUsize);

/// Whether it waits for the server, rather than for its caller or for nothing.
pub fn is_under_way(run: &Run) -> bool {
    matches!(run.state, State::Queued | State::Running | State::Interrupted)
}

pub fn question(run: &Run) -> String {
    run.question.clone().unwrap_or_default()
}

impl Server {
    pub(super) async fn work(&self) -> Result<()> {
        let crews: Vec<_> = self.menu.crews.keys().cloned().collect();
        if crews.is_empty() {
            self.draining.cancelled().await;
            return Ok(());
        }
        self.host.runs.work(crews, self.settings.max_concurrent_runs, self.draining.clone()).await;
        Ok(())
    }

    pub(super) async fn submit(&self, crew: &str, inputs: Value, label: String) -> Result<Run> {
        let take_room = || self.backlog.0.try_update(Relaxed, Relaxed, |room| room.checked_sub(1)).is_ok();
        if !take_room() {
            self.backlog.0.store(self.room().await?, Relaxed);
            ensure!(take_room(), BUSY);
        }
        self.host
            .runs
            .submit(Order { crew: crew.into(), inputs: Some(inputs), label: Some(label), ..Order::default() })
            .await
    }

    async fn room(&self) -> Result<usize> {
        let limit = self.settings.max_waiting_runs;
        let queued = self
            .host
            .runs
            .list(Filter { state: Some(State::Queued), limit: Some(limit as u32), ..Filter::default() })
            .await?;
        Ok(limit.saturating_sub(queued.len()))
    }

    /// `None` once the server has stopped running crews.
    pub(super) async fn changed(&self, run: &Run) -> Result<Option<Run>> {
        match self.drained.run_until_cancelled(self.host.runs.changed(run)).await {
            Some(changed) => changed.map(Some),
            None => Ok(self.host.runs.get(&run.id).await?.filter(|now| now.state != run.state)),
        }
    }

    /// The run once it has ended or paused, or as it stands when the server stops.
    pub(super) async fn settled(&self, mut run: Run) -> Result<Run> {
        while is_under_way(&run)
            && let Some(next) = self.changed(&run).await?
        {
            run = next;
        }
        Ok(run)
    }

    pub(super) async fn answer(&self, run: &Run, text: &str) -> Result<Run> {
        self.host.runs.answer(&run.id, text).await
    }
}
