//! What several processes may share: runs, their journals and memory. It is the project's SQLite
//! database, or a PostgreSQL one. Statements are written once, in the SQL that both speak.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rusqlite::types::{Value as Stored, ValueRef};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::broadcast;

use super::postgres::Postgres;
use super::{Claim, SEALED, Store, Vault};
use crate::settings::Settings;

pub(super) type Row = Map<String, Value>;

/// Text or bytes, as a row or a parameter has them.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Cell {
    Text(String),
    Blob { base64: String },
}

impl Cell {
    pub fn bytes(&self) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Text(text) => text.clone().into(),
            Self::Blob { base64 } => BASE64_STANDARD.decode(base64)?,
        })
    }

    /// A cell of the same kind.
    pub fn with_bytes(&self, bytes: Vec<u8>) -> Result<Self> {
        Ok(match self {
            Self::Text(_) => Self::Text(String::from_utf8(bytes)?),
            Self::Blob { .. } => Self::Blob { base64: BASE64_STANDARD.encode(bytes) },
        })
    }
}

impl From<Cell> for Value {
    fn from(cell: Cell) -> Self {
        json!(cell)
    }
}

pub struct Database {
    /// Seal a value of a [`SEALED`] column with this. Rows come back with such columns opened.
    pub vault: Arc<Vault>,
    backend: Backend,
    /// Stands for this process, for as long as it holds its lock.
    owner: i64,
    /// The id of each run whose state has changed. SQLite tells of this process's changes only.
    pub news: broadcast::Sender<String>,
}

enum Backend {
    Sqlite(Arc<Store>, OnceLock<Claim>),
    Postgres(Arc<Postgres>),
}

impl Database {
    /// Nothing is opened until it is needed.
    pub fn new(settings: &Settings, store: Arc<Store>) -> Result<Self> {
        let runs = &settings.orkeon.runs;
        let alarm = store.alarm.clone();
        let local = Self::local(store);
        let Some(url) = &runs.database_url else { return Ok(local) };
        let has_key = settings.orkeon.encryption.names_key();
        let postgres =
            Postgres::new(url, local.owner, runs.stall_timeout.0, local.news.clone(), alarm, has_key);
        let backend = Backend::Postgres(postgres.context("Orkeon:Runs:DatabaseUrl")?);
        Ok(Self { backend, vault: Arc::default(), ..local })
    }

    pub fn local(store: Arc<Store>) -> Self {
        Self {
            vault: store.vault.clone(),
            backend: Backend::Sqlite(store, OnceLock::new()),
            owner: fastrand::i64(1..1 << 53),
            news: broadcast::Sender::new(1024),
        }
    }

    pub fn name(&self) -> String {
        match &self.backend {
            Backend::Sqlite(store, _) => store.path.display().to_string(),
            Backend::Postgres(_) => "the PostgreSQL database".into(),
        }
    }

    /// The project's state folder. PostgreSQL has none.
    pub fn folder(&self) -> Option<&std::path::Path> {
        match &self.backend {
            Backend::Sqlite(store, _) => Some(store.folder()),
            Backend::Postgres(_) => None,
        }
    }

    /// Also deletes the logs that would hold in the clear what is now sealed.
    pub fn mark_encrypted(&self, is_encrypted: bool) -> Result<()> {
        let Backend::Sqlite(store, _) = &self.backend else { return Ok(()) };
        if is_encrypted {
            crate::logs::erase_quoting(store.folder())?;
        }
        match store.encryption_mark() {
            mark if mark.exists() == is_encrypted => Ok(()),
            mark if is_encrypted => crate::disk::replace(&mark, b"", false),
            mark => crate::disk::remove(&mark),
        }
    }

    /// PostgreSQL's own vacuum and backups are its administrator's.
    pub async fn erase_leftovers(&self) -> Result<()> {
        match &self.backend {
            Backend::Sqlite(store, _) => store.erase_leftovers().await,
            Backend::Postgres(_) => Ok(()),
        }
    }

    pub fn is_shared(&self) -> bool {
        matches!(self.backend, Backend::Postgres(_))
    }

    /// False when a query would only create an empty file.
    pub fn exists(&self) -> bool {
        match &self.backend {
            Backend::Sqlite(store, _) => store.exists(),
            Backend::Postgres(_) => true,
        }
    }

