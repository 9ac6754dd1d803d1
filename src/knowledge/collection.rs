//! The rows of one collection: its sources, their chunks, and vectors that are all of one model.
//!
//! Its words are indexed in the file. With encryption they are indexed in memory instead, by each
//! process that searches it: the table `remembered` has the revision that they are of.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use rusqlite::types::ValueRef;
use rusqlite::{OptionalExtension, Row, params};

use super::chunking::{self, Chunk};
use super::keywords::Keywords;
use super::library::Db;
use super::vectors::{Matrix, Vector};
use crate::caller::Caller;

pub struct Collection<'a> {
    db: Db<'a>,
    id: i64,
    /// False until it holds what its recipes name.
    pub is_whole: bool,
    pub model: Option<String>,
    pub dimensions: usize,
    /// A random number, which changes with the chunks and the vectors.
    pub revision: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    /// Virtual.
    pub path: String,
    pub real: String,
}

/// A source as it was last ingested.
pub struct Ingested {
    pub digest: String,
    pub chunks: usize,
}

/// A chunk that a search found.
#[derive(Clone, Debug)]
pub struct Passage {
    /// A virtual path, or a web page's address.
    pub source: String,
    /// Among the chunks of its source.
    pub position: u32,
    pub chunk: Chunk,
    pub score: f32,
}

impl std::ops::Deref for Passage {
    type Target = Chunk;

    fn deref(&self) -> &Chunk {
        &self.chunk
    }
}

impl Passage {
    pub fn chunk_id(&self) -> String {
        format!("{}#{}", self.source, self.position)
    }
}

impl<'a> Collection<'a> {
    pub fn find(db: Db<'a>, name: &str) -> Result<Option<Self>> {
        const FIND: &str = "SELECT id, whole, model, dimensions, revision FROM collections WHERE name = ?";
        let found = db.prepare_cached(FIND)?.query_row([name], |row| {
            let (id, is_whole, model, dimensions, revision): (_, _, _, u32, _) = row.try_into()?;
            Ok(Self { db, id, is_whole, model, dimensions: dimensions as usize, revision })
        });
        Ok(found.optional()?)
    }

    pub fn named(db: Db<'a>, name: &str) -> Result<Self> {
        Self::find(db, name)?.with_context(|| format!("the collection {name:?} is gone; ingest it again"))
    }

    pub fn find_or_create(db: Db<'a>, name: &str) -> Result<Self> {
        if Self::find(db, name)?.is_none() {
            db.execute("INSERT INTO collections (name) VALUES (?)", [name])?;
        }
        let collection = Self::named(db, name)?;
        // After a decryption, even an ingest that changes nothing puts the words back in the file.
        collection.keywords_to_change()?;
        Ok(collection)
    }

    /// Oldest first.
    pub fn names(db: Db) -> Result<Vec<String>> {
        let mut all = db.prepare_cached("SELECT name FROM collections ORDER BY id")?;
        Ok(all.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    pub fn destroy(self) -> Result<()> {
        self.db.execute("DELETE FROM collections WHERE id = ?", [self.id])?;
        Keywords::in_memory(&self.db, self.id).destroy()?;
        Keywords::in_file(&self.db, self.id).destroy()
    }

    pub fn mark_whole(&self) -> Result<()> {
        Ok(self.db.execute("UPDATE collections SET whole = 1 WHERE id = ?", [self.id]).map(drop)?)
    }

    /// For a search.
    pub fn keywords(&self) -> Result<Keywords<'a>> {
        let in_file = Keywords::in_file(&self.db, self.id);
        if in_file.exists()? {
            return Ok(in_file);
        }
        let in_memory = Keywords::in_memory(&self.db, self.id);
        if !self.is_remembered()? {
            self.fill(&in_memory)?;
            self.db.execute(
                "REPLACE INTO remembered SELECT id, revision FROM collections WHERE id = ?",
                [self.id],
            )?;
        }
        Ok(in_memory)
    }

    /// The table that must follow a change of the chunks, if there is one.
    fn keywords_to_change(&self) -> Result<Option<Keywords<'a>>> {
        let in_file = Keywords::in_file(&self.db, self.id);
        if self.db.vault.generation() > 0 {
            if in_file.exists()? {
                in_file.destroy()?;
            }
            return Ok(self.is_remembered()?.then(|| Keywords::in_memory(&self.db, self.id)));
        }
        if !in_file.is_current()? {
            self.db.execute("DELETE FROM remembered WHERE collection = ?", [self.id])?;
            self.fill(&in_file)?;
        }
        Ok(Some(in_file))
    }

