//! A lock file, which the system releases however the process ends.

#![expect(clippy::disallowed_methods, reason = "the owner of lock files")]

use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::disk;

pub struct Claim {
    path: PathBuf,
    _locked: File,
}

impl Claim {
    /// `None` if another process has it.
    pub fn take(folder: &Path, id: &str) -> Result<Option<Self>> {
        disk::create_private_folder(&folder.join("open"))?;
        let path = folder.join("open").join(id);
        let failure = || format!("cannot lock {}", path.display());
        let file = File::options().create(true).append(true).mode(0o600).open(&path).with_context(failure)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { path, _locked: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(failure),
        }
    }

    /// For an id that will not be claimed again.
    pub fn remove(&self) {
        drop(std::fs::remove_file(&self.path));
    }
}
