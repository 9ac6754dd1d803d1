//! The file that holds a project's collections. It is opened on first use, and never on the host's thread.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use parking_lot::Mutex;
use rusqlite::{Connection, Row, TransactionBehavior};

use super::collection::Collection;
use super::vectors::Matrix;
use crate::store::{self, Locked, Vault};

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
", "
    -- Text and vectors may be sealed. A table of words may be missing, or of the kind that `keywords` now makes.
"];

/// How many collections' vectors stay in memory.
const MAX_MATRICES: usize = 4;

/// The file has been set aside. Doing the same again builds a new one.
#[derive(Debug, thiserror::Error)]
#[error("the index of collections was damaged")]
pub struct Damaged;

/// The file within one transaction, and the keys to what it holds.
#[derive(Clone, Copy)]
pub struct Db<'a> {
    connection: &'a Connection,
    pub vault: &'a Vault,
}

impl<'a> std::ops::Deref for Db<'a> {
    type Target = &'a Connection;

    fn deref(&self) -> &&'a Connection {
        &self.connection
    }
}

impl Db<'_> {
    pub fn bytes<'r>(self, row: &'r Row, place: usize) -> Result<Cow<'r, [u8]>> {
        let stored = row.get_ref(place)?.as_bytes().map_err(|_| Damaged)?;
        self.vault
            .open_bytes(stored)
            .map_err(|error| if error.is::<Locked>() { error } else { Damaged.into() })
    }

    pub fn text(self, row: &Row, place: usize) -> Result<String> {
        Ok(String::from_utf8(self.bytes(row, place)?.into()).map_err(|_| Damaged)?)
    }
}

pub struct Library {
    pub(super) folder: PathBuf,
    vault: Arc<Vault>,
    db: Mutex<Option<Connection>>,
    /// By revision, with the latest used last.
    matrices: Mutex<IndexMap<i64, Arc<Matrix>>>,
}

impl Library {
    pub fn new(state: &Path, vault: Arc<Vault>) -> Arc<Self> {
        Arc::new(Self {
            folder: state.join("collections"),
            vault,
            db: Mutex::default(),
            matrices: Mutex::default(),
        })
    }

    /// `work` sees one state of the file, and waits for no other process.
    pub(super) async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let library = self.clone();
        super::aside(move || library.transact(TransactionBehavior::Deferred, work)).await?
    }

    /// All of `work` is kept, or none.
    pub(super) async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let library = self.clone();
        super::aside(move || library.transact(TransactionBehavior::Immediate, work)).await?
    }

    fn transact<T>(&self, behavior: TransactionBehavior, work: impl FnOnce(Db) -> Result<T>) -> Result<T> {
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
            let value = work(Db { connection: &transaction, vault: &self.vault })?;
            transaction.commit()?;
            anyhow::Ok(value)
        };
        match attempt() {
            Err(error) if error.is::<Damaged>() || store::is_damage(&error) => {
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
    let db = store::open(path, MIGRATIONS)?;
    db.set_prepared_statement_cache_capacity(64);
    db.execute_batch(
        "PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY;
         CREATE TEMP TABLE remembered (collection INTEGER PRIMARY KEY, revision INTEGER NOT NULL)",
    )?;
    Ok(db)
}

#[expect(clippy::disallowed_methods, reason = "the file is this module's own")]
fn set_aside(path: &Path) -> Result<()> {
    for log in ["db-wal", "db-shm"] {
        drop(std::fs::remove_file(path.with_extension(log)));
    }
    std::fs::rename(path, path.with_extension("db.damaged"))
        .with_context(|| format!("{} is damaged, and cannot be moved; delete it", path.display()))
}
