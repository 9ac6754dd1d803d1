//! Reload on save. Any change near a script leads to one refresh, which finds out what it was.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use notify::{RecursiveMode, Watcher};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::Scripts;
use super::discovery::search;
use super::imports::path_of;
use crate::console::Level;
use crate::words::count;

/// The steps of an editor's save lie closer together than this.
const QUIET: Duration = Duration::from_millis(25);
const MAX_QUIET_WAITS: usize = 20;

pub async fn watch(scripts: &'static Scripts) {
    if let Err(error) = follow(scripts).await {
        scripts.services.user.notice(Level::Warn, &format!("scripts will not reload on save: {error}"));
    }
}

/// On a thread of its own, which also shows that one can be had: the watcher panics if it gets none.
async fn pin(scripts: &'static Scripts) -> std::io::Result<()> {
    let (done, is_done) = oneshot::channel();
    let thread = std::thread::Builder::new().spawn(move || {
        scripts.pin();
        done.send(())
    })?;
    drop(is_done.await);
    drop(thread.join());
    Ok(())
}

async fn follow(scripts: &'static Scripts) -> notify::Result<()> {
    pin(scripts).await?;
    let (sender, mut events) = mpsc::unbounded_channel();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        event.into_iter().filter(|event| !event.kind.is_access()).for_each(|event| drop(sender.send(event)));
    })?;
    // Folders are watched before they are read, so that no save falls in between.
    let mut places = Places::arm(scripts, &mut watcher)?;
    loop {
        let renewed = scripts.refresh().await;
        match &renewed[..] {
            [] => {}
            [file] => scripts.services.user.notice(Level::Info, &format!("Reloaded {file}")),
            files => {
                scripts.services.user.notice(Level::Info, &format!("Reloaded {}", count(files.len(), "file")))
            }
        }
        let before = std::mem::replace(&mut places, Places::arm(scripts, &mut watcher)?);
        before.watched.difference(&places.watched).for_each(|folder| drop(watcher.unwatch(folder)));
        if !places.watched.is_subset(&before.watched) {
            continue;
        }
        let mut next = async || while events.recv().await.is_some_and(|event| !places.matters(&event)) {};
        next().await;
        for _ in 0..MAX_QUIET_WAITS {
            if timeout(QUIET, next()).await.is_err() {
                break;
            }
        }
        while scripts.services.shell.watches.any() {
            sleep(QUIET).await;
        }
    }
}

struct Places {
    watched: HashSet<PathBuf>,
    /// Folders in which any script may appear.
    open: HashSet<PathBuf>,
    /// Elsewhere, only these matter: imports, and the way down to a script folder that is not there yet.
    awaited: HashSet<PathBuf>,
}

impl Places {
    fn arm(scripts: &Scripts, watcher: &mut impl Watcher) -> notify::Result<Self> {
        let catalog = scripts.catalog();
        let mut open = HashSet::new();
        let mut awaited = HashSet::new();
        for root in scripts.roots().folders() {
            let folders = search(root, usize::MAX).flatten().filter(|entry| entry.file_type().is_dir());
            open.extend(folders.map(|entry| entry.into_path()));
            awaited.extend(
                root.ancestors().find(|step| step.parent().is_some_and(Path::exists)).map(Path::to_owned),
            );
        }
        awaited.insert(scripts.services.settings.home.join("trusted-folders.json"));
        let modules = catalog.units.iter().flat_map(|unit| &unit.modules).chain(&catalog.broken);
        awaited.extend(modules.filter(|url| !url.contains("/node_modules/")).filter_map(|url| path_of(url)));
        // A missing import may turn up beside the file that wants it.
        open.extend(catalog.broken.iter().filter_map(|url| Some(path_of(url)?.parent()?.to_owned())));
        let watched: HashSet<_> =
            awaited.iter().filter_map(|path| path.parent()).map(Path::to_owned).chain(open.clone()).collect();
        for folder in &watched {
            watcher.watch(folder, RecursiveMode::NonRecursive).or_else(|error| {
                if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) { Err(error) } else { Ok(()) }
            })?;
        }
        Ok(Self { watched, open, awaited })
    }

    fn matters(&self, event: &notify::Event) -> bool {
        let is_visible =
            |path: &Path| path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."));
        let fits = |path: &PathBuf| {
            self.awaited.contains(path)
                || (is_visible(path) && path.parent().is_some_and(|folder| self.open.contains(folder)))
        };
        event.need_rescan() || event.paths.iter().any(fits)
    }
}
