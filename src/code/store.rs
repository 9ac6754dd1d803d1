//! The index on disk: a SQLite file of its own. It is a cache, so it never fails: what is damaged or
//! of another version is thrown away, and what cannot be saved is worked out again next time.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OptionalExtension};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::store::Vault;

/// Raise it when the same file would give other facts. Each release has its own as well.
const VERSION: u64 = 2;

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = OFF;
    PRAGMA journal_size_limit = 8388608;
    CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, summary BLOB NOT NULL, facts BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value BLOB NOT NULL);";

fn checksum(key: &str, bytes: &[u8]) -> [u8; 8] {
    let version = xxh3_64_with_seed(env!("CARGO_PKG_VERSION").as_bytes(), VERSION);
    xxh3_64_with_seed(bytes, xxh3_64_with_seed(key.as_bytes(), version)).to_le_bytes()
}

/// A value with a checksum, which also covers its key and the version.
pub fn seal(key: &str, value: &impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_vec(value).unwrap_or_default();
    bytes.extend(checksum(key, &bytes));
    bytes
}

pub fn unseal<T: DeserializeOwned>(key: &str, sealed: &[u8]) -> Option<T> {
    let (bytes, sum) = sealed.split_last_chunk()?;
    (*sum == checksum(key, bytes)).then(|| postcard::from_bytes(bytes).ok())?
}

/// What does not open fails its checksum.
fn decrypted(vault: &Vault, stored: Vec<u8>) -> Vec<u8> {
    if let Ok(Cow::Owned(plain)) = vault.open_bytes(&stored) { plain } else { stored }
}

pub enum Change {
    Put {
        path: String,
        summary: Vec<u8>,
        facts: Vec<u8>,
    },
    /// The file was touched, and holds what it held.
    Restamp {
        path: String,
        summary: Vec<u8>,
    },
    Remove {
        path: String,
    },
}

pub struct Store {
    path: PathBuf,
    vault: Arc<Vault>,
    db: Option<Connection>,
}

impl Store {
    pub fn new(folder: &Path, vault: Arc<Vault>) -> Self {
        Self { path: folder.join("code.db"), vault, db: None }
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    fn attempt<T>(
        &mut self,
        work: &mut impl FnMut(&Connection) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        let db = match self.db.take() {
            Some(db) => db,
            None => {
                drop(self.path.parent().map(crate::disk::create_private_folder));
                let db = Connection::open(&self.path)?;
                db.busy_timeout(Duration::from_secs(2))?;
                db.execute_batch(SCHEMA)?;
                db
            }
        };
        work(self.db.insert(db))
    }

    fn with<T: Default>(&mut self, mut work: impl FnMut(&Connection) -> rusqlite::Result<T>) -> T {
        let is_passing = |error: &rusqlite::Error| {
            matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseBusy | ErrorCode::DiskFull))
        };
        let outcome = match self.attempt(&mut work) {
            Err(error) if !is_passing(&error) => {
                self.discard();
                self.attempt(&mut work)
            }
            outcome => outcome,
        };
        outcome
            .inspect_err(|error| tracing::warn!("cannot use {}: {error}", self.path.display()))
            .unwrap_or_default()
    }

    #[expect(clippy::disallowed_methods, reason = "the store owns its file")]
    fn discard(&mut self) {
        self.db = None;
        for extension in ["db", "db-wal", "db-shm"] {
            drop(std::fs::remove_file(self.path.with_extension(extension)));
        }
    }

    /// Each file's path, with its `summary` or its `facts`.
    pub fn column(&mut self, name: &'static str) -> Vec<(String, Vec<u8>)> {
        let vault = self.vault.clone();
        self.with(|db| {
            let mut select = db.prepare(&format!("SELECT path, {name} FROM files"))?;
            select.query_map([], |row| Ok((row.get(0)?, decrypted(&vault, row.get(1)?))))?.collect()
        })
    }

    pub fn apply(&mut self, changes: &[Change]) {
        if changes.is_empty() {
            return;
        }
        let vault = self.vault.clone();
        let stored = |bytes: &Vec<u8>| vault.seal_bytes(bytes.clone()).unwrap_or_default();
        self.with(|db| {
            let batch = db.unchecked_transaction()?;
            for change in changes {
                match change {
                    Change::Put { path, summary, facts } => db
                        .prepare_cached("REPLACE INTO files VALUES (?, ?, ?)")?
                        .execute((path, stored(summary), stored(facts))),
                    Change::Restamp { path, summary } => db
                        .prepare_cached("UPDATE files SET summary = ? WHERE path = ?")?
                        .execute((stored(summary), path)),
                    Change::Remove { path } => {
                        db.prepare_cached("DELETE FROM files WHERE path = ?")?.execute([path])
                    }
                }?;
            }
            batch.commit()
        });
    }

    pub fn note<T: DeserializeOwned>(&mut self, name: &str) -> Option<T> {
        let sealed: Option<Vec<u8>> = self.with(|db| {
            db.query_row("SELECT value FROM notes WHERE name = ?", [name], |row| row.get(0)).optional()
        });
        unseal(name, &decrypted(&self.vault, sealed?))
    }

    pub fn set_note(&mut self, name: &str, value: &impl Serialize) {
        let stored = self.vault.seal_bytes(seal(name, value)).unwrap_or_default();
        self.with(|db| db.execute("REPLACE INTO notes VALUES (?, ?)", (name, &stored)));
    }
}
