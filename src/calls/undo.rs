//! The `checkpoints` service. A file is put back only if it is still as the model left it.

use std::io::Cursor;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Call, answer, unknown};
use crate::gate::Effect;
use crate::mounts::{Located, WORKSPACE};
use crate::session::Checkpoint;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Restored {
    restored: Vec<String>,
    /// Changed by someone else since.
    kept: Vec<String>,
    shell_ran: bool,
}

pub async fn serve(call: &Call, name: &str) -> Result<Value> {
    let since = call.get::<Option<i64>>("since")?.unwrap_or(0);
    let path = call.get::<Option<String>>("path")?;
    let path = path.map(|path| call.host.mounts.resolve_entry(&path, WORKSPACE)).transpose()?;
    let mut checkpoints = call.host.session.checkpoints().await?;
    checkpoints.retain(|each| each.turn >= since && path.as_ref().is_none_or(|file| file.shown == each.path));
    match name {
        "list" => {
            let turn = |files: &[Checkpoint]| {
                let paths: Vec<_> =
                    files.iter().map(|each| &each.path).filter(|path| !path.is_empty()).collect();
                json!({ "at": files[0].turn, "shellRan": paths.len() < files.len(), "files": paths })
            };
            Ok(checkpoints.chunk_by(|a, b| a.turn == b.turn).map(turn).collect())
        }
        "diff" => {
            let oldest: indexmap::IndexMap<_, _> = checkpoints
                .iter()
                .filter(|each| !each.path.is_empty())
                .map(|each| (&each.path, &each.before))
                .collect();
            let mut diff = String::new();
            for (path, before) in oldest {
                let file = call.host.mounts.resolve_entry(path, WORKSPACE)?;
                call.authorise("file_read", json!({ "path": path }), Effect::Read(file.clone()), path, None)
                    .await?;
                diff += &crate::privacy::CREDENTIALS.diff(
                    path,
                    before.as_ref().map_or(&[], |old| &old.bytes),
                    &current(&file)?.unwrap_or_default(),
                );
            }
            answer(diff)
        }
        "restore" => answer(restore(call, checkpoints).await?),
        _ => unknown(name),
    }
}

fn current(file: &Located) -> Result<Option<Vec<u8>>> {
    file.exists().then(|| file.read()).transpose()
}

async fn restore(call: &Call, newest_first: Vec<Checkpoint>) -> Result<Restored> {
    let mut done = Restored::default();
    for checkpoint in newest_first {
        let (path, before) = (checkpoint.path.clone(), &checkpoint.before);
        if path.is_empty() {
            done.shell_ran = true;
        } else {
            let file = call.host.mounts.resolve_entry(&path, WORKSPACE)?;
            // A file that could not be read for want of descriptors is not one that somebody has changed.
            let now = match current(&file) {
                Err(error) if crate::disk::is_shortage(&*error) => return Err(error),
                now => now.ok(),
            };
            let old = before.as_ref().map(|old| old.bytes.as_slice());
            let is_as_left =
                now.as_ref().is_some_and(|now| checkpoint.left(now.as_deref())) && !done.kept.contains(&path);
            if is_as_left {
                let diff = || {
                    crate::privacy::CREDENTIALS.diff(
                        &path,
                        &now.clone().flatten().unwrap_or_default(),
                        old.unwrap_or_default(),
                    )
                };
                let effect = if old.is_some() { Effect::Write } else { Effect::Delete }(file.clone());
                call.authorise("file_write", json!({ "path": path }), effect, &path, Some(&diff)).await?;
                match before {
                    Some(old) => file.replace(Cursor::new(&old.bytes), Some(old.mode))?,
                    None if file.exists() => file.remove()?,
                    None => {}
                }
            }
            let is_back = is_as_left || now.as_ref().is_some_and(|now| now.as_deref() == old);
            let list = if is_back { &mut done.restored } else { &mut done.kept };
            if !list.contains(&path) {
                list.push(path.clone());
            }
            if !is_back && call.args["dropsKept"] != true {
                continue;
            }
        }
        call.host.session.forget_checkpoint(checkpoint.turn, path);
    }
    Ok(done)
}
