//! `move_file` and `copy_file`. Each file is a pair of effects: where it is, and where it goes.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::create_directory::Done;
use super::{change, walk};
use crate::gate::{Access, Effect};
use crate::journal::Mark;
use crate::mounts::Located;
use crate::tools::{Call, Main, Tool};

/// Moves or renames a file or a folder.
#[derive(Deserialize, JsonSchema)]
pub struct MoveFile {
    #[serde(flatten)]
    transfer: Transfer,
}

/// Copies a file or a folder.
#[derive(Deserialize, JsonSchema)]
pub struct CopyFile {
    #[serde(flatten)]
    transfer: Transfer,
}

#[derive(Deserialize, JsonSchema)]
struct Transfer {
    path: String,
    /// The whole new path.
    destination: String,
    #[serde(default)]
    overwrite: bool,
}

impl Transfer {
    fn effects(&self, call: &Call, top: Located, leave: fn(Located) -> Effect) -> Result<Vec<Effect>> {
        let to = call.locate_entry(&self.destination)?;
        let mut effects = Vec::new();
        for source in walk::tree(call, &top)? {
            let target = call.locate_entry(&format!(
                "{}/{}",
                to.asked,
                source.real.strip_prefix(&top.real)?.display()
            ))?;
            effects.extend([leave(source), Effect::Write(target)]);
        }
        Ok(effects)
    }

    fn pairs<'a>(&self, call: &'a Call) -> Result<Vec<(&'a Located, &'a Located)>> {
        let from = call.file(0)?;
        let to = call.file(1)?;
        walk::must_exist(from)?;
        ensure!(!to.real.starts_with(&from.real), "{} cannot go to itself, or inside itself", from.asked);
        ensure!(!to.real.is_dir(), "{} is a folder already; give the whole new path", to.asked);
        ensure!(self.overwrite || !to.exists(), "{} exists; set overwrite to replace it", to.asked);
        (0..call.effects.len())
            .step_by(2)
            .map(|index| Ok((call.file(index)?, call.file(index + 1)?)))
            .collect()
    }
}

impl Tool for MoveFile {
    const NAME: &'static str = "move_file";
    const ACCESS: Access = Access::Edit;
    const MAIN: Main = Main::Path("path");
    type Output = Done;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        self.transfer.effects(call, call.locate_entry(&self.transfer.path)?, Effect::Delete)
    }

    async fn run(self, call: &Call) -> Result<Done> {
        let pairs = self.transfer.pairs(call)?;
        let done = Done { success: true, path: pairs[0].1.shown.clone() };
        call.intend::<Self>(&done, || vec![(pairs[0].0, Mark::Present, Mark::Absent)]).await?;
        for (from, to) in &pairs {
            change::announce_entry(call, to, Some(from)).await?;
            change::announce_entry(call, from, None).await?;
        }
        if !pairs[0].0.rename(pairs[0].1)? {
            copy(call, &pairs).await?;
            pairs.iter().try_for_each(|(_, to)| to.sync())?;
            pairs.iter().rev().try_for_each(|(from, _)| from.remove())?;
        }
        Ok(done)
    }
}

impl Tool for CopyFile {
    const NAME: &'static str = "copy_file";
    const ACCESS: Access = Access::Edit;
    const MAIN: Main = Main::Path("path");
    type Output = Done;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        self.transfer.effects(call, call.locate(&self.transfer.path)?, Effect::Read)
    }

    async fn run(self, call: &Call) -> Result<Done> {
        let pairs = self.transfer.pairs(call)?;
        for (from, _) in &pairs {
            ensure!(
                from.real.symlink_metadata().is_ok_and(|found| found.is_file() || found.is_dir()),
                "{} is neither a file nor a folder; use the shell",
                from.shown
            );
        }
        let done = Done { success: true, path: pairs[0].1.shown.clone() };
        let marks = || pairs.iter().map(|(from, to)| (*to, Mark::of(to), Mark::of(from))).collect();
        call.intend::<Self>(&done, marks).await?;
        for (from, to) in &pairs {
            change::announce_entry(call, to, Some(from)).await?;
        }
        copy(call, &pairs).await?;
        Ok(done)
    }
}

/// Each folder comes before its entries. A copy that fails leaves no part of itself.
async fn copy(call: &Call, pairs: &[(&Located, &Located)]) -> Result<()> {
    for (done, (from, to)) in pairs.iter().enumerate() {
        let (from, to) = ((*from).clone(), (*to).clone());
        let copied = call.work(super::size_of(&from), move |_| to.copy_from(&from)).await;
        copied.inspect_err(|_| pairs[..done].iter().rev().for_each(|(_, to)| drop(to.remove())))?;
    }
    Ok(())
}
