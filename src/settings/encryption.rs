//! `Orkeon:Encryption`.

use super::values::section;

const USUAL_VARIABLE: &str = "ORKEON_ENCRYPTION_KEY";

section! {
    Encryption {
        /// Default: true if a key is named. With false, the key only opens what is encrypted already.
        enabled: Option<bool>,
        /// The variable that holds the key. Default: ORKEON_ENCRYPTION_KEY.
        key_env_var: Option<String>,
        /// Keeps the key in the system's keyring instead, and makes one at first use.
        keyring: bool,
    }
}

impl Encryption {
    pub fn is_on(&self) -> bool {
        self.enabled.unwrap_or(self.keyring || self.key_env_var.is_some())
    }

    pub fn names_key(&self) -> bool {
        self.keyring || self.variable().is_some()
    }

    pub fn variable(&self) -> Option<&str> {
        self.key_env_var.as_deref().or((self.is_on() && !self.keyring).then_some(USUAL_VARIABLE))
    }
}
