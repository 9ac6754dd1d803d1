//! A worker's timers. They are kept by the supervisor, so that they arrive through the one inbox,
//! earliest first and then in the order set.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde::Deserialize;
use tokio::time::Instant;

#[derive(Default)]
pub struct Timers {
    order: BTreeSet<(Instant, u32)>,
    deadlines: HashMap<u32, Instant>,
}

#[derive(Deserialize)]
struct Delay {
    ms: f64,
}

impl Timers {
    pub fn set(&mut self, id: u32, body: &str) {
        let ms = serde_json::from_str(body).map_or(0.0, |Delay { ms }| ms);
        let deadline = Instant::now() + Duration::from_millis((ms.ceil() as u64).min(1 << 40));
        self.clear(id);
        self.order.insert((deadline, id));
        self.deadlines.insert(id, deadline);
    }

    pub fn clear(&mut self, id: u32) {
        if let Some(deadline) = self.deadlines.remove(&id) {
            self.order.remove(&(deadline, id));
        }
    }

    pub fn count(&self) -> usize {
        self.order.len()
    }

    pub fn next(&self) -> Option<Instant> {
        self.order.first().map(|(deadline, _)| *deadline)
    }

    pub fn take_due(&mut self) -> Option<u32> {
        let (_, id) = *self.order.first().filter(|(deadline, _)| *deadline <= Instant::now())?;
        self.clear(id);
        Some(id)
    }
}
