//! `ork scan`: where the detectors find something in files. No value is ever printed.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use serde::Serialize;

use super::flags::Flags;
use super::say;
use crate::console::style::{json_line, visible};
use crate::privacy::{self, Detectors};
use crate::scripts::command::FAILED;
use crate::words::{count, decode};

const MAX_FILE_BYTES: u64 = 256 << 20;
/// As for git, a file is binary if this much of it has a zero byte. A log may have one further on.
const HEAD_BYTES: u64 = 8000;
const MAX_LISTED: usize = 100_000;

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
    /// Binary files.
    skipped: usize,
    /// Why each file or folder that may hold text was not scanned.
    unread: Vec<String>,
    bytes: usize,
    lines: usize,
    seconds: f64,
    kinds: BTreeMap<&'static str, usize>,
    /// The first of them. `kinds` counts all.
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
                let added = entry.map_err(Into::into).and_then(|entry| {
                    let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
                    if is_file { report.add(entry.path(), personal.as_ref()) } else { Ok(()) }
                });
                report.unread.extend(added.err().map(|error| format!("{error:#}")));
            }
        }
        if self.json {
            say(&json_line(&report));
        } else {
            for Finding { path, line, column, kind, .. } in &report.findings {
                say(&format!("{}:{line}:{column}: {kind}", visible(path).replace('\n', "\\n")));
            }
            let all = report.kinds.values().sum();
            let cut =
                if all > MAX_LISTED { format!("; the first {MAX_LISTED} are listed") } else { String::new() };
            let binary = (report.skipped > 0)
                .then(|| format!(", and {} passed over", count(report.skipped, "binary file")));
            let binary = binary.unwrap_or_default();
            say(&format!("{} in {}{binary}{cut}", count(all, "finding"), count(report.files, "file")));
        }
        // What was not looked at must not pass for clean.
        ensure!(report.unread.is_empty(), "not everything was scanned:\n{}", report.unread.join("\n"));
        Ok(if report.findings.is_empty() { 0 } else { FAILED })
    }
}

impl Report {
    #[expect(clippy::disallowed_methods, reason = "the user names these files, and no tool reads them")]
    fn add(&mut self, path: &Path, personal: Option<&Detectors>) -> Result<()> {
        let unreadable = || format!("cannot read {}", path.display());
        let mut file = std::fs::File::open(path).with_context(unreadable)?;
        let mut bytes = Vec::new();
        file.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes).with_context(unreadable)?;
        if decode(&bytes).contains('\0') {
            self.skipped += 1;
            return Ok(());
        }
        let size = file.metadata()?.len();
        ensure!(size <= MAX_FILE_BYTES, "{} has more than {} MiB", path.display(), MAX_FILE_BYTES >> 20);
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).with_context(unreadable)?;
        let decoded = decode(&bytes);
        let text = decoded.as_bytes();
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
            if self.findings.len() == MAX_LISTED {
                continue;
            }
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
