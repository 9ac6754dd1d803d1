//! What a resumed run must know of a tool call that had begun when it stopped.

use anyhow::{Result, bail};
use serde_json::json;

use super::{AnyTool, Call, Outcome, Tool};
use crate::gate::{Access, Effect};
use crate::journal::{self, Change, Mark, Start};
use crate::mounts::Located;
use crate::words::brief;

const NOT_REPEATED: &str = "the run stopped during this call, and it was not made again";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum OnResume {
    /// Its effects say what happens.
    AsItsEffects,
    /// Made again, a call that had begun goes on from where it stopped.
    GoesOn,
    /// It changes what only the host's memory holds, so a call that had ended is made again too.
    Refills,
}

impl AnyTool {
    pub(super) fn on_resume(&self) -> OnResume {
        if let Self::BuiltIn(tool) = self { tool.on_resume } else { OnResume::AsItsEffects }
    }
}

impl Call {
    /// Call once the gate has let it pass. Gives the outcome of a call that is not to be made.
    pub(super) async fn begin(&self) -> Result<Option<Outcome>> {
        let is_scripted = matches!(self.tool, AnyTool::Scripted(_));
        let goes_on = self.tool.on_resume() == OnResume::GoesOn;
        let is_unrepeatable = |effect: &Effect| match effect {
            Effect::Shell(_) | Effect::Net { changes: true, .. } => true,
            // A script's tool is run again, and its own calls are settled one by one.
            Effect::Own(access) => *access > Access::Read && !is_scripted && !goes_on,
            Effect::Remote(access) => *access > Access::Read,
            _ => false,
        };
        let what = || {
            let subject = Some(self.tool.subject(&self.input)).filter(|subject| !subject.is_empty());
            format!("{} {}", self.tool.name(), brief(&subject.unwrap_or_else(|| self.input.to_string()), 300))
        };
        let start = if self.effects.iter().any(is_unrepeatable) {
            // What ork stores for itself is lost together with the journal, if at all.
            let leaves_no_trace = self.effects.iter().all(|effect| match effect {
                Effect::Shell(shell) => super::shell_command::only_reads(shell),
                other => matches!(other, Effect::Own(_)),
            });
            journal::may_start(&self.caller, leaves_no_trace, what).await
        } else if self.effects.iter().any(|effect| matches!(effect, Effect::Write(_) | Effect::Delete(_))) {
            journal::hold_files(&self.caller, what).await
        } else {
            Start::Go
        };
        match (start, self.effects.first()) {
            (Start::Go, _) => Ok(None),
            (Start::Skip(Some(earlier)), _) => Ok(Some(serde_json::from_str(earlier.get())?)),
            // As for a command that timed out, the script may go on.
            (_, Some(Effect::Shell(_))) => {
                let value =
                    json!({ "exit_code": -1, "stdout": "", "stderr": NOT_REPEATED, "completed": false });
                Ok(Some(Outcome { value, ..Outcome::default() }))
            }
            _ => bail!(NOT_REPEATED),
        }
    }

    /// Call before the first change to a file. `marks` gives each file, with what it holds now and
    /// what it will; `output` is what the tool gives if all goes well.
    pub(super) async fn intend<'a, T: Tool>(
        &self,
        output: &T::Output,
        marks: impl FnOnce() -> Vec<(&'a Located, Mark, Mark)>,
    ) -> Result<()> {
        if journal::is_kept() {
            let change =
                |(file, before, after): (&Located, _, _)| Change { path: file.shown.clone(), before, after };
            let changes = marks().into_iter().map(change).collect();
            journal::intend(changes, &super::render::<T>(self, output)?).await;
        }
        Ok(())
    }
}
