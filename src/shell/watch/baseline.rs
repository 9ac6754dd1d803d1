//! The protected files as they were before a command, what has changed since, and taking that back.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use walkdir::os::unix::PermissionsExt as _;

use crate::{disk, words};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    File(Vec<u8>, u32),
    Link(OsString),
}

/// What the file tools wrote with the user's consent, by digest.
pub type Agreed = HashMap<OsString, Option<String>>;

/// Its paths are not `PathBuf`s, which can be saved only if they are UTF-8.
#[derive(Serialize, Deserialize)]
pub struct Baseline {
    pub project: OsString,
    /// Where what is taken back is kept: it may have been the user's editor that wrote it.
    pub held: OsString,
    pub paths: Vec<OsString>,
    /// The folders that the command can write in.
    pub open: Vec<OsString>,
    pub before: BTreeMap<OsString, Entry>,
    pub agreed: Agreed,
    /// The process that lasts as long as anything of the command does.
    pub keeper: Option<u32>,
}

/// What a baseline learns while its command runs.
#[derive(Clone, Serialize, Deserialize)]
pub enum Note {
    Keeper(u32),
    Agreed(OsString, Option<String>),
    /// What an earlier command's change came to, which this baseline may have taken for the file's true state.
    Settled(OsString, Option<Entry>),
}

/// Each path with what it was, and what it has become.
pub struct Changes(Vec<(OsString, [Option<Entry>; 2])>);

#[derive(Clone, Copy)]
pub enum Side {
    Before,
    After,
}

/// For the user.
pub struct TakenBack {
    pub names: String,
    pub diff: String,
    /// Where the changed files are, and what failed.
    pub outcome: String,
}

impl Baseline {
    pub fn learn(&mut self, note: Note) {
        match note {
            Note::Keeper(id) => self.keeper = Some(id),
            Note::Agreed(path, digest) => drop(self.agreed.insert(path, digest)),
            Note::Settled(path, None) => drop(self.before.remove(&path)),
            Note::Settled(path, Some(entry)) if is_under(Path::new(&path), &self.paths) => {
                self.before.insert(path, entry);
            }
            Note::Settled(..) => {}
        }
    }

    pub fn reaches(&self, path: &Path) -> bool {
        is_under(path, &self.open)
    }

    /// A shortage is an error: a file that was left out for it would seem to be new, or gone.
    pub fn look(&self) -> Result<BTreeMap<OsString, Entry>> {
        let mut found = BTreeMap::new();
        for path in self.paths.iter().map(Path::new) {
            // A link in place of a folder above would lead to anything.
            let mut above = path.ancestors().skip(1).filter(|folder| self.reaches(folder));
            let start = above.find(|folder| folder.is_symlink()).unwrap_or(path);
            // With a descriptor for each level, a command could nest folders until nothing can be compared.
            for entry in walkdir::WalkDir::new(start).follow_root_links(false).max_open(8) {
                match entry.map_err(anyhow::Error::new).and_then(Entry::read) {
                    Err(error) if disk::is_shortage(&*error) => return Err(error),
                    entry => found.extend(entry.unwrap_or_default()),
                }
            }
        }
        Ok(found)
    }

    /// Those that nobody has agreed to.
    pub fn changes(&self) -> Result<Changes> {
        let after = self.look()?;
        let added = after.iter().filter(|(path, entry)| {
            !self.before.contains_key(*path) && !is_from_git_init(Path::new(path), entry)
        });
        let altered = self.before.iter().filter(|(path, entry)| after.get(*path) != Some(entry));
        let digest = |path| after.get(path).map(|entry: &Entry| words::digest(&entry.bytes()));
        let mut changes: Vec<_> = added
            .chain(altered)
            .filter(|(path, _)| self.agreed.get(*path) != Some(&digest(*path)))
            .map(|(path, _)| (path.clone(), [self.before.get(path).cloned(), after.get(path).cloned()]))
            .collect();
        changes.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(Changes(changes))
    }
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn paths(&self) -> impl Iterator<Item = &OsString> {
        self.0.iter().map(|(path, _)| path)
    }

    /// Takes out the files that exist, and of which that holds.
    pub fn split_off(&mut self, holds: impl Fn(&OsString) -> bool) -> Self {
        Self(self.0.extract_if(.., |(path, [_, after])| after.is_some() && holds(path)).collect())
    }

    pub fn names(&self, shown: impl Fn(&str) -> String) -> String {
        self.0.iter().take(10).map(|(path, _)| shown(&path.to_string_lossy())).collect::<Vec<_>>().join(", ")
    }

    /// `shown` names an absolute path by another.
    pub fn take_back(&self, held: &Path, shown: impl Fn(&str) -> String) -> TakenBack {
        let names = self.names(&shown);
        let shown = |path: &OsString| shown(&path.to_string_lossy());
        let diff = self.0.iter().map(|(path, sides)| {
            let [before, after] = sides.each_ref().map(|side| side.as_ref().map_or(Vec::new(), Entry::bytes));
            words::diff(&shown(path), &before, &after)
        });
        let held = held.join(format!("{}-{}", crate::store::now(), &crate::store::new_id()[..4]));
        let hold = |side, folder: &Path| {
            for (path, entry) in self.entries(side) {
                drop(disk::replace(&folder.join(&shown(path)[1..]), &entry.bytes(), false));
            }
        };
        hold(Side::After, &held);
        let failure = self.put(Side::Before).err().map_or(String::new(), |error| {
            hold(Side::Before, &held.join("before"));
            format!(" Taking it back failed: {error}. The files as they were are in its folder `before`.")
        });
        TakenBack {
            names,
            diff: diff.collect(),
            outcome: format!("the changed files are in {}.{failure}", held.display()),
        }
    }

    pub fn put(&self, side: Side) -> std::io::Result<()> {
        // Everything goes first, so that nothing is written through a new link.
        for (path, _) in self.0.iter().filter(|(path, _)| fs::symlink_metadata(path).is_ok()) {
            fs::remove_file(path).or_else(|_| fs::remove_dir_all(path))?;
        }
        for (path, entry) in self.entries(side) {
            Path::new(path).parent().map(fs::create_dir_all).transpose()?;
            match entry {
                Entry::Link(target) => std::os::unix::fs::symlink(target, path)?,
                Entry::File(bytes, mode) => fs::write(path, bytes)
                    .and_then(|()| fs::set_permissions(path, PermissionsExt::from_mode(*mode)))?,
            }
        }
        Ok(())
    }

    pub fn notes(&self, side: Side) -> impl Iterator<Item = Note> {
        self.0.iter().map(move |(path, sides)| Note::Settled(path.clone(), sides[side as usize].clone()))
    }

    fn entries(&self, side: Side) -> impl Iterator<Item = (&OsString, &Entry)> {
        self.0.iter().filter_map(move |(path, sides)| Some((path, sides[side as usize].as_ref()?)))
    }
}

impl Entry {
    /// `None` for a folder.
    fn read(found: walkdir::DirEntry) -> Result<Option<(OsString, Self)>> {
        let entry = match found.file_type() {
            kind if kind.is_symlink() => Self::Link(found.path().read_link()?.into()),
            kind if kind.is_file() => {
                Self::File(fs::read(found.path())?, found.metadata()?.permissions().mode())
            }
            _ => return Ok(None),
        };
        Ok(Some((found.into_path().into(), entry)))
    }

    fn bytes(&self) -> Vec<u8> {
        match self {
            Self::File(bytes, _) => bytes.clone(),
            Self::Link(target) => format!("a link to {}\n", target.display()).into(),
        }
    }
}

fn is_under(path: &Path, folders: &[OsString]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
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
