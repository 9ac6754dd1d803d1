//! The shape of OpenOrca's `config.json`. A key that is not given is `None`.

use indexmap::IndexMap;

use super::values::{Unused, section};

section! {
    Config {
        lm_studio: LmStudio,
        permissions: Permissions,
        context: Context,
        session: Session,
        agent: Agent,
        hooks: super::Hooks,
        memory: Memory,
        mcp_servers: IndexMap<String, Server>,
        shell: Unused,
        thinking: Unused,
    }
    LmStudio {
        base_url: String = "http://localhost:1234/v1".into(),
        api_key: Option<String>,
        model: Option<String>,
        temperature: Option<f64>,
        max_tokens: Option<u64>,
        timeout_seconds: Option<u64>,
        streaming_timeout_seconds: Option<u64>,
        native_tool_calling: Option<bool>,
        prompt_profile: Option<String>,
    }
    Permissions {
        auto_approve_all: bool,
        auto_approve_read_only: bool = true,
        auto_approve_moderate: bool,
        always_approve: Vec<String>,
        disabled_tools: Vec<String>,
        allow_patterns: Vec<String>,
        deny_patterns: Vec<String>,
    }
    Context {
        context_window_size: Option<u64>,
        auto_compact_threshold: Option<f64>,
        auto_compact_enabled: bool = true,
        compact_preserve_last_n: Unused,
        chars_per_token: Unused,
    }
    Session {
        auto_save: Option<bool>,
        max_sessions: Option<u32>,
    }
    Agent {
        max_iterations: Option<u32>,
        timeout_seconds: Option<u32>,
    }
    Memory {
        auto_memory_enabled: Option<bool>,
        max_memory_files: Unused,
    }
    Server {
        command: Option<String>,
        args: Vec<String>,
        env: IndexMap<String, String>,
        enabled: bool = true,
    }
}
