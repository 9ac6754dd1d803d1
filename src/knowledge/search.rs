//! One search of a collection: by keywords, and by vectors where it has them.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::collection::{Collection, Source};
use super::embedder::Embedder;
use super::library::Db;
use super::ranking::{self, Match};
use super::vectors::Vector;
use super::{Passage, Reader};

impl Reader {
    /// The best chunks that the caller may read: up to `depth` from each kind of search, fused.
    pub async fn search(
        &self,
        name: &str,
        query: &str,
        depth: usize,
        min_score: f32,
    ) -> Result<Vec<Passage>> {
        let embedded = self.embed_query(name, query).await?;
        let [name, query] = [name, query].map(String::from);
        let reader = self.clone();
        let search = move |db: Db| {
            let collection = Collection::named(db, &name)?;
            let compared = match &embedded {
                Some((model, vector)) => {
                    check_model(&name, collection.model.as_deref(), model)?;
                    ensure!(
                        collection.dimensions == vector.0.len(),
                        "{model} now gives vectors of {} dimensions, and the collection {name:?} has {}; \
                         ingest it again with reindex",
                        vector.0.len(),
                        collection.dimensions
                    );
                    Some((reader.library.matrix(&collection)?, vector))
                }
                None => None,
            };
            let mut by_vector = Vec::new();
            let search_keywords = || collection.keywords()?.search(&query, depth);
            let by_keyword = match compared {
                Some((matrix, vector)) => rayon::in_place_scope(|scope| {
                    let cosines = &mut by_vector;
                    scope.spawn(move |_| *cosines = matrix.cosines(vector));
                    search_keywords()
                }),
                None => search_keywords(),
            }?;
            let mut verdicts = HashMap::new();
            let lists = [by_keyword, by_vector].map(|mut matches| {
                matches.retain(|each| each.score > 0.0 && each.score >= min_score);
                reader.readable(&collection, matches, depth, &mut verdicts)
            });
            Ok(ranking::fuse(lists.into_iter().collect::<Result<_>>()?))
        };
        self.library.read(search).await
    }

    /// `None` unless there is both a model and a vector to compare with.
    async fn embed_query(&self, name: &str, query: &str) -> Result<Option<(String, Vector)>> {
        let Some(embedder) = Embedder::configured(self.services, &self.caller)? else { return Ok(None) };
        let owned = name.to_owned();
        let stored = self.library.read(move |db| Ok(Collection::named(db, &owned)?.model)).await?;
        if stored.is_none() {
            return Ok(None);
        }
        check_model(name, stored.as_deref(), &embedder.name)?;
        Ok(embedder.embed(&[query]).await?.pop().map(|vector| (embedder.name, vector)))
    }

    fn readable(
        &self,
        collection: &Collection,
        matches: Vec<Match>,
        count: usize,
        verdicts: &mut HashMap<Source, bool>,
    ) -> Result<Vec<Passage>> {
        let mut passages = Vec::new();
        for Match { id, score } in ranking::best_first(matches) {
            if passages.len() == count {
                break;
            }
            let (source, passage) = collection.passage(id, score.min(1.0))?;
            if *verdicts.entry(source).or_insert_with_key(|source| self.may_read(source)) {
                passages.push(passage);
            }
        }
        Ok(passages)
    }
}

fn check_model(collection: &str, stored: Option<&str>, configured: &str) -> Result<()> {
    ensure!(
        stored == Some(configured),
        "the collection {collection:?} was embedded with {}, and the embedding model is now {configured}; \
         ingest it again to re-embed it",
        stored.unwrap_or("no model")
    );
    Ok(())
}
