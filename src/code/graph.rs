//! The index as one caller sees it. A file that it may not read is not there.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};

use super::facts::Kind;
use super::selector::Selector;
use super::snapshot::{Id, Snapshot};
use crate::mounts::normalise;
use crate::words::{brief, hint};

/// Says whether a virtual path may be seen.
type Filter = Box<dyn Fn(&str) -> bool + Send + Sync>;

pub struct Graph {
    snapshot: Arc<Snapshot>,
    /// Where relative paths start.
    pub base: String,
    filter: Filter,
    visible: Vec<OnceLock<bool>>,
    /// The files that had changed since the last query.
    pub refreshed: usize,
}

impl Deref for Graph {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.snapshot
    }
}

impl Graph {
    pub fn new((snapshot, changed): (Arc<Snapshot>, Vec<String>), base: String, filter: Filter) -> Self {
        let visible = vec![OnceLock::new(); snapshot.files.len()];
        let refreshed = changed.iter().filter(|path| filter(path)).count();
        Self { snapshot, base, filter, visible, refreshed }
    }

    pub fn sees(&self, file: u32) -> bool {
        *self.visible[file as usize].get_or_init(|| self.sees_path(&self.file(file).path))
    }

    pub fn sees_path(&self, path: &str) -> bool {
        (self.filter)(path)
    }

    pub fn absolute(&self, path: &str) -> String {
        normalise(&if path.starts_with('/') { path.into() } else { format!("{}/{path}", self.base) })
    }

    pub fn all_files(&self) -> impl Iterator<Item = u32> {
        (0..self.files.len() as u32).filter(|file| self.sees(*file))
    }

    /// The full path for a path, or for the name of a package.
    pub fn place(&self, name: &str) -> String {
        let path = self.absolute(name);
        let is_seen = |path: &str| self.under(path).any(|file| self.sees(file));
        let named = self.packages.iter().find(|(folder, known)| *known == name && is_seen(folder));
        named.filter(|_| !is_seen(&path)).map_or(path, |(folder, _)| folder.clone())
    }

    /// The files in or at a [`Self::place`].
    pub fn files_in(&self, name: &str) -> Vec<u32> {
        self.under(self.place(name).trim_end_matches('/')).filter(|file| self.sees(*file)).collect()
    }

    pub fn package_name<'a>(&'a self, folder: &'a str) -> &'a str {
        let declared = self.packages.get(folder).filter(|name| !name.is_empty());
        declared.map_or(folder.rsplit('/').next().unwrap_or(folder), String::as_str)
    }

    pub fn fqn(&self, id: Id) -> String {
        let path = &self.file(id.file).path;
        let symbol = self.symbol(id);
        if id.symbol == 0 { path.clone() } else { format!("{path}::{}{}", symbol.path, symbol.suffix) }
    }

    /// A symbol and all that it holds.
    pub fn subtree(&self, id: Id) -> impl Iterator<Item = Id> + use<> {
        self.file(id.file).facts.subtree(id.symbol).map(move |symbol| Id { symbol, ..id })
    }

    /// What is declared in it, and for a type of Rust or Go, the methods that are declared apart.
    pub fn members(&self, id: Id) -> Vec<Id> {
        let mut holders = vec![id];
        holders.extend(self.impl_blocks(id));
        let is_child =
            |holder: Id, inner: &Id| *inner != holder && self.symbol(*inner).parent == holder.symbol;
        let children = |holder: Id| self.subtree(holder).filter(move |inner| is_child(holder, inner));
        let mut members: Vec<_> = holders.into_iter().flat_map(children).collect();
        let file = self.file(id.file);
        let symbol = self.symbol(id);
        if file.language == super::Language::Go && symbol.kind.is_type() {
            let beside = self
                .files_in(file.folder())
                .into_iter()
                .filter(|other| self.file(*other).folder() == file.folder());
            let is_method =
                |inner: &Id| self.symbol(*inner).parent == 0 && self.symbol(*inner).owner == symbol.name;
            members.extend(beside.flat_map(|other| self.subtree(Id::of_file(other))).filter(is_method));
        }
        members
    }

