//! The user's settings: one file, then `ORKEON_…` variables. None is read from the project.

#![expect(clippy::disallowed_methods, reason = "the owner of variables")]

mod bind;
pub mod config;
mod dlp;
pub mod edit;
mod encryption;
pub mod mcp;
mod models;
pub mod orca;
pub mod own_config;
mod quotas;
mod rag;
mod runs;
mod sections;
mod serve;
mod speech;
mod telemetry;
mod tree;
pub mod trust;
mod values;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::{disk, words};
pub use dlp::*;
pub use models::*;
pub use quotas::{TokenBudget, ToolRateLimiting};
pub use rag::{Chunking, Ingestion, Memory, Rag, RagProfile};
pub use runs::Runs;
pub use sections::*;
pub use serve::Serve;
pub use speech::Speech;
pub use telemetry::*;
use tree::{Content, Node};
pub use values::{HttpUrl, Timeout, parse_duration};

const FILE_NAME: &str = "appsettings.json";
/// In the home: the protected files as they were before each shell command that is running.
pub const WATCHES: &str = "watches";
/// Variables that stand for one key.
const SHORTCUTS: [(&str, &str); 2] =
    [("ORKEON_CODE_MODEL", "Llm__Model"), ("ORKEON_CODE_SESSIONS_KEEP", "Orkeon__Cli__Session__Keep")];
/// No key lies deeper.
const MAX_VARIABLE_DEPTH: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub root: Root,
    /// `ORKEON_CODE_HOME`: settings, state and caches.
    pub home: PathBuf,
    /// The current directory.
    pub project: PathBuf,
    pub file: Option<PathBuf>,
    pub warnings: Vec<String>,
}

impl std::ops::Deref for Settings {
    type Target = Root;

    fn deref(&self) -> &Root {
        &self.root
    }
}

/// An empty variable is not set.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

pub fn home() -> Result<PathBuf> {
    let home = variable("ORKEON_CODE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".orkeon-code")));
    let home = home.context("there is no home directory; set ORKEON_CODE_HOME")?;
    Ok(home.canonicalize().or_else(|_| std::path::absolute(home))?)
}

impl Settings {
    pub fn load(flag: Option<&Path>) -> Result<Self> {
        let project = env::current_dir().context("the current directory is gone")?;
        let home = home()?;
        let mut warnings = Vec::new();
        let file = find_file(flag, &home, &mut warnings);
        if let Some(missing) = file.as_ref().filter(|file| !file.exists()) {
            bail!("there is no settings file {}; `ork setup` writes one", missing.display());
        }
        let mut tree = file.as_deref().map_or_else(|| Ok(Node::empty()), Node::read)?;
        apply_variables(&mut tree);
        let file = file.map(|file| file.canonicalize().unwrap_or(file));
        let settings = Self { root: bind::bind(tree, &mut warnings)?, home, project, file, warnings };
        settings.check_profile_names()?;
        settings.check_quotas()?;
        Ok(settings)
    }

    /// Reads an `Llm` section as it would be read from a file.
    pub fn bind_llm(section: &serde_json::Value) -> Result<Llm> {
        let bound = bind::bind(Node::parse("", &section.to_string())?, &mut Vec::new());
        // It is in no file, so its line says nothing.
        bound.map_err(|error| anyhow::anyhow!("{}", error.to_string().trim_start_matches(":1: ")))
    }

    fn check_profile_names(&self) -> Result<()> {
        let known: Vec<_> =
            ["default"].into_iter().chain(self.llm.profiles.keys().map(String::as_str)).collect();
        let profiles = self.llm.profiles.values().chain([&self.llm]);
        let mut uses: Vec<_> =
            profiles.flat_map(|llm| &llm.fallback).map(|name| ("Llm:Fallback", name)).collect();
        for profile in self.orkeon.decision.profiles.values() {
            let stages = profile
                .stages
                .iter()
                .flat_map(|stage| stage.routes.keys().chain(&stage.fallback).chain(&stage.escalate_to));
            uses.extend(stages.chain(&profile.target).map(|name| ("Orkeon:Decision:Profiles", name)));
            ensure!(
                profile.stages.iter().all(|stage| stage.kind.is_some()),
                "Orkeon:Decision:Profiles: a stage has no Kind"
            );
        }
        for (key, name) in uses {
            ensure!(
                known.iter().any(|known| known.eq_ignore_ascii_case(name)),
                "{key} names the profile {name:?}, but Llm:Profiles has only {}",
                known.join(", ")
            );
        }
        Ok(())
    }

    /// This project's database, logs and scratch files. It lies outside the project.
    pub fn state(&self) -> PathBuf {
        let name = self.project.file_name().unwrap_or_default().to_string_lossy();
        let hash = words::digest(self.project.as_os_str().as_encoded_bytes());
        let base =
            variable("ORKEON_CODE_STATE").map_or_else(|| self.home.clone(), |state| self.project.join(state));
        base.join("projects").join(format!("{}-{}", name.chars().take(40).collect::<String>(), &hash[..10]))
    }

    /// Says in the state's folder whose it is, which its name only hints at.
    pub fn label_state(&self) -> Result<()> {
        let state = self.state();
        let label = state.join("project.json");
        if label.exists() || !state.is_dir() {
            return Ok(());
        }
        let text = serde_json::json!({ "path": self.project.to_string_lossy() }).to_string();
        disk::replace(&label, text.as_bytes(), false)
    }

    /// Where rules and hooks are saved.
    pub fn file_to_edit(&self) -> PathBuf {
        self.file.clone().unwrap_or_else(|| self.home.join(FILE_NAME))
    }

    /// A path given in the settings.
    pub fn path(&self, given: &str) -> PathBuf {
        match (given.strip_prefix("~/"), env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => self.file.as_deref().and_then(Path::parent).unwrap_or(&self.home).join(given),
        }
    }

    /// The variables that hold keys and tokens, which no child process may inherit.
    pub fn secret_variables(&self) -> Vec<&str> {
        let Orkeon { type_safe, liquid, kev, tools, serve, .. } = &self.orkeon;
        let keys = self.llm.profiles.values().chain([&self.llm]).map(|llm| &llm.api_key_env_var);
        let keys = keys.chain([type_safe, liquid, kev].map(|service| &service.api_key_env_var));
        let secrets = self.secrets.iter().map(|(name, secret)| secret.env_var.as_ref().unwrap_or(name));
        let secrets = secrets.chain([&serve.token_env_var]);
        keys.chain([&self.orkeon.speech.api_key_env_var, &tools.git_hub.token_variable])
            .flatten()
            .chain(secrets)
            .map(String::as_str)
            .chain(COLLECTOR_HEADERS)
            .chain(self.orkeon.encryption.variable())
            .collect()
    }
}

impl Limits {
    pub fn for_workers(&self, section: &'static str) -> ork_runtime::Limits {
        let execution = self.execution_timeout.0;
        let busy = self.busy_timeout.0;
        ork_runtime::Limits { section, execution, busy, memory_bytes: self.memory_limit_bytes.0 }
    }
}

/// The file that would be read, or else the usual one: a new file would hide the rules of an old one.
pub fn file_to_write(flag: Option<&Path>) -> Result<PathBuf> {
    let home = home()?;
    let file = find_file(flag, &home, &mut Vec::new()).unwrap_or_else(|| home.join(FILE_NAME));
    Ok(std::path::absolute(file)?)
}

/// Another file of settings, read as leniently as the main one.
pub fn read<T: serde::de::DeserializeOwned>(file: &Path, warnings: &mut Vec<String>) -> Result<T> {
    bind::bind(Node::read(file)?, warnings)
}

/// In the order of their names.
pub fn markdown_files(folder: &Path) -> Vec<PathBuf> {
    let is_markdown = |path: &PathBuf| {
        path.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("md")) && path.is_file()
    };
    let mut files: Vec<_> = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(is_markdown)
        .collect();
    files.sort();
    files
}

