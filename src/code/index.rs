//! Keeps the index up to date. It is shared by all callers, so it holds what the user may read, and
//! each caller's own limits are applied when it looks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use parking_lot::{Mutex, MutexGuard};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::digest::{self, Line};
use super::facts::Facts;
use super::scan::{self, Found, Options, Read, Readable, Summary, Walk};
use super::snapshot::Snapshot;
use super::store::{Change, Store, seal, unseal};
use super::{Language, source};
use crate::caller::Caller;
use crate::mounts::{Located, Mounts, WORKSPACE, inside};
use crate::store::Vault;

/// A look at the tree is trusted for this many times as long as it took, so looking costs a
/// twentieth of the time at most. A tree that is quick to look at is looked at for every query.
const TRUST_FACTOR: u32 = 20;
const QUICK_LOOK: Duration = Duration::from_millis(5);
const MAX_TRUST: Duration = Duration::from_secs(2);
const FILES_PER_COMMIT: usize = 256;

#[derive(Clone)]
pub struct Entry {
    pub summary: Summary,
    /// `None` until they are loaded, and for a file that has none.
    pub facts: Option<Arc<Facts>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Root {
    pub options: Options,
    /// When it was last found to have changed.
    pub indexed_at: Option<String>,
}

pub struct Index {
    folder: PathBuf,
    vault: Arc<Vault>,
    state: Mutex<Option<State>>,
    is_stale: AtomicBool,
    /// Kept for the life of the process, so that the prompt that holds it stays the same.
    digest: Mutex<Arc<[Line]>>,
}

struct State {
    store: Store,
    roots: BTreeMap<String, Root>,
    entries: BTreeMap<String, Entry>,
    snapshot: Option<Arc<Snapshot>>,
    trusted_until: Instant,
    has_saved_digest: bool,
}

/// The index, held by one caller. All of its methods block.
pub struct Session<'a> {
    index: &'a Index,
    state: parking_lot::MappedMutexGuard<'a, State>,
    mounts: &'a Mounts,
    caller: &'a Caller,
    /// What the user may read under a folder.
    readable: &'a dyn Fn(&Located) -> Readable,
}

impl Index {
    pub fn new(folder: PathBuf, vault: Arc<Vault>) -> Self {
        Self {
            folder,
            vault,
            state: Mutex::default(),
            is_stale: AtomicBool::new(false),
            digest: Mutex::default(),
        }
    }

    fn store(&self) -> Store {
        Store::new(&self.folder, self.vault.clone())
    }

    /// Makes the next query look at the tree.
    pub fn note_change(&self) {
        self.is_stale.store(true, Relaxed);
    }

    pub fn open<'a>(
        &'a self,
        mounts: &'a Mounts,
        caller: &'a Caller,
        readable: &'a dyn Fn(&Located) -> Readable,
    ) -> Result<Session<'a>> {
        // The user may have mounted the project under another name.
        let project = mounts.resolve(WORKSPACE, "/")?.shown;
        loop {
            ensure!(!caller.has_ended(), "it was cancelled");
            if let Some(state) = self.state.try_lock_for(Duration::from_millis(20)) {
                let state = MutexGuard::map(state, |state| {
                    state.get_or_insert_with(|| State::load(self.store(), project))
                });
                return Ok(Session { index: self, state, mounts, caller, readable });
            }
        }
    }

    /// The digest that the last indexing left, else that of a tiny tree. It waits for no indexing.
    pub fn digest_at_hand(&self, mounts: &Mounts, root: &Located, readable: Readable) -> Arc<[Line]> {
        let mut kept = self.digest.lock();
        if kept.is_empty() {
            let mut store = self.store();
            let saved = || store.exists().then(|| store.note("digest"))?;
            *kept = digest::of_tiny_tree(mounts, root, readable).or_else(saved).unwrap_or_default().into();
        }
        kept.clone()
    }
}

impl State {
    fn load(mut store: Store, project: String) -> Self {
        let mut entries = BTreeMap::new();
        let mut unusable = Vec::new();
        for (path, sealed) in store.column("summary") {
            match unseal(&path, &sealed) {
                Some(summary) => drop(entries.insert(path, Entry { summary, facts: None })),
                None => unusable.push(Change::Remove { path }),
            }
        }
        store.apply(&unusable);
        let mut roots: BTreeMap<String, Root> = store.note("roots").unwrap_or_default();
        roots.entry(project).or_default();
        Self { store, roots, entries, snapshot: None, trusted_until: Instant::now(), has_saved_digest: false }
    }

