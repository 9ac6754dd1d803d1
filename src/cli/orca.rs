//! Turns an OpenOrca `config.json` into ork's settings, and says what it leaves out.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use crate::gate::rule::Rule;
use crate::settings::{self, orca};
use crate::{disk, words};

#[derive(Default)]
pub struct Imported {
    pub llm: Map<String, Value>,
    /// Each with its list, `Allow` or `Deny`.
    pub rules: Vec<(&'static str, String)>,
    /// Values by their path in the settings.
    pub others: Vec<(Vec<String>, Value)>,
    /// What the user must still do.
    pub notes: Vec<String>,
}

pub fn import(file: &Path) -> Result<Imported> {
    ensure!(
        file.metadata().map_or(true, |found| !found.is_file() || found.len() > 0),
        "{} is empty",
        file.display()
    );
    let mut imported = Imported::default();
    let config: orca::Config = settings::read(file, &mut imported.notes)?;
    imported.add_model(&config);
    imported.add_rules(&config.permissions)?;
    imported.add_tunings(&config);
    imported.add_programs(&config);
    Ok(imported)
}

impl Imported {
    fn set(&mut self, path: &[&str], value: Value) {
        self.others
            .extend((!value.is_null()).then(|| (path.iter().map(|key| (*key).into()).collect(), value)));
    }

    fn note(&mut self, applies: bool, note: &str) {
        self.notes.extend(applies.then(|| note.into()));
    }

    fn add_model(&mut self, config: &orca::Config) {
        let given = &config.lm_studio;
        let has_key = given.api_key.as_ref().is_some_and(|key| key != "lm-studio");
        let values = [
            ("BaseUrl", json!(given.base_url)),
            ("Model", json!(given.model)),
            ("ApiKeyEnvVar", json!(has_key.then_some("LLM_API_KEY"))),
            ("Temperature", json!(given.temperature)),
            ("MaxTokens", json!(given.max_tokens)),
            ("TimeoutSeconds", json!(given.timeout_seconds.max(given.streaming_timeout_seconds))),
            ("NativeToolCalling", json!(given.native_tool_calling)),
            ("ContextWindow", json!(config.context.context_window_size)),
        ];
        self.llm.extend(
            values.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.into(), value)),
        );
        self.note(has_key, "The key was not copied.");
        self.note(
            given.prompt_profile.is_some(),
            "promptProfile was left out. ork's Llm:PromptProfile holds only the instructions for tool calls.",
        );
    }

    fn add_rules(&mut self, given: &orca::Permissions) -> Result<()> {
        for (list, key, rules) in [
            ("Allow", "alwaysApprove", &given.always_approve),
            ("Allow", "allowPatterns", &given.allow_patterns),
            ("Deny", "disabledTools", &given.disabled_tools),
            ("Deny", "denyPatterns", &given.deny_patterns),
        ] {
            for rule in rules {
                let parsed = Rule::parse(rule, list == "Deny", crate::tools::signature)
                    .with_context(|| format!("permissions.{key}"))?;
                if parsed.access.is_some() || ["spawn_agent", "*"].contains(&parsed.tool.as_str()) {
                    self.rules.push((list, rule.trim().into()));
                } else {
                    self.notes.push(format!("The rule {rule} was left out: ork has no such tool."));
                }
            }
        }
        self.set(
            &["orkeonCode", "permissions.fallback"],
            json!(given.auto_approve_moderate.then_some("acceptEdits")),
        );
        self.note(
            given.auto_approve_all,
            "autoApproveAll was left out. For one run give --mode bypassPermissions; \
             for good, set permissions.fallback to that in the orkeonCode block.",
        );
        self.note(
            !given.auto_approve_read_only,
            "autoApproveReadOnly was left out: ork reads the project unasked. paths.deny keeps files from it.",
        );
        Ok(())
    }

    fn add_tunings(&mut self, config: &orca::Config) {
        let above_zero = |count: Option<u32>| json!(count.filter(|count| *count > 0));
        let share = |share: f64| format!("{}%", (share * 100.0).round().clamp(1.0, 100.0));
        let trigger = match config.context.auto_compact_enabled {
            true => config.context.auto_compact_threshold.map(share),
            false => Some("off".into()),
        };
        self.set(&["orkeonCode", "compaction.trigger"], json!(trigger));
        self.set(&["orkeonCode", "agent.maxIterations"], above_zero(config.agent.max_iterations));
        self.set(&["orkeonCode", "agent.timeoutSeconds"], above_zero(config.agent.timeout_seconds));
        self.set(&["orkeonCode", "memory.learn"], json!(config.memory.auto_memory_enabled));
        self.set(&["Orkeon", "Cli", "Session", "Persist"], json!(config.session.auto_save));
        self.set(&["Orkeon", "Cli", "Session", "Keep"], above_zero(config.session.max_sessions));
    }

    fn add_programs(&mut self, config: &orca::Config) {
        let hooks = &config.hooks;
        for (phase, hooks) in
            [("PreToolHooks", &hooks.pre_tool_hooks), ("PostToolHooks", &hooks.post_tool_hooks)]
        {
            hooks.iter().for_each(|(tool, command)| self.set(&["Hooks", phase, tool], json!(command)));
        }
        self.note(
            hooks.pre_tool_hooks.contains_key("*") || hooks.post_tool_hooks.contains_key("*"),
            "Check your hooks for *: ORCA_TOOL_NAME holds ork's names, such as shell_command and file_write.",
        );
        for (name, orca::Server { command, args, env, enabled }) in &config.mcp_servers {
            self.set(
                &["MCP", "Servers", name],
                json!({ "Command": command, "Args": args, "Env": env, "Enabled": enabled }),
            );
        }
        self.note(
            !config.mcp_servers.is_empty(),
            "`/config set tools.extra *` offers the MCP servers' tools to the assistant.",
        );
    }
}

/// Copies the commands and notes that lie beside the file, without replacing any. Says what it copied.
pub fn copy_files(file: &Path, home: &Path) -> Result<Vec<String>> {
    let mut said = Vec::new();
    for (folder, noun) in [("commands", "command"), ("memory", "note")] {
        let mut copied = 0;
        for from in settings::markdown_files(&file.with_file_name(folder)) {
            let to = home.join(folder).join(from.file_name().unwrap_or_default());
            if !to.exists() {
                disk::replace(&to, disk::read_text(&from)?.as_bytes(), true)?;
                copied += 1;
            }
        }
        said.extend(
            (copied > 0).then(|| {
                format!("Copied {} to {}.", words::count(copied, noun), home.join(folder).display())
            }),
        );
    }
    Ok(said)
}
