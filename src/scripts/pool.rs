//! Starts scripts, on workers that were warmed ahead of need.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use ork_runtime::{Limits, Worker};
use parking_lot::Mutex;

use super::imports::Imports;
use super::script::{Script, Serve, Sources};

pub struct Pool {
    pub imports: Arc<Imports>,
    pub serve: OnceLock<Serve>,
    spares: Arc<Spares>,
}

/// Made first at start-up, so that engines start while the host does.
pub struct Spares {
    limits: Limits,
    workers: Mutex<VecDeque<Worker>>,
    refills: AtomicBool,
}

impl Spares {
    pub fn new(limits: Limits, count: usize) -> Arc<Self> {
        // A failure to start one is reported when a worker is really needed.
        let workers = (0..count).flat_map(|_| Worker::spawn(limits)).collect();
        Arc::new(Self { limits, workers: Mutex::new(workers), refills: AtomicBool::new(false) })
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// From now on, a spare that is taken is replaced.
    pub fn keep_warm(self: &Arc<Self>) {
        self.refills.store(true, Ordering::Relaxed);
        self.refill();
    }

    fn refill(self: &Arc<Self>) {
        let spares = self.clone();
        tokio::spawn(async move {
            // Whoever took the last one gets the processor first.
            tokio::time::sleep(Duration::from_millis(5)).await;
            let mut workers = spares.workers.lock();
            if workers.is_empty() {
                workers.extend(Worker::spawn(spares.limits));
            }
        });
    }

    pub fn take(self: &Arc<Self>) -> Result<Worker> {
        if self.refills.load(Ordering::Relaxed) {
            self.refill();
        }
        let mut workers = self.workers.lock();
        workers.retain(Worker::is_alive);
        workers.pop_front().map_or_else(|| Worker::spawn(self.limits).context("cannot start a worker"), Ok)
    }

    /// For a worker that has only parsed.
    pub fn give_back(&self, worker: Worker) {
        self.workers.lock().push_front(worker);
    }
}

impl Pool {
    pub fn new(imports: Arc<Imports>, spares: Arc<Spares>) -> Self {
        Self { imports, serve: OnceLock::new(), spares }
    }

    pub fn spares(&self) -> &Arc<Spares> {
        &self.spares
    }

    pub fn start(&self, pinned: Sources) -> Result<Arc<Script>> {
        let serve = self.serve.get().context("scripts cannot run before the host has started")?;
        Ok(Script::new(self.spares.take()?, self.imports.clone(), pinned, serve.clone()))
    }
}
