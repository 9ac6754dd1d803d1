//! The flags that every way in shares, and the host that they describe.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};

use crate::console::{Console, Level};
use crate::gate::Mode;
use crate::host::{Host, Options};
use crate::mounts::{Mount, follow};
use crate::scripts::{Roots, Spares};
use crate::settings::Settings;

const LLM_LOGS: &str = "llm-logs";

/// Stopped on every way out.
pub static HOST: OnceLock<&'static Host> = OnceLock::new();

/// A run keeps those that it would miss when resumed.
#[derive(Clone, Default, clap::Args, serde::Serialize, serde::Deserialize)]
#[command(about = None, long_about = None)]
#[serde(default)]
pub struct Flags {
    /// The settings file [default: ~/.orkeon-code/appsettings.json]
    #[arg(short, long, value_name = "FILE")]
    #[serde(skip)]
    pub settings: Option<PathBuf>,
    /// A folder of *.cmd.ts and Markdown commands
    #[arg(long, value_name = "DIR")]
    pub commands_dir: Vec<PathBuf>,
    /// A folder of NAME/crew.ork.ts
    #[arg(long, value_name = "DIR")]
    pub crews_dir: Vec<PathBuf>,
    /// Replaces the built-ins with what `ork eject` wrote
    #[arg(long, value_name = "DIR")]
    builtin_dir: Option<PathBuf>,
    /// Lets tools reach another folder
    #[arg(short, long, value_name = "REAL:VIRTUAL:ro|rw")]
    pub mount: Vec<String>,
    /// plan, dontAsk, default, acceptEdits or bypassPermissions
    #[arg(long)]
    mode: Option<Mode>,
    /// Spares the question for a call, as in 'shell_command(npm test *)'
    #[arg(long, value_name = "RULE")]
    allow: Vec<String>,
    /// Refuses a call in every mode, as in 'file_read(.env)'
    #[arg(long, value_name = "RULE")]
    deny: Vec<String>,
    /// Trusts this folder's own scripts, for this run
    #[arg(long)]
    #[serde(skip)]
    pub trust: bool,
    /// Echoes each prompt instead of calling a model
    #[arg(long)]
    llm_mock: bool,
    /// Writes the model's replies to a file
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    llm_record: Option<PathBuf>,
    /// Answers from such a file instead of calling a model
    #[arg(long, value_name = "FILE")]
    llm_replay: Option<PathBuf>,
    /// Logs whole model exchanges, outside the project
    #[arg(long)]
    #[serde(skip)]
    llm_log: bool,
    /// The folder for that log
    #[arg(long, value_name = "DIR")]
    #[serde(skip)]
    llm_log_path: Option<PathBuf>,
    /// Shows scripts' quiet log lines too
    #[arg(short, long, value_name = "0..2", num_args = 0..=1, default_missing_value = "1")]
    #[serde(skip)]
    verbose: Option<u8>,
    /// Orkeon needs this for a mount outside the project. Here the mount is enough.
    #[arg(long, hide = true)]
    #[serde(skip)]
    allow_external_mounts: bool,
}

fn folder(flag: &str, given: &Path) -> Result<PathBuf> {
    given.canonicalize().ok().filter(|found| found.is_dir()).with_context(|| {
        format!("{flag} {}: there is no such folder; create it, or leave the flag out", given.display())
    })
}

impl Flags {
    /// Flags may stand before a subcommand and after it. No rule is lost either way.
    pub fn and(self, later: Self) -> Self {
        Self {
            settings: later.settings.or(self.settings),
            commands_dir: [self.commands_dir, later.commands_dir].concat(),
            crews_dir: [self.crews_dir, later.crews_dir].concat(),
            builtin_dir: later.builtin_dir.or(self.builtin_dir),
            mount: [self.mount, later.mount].concat(),
            mode: later.mode.or(self.mode),
            allow: [self.allow, later.allow].concat(),
            deny: [self.deny, later.deny].concat(),
            trust: self.trust || later.trust,
            llm_mock: self.llm_mock || later.llm_mock,
            llm_record: later.llm_record.or(self.llm_record),
            llm_replay: later.llm_replay.or(self.llm_replay),
            llm_log: self.llm_log || later.llm_log,
            llm_log_path: later.llm_log_path.or(self.llm_log_path),
            verbose: later.verbose.or(self.verbose),
            allow_external_mounts: false,
        }
    }

