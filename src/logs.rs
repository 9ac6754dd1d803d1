//! The daily log, outside the project. No file is touched until there is something to write.

#![expect(clippy::disallowed_methods, reason = "the owner of the log files")]

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const KEPT_DAYS: usize = 14;
const MAX_DAY_BYTES: u64 = 64 << 20;
/// Ends the name of a day's file that quotes nothing.
const BARE: &str = ".bare.log";

static VERBOSE: AtomicBool = AtomicBool::new(false);
static IS_ENCRYPTED: AtomicBool = AtomicBool::new(false);

/// What the log may hold of a text that can quote a message, a file or a memory. The log is a plain file.
pub fn quoted(text: &str) -> &str {
    if IS_ENCRYPTED.load(Relaxed) { "(not logged, since encryption is on)" } else { text }
}

pub fn folder(state: &Path) -> PathBuf {
    state.join("logs")
}

/// Deletes the days that were logged without encryption.
pub fn erase_quoting(state: &Path) -> anyhow::Result<()> {
    let quotes =
        |day: &PathBuf| day.to_str().is_some_and(|day| day.ends_with(".log") && !day.ends_with(BARE));
    let days = folder(state).read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    // Another ork may be deleting them too.
    days.filter(quotes).try_for_each(|day| {
        crate::disk::remove(&day).or_else(|error| if day.exists() { Err(error) } else { Ok(()) })
    })
}

pub fn is_verbose() -> bool {
    VERBOSE.load(Relaxed)
}

/// In UTC, like the times inside the files.
pub fn today() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%d").to_string()
}

/// Takes spans elsewhere. None is ever entered, so the log does not show them.
pub type Exporter = Box<dyn tracing_subscriber::Layer<tracing_subscriber::Registry> + Send + Sync>;

pub fn start(folder: PathBuf, verbose: bool, is_encrypted: bool, exporter: Option<Exporter>) {
    VERBOSE.store(verbose, Relaxed);
    IS_ENCRYPTED.store(is_encrypted, Relaxed);
    let writer = move || {
        open(&folder).map_or(Box::new(std::io::sink()) as Box<dyn Write>, |file| Box::new(Masked(file)))
    };
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(writer)
        .with_target(false)
        .with_level(false)
        .log_internal_errors(false);
    drop(
        tracing_subscriber::registry()
            .with(exporter)
            .with(layer)
            .with(Targets::new().with_target("ork", tracing::Level::INFO))
            .try_init(),
    );
}

/// Each write is one whole entry.
struct Masked(File);

impl Write for Masked {
    fn write(&mut self, entry: &[u8]) -> std::io::Result<usize> {
        let text = String::from_utf8_lossy(entry);
        writeln!(self.0, "{}", crate::privacy::LOGS.entry(text.trim_end())).map(|()| entry.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

fn open(folder: &Path) -> Option<File> {
    let path = folder.join(today() + if IS_ENCRYPTED.load(Relaxed) { BARE } else { ".log" });
    if !path.exists() {
        crate::disk::create_private_folder(folder).ok()?;
        let mut days: Vec<_> = folder.read_dir().ok()?.flatten().map(|entry| entry.path()).collect();
        days.sort();
        days.iter().rev().skip(KEPT_DAYS - 1).for_each(|old| drop(std::fs::remove_file(old)));
    }
    File::options()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path)
        .ok()
        .filter(|file| file.metadata().is_ok_and(|found| found.len() < MAX_DAY_BYTES))
}
