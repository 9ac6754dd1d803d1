//! How each vendor departs from its dialect.

use url::Url;

use crate::settings::Effort::{self, High, Low, Max, Medium, Minimal, Xhigh};
use crate::settings::Provider;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    Chat,
    Responses,
    Anthropic,
}

/// How thinking is switched on and off.
#[derive(Clone, Copy, PartialEq)]
pub enum Switch {
    /// Off is the effort `none`.
    Effort,
    ThinkingType,
    ReasoningObject,
    ChatTemplate,
}

pub struct Vendor {
    pub provider: Provider,
    pub name: &'static str,
    /// Its host, or for a local server its port, tells the vendor.
    pub base: &'static str,
    pub other_hosts: &'static [&'static str],
    pub key_variable: Option<&'static str>,
    pub dialect: Dialect,
    pub max_tokens_field: &'static str,
    pub efforts: &'static [Effort],
    pub switch: Switch,
    pub json_schema: bool,
    pub temperature: bool,
    pub cache_marks: bool,
    /// It takes `stream_options.include_usage`.
    pub asks_usage: bool,
    /// Every assistant turn must carry `reasoning_content`.
    pub demands_reasoning: bool,
    pub nine_character_ids: bool,
}

const ALL_EFFORTS: &[Effort] = &[Effort::None, Minimal, Low, Medium, High, Xhigh, Max];

pub const GENERIC: Vendor = Vendor {
    provider: Provider::Openai,
    name: "openai-compatible",
    base: "",
    other_hosts: &[],
    key_variable: None,
    dialect: Dialect::Chat,
    max_tokens_field: "max_tokens",
    efforts: ALL_EFFORTS,
    switch: Switch::Effort,
    json_schema: true,
    temperature: true,
    cache_marks: false,
    asks_usage: true,
    demands_reasoning: false,
    nine_character_ids: false,
};

const fn vendor(
    provider: Provider,
    name: &'static str,
    base: &'static str,
    key_variable: Option<&'static str>,
) -> Vendor {
    Vendor { provider, name, base, key_variable, ..GENERIC }
}

pub static VENDORS: [Vendor; 12] = [
    Vendor {
        dialect: Dialect::Anthropic,
        efforts: &[Low, Medium, High, Xhigh, Max],
        temperature: false,
        cache_marks: true,
        ..vendor(Provider::Anthropic, "anthropic", "https://api.anthropic.com", Some("ANTHROPIC_API_KEY"))
    },
    Vendor {
        dialect: Dialect::Responses,
        max_tokens_field: "max_completion_tokens",
        ..vendor(Provider::Responses, "openai", "https://api.openai.com/v1", Some("OPENAI_API_KEY"))
    },
    Vendor {
        efforts: &[Low, High, Max],
        switch: Switch::ThinkingType,
        json_schema: false,
        demands_reasoning: true,
        ..vendor(Provider::Deepseek, "deepseek", "https://api.deepseek.com", Some("DEEPSEEK_API_KEY"))
    },
    Vendor {
        efforts: &[Minimal, Low, Medium, High],
        ..vendor(
            Provider::Gemini,
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            Some("GEMINI_API_KEY"),
        )
    },
    Vendor {
        efforts: &[Effort::None, Minimal, Low, Medium, High, Xhigh],
        asks_usage: false,
        nine_character_ids: true,
        ..vendor(Provider::Mistral, "mistral", "https://api.mistral.ai/v1", Some("MISTRAL_API_KEY"))
    },
    Vendor {
        other_hosts: &["api.moonshot.cn"],
        max_tokens_field: "max_completion_tokens",
        efforts: &[Low, High, Max],
        switch: Switch::ThinkingType,
        json_schema: false,
        temperature: false,
        demands_reasoning: true,
        ..vendor(Provider::Moonshot, "moonshot", "https://api.moonshot.ai/v1", Some("MOONSHOT_API_KEY"))
    },
    Vendor {
        other_hosts: &["open.bigmodel.cn"],
        switch: Switch::ThinkingType,
        json_schema: false,
        ..vendor(Provider::Zai, "zai", "https://api.z.ai/api/paas/v4", Some("ZAI_API_KEY"))
    },
    Vendor {
        switch: Switch::ReasoningObject,
        cache_marks: true,
        ..vendor(
            Provider::Openrouter,
            "openrouter",
            "https://openrouter.ai/api/v1",
            Some("OPENROUTER_API_KEY"),
        )
    },
    Vendor {
        efforts: &[Effort::None, Low, Medium, High],
        ..vendor(Provider::Ollama, "ollama", "http://localhost:11434/v1", None)
    },
    vendor(Provider::Lmstudio, "lmstudio", "http://localhost:1234/v1", None),
    Vendor {
        switch: Switch::ChatTemplate,
        efforts: &[Low, Medium, High],
        ..vendor(Provider::Vllm, "vllm", "http://localhost:8000/v1", None)
    },
    Vendor {
        switch: Switch::ChatTemplate,
        efforts: &[],
        ..vendor(Provider::Llamacpp, "llamacpp", "http://localhost:8080/v1", None)
    },
];

impl Vendor {
    pub fn of(provider: Provider) -> &'static Self {
        let provider = if provider == Provider::Openai { Provider::Responses } else { provider };
        VENDORS.iter().find(|vendor| vendor.provider == provider).unwrap_or(&GENERIC)
    }

    pub fn at(url: &Url) -> Option<&'static Self> {
        VENDORS.iter().find(|vendor| {
            let authority = vendor.base.split('/').nth(2).unwrap_or("");
            match authority.split_once(':') {
                Some((_, port)) => url.port() == port.parse().ok(),
                None => {
                    url.host_str().is_some_and(|host| host == authority || vendor.other_hosts.contains(&host))
                }
            }
        })
    }

    pub fn is_local(&self) -> bool {
        self.base.starts_with("http://")
    }

    /// The level sent for `wanted`: the highest that the vendor knows at or below it.
    pub fn effort(&self, wanted: Effort) -> Option<Effort> {
        // DeepSeek itself reads `medium` as `high`.
        let wanted = if self.provider == Provider::Deepseek && wanted == Medium { High } else { wanted };
        self.efforts.iter().rfind(|known| **known <= wanted).or(self.efforts.first()).copied()
    }
}
