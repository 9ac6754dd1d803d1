//! Works out what a reference refers to. Scopes and imports give an exact answer. Where that would
//! take types, as for `value.method()`, the nearest symbols of the name stand in, marked as such.

use std::ops::Range;

use super::facts::{EdgeKind, Import, Kind, Reference};
use super::snapshot::{Id, folders_above};
use super::{Graph, Language};

/// A name that more symbols have says nothing of which is meant.
const MAX_GUESSES: usize = 4;
/// Among more symbols of a name than this, only those of a file and its imports are guessed at.
const MAX_NAMESAKES: usize = MAX_GUESSES * 8;
/// Re-exports are followed this far.
const MAX_HOPS: usize = 4;

#[derive(Default)]
pub struct Targets {
    pub ids: Vec<Id>,
    pub by_name: bool,
}

fn in_files(ids: &[Id], files: Range<u32>) -> &[Id] {
    &ids[ids.partition_point(|id| id.file < files.start)..ids.partition_point(|id| id.file < files.end)]
}

fn in_file(ids: &[Id], file: u32) -> impl Iterator<Item = Id> {
    in_files(ids, file..file + 1).iter().copied()
}

/// Those of `ids` in `files`. It goes through the shorter of the two.
fn among(ids: &[Id], files: &[u32]) -> Vec<Id> {
    if ids.len() < files.len() {
        ids.iter().copied().filter(|id| files.binary_search(&id.file).is_ok()).collect()
    } else {
        files.iter().flat_map(|file| in_file(ids, *file)).collect()
    }
}

fn is_current_object(qualifier: &str) -> bool {
    matches!(qualifier, "this" | "self" | "Self" | "cls")
}

/// A value is often named after its type: `_order_book` is likely an `OrderBook`.
fn likely_type(qualifier: &str) -> String {
    let mut name = String::new();
    for mut word in qualifier.rsplit("::").next().unwrap_or("").split('_').map(str::chars) {
        name.extend(word.next().into_iter().flat_map(char::to_uppercase).chain(word));
    }
    name
}

impl Graph {
    fn imports(&self, file: u32) -> impl Iterator<Item = (&Import, &[u32])> {
        self.file(file).facts.imports.iter().zip(self.targets(file).iter().map(Vec::as_slice))
    }

    fn is_top_level(&self, id: Id) -> bool {
        self.file(id.file).facts.is_top_level(self.symbol(id))
    }

    /// What `files` declare under a name, or pass on from elsewhere.
    fn exported(&self, files: &[u32], name: &str, hops: usize) -> Vec<Id> {
        let mut found = among(self.definitions("", name), files);
        let is_declared_here =
            |id: &Id| self.symbol(*id).kind != Kind::Module || self.symbol(*id).body.is_some();
        found.retain(|id| self.sees(id.file) && self.is_top_level(*id) && is_declared_here(id));
        match files {
            [file] if found.is_empty() && hops < MAX_HOPS && self.sees(*file) => {
                let passes_on =
                    !matches!(self.file(*file).language, Language::Go | Language::Java | Language::CSharp);
                if passes_on { self.imported(*file, name, hops + 1).unwrap_or_default() } else { found }
            }
            _ => found,
        }
    }

    /// `None` if no import brings the name into the file.
    fn imported(&self, file: u32, name: &str, hops: usize) -> Option<Vec<Id>> {
        if let Some((import, files)) = self.imports(file).find(|(import, _)| import.alias == name) {
            let found = self.exported(files, &import.name, hops);
            return Some(if found.is_empty() && import.name != name {
                self.exported(files, name, hops)
            } else {
                found
            });
        }
        let whole = self.imports(file).filter(|(import, files)| import.name == "*" && *files != [file]);
        // Modules that pass on all of each other would make the search exponential.
        whole.map(|(_, files)| self.exported(files, name, hops + 1)).find(|found| !found.is_empty())
    }

    fn enclosing(&self, from: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(Some(from), |id| {
            (id.symbol != 0).then(|| Id { symbol: self.symbol(*id).parent, ..*id })
        })
    }

