//! Maps virtual paths to real ones. Links are followed before anything is judged, and a path that
//! ends under no mount is refused.

mod files;

use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

pub use files::MAX_WHOLE_BYTES;

pub const WORKSPACE: &str = "/workspace";
const RESERVED: [&str; 5] = ["/script", "/crew", "/llm-logs", "/sandbox", "/credentials"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, schemars::JsonSchema)]
pub enum Rights {
    #[serde(rename = "ro")]
    ReadOnly,
    #[serde(rename = "rwnd")]
    NoDelete,
    #[serde(rename = "rw")]
    ReadWrite,
}

#[derive(Clone, Debug)]
pub struct Mount {
    pub name: String,
    pub real: PathBuf,
    pub rights: Rights,
    /// Folders inside it that have other rights.
    pub overrides: Vec<(PathBuf, Rights)>,
    /// One that ork adds by itself. It gives way to a user's mount of the same place.
    pub implied: bool,
}

pub struct Mounts(Vec<Mount>);

/// A path that has been resolved.
#[derive(Clone, Debug)]
pub struct Located {
    /// The virtual path as it was asked for, normalised.
    pub asked: String,
    /// The virtual path that it leads to.
    pub shown: String,
    pub real: PathBuf,
    pub rights: Rights,
    root: PathBuf,
}

impl FromStr for Rights {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.trim().to_lowercase().as_str() {
            "ro" => Self::ReadOnly,
            "rw" => Self::ReadWrite,
            "rwnd" => Self::NoDelete,
            _ => bail!("the rights must be ro, rw or rwnd, not {text:?}"),
        })
    }
}

impl Mount {
    pub fn implied(name: impl Into<String>, real: &Path, rights: Rights) -> Self {
        let real = follow(real).unwrap_or_else(|_| real.into());
        Self { name: name.into(), real, rights, overrides: Vec::new(), implied: true }
    }

    /// `real:virtual:rights[;folder:rights]…`; `place` turns the first part into a path.
    pub fn parse(spec: &str, place: impl Fn(&str) -> PathBuf) -> Result<Self> {
        let parse = || {
            let mut parts = spec.split(';');
            let [rights, name, real] = parts.next().unwrap_or("").rsplitn(3, ':').collect::<Vec<_>>()[..]
            else {
                bail!("write it as real:virtual:ro or real:virtual:rw");
            };
            ensure!(name.starts_with('/') && normalise(name) != "/", "the virtual path must be like /data");
            let name = normalise(name);
            ensure!(!RESERVED.contains(&name.as_str()), "{name} is reserved");
            let real = place(real)
                .canonicalize()
                .ok()
                .filter(|real| real.is_dir())
                .with_context(|| format!("there is no folder {real}"))?;
            let sub = |part: &str| {
                let (folder, rights) = part.rsplit_once(':').context("write an exception as folder:ro")?;
                let folder = normalise(folder);
                anyhow::Ok((
                    follow(&real.join(inside(&folder, &name).unwrap_or(&folder[1..])))?,
                    rights.parse()?,
                ))
            };
            let overrides = parts.map(sub).collect::<Result<_>>()?;
            Ok(Self { name, real, rights: rights.parse()?, overrides, implied: false })
        };
        parse().with_context(|| format!("cannot mount {spec}"))
    }
}

/// An absolute path with no `.`, `..` or doubled slash.
pub fn normalise(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("/{}", parts.join("/"))
}

/// What follows `folder/` in `path`.
pub fn inside<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    path.strip_prefix(folder)
        .and_then(|rest| if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') })
}

/// Like `canonicalize`, but the path, or a link's target, need not exist yet.
pub fn follow(path: &Path) -> Result<PathBuf> {
    follow_from(PathBuf::new(), path)
}

fn follow_from(mut real: PathBuf, path: &Path) -> Result<PathBuf> {
    let mut left = path.to_owned();
    let mut links = 0;
    'next_link: loop {
        let mut parts = left.components();
        while let Some(part) = parts.next() {
            match part {
                Component::ParentDir => drop(real.pop()),
                Component::CurDir => {}
                _ => real.push(part),
            }
            if let (Component::Normal(_), Ok(target)) = (part, real.read_link()) {
                links += 1;
                ensure!(links <= 40, "it goes through a loop of links");
                real.pop();
                left = target.join(parts.as_path());
                continue 'next_link;
            }
        }
        return Ok(real);
    }
}

impl Mounts {
    /// A later mount replaces an earlier one of the same name.
    pub fn new(all: Vec<Mount>) -> Self {
        let mut mounts: Vec<Mount> = Vec::new();
        for mount in all {
            mounts.retain(|earlier| earlier.name != mount.name);
            mounts.push(mount);
        }
        Self(mounts)
    }

    pub fn all(&self) -> &[Mount] {
        &self.0
    }

