//! A project's `config.json` that the user wrote with `/config set` needs no trust. A copy of it is
//! kept where no project can write, so any other change to the file asks again.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::trust;
use crate::{disk, words};

const FILE: &str = ".orkeon/config.json";

pub struct OwnConfig<'a> {
    project: &'a Path,
    copy: PathBuf,
}

impl<'a> OwnConfig<'a> {
    pub fn new(home: &Path, project: &'a Path) -> Self {
        let name = words::digest(project.as_os_str().as_encoded_bytes());
        Self { project, copy: home.join("cache/own-config").join(name) }
    }

    /// What the project declares that the user is not known to have written.
    pub fn foreign_declarations(&self) -> Vec<&'static str> {
        trust::declared(self.project).into_iter().filter(|name| *name != FILE || self.is_foreign()).collect()
    }

    pub fn is_foreign(&self) -> bool {
        let file = self.project.join(FILE);
        let is_as_written = || {
            disk::read_text(&self.copy).is_ok_and(|copy| disk::read_text(&file).is_ok_and(|now| now == copy))
        };
        file.exists() && !is_as_written()
    }

    /// Call after the user has changed a file that was not foreign.
    pub fn remember(&self) -> Result<()> {
        disk::replace(&self.copy, disk::read_text(&self.project.join(FILE))?.as_bytes(), true)
    }
}
