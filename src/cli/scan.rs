//! `ork scan`: where the detectors find something in files. No value is ever printed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use serde::Serialize;

use super::flags::Flags;
use super::say;
use crate::privacy::{self, Detectors};
use crate::scripts::command::FAILED;
use crate::words::count;

const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Scan {
    /// Files and folders [default: the current folder]
    paths: Vec<PathBuf>,
    /// Looks for personal data too, as it does when Orkeon:Dlp:Enabled is set
    #[arg(long)]
    personal: bool,
    /// Includes what .gitignore leaves out
    #[arg(long)]
    no_ignore: bool,
    /// Prints one JSON object, with the time that the detectors took
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Report {
    files: usize,
    /// Binary files, and those that are too large.
    skipped: usize,
    bytes: usize,
    lines: usize,
    seconds: f64,
    kinds: BTreeMap<&'static str, usize>,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    path: String,
    line: usize,
    /// In bytes, as `length` is.
    column: usize,
    length: usize,
    kind: &'static str,
}

impl Scan {
    pub fn run(self, flags: &Flags) -> Result<u8> {
        let settings = flags.settings()?;
        let dlp = &settings.orkeon.dlp;
        let personal = (self.personal || dlp.enabled).then(|| Detectors::new(dlp)).transpose()?;
        let mut report = Report::default();
        for top in if self.paths.is_empty() { vec![".".into()] } else { self.paths } {
            ensure!(top.exists(), "there is no file or folder {}", top.display());
            let mut walk = ignore::WalkBuilder::new(top);
            walk.standard_filters(!self.no_ignore)
                .hidden(false)
                .require_git(false)
                .sort_by_file_name(Ord::cmp);
            for entry in walk.filter_entry(|entry| entry.file_name() != ".git").build() {
                let entry = entry?;
                if entry.file_type().is_some_and(|kind| kind.is_file()) {
                    report.add(entry.path(), personal.as_ref())?;
                }
            }
        }
        if self.json {
            say(&serde_json::to_string(&report)?);
        } else {
            for Finding { path, line, column, kind, .. } in &report.findings {
                say(&format!("{path}:{line}:{column}: {kind}"));
            }
            say(&format!("{} in {}", count(report.findings.len(), "finding"), count(report.files, "file")));
        }
        Ok(if report.findings.is_empty() { 0 } else { FAILED })
    }
}

impl Report {
    #[expect(clippy::disallowed_methods, reason = "the user names these files, and no tool reads them")]
    fn add(&mut self, path: &Path, personal: Option<&Detectors>) -> Result<()> {
        let read = || (path.metadata()?.len() <= MAX_FILE_BYTES).then(|| std::fs::read(path)).transpose();
        let bytes = read().with_context(|| format!("cannot read {}", path.display()))?;
        let decoded = bytes.as_deref().map(|bytes| encoding_rs::UTF_8.decode(bytes).0);
        let Some(text) = decoded.as_deref().filter(|text| !text.contains('\0')).map(str::as_bytes) else {
            self.skipped += 1;
            return Ok(());
        };
        let started = Instant::now();
        let found = privacy::scan(text, personal);
        self.seconds += started.elapsed().as_secs_f64();
        self.files += 1;
        self.bytes += text.len();
        self.lines += text.lines().count();
        let path = path.strip_prefix("./").unwrap_or(path);
        let mut line = 1;
        let mut line_start = 0;
        let mut counted = 0;
        for privacy::Found { span, kind, .. } in found {
            for newline in memchr::memchr_iter(b'\n', &text[counted..span.start]) {
                line += 1;
                line_start = counted + newline + 1;
            }
            counted = span.start;
            *self.kinds.entry(kind).or_default() += 1;
            let column = span.start - line_start + 1;
            self.findings.push(Finding {
                path: path.display().to_string(),
                line,
                column,
                length: span.len(),
                kind,
            });
        }
        Ok(())
    }
}
