//! Brings the two indexes beside a project's database to the vault's newest key. Each can be made
//! again from its sources, so one that is damaged is deleted: it may hold plain text.

use std::path::Path;

use anyhow::{Context, Result};
use rusqlite::types::Value;
use rusqlite::{Connection, TransactionBehavior};

use crate::disk;
use crate::store::{self, Resealed, Vault};

const PAGE: usize = 200;

/// Each file, with its sealed columns.
const INDEXES: [(&str, &[(&str, &str)]); 2] = [
    ("collections/index.db", &[("chunks", "context"), ("chunks", "text"), ("vectors", "vector")]),
    ("code.db", &[("files", "summary"), ("files", "facts"), ("notes", "value")]),
];

/// It blocks.
pub fn all(folder: &Path, vault: &Vault, tally: &mut Resealed) -> Result<()> {
    // The prompt's history is a plain file, which is not kept with encryption.
    if vault.generation() > 0 && folder.join("history").exists() {
        disk::remove(&folder.join("history"))?;
    }
    for (name, columns) in INDEXES {
        let path = folder.join(name);
        let mut useless = vec!["db.damaged"];
        match path.exists().then(|| one(&path, columns, vault, tally)) {
            Some(Err(error)) if store::is_damage(&error) => useless.extend(["db-wal", "db-shm", "db"]),
            Some(outcome) => outcome.with_context(|| format!("cannot use {}", path.display()))?,
            None => {}
        }
        let files = useless.into_iter().map(|extension| path.with_extension(extension));
        files.filter(|file| file.exists()).try_for_each(|file| disk::remove(&file))?;
    }
    Ok(())
}

fn one(path: &Path, columns: &[(&str, &str)], vault: &Vault, tally: &mut Resealed) -> Result<()> {
    let mut db = Connection::open(path)?;
    db.busy_timeout(std::time::Duration::from_secs(30))?;
    let change = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let tables: Vec<(String, bool)> = change
        .prepare("SELECT name, rootpage = 0 FROM sqlite_schema WHERE type = 'table'")?
        .query_map([], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    for (table, is_virtual) in tables {
        // A table of words cannot be searched if it is sealed, so it is kept in memory instead.
        if is_virtual && vault.generation() > 0 {
            change.execute_batch(&format!("DROP TABLE {table}"))?;
        }
        for (_, column) in columns.iter().filter(|(sealed, _)| *sealed == table) {
            one_column(&change, &table, column, vault, tally)?;
        }
    }
    change.commit()?;
    db.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?;
    Ok(())
}

fn one_column(db: &Connection, table: &str, column: &str, vault: &Vault, tally: &mut Resealed) -> Result<()> {
    let mut read = db.prepare(&format!(
        "SELECT rowid, typeof({column}) = 'text', CAST({column} AS BLOB) FROM {table}
         WHERE rowid > ? ORDER BY rowid LIMIT {PAGE}"
    ))?;
    let mut write = db.prepare(&format!("UPDATE {table} SET {column} = ? WHERE rowid = ?"))?;
    let mut after = i64::MIN;
    loop {
        let rows: Vec<(i64, bool, Vec<u8>)> =
            read.query_map([after], |row| row.try_into())?.collect::<Result<_, _>>()?;
        let Some((last, ..)) = rows.last() else { return Ok(()) };
        after = *last;
        for (id, is_text, stored) in rows {
            if let Some(sealed) = vault.reseal(&stored, tally)? {
                let value =
                    if is_text { Value::Text(String::from_utf8(sealed)?) } else { Value::Blob(sealed) };
                write.execute((value, id))?;
            }
        }
    }
}
