//! BM25 on an FTS5 table. A query is only ever words, and the rows scored for one are bounded.

use std::collections::HashMap;
use std::iter::successors;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension};

use super::ranking::Match;
use super::terms;

/// SQLite takes about a microsecond to score a row.
const MAX_SCORED: usize = 3000;
/// How many rows are looked at, over all of a query's words, to tell the rare from the common.
const MAX_SAMPLED: usize = 30_000;
const MAX_WORDS: usize = 256;
const MAX_COMMON_WORDS: usize = 16;
/// To weigh a word, SQLite walks all the rows that have it. This is how much of the table, in all.
const MAX_WALKED: f64 = 1.0;

pub struct Keywords<'a> {
    db: &'a Connection,
    schema: &'static str,
    table: String,
}

impl<'a> Keywords<'a> {
    /// Each collection has a table, so that its words are weighed within it alone.
    pub fn in_file(db: &'a Connection, collection: i64) -> Self {
        Self { db, schema: "main", table: format!("words_{collection}") }
    }

    pub fn in_memory(db: &'a Connection, collection: i64) -> Self {
        Self { db, schema: "temp", table: format!("remembered_words_{collection}") }
    }

    fn definition(&self) -> Result<Option<String>> {
        let sql = format!("SELECT sql FROM {}.sqlite_schema WHERE name = ?", self.schema);
        Ok(self.db.prepare_cached(&sql)?.query_row([&self.table], |row| row.get(0)).optional()?)
    }

    pub fn exists(&self) -> Result<bool> {
        Ok(self.definition()?.is_some())
    }

    /// A table of the first format has `contentless_delete`, with which BM25 goes on counting the
    /// rows that were removed. It can be searched, but is made anew before it is changed.
    pub fn is_current(&self) -> Result<bool> {
        Ok(self.definition()?.is_some_and(|sql| !sql.contains("contentless_delete")))
    }

    /// Empty, in place of any that there was.
    pub fn create(&self) -> Result<()> {
        self.destroy()?;
        let Self { schema, table, .. } = self;
        let options = "content = '', tokenize = 'porter unicode61 remove_diacritics 2'";
        Ok(self
            .db
            .execute_batch(&format!("CREATE VIRTUAL TABLE {schema}.{table} USING fts5(text, {options})"))?)
    }

    pub fn destroy(&self) -> Result<()> {
        Ok(self.db.execute_batch(&format!("DROP TABLE IF EXISTS {}", self.table))?)
    }

    pub fn add(&self, id: i64, text: &str) -> Result<()> {
        let sql = format!("INSERT INTO {} (rowid, text) VALUES (?, ?)", self.table);
        self.db.prepare_cached(&sql)?.execute((id, terms::indexed(text)))?;
        Ok(())
    }

    /// The table keeps no text, so it must be told what the row was added with.
    pub fn remove(&self, id: i64, text: &str) -> Result<()> {
        let sql = format!("INSERT INTO {0} ({0}, rowid, text) VALUES ('delete', ?, ?)", self.table);
        self.db.prepare_cached(&sql)?.execute((id, terms::indexed(text)))?;
        Ok(())
    }

    /// Scores are shares of the best. Rare words choose the rows, and common ones add to their scores.
    /// Common words choose rows only while there are fewer than `wanted`.
    pub fn search(&self, query: &str, wanted: usize) -> Result<Vec<Match>> {
        let (rare, common) = self.divide(query)?;
        let any_rare = rare.join(" OR ");
        let any_common = common.join(" OR ");
        let mut scores = HashMap::new();
        if !rare.is_empty() {
            self.score(&any_rare, &mut scores)?;
            if !common.is_empty() {
                self.score(&format!("({any_rare}) AND ({any_common})"), &mut scores)?;
            }
        }
        for count in successors(Some(common.len()), |count| Some(count / 2)).take_while(|count| *count > 1) {
            if scores.len() < wanted {
                self.score(&common[..count].join(" AND "), &mut scores)?;
            }
        }
        if scores.len() < wanted && !common.is_empty() {
            self.score(&any_common, &mut scores)?;
        }
        let best = scores.values().copied().fold(f64::MIN_POSITIVE, f64::max);
        Ok(scores.into_iter().map(|(id, score)| Match { id, score: (score / best) as f32 }).collect())
    }

