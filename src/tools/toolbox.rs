//! Every tool by name, and what tools keep between calls.

use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use parking_lot::RwLock;

use super::files::Seen;
use super::web::Clients;
use super::{ALL, AnyTool, Scripted, built_in, canonical_name};
use crate::services::Services;
use crate::words::hint;

pub struct Toolbox {
    pub services: &'static Services,
    /// What scripts define, by name.
    pub scripted: RwLock<IndexMap<String, Arc<Scripted>>>,
    pub(super) seen: Seen,
    pub(super) clients: Clients,
    pub(super) code: crate::code::Index,
}

impl Toolbox {
    pub fn new(services: &'static Services) -> Self {
        let code = crate::code::Index::new(services.store.folder().into());
        Self {
            services,
            scripted: RwLock::default(),
            seen: Seen::default(),
            clients: Clients::default(),
            code,
        }
    }

    pub fn all(&self) -> Vec<AnyTool> {
        let scripted = self.scripted.read();
        ALL.iter().map(AnyTool::BuiltIn).chain(scripted.values().cloned().map(AnyTool::Scripted)).collect()
    }

    pub fn find(&self, name: &str) -> Option<AnyTool> {
        let scripted = || self.scripted.read().get(&name.to_lowercase()).cloned().map(AnyTool::Scripted);
        let aliased = || built_in(&canonical_name(name)).map(AnyTool::BuiltIn);
        built_in(name).map(AnyTool::BuiltIn).or_else(scripted).or_else(aliased)
    }

    pub fn named(&self, name: &str) -> Result<AnyTool> {
        self.find(name).with_context(|| {
            format!("no tool is named {name}{}", hint(name, self.all().iter().map(AnyTool::name)))
        })
    }
}
