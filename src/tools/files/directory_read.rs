use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::walk;
use crate::gate::Effect;
use crate::tools::{Call, Main, Tool};

/// Lists a folder.
#[derive(Deserialize, JsonSchema)]
pub struct DirectoryRead {
    #[serde(default = "super::here")]
    path: String,
    /// Only files with such a name, as in `*.md`.
    pattern: Option<String>,
    #[serde(default)]
    recursive: bool,
    max_results: Option<usize>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Output {
    path: String,
    files: Vec<Entry>,
    directories: Vec<Entry>,
    total_files: usize,
    total_directories: usize,
    truncated: bool,
    total_entries_before_truncation: usize,
    warning: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Entry {
    name: String,
    path: String,
    r#type: &'static str,
    size: u64,
}

impl Tool for DirectoryRead {
    const NAME: &'static str = "directory_read";
    const MAIN: Main = Main::Path("path");
    const CUT: usize = 12_000;
    type Output = Output;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Read(call.locate(&self.path)?)])
    }

    async fn run(self, call: &Call) -> Result<Output> {
        call.work(if self.recursive { u64::MAX } else { 0 }, move |call| self.list(call)).await
    }

    fn for_model(output: &Output) -> Option<String> {
        let relative = |entry: &Entry| entry.path[output.path.len() + 1..].to_owned();
        let lines: Vec<_> = output
            .directories
            .iter()
            .map(|folder| relative(folder) + "/")
            .chain(output.files.iter().map(relative))
            .chain(output.warning.clone())
            .collect();
        Some(if lines.is_empty() { "Nothing is there.".into() } else { lines.join("\n") })
    }
}

impl DirectoryRead {
    fn list(self, call: &Call) -> Result<Output> {
        let root = call.file(0)?;
        let max = self.max_results.unwrap_or(500);
        walk::must_exist(root)?;
        ensure!(root.real.is_dir(), "{} is not a directory; read it with file_read", root.asked);
        let matcher =
            self.pattern.as_deref().filter(|pattern| !pattern.is_empty()).map(walk::matcher).transpose()?;
        let readable = walk::readable(call, root);
        let entries = walkdir::WalkDir::new(&root.real)
            .min_depth(1)
            .max_depth(if self.recursive { usize::MAX } else { 1 })
            .sort_by_file_name();
        let entries = entries
            .into_iter()
            .filter_entry(|entry| readable(entry.path()) && !(self.recursive && entry.file_name() == ".git"));
        let mut output = Output { path: root.shown.clone(), ..Output::default() };
        for entry in entries.take_while(|_| !call.caller.has_ended()) {
            let entry = match entry.map_err(|error| (error.depth(), error.into_io_error())) {
                Ok(entry) => entry,
                Err((depth, Some(error))) if depth == 0 || crate::disk::is_shortage(&error) => {
                    anyhow::bail!("cannot list {}: {error}", root.asked)
                }
                Err(_) => continue,
            };
            let is_folder = entry.file_type().is_dir();
            let fits = |matcher: &globset::GlobMatcher| {
                matcher.is_match(entry.file_name())
                    || entry.path().strip_prefix(&root.real).is_ok_and(|path| matcher.is_match(path))
            };
            if !is_folder && !matcher.as_ref().is_none_or(fits) {
                continue;
            }
            output.total_entries_before_truncation += 1;
            if output.total_entries_before_truncation <= max {
                let (list, r#type) = if is_folder {
                    (&mut output.directories, "directory")
                } else {
                    (&mut output.files, "file")
                };
                let size = entry.metadata().ok().filter(|_| !is_folder).map_or(0, |found| found.len());
                list.push(Entry {
                    name: entry.file_name().to_string_lossy().into(),
                    path: walk::shown(root, entry.path()),
                    r#type,
                    size,
                });
            }
        }
        let total = output.total_entries_before_truncation;
        let warning = (total > max)
            .then(|| format!("[{max} of {total} entries. Give a pattern, or raise max_results.]"));
        Ok(Output {
            total_files: output.files.len(),
            total_directories: output.directories.len(),
            truncated: total > max,
            warning,
            ..output
        })
    }
}
