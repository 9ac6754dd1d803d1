//! The file that holds a project's collections. It is opened on first use, and never on the host's thread.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use super::collection::Collection;
use super::vectors::Matrix;

/// Entry N takes format N to format N + 1. Each collection also has a table of words: see `keywords`.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE collections (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, whole INTEGER NOT NULL DEFAULT 0,
        model TEXT, dimensions INTEGER NOT NULL DEFAULT 0, revision INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE sources (
        id INTEGER PRIMARY KEY, collection INTEGER NOT NULL REFERENCES collections ON DELETE CASCADE,
        path TEXT NOT NULL, real TEXT NOT NULL, digest TEXT NOT NULL, chunks INTEGER NOT NULL,
        UNIQUE (collection, path)
    );
    CREATE TABLE chunks (
        id INTEGER PRIMARY KEY AUTOINCREMENT, source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
        position INTEGER NOT NULL, start INTEGER NOT NULL, line INTEGER NOT NULL, context TEXT NOT NULL,
        text TEXT NOT NULL
    );
    CREATE INDEX chunks_by_source ON chunks (source);
    CREATE TABLE vectors (
        chunk INTEGER PRIMARY KEY REFERENCES chunks ON DELETE CASCADE, collection INTEGER NOT NULL,
        vector BLOB NOT NULL
    );
    CREATE INDEX vectors_by_collection ON vectors (collection);
"];

/// How many collections' vectors stay in memory.
const MAX_MATRICES: usize = 4;

/// The file has been set aside. Doing the same again builds a new one.
#[derive(Debug, thiserror::Error)]
#[error("the index of collections was damaged")]
pub struct Damaged;

pub struct Library {
    pub(super) folder: PathBuf,
    db: Mutex<Option<Connection>>,
    /// By revision, with the latest used last.
    matrices: Mutex<IndexMap<i64, Arc<Matrix>>>,
}

impl Library {
    pub fn new(state: &Path) -> Arc<Self> {
        Arc::new(Self { folder: state.join("collections"), db: Mutex::default(), matrices: Mutex::default() })
    }

    /// `work` sees one state of the file, and waits for no other process.
    pub(super) async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let library = self.clone();
        super::aside(move || library.transact(TransactionBehavior::Deferred, work)).await?
    }

    /// All of `work` is kept, or none.
    pub(super) async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let library = self.clone();
        super::aside(move || library.transact(TransactionBehavior::Immediate, work)).await?
    }

    fn transact<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        let path = self.folder.join("index.db");
        let mut slot = self.db.lock();
        let attempt = || {
            let db = match &mut *slot {
                Some(db) => db,
                closed => {
                    closed.insert(open(&path).with_context(|| format!("cannot use {}", path.display()))?)
                }
            };
            let transaction = db.transaction_with_behavior(behavior)?;
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        };
        match attempt() {
            Err(error) if shows_damage(&error) => {
                *slot = None;
                set_aside(&path)?;
                Err(Damaged.into())
            }
            outcome => outcome,
        }
    }

    pub(super) fn matrix(&self, collection: &Collection) -> Result<Arc<Matrix>> {
        let mut matrices = self.matrices.lock();
        let matrix = match matrices.shift_remove(&collection.revision) {
            Some(matrix) => matrix,
            None => Arc::new(collection.vectors()?),
        };
        matrices.insert(collection.revision, matrix.clone());
        if matrices.len() > MAX_MATRICES {
            matrices.shift_remove_index(0);
        }
        Ok(matrix)
    }
}

fn open(path: &Path) -> Result<Connection> {
    let db = crate::store::open(path, MIGRATIONS)?;
    db.set_prepared_statement_cache_capacity(64);
    db.execute_batch("PRAGMA cache_size = -16384")?;
    Ok(db)
}

fn shows_damage(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code);
    error.is::<Damaged>() || matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

#[expect(clippy::disallowed_methods, reason = "the file is this module's own")]
fn set_aside(path: &Path) -> Result<()> {
    for log in ["db-wal", "db-shm"] {
        drop(std::fs::remove_file(path.with_extension(log)));
    }
    std::fs::rename(path, path.with_extension("db.damaged"))
        .with_context(|| format!("{} is damaged, and cannot be moved; delete it", path.display()))
}
