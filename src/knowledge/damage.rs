//! A memory that cannot be read is named and passed over. It stays where it is, for whoever can mend it.

use std::collections::BTreeSet;

use anyhow::Result;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::caller::Caller;
use crate::console::Level;
use crate::store::{Locked, Vault};
use crate::words::brief;

/// What could be read, and the ids of the rest.
pub struct Sifted<T> {
    pub whole: Vec<T>,
    pub damaged: Vec<String>,
}

/// `read` gives `None` for what is damaged.
pub fn sift<T>(rows: Vec<Value>, read: impl Fn(Value) -> Result<Option<T>>) -> Result<Sifted<T>> {
    let mut sifted = Sifted { whole: Vec::new(), damaged: Vec::new() };
    for row in rows {
        let id = row["id"].clone();
        match read(row)? {
            Some(value) => sifted.whole.push(value),
            None => sifted.damaged.push(id.to_string()),
        }
    }
    Ok(sifted)
}

/// Of a row with `content AS sealed`: under its own name, one damaged value would fail the query.
pub fn open<T: DeserializeOwned>(mut row: Value, vault: &Vault) -> Result<Option<T>> {
    let Value::String(sealed) = row["sealed"].take() else { return Ok(None) };
    row["content"] = match vault.open(sealed) {
        Ok(content) => content.into(),
        Err(error) if error.is::<Locked>() => return Err(error),
        Err(_) => return Ok(None),
    };
    Ok(serde_json::from_value(row).ok())
}

impl<T> Sifted<T> {
    /// A process gives each warning once, since memory is read for every turn and task.
    pub fn reported(self, caller: &Caller, place: &str, remedy: &str) -> Vec<T> {
        static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        if !self.damaged.is_empty() {
            let ids = brief(&self.damaged.join(", "), 300);
            let warning = format!("damaged in {place}, and left out: {ids}; {remedy}");
            if GIVEN.lock().insert(warning.clone()) {
                caller.notice(Level::Warn, &warning);
            }
        }
        self.whole
    }
}
