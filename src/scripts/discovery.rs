//! Finds the files that are commands or crews, in the order in which their names win.

use std::collections::HashSet;
use std::io;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};

use walkdir::os::unix::MetadataExt;
use walkdir::{DirEntry, WalkDir};

use super::builtins;
use super::imports::url_of;

/// Where scripts come from. The paths are absolute, and the folders need not exist.
#[derive(Clone, Debug, Default)]
pub struct Roots {
    /// Holds `commands/` and `crews/` that replace the embedded ones.
    pub builtin: Option<PathBuf>,
    pub commands: Vec<PathBuf>,
    pub crews: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Commands { group: String },
    Prompt { group: String },
    Crew { name: String },
}

#[derive(Clone, Debug)]
pub struct Found {
    pub url: String,
    pub role: Role,
    pub builtin: bool,
    /// Where it was found, before any link was followed.
    pub origin: Option<PathBuf>,
}

const CREW_FILE: &str = "crew.ork.ts";
const CREW_DEPTH: usize = 2;

impl Roots {
    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.builtin.iter().chain(&self.commands).chain(&self.crews)
    }

    /// A place that cannot be read is added to `errors`, as it may hold a hook that guards.
    pub fn discover(&self, errors: &mut Vec<String>) -> Vec<Found> {
        let mut found = Vec::new();
        match &self.builtin {
            Some(folder) => {
                found.extend(walk(&folder.join("commands"), usize::MAX, builtin_role, true, errors));
                found.extend(walk(&folder.join("crews"), CREW_DEPTH, crew_role, true, errors));
            }
            None => {
                for (folder, role) in [("commands", builtin_role as Classify), ("crews", crew_role)] {
                    found.extend(builtins::under(folder).filter_map(|(path, file)| {
                        Some(Found {
                            url: format!("ork:/{}", file.path),
                            role: role(path)?,
                            builtin: true,
                            origin: None,
                        })
                    }));
                }
            }
        }
        for folder in &self.commands {
            found.extend(walk(folder, usize::MAX, command_role, false, errors));
        }
        for folder in &self.crews {
            found.extend(walk(folder, CREW_DEPTH, crew_role, false, errors));
        }
        // A folder may be named twice, or lie inside another.
        let mut seen = HashSet::new();
        found.retain(|file| seen.insert(file.url.clone()));
        found
    }
}

/// From a path inside a root.
type Classify = fn(&str) -> Option<Role>;

fn command_role(path: &str) -> Option<Role> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let group = folder.to_owned();
    let name = name.to_ascii_lowercase();
    if name.ends_with(".cmd.ts") {
        return Some(Role::Commands { group });
    }
    let stem = name.strip_suffix(".md")?;
    let is_documentation =
        ["readme", "changelog", "license", "contributing", "agents", "claude"].contains(&stem);
    (!is_documentation).then_some(Role::Prompt { group })
}

/// Markdown among the built-ins is text that they import.
fn builtin_role(path: &str) -> Option<Role> {
    command_role(path).filter(|role| matches!(role, Role::Commands { .. }))
}

fn crew_role(path: &str) -> Option<Role> {
    let (name, file) = path.split_once('/')?;
    file.eq_ignore_ascii_case(CREW_FILE).then(|| Role::Crew { name: name.into() })
}

/// Editors keep their locks and backups in hidden files.
pub fn is_searched(entry: &DirEntry) -> bool {
    let name = entry.file_name().as_encoded_bytes();
    entry.depth() == 0 || !(name.starts_with(b".") || name == b"node_modules")
}

/// Links are followed, but a folder is entered once: links to links can make endless paths to it.
pub fn search(root: &Path, depth: usize) -> impl Iterator<Item = Result<DirEntry, walkdir::Error>> + use<> {
    let mut seen = HashSet::new();
    // At a crew's depth there are few paths, and a link is another name for the crew.
    let mut is_new = move |entry: &DirEntry| {
        depth <= CREW_DEPTH
            || !entry.file_type().is_dir()
            || entry.metadata().ok().is_none_or(|folder| seen.insert((folder.dev(), folder.ino())))
    };
    let links_last = |a: &DirEntry, b: &DirEntry| {
        (a.path_is_symlink(), a.path().as_os_str()).cmp(&(b.path_is_symlink(), b.path().as_os_str()))
    };
    let entries = WalkDir::new(root).follow_links(true).max_depth(depth).sort_by(links_last).into_iter();
    entries.filter_entry(move |entry| is_searched(entry) && is_new(entry))
}

fn walk(
    root: &Path,
    depth: usize,
    classify: Classify,
    builtin: bool,
    errors: &mut Vec<String>,
) -> Vec<Found> {
    let mut report = |error: walkdir::Error| {
        let is_absent = |cause: &&io::Error| matches!(cause.kind(), NotFound | NotADirectory);
        errors.extend(error.io_error().filter(|cause| !is_absent(cause)).map(|cause| {
            format!("cannot look for scripts in {}: {cause}", error.path().unwrap_or(root).display())
        }));
    };
    let entries = search(root, depth).filter_map(|entry| entry.map_err(&mut report).ok());
    let file = |entry: DirEntry| {
        let role = classify(entry.path().strip_prefix(root).ok()?.to_str()?)?;
        // A linked file's imports lie beside its target.
        let path =
            if entry.path_is_symlink() { entry.path().canonicalize().ok()? } else { entry.path().into() };
        Some(Found { url: url_of(&path), role, builtin, origin: Some(entry.into_path()) })
    };
    let mut found: Vec<_> = entries.filter(|entry| entry.file_type().is_file()).filter_map(file).collect();
    found.sort_unstable_by(|a, b| a.url.cmp(&b.url));
    found
}
