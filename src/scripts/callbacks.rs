//! The functions that a script gave with a call, which the host may call while that is pending.

use std::sync::Arc;

use ork_runtime::Fault;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Script;
use crate::caller::Caller;

#[derive(Clone)]
pub struct Callbacks {
    pub script: Arc<Script>,
    pub call: u32,
    pub names: Vec<String>,
}

impl Callbacks {
    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|known| known == name)
    }

    /// `None` if the script gave no such function.
    pub async fn call<T: DeserializeOwned>(
        &self,
        caller: &Caller,
        name: &str,
        args: Value,
    ) -> Result<Option<T>, Fault> {
        if !self.has(name) {
            return Ok(None);
        }
        self.script
            .invoke(caller, "callback", &json!({ "call": self.call, "name": name, "args": args }))
            .await
            .map(Some)
    }
}
