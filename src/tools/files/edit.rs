//! `edit_file`, and `multi_edit`, which is several of them at once.

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::read::FileInfo;
use super::{change, replacement};
use crate::console::Detail;
use crate::gate::{Access, Effect};
use crate::journal::Mark;
use crate::mounts::Located;
use crate::tools::{Call, Main, Tool};
use crate::words::count;

/// Replaces old_string, which must occur once in the file, with new_string.
#[derive(Deserialize, JsonSchema)]
pub struct EditFile {
    path: String,
    #[serde(flatten)]
    change: Replacement,
    #[serde(default)]
    create_backup: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Replacement {
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
}

/// Makes several edits in order, in one file or many. Either all are made, or none.
#[derive(Deserialize, JsonSchema)]
pub struct MultiEdit {
    /// For the edits that name no file.
    path: Option<String>,
    edits: Vec<Edit>,
}

#[derive(Deserialize, JsonSchema)]
struct Edit {
    path: Option<String>,
    #[serde(flatten)]
    change: Replacement,
}

#[derive(Serialize, JsonSchema)]
pub struct Edited {
    success: bool,
    path: String,
    replacements: usize,
    file_info: FileInfo,
    backup_path: Option<String>,
    errors: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct AllEdited {
    success: bool,
    paths: Vec<String>,
    replacements: usize,
}

struct Planned<'a> {
    file: &'a Located,
    before: Vec<u8>,
    after: Option<Vec<u8>>,
    replacements: usize,
}

impl Planned<'_> {
    fn after(&self) -> &[u8] {
        self.after.as_ref().unwrap_or(&self.before)
    }
}

/// Change N is to the file of the call's effect N.
fn plan<'a, 'c>(call: &'a Call, changes: impl Iterator<Item = &'c Replacement>) -> Result<Vec<Planned<'a>>> {
    let mut files = IndexMap::new();
    for (index, Replacement { old_string, new_string, replace_all }) in changes.enumerate() {
        let file = call.file(index)?;
        if !files.contains_key(&file.real) {
            let before =
                change::current(call, file)?.with_context(|| format!("File not found: {}", file.asked))?;
            files.insert(&file.real, Planned { file, before, after: None, replacements: 0 });
        }
        let planned = &mut files[&file.real];
        let place =
            || if index == 0 { file.asked.clone() } else { format!("{}, edit {}", file.asked, index + 1) };
        let (after, replacements) =
            replacement::replace(planned.after(), old_string, new_string, *replace_all)
                .with_context(place)?;
        (planned.after, planned.replacements) = (Some(after), planned.replacements + replacements);
    }
    Ok(files.into_values().collect())
}

fn shown(plan: Vec<Planned>) -> Option<Detail> {
    Some(Detail::Diff(
        plan.iter()
            .map(|planned| crate::words::diff(&planned.file.shown, &planned.before, planned.after()))
            .collect(),
    ))
}

fn marks<'a>(plan: &[Planned<'a>]) -> Vec<(&'a Located, Mark, Mark)> {
    plan.iter()
        .map(|planned| (planned.file, Mark::bytes(0, &planned.before), Mark::bytes(0, planned.after())))
        .collect()
}

async fn apply(call: &Call, plan: &[Planned<'_>]) -> Result<()> {
    for (index, planned) in plan.iter().enumerate() {
        if let Err(error) = change::write(call, planned.file, Some(&planned.before), planned.after()).await {
            for done in &plan[..index] {
                change::write(call, done.file, Some(done.after()), &done.before)
                    .await
                    .with_context(|| format!("{error:#}; and in taking back the other edits"))?;
            }
            return Err(error);
        }
    }
    Ok(())
}

impl Tool for EditFile {
    const NAME: &'static str = "edit_file";
    const ACCESS: Access = Access::Edit;
    const MAIN: Main = Main::Path("path");
    type Output = Edited;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        let file = call.locate(&self.path)?;
        let backup = self.create_backup.then(|| change::backup_place(call, &file)).transpose()?;
        Ok([file].into_iter().chain(backup).map(Effect::Write).collect())
    }

    fn preview(&self, call: &Call) -> Result<Option<Detail>> {
        plan(call, [&self.change].into_iter()).map(shown)
    }

    async fn run(self, call: &Call) -> Result<Edited> {
        let (file, plan) = (call.file(0)?, plan(call, [&self.change].into_iter())?);
        let output = Edited {
            success: true,
            path: file.shown.clone(),
            replacements: plan[0].replacements,
            file_info: FileInfo::of(file)?.once_it_holds(plan[0].after()),
            backup_path: change::backup_path(call, file),
            errors: Vec::new(),
        };
        call.intend::<Self>(&output, || marks(&plan)).await?;
        change::back_up(call, Some(&plan[0].before)).await?;
        apply(call, &plan).await?;
        Ok(Edited { file_info: FileInfo::of(file)?, ..output })
    }

    fn for_model(output: &Edited) -> Option<String> {
        Some(format!("Made {} in {}.", count(output.replacements, "replacement"), output.path))
    }
}

impl Tool for MultiEdit {
    const NAME: &'static str = "multi_edit";
    const ACCESS: Access = Access::Edit;
    const MAIN: Main = Main::Path("path");
    type Output = AllEdited;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        let paths = self
            .edits
            .iter()
            .map(|edit| edit.path.as_ref().or(self.path.as_ref()))
            .chain(self.edits.is_empty().then_some(self.path.as_ref()));
        paths.map(|path| Ok(Effect::Write(call.locate(path.context("each edit needs a path")?)?))).collect()
    }

    fn preview(&self, call: &Call) -> Result<Option<Detail>> {
        plan(call, self.edits.iter().map(|edit| &edit.change)).map(shown)
    }

    async fn run(self, call: &Call) -> Result<AllEdited> {
        ensure!(!self.edits.is_empty(), "edits is empty");
        let plan = plan(call, self.edits.iter().map(|edit| &edit.change))?;
        let output = AllEdited {
            success: true,
            paths: plan.iter().map(|planned| planned.file.shown.clone()).collect(),
            replacements: plan.iter().map(|planned| planned.replacements).sum(),
        };
        call.intend::<Self>(&output, || marks(&plan)).await?;
        apply(call, &plan).await?;
        Ok(output)
    }
}
