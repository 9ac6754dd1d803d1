//! `ork` on a pseudo-terminal, with the screen as a user would see it.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::{Arc, Mutex};

use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};

use super::{Project, eventually};

pub struct Pty {
    pub child: Child,
    master: File,
    slave: File,
    parser: Arc<Mutex<vt100::Parser>>,
}

impl Pty {
    pub fn start(project: &Project, args: &[&str]) -> Self {
        Self::sized(project, args, 100)
    }

    pub fn sized(project: &Project, args: &[&str], columns: u16) -> Self {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
        let name = pty::ptsname(&master, Vec::new()).unwrap();
        let slave = File::from(
            rustix::fs::open(
                &name,
                rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC,
                rustix::fs::Mode::empty(),
            )
            .unwrap(),
        );
        termios::tcsetwinsize(&slave, Winsize { ws_row: 200, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
        let mut command = project.ork_command(args);
        let end = || slave.try_clone().unwrap();
        command.stdin(end()).stdout(end()).stderr(end());
        // SAFETY: the closure only makes system calls.
        unsafe {
            command.pre_exec(|| {
                Ok(rustix::process::setsid()
                    .and_then(|_| rustix::process::ioctl_tiocsctty(rustix::stdio::stdin()))?)
            })
        };
        let master = File::from(master);
        let parser =
            Arc::new(Mutex::new(vt100::Parser::new(200.try_into().unwrap(), columns.try_into().unwrap(), 0)));
        let mut reader = master.try_clone().unwrap();
        let screen = parser.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                screen.lock().unwrap().process(&buffer[..count]);
            }
        });
        Self { child: command.spawn().unwrap(), master, slave, parser }
    }

    pub fn screen(&self) -> String {
        let parser = self.parser.lock().unwrap();
        parser
            .screen()
            .rows(0, u16::MAX)
            .map(|row| row.trim_end().to_owned() + "\n")
            .collect::<String>()
            .trim_end()
            .into()
    }

    /// The screen with its colours.
    pub fn formatted(&self) -> String {
        self.parser.lock().unwrap().screen().contents_formatted()
    }

    pub fn press(&self, keys: &str) -> &Self {
        (&self.master).write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    pub fn shows(&self, text: &str) -> &Self {
        assert!(
            eventually(|| self.screen().contains(text)),
            "{text:?} is not on the screen:\n{}",
            self.screen()
        );
        self
    }

    #[track_caller]
    pub fn ends_with(&self, text: &str) -> &Self {
        assert!(
            eventually(|| self.screen().ends_with(text)),
            "the screen does not end with {text:?}:\n{}",
            self.screen()
        );
        self
    }

    /// Waits for an empty prompt.
    #[track_caller]
    pub fn ready(&self) -> &Self {
        self.ends_with(">")
    }

    /// Types a line at the prompt, and waits until it has been taken.
    #[track_caller]
    pub fn enter(&self, line: &str) -> &Self {
        self.ready().press(line).ends_with(line).press("\r")
    }

    /// Also checks that the terminal is as it was.
    #[track_caller]
    pub fn exits(&mut self, code: i32) {
        assert!(
            eventually(|| self.child.try_wait().unwrap().is_some()),
            "ork still runs:\n{}",
            self.screen()
        );
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.screen());
        // Once its session has ended, macOS refuses to tell.
        assert!(
            termios::tcgetattr(&self.slave)
                .map_or(true, |modes| modes.local_modes.contains(LocalModes::ICANON | LocalModes::ECHO))
        );
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}