    fn lacks_facts(path: &str, entry: &Entry) -> bool {
        entry.facts.is_none() && entry.summary.skipped.is_none() && Language::of(path).is_some()
    }

    /// False if some were damaged, or replaced by another process. Those files are forgotten.
    fn load_facts(&mut self) -> bool {
        if !self.entries.iter().any(|(path, entry)| Self::lacks_facts(path, entry)) {
            return true;
        }
        let entries = &self.entries;
        let decode = |(path, sealed): (String, Vec<u8>)| {
            let entry = entries.get(&path).filter(|entry| Self::lacks_facts(&path, entry))?;
            let (hash, facts): (u64, Facts) = unseal(&path, &sealed)?;
            (hash == entry.summary.hash).then_some((path, facts))
        };
        let loaded: Vec<_> = self.store.column("facts").into_par_iter().filter_map(decode).collect();
        for (path, facts) in loaded {
            self.entries.entry(path).and_modify(|entry| entry.facts = Some(facts.into()));
        }
        self.entries.extract_if(.., |path, entry| Self::lacks_facts(path, entry)).count() == 0
    }
}

impl Session<'_> {
    pub fn entries(&self) -> &BTreeMap<String, Entry> {
        &self.state.entries
    }

    /// Those that are mounted now.
    pub fn roots(&self) -> Vec<(Located, Root)> {
        let located = |(path, root): (&String, &Root)| {
            let folder = self.mounts.resolve(path, "/").ok()?;
            (folder.real.is_dir() && folder.shown == *path).then(|| (folder, root.clone()))
        };
        self.state.roots.iter().filter_map(located).collect()
    }

    pub fn set_root(&mut self, folder: &Located, options: Options) {
        let state = &mut *self.state;
        let root = state.roots.entry(folder.shown.clone()).or_default();
        root.options = options;
        state.store.set_note("roots", &state.roots);
        self.index.note_change();
    }

    /// Makes the next refresh parse the files under a path, changed or not.
    pub fn forget(&mut self, path: &str) {
        for (_, entry) in self.state.entries.iter_mut().filter(|(known, _)| inside(known, path).is_some()) {
            entry.summary.stamp = None;
            entry.summary.hash = 0;
        }
    }

    /// The files under `top` that may have changed, and the paths of those that are gone.
    fn survey(&self, top: &str) -> Result<(Vec<Found>, Vec<String>)> {
        let roots = self.roots();
        let mut found = Vec::new();
        for (folder, root) in roots.iter().filter(|(folder, _)| inside(&folder.shown, top).is_some()) {
            // A root inside this one has its own walk, with its own options.
            let others: Vec<_> = roots.iter().map(|(other, _)| other.real.clone()).collect();
            let readable = (self.readable)(folder);
            let is_own = move |real: &Path| readable(real) && !others.iter().any(|other| other == real);
            let caller = self.caller;
            found.extend(Walk::new(folder, &root.options, Arc::new(is_own))?.all(&|| caller.has_ended()));
        }
        ensure!(!self.caller.has_ended(), "it was cancelled");
        let present: FxHashSet<&str> = found.iter().map(|file| file.path.as_str()).collect();
        let is_gone = |path: &&String| inside(path, top).is_some() && !present.contains(path.as_str());
        let gone = self.entries().keys().filter(is_gone).cloned().collect();
        let stamp_of = |file: &Found| self.entries().get(&file.path)?.summary.stamp;
        found.retain(|file| file.stamp.is_none() || file.stamp != stamp_of(file));
        Ok((found, gone))
    }

    /// The paths of the files that differ from what is indexed.
    pub fn dirty(&self) -> Result<Vec<String>> {
        let (suspects, mut dirty) = self.survey("")?;
        let differs = |file: &Found| {
            let Some(entry) = self.entries().get(&file.path) else { return true };
            match self.mounts.at(file.real.clone()).map(|file| source::text(&file)) {
                Some(Ok(text)) => source::hash(&text) != entry.summary.hash,
                _ => entry.summary.skipped.is_none(),
            }
        };
        dirty.extend(suspects.into_iter().filter(differs).map(|file| file.path));
        dirty.sort();
        Ok(dirty)
    }

    /// Brings the roots under `top` up to date, and gives the paths that had changed.
    pub fn refresh(&mut self, top: &str) -> Result<Vec<String>> {
        let started = Instant::now();
        let (suspects, mut changed) = self.survey(top)?;
        let look = started.elapsed();
        self.state.entries.retain(|path, _| changed.binary_search(path).is_err());
        let removals: Vec<_> = changed.iter().map(|path| Change::Remove { path: path.clone() }).collect();
        self.state.store.apply(&removals);
        changed.extend(self.read_all(suspects));
        let state = &mut *self.state;
        if !changed.is_empty() {
            state.snapshot = None;
            let has_changed = |root: &str| changed.iter().any(|path| inside(path, root).is_some());
            for (_, root) in state.roots.iter_mut().filter(|(path, _)| has_changed(path)) {
                root.indexed_at = Some(format!("{:.0}", jiff::Timestamp::now()));
            }
            state.store.set_note("roots", &state.roots);
        }
        ensure!(!self.caller.has_ended(), "it was cancelled");
        if top.is_empty() && look > QUICK_LOOK {
            state.trusted_until = Instant::now() + (look * TRUST_FACTOR).min(MAX_TRUST);
        }
        let is_loaded = || !state.entries.iter().any(|(path, entry)| State::lacks_facts(path, entry));
        if !changed.is_empty() && !state.has_saved_digest && is_loaded() {
            state.has_saved_digest = true;
            let snapshot = state.snapshot.insert(Snapshot::new(&state.entries).into());
            state.store.set_note("digest", &digest::of(snapshot));
        }
        Ok(changed)
    }

    /// Parses on all cores while this thread saves, so an interrupted run keeps what it has done.
    fn read_all(&mut self, mut suspects: Vec<Found>) -> Vec<String> {
        let mounts = self.mounts;
        let caller = self.caller;
        let State { entries, store, .. } = &mut *self.state;
        // With the largest first, no core is left alone with one at the end.
        suspects.sort_by_key(|file| std::cmp::Reverse(file.size));
        let jobs: Vec<_> =
            suspects.into_iter().map(|file| (entries.get(&file.path).cloned(), file)).collect();
        let read = |(known, file): (Option<Entry>, Found)| {
            let known_hash = known.as_ref().map(|entry| entry.summary.hash);
            match (scan::read(&file, mounts.at(file.real.clone()), known_hash), known) {
                (Read::Changed(summary, facts), _) => {
                    let sealed = facts.as_ref().map(|facts| seal(&file.path, &(summary.hash, facts)));
                    Some((
                        file.path,
                        Entry { summary, facts: facts.map(Arc::new) },
                        Some(sealed.unwrap_or_default()),
                    ))
                }
                (Read::Same, known) => known.map(|mut entry| {
                    entry.summary.stamp = file.stamp;
                    (file.path, entry, None)
                }),
            }
        };
        let mut changed = Vec::new();
        if jobs.is_empty() {
            return changed;
        }
        let (sender, results) = mpsc::sync_channel(FILES_PER_COMMIT);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let wanted = jobs.into_iter().take_while(|_| !caller.has_ended()).par_bridge();
                wanted.filter_map(read).for_each_with(sender, |sender, result| drop(sender.send(result)));
            });
            let mut batch = Vec::new();
            for (path, entry, facts) in results {
                let summary = seal(&path, &entry.summary);
                entries.insert(path.clone(), entry);
                changed.extend(facts.is_some().then(|| path.clone()));
                batch.push(match facts {
                    Some(facts) => Change::Put { path, summary, facts },
                    None => Change::Restamp { path, summary },
                });
                if batch.len() == FILES_PER_COMMIT {
                    store.apply(&std::mem::take(&mut batch));
                }
            }
            store.apply(&batch);
        });
        changed
    }

    /// The index as the files now are, and the paths that had changed.
    pub fn snapshot(&mut self) -> Result<(Arc<Snapshot>, Vec<String>)> {
        let is_whole = self.state.snapshot.is_some() || self.state.load_facts();
        let is_stale = self.index.is_stale.swap(false, Relaxed);
        let mut changed = Vec::new();
        if is_stale || !is_whole || Instant::now() >= self.state.trusted_until {
            changed = self.refresh("").inspect_err(|_| self.index.note_change())?;
        }
        let State { snapshot, entries, .. } = &mut *self.state;
        Ok((snapshot.get_or_insert_with(|| Snapshot::new(entries).into()).clone(), changed))
    }
}
