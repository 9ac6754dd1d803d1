//! Brings every stored value to the vault's newest key, a page at a time. Other processes may go on
//! writing: a value that one has changed meanwhile is left as that one made it.

use anyhow::Result;
use serde::Deserialize;

use crate::store::{Cell, Database, Locked, SEALED, Vault};

const PAGE: usize = 100;

#[derive(Deserialize)]
struct Row {
    first: i64,
    second: i64,
    stored: Cell,
}

/// Gives the number of values that were changed.
pub async fn all(database: &Database) -> Result<usize> {
    let mut changed = 0;
    for (table, key, columns) in
        SEALED.into_iter().filter(|(_, key, _)| !database.is_shared() || key[0] != "rowid")
    {
        for column in columns {
            changed += one_column(database, table, key, column).await?;
        }
    }
    Ok(changed)
}

async fn one_column(
    database: &Database,
    table: &str,
    [first, second]: [&str; 2],
    column: &str,
) -> Result<usize> {
    let read = format!(
        "SELECT {first} AS first, {second} AS second, {column} AS stored FROM {table}
         WHERE ({first}, {second}) > ($1, $2) AND {column} IS NOT NULL ORDER BY {first}, {second} LIMIT {PAGE}"
    );
    let write = format!(
        "UPDATE {table} SET {column} = $4 WHERE {first} = $1 AND {second} = $2 AND {column} = $3 RETURNING {first}"
    );
    let mut after = vec![i64::MIN.into(), i64::MIN.into()];
    let mut changed = 0;
    loop {
        let rows: Vec<Row> = database.query(&read, after).await?;
        let Some(last) = rows.last() else { return Ok(changed) };
        after = vec![last.first.into(), last.second.into()];
        let mut writes = Vec::new();
        for row in rows {
            if let Some(sealed) = reseal(&database.vault, &row.stored)? {
                let cells = vec![row.first.into(), row.second.into(), row.stored.into(), sealed.into()];
                writes.push(database.touches(&write, cells));
            }
        }
        changed += futures::future::try_join_all(writes).await?.into_iter().filter(|done| *done).count();
    }
}

/// `None` for a value that needs no change, or is damaged and so stays as it is.
fn reseal(vault: &Vault, stored: &Cell) -> Result<Option<Cell>> {
    let bytes = stored.bytes()?;
    if Vault::generation_of(&bytes) == vault.generation() {
        return Ok(None);
    }
    match vault.open_bytes(&bytes) {
        Ok(plain) => stored.with_bytes(vault.seal_bytes(plain.into())?).map(Some),
        Err(error) if error.is::<Locked>() => Err(error),
        Err(_) => Ok(None),
    }
}
