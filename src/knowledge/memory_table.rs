//! ork's own store of long-term memories, in the project's database or the shared one. All that tells
//! what a memory says, its vector too, is in the one column `content`, which no statement looks into.

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::memory::{Embedding, Entry, Shelf};
use super::vectors::Vector;
use super::{aside, damage};
use crate::caller::Caller;
use crate::services::Services;
use crate::store::Vault;

/// The column `importance` is in thousandths.
const WHOLE: f64 = 1000.0;
/// When there are too many, the most important memory counts as about a year newer than the least.
const MS_PER_THOUSANDTH: i64 = 30_000_000;

pub struct Table<'a> {
    pub services: &'a Services,
    pub caller: &'a Caller,
    pub scope: &'a str,
}

#[derive(Deserialize)]
struct Row {
    id: String,
    content: String,
    importance: i64,
    updated: i64,
}

#[derive(Serialize, Deserialize)]
struct Content {
    text: String,
    stored: Option<String>,
    /// The model, and the vector in base 64.
    embedding: Option<(String, String)>,
}

fn content_of(entry: &Entry, vault: &Vault) -> Result<Value> {
    let encode = |each: &Embedding| (each.model.clone(), BASE64_STANDARD.encode(&each.vector.0));
    let embedding = entry.embedding.as_ref().map(encode);
    let content = Content { text: entry.text.clone(), stored: entry.stored.clone(), embedding };
    Ok(vault.seal(serde_json::to_string(&content)?)?.into())
}

fn entry_of(Row { id, content, importance, updated }: Row) -> Option<Entry> {
    let Content { text, stored, embedding } = serde_json::from_str(&content).ok()?;
    let decode =
        |(model, text)| Some(Embedding { model, vector: Vector(BASE64_STANDARD.decode(text).ok()?) });
    let embedding = embedding.and_then(decode);
    Some(Entry { id, text, importance: importance as f64 / WHOLE, updated_at: updated, stored, embedding })
}

impl Shelf for Table<'_> {
    async fn find(&self, _: &str, _: Option<&Embedding>) -> Result<Vec<Entry>> {
        const ALL: &str = "SELECT id, content AS sealed, importance, updated FROM recollections
            WHERE scope = $1 ORDER BY updated DESC, id";
        if !self.services.database.exists() {
            return Ok(Vec::new());
        }
        let rows = self.services.database.rows(ALL, vec![self.scope.into()], false).await?;
        let vault = self.services.database.vault.clone();
        let read = move |row| Ok(damage::open(row, &vault)?.and_then(entry_of));
        let sifted = aside(move || damage::sift(rows, read)).await??;
        Ok(sifted.reported(self.caller, &format!("the memory of {}", self.scope), "forget(id) removes one"))
    }

    async fn save(&self, entry: &Entry) -> Result<()> {
        const SAVE: &str = "INSERT INTO recollections (scope, id, content, importance, updated)
            VALUES ($1, $2, $3, $4, $5) ON CONFLICT (scope, id) DO UPDATE
            SET content = excluded.content, importance = excluded.importance, updated = excluded.updated";
        const TRIM: &str = "DELETE FROM recollections WHERE scope = $1 AND id IN (
            SELECT id FROM recollections WHERE scope = $1 AND id <> $2
            ORDER BY updated + importance * $3 DESC LIMIT 1000000 OFFSET $4)";
        let database = &self.services.database;
        let key = [Value::from(self.scope), entry.id.as_str().into()];
        let importance = (entry.importance * WHOLE).round() as i64;
        let fields =
            [content_of(entry, &self.services.database.vault)?, importance.into(), entry.updated_at.into()];
        database.touches(SAVE, [&key[..], &fields].concat()).await?;
        let others = self.services.settings.orkeon.memory.max_entries.saturating_sub(1);
        database.touches(TRIM, [key, [MS_PER_THOUSANDTH.into(), others.into()]].concat()).await?;
        Ok(())
    }

    async fn delete(&self, id: &str) -> Result<bool> {
        const DELETE: &str = "DELETE FROM recollections WHERE scope = $1 AND id = $2 RETURNING id";
        self.services.database.touches(DELETE, vec![self.scope.into(), id.into()]).await
    }

    async fn refresh(&self, entry: &Entry) -> Result<()> {
        const REFRESH: &str =
            "UPDATE recollections SET content = $1 WHERE scope = $2 AND id = $3 AND updated = $4";
        let parameters = vec![
            content_of(entry, &self.services.database.vault)?,
            self.scope.into(),
            entry.id.as_str().into(),
            entry.updated_at.into(),
        ];
        self.services.database.touches(REFRESH, parameters).await.map(drop)
    }
}