    /// Runs one statement, whose parameters `$1`… are text, integers or null. After a lost connection
    /// it is sent again, so it must be harmless to repeat. `FOR …` up to a line's end is a lock on rows.
    pub async fn query<T: DeserializeOwned>(&self, sql: &str, parameters: Vec<Value>) -> Result<Vec<T>> {
        self.query_as(sql, parameters, false).await
    }

    /// With `must_last`, the change survives a power cut, as every change does in PostgreSQL.
    pub async fn query_as<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: Vec<Value>,
        must_last: bool,
    ) -> Result<Vec<T>> {
        let rows = self.rows(sql, parameters, must_last).await?;
        rows.into_iter().map(|row| Ok(serde_json::from_value(row)?)).collect()
    }

    /// For a caller that reads each row by itself. As a query for `Value`s, each would be built twice.
    pub async fn rows(&self, sql: &str, parameters: Vec<Value>, must_last: bool) -> Result<Vec<Value>> {
        let rows = match &self.backend {
            Backend::Postgres(postgres) => postgres.query(sql, &parameters).await?,
            Backend::Sqlite(store, _) => {
                // SQLite has one writer at a time, so it locks no rows.
                let lines = sql.lines().map(|line| line.split(" FOR ").next().unwrap_or(line));
                let sql = lines.collect::<Vec<_>>().join("\n").replace('$', "?");
                store.run_as(move |db| query_sqlite(db, &sql, parameters), must_last).await?
            }
        };
        let read = |mut row: Row| {
            for (name, cell) in &mut row {
                if let Value::String(text) = cell
                    && SEALED.iter().any(|(_, _, sealed)| sealed.contains(&name.as_str()))
                {
                    *text = self
                        .vault
                        .open(std::mem::take(text))
                        .with_context(|| format!("cannot read {}", self.name()))?;
                }
            }
            Ok(row.into())
        };
        rows.into_iter().map(read).collect()
    }

    /// For a statement that ends in `RETURNING`: whether it touched a row.
    pub async fn touches(&self, sql: &str, parameters: Vec<Value>) -> Result<bool> {
        Ok(!self.query::<serde::de::IgnoredAny>(sql, parameters).await?.is_empty())
    }

    /// This process's number, which others can ask [`Self::has_gone`] about.
    pub fn owner(&self) -> Result<i64> {
        if let Backend::Sqlite(store, claim) = &self.backend
            && claim.get().is_none()
        {
            let taken = Claim::take(store.folder(), &self.owner.to_string())?;
            drop(claim.set(taken.context("another process has this one's number")?));
        }
        Ok(self.owner)
    }

    pub async fn has_gone(&self, owner: i64) -> Result<bool> {
        match &self.backend {
            _ if owner == self.owner => Ok(false),
            Backend::Sqlite(store, _) => {
                Ok(Claim::take(store.folder(), &owner.to_string())?.inspect(Claim::remove).is_some())
            }
            Backend::Postgres(postgres) => postgres.is_unlocked(owner).await,
        }
    }

    /// Call as the process ends.
    pub fn close(&self) {
        if let Backend::Sqlite(_, claim) = &self.backend {
            claim.get().inspect(|claim| claim.remove());
        }
    }
}

fn query_sqlite(db: &rusqlite::Connection, sql: &str, parameters: Vec<Value>) -> Result<Vec<Row>> {
    let cell = |value: Value| match value {
        Value::String(text) => Stored::Text(text),
        Value::Object(_) => Cell::deserialize(value)
            .ok()
            .and_then(|cell| cell.bytes().ok())
            .map_or(Stored::Null, Stored::Blob),
        other => other.as_i64().map_or(Stored::Null, Stored::Integer),
    };
    let mut statement = db.prepare_cached(sql)?;
    let names: Vec<_> = statement.column_names().map(String::from).collect();
    let read = |row: &rusqlite::Row| {
        let value = |place| match row.get_ref_unwrap(place) {
            ValueRef::Integer(number) => number.into(),
            ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
            ValueRef::Blob(bytes) => Cell::Blob { base64: BASE64_STANDARD.encode(bytes) }.into(),
            _ => Value::Null,
        };
        Ok(names.iter().enumerate().map(|(place, name)| (name.clone(), value(place))).collect())
    };
    let rows = statement.query_map(rusqlite::params_from_iter(parameters.into_iter().map(cell)), read)?;
    Ok(rows.collect::<Result<_, _>>()?)
}
