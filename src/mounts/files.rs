//! Opens and changes located files. Everything goes through a handle on the mount's folder, so a
//! link swapped in after the check still cannot lead out of it.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};

use super::Located;

/// The largest file that is held in memory to be edited or parsed.
pub const MAX_WHOLE_BYTES: u64 = 512 << 20;

impl Located {
    fn beneath(&self) -> std::io::Result<(Dir, &Path)> {
        let inside = self.real.strip_prefix(&self.root).ok().filter(|inside| !inside.as_os_str().is_empty());
        Ok((
            Dir::open_ambient_dir(&self.root, cap_std::ambient_authority())?,
            inside.unwrap_or(Path::new(".")),
        ))
    }

    fn open_with(&self, options: &mut OpenOptions) -> std::io::Result<File> {
        let (root, inside) = self.beneath()?;
        // Without the first flag, opening a FIFO would wait for ever.
        Ok(root.open_with(inside, options.custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW))?.into_std())
    }

    pub fn exists(&self) -> bool {
        self.real.symlink_metadata().is_ok()
    }

    /// A regular file, for reading.
    pub fn open(&self) -> Result<File> {
        let file = self.open_with(OpenOptions::new().read(true)).map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => anyhow!("File not found: {}", self.asked),
            _ => anyhow!("cannot read {}: {error}", self.asked),
        })?;
        match file.metadata()?.file_type() {
            kind if kind.is_dir() => bail!("{} is a directory; list it with directory_read", self.asked),
            kind if !kind.is_file() => bail!("{} is not a regular file", self.asked),
            _ => Ok(file),
        }
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        let file = self.open()?;
        let mut bytes = Vec::new();
        let size = file.metadata()?.len();
        ensure!(
            size <= MAX_WHOLE_BYTES,
            "{} has {} MiB, and at most {} are read whole",
            self.asked,
            size >> 20,
            MAX_WHOLE_BYTES >> 20
        );
        bytes.reserve_exact(size as usize);
        file.take(MAX_WHOLE_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn create_folder(&self) -> Result<()> {
        crate::disk::create_private_folder(&self.root)?;
        let (root, inside) = self.beneath()?;
        root.create_dir_all(inside).with_context(|| format!("cannot create {}", self.asked))
    }

    fn folder(&self) -> Result<(Dir, &std::ffi::OsStr)> {
        crate::disk::create_private_folder(&self.root)?;
        let (root, inside) = self.beneath()?;
        let folder = Path::new(".").join(inside.parent().unwrap_or(inside));
        let name = inside.file_name().context("it is a mount")?;
        root.create_dir_all(&folder)?;
        Ok((root.open_dir(folder)?, name))
    }

    /// The file has its old content or the new, never a part. `mode` is for a file that is new.
    pub fn replace(&self, mut content: impl Read + Seek, mode: Option<u32>) -> Result<()> {
        let mut write = || {
            let old = self.real.symlink_metadata().ok();
            ensure!(old.as_ref().is_none_or(|old| old.is_file()), "it is not a regular file");
            let (folder, name) = self.folder()?;
            // A rename needs no right on the file itself, so that right is tried first.
            let in_place =
                old.as_ref().map(|_| self.open_with(OpenOptions::new().write(true))).transpose()?;
            let mut fresh = cap_tempfile::TempFile::new(&folder)?;
            let length = std::io::copy(&mut content, &mut fresh)?;
            // A rename would cut the file off from its other names. The copy above has shown that there is room.
            if let Some(mut file) = in_place.filter(|_| old.as_ref().is_some_and(|old| old.nlink() > 1)) {
                drop(fresh);
                content.rewind()?;
                std::io::copy(&mut content, &mut file)?;
                return Ok(file.set_len(length)?);
            }
            if let Some(old) = &old {
                drop(std::os::unix::fs::fchown(fresh.as_file(), Some(old.uid()), Some(old.gid())));
            }
            if let Some(mode) = old.as_ref().map(MetadataExt::mode).or(mode) {
                fresh.as_file().set_permissions(cap_std::fs::Permissions::from_std(
                    std::fs::Permissions::from_mode(mode),
                ))?;
            }
            fresh.flush()?;
            anyhow::Ok(fresh.replace(name)?)
        };
        write().with_context(|| format!("cannot write {}", self.asked))
    }

    /// A failure leaves the file as it was.
    pub fn append(&self, bytes: &[u8]) -> Result<()> {
        let write = || {
            self.folder()?;
            let mut file = self.open_with(OpenOptions::new().append(true).create(true))?;
            let before = file.metadata()?;
            ensure!(before.is_file(), "it is not a regular file");
            Ok(file.write_all(bytes).inspect_err(|_| drop(file.set_len(before.len())))?)
        };
        write().with_context(|| format!("cannot write {}", self.asked))
    }

    /// A file, a link or an empty folder.
    pub fn remove(&self) -> Result<()> {
        let (root, inside) = self.beneath()?;
        let removed = if root.symlink_metadata(inside)?.is_dir() {
            root.remove_dir(inside)
        } else {
            root.remove_file(inside)
        };
        removed.with_context(|| format!("cannot delete {}", self.asked))
    }

    pub fn rename(&self, to: &Self) -> Result<()> {
        let (from_folder, from_name) = self.folder()?;
        let (to_folder, to_name) = to.folder()?;
        match from_folder.rename(from_name, &to_folder, to_name) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                to.copy_from(self).and_then(|()| self.remove())
            }
            moved => moved.with_context(|| format!("cannot move {} to {}", self.asked, to.asked)),
        }
    }

    pub fn copy_from(&self, source: &Self) -> Result<()> {
        let file = source.open()?;
        let mode = file.metadata()?.mode();
        self.replace(file, Some(mode))
    }
}