    /// A bare name, by scopes and then imports. `None` if neither knows it.
    fn bound(&self, from: Id, name: &str) -> Option<Vec<Id>> {
        let sees_members = matches!(self.file(from.file).language, Language::Java | Language::CSharp);
        let local = in_files(self.definitions("", name), from.file..from.file + 1);
        let declared_in = |scope: Id| -> Vec<Id> {
            let is_here = |id: &Id| {
                let symbol = self.symbol(*id);
                symbol.parent == scope.symbol
                    && !matches!(symbol.kind, Kind::Constructor | Kind::Module)
                    && (sees_members || symbol.owner.is_empty())
            };
            local.iter().copied().filter(is_here).take(MAX_GUESSES * 4).collect()
        };
        let lexical = self.enclosing(from).map(declared_in).find(|found| !found.is_empty());
        // `const x = require("x")` declares a name, but means the module.
        let is_variable = |found: &Vec<Id>| self.symbol(found[0]).kind == Kind::Variable;
        match lexical {
            Some(found) if !is_variable(&found) => Some(found),
            lexical => self.imported(from.file, name, 0).or(lexical),
        }
    }

    pub(super) fn resolve_name(&self, from: Id, name: &str) -> Vec<Id> {
        self.bound(from, name).unwrap_or_default()
    }

    /// The members of a type that have a name. Rust and Go may declare them in other files.
    fn member_of(&self, holder: Id, name: &str) -> Vec<Id> {
        let all = self.definitions(&self.symbol(holder).name, name);
        let mut found: Vec<_> = in_file(all, holder.file).collect();
        if found.is_empty() && self.symbol(holder).kind == Kind::Module {
            let local = in_file(self.definitions("", name), holder.file);
            found.extend(local.filter(|id| self.symbol(*id).parent == holder.symbol));
        }
        if found.is_empty() {
            let is_same_type = |id: &Id| self.resolve_name(*id, &self.symbol(*id).owner).contains(&holder);
            let near = in_files(all, self.under(self.file(holder.file).package()));
            found.extend(near.iter().take(64).copied().filter(|id| self.sees(id.file) && is_same_type(id)));
        }
        found
    }

    /// `qualifier.name`, where the qualifier is the current object, a type or a module.
    fn qualified(&self, from: Id, qualifier: &str, name: &str) -> Option<Vec<Id>> {
        let file = self.file(from.file);
        let some = |found: Vec<Id>| (!found.is_empty()).then_some(found);
        let members =
            |holders: Vec<Id>| some(holders.iter().flat_map(|id| self.member_of(*id, name)).collect());
        if is_current_object(qualifier) {
            let owner =
                self.enclosing(from).map(|id| &self.symbol(id).owner).find(|owner| !owner.is_empty())?;
            let here = some(in_file(self.definitions(owner, name), from.file).collect());
            return here.or_else(|| members(self.resolve_name(from, owner)));
        }
        let last = qualifier.rsplit("::").next().unwrap_or(qualifier);
        if let Some(found) = members(self.resolve_name(from, qualifier)) {
            return Some(found);
        }
        let first = qualifier.split("::").next().unwrap_or(qualifier);
        let import = self.imports(from.file).find(|(import, _)| import.alias == first);
        if file.language == Language::Rust {
            let path = match import {
                Some((import, _)) => {
                    format!("{}::{}{}", import.module, import.name, &qualifier[first.len()..])
                }
                None => qualifier.into(),
            };
            return match self.rust_module(file, &path) {
                Some((module, 0)) => some(self.exported(&[module], name, 0)),
                Some((module, _)) => members(self.exported(&[module], last, 0)),
                // A path into another crate, such as `Vec::new` or `std::mem::take`.
                None if import.is_some() || last != first || last.starts_with(char::is_uppercase) => {
                    self.definitions(last, name).is_empty().then(Vec::new)
                }
                None => None,
            };
        }
        match import? {
            (_, []) => Some(Vec::new()),
            (_, files) => some(self.exported(files, name, 0)),
        }
    }

    /// The nearest few symbols of a name: in the file and its imports, else its package, else anywhere.
    fn guess(&self, from: Id, candidates: &[Id], fits: &dyn Fn(Id) -> bool) -> Vec<Id> {
        let file = self.file(from.file);
        let few = |ids: &[Id]| -> Vec<Id> {
            let family = file.language.family();
            let is_kin =
                |id: &Id| family == Language::Markdown || self.file(id.file).language.family() == family;
            let fitting = ids.iter().copied().filter(|id| fits(*id) && is_kin(id) && self.sees(id.file));
            fitting.take(MAX_GUESSES + 1).collect()
        };
        if candidates.is_empty() {
            return Vec::new();
        }
        let mut near: Vec<_> = in_file(candidates, from.file).collect();
        near.extend(self.imports(from.file).flat_map(|(_, files)| among(candidates, files)));
        near.sort();
        near.dedup();
        let mut found = few(&near);
        if found.len() > MAX_GUESSES {
            let local = few(in_files(candidates, from.file..from.file + 1));
            return if local.len() > MAX_GUESSES { Vec::new() } else { local };
        }
        for wider in [in_files(candidates, self.under(file.package())), candidates] {
            if found.is_empty() && wider.len() <= MAX_NAMESAKES {
                found = few(wider);
            }
        }
        if found.len() > MAX_GUESSES { Vec::new() } else { found }
    }

