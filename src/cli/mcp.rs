//! `ork mcp`, and the check of rules that may be about a server's tool.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::flags::{self, Flags};
use super::{cancellable, say};
use crate::console::{Format, Level, Plain};
use crate::host::Host;
use crate::scripts::command::{CANCELLED, FAILED};
use crate::words::count;

#[derive(clap::Subcommand)]
pub enum Mcp {
    /// Connects each server, and says how that went
    List,
    /// Signs in to a server, in the browser
    Login { server: String },
    /// Forgets a server's tokens
    Logout { server: String },
}

impl Mcp {
    pub async fn run(self, flags: Flags) -> Result<u8> {
        let settings = flags.settings()?;
        let options = flags.options(&settings)?;
        let spares = flags::spares(&settings, 0);
        let console = Arc::new(Plain::new(Format::Reserved, false));
        let host = flags::start(settings, options, console, spares, None).await?;
        let work = async {
            tokio::select! {
                code = self.perform(host) => code,
                () = host.user.ended() => Ok(CANCELLED),
            }
        };
        cancellable(&host.user, work).await?
    }

    async fn perform(self, host: &Host) -> Result<u8> {
        let servers = &host.tools.mcp;
        match self {
            Self::List => return Ok(list(host).await),
            Self::Login { server } => {
                servers.named(&server)?.login(&host.user).await?;
                say(&format!("Signed in to {server}."));
            }
            Self::Logout { server } => {
                servers.named(&server)?.logout()?;
                say(&format!("Signed out of {server}."));
            }
        }
        Ok(0)
    }
}

async fn list(host: &Host) -> u8 {
    let servers = &host.tools.mcp;
    servers.wait_until(|| false).await;
    if servers.all.is_empty() {
        say("MCP:Servers declares no server.");
    }
    for server in &servers.all {
        let listing = server.listing();
        let tools = count(listing.tools.len(), "tool");
        let prompts = count(listing.prompts.len(), "prompt");
        say(&format!("{}: {}, {tools}, {prompts}", server.name, server.state_name()));
    }
    if servers.all.iter().all(|server| server.is_connected()) { 0 } else { FAILED }
}

/// A rule about an unknown tool passes at start-up while a server may yet bring it. If none does, this says so.
pub fn check_rules_later(host: &'static Host, script: Option<&Path>) {
    if host.tools.mcp.all.is_empty() {
        return;
    }
    let script = script.map(Path::to_owned);
    let rules = host.gate.rules();
    let mut unknown = [rules.allow.clone(), rules.deny.clone()].concat();
    unknown.retain(|rule| rule.tool != "*" && host.tools.find(&rule.tool).is_none());
    tokio::spawn(async move {
        for rule in unknown {
            host.tools.wait_for(&[&rule.tool]).await;
            if let Err(error) = host.check_rule(&rule, script.as_deref()) {
                host.user.notice(Level::Warn, &crate::words::brief(&error.to_string(), 300));
            }
        }
    });
}
