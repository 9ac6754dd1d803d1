//! The project's SQLite database. One thread owns it, opens it on first use and runs jobs in the
//! order given; the jobs that are waiting share one commit.

mod claim;
mod database;
mod postgres;
mod schema;
mod vault;

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::oneshot;

use crate::disk;
pub use claim::Claim;
pub use database::{Cell, Database};
pub use vault::{KEY_NEEDED, Key, Locked, SEALED, Vault};

const PATIENCE: Duration = Duration::from_secs(30);

type Alarm = Arc<dyn Fn(&str) + Send + Sync>;
type Work = Box<dyn FnOnce(&Connection) -> Result<()> + Send>;

struct Job {
    work: Work,
    /// Told once the commit is known. Without it, a failure goes to the store's alarm.
    done: Option<Box<dyn FnOnce(Result<()>) + Send>>,
}

pub struct Store {
    path: PathBuf,
    alarm: Alarm,
    pub vault: Arc<Vault>,
    jobs: Mutex<Option<mpsc::Sender<Job>>>,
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

    /// Returns at once.
    pub fn write(&self, work: impl FnOnce(&Connection) -> Result<()> + Send + 'static) {
        self.send(Job { work: Box::new(work), done: None });
    }

    /// Resolves once this job, and so every earlier one, is committed.
    pub fn run<T: Send + 'static, W: FnOnce(&Connection) -> Result<T> + Send + 'static>(
        &self,
        work: W,
    ) -> impl Future<Output = Result<T>> + use<T, W> {
        let (value, valued) = oneshot::channel();
        let (done, committed) = oneshot::channel();
        self.send(Job {
            work: Box::new(|db| work(db).map(|result| drop(value.send(result)))),
            done: Some(Box::new(|outcome| drop(done.send(outcome)))),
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
    async fn erase_leftovers(&self) -> Result<()> {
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
        let mut jobs = self.jobs.lock();
        let jobs = jobs.get_or_insert_with(|| {
            let (sender, receiver) = mpsc::channel();
            let path = self.path.clone();
            let alarm = self.alarm.clone();
            std::thread::spawn(move || serve(&path, &receiver, &*alarm));
            sender
        });
        drop(jobs.send(job));
    }
}

fn serve(path: &Path, jobs: &mpsc::Receiver<Job>, alarm: &dyn Fn(&str)) {
    let db = open(path, schema::MIGRATIONS);
    let mut last_alarm = String::new();
    let describe = |error: &anyhow::Error| format!("cannot use the database {}: {error:#}", path.display());
    while let Ok(first) = jobs.recv() {
        let (works, waiters): (Vec<_>, Vec<_>) =
            [first].into_iter().chain(jobs.try_iter()).map(|job| (job.work, job.done)).unzip();
        let outcomes =
            db.as_ref().map_err(describe).and_then(|db| commit(db, works).map_err(|error| describe(&error)));
        let mut outcomes = outcomes.map(Vec::into_iter);
        for done in waiters {
            let outcome = outcomes
                .as_mut()
                .map_or_else(|error| Err(anyhow!("{error}")), |each| each.next().unwrap_or(Ok(())));
            match (done, outcome) {
                (Some(done), outcome) => done(outcome),
                (None, Err(error)) if last_alarm != error.to_string() => {
                    last_alarm = error.to_string();
                    alarm(&format!("{error:#}. Until that is mended, this session is not being saved."));
                }
                _ => {}
            }
        }
    }
}

fn commit(db: &Connection, works: Vec<Work>) -> Result<Vec<Result<()>>> {
    let batch = rusqlite::Transaction::new_unchecked(db, rusqlite::TransactionBehavior::Immediate)?;
    let step = |sql| db.prepare_cached(sql)?.execute([]);
    let mut outcomes = Vec::new();
    for work in works {
        step("SAVEPOINT job")?;
        let outcome = work(db);
        if let Err(error) = &outcome {
            // A full disk ends the whole transaction, and is the error to report.
            step("ROLLBACK TO job").map_err(|_| anyhow!("{error:#}"))?;
        }
        step("RELEASE job")?;
        outcomes.push(outcome);
    }
    batch.commit()?;
    Ok(outcomes)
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
    // In WAL mode a commit survives the process without waiting for the disk.
    db.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA wal_autocheckpoint = 500",
    )?;
    Ok(db)
}

/// Milliseconds since 1970, as the database keeps times.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
