//! The project's SQLite database. One thread owns it, opens it on first use and runs jobs in the
//! order given; the jobs that are waiting share one commit.

mod claim;
mod database;
mod postgres;
mod schema;
mod vault;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::oneshot;

use crate::disk;
pub use claim::Claim;
pub use database::{Cell, Database};
pub use vault::{KEY_NEEDED, Key, Locked, Resealed, SEALED, Vault};
use writer::{Job, Writer};

const PATIENCE: Duration = Duration::from_secs(30);

type Alarm = Arc<dyn Fn(&str) + Send + Sync>;

enum Lane {
    Thread(mpsc::Sender<Job>),
    /// No thread could be had, so each job is done as it comes.
    Here(Box<Writer>),
}

pub struct Store {
    path: PathBuf,
    alarm: Alarm,
    pub vault: Arc<Vault>,
    jobs: Mutex<Option<Lane>>,
}

impl Store {
    pub fn new(folder: &Path, alarm: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            path: folder.join("ork.db"),
            alarm: Arc::new(alarm),
            vault: Arc::default(),
            jobs: Mutex::default(),
        }
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// A file that says that the database is encrypted, so that a start with no key need not open it.
    pub fn encryption_mark(&self) -> PathBuf {
        self.folder().join("encrypted")
    }

    /// False until something has been stored for this project.
    pub fn exists(&self) -> bool {
        self.jobs.lock().is_some() || self.path.exists()
    }

    /// Opens the database now, for a caller that will soon wait on it.
    pub fn prepare(&self) {
        self.write(|_| Ok(()));
    }

    /// Returns at once. If the database cannot take it now, `work` is called again when it can.
    pub fn write(&self, work: impl Fn(&Connection) -> Result<()> + Send + 'static) {
        self.send(Job { work: Box::new(work), done: None, must_last: false });
    }

    /// Resolves once this job is committed, and every earlier one that can be.
    pub fn run<T: Send + 'static, W: FnOnce(&Connection) -> Result<T> + Send + 'static>(
        &self,
        work: W,
    ) -> impl Future<Output = Result<T>> + use<T, W> {
        self.run_as(work, false)
    }

    /// With `must_last`, what is committed by then survives a power cut.
    fn run_as<T: Send + 'static, W: FnOnce(&Connection) -> Result<T> + Send + 'static>(
        &self,
        work: W,
        must_last: bool,
    ) -> impl Future<Output = Result<T>> + use<T, W> {
        let (value, valued) = oneshot::channel();
        let (done, committed) = oneshot::channel();
        let mut once = Some((work, value));
        self.send(Job {
            work: Box::new(move |db| {
                let (work, value) = once.take().context("the job has been done")?;
                work(db).map(|result| drop(value.send(result)))
            }),
            done: Some(Box::new(|outcome| drop(done.send(outcome)))),
            must_last,
        });
        async {
            committed.await??;
            Ok(valued.await?)
        }
    }

    pub async fn flush(&self) {
        if self.jobs.lock().is_some() {
            drop(self.run(|_| Ok(())).await);
        }
    }

    /// Rewrites the file and empties its log, which may both still hold values that were replaced.
    pub async fn erase_leftovers(&self) -> Result<()> {
        let path = self.path.clone();
        let erase = move || {
            Ok(open(&path, schema::MIGRATIONS)?.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?)
        };
        tokio::task::spawn_blocking(erase).await?
    }

    /// Ends the thread, once it has done what it was given.
    pub fn close(&self) {
        self.jobs.lock().take();
    }

    fn send(&self, job: Job) {
        let writer = || Writer::new(self.path.clone(), self.alarm.clone());
        let start = || {
            let (sender, receiver) = mpsc::channel();
            let own = writer();
            match std::thread::Builder::new().spawn(move || own.serve(&receiver)) {
                Ok(_) => Lane::Thread(sender),
                Err(_) => Lane::Here(writer().into()),
            }
        };
        match self.jobs.lock().get_or_insert_with(start) {
            Lane::Thread(jobs) => drop(jobs.send(job)),
            Lane::Here(writer) => writer.take(vec![job]),
        }
    }
}

/// Entry N of `migrations` takes format N to format N + 1.
pub fn open(path: &Path, migrations: &[&str]) -> Result<Connection> {
    disk::create_private_folder(path.parent().context("it has no folder")?)?;
    let mut db = Connection::open(path)?;
    db.busy_timeout(PATIENCE)?;
    // Before anything is written: a damaged or newer file stays as it is.
    let is_new = schema::version(&db, migrations)? == 0;
    if is_new {
        std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        // An empty file has nothing to lose to a power cut, so its set-up waits for no disk.
        db.pragma_update(None, "synchronous", "OFF")?;
        // SQLite does not wait for a lock when it changes the journal mode.
        let started = Instant::now();
        while let Err(error) = db.pragma_update(None, "journal_mode", "WAL") {
            anyhow::ensure!(
                error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy)
                    && started.elapsed() < PATIENCE,
                error
            );
            std::thread::sleep(Duration::from_millis(2));
        }
    }
    schema::migrate(&mut db, migrations)?;
    // In WAL mode a commit survives the process without waiting for the disk. Without a limit, the
    // log would stay as large as the largest commit ever made.
    db.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA wal_autocheckpoint = 500;
         PRAGMA journal_size_limit = 8388608",
    )?;
    Ok(db)
}

/// For a session, a run or a lease.
pub fn new_id() -> String {
    format!("{:012x}", fastrand::u64(..1 << 48))
}

/// Whether the file is damaged: SQLite says so, or a column holds what was never put there.
pub fn is_damage(error: &anyhow::Error) -> bool {
    use rusqlite::Error::{IntegralValueOutOfRange, InvalidColumnType, Utf8Error};
    use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
    error.downcast_ref::<rusqlite::Error>().is_some_and(|error| {
        matches!(error, Utf8Error(..) | InvalidColumnType(..) | IntegralValueOutOfRange(..))
            || matches!(error.sqlite_error_code(), Some(DatabaseCorrupt | NotADatabase))
    })
}

/// Milliseconds since 1970, as the database keeps times.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