    pub fn impl_blocks(&self, id: Id) -> Vec<Id> {
        let symbol = self.symbol(id);
        if self.file(id.file).language != super::Language::Rust || !symbol.kind.is_type() {
            return Vec::new();
        }
        let is_block = |inner: &Id| {
            let block = self.symbol(*inner);
            block.kind == Kind::Impl
                && block.name == symbol.name
                && self.resolve_name(*inner, &block.name).contains(&id)
        };
        let users = self.users(&symbol.name).iter().filter(|file| self.sees(**file));
        users.flat_map(|file| self.subtree(Id::of_file(*file))).filter(is_block).collect()
    }

    /// All that fit a full name, the end of one, or a file's path.
    pub fn find_all(&self, name: &str) -> Vec<Id> {
        let name = name.trim();
        let (path, rest) = name.split_once("::").unwrap_or((name, ""));
        let exact = self.file_at(&self.absolute(path));
        let ending = format!("/{path}");
        let files: Vec<_> = match exact {
            Some(file) => vec![file],
            None if super::Language::of(path).is_none() => Vec::new(),
            None => {
                (0..self.files.len() as u32).filter(|file| self.file(*file).path.ends_with(&ending)).collect()
            }
        };
        let files: Vec<_> = files.into_iter().filter(|file| self.sees(*file)).map(Id::of_file).collect();
        if rest.is_empty() && !files.is_empty() {
            return files;
        }
        let selector = Selector::new(if files.is_empty() { name } else { rest });
        let mut candidates: Vec<_> = files.iter().flat_map(|file| self.subtree(*file)).collect();
        if files.is_empty() {
            let mut names = selector.names().to_vec();
            names.dedup();
            candidates.extend(
                names.iter().flat_map(|name| self.definitions("", name)).filter(|id| self.sees(id.file)),
            );
            candidates.sort();
            candidates.dedup();
        }
        let mut found = selector.pick(candidates.iter().map(|id| (*id, self.symbol(*id))));
        // `mod cart;` and a heading "cart" give way to the function.
        let is_minor = |id: &Id| matches!(self.symbol(*id).kind, Kind::Section | Kind::Module);
        if !found.iter().all(is_minor) {
            found.retain(|id| !is_minor(id));
        }
        found
    }

    pub fn find(&self, name: &str) -> Result<Id> {
        let found = self.find_all(name);
        let shown = brief(name, 200);
        match found[..] {
            [id] => Ok(id),
            [] => {
                let last = name.rsplit([':', '.']).next().unwrap_or(name);
                let hits = self.search(last, &|_| true, 50).0;
                let hint = hint(last, hits.iter().map(|hit| self.symbol(hit.id).name.as_str()));
                let way_out = if hint.is_empty() { "; codebase_search finds names" } else { &hint };
                bail!("no symbol is named {shown}{way_out}")
            }
            _ => {
                let some: Vec<_> = found.iter().take(10).map(|id| self.fqn(*id)).collect();
                bail!("{} symbols are named {shown}; give one in full: {}", found.len(), some.join(", "))
            }
        }
    }

    /// The symbols that a name stands for: all of those in a folder or file, or one with its members.
    pub fn scope(&self, name: &str) -> Result<Vec<Id>> {
        let files = self.files_in(name);
        if !files.is_empty() {
            return Ok(files.into_iter().flat_map(|file| self.subtree(Id::of_file(file))).collect());
        }
        Ok(self.with_members(self.find(name)?))
    }

    pub fn with_members(&self, id: Id) -> Vec<Id> {
        let mut all: Vec<_> = self.subtree(id).collect();
        all.extend(self.members(id).into_iter().flat_map(|member| self.subtree(member)));
        all.sort();
        all.dedup();
        all
    }
}
