//! What each collection was made from. It is kept beside the index, so that a lost one can be rebuilt.

use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::IndexMap;

use super::collection::Collection;
use super::library::Db;
use super::{Reader, aside};
use crate::disk;
use crate::settings::Chunking;

/// Starts the names of the collections that `directory_search` keeps. They have no recipes.
pub const CACHE: &str = "\u{1}";
const MAX_CACHES: usize = 8;

/// Each virtual path or glob, with the strategy that it was last given.
pub type Recipe = IndexMap<String, Chunking>;

/// A file that cannot be read is an empty one: the next ingest writes it again.
fn read(path: &Path) -> IndexMap<String, Recipe> {
    disk::read_text(path).ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

impl Reader {
    fn recipes_file(&self) -> PathBuf {
        self.library.folder.join("recipes.json")
    }

    async fn recipes(&self) -> Result<IndexMap<String, Recipe>> {
        let path = self.recipes_file();
        aside(move || read(&path)).await
    }

    pub async fn save_recipe(&self, collection: &str, added: Recipe, replaces: bool) -> Result<()> {
        let path = self.recipes_file();
        let collection = collection.to_owned();
        let save = move || {
            let _lock = disk::lock_folder_of(&path)?;
            let mut all = read(&path);
            let recipe = all.entry(collection).or_default();
            let before = recipe.clone();
            recipe.retain(|source, _| !replaces && !added.contains_key(source));
            recipe.extend(added);
            if !before.is_empty() && *recipe == before {
                return Ok(());
            }
            disk::replace(&path, &serde_json::to_vec_pretty(&all)?, false)
        };
        aside(save).await?
    }

    /// `None` if the collection is whole. Else what must be ingested to make it so, if that is known.
    pub async fn missing(&self, collection: &str) -> Result<Option<Option<Recipe>>> {
        let name = collection.to_owned();
        let is_whole = move |db: Db| Ok(Collection::find(db, &name)?.is_some_and(|found| found.is_whole));
        if self.library.read(is_whole).await? {
            return Ok(None);
        }
        Ok(Some(self.recipes().await?.swap_remove(collection)))
    }

    pub async fn mark_whole(&self, collection: &str) -> Result<()> {
        let name = collection.to_owned();
        self.library.write(move |db| Collection::find_or_create(db, &name)?.mark_whole()).await
    }

    pub async fn collections(&self) -> Result<Vec<String>> {
        let mut names = self.library.read(Collection::names).await?;
        names.extend(self.recipes().await?.into_keys());
        names.retain(|name| !name.starts_with(CACHE));
        names.sort();
        names.dedup();
        Ok(names)
    }

    pub async fn drop_old_caches(&self) -> Result<()> {
        let trim = |db: Db| {
            let names = Collection::names(db)?;
            let mut old = names.iter().filter(|name| name.starts_with(CACHE)).rev().skip(MAX_CACHES);
            old.try_for_each(|name| Collection::named(db, name)?.destroy())
        };
        self.library.write(trim).await
    }
}
