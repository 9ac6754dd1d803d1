//! Brings every stored value to the vault's newest key, a page at a time. Other processes may go on
//! writing: a value that one has changed meanwhile is left as that one made it.

use anyhow::Result;
use serde::Deserialize;

use crate::store::{Cell, Database, Resealed, SEALED};

const PAGE: usize = 100;

#[derive(Deserialize)]
struct Row {
    first: i64,
    second: i64,
    stored: Cell,
}

pub async fn all(database: &Database, tally: &mut Resealed) -> Result<()> {
    for (table, key, columns) in
        SEALED.into_iter().filter(|(_, key, _)| !database.is_shared() || key[0] != "rowid")
    {
        for column in columns {
            one_column(database, table, key, column, tally).await?;
        }
    }
    Ok(())
}

async fn one_column(
    database: &Database,
    table: &str,
    [first, second]: [&str; 2],
    column: &str,
    tally: &mut Resealed,
) -> Result<()> {
    let read = format!(
        "SELECT {first} AS first, {second} AS second, {column} AS stored FROM {table}
         WHERE ({first}, {second}) > ($1, $2) AND {column} IS NOT NULL ORDER BY {first}, {second} LIMIT {PAGE}"
    );
    let write = format!(
        "UPDATE {table} SET {column} = $4 WHERE {first} = $1 AND {second} = $2 AND {column} = $3 RETURNING {first}"
    );
    let mut after = vec![i64::MIN.into(), i64::MIN.into()];
    loop {
        let rows: Vec<Row> = database.query(&read, after).await?;
        let Some(last) = rows.last() else { return Ok(()) };
        after = vec![last.first.into(), last.second.into()];
        let mut writes = Vec::new();
        for row in rows {
            if let Some(sealed) = database.vault.reseal(&row.stored.bytes()?, tally)? {
                let sealed = row.stored.with_bytes(sealed)?;
                let cells = vec![row.first.into(), row.second.into(), row.stored.into(), sealed.into()];
                writes.push(database.touches(&write, cells));
            }
        }
        futures::future::try_join_all(writes).await?;
    }
}
