//! Finds scripts, knows what they define without running them, and runs them on demand.

pub mod agents;
pub mod args;
pub mod builtins;
mod callbacks;
mod catalog;
pub mod command;
pub mod crews;
mod definition;
mod discovery;
mod extensions;
pub mod imports;
mod index;
pub mod markdown;
pub mod mcp_prompts;
mod mocks;
mod pool;
mod refresh;
pub mod reload;
pub mod report;
mod script;
pub mod tickets;
mod unit;
pub mod waits;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::RwLock;

use crate::services::Services;
use crate::tools::Toolbox;
pub use callbacks::Callbacks;
pub use catalog::{Catalog, Command};
pub use definition::is_command_name;
pub use discovery::{Roots, is_searched};
pub use extensions::command_as_tool;
pub use mocks::with_mocks;
pub use pool::Spares;
pub use script::{Script, Serve};

pub struct Scripts {
    services: &'static Services,
    tools: &'static Toolbox,
    pub pool: pool::Pool,
    pub tickets: tickets::Tickets,
    pub agents: agents::Agents,
    catalog: RwLock<Arc<Catalog>>,
    /// `None` until the first refresh.
    index: tokio::sync::Mutex<Option<index::Index>>,
    trusted: AtomicBool,
}

impl Scripts {
    pub fn new(roots: Roots, tools: &'static Toolbox, spares: Arc<Spares>, trusted: bool) -> Self {
        let services = tools.services;
        let pool = pool::Pool::new(Arc::new(imports::Imports::new(roots, services.gate.clone())), spares);
        let (tickets, agents, catalog, index) = Default::default();
        Self { services, tools, pool, tickets, agents, catalog, index, trusted: trusted.into() }
    }

    fn publish(&'static self, catalog: Catalog) {
        *self.tools.scripted.write() = catalog.tools.clone();
        *self.services.hooks.scripted.write() = catalog.hooks(self);
        *self.catalog.write() = Arc::new(catalog);
    }

    pub fn roots(&self) -> &Roots {
        &self.pool.imports.roots
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.read().clone()
    }

    /// Lets go of every worker.
    pub fn clear(&'static self) {
        self.publish(Catalog::default());
    }

    /// Reads every script now, so that a later change on disk reaches none but through a reload.
    pub fn pin(&self) {
        self.catalog().pin();
    }

    pub fn any_source(&self, fits: impl Fn(&str) -> bool) -> bool {
        let catalog = self.catalog();
        catalog
            .units
            .iter()
            .flat_map(|unit| &unit.modules)
            .any(|url| imports::read(url).is_ok_and(|text| fits(&text)))
            || builtins::ALL.iter().any(|builtin| builtin.code.is_some_and(&fits))
    }
}