    fn by_name<'a>(&self, path: &'a str) -> Option<(&Mount, &'a str)> {
        self.0
            .iter()
            .filter_map(|mount| Some((mount, inside(path, &mount.name)?)))
            .max_by_key(|(mount, _)| mount.name.len())
    }

    /// The mount that a real path belongs to: the user's before an implied one, then the deepest.
    pub fn holding(&self, real: &Path) -> Option<&Mount> {
        let holders = self.0.iter().filter(|mount| real.starts_with(&mount.real));
        holders.max_by_key(|mount| {
            (
                !mount.implied || mount.rights == Rights::ReadWrite,
                mount.real.as_os_str().len(),
                mount.name == WORKSPACE,
            )
        })
    }

    /// Where a normalised path points before links are followed. A real path inside a mount is understood.
    pub fn translate(&self, path: &str) -> Option<(&Mount, PathBuf)> {
        let as_real = || {
            self.holding(Path::new(path))
                .and_then(|mount| Some((mount, Path::new(path).strip_prefix(&mount.real).ok()?.into())))
        };
        match self.by_name(path) {
            // The scratch folder has the name of the system's. What is meant for that must not land here.
            Some((mount, rest)) if mount.implied && mount.name == "/tmp" && !rest.is_empty() => {
                let first = rest.split('/').next().unwrap_or(rest);
                let is_systems = Path::new("/tmp").join(first).exists() && !mount.real.join(first).exists();
                as_real().or((!is_systems).then(|| (mount, rest.into())))
            }
            Some((mount, rest)) => Some((mount, rest.into())),
            None => as_real(),
        }
    }

    pub fn resolve(&self, path: &str, base: &str) -> Result<Located> {
        self.locate(path, base, true)
    }

    /// For deleting and moving, which act on a link itself.
    pub fn resolve_entry(&self, path: &str, base: &str) -> Result<Located> {
        self.locate(path, base, false)
    }

    fn locate(&self, path: &str, base: &str, follows_last: bool) -> Result<Located> {
        ensure!(
            !path.trim().is_empty() && !path.contains('\0') && path.len() <= 4096,
            "{:?} is not a path",
            crate::words::brief(path, 60)
        );
        let names = || self.0.iter().map(|mount| mount.name.as_str()).collect::<Vec<_>>().join(", ");
        ensure!(!path.starts_with("~/"), "{path} is outside the mounts ({})", names());
        let absolute = normalise(&if path.starts_with('/') { path.into() } else { format!("{base}/{path}") });
        let (mount, rest) = self
            .translate(&absolute)
            .with_context(|| format!("{absolute} is outside the mounts ({})", names()))?;
        let asked = normalise(&format!("{}/{}", mount.name, rest.display()));
        let real = match rest.parent().zip(rest.file_name()).filter(|_| !follows_last) {
            Some((folder, name)) => follow_from(mount.real.clone(), folder).map(|folder| folder.join(name)),
            None => follow_from(mount.real.clone(), &rest),
        };
        let real = real.with_context(|| format!("cannot use {asked}"))?;
        let found = self.at(real.clone()).with_context(|| {
            format!("{asked} is a link to {}, which is outside the mounts", real.display())
        })?;
        let named = self.through(mount, real);
        // Another name for the same place must not escape the rules or the rights of the first.
        let rights = named.map_or(found.rights, |named| {
            if self.holding(&found.real).is_some_and(|holder| holder.real == mount.real) {
                named.rights
            } else {
                named.rights.min(found.rights)
            }
        });
        Ok(Located { asked, rights, ..found })
    }

    /// For a real path with no link in it.
    pub fn at(&self, real: PathBuf) -> Option<Located> {
        self.through(self.holding(&real)?, real)
    }

    fn through(&self, mount: &Mount, real: PathBuf) -> Option<Located> {
        let shown = normalise(&format!("{}/{}", mount.name, real.strip_prefix(&mount.real).ok()?.display()));
        let exceptions = mount.overrides.iter().filter(|(folder, _)| real.starts_with(folder));
        let rights = exceptions
            .max_by_key(|(folder, _)| folder.as_os_str().len())
            .map_or(mount.rights, |(_, rights)| *rights);
        Some(Located { asked: shown.clone(), shown, real, rights, root: mount.real.clone() })
    }

    /// Turns the real paths in a command's output into virtual ones.
    pub fn virtualise(&self, text: &str) -> String {
        let mut mounts: Vec<_> = self
            .0
            .iter()
            .filter(|mount| self.holding(&mount.real).is_some_and(|holder| holder.name == mount.name))
            .collect();
        mounts.sort_by_key(|mount| std::cmp::Reverse(mount.real.as_os_str().len()));
        let reals: Vec<_> = mounts
            .iter()
            .filter_map(|mount| Some((mount.real.to_str().filter(|real| real.len() > 1)?, &mount.name)))
            .collect();
        let in_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
        let mut out = String::with_capacity(text.len());
        let mut copied = 0;
        for at in memchr::memchr_iter(b'/', text.as_bytes()) {
            let ends_well = |real: &str| {
                text[at..]
                    .strip_prefix(real)
                    .is_some_and(|rest| !rest.trim_start_matches('.').starts_with(in_name))
            };
            if at >= copied
                && !text[..at].ends_with(|c| in_name(c) || c == '.')
                && let Some((real, name)) = reals.iter().find(|(real, _)| ends_well(real))
            {
                out += &text[copied..at];
                out += name;
                copied = at + real.len();
            }
        }
        out + &text[copied..]
    }
}
