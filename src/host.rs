//! Puts the parts together. A host lasts as long as the process.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tokio_util::task::TaskTracker;

use crate::audit::Trail;
use crate::caller::Caller;
use crate::console::{Console, Level};
use crate::gate::paths::Paths;
use crate::gate::rule::{Rule, SCRIPT_TOOL, split_list};
use crate::gate::rules::Rules;
use crate::gate::{Gate, Mode};
use crate::hooks::Hooks;
use crate::llm::{Models, tape};
use crate::mounts::{Mount, Mounts, Rights, WORKSPACE};
use crate::quota::{Spending, ToolRates};
use crate::runs::Runs;
use crate::scripts::{Roots, Scripts, Serve, Spares};
use crate::services::Services;
use crate::session::Session;
use crate::settings::Settings;
use crate::settings::config::Config;
use crate::shell::Shell;
use crate::store::{Database, Store};
use crate::tools::{self, Toolbox};

pub struct Host {
    services: &'static Services,
    pub tools: &'static Toolbox,
    pub scripts: &'static Scripts,
    pub runs: Runs,
}

impl std::ops::Deref for Host {
    type Target = Services;

    fn deref(&self) -> &Services {
        self.services
    }
}

/// What the command line says, beyond the settings.
#[derive(Clone, Default)]
pub struct Options {
    pub roots: Roots,
    pub mounts: Vec<Mount>,
    pub mode: Option<Mode>,
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    /// Whether the project's own scripts and configuration may load.
    pub trusted: bool,
    pub echoes: bool,
    pub record: Option<PathBuf>,
    pub replay: Option<PathBuf>,
    pub llm_log: Option<PathBuf>,
    pub wants_deltas: bool,
    /// Those that had to be read before the host could start.
    pub stores: Option<(Arc<Store>, &'static Database)>,
}

impl Host {
    /// `server` answers scripts' calls. The scripts are not yet indexed: see [`Scripts::refresh`].
    pub fn start(
        mut settings: Settings,
        options: Options,
        console: Arc<dyn Console>,
        spares: Arc<Spares>,
        server: fn(&'static Self) -> Serve,
    ) -> Result<&'static Self> {
        let mut warnings = std::mem::take(&mut settings.warnings);
        let config = Config::load(&settings, &mut warnings)?;
        let settings = Arc::new(settings);
        let user = Caller::user().with(console).start();
        warnings.iter().for_each(|warning| user.notice(Level::Warn, warning));
        let alarmed = user.clone();
        let (store, database) = match options.stores.clone() {
            Some(stores) => stores,
            None => {
                let store =
                    Arc::new(Store::new(&settings.state(), move |why| alarmed.notice(Level::Error, why)));
                (store.clone(), lasting(Database::new(&settings, store)?))
            }
        };
        let mounts = Arc::new(mounts(&settings, &options)?);
        let paths = Paths::new(&settings, &config, &mounts, options.roots.folders());
        let fallback = config.get("permissions.fallback").map_or(Ok(Mode::Default), |mode| mode.parse())?;
        let trail = Trail::new(store.clone());
        let gate = Arc::new(Gate::new(
            settings.clone(),
            trail.clone(),
            mounts.clone(),
            paths,
            tools::signature,
            fallback,
            options.mode,
        ));
        let saved = &settings.orkeon.security.permission_gate;
        let rules = |saved: &[String], given: &[String], denies| -> Result<Vec<_>> {
            saved
                .iter()
                .map(String::as_str)
                .chain(given.iter().flat_map(|list| split_list(list)))
                .map(|rule| gate.parse(rule, denies))
                .collect()
        };
        gate.start_with(Rules {
            allow: rules(&saved.allow, &options.allow, false)?,
            deny: rules(&saved.deny, &options.deny, true)?,
        });
        let mut models = Models::new(settings.clone());
        (models.echoes, models.replay) =
            (options.echoes, options.replay.as_deref().map(tape::Replay::open).transpose()?);
        for (path, is_log) in [(&options.record, false), (&options.llm_log, true)] {
            models
                .recorders
                .extend(path.as_deref().map(|path| tape::Recorder::open(path, is_log)).transpose()?);
        }
        let chores = TaskTracker::new();
        models.ledger.spending =
            Spending::new(&settings.token_budget, database, trail.clone(), chores.clone()).map(lasting);
        let shell = lasting(Shell::new(settings.clone(), mounts.clone(), gate.clone(), chores.clone()));
        let services = lasting(Services {
            session: Session::new(store.clone(), &settings.orkeon.cli.session),
            database,
            tool_rates: ToolRates::new(&settings.tool_rate_limiting, database, trail)?,
            hooks: Hooks::new(&settings, shell),
            wants_deltas: options.wants_deltas,
            settings,
            config,
            store,
            mounts,
            gate,
            models,
            shell,
            chores,
            user,
        });
        let tools = lasting(Toolbox::new(services));
        let scripts = lasting(Scripts::new(options.roots, tools, spares, options.trusted));
        shell.on_exposure.get_or_init(|| Box::new(|| scripts.pin()));
        let host = lasting(Self { services, tools, scripts, runs: Runs::new(services, scripts) });
        scripts.pool.serve.get_or_init(|| server(host));
        Ok(host)
    }

