//! Reads and writes ork's own files. The user's files go through `mounts`.

#![expect(clippy::disallowed_methods, reason = "the owner of ork's own files")]

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, Result};

/// Text as people save it: with or without a byte order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

pub fn create_private_folder(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .with_context(|| format!("cannot create {}", path.display()))
}

/// Replaces a file in one step. A new one is private; an old one keeps its mode and its links.
pub fn replace(path: &Path, bytes: &[u8], durable: bool) -> Result<()> {
    let path = &path.canonicalize().unwrap_or_else(|_| path.into());
    let write = || {
        let folder = path.parent().context("it has no folder")?;
        create_private_folder(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        if let Ok(old) = fs::metadata(path) {
            file.as_file().set_permissions(old.permissions())?;
        }
        if durable {
            file.as_file().sync_all()?;
        }
        anyhow::Ok(file.persist(path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn remove(path: &Path) -> Result<()> {
    fs::remove_file(path).with_context(|| format!("cannot delete {}", path.display()))
}

/// Holds other `ork`s out of a read-change-write of `path` until dropped.
pub fn lock_folder_of(path: &Path) -> Result<fs::File> {
    let folder = path.parent().context("the file has no folder")?;
    create_private_folder(folder)?;
    let lock = fs::File::open(folder)?;
    lock.lock()?;
    Ok(lock)
}