    /// The query's words in quotes, rarest first: those whose rows can all be scored, and the next few.
    fn divide(&self, query: &str) -> Result<(Vec<String>, Vec<String>)> {
        let table = &self.table;
        // How thickly a word's first rows lie tells how common it is, without counting them all.
        let mut sample = self.db.prepare_cached(&format!(
            "SELECT count(*), coalesce(count(*) / (max(rowid) - min(rowid) + 1.0), 0.0)
             FROM (SELECT rowid FROM {table} WHERE {table} MATCH ? LIMIT ? + 1)"
        ))?;
        let mut asked = terms::telling(query);
        asked.truncate(MAX_WORDS);
        let most = MAX_SCORED.min(MAX_SAMPLED / asked.len().max(1));
        let mut words = Vec::new();
        for word in asked {
            let quoted = format!("\"{word}\"");
            let (rows, share): (u32, f64) = sample.query_row((&quoted, most as u32), |row| row.try_into())?;
            words.push((rows as usize, share, quoted));
        }
        words.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let mut rare = Vec::new();
        let mut common = Vec::new();
        let mut scored = 0;
        let mut walked = 0.0;
        for (rows, share, word) in words.into_iter().filter(|(rows, ..)| *rows > 0) {
            scored += rows;
            walked += if rows > most { share } else { 0.0 };
            if rows <= most && scored <= MAX_SCORED {
                rare.push(word);
            } else if common.len() < 2 || (walked <= MAX_WALKED && common.len() < MAX_COMMON_WORDS) {
                common.push(word);
            }
        }
        Ok((rare, common))
    }

    fn score(&self, expression: &str, scores: &mut HashMap<i64, f64>) -> Result<()> {
        let table = &self.table;
        let sql =
            format!("SELECT rowid, -bm25({table}) FROM {table} WHERE {table} MATCH ? LIMIT {MAX_SCORED}");
        let mut statement = self.db.prepare_cached(&sql)?;
        for row in statement.query_map([expression], |row| <(i64, f64)>::try_from(row))? {
            let (id, score) = row?;
            let best = scores.entry(id).or_default();
            *best = best.max(score);
        }
        Ok(())
    }
}

/// The same search over texts that are in no collection. Only the texts that differ from the last
/// search's are indexed.
pub struct Texts {
    db: Connection,
    /// By each text's key.
    rows: HashMap<String, (i64, String)>,
    last_id: i64,
}

impl Texts {
    pub fn new() -> Result<Self> {
        let db = Connection::open_in_memory()?;
        Keywords::in_file(&db, 0).create()?;
        Ok(Self { db, rows: HashMap::new(), last_id: 0 })
    }

    pub fn has(&self, key: &str) -> bool {
        self.rows.contains_key(key)
    }

    /// A score for each key and text. After an error it must not be used again.
    pub fn score(&mut self, query: &str, texts: &[(&str, &str)]) -> Result<Vec<f32>> {
        let change = self.db.transaction()?;
        let keywords = Keywords::in_file(&change, 0);
        let wanted: HashMap<_, _> = texts.iter().copied().collect();
        for (_, (id, text)) in
            self.rows.extract_if(|key, (_, text)| wanted.get(key.as_str()) != Some(&text.as_str()))
        {
            keywords.remove(id, &text)?;
        }
        for &(key, _) in texts {
            if !self.rows.contains_key(key) {
                self.last_id += 1;
                keywords.add(self.last_id, wanted[key])?;
                self.rows.insert(key.into(), (self.last_id, wanted[key].into()));
            }
        }
        let scores: HashMap<_, _> =
            keywords.search(query, texts.len())?.into_iter().map(|found| (found.id, found.score)).collect();
        change.commit()?;
        Ok(texts.iter().map(|(key, _)| scores.get(&self.rows[*key].0).copied().unwrap_or(0.0)).collect())
    }
}
