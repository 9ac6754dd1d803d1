use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::change;
use crate::console::Detail;
use crate::gate::{Access, Effect};
use crate::journal::Mark;
use crate::tools::{Call, Main, Tool};

/// Creates or replaces a whole file, and its folders.
#[derive(Deserialize, JsonSchema)]
pub struct FileWrite {
    path: String,
    content: String,
    #[serde(default)]
    append: bool,
    #[serde(default)]
    create_backup: bool,
    encoding: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    success: bool,
    path: String,
    bytes_written: usize,
    backup_path: Option<String>,
    errors: Vec<String>,
}

impl FileWrite {
    fn bytes(&self) -> Result<Vec<u8>> {
        let encoding = super::encoding(self.encoding.as_deref())?;
        let (bytes, used, lossy) = encoding.encode(&self.content);
        ensure!(used == encoding && !lossy, "the content cannot be written as {}", encoding.name());
        Ok(bytes.into_owned())
    }

    fn after(&self, before: Option<&[u8]>) -> Result<Vec<u8>> {
        Ok([before.filter(|_| self.append).unwrap_or_default(), &self.bytes()?].concat())
    }
}

impl Tool for FileWrite {
    const NAME: &'static str = "file_write";
    const ACCESS: Access = Access::Edit;
    const MAIN: Main = Main::Path("path");
    type Output = Output;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        let file = call.locate(&self.path)?;
        let backup = self.create_backup.then(|| change::backup_place(call, &file)).transpose()?;
        Ok([file].into_iter().chain(backup).map(Effect::Write).collect())
    }

    fn preview(&self, call: &Call) -> Result<Option<Detail>> {
        let file = call.file(0)?;
        let before = change::current(call, call.file(0)?)?;
        Ok(Some(Detail::Diff(crate::words::diff(
            &file.shown,
            before.as_deref().unwrap_or_default(),
            &self.after(before.as_deref())?,
        ))))
    }

    async fn run(self, call: &Call) -> Result<Output> {
        let file = call.file(0)?;
        let bytes = self.bytes()?;
        let backup_path = change::backup_path(call, file);
        let path = file.shown.clone();
        let output =
            Output { success: true, path, bytes_written: bytes.len(), backup_path, errors: Vec::new() };
        let marks = || match super::size_of(file) {
            end if self.append => vec![(file, Mark::EndsAt(end), Mark::bytes(end, &bytes))],
            _ => vec![(file, Mark::of(file), Mark::bytes(0, &bytes))],
        };
        call.intend::<Self>(&output, marks).await?;
        // A script's log grows without being read each time.
        if change::is_undoable(call)
            || self.create_backup
            || call.services.gate.paths.is_protected(&file.real)
        {
            let before = change::current(call, file)?;
            change::back_up(call, before.as_deref()).await?;
            change::write(call, file, before.as_deref(), &self.after(before.as_deref())?).await?;
        } else if self.append {
            file.append(&bytes)?;
        } else {
            file.replace(std::io::Cursor::new(&bytes), None)?;
        }
        Ok(output)
    }

    fn for_model(output: &Output) -> Option<String> {
        Some(format!("Wrote {} bytes to {}.", output.bytes_written, output.path))
    }
}
