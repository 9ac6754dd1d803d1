//! Walks folders for the file tools. It follows no link, and passes over what may not be read.

use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use globset::{GlobBuilder, GlobMatcher};
use ignore::{WalkBuilder, WalkState};

use crate::disk::is_shortage;
use crate::mounts::Located;
use crate::tools::Call;

/// A move, copy or deletion is judged file by file, and so is bounded.
const MAX_ENTRIES: usize = 100_000;
const MAX_THREADS: usize = 12;

pub fn must_exist(entry: &Located) -> Result<()> {
    ensure!(entry.exists(), "Path not found: {}", entry.asked);
    Ok(())
}

pub fn matcher(pattern: &str) -> Result<GlobMatcher> {
    Ok(GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build()?.compile_matcher())
}

/// A pattern with no slash matches at any depth.
pub fn file_matcher(pattern: &str) -> Result<GlobMatcher> {
    if pattern.contains('/') { matcher(pattern) } else { matcher(&format!("**/{pattern}")) }
}

/// The virtual path of something found under `root`.
pub fn shown(root: &Located, real: &Path) -> String {
    match real.strip_prefix(&root.real).unwrap_or(real) {
        rest if rest.as_os_str().is_empty() => root.shown.clone(),
        rest => format!("{}/{}", root.shown, rest.display()),
    }
}

/// Says which of the things under `root` the caller may read.
pub fn readable(call: &Call, root: &Located) -> impl Fn(&Path) -> bool + Send + Sync + use<> {
    let host = call.services;
    let caller = call.caller.clone();
    let root = root.clone();
    let restricts = host.gate.restricts(&caller, &root);
    move |real| {
        let asked = || format!("{}{}", root.asked, &shown(&root, real)[root.shown.len()..]);
        !restricts
            || host.mounts.at(real.into()).is_some_and(|mut file| {
                file.asked = asked();
                host.gate.read_refusal(&caller, &file).is_none()
            })
    }
}

/// Visits everything but folders, on several threads. Each gets a visitor, which returns false to stop.
/// The error is a shortage, for which files may have been missed.
pub fn files<V: FnMut(&ignore::DirEntry) -> bool + Send>(
    call: &Call,
    root: &Located,
    start: &Path,
    depth: Option<usize>,
    no_ignore: bool,
    visitor: impl Fn() -> V,
) -> Result<()> {
    let readable = readable(call, root);
    let mut walk = WalkBuilder::new(start);
    walk.standard_filters(!no_ignore).hidden(false).require_git(false).max_depth(depth);
    walk.filter_entry(move |entry| entry.file_name() != ".git" && readable(entry.path()));
    let shortage = &OnceLock::new();
    let goes_on = || {
        let (mut visit, caller) = (visitor(), call.caller.clone());
        move |entry: Result<ignore::DirEntry, ignore::Error>| match entry {
            _ if caller.has_ended() => false,
            Ok(entry) => entry.file_type().is_none_or(|kind| kind.is_dir()) || visit(&entry),
            Err(error) if error.io_error().is_some_and(|error| is_shortage(error)) => {
                shortage.get_or_init(|| error.io_error().map(ToString::to_string).unwrap_or_default());
                false
            }
            Err(_) => true,
        }
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    // The library panics if it is refused a thread. One more is tried, as those of the trial may be slow to go.
    if has_threads(threads + 1) {
        walk.threads(threads).build_parallel().run(|| {
            let mut goes_on = goes_on();
            Box::new(move |entry| if goes_on(entry) { WalkState::Continue } else { WalkState::Quit })
        });
    } else {
        walk.build().all(goes_on());
    }
    shortage.get().map_or(Ok(()), |why| bail!("cannot search {}: {why}", root.asked))
}

fn has_threads(count: usize) -> bool {
    let gate = parking_lot::RwLock::new(());
    std::thread::scope(|scope| {
        let closed = gate.write();
        let start = |_| std::thread::Builder::new().spawn_scoped(scope, || drop(gate.read())).ok();
        let started: Vec<_> = (0..count).map_while(start).collect();
        drop(closed);
        started.into_iter().filter_map(|thread| thread.join().ok()).count() == count
    })
}

/// An entry and all that lies under it, each folder before its contents.
pub fn tree(call: &Call, top: &Located) -> Result<Vec<Located>> {
    let mut all = vec![top.clone()];
    for entry in walkdir::WalkDir::new(&top.real)
        .follow_root_links(false)
        .min_depth(1)
        .into_iter()
        .filter(|_| top.exists())
    {
        ensure!(
            all.len() < MAX_ENTRIES,
            "{} holds more than {MAX_ENTRIES} entries; use the shell",
            top.asked
        );
        let mut found = call.services.mounts.at(entry?.into_path()).context("it is outside the mounts")?;
        found.rights = found.rights.min(top.rights);
        all.push(found);
    }
    Ok(all)
}