    fn is_remembered(&self) -> Result<bool> {
        const SAME: &str =
            "SELECT 1 FROM remembered JOIN collections USING (revision) WHERE collection = ?1 AND id = ?1";
        Ok(self.db.prepare_cached(SAME)?.exists([self.id])?)
    }

    fn fill(&self, keywords: &Keywords) -> Result<()> {
        keywords.create()?;
        let mut select = self.db.prepare(
            "SELECT chunks.id, context, text FROM chunks CROSS JOIN sources ON source = sources.id
             WHERE collection = ? ORDER BY chunks.id",
        )?;
        for chunk in select.query_and_then([self.id], |row| self.searched(row))? {
            let (id, searched) = chunk?;
            keywords.add(id, &searched)?;
        }
        Ok(())
    }

    /// Of a row that starts with a chunk's id, context and text.
    fn searched(&self, row: &Row) -> Result<(i64, String)> {
        Ok((row.get(0)?, chunking::searched(&self.db.text(row, 1)?, &self.db.text(row, 2)?)))
    }

    pub fn sources(&self) -> Result<HashMap<Source, Ingested>> {
        let mut all =
            self.db.prepare("SELECT path, real, digest, chunks FROM sources WHERE collection = ?")?;
        let rows = all.query_map([self.id], |row| {
            let (path, real, digest, chunks): (_, _, _, u32) = row.try_into()?;
            Ok((Source { path, real }, Ingested { digest, chunks: chunks as usize }))
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Gives the vectors that it had, by the text that they stand for.
    pub fn remove(&self, path: &str) -> Result<HashMap<String, Vector>> {
        let mut chunks = self.db.prepare_cached(
            "SELECT chunks.id, context, text, vector FROM sources JOIN chunks ON source = sources.id
             LEFT JOIN vectors ON chunk = chunks.id WHERE sources.collection = ? AND path = ?",
        )?;
        let mut vectors = HashMap::new();
        let keywords = self.keywords_to_change()?;
        let mut rows = chunks.query((self.id, path))?;
        while let Some(row) = rows.next()? {
            let (id, searched) = self.searched(row)?;
            if let Some(keywords) = &keywords {
                keywords.remove(id, &searched)?;
            }
            if row.get_ref(3)? != ValueRef::Null {
                vectors.insert(searched, Vector(self.db.bytes(row, 3)?.into()));
            }
        }
        const REMOVE: &str = "DELETE FROM sources WHERE collection = ? AND path = ?";
        if self.db.prepare_cached(REMOVE)?.execute((self.id, path))? > 0 {
            self.revise()?;
        }
        Ok(vectors)
    }

    /// `known` has the vectors of texts that need no embedding again.
    pub fn add(
        &self,
        caller: &Caller,
        source: &Source,
        digest: &str,
        chunks: &[Chunk],
        known: &HashMap<String, Vector>,
    ) -> Result<()> {
        let keywords = self.keywords_to_change()?;
        let source = self.db.prepare_cached("INSERT INTO sources VALUES (NULL, ?, ?, ?, ?, ?)")?.insert((
            self.id,
            &source.path,
            &source.real,
            digest,
            chunks.len() as u32,
        ))?;
        let mut insert = self.db.prepare_cached("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?)")?;
        for (position, chunk) in (0u32..).zip(chunks) {
            ensure!(!caller.has_ended(), ork_runtime::Fault::cancelled());
            let id = insert.insert(params![
                source,
                position,
                chunk.start,
                chunk.line,
                self.db.vault.seal(chunk.context.clone())?,
                self.db.vault.seal(chunk.text.clone())?
            ])?;
            let searched = chunk.searched();
            if let Some(keywords) = &keywords {
                keywords.add(id, &searched)?;
            }
            if let Some(vector) = known.get(&searched) {
                self.put_vector(id, vector)?;
            }
        }
        self.revise()
    }

    pub fn passage(&self, id: i64, score: f32) -> Result<(Source, Passage)> {
        let mut select = self.db.prepare_cached(
            "SELECT path, real, position, start, line, context, text
             FROM chunks JOIN sources ON source = sources.id WHERE chunks.id = ?",
        )?;
        let mut rows = select.query([id])?;
        let row = rows.next()?.ok_or(super::Damaged)?;
        let (path, real, position, start, line): (String, _, _, _, _) = row.try_into()?;
        let chunk = Chunk { context: self.db.text(row, 5)?, text: self.db.text(row, 6)?, start, line };
        Ok((Source { path: path.clone(), real }, Passage { source: path, position, chunk, score }))
    }

    /// The chunks that lack a vector from `model`, of the sources that `is_wanted` passes.
    pub fn unembedded(&self, model: &str, is_wanted: impl Fn(&Source) -> bool) -> Result<Vec<i64>> {
        let mut select = self.db.prepare_cached(
            "SELECT chunks.id FROM sources JOIN chunks ON source = sources.id
             WHERE collection = ? AND path = ?
             AND (? OR NOT EXISTS (SELECT 1 FROM vectors WHERE chunk = chunks.id))",
        )?;
        let is_other_model = self.model.as_deref() != Some(model);
        let mut all = Vec::new();
        for source in self.sources()?.into_keys() {
            let ids = select.query_map((self.id, &source.path, is_other_model), |row| row.get(0))?;
            let ids = ids.collect::<Result<Vec<i64>, _>>()?;
            if !ids.is_empty() && is_wanted(&source) {
                all.extend(ids);
            }
        }
        all.sort_unstable();
        Ok(all)
    }

    /// What is embedded for each of these chunks, if it is still there.
    pub fn texts(&self, ids: &[i64]) -> Result<Vec<(i64, String)>> {
        let mut select = self.db.prepare_cached("SELECT id, context, text FROM chunks WHERE id = ?")?;
        let mut texts = Vec::new();
        for &id in ids {
            texts.extend(select.query([id])?.next()?.map(|row| self.searched(row)).transpose()?);
        }
        Ok(texts)
    }

    /// Vectors of another model or size go in the same transaction, so two kinds are never mixed.
    /// True if that happened.
    pub fn set_vectors(&self, model: &str, vectors: &[(i64, Vector)]) -> Result<bool> {
        let Some(dimensions) = vectors.first().map(|(_, vector)| vector.0.len()) else { return Ok(false) };
        let is_other = self.model.as_deref() != Some(model) || self.dimensions != dimensions;
        if is_other {
            self.db.execute("DELETE FROM vectors WHERE collection = ?", [self.id])?;
            const ADOPT: &str = "UPDATE collections SET model = ?, dimensions = ? WHERE id = ?";
            self.db.execute(ADOPT, (model, dimensions as u32, self.id))?;
        }
        vectors.iter().try_for_each(|(id, vector)| self.put_vector(*id, vector))?;
        self.revise()?;
        Ok(is_other)
    }

    fn put_vector(&self, id: i64, vector: &Vector) -> Result<()> {
        const PUT: &str = "REPLACE INTO vectors SELECT id, ?, ? FROM chunks WHERE id = ?";
        let sealed = self.db.vault.seal_bytes(vector.0.clone())?;
        Ok(self.db.prepare_cached(PUT)?.execute((self.id, sealed, id)).map(drop)?)
    }

    fn revise(&self) -> Result<()> {
        let revision = fastrand::i64(..);
        if self.is_remembered()? {
            const FOLLOW: &str = "UPDATE remembered SET revision = ? WHERE collection = ?";
            self.db.prepare_cached(FOLLOW)?.execute([revision, self.id])?;
        }
        const REVISE: &str = "UPDATE collections SET revision = ? WHERE id = ?";
        Ok(self.db.prepare_cached(REVISE)?.execute([revision, self.id]).map(drop)?)
    }

    pub fn vectors(&self) -> Result<Matrix> {
        let mut select = self.db.prepare("SELECT chunk, vector FROM vectors WHERE collection = ?")?;
        let mut rows = select.query([self.id])?;
        let mut matrix = Matrix::new(self.dimensions);
        while let Some(row) = rows.next()? {
            matrix.push(row.get(0)?, &self.db.bytes(row, 1)?)?;
        }
        Ok(matrix)
    }
}
