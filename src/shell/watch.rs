//! Guards the protected paths that a back end cannot close: Landlock none, and bubblewrap those
//! that do not exist yet. They are compared after the command, and a change is taken back unless
//! the user agrees to it.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::confine::{Backend, Policy};
use crate::caller::Caller;
use crate::console::{Answer, Approval, Detail, Level, Question};
use crate::shell::Shell;
use crate::{disk, words};

#[derive(Default)]
pub struct Watches {
    /// What the file tools wrote with the user's consent, by digest.
    agreed: Mutex<HashMap<PathBuf, Option<String>>>,
    count: Mutex<usize>,
}

impl Watches {
    pub fn agree(&self, real: &Path, digest: Option<String>) {
        self.agreed.lock().insert(real.into(), digest);
    }

    /// Whether the file is as the user agreed to it.
    pub fn is_agreed(&self, real: &Path) -> bool {
        let agreed = self.agreed.lock().get(real).cloned().flatten();
        agreed.is_some_and(|digest| fs::read(real).is_ok_and(|bytes| words::digest(&bytes) == digest))
    }

    /// While a command may be changing scripts, none is loaded from disk.
    pub fn any(&self) -> bool {
        *self.count.lock() > 0
    }
}

#[derive(Clone, PartialEq)]
enum Entry {
    File(Vec<u8>, u32),
    Link(PathBuf),
}

type Snapshot = BTreeMap<PathBuf, Entry>;

pub struct Watch {
    shell: &'static Shell,
    paths: Vec<PathBuf>,
    open: Vec<PathBuf>,
    before: Snapshot,
    /// Whether scripts that exist are within the command's reach.
    exposes: bool,
}

impl Drop for Watch {
    fn drop(&mut self) {
        *self.shell.watches.count.lock() -= usize::from(self.exposes);
    }
}

impl Watch {
    pub fn begin(shell: &'static Shell, policy: &Policy, backend: Backend) -> Result<Self> {
        let unguarded = |path: &&PathBuf| {
            backend == Backend::Landlock
                || (backend == Backend::Bubblewrap
                    && !path.symlink_metadata().is_ok_and(|found| !found.is_symlink()))
        };
        let paths = policy.read_only.iter().filter(unguarded).cloned().collect();
        let exposes = backend == Backend::Landlock;
        if exposes {
            shell.on_exposure.get().inspect(|tell| tell());
            *shell.watches.count.lock() += 1;
        }
        let mut watch = Self {
            shell,
            paths,
            open: [&policy.writable[..], &policy.keeps].concat(),
            before: Snapshot::new(),
            exposes,
        };
        watch.before = watch.look().context("cannot read the protected files")?;
        Ok(watch)
    }

    /// A shortage is an error: a file that was left out for it would seem to be new, or gone.
    fn look(&self) -> Result<Snapshot> {
        let mut found = Snapshot::new();
        for path in &self.paths {
            // A link in place of a folder above would lead to anything.
            let mut above = path
                .ancestors()
                .skip(1)
                .filter(|folder| self.open.iter().any(|open| folder.starts_with(open)));
            let start = above.find(|folder| folder.is_symlink()).unwrap_or(path);
            for entry in walkdir::WalkDir::new(start).follow_root_links(false) {
                match entry.map_err(anyhow::Error::new).and_then(Entry::read) {
                    Err(error) if disk::is_shortage(&*error) => return Err(error),
                    entry => found.extend(entry.unwrap_or_default()),
                }
            }
        }
        Ok(found)
    }

    /// Returns what the command's caller should be told.
    pub async fn end(self, caller: &Caller) -> Option<String> {
        let mut after = self.look();
        for _ in 0..100 {
            let Err(_) = after else { break };
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            after = self.look();
        }
        let after = match after {
            Ok(after) => after,
            Err(error) => {
                caller.notice(
                    Level::Error,
                    &format!("cannot tell if the command changed protected files: {error:#}"),
                );
                return None;
            }
        };
        let mut changed: Vec<_> = self
            .before
            .keys()
            .chain(after.keys())
            .filter(|path| self.before.get(*path) != after.get(*path))
            .collect();
        changed.sort();
        changed.dedup();
        let digest = |path: &PathBuf| after.get(path).map(|entry| words::digest(&entry.bytes()));
        changed.retain(|path| self.shell.watches.agreed.lock().get(*path) != Some(&digest(path)));
        changed.retain(|path| self.before.contains_key(*path) || !is_from_git_init(path, &after[*path]));
        if changed.is_empty() { None } else { self.settle(caller, &changed, &after).await }
    }

