//! All files' facts at one moment, with the tables that find things in them. A table is made when it
//! is first needed.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Language;
use super::facts::{Facts, Kind, Symbol};
use super::index::Entry;
use crate::mounts::inside;

/// A symbol. Symbol 0 of a file is the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    pub file: u32,
    pub symbol: u32,
}

impl Id {
    pub fn of_file(file: u32) -> Self {
        Self { file, symbol: 0 }
    }
}

pub struct File {
    pub path: String,
    pub language: Language,
    pub hash: u64,
    pub facts: Arc<Facts>,
    /// The length of the part of `path` that is its package's folder.
    package_length: usize,
    /// The files that each import leads to.
    pub(super) targets: OnceLock<Vec<Vec<u32>>>,
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The folders above a path, the nearest first.
pub fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(at, _)| &path[..at]).filter(|folder| !folder.is_empty())
}

impl File {
    pub fn folder(&self) -> &str {
        folder_of(&self.path)
    }

    /// The nearest folder with a manifest, or else its own.
    pub fn package(&self) -> &str {
        &self.path[..self.package_length]
    }

    /// By its name and place, as test runners go.
    pub fn is_test(&self) -> bool {
        let (folders, name) = self.path.rsplit_once('/').unwrap_or_default();
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let is_for_tests =
            |folder: &str| matches!(folder, "test" | "tests" | "__tests__") || folder.ends_with(".Tests");
        self.language != Language::Markdown
            && (stem.starts_with("test_")
                || [".test", ".spec", "_test", "Test", "Tests"].iter().any(|end| stem.ends_with(end))
                || folders.split('/').skip(2).any(is_for_tests))
    }
}

/// Values by the hash of a name, in one sorted list.
struct Table<T> {
    keys: Vec<u64>,
    values: Vec<T>,
}

fn key(owner: &str, name: &str) -> u64 {
    FxBuildHasher.hash_one((owner, name))
}

impl<T: Ord> Table<T> {
    fn new(mut pairs: Vec<(u64, T)>) -> Self {
        pairs.sort_unstable();
        pairs.dedup();
        let (keys, values) = pairs.into_iter().unzip();
        Self { keys, values }
    }

    fn get(&self, key: u64) -> &[T] {
        let start = self.keys.partition_point(|known| *known < key);
        &self.values[start..start + self.keys[start..].partition_point(|known| *known == key)]
    }
}

#[derive(Default)]
pub struct Snapshot {
    /// In the order of their paths, so a folder's files are neighbours.
    pub files: Vec<File>,
    /// The name in each folder's manifest.
    pub packages: BTreeMap<String, String>,
    pub(super) package_folders: FxHashMap<String, String>,
    definitions: OnceLock<Table<Id>>,
    users: OnceLock<Table<u32>>,
    namespaces: OnceLock<Table<u32>>,
    aliases: OnceLock<Table<String>>,
}

impl Snapshot {
    pub fn new(entries: &BTreeMap<String, Entry>) -> Self {
        let mut snapshot = Self::default();
        for (path, name) in
            entries.iter().filter_map(|(path, entry)| Some((path, entry.summary.package.as_ref()?)))
        {
            snapshot.packages.insert(folder_of(path).into(), name.clone());
            // Rust code writes a crate's dashes as underscores.
            let imported_as =
                if path.ends_with("Cargo.toml") { name.replace('-', "_") } else { name.clone() };
            snapshot.package_folders.insert(imported_as, folder_of(path).into());
        }
        let file = |(path, entry): (&String, &Entry)| {
            let package = folders_above(path).find(|folder| snapshot.packages.contains_key(*folder));
            Some(File {
                path: path.clone(),
                language: Language::of(path)?,
                hash: entry.summary.hash,
                facts: entry.facts.clone()?,
                package_length: package.unwrap_or(folder_of(path)).len(),
                targets: OnceLock::new(),
            })
        };
        snapshot.files = entries.iter().filter_map(file).collect();
        snapshot
    }

    pub fn file(&self, file: u32) -> &File {
        &self.files[file as usize]
    }

    pub fn symbol(&self, id: Id) -> &Symbol {
        &self.file(id.file).facts.symbols[id.symbol as usize]
    }

    pub(super) fn file_at(&self, path: &str) -> Option<u32> {
        self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok().map(|place| place as u32)
    }

    /// The files under a folder, or the file at a path.
    pub(super) fn under(&self, path: &str) -> Range<u32> {
        if let Some(file) = self.file_at(path) {
            return file..file + 1;
        }
        let folder = format!("{path}/");
        let start = self.files.partition_point(|file| file.path < folder);
        let count = self.files[start..].partition_point(|file| inside(&file.path, path).is_some());
        start as u32..(start + count) as u32
    }

    fn numbered(&self) -> impl Iterator<Item = (u32, &Facts)> {
        (0..).zip(self.files.iter().map(|file| &*file.facts))
    }

    /// In order. With no `owner`, everything of that name.
    pub(super) fn definitions(&self, owner: &str, name: &str) -> &[Id] {
        let table = self.definitions.get_or_init(|| {
            let mut pairs = Vec::new();
            for (file, facts) in self.numbered() {
                for (place, symbol) in (0..).zip(&facts.symbols).skip(1) {
                    let id = Id { file, symbol: place };
                    pairs.extend((symbol.kind != Kind::Impl).then(|| (key("", &symbol.name), id)));
                    pairs.extend((!symbol.owner.is_empty()).then(|| (key(&symbol.owner, &symbol.name), id)));
                    pairs.extend(symbol.is_default_export.then(|| (key("", "default"), id)));
                }
            }
            Table::new(pairs)
        });
        table.get(key(owner, name))
    }

    /// The files that mention or import a name.
    pub(super) fn users(&self, name: &str) -> &[u32] {
        let table = self.users.get_or_init(|| {
            let mut pairs = Vec::new();
            for (file, facts) in self.numbered() {
                let imported = facts.imports.iter().map(|import| &import.name);
                pairs.extend(facts.names.iter().chain(imported).map(|name| (key("", name), file)));
            }
            Table::new(pairs)
        });
        table.get(key("", name))
    }

    /// A name, and all that imports and exports anywhere turn it into.
    pub(super) fn aliases<'a>(&'a self, name: &'a str) -> IndexSet<&'a str> {
        let table = self.aliases.get_or_init(|| {
            let mut pairs = Vec::new();
            for (_, facts) in self.numbered() {
                let renamed = facts.imports.iter().filter(|import| import.name != import.alias);
                pairs.extend(renamed.map(|import| (key("", &import.name), import.alias.clone())));
                let defaults = facts.symbols.iter().filter(|symbol| symbol.is_default_export);
                pairs.extend(defaults.map(|symbol| (key("", &symbol.name), "default".into())));
            }
            Table::new(pairs)
        });
        let mut names = IndexSet::from([name]);
        let mut next = 0;
        while let Some(&name) = names.get_index(next) {
            names.extend(
                table.get(key("", name)).iter().map(String::as_str).filter(|alias| !alias.is_empty()),
            );
            next += 1;
        }
        names
    }

    pub(super) fn in_namespace(&self, name: &str) -> &[u32] {
        let table = self.namespaces.get_or_init(|| {
            let of_file = |(file, facts): (u32, &Facts)| -> Vec<_> {
                facts.namespaces.iter().map(|name| (key("", name), file)).collect()
            };
            Table::new(self.numbered().flat_map(of_file).collect())
        });
        table.get(key("", name))
    }
}
