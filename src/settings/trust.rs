//! The folders whose own scripts and configuration the user has agreed to load.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::edit::{self, Change};

/// What a project can declare, relative to its folder.
pub const DECLARATIONS: [&str; 6] = [
    ".orkeon/commands",
    ".orkeon/crews",
    ".orkeon/agents",
    ".orkeon/config.json",
    ".orca/commands",
    ".orca/agents",
];

pub fn declared(project: &Path) -> Vec<&'static str> {
    let holds_something =
        |path: &Path| path.read_dir().map_or(path.is_file(), |mut entries| entries.next().is_some());
    DECLARATIONS.into_iter().filter(|name| holds_something(&project.join(name))).collect()
}

#[derive(Default, Deserialize)]
struct Stored {
    #[serde(default)]
    folders: Vec<PathBuf>,
}

pub struct TrustStore(PathBuf);

impl TrustStore {
    pub fn new(home: &Path) -> Self {
        Self(home.join("trusted-folders.json"))
    }

    pub fn list(&self) -> Result<Vec<PathBuf>> {
        if !self.0.exists() {
            return Ok(Vec::new());
        }
        Ok(super::read::<Stored>(&self.0, &mut Vec::new())
            .context("the list of trusted folders is damaged, so none is trusted")?
            .folders)
    }

    /// The stored folder that covers `folder`, a real path.
    pub fn covering(&self, folder: &Path) -> Result<Option<PathBuf>> {
        Ok(self.list()?.into_iter().find(|trusted| trusted.is_absolute() && folder.starts_with(trusted)))
    }

    pub fn set(&self, folder: &Path, trusted: bool) -> Result<()> {
        self.list()?;
        let folder = folder.to_str().context("the folder's name is not UTF-8")?;
        edit::change(
            &self.0,
            &["folders"],
            if trusted { Change::AddToList(folder) } else { Change::RemoveFromList(folder) },
        )
    }
}