    async fn settle(&self, caller: &Caller, changed: &[&PathBuf], after: &Snapshot) -> Option<String> {
        let shown = |path: &Path| self.shell.mounts.virtualise(&path.to_string_lossy());
        let bytes =
            |snapshot: &Snapshot, path: &PathBuf| snapshot.get(path).map(Entry::bytes).unwrap_or_default();
        let diff: String = changed
            .iter()
            .map(|path| crate::words::diff(&shown(path), &bytes(&self.before, path), &bytes(after, path)))
            .collect();
        // It may have been the user's editor, so what is taken back is kept.
        let held = self.shell.settings.state().join("held").join(crate::store::now().to_string());
        let hold = |snapshot: &Snapshot, folder: &Path| {
            for (path, entry) in changed.iter().filter_map(|path| Some((path, snapshot.get(*path)?))) {
                drop(disk::replace(&folder.join(&shown(path)[1..]), &entry.bytes(), false));
            }
        };
        hold(after, &held);
        let failure = put(changed, &self.before).err().map_or(String::new(), |error| {
            hold(&self.before, &held.join("before"));
            format!(" Taking it back failed: {error}. The files as they were are in its folder `before`.")
        });
        let names = changed.iter().take(10).map(|path| shown(path)).collect::<Vec<_>>().join(", ");
        let reason = format!(
            "the command changed {names}, which can run code or widen rights later; keep the change?"
        );
        let question = Question::Approval {
            tool: "shell_command".into(),
            reason,
            detail: Detail::Diff(diff),
            always: None,
        };
        let answer = tokio::select! {
            answer = caller.ask(question), if caller.console().interactive() => answer,
            () = caller.ended(), if caller.console().interactive() => None,
            else => None,
        };
        if matches!(answer, Some(Answer::Approval(Approval::Once | Approval::Session | Approval::Always)))
            && put(changed, after).is_ok()
        {
            return None;
        }
        caller.notice(
            Level::Warn,
            &format!(
                "{names} changed while a shell command ran, and was put \
                 back; the changed files are in {}.{failure}",
                held.display()
            ),
        );
        Some(format!(
            "ork: the change to {names} was taken back: it is protected, so \
             change it with a file tool, which asks the user"
        ))
    }
}

impl Entry {
    /// `None` for a folder.
    fn read(found: walkdir::DirEntry) -> Result<Option<(PathBuf, Self)>> {
        let entry = match found.file_type() {
            kind if kind.is_symlink() => Self::Link(found.path().read_link()?),
            kind if kind.is_file() => {
                Self::File(fs::read(found.path())?, found.metadata()?.permissions().mode())
            }
            _ => return Ok(None),
        };
        Ok(Some((found.into_path(), entry)))
    }

    fn bytes(&self) -> Vec<u8> {
        match self {
            Self::File(bytes, _) => bytes.clone(),
            Self::Link(target) => format!("a link to {}\n", target.display()).into(),
        }
    }
}

fn put(paths: &[&PathBuf], snapshot: &Snapshot) -> std::io::Result<()> {
    // Everything goes first, so that nothing is written through a new link.
    for path in paths.iter().filter(|path| path.symlink_metadata().is_ok()) {
        fs::remove_file(path).or_else(|_| fs::remove_dir_all(path))?;
    }
    for (path, entry) in paths.iter().filter_map(|path| Some((path, snapshot.get(*path)?))) {
        path.parent().map(fs::create_dir_all).transpose()?;
        match entry {
            Entry::Link(target) => std::os::unix::fs::symlink(target, path)?,
            Entry::File(bytes, mode) => fs::write(path, bytes)
                .and_then(|()| fs::set_permissions(path, PermissionsExt::from_mode(*mode)))?,
        }
    }
    Ok(())
}

/// Sample hooks, and a configuration that names no program.
fn is_from_git_init(path: &Path, entry: &Entry) -> bool {
    const HARMLESS: [&str; 11] = [
        "[core]",
        "[user]",
        "repositoryformatversion",
        "filemode",
        "bare",
        "logallrefupdates",
        "ignorecase",
        "precomposeunicode",
        "symlinks",
        "name",
        "email",
    ];
    let harmless = |line: &str| HARMLESS.contains(&line.split('=').next().unwrap_or("").trim());
    let is_sample = path.parent().is_some_and(|folder| folder.ends_with(".git/hooks"))
        && path.extension().is_some_and(|extension| extension == "sample");
    is_sample
        || (path.ends_with(".git/config") && String::from_utf8_lossy(&entry.bytes()).lines().all(harmless))
}
