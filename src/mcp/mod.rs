//! The MCP client. Servers connect in the background, and only what needs one waits for it.

mod connect;
pub mod content;
mod elicit;
mod events;
mod handler;
mod http;
mod input_schema;
mod listing;
pub mod naming;
mod oauth;
pub mod screen;
mod server;
mod stdio;
mod tokens;

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::watch;

use crate::services::Services;
use crate::words::hint;
pub use listing::{Action, Prompt, ServerTool};
pub use server::Server;

pub struct Servers {
    /// In the order of the settings.
    pub all: Vec<Arc<Server>>,
    /// Counts each change of any server's state or lists.
    changes: watch::Sender<u64>,
    has_disabled: bool,
}

impl Servers {
    pub fn new(services: &'static Services) -> Self {
        let section = &services.settings.mcp;
        let changes = watch::Sender::new(0);
        let enabled = section.servers.iter().filter(|(_, settings)| section.enabled && settings.enabled);
        let all = enabled.map(|(name, settings)| Server::new(services, name, settings, changes.clone()));
        let all: Vec<_> = all.collect();
        Self { has_disabled: all.len() < section.servers.len(), all, changes }
    }

    /// Starts the servers that have not been tried yet.
    pub fn start(&self) {
        self.all.iter().for_each(Server::start);
    }

    pub fn version(&self) -> u64 {
        *self.changes.borrow()
    }

    /// Whether a server has yet to answer or fail.
    fn is_pending(&self) -> bool {
        self.all.iter().any(|server| server.is_pending())
    }

    /// Whether a rule about an unknown tool may be about one that a declared server has.
    pub fn may_have_more(&self) -> bool {
        self.has_disabled || self.is_pending()
    }

    /// Waits until `is_enough`, or until every server has answered or failed.
    pub async fn wait_until(&self, is_enough: impl Fn() -> bool) {
        let mut changes = self.changes.subscribe();
        while self.is_pending() && !is_enough() {
            self.start();
            drop(changes.changed().await);
        }
    }

    pub fn find(&self, name: &str) -> Option<&Arc<Server>> {
        self.all.iter().find(|server| server.name.eq_ignore_ascii_case(name))
    }

    pub fn named(&self, name: &str) -> Result<&Arc<Server>> {
        let names = self.all.iter().map(|server| server.name);
        self.find(name)
            .with_context(|| format!("MCP:Servers has no server named {name}{}", hint(name, names)))
    }

    /// To add to an error about a missing tool: a line for each server that is not there.
    pub fn failures(&self) -> String {
        self.all.iter().filter_map(|server| server.failure()).map(|failure| format!("\n{failure}")).collect()
    }

    /// Those of the servers that have answered, by their commands' names.
    pub fn prompts(&self) -> Vec<(String, Prompt)> {
        let of_server = |server: &Arc<Server>| {
            let prompts = server.listing().prompts.clone();
            prompts.into_iter().map(|prompt| (prompt.command(server.name), prompt)).collect::<Vec<_>>()
        };
        self.all.iter().flat_map(of_server).collect()
    }
}
