//! A server's OAuth tokens, in a file that only the user can read. They belong to its URL, not its name.

use std::path::PathBuf;

use anyhow::Result;
use rmcp::transport::auth::{AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials};
use serde::{Deserialize, Serialize};

use crate::settings::Settings;
use crate::{disk, words};

#[derive(Clone)]
pub struct TokenFile(PathBuf);

#[derive(Default, Serialize, Deserialize)]
pub struct Saved {
    pub credentials: Option<StoredCredentials>,
    /// From registration. A refresh needs it again.
    pub client_secret: Option<String>,
    /// The `WWW-Authenticate` of the last refusal, for the next login.
    pub challenge: Option<String>,
}

impl Saved {
    fn register(&self) {
        let granted = &serde_json::json!(self.credentials)["token_response"];
        let tokens = [granted["access_token"].as_str(), granted["refresh_token"].as_str()];
        tokens
            .into_iter()
            .chain([self.client_secret.as_deref()])
            .flatten()
            .for_each(crate::privacy::register);
    }
}

impl TokenFile {
    pub fn of(settings: &Settings, url: &url::Url) -> Self {
        let key = words::digest(url.as_str().as_bytes());
        Self(settings.home.join(format!("mcp/{}/tokens.json", &key[..32])))
    }

    /// A damaged file only means signing in again.
    pub fn read(&self) -> Saved {
        let saved = disk::read_text(&self.0).ok().and_then(|text| serde_json::from_str(&text).ok());
        saved.inspect(Saved::register).unwrap_or_default()
    }

    pub fn change(&self, change: impl FnOnce(&mut Saved)) -> Result<()> {
        let mut saved = self.read();
        change(&mut saved);
        saved.register();
        disk::replace(&self.0, &serde_json::to_vec(&saved)?, true)
    }
}

fn failed(error: impl std::fmt::Display) -> AuthError {
    AuthError::CredentialStoreError(format!("{error:#}"))
}

#[async_trait::async_trait]
impl CredentialStore for TokenFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read().credentials)
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.change(|saved| saved.credentials = Some(credentials)).map_err(failed)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.change(|saved| saved.credentials = None).map_err(failed)
    }

    /// A refresh token may be good for one use, so two `ork`s must not both spend it.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.0.clone();
        let lock = tokio::task::spawn_blocking(move || disk::lock_folder_of(&path)).await.map_err(failed)?;
        Ok(Some(CredentialRefreshGuard::new(lock.map_err(failed)?)))
    }
}
