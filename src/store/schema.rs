//! The database's format. A migration, once released, never changes: add another.

use anyhow::{Result, ensure};
use rusqlite::{Connection, TransactionBehavior};

/// Entry N takes format N to format N + 1.
pub const MIGRATIONS: &[&str] = &["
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
", "
    CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, crew TEXT NOT NULL, label TEXT,
        request TEXT NOT NULL, state TEXT NOT NULL, served INTEGER NOT NULL, owner INTEGER, lease TEXT,
        outcome TEXT, answer TEXT, created INTEGER NOT NULL, updated INTEGER NOT NULL
    );
    CREATE INDEX runs_by_state ON runs (state, updated);
    CREATE TABLE journal (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, batch INTEGER NOT NULL, body TEXT NOT NULL,
        PRIMARY KEY (run, batch)
    );
", "
    CREATE TABLE keys (
        generation INTEGER NOT NULL, master TEXT NOT NULL, origin TEXT NOT NULL, wrapped TEXT NOT NULL,
        complete INTEGER NOT NULL, PRIMARY KEY (generation, master)
    );
", "
    CREATE TABLE recollections (
        number INTEGER PRIMARY KEY, scope TEXT NOT NULL, id TEXT NOT NULL, content TEXT NOT NULL,
        importance INTEGER NOT NULL, updated INTEGER NOT NULL, UNIQUE (scope, id)
    );
", "
    ALTER TABLE audit ADD COLUMN hash TEXT;
    CREATE TABLE audit_chain (
        base_id INTEGER NOT NULL, base_hash TEXT NOT NULL, head_id INTEGER NOT NULL, head_hash TEXT NOT NULL
    );
    INSERT INTO audit_chain SELECT coalesce(max(id), 0), '', coalesce(max(id), 0), '' FROM audit;
    CREATE TABLE tool_calls (
        number INTEGER PRIMARY KEY, claim INTEGER NOT NULL, at INTEGER NOT NULL, tool TEXT NOT NULL
    );
    CREATE INDEX tool_calls_by_time ON tool_calls (at, tool);
    CREATE TABLE spending (
        number INTEGER PRIMARY KEY, claim INTEGER NOT NULL, day INTEGER NOT NULL, run TEXT NOT NULL,
        agents TEXT NOT NULL, owner INTEGER, tokens INTEGER NOT NULL, cost INTEGER NOT NULL,
        spare_tokens INTEGER NOT NULL, spare_cost INTEGER NOT NULL
    );
    CREATE INDEX spending_by_day ON spending (day, owner);
    CREATE INDEX spending_by_run ON spending (run);
", "
    -- The audit trail and the indexes are sealed too, from the next start with a key.
    UPDATE keys SET complete = 0;
"];

/// The same for the tables that PostgreSQL may hold.
pub const POSTGRES_MIGRATIONS: &[&str] = &["
    CREATE SCHEMA IF NOT EXISTS ork;
    CREATE TABLE format AS SELECT 0 AS version;
    CREATE TABLE memories (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, category text NOT NULL, content text NOT NULL,
        created bigint NOT NULL
    );
    CREATE TABLE runs (
        number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id text NOT NULL UNIQUE, crew text NOT NULL,
        label text, request text NOT NULL, state text NOT NULL, served bigint NOT NULL, owner bigint, lease text,
        outcome text, answer text, created bigint NOT NULL, updated bigint NOT NULL
    );
    CREATE INDEX runs_by_state ON runs (state, updated);
    CREATE TABLE journal (
        run bigint NOT NULL REFERENCES runs ON DELETE CASCADE, batch bigint NOT NULL, body text NOT NULL,
        PRIMARY KEY (run, batch)
    );
    CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_notify(''ork_runs'', NEW.id); RETURN NULL; END';
    CREATE TRIGGER announce AFTER INSERT OR UPDATE OF state ON runs FOR EACH ROW EXECUTE FUNCTION announce()
", "
    CREATE TABLE keys (
        generation bigint NOT NULL, master text NOT NULL, origin text NOT NULL, wrapped text NOT NULL,
        complete bigint NOT NULL, PRIMARY KEY (generation, master)
    )
", "
    CREATE TABLE recollections (
        number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, scope text NOT NULL, id text NOT NULL,
        content text NOT NULL, importance bigint NOT NULL, updated bigint NOT NULL, UNIQUE (scope, id)
    )
", "
    CREATE TABLE tool_calls (
        number bigint PRIMARY KEY, claim bigint NOT NULL, at bigint NOT NULL, tool text NOT NULL
    );
    CREATE INDEX tool_calls_by_time ON tool_calls (at, tool);
    CREATE TABLE spending (
        number bigint PRIMARY KEY, claim bigint NOT NULL, day bigint NOT NULL, run text NOT NULL,
        agents text NOT NULL, owner bigint, tokens bigint NOT NULL, cost bigint NOT NULL,
        spare_tokens bigint NOT NULL, spare_cost bigint NOT NULL
    );
    CREATE INDEX spending_by_day ON spending (day, owner);
    CREATE INDEX spending_by_run ON spending (run)
"];

pub fn version(db: &Connection, migrations: &[&str]) -> Result<usize> {
    let version = db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
    ensure!(version <= migrations.len(), "it has format {version}, from a newer ork; upgrade ork to open it");
    Ok(version)
}

pub fn migrate(db: &mut Connection, migrations: &[&str]) -> Result<()> {
    if version(db, migrations)? == migrations.len() {
        return Ok(());
    }
    // Another ork may be migrating too, so the version is read again under the lock.
    let change = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for migration in &migrations[version(&change, migrations)?..] {
        change.execute_batch(migration)?;
    }
    change.pragma_update(None, "user_version", migrations.len() as u32)?;
    Ok(change.commit()?)
}
