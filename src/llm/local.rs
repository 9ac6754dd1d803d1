//! Asks a local server which model it has loaded and how large its window is.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use super::endpoint::Endpoint;
use super::failure::{Code, Failure};
use crate::net;
use crate::settings::Provider;

/// What Ollama serves unless it is told otherwise.
const OLLAMA_WINDOW: u64 = 4096;

impl Endpoint {
    /// `path` is from the server's root. Null if the server does not tell.
    async fn probe(&self, path: &str, body: Option<Value>) -> Value {
        let url = self.base.with("").trim_end_matches('/').trim_end_matches("/v1").to_owned() + path;
        let ask = async {
            let request = match &body {
                Some(body) => self.request(Method::POST, &url).ok()?.json(body).timeout(self.patience()),
                None => self.request(Method::GET, &url).ok()?.timeout(Duration::from_secs(3)),
            };
            net::read_json(request.send().await.ok()?.error_for_status().ok()?).await.ok()
        };
        ask.await.unwrap_or_default()
    }

    /// The server's chat models, loaded ones first, each with its window if that is told.
    pub async fn served_models(&self) -> Vec<(String, Option<u64>)> {
        let paths: &[&str] = match self.vendor.provider {
            Provider::Ollama => &["/api/ps", "/v1/models"],
            Provider::Lmstudio => &["/api/v0/models", "/v1/models"],
            _ => &["/v1/models"],
        };
        let mut found = indexmap::IndexMap::new();
        for path in paths {
            let answer = self.probe(path, None).await;
            let mut models: Vec<_> =
                answer.get("data").unwrap_or(&answer["models"]).as_array().into_iter().flatten().collect();
            models.sort_by_key(|model| model["state"] != "loaded");
            for model in models {
                let window = ["loaded_context_length", "context_length", "max_model_len"]
                    .iter()
                    .find_map(|key| model[key].as_u64());
                let id =
                    model.get("id").unwrap_or(&model["name"]).as_str().filter(|id| !id.contains("embed"));
                if let Some(id) = id {
                    found.entry(id.to_owned()).or_insert(window);
                }
            }
        }
        found.into_iter().collect()
    }

    /// The model to call. For a local server, this also learns the window.
    pub(super) async fn model(&self, asked: Option<&str>) -> Result<String, Failure> {
        let named = asked.or(self.settings.model.as_deref()).filter(|model| !model.is_empty());
        if let Some(model) = named.filter(|_| !self.vendor.is_local()) {
            return Ok(model.into());
        }
        let probed = self.found_model.get_or_try_init(|| self.look_around(named)).await?;
        match named {
            Some(other) if other != probed => self.look_around(named).await,
            _ => Ok(probed.clone()),
        }
    }

    async fn look_around(&self, named: Option<&str>) -> Result<String, Failure> {
        let served = self.served_models().await;
        let first = served.first().filter(|_| self.vendor.is_local() || self.vendor.base.is_empty());
        let model = named.or(first.map(|(id, _)| id.as_str())).ok_or_else(|| {
            Failure::new(
                Code::NoModel,
                format!(
                    "no model is named, and {} lists none; set {}:Model, or run `ork setup`",
                    self.base.0, self.section
                ),
            )
        })?;
        let window_in = |served: &[(String, Option<u64>)]| {
            served.iter().find(|(id, _)| id == model || id.strip_suffix(":latest") == Some(model))?.1
        };
        let window = match (window_in(&served), self.vendor.provider) {
            (None, Provider::Ollama) => {
                // Ollama tells a window only once the model is loaded, which an empty request does.
                self.probe("/api/generate", Some(json!({ "model": model, "stream": false }))).await;
                window_in(&self.served_models().await)
                    .or(self.settings.context_window)
                    .or(Some(OLLAMA_WINDOW))
            }
            (None, _) => self.probe("/props", None).await["default_generation_settings"]["n_ctx"].as_u64(),
            (told, _) => told,
        };
        self.found_window.store(window.unwrap_or(0), Relaxed);
        Ok(model.into())
    }

    /// These servers would cut a long prompt without a word.
    pub(super) fn check_fit(&self, tokens: u64) -> Result<(), Failure> {
        let fix = match self.vendor.provider {
            Provider::Ollama => format!(
                "start Ollama with OLLAMA_CONTEXT_LENGTH={}",
                (tokens * 2).next_power_of_two().max(16384)
            ),
            Provider::Lmstudio => "load the model with a larger context length".into(),
            _ => return Ok(()),
        };
        // The count is an estimate, and source code takes more tokens than prose.
        match self.window().filter(|window| tokens + tokens / 4 > *window) {
            Some(window) => Err(Failure::new(
                Code::ContextOverflow,
                format!(
                    "a prompt of about {tokens} tokens does not fit the model's window of \
                     {window}; {fix}, and raise {}:ContextWindow if it is set",
                    self.section
                ),
            )),
            None => Ok(()),
        }
    }
}
