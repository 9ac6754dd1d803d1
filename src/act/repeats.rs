//! Notices a model that makes the same call, with the same result, again and again.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};

use crate::llm::{Message, ToolCall};

const MAX_FAILURES: usize = 4;
const MAX_REPEATS: usize = 8;
/// Repeats are counted among this many calls, so that taking turns with another call hides nothing.
const REMEMBERED: usize = 16;

#[derive(Default)]
pub struct Repeats {
    hasher: RandomState,
    recent: VecDeque<u64>,
}

impl Repeats {
    /// Adds a warning to a result that repeats. Returns why the turn must end, if it must.
    pub fn watch(
        &mut self,
        call: &ToolCall,
        result: &mut Message,
        max_repeats: Option<usize>,
    ) -> Option<String> {
        let hash = self.hasher.hash_one((&call.name, call.arguments.to_string(), &result.content));
        if self.recent.len() >= REMEMBERED.max(max_repeats.unwrap_or(0)) {
            self.recent.pop_front();
        }
        self.recent.push_back(hash);
        let times = self.recent.iter().filter(|earlier| **earlier == hash).count();
        let name = &call.name;
        let is_polling = !call.arguments["job_id"].is_null();
        match (result.is_error, times) {
            (true, 2) => result.content += "\nThis same call has failed before. Change it.",
            (true, 3) => {
                result.content +=
                    "\nThis call has failed three times. Take another way, or tell the user what stops you."
            }
            (true, MAX_FAILURES..) => {
                return Some(format!(
                    "Stopped: the same {name} call failed {times} times. {}",
                    crate::words::brief(&result.content, 400)
                ));
            }
            (false, _)
                if !is_polling && max_repeats != Some(0) && times >= max_repeats.unwrap_or(MAX_REPEATS) =>
            {
                return Some(format!("Stopped: the same {name} call gave the same result {times} times."));
            }
            _ => {}
        }
        None
    }
}
