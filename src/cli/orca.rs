//! Reads an OpenOrca `config.json` as ork's settings.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use crate::gate::rule::Rule;
use crate::settings::edit;

#[derive(Default)]
pub struct Imported {
    pub llm: Map<String, Value>,
    /// Each with its list, `Allow` or `Deny`.
    pub rules: Vec<(&'static str, String)>,
    /// Values by their path in the settings.
    pub others: Vec<([String; 3], Value)>,
    /// What the user must still do.
    pub notes: Vec<String>,
}

fn at<'a>(value: &'a Value, path: [&str; 2]) -> &'a Value {
    let field = |value: &'a Value, name: &&str| {
        value.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, found)| found)
    };
    path.iter().try_fold(value, field).unwrap_or(&Value::Null)
}

pub fn import(file: &Path) -> Result<Imported> {
    let config = edit::read::<Value>(file)?;
    let mut imported = Imported::default();
    imported.llm.insert("BaseUrl".into(), json!("http://localhost:1234/v1"));
    let same = ["BaseUrl", "Model", "Temperature", "MaxTokens", "TimeoutSeconds", "NativeToolCalling"]
        .map(|key| (key, ["lmStudio", key]));
    for (key, path) in same.into_iter().chain([("ContextWindow", ["context", "contextWindowSize"])]) {
        let value = at(&config, path);
        imported.llm.extend((!value.is_null() && value != "").then(|| (key.into(), value.clone())));
    }
    if at(&config, ["lmStudio", "apiKey"]).as_str().is_some_and(|key| !["", "lm-studio"].contains(&key)) {
        imported.llm.insert("ApiKeyEnvVar".into(), json!("LLM_API_KEY"));
        imported.notes.push(
            "The key was not copied. Export it as LLM_API_KEY, or as \
             the variable that you gave with --key-env."
                .into(),
        );
    }
    for (list, key) in [
        ("Allow", "alwaysApprove"),
        ("Allow", "allowPatterns"),
        ("Deny", "disabledTools"),
        ("Deny", "denyPatterns"),
    ] {
        for rule in
            at(&config, ["permissions", key]).as_array().into_iter().flatten().filter_map(Value::as_str)
        {
            let parsed = Rule::parse(rule, list == "Deny", crate::tools::signature)
                .with_context(|| format!("permissions.{key}"))?;
            match parsed.access {
                Some(_) => imported.rules.push((list, rule.into())),
                None if parsed.tool == "spawn_agent" => imported.rules.push((list, rule.into())),
                None => imported.notes.push(format!("The rule {rule} was left out: ork has no such tool.")),
            }
        }
    }
    for (key, mode) in [("autoApproveAll", "bypassPermissions"), ("autoApproveModerate", "acceptEdits")] {
        imported.notes.extend(
            (*at(&config, ["permissions", key]) == true)
                .then(|| format!("{key} was left out. The nearest to it is --mode {mode}.")),
        );
    }
    for phase in ["PreToolHooks", "PostToolHooks"] {
        let hooks = at(&config, ["hooks", phase]).as_object().into_iter().flatten();
        imported
            .others
            .extend(hooks.map(|(tool, command)| (["Hooks", phase, tool].map(String::from), command.clone())));
    }
    Ok(imported)
}
