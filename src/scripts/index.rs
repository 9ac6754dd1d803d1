//! What each module imports and defines, read from its text by a worker and cached on disk.
//! The cache can be deleted or damaged at any time, and never holds an error.

#![expect(clippy::disallowed_methods, reason = "the owner of the index cache")]

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use futures::future::join_all;
use ork_runtime::syntax::{Definition, Scan};
use ork_runtime::{Fault, Language, Worker};
use serde::{Deserialize, Serialize};

use super::Scripts;
use super::imports::{self, path_of};
use crate::{disk, words};

/// A file that changed this recently could change again within the same tick of the clock.
const SETTLED_NANOS: i128 = 10_000_000;
/// Texts sent to the worker at once.
const BATCH_BYTES: usize = 1 << 20;

type Stamp = (i64, i64, u64, u64);

#[derive(Default, Serialize, Deserialize)]
pub struct Index {
    modules: HashMap<String, Module>,
    /// For a file that must run to tell: its fingerprint, and what it then defined.
    pub computed: HashMap<String, (u64, Vec<Definition>)>,
    #[serde(skip)]
    pub changed: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Module {
    stamp: Option<Stamp>,
    hash: u64,
    imports: Vec<String>,
    definitions: Vec<Definition>,
    computes: bool,
    #[serde(skip)]
    fault: Option<Fault>,
}

/// A file with all that it imports.
pub struct Closure<'a> {
    pub modules: Vec<String>,
    pub fingerprint: u64,
    /// `None` when only running the file tells.
    pub definitions: Option<&'a [Definition]>,
    pub fault: Option<Fault>,
}

fn stamp(url: &str) -> Option<Stamp> {
    let file = path_of(url)?.metadata().ok()?;
    let age = jiff::Timestamp::now().as_nanosecond()
        - (i128::from(file.ctime()) * 1_000_000_000 + i128::from(file.ctime_nsec()));
    (age.abs() > SETTLED_NANOS).then(|| (file.ctime(), file.ctime_nsec(), file.len(), file.ino()))
}

fn cache_file(scripts: &Scripts) -> PathBuf {
    let mut roots = scripts
        .roots()
        .folders()
        .filter(|folder| folder.exists())
        .fold(String::new(), |all, folder| all + &folder.to_string_lossy());
    // The number after the version changes with what a scan finds.
    roots += concat!(env!("CARGO_PKG_VERSION"), "-2");
    scripts
        .services
        .settings
        .home
        .join("cache")
        .join(format!("index-{}.json", &words::digest(roots.as_bytes())[..16]))
}

impl Index {
    pub fn open(scripts: &Scripts) -> Self {
        std::fs::read(cache_file(scripts))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default()
    }

    pub fn save(&mut self, scripts: &Scripts) {
        if std::mem::take(&mut self.changed) {
            drop(serde_json::to_vec(self).map(|bytes| disk::replace(&cache_file(scripts), &bytes, false)));
        }
    }

    /// Brings these files, and all that they import, up to date. Forgets every other.
    pub async fn update(&mut self, scripts: &Scripts, mut wanted: Vec<String>) {
        let mut old = std::mem::take(&mut self.modules);
        let mut worker = None;
        while !wanted.is_empty() {
            let mut stale = Vec::new();
            let mut bytes = 0;
            while let Some(url) = wanted.pop_if(|_| bytes < BATCH_BYTES) {
                if self.modules.contains_key(&url) || !url.starts_with("file:") {
                    continue;
                }
                let stamp = stamp(&url);
                let module = old
                    .remove(&url)
                    .filter(|module| stamp.is_some() && module.stamp == stamp)
                    .unwrap_or_else(|| {
                        let text = imports::read(&url);
                        let mut hasher = DefaultHasher::new();
                        text.as_ref().ok().hash(&mut hasher);
                        bytes += text.as_ref().map_or(0, String::len);
                        stale.push((url.clone(), text));
                        Module { stamp, hash: hasher.finish(), ..Module::default() }
                    });
                wanted.extend(module.imports.iter().cloned());
                self.modules.insert(url, module);
            }
            self.changed |= !stale.is_empty();
            let sent: Vec<_> =
                stale.iter().map(|(url, text)| scan(scripts, &mut worker, url, text)).collect();
            for ((url, text), mut scanned) in stale.iter().zip(join_all(sent).await) {
                // A file that kills the worker takes the rest of its batch with it.
                if scanned.as_ref().is_err_and(|fault| fault.place().is_none()) {
                    scanned = scan(scripts, &mut worker, url, text).await;
                }
                if let Some(module) = self.modules.get_mut(url) {
                    module.fill(scripts, url, scanned);
                    wanted.extend(module.imports.iter().cloned());
                }
            }
        }
        self.computed.retain(|url, _| self.modules.contains_key(url));
        worker.into_iter().for_each(|worker| scripts.pool.spares().give_back(worker));
    }

    pub fn closure(&self, url: &str) -> Closure<'_> {
        let mut closure =
            Closure { modules: vec![url.into()], fingerprint: 0, definitions: None, fault: None };
        let mut seen = HashSet::new();
        let mut hasher = DefaultHasher::new();
        let mut next = 0;
        while let Some(found) = closure.modules.get(next).map(|url| self.modules.get(url)) {
            next += 1;
            let Some(module) = found else { continue };
            module.hash.hash(&mut hasher);
            closure.fault = closure.fault.or_else(|| module.fault.clone());
            if next == 1 || module.computes || !module.definitions.is_empty() {
                closure.definitions = (next == 1 && !module.computes).then_some(&module.definitions);
            }
            closure.modules.extend(
                module.imports.iter().filter(|import| *import != url && seen.insert(*import)).cloned(),
            );
        }
        Closure { fingerprint: hasher.finish(), ..closure }
    }
}

/// The request is sent at once. `None` for a file that is not code.
fn scan(
    scripts: &Scripts,
    worker: &mut Option<Worker>,
    url: &str,
    text: &anyhow::Result<String>,
) -> impl Future<Output = Result<Option<Scan>, Fault>> + use<> {
    let mut send = || {
        let text = text.as_ref().map_err(|error| Fault::new(Fault::UNLOADABLE, format!("{error:#}")))?;
        if !Language::of(url).is_code() {
            return Ok::<_, Fault>(None);
        }
        let alive =
            worker.take().filter(Worker::is_alive).map_or_else(|| scripts.pool.spares().take(), Ok)?;
        Ok(Some(worker.insert(alive).scan(url, text)))
    };
    let sent = send();
    async {
        match sent? {
            Some(answer) => Ok(Some(serde_json::from_str(&answer.await?)?)),
            None => Ok(None),
        }
    }
}

impl Module {
    fn fill(&mut self, scripts: &Scripts, url: &str, scanned: Result<Option<Scan>, Fault>) {
        match scanned {
            Ok(None) => {}
            Ok(Some(Scan { definitions, computes, imports })) => {
                (self.definitions, self.computes) = (definitions, computes);
                let resolver = &scripts.pool.imports;
                for site in imports {
                    match resolver
                        .resolve(&site.specifier, url)
                        .and_then(|found| resolver.check(&scripts.services.user, &found).map(|()| found))
                    {
                        Ok(found) => self.imports.push(found),
                        Err(error) => drop(self.fault.get_or_insert(
                            Fault::new(Fault::UNLOADABLE, format!("{error:#}")).at(
                                url,
                                site.line,
                                site.column,
                            ),
                        )),
                    }
                }
            }
            Err(fault) => self.fault = Some(fault),
        }
        self.stamp = self.stamp.filter(|_| self.fault.is_none());
    }
}