/// Whether a file has a server or a model in its `Llm` section. Nothing else in it need be right.
pub fn names_model(file: &Path) -> Result<bool> {
    let mut tree = if file.exists() { Node::read(file)? } else { Node::empty() };
    let origin = tree.origin.clone();
    let llm = tree.descend("Llm", &origin);
    Ok(["Provider", "BaseUrl", "Model"]
        .iter()
        .any(|key| !matches!(llm.descend(key, &origin).value, Content::Null)))
}

/// One that is named need not exist.
fn find_file(flag: Option<&Path>, home: &Path, warnings: &mut Vec<String>) -> Option<PathBuf> {
    if let Some(named) =
        flag.map(PathBuf::from).or_else(|| variable("ORKEON_CODE_SETTINGS").map(PathBuf::from))
    {
        return Some(named);
    }
    let own = home.join(FILE_NAME);
    let xdg = variable("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let config = xdg.or_else(|| Some(env::home_dir()?.join(".config")));
    let [old, orkeon] = ["orkeon-code", "Orkeon"]
        .map(|folder| config.as_ref().map(|config| config.join(folder).join(FILE_NAME)));
    let found = [Some(own.clone()), old.clone(), orkeon].into_iter().flatten().find(|file| file.exists());
    if let Some(file) = found.as_ref().filter(|_| found == old) {
        warnings.push(format!(
            "{} is the old place for settings; move it to {}",
            file.display(),
            own.display()
        ));
    }
    found
}

/// `ORKEON_Section__Key` beats the file, which beats `Orkeon__Key`.
fn apply_variables(tree: &mut Node) {
    let mut given: Vec<_> = env::vars_os()
        .filter_map(|(name, value)| {
            let name = name.into_string().ok()?;
            let key = name.strip_prefix("ORKEON_").or(name.starts_with("Orkeon__").then_some(&name))?;
            let key = key.contains("__").then(|| key.to_owned())?;
            Some((name, key, value.into_string().ok()?))
        })
        .collect();
    given.extend(
        SHORTCUTS.iter().filter_map(|(name, key)| Some(((*name).into(), (*key).into(), variable(name)?))),
    );
    for (name, key, value) in given {
        let overrides = name != key;
        let origin = words::brief(&name, 200).into();
        let slot =
            key.splitn(MAX_VARIABLE_DEPTH, "__").fold(&mut *tree, |node, part| node.descend(part, &origin));
        if overrides || matches!(slot.value, Content::Null) {
            *slot = Node { origin, value: Content::Text(value) };
        }
    }
}

pub fn json_schema() -> serde_json::Value {
    schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<Root>().into()
}
