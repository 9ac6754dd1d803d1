//! Runs command lines, confined.

#![expect(clippy::disallowed_methods, reason = "the owner of programs, their environment and their sandbox")]

pub mod confine;
mod environment;
pub mod jobs;
mod keeper;
mod output;
mod process;
pub mod server;
mod watch;

use std::sync::{Arc, OnceLock};

use tokio_util::task::TaskTracker;

use crate::gate::Gate;
use crate::mounts::Mounts;
use crate::settings::Settings;
pub use process::{Finished, Launch};
pub use watch::{Orphan, Undone, settle_orphans};

pub struct Shell {
    pub settings: Arc<Settings>,
    pub mounts: Arc<Mounts>,
    gate: Arc<Gate>,
    chores: TaskTracker,
    backend: OnceLock<confine::Backend>,
    environment: OnceLock<Vec<(String, String)>>,
    pub jobs: jobs::Jobs,
    pub watches: watch::Watches,
    /// Called before a command runs that could change protected files.
    pub on_exposure: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

impl Shell {
    pub fn new(settings: Arc<Settings>, mounts: Arc<Mounts>, gate: Arc<Gate>, chores: TaskTracker) -> Self {
        let (backend, environment, jobs, watches, on_exposure) = Default::default();
        Self { settings, mounts, gate, chores, backend, environment, jobs, watches, on_exposure }
    }
}
