//! Encryption at rest. Values are sealed with a database's own data keys, which it keeps wrapped in
//! the user's master key.
//!
//! A rotation adds before it removes, so at any moment the old master key or the new one opens
//! everything. No data key is ever dropped: a process that missed the rotation may still use one.

mod indexes;
mod master;
mod reseal;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::settings::Settings;
use crate::store::{Database, KEY_NEEDED, Key, Resealed, Store};
pub use master::{Master, Source};

#[derive(Deserialize)]
struct Wrapped {
    generation: i64,
    /// The id of the master key that it is wrapped in, and of the one that it was made for.
    master: String,
    origin: String,
    wrapped: String,
    /// 1 once every value has been sealed with it.
    complete: i64,
}

/// One database's data keys.
pub struct Keys<'a> {
    database: &'a Database,
    rows: Vec<Wrapped>,
    open: BTreeMap<i64, Key>,
}

/// Readies the project's stores, if the settings name a key. What is still plain is sealed first.
pub async fn unlock(settings: &Settings, store: &Arc<Store>, database: &Database) -> Result<()> {
    let Some(source) = Source::of(settings) else {
        ensure!(!store.encryption_mark().exists(), KEY_NEEDED);
        return Ok(());
    };
    // A key that is missing is reported before a database is made.
    source.check()?;
    let local = database.is_shared().then(|| Database::local(store.clone()));
    for database in local.iter().chain([database]) {
        let mut keys = Keys::read(database).await?;
        let masters = source.masters(&keys.masters())?;
        keys.open(&masters, &source)?;
        let seals = settings.orkeon.encryption.is_on();
        if seals && keys.rows.is_empty() {
            keys.add_generation(&[&masters[0]]).await?;
            keys.open(&masters, &source)?;
        }
        database.vault.fill(keys.open.clone(), seals);
        match (seals, keys.is_complete()) {
            (true, false) => keys.reseal(&mut Resealed::default()).await?,
            // What is now stored plain must be sealed if encryption comes on again.
            (false, true) => drop(database.touches("UPDATE keys SET complete = 0", vec![]).await?),
            _ => {}
        }
        database.mark_encrypted(seals)?;
    }
    Ok(())
}

impl<'a> Keys<'a> {
    pub async fn read(database: &'a Database) -> Result<Self> {
        let rows = database.query("SELECT * FROM keys ORDER BY generation, master", vec![]).await?;
        Ok(Self { database, rows, open: BTreeMap::new() })
    }

    /// The ids of the master keys that it knows.
    pub fn masters(&self) -> Vec<String> {
        let ids: std::collections::BTreeSet<_> = self.rows.iter().map(|row| row.master.clone()).collect();
        ids.into_iter().collect()
    }

    pub fn is_complete(&self) -> bool {
        self.rows.last().is_some_and(|row| row.complete == 1)
    }

    /// Unwraps every data key, each with any of `masters`.
    pub fn open(&mut self, masters: &[Master], source: &Source) -> Result<()> {
        for row in &self.rows {
            let master = masters.iter().find(|master| master.id == row.master);
            let key = master.and_then(|master| master.key.decrypt(row.wrapped.as_bytes())?.try_into().ok());
            self.open.extend(key.map(|key| (row.generation, Key(key))));
        }
        if self.rows.iter().any(|row| !self.open.contains_key(&row.generation)) {
            bail!(
                "{} is encrypted with the key {}, which is not the one in {source}; nothing was changed",
                self.database.name(),
                self.masters().join(" or ")
            );
        }
        Ok(())
    }

    /// The first step of a rotation: `new` comes to open all that `old` does, and gets a data key of its own.
    pub async fn admit(&mut self, old: &[Master], new: &Master, source: &Source) -> Result<()> {
        const COPY: &str = "
            INSERT INTO keys SELECT generation, $2, origin, $3, complete FROM keys WHERE generation = $1 LIMIT 1
            ON CONFLICT DO NOTHING";
        let openers = self.masters();
        for (generation, key) in &self.open {
            let row = vec![(*generation).into(), new.id.clone().into(), new.key.encrypt(&key.0)?.into()];
            self.database.touches(COPY, row).await?;
        }
        let mut masters: Vec<_> =
            old.iter().filter(|old| old.id != new.id && openers.contains(&old.id)).collect();
        masters.push(new);
        if self.rows.last().is_none_or(|latest| latest.origin != new.id) {
            self.add_generation(&masters).await?;
        }
        self.open(&masters.into_iter().cloned().collect::<Vec<_>>(), source)
    }

    /// The second step: every value comes to be sealed with the newest data key, or to be plain.
    pub async fn convert(&self, seals: bool, tally: &mut Resealed) -> Result<()> {
        self.database.vault.fill(self.open.clone(), seals);
        self.reseal(tally).await
    }

    /// The last step: only `new` opens it.
    pub async fn keep_only(&self, new: &Master) -> Result<()> {
        self.database.touches("DELETE FROM keys WHERE master <> $1", vec![new.id.clone().into()]).await?;
        self.database.erase_leftovers().await
    }

    async fn reseal(&self, tally: &mut Resealed) -> Result<()> {
        let generation = self.database.vault.generation();
        self.database.touches("UPDATE keys SET complete = 0", vec![]).await?;
        reseal::all(self.database, tally).await?;
        if let Some(folder) = self.database.folder().map(PathBuf::from) {
            let vault = self.database.vault.clone();
            let mut so_far = *tally;
            let convert = move || indexes::all(&folder, &vault, &mut so_far).map(|()| so_far);
            *tally = tokio::task::spawn_blocking(convert).await??;
        }
        self.database.erase_leftovers().await?;
        self.database
            .touches("UPDATE keys SET complete = 1 WHERE generation = $1", vec![generation.into()])
            .await?;
        self.database.mark_encrypted(generation > 0)
    }

    /// The key is made for the last of `masters`. Of two processes that both try, one wins.
    async fn add_generation(&mut self, masters: &[&Master]) -> Result<()> {
        let key = Key::random()?;
        let generation = self.rows.last().map_or(1, |latest| latest.generation + 1);
        let origin = masters.last().context("there is no master key")?.id.clone();
        let mut row = vec![generation.into(), origin.into()];
        let mut selects = Vec::new();
        for master in masters {
            selects.push(format!(
                "SELECT CAST($1 AS bigint), ${}, $2, ${}, 0 WHERE NOT EXISTS (SELECT 1 FROM keys WHERE generation = $1)",
                row.len() + 1,
                row.len() + 2
            ));
            row.extend([master.id.clone().into(), master.key.encrypt(&key.0)?.into()]);
        }
        self.database
            .touches(&format!("INSERT INTO keys {} ON CONFLICT DO NOTHING", selects.join(" UNION ALL ")), row)
            .await?;
        self.rows = Self::read(self.database).await?.rows;
        Ok(())
    }
}
