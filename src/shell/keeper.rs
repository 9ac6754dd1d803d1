//! A small process between ork and each program that it starts. It adopts whatever the program
//! leaves behind, and ends all of that when the program ends, when ork says so, or when ork dies.
//!
//! It is a fork of a process with threads, so it makes only system calls, and allocates nothing.

use std::io::{self, Write};
use std::mem::zeroed;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGKILL, SIGTERM, c_int, pid_t};

/// How long what a program has started may outlast it, to finish its output.
const LINGER: Duration = Duration::from_millis(150);
/// Between the polite signal and the final one, once ork or the program has gone.
const AT_DEATH: Duration = Duration::from_millis(300);
/// The unit of the one byte that ork sends.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Kept {
    Command,
    Server,
    /// What the user's own line has detached on purpose stays, unless the line is stopped.
    UsersLine,
    /// Its one child leads the command's group, and the kernel ends all of them with it.
    Bubblewrap,
}

/// ork's end of a line to the keeper. Closing it, as ork does however it dies, stops the program.
pub struct Lifeline(UnixStream);

impl Lifeline {
    /// The child that `command` spawns is the keeper, which exits as the program did, once all has gone.
    /// Call before any other `pre_exec`: those are for the program alone.
    pub fn attach(command: &mut Command, kept: Kept) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        // SAFETY: see the head of this file.
        unsafe { command.pre_exec(move || divide(theirs.as_raw_fd(), kept)) };
        Ok(Self(ours))
    }

    /// Signals politely, and kills what is left after `grace`.
    pub fn stop(&self, grace: Duration) {
        drop((&self.0).write(&[grace.div_duration_f32(TICK) as u8]));
    }
}

/// Returns only in the process that becomes the program.
fn divide(lifeline: RawFd, kept: Kept) -> io::Result<()> {
    extern "C" fn wake(_: c_int) {}
    // SAFETY: each pointer is to a live value, and a `sigset_t` may be all zeroes.
    unsafe {
        let (mut all, mut before) = (zeroed(), zeroed());
        libc::sigfillset(&mut all);
        libc::sigprocmask(libc::SIG_SETMASK, &all, &mut before);
        libc::signal(SIGCHLD, wake as *const () as libc::sighandler_t);
        // A session of its own has no terminal to ask for a password on.
        rustix::process::setsid()?;
        #[cfg(target_os = "linux")]
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                libc::setpgid(0, 0);
                #[cfg(target_os = "linux")]
                libc::prctl(libc::PR_SET_PDEATHSIG, SIGKILL);
                libc::sigprocmask(libc::SIG_SETMASK, &before, null_mut());
                Ok(())
            }
            program => {
                libc::setpgid(program, program);
                let_go_of_ork(lifeline);
                Keeper { program, kept, status: None }.keep()
            }
        }
    }
}

/// Keeps the lifeline alone, as descriptor 0: ork's locks and pipes must close when ork closes them.
fn let_go_of_ork(lifeline: RawFd) {
    // SAFETY: nothing in this process uses the other descriptors again.
    unsafe {
        libc::dup2(lifeline, 0);
        #[cfg(target_os = "linux")]
        {
            // Under another name, it outlasts a `killall -9 ork`. Its memory is not for a core file.
            libc::prctl(libc::PR_SET_NAME, c"keeper".as_ptr());
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            if libc::syscall(libc::SYS_close_range, 1, u32::MAX, 0) == 0 {
                return;
            }
        }
        for descriptor in 1..libc::getdtablesize().min(1 << 20) {
            libc::close(descriptor);
        }
    }
}

struct Keeper {
    /// Also the id of its process group.
    program: pid_t,
    kept: Kept,
    status: Option<c_int>,
}

impl Keeper {
    fn keep(mut self) -> ! {
        let grace = loop {
            self.reap();
            if self.status.is_some() {
                break None;
            }
            if wait(true) {
                let mut ticks = 0u8;
                // SAFETY: the pointer is to one live byte.
                let is_told = unsafe { libc::read(0, (&raw mut ticks).cast(), 1) } == 1;
                break Some(if is_told { TICK * ticks.into() } else { AT_DEATH });
            }
        };
        let own = std::process::id() as pid_t;
        match (grace, self.kept) {
            (None, Kept::Bubblewrap) => self.exit(),
            (None, Kept::UsersLine) => {
                self.wait_for(LINGER, false);
                signal(-self.program, SIGKILL);
                self.exit()
            }
            (None, Kept::Command) => {
                self.wait_for(LINGER, true);
                self.ask_to_end(AT_DEATH);
            }
            (None, Kept::Server) => {}
            (Some(grace), _) => self.ask_to_end(grace),
        }
        signal(-self.program, SIGKILL);
        // The children of each that dies are adopted in their turn.
        while self.reap() && each_child(own, |child| signal(child, SIGKILL)) {
            wait(false);
        }
        self.exit()
    }

