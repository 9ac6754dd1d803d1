//! Tells of protected files that changed under an ork that was killed, and offers to keep the change.

use std::io::{Write, stderr};

use anyhow::{Context, Result};

use super::ask;
use crate::console::style::{safe, visible};
use crate::shell::{Orphan, settle_orphans};

pub async fn settle() -> Result<()> {
    let Ok(home) = crate::settings::home() else { return Ok(()) };
    let warn = |text: &str| drop(writeln!(stderr(), "Warning: {}", safe(text)));
    // Oldest first, as they were made.
    for orphan in settle_orphans(&home)?.into_iter().rev() {
        let Orphan::Undone(undone) = orphan else {
            warn(
                "an ork was killed during a shell command, and had not saved how the protected files were; check .orkeon and .git for changes",
            );
            continue;
        };
        let (names, diff, outcome) =
            (&undone.taken.names, visible(&undone.taken.diff), &undone.taken.outcome);
        warn(&format!(
            "an ork was killed during a shell command. {names} has changed since that began, and was put back; {outcome}"
        ));
        let question = format!("{diff}This can run code or widen rights. Keep the change after all? [y/N]");
        if ask(&question).await.is_some_and(|answer| ["y", "yes"].contains(&answer.to_lowercase().as_str())) {
            undone.redo().with_context(|| format!("cannot write {names}"))?;
        }
    }
    Ok(())
}
