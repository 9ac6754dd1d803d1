//! Every tool by name, and what tools keep between calls.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use futures::FutureExt;
use indexmap::IndexMap;
use ork_runtime::Fault;
use parking_lot::{Mutex, RwLock};
use serde_json::json;

use super::files::Seen;
use super::web::Clients;
use super::{ALL, AnyTool, RunsIn, Scripted, built_in, canonical_name, signature};
use crate::gate::Access;
use crate::gate::rule::Rule;
use crate::knowledge::Library;
use crate::llm::ToolOffer;
use crate::mcp::Servers;
use crate::mcp::naming::{self, NamedTool};
use crate::names::same_name;
use crate::services::Services;
use crate::words::hint;

pub struct Toolbox {
    pub services: &'static Services,
    /// What scripts define, by name.
    pub scripted: RwLock<IndexMap<String, Arc<Scripted>>>,
    pub mcp: Servers,
    served: Mutex<Served>,
    pub(super) seen: Seen,
    pub(super) restored: super::screen::Restored,
    pub(super) clients: Clients,
    pub(super) code: crate::code::Index,
    pub(super) library: Arc<Library>,
}

/// The servers' tools, and what their names were worked out from.
#[derive(Default)]
struct Served {
    tools: Arc<[Arc<NamedTool>]>,
    version: u64,
    scripted: Vec<String>,
}

impl Toolbox {
    pub fn new(services: &'static Services) -> Self {
        Self {
            services,
            scripted: RwLock::default(),
            mcp: Servers::new(services),
            served: Mutex::default(),
            seen: Seen::default(),
            restored: Default::default(),
            clients: Clients::default(),
            code: crate::code::Index::new(services.store.folder().into(), services.store.vault.clone()),
            library: Library::new(services.store.folder(), services.store.vault.clone()),
        }
    }

    /// The tools of the MCP servers that have answered.
    pub fn served(&self) -> Arc<[Arc<NamedTool>]> {
        let mut served = self.served.lock();
        let version = self.mcp.version();
        let scripted = self.scripted.read();
        if version != served.version || (version > 0 && !scripted.keys().eq(&served.scripted)) {
            // A rule about `read_file` or `git_log` is about a built-in tool, so no server's may go by these.
            let is_reserved = |name: &str| {
                name == "call"
                    || Rule::parse(name, false, signature).is_ok_and(|rule| rule.access.is_some())
                    || scripted.keys().any(|known| same_name(known, name))
            };
            let tools = naming::name_all(&self.mcp, is_reserved).into();
            *served = Served { tools, version, scripted: scripted.keys().cloned().collect() };
        }
        served.tools.clone()
    }

    pub fn all(&self) -> Vec<AnyTool> {
        let served = self.served();
        let mut all: Vec<_> = ALL.iter().map(AnyTool::BuiltIn).collect();
        all.extend(self.scripted.read().values().cloned().map(AnyTool::Scripted));
        all.extend(served.iter().cloned().map(AnyTool::Mcp));
        all
    }

    /// Among the tools that are there now.
    pub fn find(&self, name: &str) -> Option<AnyTool> {
        let scripted = || self.scripted.read().get(&name.to_lowercase()).cloned().map(AnyTool::Scripted);
        let aliased = || built_in(&canonical_name(name)).map(AnyTool::BuiltIn);
        let served = || {
            self.served().iter().find(|tool| tool.name.eq_ignore_ascii_case(name)).cloned().map(AnyTool::Mcp)
        };
        built_in(name).map(AnyTool::BuiltIn).or_else(scripted).or_else(aliased).or_else(served)
    }

    pub fn named(&self, name: &str) -> Result<AnyTool> {
        self.find(name).with_context(|| {
            let hint = hint(name, self.all().iter().map(AnyTool::name));
            format!("no tool is named {name}{hint}{}", self.mcp.failures())
        })
    }

    /// A test has no MCP servers, so a tool that it mocks is made up.
    pub fn stand_in_for(&self, name: &str) {
        if self.find(name).is_some() || self.all().iter().any(|tool| same_name(tool.name(), name)) {
            return;
        }
        let parameters = json!({ "type": "object" });
        let unmocked = |_, _| async { Err(Fault::new("Error", "no mock fits this call")) }.boxed();
        let tool = Scripted {
            offer: ToolOffer { name: name.into(), description: "A mock".into(), parameters },
            access: Access::Read,
            delegates: false,
            runs_in: RunsIn::CommandFile,
            execute: Box::new(unmocked),
            validator: OnceLock::new(),
        };
        self.scripted.write().insert(name.to_lowercase(), Arc::new(tool));
    }

    /// Waits until these tools are there, or no server can still bring them. `*` is every tool.
    pub async fn wait_for(&self, names: &[impl AsRef<str>]) {
        self.mcp.wait_until(|| names.iter().all(|name| self.find(name.as_ref()).is_some())).await;
    }

    /// [`Self::named`], once the tool's server has answered.
    pub async fn awaited(&self, name: &str) -> Result<AnyTool> {
        self.wait_for(&[name]).await;
        self.named(name)
    }

    /// The server's tool that a script reaches as `tools.<member>`.
    pub async fn awaited_member(&self, member: &str) -> Result<AnyTool> {
        let find = || self.served().iter().find(|tool| same_name(&tool.name, member)).cloned();
        self.mcp.wait_until(|| find().is_some()).await;
        find().map_or_else(|| self.named(member), |tool| Ok(AnyTool::Mcp(tool)))
    }
}