    fn ask_to_end(&mut self, grace: Duration) {
        let own = std::process::id() as pid_t;
        if self.kept == Kept::Bubblewrap {
            // Told itself, bubblewrap would leave at once, and the command have no time to tidy up.
            each_child(self.program, |child| signal(-child, SIGTERM));
        } else {
            signal(-self.program, SIGTERM);
            // SAFETY: takes no pointer.
            each_child(
                own,
                |child| unsafe { libc::getpgid(child) } != self.program && signal(child, SIGTERM),
            );
        }
        self.wait_for(grace, true);
    }

    /// Whether any child is left.
    fn reap(&mut self) -> bool {
        loop {
            let mut status = 0;
            // SAFETY: the pointer is to a live integer.
            match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
                found @ ..=0 => return found == 0,
                ended if ended == self.program => self.status = Some(status),
                _ => {}
            }
        }
    }

    /// Until the program's group is empty and, `with_detached`, no other child is left either.
    fn wait_for(&mut self, limit: Duration, with_detached: bool) {
        let started = Instant::now();
        while ((self.reap() && with_detached) || signal(-self.program, 0)) && started.elapsed() < limit {
            wait(false);
        }
    }

    fn exit(&self) -> ! {
        let status = self.status.unwrap_or(SIGKILL);
        // SAFETY: the pointer is to a live `sigset_t`, which may be all zeroes.
        unsafe {
            if libc::WIFSIGNALED(status) {
                let mut fatal = zeroed();
                libc::sigaddset(&mut fatal, libc::WTERMSIG(status));
                libc::signal(libc::WTERMSIG(status), libc::SIG_DFL);
                libc::sigprocmask(libc::SIG_UNBLOCK, &fatal, null_mut());
                signal(libc::getpid(), libc::WTERMSIG(status));
            }
            libc::_exit(libc::WEXITSTATUS(status))
        }
    }
}

/// Whether it reached a process.
fn signal(target: pid_t, signal: c_int) -> bool {
    // SAFETY: takes no pointer.
    unsafe { libc::kill(target, signal) == 0 }
}

/// Sleeps until a child ends, and at most until ork speaks (true) or else for one tick.
fn wait(for_ork: bool) -> bool {
    // SAFETY: each pointer is null or to a live value, and both kinds of set may be all zeroes.
    unsafe {
        let (mut blocked, mut readable) = (zeroed(), zeroed());
        libc::sigfillset(&mut blocked);
        libc::sigdelset(&mut blocked, SIGCHLD);
        libc::FD_SET(0, &mut readable);
        let tick = libc::timespec { tv_sec: 0, tv_nsec: TICK.as_nanos() as _ };
        let limit = if for_ork { std::ptr::null() } else { &raw const tick };
        libc::pselect(for_ork.into(), &mut readable, null_mut(), null_mut(), limit, &blocked) > 0
    }
}

/// Whether `visit` was true for any. Only Linux lists them, so elsewhere a keeper reaches just the group.
fn each_child(parent: pid_t, visit: impl Fn(pid_t) -> bool) -> bool {
    use rustix::fs::{CWD, Mode, OFlags, open, readlinkat_raw};
    let number = |text: &[u8]| str::from_utf8(text).ok()?.parse::<pid_t>().ok().filter(|id| *id > 0);
    let (mut path, mut list) = ([0; 64], [0; 4096]);
    let mut read = || {
        // The /proc of another namespace would give the numbers of other processes.
        let length = readlinkat_raw(CWD, c"/proc/self", &mut list[..]).ok()?;
        number(&list[..length]).filter(|own| *own as u32 == std::process::id())?;
        write!(&mut path[..], "/proc/{parent}/task/{parent}/children").ok()?;
        let file =
            open(std::ffi::CStr::from_bytes_until_nul(&path).ok()?, OFlags::RDONLY, Mode::empty()).ok()?;
        rustix::io::read(file, &mut list[..]).ok()
    };
    let length = read().unwrap_or(0);
    let whole = list[..length].split_inclusive(|byte| *byte == b' ').filter_map(|id| id.strip_suffix(b" "));
    whole.filter_map(number).filter(|child| visit(*child)).count() > 0
}
