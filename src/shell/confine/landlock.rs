//! Confinement with no set-up: Landlock for files, and seccomp for sockets.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    Scope, path_beneath_rules,
};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::Policy;

const ABI_WANTED: ABI = ABI::V6;
const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/shm", "/dev/tty"];

pub fn works() -> bool {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V1))
        .and_then(Ruleset::create)
        .is_ok()
}

/// Landlock only opens. To leave something closed inside a folder, its other entries are opened.
fn around(folder: &Path, closed: &[PathBuf]) -> Vec<PathBuf> {
    match closed.iter().filter(|path| path.starts_with(folder)).min() {
        None => vec![folder.into()],
        Some(path) if path == folder => Vec::new(),
        Some(_) => {
            let entries = folder
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
            entries.flat_map(|entry| around(&entry.path(), closed)).collect()
        }
    }
}

pub fn command(policy: &Policy, shell: &str) -> Result<Command> {
    let all = AccessFs::from_all(ABI_WANTED);
    let read = AccessFs::from_read(ABI_WANTED);
    let mut ruleset = Ruleset::default().handle_access(all)?.scope(Scope::from_all(ABI_WANTED))?.create()?;
    let no_delete = all & !(AccessFs::RemoveFile | AccessFs::RemoveDir | AccessFs::Refer);
    // Files made later in a folder that was opened piecemeal cannot be used, so a project is
    // opened whole, and only a folder as wide as the home directory is cut around its secrets.
    let home = std::env::home_dir().unwrap_or_default();
    for (folders, rights) in [(&policy.readable, read), (&policy.writable, all), (&policy.keeps, no_delete)] {
        for folder in folders {
            let closed = if home.starts_with(folder) || !policy.writable.contains(folder) {
                &policy.hidden[..]
            } else {
                &[]
            };
            ruleset = ruleset.add_rules(
                path_beneath_rules([folder], BitFlags::from(AccessFs::ReadDir)).filter(|_| folder.is_dir()),
            )?;
            ruleset = ruleset.add_rules(path_beneath_rules(around(folder, closed), rights))?;
        }
    }
    let mut ruleset = Some(
        ruleset
            .add_rules(path_beneath_rules(["/proc"], read))?
            .add_rules(path_beneath_rules(DEVICES, all))?,
    );
    let filter = filter(policy.network)?;
    let mut command = Command::new(shell);
    let restrict = move || {
        let restricted = ruleset.take().is_some_and(|ruleset| ruleset.restrict_self().is_ok())
            && seccompiler::apply_filter(&filter).is_ok();
        if restricted { Ok(()) } else { Err(io::ErrorKind::PermissionDenied.into()) }
    };
    // SAFETY: the closure only makes system calls; everything it needs was built above.
    unsafe { command.pre_exec(restrict) };
    Ok(command)
}

/// A local socket can reach a daemon that is not confined, so no network means no socket at all.
fn filter(network: bool) -> Result<BpfProgram> {
    let always = [
        libc::SYS_io_uring_setup,
        libc::SYS_ptrace,
        libc::SYS_process_vm_readv,
        libc::SYS_process_vm_writev,
        libc::SYS_keyctl,
        libc::SYS_add_key,
        libc::SYS_request_key,
        libc::SYS_bpf,
        libc::SYS_init_module,
        libc::SYS_finit_module,
        libc::SYS_kexec_load,
        libc::SYS_open_by_handle_at,
    ];
    let offline = [libc::SYS_socket, libc::SYS_connect].into_iter().filter(|_| !network);
    let refused: BTreeMap<_, _> = always.into_iter().chain(offline).map(|call| (call, Vec::new())).collect();
    let filter = SeccompFilter::new(
        refused,
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(filter.try_into()?)
}