    /// Stops what still runs, and saves what is not yet saved.
    pub async fn stop(&self) {
        self.scripts.tickets.cancel_all();
        self.shell.jobs.stop_all();
        self.user.end();
        self.chores.close();
        self.chores.wait().await;
        self.store.flush().await;
        self.database.close();
    }

    /// For a host that is stopped while the process goes on.
    pub fn dismantle(&self) {
        self.scripts.clear();
        self.session.reset();
        self.store.close();
    }

    /// A mistyped deny rule would refuse nothing, so it is an error. `also` is a script outside the folders.
    pub fn check_rule(&self, rule: &Rule, also: Option<&Path>) -> Result<()> {
        let is_quoted_in = |text: &str| {
            ['"', '\'', '`']
                .iter()
                .any(|quote| text.to_lowercase().contains(&format!("{quote}{}{quote}", rule.tool)))
        };
        let is_built = || {
            self.scripts.any_source(is_quoted_in)
                || also.is_some_and(|file| crate::disk::read_text(file).is_ok_and(|text| is_quoted_in(&text)))
        };
        match self.tools.named(&rule.tool) {
            Err(_)
                if rule.tool == "*"
                    || rule.text.starts_with(SCRIPT_TOOL)
                    || crate::gate::rule::OTHER_TOOLS.contains(&rule.tool.as_str())
                    || self.tools.mcp.may_have_more()
                    || is_built() =>
            {
                Ok(())
            }
            Err(error) => bail!("the rule {:?}: {error}", rule.text),
            Ok(_) => Ok(()),
        }
    }
}

fn lasting<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn mounts(settings: &Settings, options: &Options) -> Result<Mounts> {
    let state = settings.state();
    let own = [
        (WORKSPACE, settings.project.clone()),
        ("/tmp", state.join("tmp")),
        ("/output", state.join("output")),
    ];
    let mut all: Vec<_> =
        own.into_iter().map(|(name, real)| Mount::implied(name, &real, Rights::ReadWrite)).collect();
    for (name, folders) in [("/cli-commands", &options.roots.commands), ("/crews", &options.roots.crews)] {
        let numbered = |place| if place == 0 { name.into() } else { format!("{name}-{place}") };
        let found = folders.iter().filter(|folder| folder.is_dir()).enumerate();
        all.extend(found.map(|(place, folder)| Mount::implied(numbered(place), folder, Rights::ReadOnly)));
    }
    if let Some(folder) = crate::settings::variable("ORKEON_CODE_AUDIO_DIR") {
        all.push(
            Mount::parse(&format!("{folder}:/audio:ro"), |real| real.into())
                .context("ORKEON_CODE_AUDIO_DIR")?,
        );
    }
    for spec in &settings.orkeon.file_system.mounts {
        all.push(Mount::parse(spec, |real| settings.path(real)).context("Orkeon:FileSystem:Mounts")?);
    }
    Ok(Mounts::new([all, options.mounts.clone()].concat()))
}
