//! `edit_file`, and `multi_edit`, which is several of them at once.

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::change::{self, Planned};
use super::read::FileInfo;
use super::replacement;
use crate::console::Detail;
use crate::gate::{Access, Effect};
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

/// Change N is to the file of the call's effect N. It also gives the number of replacements.
fn plan<'c>(call: &Call, changes: impl Iterator<Item = &'c Replacement>) -> Result<(Vec<Planned>, usize)> {
    let mut files = IndexMap::new();
    let mut total = 0;
    for (index, Replacement { old_string, new_string, replace_all }) in changes.enumerate() {
        let file = call.file(index)?;
        let is_first = !files.contains_key(&file.real);
        if is_first {
            let before =
                change::current(call, file)?.with_context(|| format!("File not found: {}", file.asked))?;
            files.insert(&file.real, Planned { file: file.clone(), before, after: Vec::new() });
        }
        let planned = &mut files[&file.real];
        let place =
            || if index == 0 { file.asked.clone() } else { format!("{}, edit {}", file.asked, index + 1) };
        let so_far = if is_first { &planned.before } else { &planned.after };
        let (after, replacements) =
            replacement::replace(so_far, old_string, new_string, *replace_all).with_context(place)?;
        planned.after = after;
        total += replacements;
    }
    Ok((files.into_values().collect(), total))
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
        plan(call, [&self.change].into_iter()).map(|(plan, _)| Some(change::shown(&plan)))
    }

    async fn run(self, call: &Call) -> Result<Edited> {
        let file = call.file(0)?;
        let (plan, replacements) = plan(call, [&self.change].into_iter())?;
        let output = Edited {
            success: true,
            path: file.shown.clone(),
            replacements,
            file_info: FileInfo::of(file)?.once_it_holds(&plan[0].after),
            backup_path: change::backup_path(call, file),
            errors: Vec::new(),
        };
        call.intend::<Self>(&output, || change::marks(&plan)).await?;
        change::back_up(call, Some(&plan[0].before)).await?;
        change::apply(call, &plan).await?;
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
        plan(call, self.edits.iter().map(|edit| &edit.change)).map(|(plan, _)| Some(change::shown(&plan)))
    }

    async fn run(self, call: &Call) -> Result<AllEdited> {
        ensure!(!self.edits.is_empty(), "edits is empty");
        let (plan, replacements) = plan(call, self.edits.iter().map(|edit| &edit.change))?;
        let output = AllEdited {
            success: true,
            paths: plan.iter().map(|planned| planned.file.shown.clone()).collect(),
            replacements,
        };
        call.intend::<Self>(&output, || change::marks(&plan)).await?;
        change::apply(call, &plan).await?;
        Ok(output)
    }
}
