//! The database's format. A migration, once released, never changes: add another.

use anyhow::{Result, ensure};
use rusqlite::{Connection, TransactionBehavior};

/// Entry N takes format N to format N + 1.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE sessions (id TEXT PRIMARY KEY, title TEXT, created INTEGER NOT NULL, updated INTEGER NOT NULL);
    CREATE TABLE messages (
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, position INTEGER NOT NULL, body TEXT NOT NULL,
        UNIQUE (session, position)
    );
    CREATE TABLE session_state (
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, key TEXT NOT NULL, value TEXT NOT NULL,
        PRIMARY KEY (session, key)
    );
    CREATE TABLE checkpoints (
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, turn INTEGER NOT NULL, path TEXT NOT NULL,
        before BLOB, mode INTEGER, after TEXT, PRIMARY KEY (session, turn, path)
    );
    CREATE TABLE storage (owner TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (owner, key));
    CREATE TABLE memories (id INTEGER PRIMARY KEY AUTOINCREMENT, category TEXT NOT NULL, content TEXT NOT NULL, created INTEGER NOT NULL);
    CREATE TABLE audit (
        id INTEGER PRIMARY KEY, at INTEGER NOT NULL, caller TEXT NOT NULL, ticket TEXT, origin TEXT NOT NULL,
        tool TEXT NOT NULL, subject TEXT NOT NULL, verdict TEXT NOT NULL, reason TEXT NOT NULL
    );
"];

pub fn version(db: &Connection) -> Result<usize> {
    let version = db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
    ensure!(version <= MIGRATIONS.len(), "it has format {version}, from a newer ork; upgrade ork to open it");
    Ok(version)
}

pub fn migrate(db: &mut Connection) -> Result<()> {
    if version(db)? == MIGRATIONS.len() {
        return Ok(());
    }
    // Another ork may be migrating too, so the version is read again under the lock.
    let change = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for migration in &MIGRATIONS[version(&change)?..] {
        change.execute_batch(migration)?;
    }
    change.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    Ok(change.commit()?)
}
