//! What every change to a file shares: the check that it is not stale, the checkpoint and the diff.

use std::collections::HashMap;
use std::io::Cursor;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use crate::console::Detail;
use crate::gate::Held;
use crate::journal::Mark;
use crate::mounts::Located;
use crate::session::Original;
use crate::tools::Call;
use crate::words;

/// Larger files are changed without a checkpoint or a diff on screen.
const MAX_KEPT_BYTES: usize = 64 << 20;

type Stamp = (i64, i64, u64);

/// How each file was when the model last saw it.
#[derive(Default)]
pub struct Seen(Mutex<HashMap<PathBuf, Stamp>>);

fn stamp(file: &Located) -> Option<Stamp> {
    file.real.metadata().ok().map(|found| (found.mtime(), found.mtime_nsec(), found.len()))
}

impl Seen {
    pub fn note(&self, file: &Located) {
        self.0.lock().extend(stamp(file).map(|stamp| (file.real.clone(), stamp)));
    }

    fn is_stale(&self, file: &Located) -> bool {
        self.0.lock().get(&file.real).zip(stamp(file)).is_some_and(|(seen, now)| *seen != now)
    }
}

/// The bytes that a change starts from; `None` for a new file.
pub fn current(call: &Call, file: &Located) -> Result<Option<Vec<u8>>> {
    ensure!(
        !(call.by_model() && call.toolbox.seen.is_stale(file)),
        "{} has changed since you read it; read it again first",
        file.asked
    );
    file.exists().then(|| file.read()).transpose()
}

/// Only a model's changes can be undone: a script's are the user's own.
pub fn is_undoable(call: &Call) -> bool {
    call.by_model() || call.caller.nearest::<Held>().is_some()
}

/// Call before the change is made. `None` is a file that does not exist.
pub async fn announce(
    call: &Call,
    file: &Located,
    before: Option<&[u8]>,
    after: Option<&[u8]>,
) -> Result<()> {
    let services = call.services;
    if services.gate.paths.is_protected(&file.real) {
        services.shell.watches.agree(&file.real, after.map(words::digest));
    }
    if is_undoable(call) && before.is_none_or(|before| before.len() <= MAX_KEPT_BYTES) {
        let mode = file.real.metadata().map_or(0o644, |found| found.mode());
        services
            .session
            .record(
                &file.shown,
                before.map(|bytes| Original { bytes: bytes.into(), mode }),
                after.map(words::digest),
            )
            .await?;
    }
    Ok(())
}

/// As [`announce`], for a file that becomes a copy of `source`, or goes.
pub async fn announce_entry(call: &Call, file: &Located, source: Option<&Located>) -> Result<()> {
    let is_plain = |file: &Located| {
        file.real
            .symlink_metadata()
            .is_ok_and(|found| found.is_file() && found.len() <= MAX_KEPT_BYTES as u64)
    };
    let matters = is_undoable(call) || call.services.gate.paths.is_protected(&file.real);
    if !matters || (file.exists() && !is_plain(file)) || source.is_some_and(|source| !is_plain(source)) {
        return Ok(());
    }
    let before = file.exists().then(|| file.read()).transpose()?;
    let after = source.map(Located::read).transpose()?;
    announce(call, file, before.as_deref(), after.as_deref()).await
}

pub async fn write(call: &Call, file: &Located, before: Option<&[u8]>, after: &[u8]) -> Result<()> {
    let unchanged = stamp(file);
    announce(call, file, before, Some(after)).await?;
    ensure!(stamp(file) == unchanged, "{} changed while it was being edited; read it again", file.asked);
    file.replace(Cursor::new(after), None)?;
    if call.by_model() {
        call.toolbox.seen.note(file);
        if after.len() < 1 << 20 {
            call.extras.lock().diff += &call.guard().diff(&file.shown, before.unwrap_or_default(), after);
        }
    }
    Ok(())
}

/// One file of a change that is made whole or not at all.
pub struct Planned {
    pub file: Located,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

pub fn shown(plan: &[Planned]) -> Detail {
    let diff = |planned: &Planned| words::diff(&planned.file.shown, &planned.before, &planned.after);
    Detail::Diff(plan.iter().map(diff).collect())
}

/// For `Call::intend`.
pub fn marks(plan: &[Planned]) -> Vec<(&Located, Mark, Mark)> {
    plan.iter()
        .map(|planned| (&planned.file, Mark::bytes(0, &planned.before), Mark::bytes(0, &planned.after)))
        .collect()
}

pub async fn apply(call: &Call, plan: &[Planned]) -> Result<()> {
    for (index, planned) in plan.iter().enumerate() {
        if let Err(error) = write(call, &planned.file, Some(&planned.before), &planned.after).await {
            take_back(call, &plan[..index], &error).await?;
            return Err(error);
        }
    }
    Ok(())
}

pub async fn take_back(call: &Call, done: &[Planned], cause: &anyhow::Error) -> Result<()> {
    for planned in done {
        write(call, &planned.file, Some(&planned.after), &planned.before)
            .await
            .with_context(|| format!("{cause:#}; and in taking back the other edits"))?;
    }
    Ok(())
}

/// The place for a copy of `file`. It never replaces an earlier copy.
pub fn backup_place(call: &Call, file: &Located) -> Result<Located> {
    let name = |number| {
        if number == 0 { format!("{}.bak", file.shown) } else { format!("{}.{number}.bak", file.shown) }
    };
    (0..)
        .map(|number| call.locate_entry(&name(number)))
        .find(|place| !place.as_ref().is_ok_and(Located::exists))
        .unwrap_or_else(|| call.locate(""))
}

/// Writes the copy that the call's second effect is, if it has one.
pub async fn back_up(call: &Call, before: Option<&[u8]>) -> Result<()> {
    let (Ok(place), Some(before)) = (call.file(1), before) else { return Ok(()) };
    announce(call, place, None, Some(before)).await?;
    place.copy_from(call.file(0)?)
}

/// Where [`back_up`] will put the copy of `file`.
pub fn backup_path(call: &Call, file: &Located) -> Option<String> {
    call.file(1).ok().filter(|_| file.exists()).map(|place| place.shown.clone())
}
