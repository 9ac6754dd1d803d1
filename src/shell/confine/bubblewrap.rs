//! Confinement by namespaces: the command sees a file system made of the policy's paths alone.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};

use super::Policy;

/// Not looked up on the PATH, where a project could put its own.
fn program() -> &'static str {
    let places = ["/usr/bin/bwrap", "/usr/local/bin/bwrap", "/run/current-system/sw/bin/bwrap"];
    places.into_iter().find(|place| Path::new(place).exists()).unwrap_or(places[0])
}

/// Containers and some distributions forbid the namespaces that it needs. An error is a passing shortage,
/// which is no reason to confine less.
pub fn works() -> Result<bool> {
    let mut trial = Command::new(program());
    trial.args([
        "--unshare-all",
        "--ro-bind",
        "/",
        "/",
        "--proc",
        "/proc",
        "--dev",
        "/dev",
        "/bin/sh",
        "-c",
        ":",
    ]);
    let ran = match trial.env_clear().stdin(Stdio::null()).stdout(Stdio::null()).output() {
        Ok(ran) => ran,
        Err(error) if crate::disk::is_shortage(&error) => bail!("cannot start bubblewrap: {error}"),
        Err(_) => return Ok(false),
    };
    let said = String::from_utf8_lossy(&ran.stderr);
    let shortages = ["temporarily unavailable", "Too many open files", "Cannot allocate memory"];
    ensure!(!shortages.iter().any(|sign| said.contains(sign)), "cannot start bubblewrap: {}", said.trim());
    Ok(ran.status.success())
}

pub fn command(policy: &Policy, folder: &Path, shell: &str) -> Command {
    let mut command = Command::new(program());
    command.args([
        "--unshare-all",
        "--die-with-parent",
        "--new-session",
        "--cap-drop",
        "ALL",
        "--proc",
        "/proc",
        "--dev",
        "/dev",
        "--tmpfs",
        "/tmp",
    ]);
    command.args(policy.network.then_some("--share-net"));
    let read_only: Vec<_> = policy.read_only.iter().chain(&policy.exposed_home).cloned().collect();
    let lists = [
        ("--ro-bind", &policy.readable),
        ("--bind", &policy.writable),
        ("--bind", &policy.keeps),
        ("--ro-bind-try", &read_only),
    ];
    let mut binds: Vec<_> = lists
        .into_iter()
        .flat_map(|(how, paths)| paths.iter().map(move |path| (how, path.clone())))
        .collect();
    // A mount point cannot be renamed, so this keeps a protected path from being moved aside.
    let is_open = |folder: &&Path| {
        policy.writable.iter().any(|open| folder.starts_with(open) && folder != open)
            && !read_only.iter().any(|closed| folder.starts_with(closed))
    };
    let above = read_only.iter().flat_map(|path| path.ancestors().skip(1)).filter(is_open);
    binds.extend(
        above
            .filter(|folder| folder.symlink_metadata().is_ok_and(|found| found.is_dir()))
            .map(|folder| ("--bind", folder.to_owned())),
    );
    binds.retain(|(how, path)| *how != "--ro-bind-try" || !path.is_symlink());
    // Outer folders first, so that the inner ones stay on top.
    binds.sort_by(|a, b| a.1.cmp(&b.1));
    // Each mount takes time. Of those at one place only the last shows.
    binds.reverse();
    binds.dedup_by(|a, b| a.1 == b.1 && b.0 != "--ro-bind-try");
    binds.reverse();
    binds.dedup();
    // The folders that lead to a mount under /tmp are made here, and must not look writable.
    let mut made: Vec<PathBuf> = binds
        .iter()
        .filter(|(_, path)| path.starts_with("/tmp"))
        .map(|(_, path)| path.iter().take(3).collect())
        .collect();
    made.dedup();
    made.retain(|folder| binds.iter().all(|(_, path)| !folder.starts_with(path)));
    for folder in &made {
        command.arg("--tmpfs").arg(folder);
    }
    for (how, path) in &binds {
        let is_alone = || {
            let all = binds.iter().map(|(_, path)| path).chain(&policy.hidden);
            all.filter(|other| other.starts_with(path) || path.starts_with(other)).count() == 1
        };
        match link_into_usr(path).filter(|_| *how == "--ro-bind" && is_alone()) {
            Some(target) => command.arg("--symlink").args([&target, path]),
            None => command.arg(how).args([path, path]),
        };
    }
    for path in &policy.hidden {
        command.args(if path.is_dir() { &["--tmpfs"][..] } else { &["--ro-bind", "/dev/null"] }).arg(path);
    }
    for folder in made.iter().map(PathBuf::as_path).chain([Path::new("/")]) {
        command.arg("--remount-ro").arg(folder);
    }
    command.arg("--chdir").arg(folder).args(["--", shell]);
    command
}

/// `/bin` and its like are often such links, and `/usr` is always there.
fn link_into_usr(path: &Path) -> Option<PathBuf> {
    let target = Some(path).filter(|path| path.parent() == Some(Path::new("/")))?.canonicalize().ok()?;
    Some(target.strip_prefix("/").ok()?.to_owned())
        .filter(|target| target.starts_with("usr") && path != "/usr")
}
