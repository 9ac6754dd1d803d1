//! One profile of the settings, made ready to call.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use reqwest::{Client, Method, RequestBuilder};

use super::failure::{Code, Failure};
use super::vendor::{Dialect, GENERIC, Vendor};
use crate::net;
use crate::settings::{self, HttpUrl, Llm, Provider};

const ANTHROPIC_VERSION: &str = "2026-10-21";

pub struct Endpoint {
    pub name: String,
    /// `Llm`, or `Llm:Profiles:<name>`.
    pub section: String,
    pub settings: Llm,
    pub base: HttpUrl,
    pub vendor: &'static Vendor,
    pub dialect: Dialect,
    /// Tool calls go as text: by the settings, or because the server turned out to have no others.
    pub text_calls: AtomicBool,
    /// What the server said of its window; zero until it has.
    pub(super) found_window: AtomicU64,
    pub(super) found_model: tokio::sync::OnceCell<String>,
    client: OnceLock<Client>,
}

impl Endpoint {
    /// `None` when the section names no server.
    pub fn new(name: &str, section: String, settings: Llm) -> Option<Self> {
        let named = settings.provider.map(Vendor::of);
        let mut base = settings.base_url.clone().or_else(|| named?.base.parse().ok().map(HttpUrl))?;
        let recognised = Vendor::at(&base.0);
        let (vendor, dialect) = match settings.provider {
            Some(Provider::Openai) => (recognised.unwrap_or(&GENERIC), Dialect::Chat),
            Some(Provider::Responses) => (recognised.unwrap_or(&GENERIC), Dialect::Responses),
            _ => named.or(recognised).map_or((&GENERIC, Dialect::Chat), |vendor| (vendor, vendor.dialect)),
        };
        // People give a server's address with or without `/v1`.
        if dialect == Dialect::Anthropic {
            let path = base.0.path().trim_end_matches('/').trim_end_matches("/v1").to_owned();
            base.0.set_path(&format!("{path}/v1"));
        } else if base.0.path() == "/" && !vendor.base.is_empty() {
            base.0.set_path(vendor.base.splitn(4, '/').nth(3).unwrap_or(""));
        }
        let (found_window, found_model, client) = Default::default();
        let text_calls = AtomicBool::new(!settings.native_tool_calling);
        Some(Self {
            name: name.into(),
            section,
            settings,
            base,
            vendor,
            dialect,
            text_calls,
            found_window,
            found_model,
            client,
        })
    }

    /// The one in the settings, else the one that the server was found to have.
    pub fn model_name(&self) -> Option<String> {
        self.settings.model.as_ref().or(self.found_model.get()).cloned()
    }

    pub fn window(&self) -> Option<u64> {
        let found = Some(self.found_window.load(Relaxed)).filter(|window| *window > 0);
        found.into_iter().chain(self.settings.context_window).min()
    }

    /// How long the server may stay silent. A local model reads a long prompt slowly.
    pub fn patience(&self) -> Duration {
        let default = Duration::from_secs(if net::is_loopback(&self.base.0) { 600 } else { 180 });
        self.settings.timeout_seconds.as_ref().map_or(default, |timeout| timeout.0)
    }

    pub fn key(&self) -> Result<Option<String>, Failure> {
        if let Some(key) = self.settings.api_key.as_ref().filter(|key| !key.trim().is_empty()) {
            return Ok(Some(key.trim().into()));
        }
        // A vendor's usual variable is sent to that vendor's own host only.
        let usual = || Vendor::at(&self.base.0).filter(|_| self.base.0.scheme() == "https")?.key_variable;
        let Some(variable) =
            self.settings.api_key_env_var.as_deref().filter(|name| !name.is_empty()).or_else(usual)
        else {
            return Ok(None);
        };
        match settings::variable(variable) {
            None if !net::names_private_host(&self.base.0) => {
                let section = &self.section;
                let looks_like_a_name =
                    variable.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
                let shown = if looks_like_a_name { variable } else { "that the settings name" };
                Err(Failure::new(
                    Code::Auth,
                    format!(
                        "the variable {shown} holds no key; export it, or name another in {section}:ApiKeyEnvVar"
                    ),
                ))
            }
            key => Ok(key.map(|key| key.trim().into())),
        }
    }

    pub fn request(&self, method: Method, url: &str) -> Result<RequestBuilder, Failure> {
        let client = match self.client.get() {
            Some(client) => client,
            None => {
                let built = net::client_for(&self.base.0).build();
                let built = built.map_err(|error| {
                    Failure::new(Code::InvalidRequest, format!("cannot set up TLS: {}", net::cause(&error)))
                })?;
                self.client.get_or_init(|| built)
            }
        };
        let mut request = client.request(method, url);
        let key = self.key()?;
        if self.dialect == Dialect::Anthropic {
            request = request.header("anthropic-version", ANTHROPIC_VERSION);
            for (name, value) in
                [("x-api-key", &key), ("anthropic-workspace-id", &self.settings.workspace_id)]
            {
                request = value.iter().fold(request, |request, value| request.header(name, value));
            }
        }
        Ok(key.iter().fold(request, RequestBuilder::bearer_auth))
    }

    /// Adds who failed, and the setting to change.
    pub fn explain(&self, mut failure: Failure) -> Failure {
        let section = &self.section;
        let advice = match (failure.code, failure.status) {
            (Code::Auth, Some(_)) => format!("; check the key that {section}:ApiKeyEnvVar names"),
            (Code::Network, _) | (_, Some(300..400 | 405)) => format!("; check {section}:BaseUrl"),
            (Code::Timeout, _) => format!("; the limit is {section}:TimeoutSeconds"),
            (_, Some(404)) => format!("; check {section}:Model and {section}:BaseUrl"),
            (Code::InvalidRequest, Some(_)) if failure.message.to_lowercase().contains("model") => {
                format!("; check {section}:Model")
            }
            _ => String::new(),
        };
        if let Some(status) = failure.status {
            failure.message = format!(
                "{} answered {status}: {}",
                self.base.0.authority().rsplit('@').next().unwrap_or(""),
                failure.message
            );
        }
        // Providers quote a key that they refuse.
        if let Some(key) = self.key().ok().flatten().filter(|key| key.len() >= 8) {
            failure.message = failure.message.replace(&key, "***");
        }
        failure.message = failure.message.trim_end_matches(['.', '\n']).to_owned() + &advice;
        failure
    }
}
