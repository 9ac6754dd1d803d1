//! Tells of protected files that changed under an ork that was killed, and offers to keep the change.

use std::io::{Write, stderr};

use anyhow::{Context, Result};

use super::ask;
use crate::console::style::{safe, visible};
use crate::shell::{Orphan, Undone, settle_orphans};

pub async fn settle() -> Result<()> {
    let Ok(home) = crate::settings::home() else { return Ok(()) };
    // Oldest first, as they were made.
    for orphan in settle_orphans(&home)?.into_iter().rev() {
        match orphan {
            Orphan::Undone(undone) => offer(&undone).await?,
            Orphan::Left(names) => {
                warn(&format!("{names} was written after that had ended, and stays as it is"))
            }
            Orphan::Unknown => {
                warn("It had not saved how the protected files were; check .orkeon and .git for changes")
            }
        }
    }
    Ok(())
}

fn warn(text: &str) {
    drop(writeln!(stderr(), "Warning: an ork was killed during a shell command. {}", safe(text)));
}

async fn offer(undone: &Undone) -> Result<()> {
    let (names, diff, outcome) = (&undone.taken.names, visible(&undone.taken.diff), &undone.taken.outcome);
    warn(&format!("{names} has changed since that began, and was put back; {outcome}"));
    let question = format!("{diff}This can run code or widen rights. Keep the change after all? [y/N]");
    if ask(&question).await.is_some_and(|answer| ["y", "yes"].contains(&answer.to_lowercase().as_str())) {
        undone.redo().with_context(|| format!("cannot write {names}"))?;
    }
    Ok(())
}
