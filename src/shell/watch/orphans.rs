//! Makes the comparisons that a killed ork did not, before anything is loaded.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Pid, test_kill_process};

use super::baseline::{Changes, Side, TakenBack};
use super::{PULSE, record};
use crate::settings::WATCHES;

/// Far more than a keeper needs to end its command. A number that is still in use by then is another's.
const KEEPER_GONE: Duration = Duration::from_secs(3);

pub enum Orphan {
    Undone(Undone),
    /// These were written when the command had ended, and so by somebody else.
    Left(String),
    /// It left no baseline that can be read.
    Unknown,
}

pub struct Undone {
    pub taken: TakenBack,
    changes: Changes,
}

impl Undone {
    pub fn redo(&self) -> std::io::Result<()> {
        self.changes.put(Side::After)
    }
}

/// Of every project: git runs a hook, and one project may be mounted in another.
pub fn settle_orphans(home: &Path) -> Result<Vec<Orphan>> {
    let mut found = Vec::new();
    // A newer baseline may hold what an older command had planted. To put that back makes it no work of the user's.
    let mut put_back = HashSet::new();
    let settled = record::each_orphan(&home.join(WATCHES), |mut record| {
        match record.read()? {
            Some(baseline) if Path::new(&baseline.project).is_dir() => {
                baseline
                    .keeper
                    .and_then(|id| Pid::from_raw(id.try_into().ok()?))
                    .into_iter()
                    .for_each(outlast);
                let mut changes = baseline.changes()?;
                let ended = record.last_touched()? + PULSE + KEEPER_GONE;
                let later = changes.split_off(|path| {
                    !put_back.contains(path)
                        && Path::new(path)
                            .symlink_metadata()
                            .is_ok_and(|file| record::changed_at(&file) > ended)
                });
                put_back.extend(changes.paths().cloned());
                if !later.is_empty() {
                    found.push(Orphan::Left(later.names(str::to_owned)));
                }
                if !changes.is_empty() {
                    let taken = changes.take_back(baseline.held.as_ref(), str::to_owned);
                    found.push(Orphan::Undone(Undone { taken, changes }));
                }
            }
            Some(_) => {}
            None => found.push(Orphan::Unknown),
        }
        record.remove();
        Ok(())
    });
    settled.context("cannot tell if the shell command of an ork that was killed changed protected files")?;
    Ok(found)
}

/// A command can still write while it is being stopped.
fn outlast(keeper: Pid) {
    let started = Instant::now();
    // Where nothing collects it, as in many containers, it stays as a zombie.
    let is_zombie = || {
        std::fs::read_to_string(format!("/proc/{}/stat", keeper.as_raw_nonzero()))
            .is_ok_and(|stat| stat.contains(") Z "))
    };
    while test_kill_process(keeper).is_ok() && !is_zombie() && started.elapsed() < KEEPER_GONE {
        std::thread::sleep(Duration::from_millis(10));
    }
}
