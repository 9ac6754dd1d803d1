//! Reads and writes ork's own files. The user's files go through `mounts`.

#![expect(clippy::disallowed_methods, reason = "the owner of ork's own files")]

use std::error::Error;
use std::ffi::OsStr;
use std::fs::{self, DirBuilder, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};
use cap_std::fs::Dir;
use cap_tempfile::TempFile;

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
    let path = &path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let write = || {
        let folder = path.parent().context("it has no folder")?;
        create_private_folder(folder)?;
        let opened = Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
        // On Linux it has no name until it is whole, so a kill leaves nothing behind.
        let mut file = TempFile::new(&opened)?;
        let mode = fs::metadata(path).map_or(Permissions::from_mode(0o600), |old| old.permissions());
        file.as_file().set_permissions(cap_std::fs::Permissions::from_std(mode))?;
        file.write_all(bytes)?;
        if durable {
            file.as_file().sync_all()?;
        }
        put_in_place(file, folder, path.file_name().context("it has no name")?)?;
        if durable {
            // Some file systems cannot sync a folder.
            drop(fs::File::open(folder)?.sync_all());
        }
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// What the system says to a few new files in `folder`, if it refuses them.
pub fn obstacle(folder: &Path) -> Option<std::io::Error> {
    let write =
        |_| tempfile::tempfile_in(folder).and_then(|mut file| file.write_all(&[0; 16 << 10]).map(|()| file));
    (0..6).map(write).collect::<Result<Vec<_>, _>>().err()
}

/// Whether it comes of a lack of descriptors, processes or memory, which says nothing of what was asked for.
pub fn is_shortage(error: &(dyn Error + 'static)) -> bool {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    let mut codes = causes.filter_map(|cause| cause.downcast_ref::<std::io::Error>()?.raw_os_error());
    codes.any(|code| matches!(code, libc::EMFILE | libc::ENFILE | libc::ENOMEM | libc::EAGAIN))
}

/// Gives a finished file its name in `folder`, in one step.
pub fn put_in_place(file: TempFile, folder: &Path, name: &OsStr) -> std::io::Result<()> {
    // The library says "not supported" whatever kept it from opening /proc.
    file.replace(name).map_err(|error| match error.raw_os_error() {
        Some(libc::ENOTSUP) => obstacle(folder).unwrap_or(error),
        _ => error,
    })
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
