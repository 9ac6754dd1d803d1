//! `ctx.storage`: values that a command, tool or hook keeps across restarts, and no other sees.

use anyhow::{Context, Result, ensure};
use rusqlite::OptionalExtension;
use serde_json::Value;

use super::{Call, answer, unknown};
use crate::caller::Kind;

const MAX_VALUE_BYTES: usize = 16 << 20;

pub async fn serve(call: &Call, name: &str) -> Result<Value> {
    let owner = call
        .caller
        .chain()
        .find(|step| matches!(step.kind(), Kind::Command | Kind::Tool | Kind::Hook))
        .context("only a command, tool or hook has storage")?;
    // A hook with no name goes by its file and line. Its storage must outlast a move within the file.
    let own_name = owner.name().rsplit_once(".ts:").map_or(owner.name(), |(file, _)| file);
    let owner = format!("{:?}:{own_name}", owner.kind());
    let key = call.get::<Option<String>>("key")?;
    let store = &call.host.store;
    match name {
        "get" => {
            const GET: &str = "SELECT value FROM storage WHERE owner = ? AND key = ?";
            let found: Option<String> = store
                .run(move |db| {
                    Ok(db.prepare_cached(GET)?.query_row((owner, key), |row| row.get(0)).optional()?)
                })
                .await?;
            answer(found.map(|value| store.vault.open(value)).transpose()?)
        }
        "set" => {
            let value: String = call.get("json")?;
            crate::privacy::MEMORY.check("the value", &value)?;
            let value = crate::privacy::MEMORY.mask_json(value);
            ensure!(
                value.len() <= MAX_VALUE_BYTES,
                "a stored value has at most {} MiB",
                MAX_VALUE_BYTES >> 20
            );
            let value = store.vault.seal(value)?;
            answer(
                store
                    .run(move |db| {
                        Ok(db
                            .prepare_cached("REPLACE INTO storage VALUES (?, ?, ?)")?
                            .execute((owner, key, value))
                            .map(drop)?)
                    })
                    .await?,
            )
        }
        "delete" => answer(
            store
                .run(move |db| {
                    Ok(db.execute("DELETE FROM storage WHERE owner = ? AND key = ?", (owner, key))? > 0)
                })
                .await?,
        ),
        "keys" => {
            const KEYS: &str = "SELECT key FROM storage WHERE owner = ? ORDER BY key";
            answer(
                store
                    .run(move |db| {
                        Ok(db
                            .prepare(KEYS)?
                            .query_map([owner], |row| row.get(0))?
                            .collect::<Result<Vec<String>, _>>()?)
                    })
                    .await?,
            )
        }
        _ => unknown(name),
    }
}
