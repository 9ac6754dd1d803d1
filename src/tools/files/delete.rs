use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::create_directory::Done;
use super::{change, walk};
use crate::console::Detail;
use crate::gate::{Access, Effect};
use crate::journal::Mark;
use crate::tools::{Call, Main, Tool};

/// Deletes a file, a link or a folder.
#[derive(Deserialize, JsonSchema)]
pub struct DeleteFile {
    path: String,
    /// Needed for a folder that is not empty.
    #[serde(default)]
    recursive: bool,
}

impl Tool for DeleteFile {
    const NAME: &'static str = "delete_file";
    const ACCESS: Access = Access::Edit;
    const MAIN: Main = Main::Path("path");
    type Output = Done;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        let top = call.locate_entry(&self.path)?;
        ensure!(
            !call.services.mounts.all().iter().any(|mount| mount.real == top.real),
            "{} is a mount, which cannot be deleted",
            top.asked
        );
        Ok(if self.recursive { walk::tree(call, &top)? } else { vec![top] }
            .into_iter()
            .map(Effect::Delete)
            .collect())
    }

    fn preview(&self, call: &Call) -> Result<Option<Detail>> {
        walk::must_exist(call.file(0)?)?;
        let inside = if call.effects.len() > 1 {
            format!(" and the {} entries in it", call.effects.len() - 1)
        } else {
            String::new()
        };
        Ok(Some(Detail::Text(format!("delete {}{inside}", call.file(0)?.shown))))
    }

    async fn run(self, call: &Call) -> Result<Done> {
        walk::must_exist(call.file(0)?)?;
        let top = call.file(0)?;
        let done = Done { success: true, path: top.shown.clone() };
        call.intend::<Self>(&done, || vec![(top, Mark::Present, Mark::Absent)]).await?;
        for index in (0..call.effects.len()).rev() {
            change::announce_entry(call, call.file(index)?, None).await?;
            call.file(index)?.remove()?;
        }
        Ok(done)
    }
}
