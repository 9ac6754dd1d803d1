//! Confinement. One policy lists what a command may read and write; each back end enforces it.

#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "macos")]
mod seatbelt;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};

use super::keeper::{Kept, Lifeline};
use super::{Shell, environment};
use crate::caller::Caller;
use crate::gate::{Access, Held, WorkingRoot};
use crate::mounts::Rights;
use crate::settings::{ConfinementMode, Settings};

pub const SETTING: &str = "Orkeon:Tools:Shell:Confinement";

const SYSTEM: [&str; 20] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/opt",
    "/nix",
    "/snap",
    "/sys",
    "/run/current-system",
    "/run/systemd/resolve",
    "/home/linuxbrew",
    "/System",
    "/Library",
    "/Applications",
    "/private/etc",
    "/private/var/db",
];

/// Under the home directory, beside those that have a variable.
const HOME_TOOLS: [&str; 10] = [
    ".bun",
    ".deno",
    ".sdkman",
    ".m2/repository",
    ".dotnet",
    ".nuget/packages",
    ".local/share/uv",
    ".local/share/pipx",
    ".local/share/pnpm",
    ".local/share/fnm",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Backend {
    None,
    Bubblewrap,
    Landlock,
    Seatbelt,
}

/// Real paths that exist. Everything else is out of reach.
#[derive(Debug, Default)]
pub struct Policy {
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Writable, but nothing in them may be deleted.
    pub keeps: Vec<PathBuf>,
    /// Closed again inside what is writable.
    pub read_only: Vec<PathBuf>,
    /// ork's home, if it lies inside what is writable. Not compared afterwards, as ork itself writes there.
    pub exposed_home: Option<PathBuf>,
    /// Closed again inside what is readable.
    pub hidden: Vec<PathBuf>,
    pub network: bool,
}

impl Shell {
    /// The error says why no command can run.
    pub fn backend(&self, settings: &Settings) -> Result<Backend> {
        if let Some(backend) = self.backend.get() {
            return Ok(*backend);
        }
        let wanted = settings.orkeon.tools.shell.confinement.mode;
        let fits = |mode| wanted == mode || wanted == ConfinementMode::Auto;
        let backend = match wanted {
            ConfinementMode::None => Backend::None,
            #[cfg(target_os = "linux")]
            _ if fits(ConfinementMode::Bubblewrap) && bubblewrap::works()? => Backend::Bubblewrap,
            #[cfg(target_os = "linux")]
            _ if fits(ConfinementMode::Landlock) && landlock::works()? => Backend::Landlock,
            #[cfg(target_os = "macos")]
            _ if fits(ConfinementMode::Seatbelt) => Backend::Seatbelt,
            _ => bail!(
                "commands cannot be confined here ({wanted:?}); install bubblewrap, \
                 or set {SETTING}:Mode to None to run them unconfined"
            ),
        };
        Ok(*self.backend.get_or_init(|| backend))
    }
}

impl Backend {
    /// The command that starts `program` under the policy, and under a keeper.
    pub(super) fn command(
        self,
        policy: &Policy,
        folder: &Path,
        program: &str,
        kept: Kept,
    ) -> Result<(Command, Lifeline)> {
        let (mut command, kept) = match self {
            #[cfg(target_os = "linux")]
            Self::Bubblewrap => (bubblewrap::command(policy, folder, program), Kept::Bubblewrap),
            #[cfg(target_os = "macos")]
            Self::Seatbelt => (seatbelt::command(policy, program), kept),
            _ => (Command::new(program), kept),
        };
        let lifeline = Lifeline::attach(command.current_dir(folder), kept)?;
        #[cfg(target_os = "linux")]
        if self == Self::Landlock {
            landlock::restrict(&mut command, policy)?;
        }
        Ok((command, lifeline))
    }
}

impl Policy {
    /// With `reads_only`, the mounts are closed to writing, whatever the command turns out to do.
    pub fn new(shell: &Shell, caller: &Caller, reads_only: bool) -> Self {
        let settings = &shell.settings;
        let state = shell.settings.state();
        let confinement = &settings.orkeon.tools.shell.confinement;
        let mut policy = Self {
            network: confinement.allow_network,
            hidden: shell.gate.paths.private.clone(),
            ..Self::default()
        };
        policy.readable.extend(
            SYSTEM.map(PathBuf::from).into_iter().chain(toolchains()).chain([state.join("gitconfig")]),
        );
        policy.readable.extend(confinement.read_only_paths.iter().map(|path| settings.path(path)));
        policy.writable.extend(confinement.writable_paths.iter().map(|path| settings.path(path)));
        policy.writable.extend([state.join("tmp"), state.join("shell-home")]);
        let reads_only = reads_only || caller.all::<Held>().any(|held| held.access == Access::Read);
        let root = caller.nearest::<WorkingRoot>().and_then(|root| shell.mounts.resolve(&root.0, "/").ok());
        for mount in shell.mounts.all() {
            policy.readable.push(mount.real.clone());
            let git = git_folders(&mount.real);
            policy.readable.extend(git.clone());
            for (path, rights) in
                [(mount.real.clone(), mount.rights)].into_iter().chain(mount.overrides.clone())
            {
                match (rights, &root) {
                    (Rights::ReadOnly, _) if !mount.implied => policy.read_only.push(path),
                    (Rights::ReadOnly, _) => {}
                    _ if reads_only => {}
                    (_, Some(root)) => {
                        policy.writable.extend(root.real.starts_with(&path).then(|| root.real.clone()))
                    }
                    (Rights::NoDelete, _) => policy.keeps.push(path),
                    (Rights::ReadWrite, _) => policy.writable.extend(git.iter().cloned().chain([path])),
                }
            }
            policy.read_only.extend(
                git.iter().flat_map(|git| ["config", "hooks", "commondir"].map(|name| git.join(name))),
            );
        }
        policy.read_only.extend(shell.gate.paths.protected());
        // In a linked worktree `.git` is a file, which says where the configuration is.
        for path in policy.read_only.iter_mut().filter(|path| path.parent().is_some_and(Path::is_file)) {
            path.pop();
        }
        let open: Vec<_> = policy.writable.iter().chain(&policy.keeps).cloned().collect();
        policy.read_only.retain(|path| open.iter().any(|open| path.starts_with(open)));
        let holds_home = |open: &PathBuf| settings.home.starts_with(open) && settings.home != *open;
        policy.exposed_home = open.iter().any(holds_home).then(|| settings.home.clone());
        policy.hidden.retain(|path| open.iter().chain(&policy.readable).any(|open| path.starts_with(open)));
        for list in [&mut policy.readable, &mut policy.writable, &mut policy.keeps, &mut policy.hidden] {
            list.retain(|path| path.exists());
            list.sort();
            list.dedup();
        }
        policy
    }
}

/// The programs on the PATH, and what they need beside them.
fn toolchains() -> Vec<PathBuf> {
    let home = std::env::home_dir().unwrap_or_else(|| "/".into());
    let mut folders: Vec<_> = HOME_TOOLS.iter().map(|folder| home.join(folder)).collect();
    for (name, folder) in environment::toolchain_homes() {
        match name {
            // These two hold credentials beside their programs.
            "CARGO_HOME" => {
                folders.extend(["bin", "registry", "git", "config.toml", "env"].map(|part| folder.join(part)))
            }
            "PYTHONUSERBASE" => folders.extend(["bin", "lib"].map(|part| folder.join(part))),
            _ => folders.push(folder),
        }
    }
    for folder in std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .filter(|folder| folder.is_absolute() && !home.starts_with(folder))
    {
        let prefix = folder.parent().filter(|prefix| {
            folder.ends_with("bin") && !home.starts_with(prefix) && !prefix.ends_with(".local")
        });
        folders.extend(prefix.into_iter().flat_map(|prefix| {
            ["lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"].map(|part| prefix.join(part))
        }));
        folders.push(folder);
    }
    folders.retain(|folder| !SYSTEM.iter().any(|system| folder.starts_with(system)));
    folders
}

/// The folders outside a linked worktree that git keeps its data in.
fn git_folders(worktree: &Path) -> Vec<PathBuf> {
    let read = |file: PathBuf| std::fs::read_to_string(file).ok();
    let find = || {
        let own = worktree
            .join(read(worktree.join(".git"))?.strip_prefix("gitdir:")?.trim())
            .canonicalize()
            .ok()?;
        // The repository must point back, or a `.git` file could open any folder.
        let back = own.join(read(own.join("gitdir"))?.trim()).canonicalize().ok()?;
        let common = own.join(read(own.join("commondir"))?.trim()).canonicalize().ok()?;
        (back == worktree.join(".git") && own.parent()? == common.join("worktrees"))
            .then(|| vec![common, own])
    };
    find().unwrap_or_default()
}

/// What to add to a failed command's output, if confinement may be the cause.
pub fn explain(backend: Backend, policy: &Policy, project: &Path, output: &str) -> Option<String> {
    let output = output.to_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
    let network = !policy.network
        && says(&[
            "network is unreachable",
            "could not resolve",
            "couldn't connect",
            "failed to connect",
            "name resolution",
            "eai_again",
            "enotfound",
            "connection refused",
            "econnrefused",
            "socket",
        ]);
    let files = says(&[
        "read-only file system",
        "permission denied",
        "operation not permitted",
        "eacces",
        "erofs",
        "resource busy",
    ]);
    // Under bubblewrap, what is out of reach is simply not there.
    let absent = backend == Backend::Bubblewrap
        && says(&["no such file", "directory nonexistent"])
        && says(&[" /", "'/", "../"]);
    let repository = says(&["not a git repository"])
        .then(|| project.ancestors().find(|folder| folder.join(".git").exists()))
        .flatten()
        .filter(|top| *top != project);
    let advice = match (network, files || absent) {
        _ if backend == Backend::None => return None,
        _ if repository.is_some() => format!(
            "the repository begins above the project; start ork in {}, or add that to {SETTING}:ReadOnlyPaths",
            repository?.display()
        ),
        (true, _) => format!("it has no network unless {SETTING}:AllowNetwork is true"),
        (_, true) => format!(
            "it reaches only the mounts and the toolchains, and cannot change protected files; \
             see {SETTING}:ReadOnlyPaths, :WritablePaths, :AllowNetwork and :Mode"
        ),
        _ => return None,
    };
    Some(format!("ork: this command ran confined ({backend:?}), which may be why it failed: {advice}"))
}