    /// For a member with a common name, such as `new`, resolving every reference of that name is slow.
    /// This gives a quick test that nearly all fail, but none that [`Self::resolve`] takes to `id`.
    pub(super) fn sieve(&self, id: Id) -> impl Fn(u32, &Reference) -> bool + Sync {
        let symbol = self.symbol(id);
        let namesakes = self.definitions("", &symbol.name);
        let in_module = self.file(id.file).facts.symbols[symbol.parent as usize].kind == Kind::Module;
        let is_common = namesakes.len() > MAX_NAMESAKES && !symbol.owner.is_empty() && !in_module;
        let owners = if is_common { self.aliases(&symbol.owner) } else { Default::default() };
        // The files of the packages in which it could be guessed at.
        let packages = folders_above(&self.file(id.file).path).map(|folder| (folder, self.under(folder)));
        let guessing: Vec<_> = packages
            .take_while(|(_, files)| is_common && in_files(namesakes, files.clone()).len() <= MAX_NAMESAKES)
            .map(|(folder, _)| folder)
            .collect();
        move |file, reference| {
            let own = self.file(file);
            let is_owner = |name: &str| owners.contains(name);
            let qualifier = own.facts.name(reference.qualifier);
            let last = qualifier.rsplit(':').next().unwrap_or(qualifier);
            let letters =
                |name| str::chars(name).filter(|letter| *letter != '_').flat_map(char::to_uppercase);
            let from = Id { file, symbol: reference.from };
            !is_common
                || file == id.file
                || reference.kind == EdgeKind::Documents
                || is_owner(last)
                || letters(last).eq(letters(&symbol.owner))
                || (is_current_object(qualifier)
                    && self.enclosing(from).any(|id| is_owner(&self.symbol(id).owner)))
                || guessing.contains(&own.package())
                || self.targets(file).iter().any(|files| files.binary_search(&id.file).is_ok())
        }
    }

    pub(super) fn resolve(&self, file: u32, reference: &Reference) -> Targets {
        let facts = &self.file(file).facts;
        let from = Id { file, symbol: reference.from };
        let name = facts.name(reference.name);
        let qualifier = facts.name(reference.qualifier);
        let fits = |id: Id| {
            let kind = self.symbol(id).kind;
            match reference.kind {
                EdgeKind::Calls => kind.is_callable() || kind.is_type(),
                EdgeKind::Extends | EdgeKind::Implements => kind.is_type(),
                _ => !matches!(kind, Kind::Section | Kind::Module | Kind::Constructor),
            }
        };
        if reference.kind == EdgeKind::Documents {
            let members = self.definitions(qualifier, name);
            let candidates = if members.is_empty() { self.definitions("", name) } else { members };
            return Targets { ids: self.guess(from, candidates, &fits), by_name: true };
        }
        let candidates = self.definitions("", name);
        let exact = match qualifier {
            "" => self.bound(from, name),
            _ if candidates.is_empty() => return Targets::default(),
            _ if reference.on_value => None,
            _ => self.qualified(from, qualifier, name),
        };
        let is_lower = !name.starts_with(char::is_uppercase);
        if let Some(mut ids) = exact {
            // A field and a method may share a name.
            if ids.iter().any(|id| fits(*id)) {
                ids.retain(|id| fits(*id));
            }
            // Overloads are not told apart, and a bare lower-case name may be a local variable's.
            let may_be_local = reference.kind == EdgeKind::Uses && qualifier.is_empty() && is_lower;
            return Targets { by_name: ids.len() > 1 || may_be_local, ids };
        }
        let inherits = matches!(self.file(file).language, Language::Java | Language::CSharp);
        let is_reachable = |id: Id| match (reference.kind, qualifier) {
            (EdgeKind::Uses, _) => !is_lower && self.symbol(id).kind.is_type(),
            (_, "") => self.is_top_level(id) || (inherits && self.symbol(id).kind == Kind::Method),
            (EdgeKind::Calls, _) => self.symbol(id).kind == Kind::Method,
            _ => true,
        };
        let of_type = self.definitions(&likely_type(qualifier), name);
        let candidates = if of_type.is_empty() { candidates } else { of_type };
        Targets { ids: self.guess(from, candidates, &|id| fits(id) && is_reachable(id)), by_name: true }
    }
}
