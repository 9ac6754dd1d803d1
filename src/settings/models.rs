//! The sections about models.

use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{HttpUrl, Span, Timeout, Unused, section};

section! {
    Llm {
        /// The model's id. A local server's loaded model is found without it.
        model: Option<String>,
        base_url: Option<HttpUrl>,
        /// Recognised from `BaseUrl` when not set.
        provider: Option<Provider>,
        /// The name of the environment variable that holds the key.
        api_key_env_var: Option<String>,
        /// The key itself. Give it as `ORKEON_Llm__ApiKey`, not in a file.
        api_key: Option<String>,
        /// Anthropic's workspace.
        workspace_id: Option<String>,
        available_models: Vec<String>,
        temperature: Option<f64>,
        max_tokens: Option<u64>,
        /// In tokens. Asked of a local server when not set.
        context_window: Option<u64>,
        /// How long the server may stay silent.
        timeout_seconds: Option<Timeout>,
        max_rate_limit_wait: Span = Span(Duration::from_secs(300)),
        max_retries: u32 = 3,
        thinking: Thinking,
        cache: Cache,
        /// False makes the model write its tool calls as text.
        native_tool_calling: bool = true,
        /// The instructions for tool calls as text: a built-in profile, or `<home>/prompts/<name>.md`.
        prompt_profile: Option<String>,
        /// The model for `ctx.llm.embed`.
        embedding_model: Option<String>,
        /// Dollars per million tokens, by model.
        prices: IndexMap<String, Price>,
        /// Profiles to try after a rate limit, a timeout or a broken stream.
        fallback: Vec<String>,
        profiles: IndexMap<String, Llm>,
    }
    Thinking {
        enabled: Option<bool>,
        effort: Option<Effort>,
    }
    Cache {
        system_prompt: bool,
        tools: bool,
        /// `5m` or `1h`.
        ttl: Option<String>,
    }
    Price {
        input: f64,
        output: f64,
        cache_read: Option<f64>,
        cache_write: Option<f64>,
    }
    /// Zero is no limit.
    RateLimiting {
        max_concurrent_requests: u32,
        global_requests_per_minute: u32,
        provider_requests_per_minute: u32,
        agent_requests_per_minute: u32,
        queue_limit: u32,
    }
    Decision {
        enabled: bool = true,
        /// `typesafe`, `liquid`, `kev`, or the name of an LLM profile.
        provider: Option<String>,
        profiles: IndexMap<String, DecisionProfile>,
    }
    DecisionProfile {
        target: Option<String>,
        /// Block the request when the judge is down.
        fail_closed: bool,
        stages: Vec<Stage>,
    }
    Stage {
        kind: Option<StageKind>,
        routes: IndexMap<String, String>,
        min_confidence: f64 = 0.6,
        fallback: Option<String>,
        phase: Phase = Phase::Request,
        risks: IndexMap<String, String>,
        block_threshold: f64 = 0.8,
        warn_threshold: f64 = 0.5,
        criterion: Option<String>,
        min_probability: f64 = 0.6,
        escalate_to: Option<String>,
        steps: Steps = Steps::Final,
    }
    DecisionService {
        base_url: Option<HttpUrl>,
        model: Option<String>,
        api_key_env_var: Option<String>,
        timeout_seconds: Timeout = Timeout(Duration::from_secs(30)),
        max_retries: u32 = 3,
        enabled: Unused,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    /// Chat Completions.
    Openai,
    #[serde(rename = "openai-responses")]
    Responses,
    Anthropic,
    Deepseek,
    #[serde(alias = "google")]
    Gemini,
    Mistral,
    #[serde(alias = "kimi")]
    Moonshot,
    #[serde(alias = "z.ai")]
    Zai,
    Openrouter,
    Ollama,
    #[serde(alias = "lm-studio")]
    Lmstudio,
    Vllm,
    #[serde(alias = "llama.cpp", alias = "llama-cpp")]
    Llamacpp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StageKind {
    Route,
    Guard,
    Verify,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Request,
    Response,
    Both,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Steps {
    Final,
    All,
}
