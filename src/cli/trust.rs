//! `ork trust`, and the check that comes before a project's own scripts are read.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Exit, ask, say};
use crate::settings::own_config::OwnConfig;
use crate::settings::trust::TrustStore;
use crate::settings::{self, Settings};

const UNTRUSTED: u8 = 3;

#[derive(clap::Subcommand)]
pub enum Trust {
    /// Prints the trusted folders
    List,
    /// Trusts a folder and all under it [default: this one]
    Add { folder: Option<PathBuf> },
    /// Stops trusting a folder
    Remove { folder: Option<PathBuf> },
    /// Exits with 0 if a folder is trusted, and 3 if not
    Check { folder: Option<PathBuf> },
}

impl Trust {
    pub fn run(self) -> Result<u8> {
        let store = TrustStore::new(&settings::home()?);
        let (Self::Add { folder } | Self::Remove { folder } | Self::Check { folder }) = &self else {
            store.list()?.iter().for_each(|folder| say(&folder.to_string_lossy()));
            return Ok(0);
        };
        let given = std::path::absolute(folder.as_deref().unwrap_or(".".as_ref()))?;
        let real = given.canonicalize().or_else(|error| {
            if matches!(self, Self::Remove { .. }) { Ok(given.clone()) } else { Err(error) }
        });
        let real = real.with_context(|| format!("there is no folder {}", given.display()))?;
        if !matches!(self, Self::Check { .. }) {
            store.set(&real, matches!(self, Self::Add { .. }))?;
        }
        let covering = store.covering(&real)?;
        say(&match &covering {
            Some(folder) if *folder == real => format!("{} is trusted.", real.display()),
            Some(folder) => format!("{} is trusted, as it lies in {}.", real.display(), folder.display()),
            None => format!("{} is not trusted.", real.display()),
        });
        Ok(if covering.is_none() && matches!(self, Self::Check { .. }) { UNTRUSTED } else { 0 })
    }
}

/// For the REPL, which asks. `None` if the user says no.
pub async fn admit_or_ask(settings: &Settings, by_flag: bool) -> Result<Option<bool>> {
    let refusal = match admit(settings, by_flag) {
        Ok(trusted) => return Ok(Some(trusted)),
        Err(refusal) => refusal,
    };
    let store = TrustStore::new(&settings.home);
    if store.list().is_err() {
        return Err(refusal);
    }
    let question = format!("{}.\nTrust this folder? [y/N]", danger(settings).unwrap_or_default());
    match ask(&question).await.ok_or(refusal)?.to_lowercase().as_str() {
        "y" | "yes" => store.set(&settings.project, true).map(|()| Some(true)),
        _ => Ok(None),
    }
}

/// `None` for a project that declares nothing.
fn danger(settings: &Settings) -> Option<String> {
    let declared = OwnConfig::new(&settings.home, &settings.project).foreign_declarations().join(", ");
    (!declared.is_empty())
        .then(|| format!("{} has its own {declared}, which can run code", settings.project.display()))
}

/// Whether the project is known to be trusted; one that declares nothing need not be.
pub fn admit(settings: &Settings, by_flag: bool) -> Result<bool> {
    let is =
        |name: &str, value: &str| settings::variable(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
    let is_granted = by_flag || (is("ORKEON_CODE_TRUST", "1") && is("CI", "true"));
    let Some(danger) = danger(settings).filter(|_| !is_granted) else { return Ok(is_granted) };
    let why = match TrustStore::new(&settings.home).covering(&settings.project) {
        Ok(Some(_)) => return Ok(true),
        Ok(None) => format!("this folder is not trusted: {danger}; run `ork trust add`, or give --trust"),
        Err(error) => format!("{error:#}"),
    };
    Err(Exit(UNTRUSTED, why).into())
}
