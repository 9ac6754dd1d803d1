//! `ork check`.

#![expect(clippy::disallowed_methods, reason = "it runs the user's own tsc")]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::flags::{self, Flags};
use super::{say, trust};
use crate::console::{Format, Level, Plain};
use crate::scripts::command::BAD_INPUT;
use crate::scripts::{Roots, report};
use crate::words::count;

#[derive(clap::Args)]
pub struct Check {
    /// Folders of scripts [default: the project's .orkeon]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

/// Adds the script folders that `path` is, holds, or lies in.
pub fn add_roots(roots: &mut Roots, path: &Path) -> Result<()> {
    ensure!(path.exists(), "there is no {}", path.display());
    let path = path.canonicalize()?;
    let folder = if path.is_dir() { &path } else { path.parent().unwrap_or(&path) };
    let is_split = |folder: &&Path| folder.join("commands").is_dir() || folder.join("crews").is_dir();
    let above = || {
        folder
            .ancestors()
            .take(3)
            .find(|step| step.ends_with("commands") || step.ends_with("crews"))
            .and_then(Path::parent)
    };
    let (commands, crews) = match Some(folder).filter(is_split).or_else(above) {
        Some(top) => (top.join("commands"), top.join("crews")),
        None => (
            folder.into(),
            folder.parent().filter(|_| folder.join("crew.ork.ts").exists()).unwrap_or(folder).into(),
        ),
    };
    if commands.parent() != roots.builtin.as_deref() {
        roots.commands.push(commands);
        roots.crews.push(crews);
    }
    Ok(())
}

impl Check {
    /// A file has no rights while it loads, so the folder need not be trusted.
    pub async fn run(self, flags: Flags) -> Result<u8> {
        let flags = flags.and(self.flags);
        let settings = flags.settings()?;
        let is_trusted = trust::admit(&settings, flags.trust).unwrap_or(false);
        let mut options = flags.options(&settings)?;
        let spares = flags::spares(&settings, 1);
        options.trusted = true;
        self.paths.iter().try_for_each(|path| add_roots(&mut options.roots, path))?;
        let host =
            flags::start(settings, options, Arc::new(Plain::new(Format::Reserved, false)), spares, None)
                .await?;
        host.scripts.pool.spares().keep_warm();
        let catalog = host.scripts.catalog();
        let mut problems = catalog.errors.len() + catalog.warnings.len();
        let own: Vec<_> = catalog
            .units
            .iter()
            .filter(|unit| unit.file.url.starts_with("file:") && unit.broken.is_none())
            .collect();
        for unit in &own {
            if let Err(fault) = unit.check(host.scripts).await {
                host.user.notice(Level::Error, &report::describe_in(&unit.file.url, &fault));
                problems += 1;
            }
        }
        // A project's own compiler is that project's code.
        let local = Some(Path::new("node_modules/.bin/tsc")).filter(|tsc| is_trusted && tsc.exists());
        let folders = if self.paths.is_empty() { vec![".orkeon".into()] } else { self.paths };
        for config in
            folders.iter().map(|folder| folder.join("tsconfig.json")).filter(|config| config.exists())
        {
            let mut tsc = Command::new(local.unwrap_or(Path::new("tsc")));
            match host
                .settings
                .without_secrets(&mut tsc)
                .args(["--noEmit", "--pretty", "false", "-p"])
                .arg(config)
                .output()
            {
                Ok(ran) if ran.status.success() => {}
                Ok(ran) => {
                    let said = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
                    host.user.notice(Level::Error, said.trim());
                    problems += said.matches("error TS").count().max(1);
                }
                Err(_) => say("tsc is not installed, so types were not checked."),
            }
        }
        say(&format!(
            "Checked {}: {}.",
            count(own.len() + catalog.errors.len(), "script"),
            count(problems, "problem")
        ));
        Ok(if problems == 0 { 0 } else { BAD_INPUT })
    }
}
