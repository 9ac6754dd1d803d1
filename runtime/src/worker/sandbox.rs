//! What the operating system enforces on a worker, whatever happens inside its engine.

pub use platform::*;

#[cfg(target_os = "linux")]
mod platform {
    use std::collections::BTreeMap;
    use std::fs::File;
    use std::io::{self, Read};

    use anyhow::{Context, ensure};
    use landlock::{ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr};
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
        SeccompRule,
    };

    /// Memory, threads, clocks and the descriptors already open. Nothing here names a path, makes
    /// a socket, or reaches another process.
    #[rustfmt::skip]
    const ALLOWED: &[libc::c_long] = {
        use libc::*;
        &[
            SYS_read, SYS_write, SYS_writev, SYS_close, SYS_fstat, SYS_lseek,
            SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise,
            SYS_pkey_alloc, SYS_pkey_free, SYS_pkey_mprotect, SYS_membarrier,
            SYS_futex, SYS_set_robust_list, SYS_rseq, SYS_sched_yield, SYS_sched_getaffinity, SYS_getcpu,
            SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_restart_syscall,
            SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_gettimeofday, SYS_nanosleep,
            SYS_getpid, SYS_gettid, SYS_getrandom, SYS_getrusage, SYS_uname, SYS_sysinfo,
            SYS_exit, SYS_exit_group,
        ]
    };

    /// Takes files, sockets and programs away from the calling thread and its later children.
    pub fn confine() -> anyhow::Result<()> {
        // Best effort, as older kernels have no Landlock; the filter below is enough alone.
        let ruleset = Ruleset::default().handle_access(AccessFs::from_all(ABI::V5))?;
        ruleset.handle_access(AccessNet::from_all(ABI::V5))?.create()?.restrict_self()?;

        let mut rules: BTreeMap<_, _> = ALLOWED.iter().map(|call| (*call, Vec::new())).collect();
        let thread = libc::CLONE_THREAD as u64;
        for (call, argument, test, value) in [
            (libc::SYS_clone, 0, SeccompCmpOp::MaskedEq(thread), thread),
            (libc::SYS_tgkill, 0, SeccompCmpOp::Eq, std::process::id().into()),
            (libc::SYS_prlimit64, 0, SeccompCmpOp::Eq, 0),
            (libc::SYS_fcntl, 1, SeccompCmpOp::Eq, libc::F_DUPFD_CLOEXEC as u64),
        ] {
            let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value)?;
            rules.insert(call, vec![SeccompRule::new(vec![condition])?]);
        }
        // "Not implemented" makes glibc fall back from clone3, whose flags a filter cannot read.
        let refuse = SeccompAction::Errno(libc::ENOSYS as u32);
        let filter =
            SeccompFilter::new(rules, refuse, SeccompAction::Allow, std::env::consts::ARCH.try_into()?)?;
        Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
    }

    pub fn die_with(host: u32) -> anyhow::Result<()> {
        // SAFETY: neither call takes a pointer.
        unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        }
        ensure!(std::os::unix::process::parent_id() == host, "the host has gone");
        Ok(set_limit(libc::RLIMIT_CORE as _, 0)?)
    }

    fn set_limit(resource: libc::c_int, value: u64) -> io::Result<()> {
        // SAFETY: the pointer is to a live `rlimit`.
        let status =
            unsafe { libc::setrlimit(resource as _, &libc::rlimit { rlim_cur: value, rlim_max: value }) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    /// Caps writable memory. V8 reserves far more addresses than it uses, so `RLIMIT_AS` cannot serve.
    pub struct MemoryCap(io::Result<File>);

    impl MemoryCap {
        /// Before confinement.
        pub fn prepare() -> Self {
            Self(File::open("/proc/self/statm"))
        }

        /// After the engine has started, so that the cap counts from an idle worker.
        pub fn impose(self, bytes: u64) -> anyhow::Result<()> {
            let mut statm = String::new();
            self.0?.take(256).read_to_string(&mut statm)?;
            let pages: u64 = statm.split(' ').nth(5).context("cannot measure memory")?.parse()?;
            // SAFETY: takes no pointer.
            let idle = pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
            match set_limit(libc::RLIMIT_DATA as _, idle.saturating_add(bytes)) {
                // The user's own hard limit is lower still.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
                outcome => Ok(outcome?),
            }
        }
    }

    /// Never: the kernel holds the cap.
    pub async fn outgrows(_pid: Option<u32>, _bytes: u64) {
        std::future::pending().await
    }
}

#[cfg(target_os = "macos")]
mod platform {
    use std::ffi::{c_char, c_int};
    use std::time::Duration;

    unsafe extern "C" {
        fn sandbox_init(profile: *const c_char, flags: u64, error: *mut *mut c_char) -> c_int;
    }

    /// Takes files, sockets and programs away from the process.
    pub fn confine() -> anyhow::Result<()> {
        let profile = c"(version 1) (deny default) (allow sysctl-read) (allow dynamic-code-generation) \
                        (allow signal (target self)) (allow process-info* (target self))";
        let mut error = std::ptr::null_mut();
        // SAFETY: the profile is a C string, and `error` is a valid place for a pointer.
        anyhow::ensure!(unsafe { sandbox_init(profile.as_ptr(), 0, &mut error) } == 0, "Seatbelt refused");
        Ok(())
    }

    pub fn die_with(host: u32) -> anyhow::Result<()> {
        std::thread::spawn(move || {
            while std::os::unix::process::parent_id() == host {
                std::thread::sleep(Duration::from_millis(500));
            }
            crate::worker::quit(&"the host has gone")
        });
        Ok(())
    }

    /// macOS enforces no cap on memory, so the supervisor watches it: see [`outgrows`].
    pub struct MemoryCap;

    impl MemoryCap {
        pub fn prepare() -> Self {
            Self
        }

        pub fn impose(self, _bytes: u64) -> anyhow::Result<()> {
            Ok(())
        }
    }

    pub async fn outgrows(pid: Option<u32>, bytes: u64) {
        const IDLE_BYTES: u64 = 32 << 20;
        while footprint(pid.unwrap_or(0)) <= bytes.saturating_add(IDLE_BYTES) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    fn footprint(pid: u32) -> u64 {
        // SAFETY: all zeroes is a valid `rusage_info_v0`, which is the flavour asked for.
        unsafe {
            let mut usage: libc::rusage_info_v0 = std::mem::zeroed();
            libc::proc_pid_rusage(pid as c_int, libc::RUSAGE_INFO_V0, (&raw mut usage).cast());
            usage.ri_phys_footprint
        }
    }
}
