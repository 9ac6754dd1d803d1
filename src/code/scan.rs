//! Finds the files to index, and reads one.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::{WalkBuilder, WalkState};
use parking_lot::Mutex;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::facts::Facts;
use super::source::{self, Skipped};
use super::{Language, extract, search};
use crate::mounts::Located;

/// Other people's code, which is left out even where no ignore file says so.
const DEPENDENCIES: [&str; 4] = ["node_modules", "__pycache__", ".venv", "site-packages"];
const MANIFESTS: [&str; 8] = [
    "Cargo.toml",
    "package.json",
    "go.mod",
    "pyproject.toml",
    "setup.py",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
];
/// A file this young can change again within the same tick of the clock, so its stamp proves nothing.
const SETTLING: Duration = Duration::from_millis(20);

/// Says whether a real path may be read.
pub type Readable = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

/// What `index_codebase` was told of a root.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// By name. None means all.
    pub languages: Vec<String>,
    /// As in `.gitignore`.
    pub exclude: Vec<String>,
    pub includes_ignored: bool,
    pub alias: Option<String>,
}

pub struct Found {
    pub path: String,
    pub real: PathBuf,
    /// It differs once the file has changed. `None` while that cannot be told.
    pub stamp: Option<u64>,
    pub size: u64,
}

/// All that is known of a file without loading its facts.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Summary {
    pub stamp: Option<u64>,
    pub hash: u64,
    pub skipped: Option<Skipped>,
    /// For a manifest: the name of its package, which may be empty.
    pub package: Option<String>,
    pub lines: u32,
    pub symbols: u32,
    pub references: u32,
    pub statements: u32,
    pub first_error: Option<u32>,
}

pub fn is_manifest(path: &str) -> bool {
    path.ends_with(".csproj") || path.rsplit('/').next().is_some_and(|name| MANIFESTS.contains(&name))
}

impl Options {
    pub fn exclusions(&self, root: &Path) -> Result<Gitignore> {
        let mut exclusions = GitignoreBuilder::new(root);
        for pattern in &self.exclude {
            exclusions.add_line(None, pattern).with_context(|| format!("cannot exclude {pattern:?}"))?;
        }
        Ok(exclusions.build()?)
    }

    fn wants(&self, name: &str) -> bool {
        let is_listed = |language: Language| self.languages.iter().any(|name| name == language.name());
        is_manifest(name)
            || Language::of(name).is_some_and(|language| self.languages.is_empty() || is_listed(language))
    }
}

pub struct Walk<'a> {
    root: &'a Located,
    options: &'a Options,
    builder: WalkBuilder,
}

impl<'a> Walk<'a> {
    /// It follows no link, and enters nothing that `readable` refuses.
    pub fn new(root: &'a Located, options: &'a Options, readable: Readable) -> Result<Self> {
        let exclusions = options.exclusions(&root.real)?;
        let includes_ignored = options.includes_ignored;
        let mut builder = WalkBuilder::new(&root.real);
        builder.standard_filters(!includes_ignored).hidden(false).require_git(false);
        builder.filter_entry(move |entry| {
            let name = entry.file_name();
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            name != ".git"
                && (includes_ignored || !DEPENDENCIES.iter().any(|folder| name == *folder))
                && !exclusions.matched(entry.path(), is_folder).is_ignore()
                && readable(entry.path())
        });
        Ok(Self { root, options, builder })
    }

    fn found(&self, entry: ignore::DirEntry) -> Option<Found> {
        if !entry.file_type()?.is_file() || !self.options.wants(entry.file_name().to_str()?) {
            return None;
        }
        let about = entry.metadata().ok()?;
        let times = [about.mtime(), about.mtime_nsec(), about.ctime(), about.ctime_nsec()];
        let identity = (times, about.len(), about.ino());
        let changed =
            SystemTime::UNIX_EPOCH + Duration::new(about.ctime().max(0) as u64, about.ctime_nsec() as u32);
        let is_settled = !changed.elapsed().is_ok_and(|age| age < SETTLING);
        let stamp =
            is_settled.then(|| std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, identity));
        let rest = entry.path().strip_prefix(&self.root.real).ok()?.to_str()?;
        let path =
            if rest.is_empty() { self.root.shown.clone() } else { format!("{}/{rest}", self.root.shown) };
        Some(Found { path, real: entry.into_path(), stamp, size: about.len() })
    }

    /// Only some, if `is_cancelled` has come to hold.
    pub fn all(&self, is_cancelled: &(dyn Fn() -> bool + Sync)) -> Vec<Found> {
        let all = Mutex::new(Vec::new());
        self.builder.build_parallel().run(|| {
            Box::new(|entry| {
                if let Some(found) = entry.ok().and_then(|entry| self.found(entry)) {
                    all.lock().push(found);
                }
                if is_cancelled() { WalkState::Quit } else { WalkState::Continue }
            })
        });
        all.into_inner()
    }

    /// One item for each file or folder, wanted or not, so that the caller can bound the work.
    pub fn steps(&self) -> impl Iterator<Item = Option<Found>> {
        self.builder.build().map(|entry| self.found(entry.ok()?))
    }
}

fn package_name(path: &str, manifest: &str) -> String {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?mR)(?:^name *= *"|"name" *: *"|^module +)([^" \r\n]+)"#)
            .expect("the pattern is valid")
    });
    let project = path.rsplit('/').next().and_then(|name| name.strip_suffix(".csproj"));
    project.or_else(|| Some(NAME.captures(manifest)?.get(1)?.as_str())).unwrap_or("").into()
}

#[expect(clippy::large_enum_variant, reason = "nearly every file that is read has changed")]
pub enum Read {
    /// It has the hash that it had.
    Same,
    Changed(Summary, Option<Facts>),
}

pub fn read(found: &Found, file: Option<Located>, known_hash: Option<u64>) -> Read {
    let attempt = || {
        let text = source::text(&file.ok_or(Skipped::Unreadable)?)?;
        let hash = source::hash(&text);
        if known_hash == Some(hash) {
            return Ok(Read::Same);
        }
        let package = is_manifest(&found.path).then(|| package_name(&found.path, &text));
        let summary = Summary { stamp: found.stamp, hash, package, ..Summary::default() };
        let Some(language) = Language::of(&found.path) else { return Ok(Read::Changed(summary, None)) };
        let text = crate::privacy::CREDENTIALS.blank(text);
        let mut facts = extract::facts(&text, language).map_err(|_| Skipped::TooSlow)?;
        facts.symbols[0].name = found.path.rsplit('/').next().unwrap_or("").into();
        facts.postings = search::postings(&facts.symbols);
        let summary = Summary {
            lines: facts.symbols[0].span.lines(),
            symbols: facts.symbols.len() as u32 - 1,
            references: (facts.references.len() + facts.imports.len()) as u32,
            statements: facts.statements.len() as u32,
            first_error: facts.errors.first().copied(),
            ..summary
        };
        Ok(Read::Changed(summary, Some(facts)))
    };
    attempt().unwrap_or_else(|why| {
        Read::Changed(Summary { stamp: found.stamp, skipped: Some(why), ..Summary::default() }, None)
    })
}