    pub fn settings(&self) -> Result<Settings> {
        let mut settings = Settings::load(self.settings.as_deref())?;
        crate::privacy::start(&settings)?;
        let exporter = crate::telemetry::start(&mut settings);
        let is_encrypted = settings.orkeon.encryption.is_on();
        if let Some(old) = is_encrypted.then(|| settings.state().join(LLM_LOGS)).filter(|old| old.exists()) {
            settings.warnings.push(format!(
                "{} holds conversations that are not encrypted; move it or delete it",
                old.display()
            ));
        }
        crate::logs::start(
            crate::logs::folder(&settings.state()),
            self.verbose.is_some_and(|level| level > 0),
            is_encrypted,
            exporter,
        );
        Ok(settings)
    }

    pub fn options(&self, settings: &Settings) -> Result<Options> {
        let home = &settings.home;
        let project = &settings.project;
        let plugins = &settings.plugins;
        let mut roots = Roots {
            builtin: self.builtin_dir.as_deref().map(|given| folder("--builtin-dir", given)).transpose()?,
            commands: vec![
                follow(&home.join("commands"))?,
                project.join(".orkeon/commands"),
                project.join(".orca/commands"),
            ],
            crews: vec![follow(&home.join("crews"))?, project.join(".orkeon/crews")],
        };
        for given in plugins.directory.iter().chain(&plugins.directories).filter(|_| plugins.enabled) {
            roots.commands.push(folder("Plugins", &settings.path(given))?);
        }
        for (flag, given, list) in [
            ("--commands-dir", &self.commands_dir, &mut roots.commands),
            ("--crews-dir", &self.crews_dir, &mut roots.crews),
        ] {
            list.extend(given.iter().map(|given| folder(flag, given)).collect::<Result<Vec<_>>>()?);
        }
        anyhow::ensure!(
            !(self.llm_log && self.llm_log_path.is_none() && settings.orkeon.encryption.is_on()),
            "--llm-log would keep conversations in plain text beside the encrypted ones; name a folder for them with --llm-log-path"
        );
        let log_folder =
            self.llm_log_path.clone().or_else(|| self.llm_log.then(|| settings.state().join(LLM_LOGS)));
        Ok(Options {
            roots,
            mounts: self
                .mount
                .iter()
                .map(|spec| Mount::parse(spec, |real| real.into()))
                .collect::<Result<_>>()?,
            mode: self.mode,
            allow: self.allow.clone(),
            deny: self.deny.clone(),
            trusted: self.trust,
            echoes: self.llm_mock,
            record: self.llm_record.clone(),
            replay: self.llm_replay.clone(),
            llm_log: log_folder.map(|folder| folder.join(format!("{}.jsonl", crate::logs::today()))),
            wants_deltas: false,
            stores: None,
        })
    }
}

/// Workers under the limits of the REPL and `-p`.
pub fn spares(settings: &Settings, count: usize) -> Arc<Spares> {
    Spares::new(
        settings.orkeon.cli.script_commands.limits.for_workers("Orkeon:Cli:ScriptCommands:Limits"),
        count,
    )
}

/// `script` is a file that is run by its path.
pub async fn start(
    settings: Settings,
    options: Options,
    console: Arc<dyn Console>,
    spares: Arc<Spares>,
    script: Option<&Path>,
) -> Result<&'static Host> {
    let is_unlocked = options.stores.is_some();
    let host = Host::start(settings, options, console, spares, crate::calls::server)?;
    HOST.get_or_init(|| host);
    if !is_unlocked {
        crate::keys::unlock(&host.settings, &host.store, host.database).await?;
    }
    host.scripts.refresh().await;
    let rules = host.gate.rules();
    rules.allow.iter().chain(&rules.deny).try_for_each(|rule| host.check_rule(rule, script))?;
    for name in host.tool_rates.iter().flat_map(|rates| rates.named_tools()) {
        let checked = host.gate.parse(name, true).and_then(|rule| host.check_rule(&rule, script));
        checked.with_context(|| format!("ToolRateLimiting:ToolSpecificLimits:{name}"))?;
    }
    for name in host.settings.hooks.pre_tool_hooks.keys().chain(host.settings.hooks.post_tool_hooks.keys()) {
        let is_plain = !name.trim().contains([' ', '(']);
        if !is_plain || host.gate.parse(name, true).and_then(|rule| host.check_rule(&rule, script)).is_err() {
            host.user
                .notice(Level::Warn, &format!("Hooks: no tool is named {name:?}, so its hook never runs"));
        }
    }
    super::setup::offer_on_first_need(host);
    super::mcp::check_rules_later(host, script);
    Ok(host)
}
