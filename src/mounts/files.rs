//! Opens and changes located files. Everything goes through a handle on the mount's folder, so a
//! link swapped in after the check still cannot lead out of it.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};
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
            _ => anyhow::Error::new(error).context(format!("cannot read {}", self.asked)),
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
        let opened = match root.open_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                root.create_dir_all(&folder).and_then(|()| root.open_dir(folder))
            }
            opened => opened,
        };
        Ok((opened?, name))
    }

    /// The file has its old content or the new, never a part, even after a power cut. `mode` is for a file that is new.
    /// One with several hard links can be left with a part, and then has the whole beside it.
    pub fn replace(&self, mut content: impl Read, mode: Option<u32>) -> Result<()> {
        let mut write = || {
            let old = self.real.symlink_metadata().ok();
            ensure!(old.as_ref().is_none_or(|old| old.is_file()), "it is not a regular file");
            let (folder, name) = self.folder()?;
            // A rename needs no right on the file itself, so that right is tried first.
            let in_place =
                old.as_ref().map(|_| self.open_with(OpenOptions::new().write(true))).transpose()?;
            let mut fresh = cap_tempfile::TempFile::new(&folder)?;
            if let Some((old, file)) = old.as_ref().zip(in_place.as_ref()) {
                drop(std::os::unix::fs::fchown(fresh.as_file(), Some(old.uid()), Some(old.gid())));
                copy_attributes(file, fresh.as_file());
            }
            if let Some(mode) = old.as_ref().map(MetadataExt::mode).or(mode) {
                fresh.as_file().set_permissions(permissions(mode))?;
            }
            std::io::copy(&mut content, &mut fresh)?;
            // A rename would cut the file off from its other names.
            if let Some(file) = in_place.filter(|_| old.as_ref().is_some_and(|old| old.nlink() > 1)) {
                let spare = format!("{:.40}.ork-whole-{}", name.to_string_lossy(), crate::store::new_id());
                fresh.as_file().sync_data()?;
                crate::disk::put_in_place(fresh, &self.root, spare.as_ref())?;
                // Some file systems cannot sync a folder.
                drop(folder.open(".").and_then(|folder| folder.sync_all()));
                return overwrite(file, &folder, &spare);
            }
            // The rename may reach the disk before the content does. A network's disk may also be found full only now.
            if old.is_some_and(|old| old.len() > 0) {
                fresh.as_file().sync_data()?;
            }
            anyhow::Ok(crate::disk::put_in_place(fresh, &self.root, name)?)
        };
        write().with_context(|| format!("cannot write {}", self.asked))
    }

    /// A failure leaves the file as it was.
    pub fn append(&self, bytes: &[u8]) -> Result<()> {
        let write = || {
            self.folder()?;
            let is_new = !self.exists();
            let mut file = self.open_with(OpenOptions::new().append(true).create(true))?;
            let before = file.metadata()?;
            ensure!(before.is_file(), "it is not a regular file");
            let written = file.write_all(bytes);
            Ok(written.inspect_err(|_| {
                if is_new { drop(self.remove()) } else { drop(file.set_len(before.len())) }
            })?)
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

    /// False, with nothing done, if `to` is on another file system.
    pub fn rename(&self, to: &Self) -> Result<bool> {
        let (from_folder, from_name) = self.folder()?;
        let (to_folder, to_name) = to.folder()?;
        match from_folder.rename(from_name, &to_folder, to_name) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => Ok(false),
            moved => {
                moved.map(|()| true).with_context(|| format!("cannot move {} to {}", self.asked, to.asked))
            }
        }
    }

    /// A file, a link, or a folder without its entries.
    pub fn copy_from(&self, source: &Self) -> Result<()> {
        let found =
            source.real.symlink_metadata().with_context(|| format!("cannot read {}", source.asked))?;
        if found.is_dir() {
            self.create_folder()?;
            let (root, inside) = self.beneath()?;
            // Its entries have yet to be written.
            Ok(root.set_permissions(inside, permissions(found.mode() | 0o700))?)
        } else if found.is_symlink() {
            let (folder, name) = self.folder()?;
            let target = source.real.read_link()?;
            drop(folder.remove_file(name));
            folder.symlink_contents(target, name).with_context(|| format!("cannot write {}", self.asked))
        } else {
            self.replace(source.open()?, Some(found.mode()))
        }
    }

    /// Waits until the disk has this file or folder. A link is kept by its folder.
    pub fn sync(&self) -> Result<()> {
        if !self.real.is_symlink() {
            self.open_with(OpenOptions::new().read(true))?.sync_all()?;
        }
        Ok(())
    }
}

/// Gives `file` the content of `spare`, which is removed unless `file` is left with a mixture.
fn overwrite(mut file: File, folder: &Dir, spare: &str) -> Result<()> {
    let mut whole = folder.open(spare)?.into_std();
    let (before, after) = (file.metadata()?.len(), whole.metadata()?.len());
    let mut copy = |from, count| {
        whole.seek(SeekFrom::Start(from))?;
        file.seek(SeekFrom::Start(from))?;
        std::io::copy(&mut (&whole).take(count), &mut file).and_then(|_| file.sync_data())
    };
    // What it grows by goes first: that is where a disk runs out, and it can be cut off again.
    if let Some(Err(error)) = (after > before).then(|| copy(before, after - before)) {
        drop(file.set_len(before).and_then(|()| folder.remove_file(spare)));
        return Err(error.into());
    }
    copy(0, before)
        .and_then(|()| file.set_len(after))
        .and_then(|()| file.sync_data())
        .with_context(|| format!("it is half written, and its whole new content is beside it, in {spare}"))?;
    Ok(folder.remove_file(spare)?)
}

fn permissions(mode: u32) -> cap_std::fs::Permissions {
    cap_std::fs::Permissions::from_std(std::fs::Permissions::from_mode(mode))
}

/// Access lists, labels and tags, as far as they can be set.
fn copy_attributes(from: &File, to: &cap_std::fs::File) {
    use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};
    let mut names = [0u8; 4096];
    let length = flistxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let mut value = vec![0u8; 1 << 16];
        let _ = fgetxattr(from, name, &mut value[..])
            .and_then(|length| fsetxattr(to, name, &value[..length], XattrFlags::empty()));
    }
}
