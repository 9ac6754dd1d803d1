//! A baseline on the disk, for as long as its command runs. Its owner holds a lock on the file, so
//! one that is not locked was left by an ork that died.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::baseline::{Baseline, Note};
use crate::disk;

const EXTENSION: &str = "watch";

pub struct Record {
    path: PathBuf,
    file: File,
    /// After a write that failed, nothing more could be read.
    is_cut: bool,
}

impl Record {
    pub fn create(folder: &Path, baseline: &Baseline) -> Result<Self> {
        let began = jiff::Timestamp::now().as_nanosecond();
        let path = folder.join(format!("{began:020}-{}.{EXTENSION}", crate::store::new_id()));
        let file = {
            // Until it is locked, it looks like an orphan.
            let _alone = disk::lock_folder_of(&path)?;
            let file = File::options().create_new(true).write(true).mode(0o600).open(&path)?;
            file.lock()?;
            file
        };
        let mut record = Self { path, file, is_cut: false };
        record.add(baseline);
        Ok(record)
    }

    pub fn add(&mut self, part: &impl serde::Serialize) {
        self.is_cut =
            self.is_cut || !postcard::to_vec(part).is_ok_and(|bytes| self.file.write_all(&bytes).is_ok());
    }

    /// `None` if the disk had no room for it.
    pub fn read(&mut self) -> Result<Option<Baseline>> {
        let mut bytes = Vec::new();
        self.file.read_to_end(&mut bytes)?;
        let Ok((mut baseline, mut rest)) = postcard::take_from_bytes::<Baseline>(&bytes) else {
            return Ok(None);
        };
        while let Ok((note, after)) = postcard::take_from_bytes::<Note>(rest) {
            baseline.learn(note);
            rest = after;
        }
        Ok(Some(baseline))
    }

    /// Notes that its ork is still there.
    pub fn touch(&self) {
        drop(self.file.set_modified(SystemTime::now()));
    }

    pub fn last_touched(&self) -> Result<SystemTime> {
        Ok(changed_at(&self.file.metadata()?))
    }

    pub fn remove(&self) {
        drop(fs::remove_file(&self.path));
    }
}

/// Unlike the time of modification, no program can set this one.
pub fn changed_at(file: &fs::Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32)
}

/// Visits the newest first, so that the oldest baseline has the last word. Other orks wait meanwhile.
pub fn each_orphan(folder: &Path, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
    let mut paths: Vec<_> =
        folder.read_dir().into_iter().flatten().flatten().map(|found| found.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
    paths.sort();
    let _alone = paths.first().map(|path| disk::lock_folder_of(path)).transpose()?;
    for path in paths.into_iter().rev() {
        let file = match File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&path) {
            Err(error) if disk::is_shortage(&error) => return Err(error.into()),
            Err(_) => continue,
            Ok(file) => file,
        };
        // Its owner removes it, and then lets go.
        if file.try_lock().is_ok() && file.metadata().is_ok_and(|found| found.is_file() && found.nlink() > 0)
        {
            visit(Record { path, file, is_cut: false })?;
        }
    }
    Ok(())
}
