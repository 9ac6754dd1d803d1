//! A real PostgreSQL server of a test's own, on a Unix socket.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use super::Ran;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

pub struct Postgres {
    folder: tempfile::TempDir,
    programs: PathBuf,
    pub url: String,
}

/// On the PATH, or where Debian keeps them.
fn programs() -> Option<PathBuf> {
    let debian = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path)
        .chain(debian.map(|version| version.path().join("bin")))
        .find_map(|folder| Some(folder.join("initdb").canonicalize().ok()?.parent()?.into()))
}

impl Postgres {
    /// `None` on a machine without PostgreSQL, unless `ORK_TEST_POSTGRES` demands it.
    pub fn start() -> Option<Self> {
        let Some(programs) = programs() else {
            assert!(std::env::var_os("ORK_TEST_POSTGRES").is_none(), "PostgreSQL's initdb was not found");
            eprintln!("skipped: PostgreSQL is not installed");
            return None;
        };
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        std::fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o777)).unwrap();
        let url = format!("postgres:///postgres?user=ork&host={}", folder.path().display());
        let server = Self { folder, programs, url };
        server
            .run("initdb", &["--no-sync", "--auth=trust", "--username=ork", "--encoding=UTF8", "--no-locale"])
            .ok();
        server.up();
        Some(server)
    }

    pub fn up(&self) {
        let options = format!("-c listen_addresses= -c fsync=off -k {}", self.folder.path().display());
        self.run("pg_ctl", &["start", "--wait", "--log=log", "-o", &options]).ok();
    }

    /// As a crash would: every connection is cut.
    pub fn down(&self) {
        self.run("pg_ctl", &["stop", "--wait", "--mode=immediate"]);
    }

    pub fn sql(&self, sql: &str) -> String {
        self.run("psql", &["-At", "-d", &self.url, "-c", sql]).ok().out.trim().into()
    }

    fn run(&self, program: &str, args: &[&str]) -> Ran {
        let mut command = Command::new(self.programs.join(program));
        command.args(args).current_dir(self.folder.path()).env("PGDATA", self.folder.path().join("data"));
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.output().unwrap().into()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.down();
    }
}
