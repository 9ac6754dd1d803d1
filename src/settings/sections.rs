//! The settings file's shape. docs/settings.schema.json is generated from it.

use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::models::{Decision, DecisionService, Llm, RateLimiting};
use super::values::{Count, HttpUrl, MemoryBytes, Timeout, Unused, section};

section! {
    Root {
        llm: Llm,
        rate_limiting: RateLimiting,
        tool_rate_limiting: super::ToolRateLimiting,
        token_budget: super::TokenBudget,
        orkeon: Orkeon,
        plugins: Plugins,
        hooks: Hooks,
        telemetry: super::Telemetry,
        /// The code index.
        raggable_tree: Switch,
        /// Tokens that scripts may send, by name, but never read.
        secrets: IndexMap<String, Secret>,
        /// Session keys, as `/config keys` lists them.
        #[serde(rename = "orkeonCode")]
        orkeon_code: IndexMap<String, serde_json::Value>,
        logging: Unused,
        #[serde(rename = "MCP")]
        mcp: super::mcp::Mcp,
    }
    Orkeon {
        cli: Cli,
        scripting: Scripting,
        security: Security,
        tools: Tools,
        file_system: FileSystem,
        multi_modal: MultiModal,
        dlp: super::Dlp,
        compaction: Compaction,
        events: super::Events,
        decision: Decision,
        type_safe: DecisionService,
        liquid: DecisionService,
        kev: DecisionService,
        runs: super::Runs,
        speech: super::Speech,
        encryption: super::encryption::Encryption,
        serve: super::Serve,
        rag: super::Rag,
        memory: super::Memory,
        /// Runs are always durable.
        execution_state: Unused,
    }
    Cli {
        script_commands: ScriptCommands,
        script_host: ScriptHost,
        console_streaming: Switch,
        session: Session,
        tui: Tui,
        memory: Unused,
    }
    ScriptCommands {
        /// For the REPL and `ork -p`.
        limits: Limits,
        max_scripts: usize = 10_000,
    }
    Scripting {
        /// For `ork run`.
        limits: Limits,
    }
    Limits {
        /// Wall time of one command or crew, less the time that questions wait.
        execution_timeout: Timeout = Timeout(Duration::from_secs(3600)),
        /// How long JavaScript may run without waiting on the host.
        busy_timeout: Timeout = Timeout(Duration::from_secs(30)),
        memory_limit_bytes: MemoryBytes = MemoryBytes(512 << 20),
        recursion_limit: Unused,
    }
    ScriptHost {
        /// How long the blocking `runCrew` waits.
        run_crew_timeout: Timeout = Timeout(Duration::from_secs(600)),
    }
    Switch {
        enabled: bool = true,
    }
    Session {
        persist: bool = true,
        /// How many saved sessions a project keeps. Unless set: the newest 50, and all of the last 30 days.
        keep: Option<Count>,
        /// A `.ork.ts` file to run when the REPL starts.
        start_script: Option<String>,
        sessions_directory: Unused,
    }
    Tui {
        theme: Theme = Theme::Dark,
    }
    Security {
        permission_gate: PermissionGate,
    }
    PermissionGate {
        allow: Vec<String>,
        deny: Vec<String>,
        /// The gate is always on.
        enabled: Unused,
        interactive: Unused,
    }
    Tools {
        shell: Shell,
        result_limits: ResultLimits,
        git_hub: GitHub,
        web_search: WebSearch,
    }
    Shell {
        allow_interpreters: bool,
        extra_allowed_commands: Vec<String>,
        /// When set, no other program ever runs.
        allowed_commands: Vec<String>,
        confinement: Confinement,
        environment: Environment,
    }
    Confinement {
        mode: ConfinementMode = ConfinementMode::Auto,
        allow_network: bool,
        read_only_paths: Vec<String>,
        writable_paths: Vec<String>,
    }
    Environment {
        propagate: Vec<String>,
        session_bus: bool,
    }
    ResultLimits {
        max_parallel_tool_calls: usize = 4,
        /// Characters of a result that reach the model, by tool.
        limits: IndexMap<String, usize>,
    }
    GitHub {
        token: Option<String>,
        token_variable: Option<String>,
        base_url: Option<HttpUrl>,
    }
    WebSearch {
        /// A SearxNG server.
        endpoint: Option<HttpUrl>,
    }
    FileSystem {
        /// Each as `real:virtual:ro`, `rw` or `rwnd`.
        mounts: Vec<String>,
    }
    MultiModal {
        enabled: bool = true,
        max_image_size_bytes: u64 = 20 << 20,
        supported_image_formats: Vec<String> = ["png", "jpeg", "gif", "webp"].map(String::from).into(),
    }
    Compaction {
        prune: Prune,
    }
    Prune {
        fill_share: f64 = 0.4,
        keep_recent_messages: usize = 6,
        head_chars: usize = 300,
    }
    Plugins {
        enabled: bool = true,
        /// A folder of `*.cmd.ts` files, relative to the settings file.
        directory: Option<String>,
        directories: Vec<String>,
    }
    /// Shell commands, by the name of the tool or `*`.
    Hooks {
        pre_tool_hooks: IndexMap<String, String>,
        post_tool_hooks: IndexMap<String, String>,
        stop_hooks: Vec<String>,
    }
    Secret {
        /// The variable that holds the value. Default: the secret's name.
        env_var: Option<String>,
        /// The only hosts that the value is sent to.
        hosts: Vec<String>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum ConfinementMode {
    Auto,
    None,
    Bubblewrap,
    Landlock,
    Seatbelt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Theme {
    Dark,
    Light,
    None,
}
