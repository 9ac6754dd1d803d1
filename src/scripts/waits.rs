//! Which blocked worker waits for which. A wait that would close a cycle is refused.

use std::sync::{Arc, Weak};

use ork_runtime::Fault;
use parking_lot::Mutex;

use super::Script;
use crate::caller::Caller;

/// Attached to the work of a call that blocks a worker.
#[derive(Clone)]
pub struct Blocks {
    pub script: Weak<Script>,
    /// The call as scripts write it, and its awaitable form.
    pub call: &'static str,
    pub instead: &'static str,
}

/// Attached to work that nobody is blocked on, whoever started it.
#[derive(Clone)]
pub struct Background;

/// The scripts that one blocked script is waiting for.
#[derive(Default)]
pub struct Waits(Mutex<Vec<Arc<Script>>>);

pub struct Waiting {
    blocked: Vec<Arc<Script>>,
    target: Arc<Script>,
}

impl Waits {
    /// Records that the workers blocked on `caller` now wait for `target`.
    pub fn begin(caller: &Caller, target: &Arc<Script>) -> Result<Waiting, Fault> {
        let mut blocked = Vec::new();
        for step in caller.chain().take_while(|step| step.own::<Background>().is_none()) {
            let Some(Blocks { script, call, instead }) = step.own() else { continue };
            let Some(script) = script.upgrade() else { continue };
            if reaches(target, &script) {
                let cycle =
                    format!("{} needs the file that is blocked in {call}, waiting for it", caller.name());
                return Err(Fault::new(
                    "Error",
                    format!("deadlock: {cycle}; write `await {instead}` instead"),
                ));
            }
            blocked.push(script);
        }
        for script in &blocked {
            script.waits.0.lock().push(target.clone());
        }
        Ok(Waiting { blocked, target: target.clone() })
    }
}

fn reaches(from: &Arc<Script>, to: &Arc<Script>) -> bool {
    Arc::ptr_eq(from, to) || from.waits.0.lock().iter().any(|next| reaches(next, to))
}

impl Drop for Waiting {
    fn drop(&mut self) {
        for script in &self.blocked {
            let mut waits = script.waits.0.lock();
            if let Some(index) = waits.iter().position(|target| Arc::ptr_eq(target, &self.target)) {
                waits.swap_remove(index);
            }
        }
    }
}
