//! A lock file, which the system releases however the process ends.

#![expect(clippy::disallowed_methods, reason = "the owner of lock files")]

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::disk;

pub struct Claim {
    path: PathBuf,
    _locked: File,
}

impl Claim {
    /// `None` if another process has it.
    pub fn take(folder: &Path, id: &str) -> Option<Self> {
        disk::create_private_folder(&folder.join("open")).ok()?;
        let path = folder.join("open").join(id);
        let file = File::options().create(true).append(true).mode(0o600).open(&path).ok()?;
        file.try_lock().ok().map(|()| Self { path, _locked: file })
    }

    /// For an id that will not be claimed again.
    pub fn remove(&self) {
        drop(std::fs::remove_file(&self.path));
    }
}
