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
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::Policy;

const ABI_WANTED: ABI = ABI::V6;
const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/shm", "/dev/tty"];

fn supports(abi: ABI) -> Result<bool> {
    let rules = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    match rules.handle_access(AccessFs::from_all(abi)).and_then(Ruleset::create).map_err(anyhow::Error::new) {
        Err(error) if crate::disk::is_shortage(&*error) => Err(error),
        made => Ok(made.is_ok()),
    }
}

pub fn works() -> Result<bool> {
    supports(ABI::V1)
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

pub fn restrict(command: &mut Command, policy: &Policy) -> Result<()> {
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
    let restrict = move || {
        let restricted = ruleset.take().is_some_and(|ruleset| ruleset.restrict_self().is_ok())
            && seccompiler::apply_filter(&filter).is_ok();
        if restricted { Ok(()) } else { Err(io::ErrorKind::PermissionDenied.into()) }
    };
    // SAFETY: the closure only makes system calls; everything it needs was built above.
    unsafe { command.pre_exec(restrict) };
    Ok(())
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
    let mut refused: BTreeMap<_, _> =
        always.into_iter().chain(offline).map(|call| (call, Vec::new())).collect();
    // Before Linux 6.2 Landlock lets any file be emptied, by its path or by opening it to read.
    if !supports(ABI::V3)? {
        let flags = SeccompCmpOp::MaskedEq((libc::O_ACCMODE | libc::O_TRUNC) as u64);
        let opens = [
            (libc::SYS_openat, 2),
            #[cfg(target_arch = "x86_64")]
            (libc::SYS_open, 1),
        ];
        for (call, place) in opens {
            let empties =
                SeccompCondition::new(place, SeccompCmpArgLen::Dword, flags.clone(), libc::O_TRUNC as u64)?;
            refused.insert(call, vec![SeccompRule::new(vec![empties])?]);
        }
        refused.insert(libc::SYS_truncate, Vec::new());
    }
    let filter = SeccompFilter::new(
        refused,
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(filter.try_into()?)
}
