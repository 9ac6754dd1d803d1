//! Confinement on macOS. Paths are passed as parameters, so none is ever read as profile text.

use std::process::Command;

use super::Policy;

const BASE: &str = r#"(version 1) (deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm pseudo-tty user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (subpath "/dev") (subpath "/private/var/select"))
(allow file-write-data (literal "/dev/null") (subpath "/dev/fd"))
"#;

const NETWORK: &str = r#"(allow network* system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd"))
"#;

pub fn command(policy: &Policy, shell: &str) -> Command {
    let mut command = Command::new("/usr/bin/sandbox-exec");
    let mut profile = format!("{BASE}{}", if policy.network { NETWORK } else { "" });
    // The last rule that matches wins.
    let lists = [
        ("allow file-read* file-map-executable", &policy.readable),
        ("allow file-read* file-write* file-map-executable", &policy.writable),
        ("allow file-read* file-write-create file-write-data", &policy.keeps),
        ("deny file-write*", &policy.read_only),
        ("deny file-read* file-write*", &policy.hidden),
    ];
    for (number, (rule, path)) in
        lists.into_iter().flat_map(|(rule, paths)| paths.iter().map(move |path| (rule, path))).enumerate()
    {
        profile += &format!("({rule} (subpath (param \"P{number}\")))\n");
        command.arg(format!("-DP{number}={}", path.display()));
    }
    command.args(["-p", &profile, "--", shell]);
    command
}
