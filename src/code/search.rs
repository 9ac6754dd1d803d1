//! Lexical search over names, signatures and comments. A query is only ever a list of words.

use serde::{Deserialize, Serialize};

use super::facts::{Kind, Symbol};
use super::{Graph, Id};

const MAX_QUERY_WORDS: usize = 16;
/// The share of a word's weight that a longer word which starts with it gets.
const PREFIX_SHARE: f32 = 0.5;
const FILLERS: [&str; 16] = [
    "a", "an", "the", "of", "in", "to", "is", "it", "and", "or", "for", "that", "this", "how", "where",
    "does",
];

/// The first bytes of a word, in lower case. Words that differ only later count as one.
type Term = [u8; 8];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Name,
    Signature,
    Doc,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Posting {
    term: Term,
    symbol: u32,
    origin: Origin,
}

pub struct Hit {
    pub id: Id,
    /// From 0 to 1, which is the very name.
    pub score: f32,
    pub origin: Origin,
}

/// `parseHTTPRequest_v2` is `parse`, `HTTP`, `Request` and `v2`.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|character: char| !character.is_alphanumeric());
        let mut characters = rest.char_indices().peekable();
        let (_, mut previous) = characters.next()?;
        let mut end = rest.len();
        while let Some((at, character)) = characters.next() {
            let starts_word = character.is_uppercase()
                && (!previous.is_uppercase()
                    || characters.peek().is_some_and(|(_, next)| next.is_lowercase()));
            if starts_word || !character.is_alphanumeric() {
                end = at;
                break;
            }
            previous = character;
        }
        let word;
        (word, rest) = rest.split_at(end);
        Some(word)
    })
}

/// It drops the commonest English endings, so `parse`, `parses` and `parsing` meet.
fn term(word: &str) -> Term {
    let lowered;
    let word = if word.contains(char::is_uppercase) {
        lowered = word.to_lowercase();
        &lowered
    } else {
        word
    };
    let stems =
        ["ies", "ing", "ed", "es", "e", "y", "s"].iter().filter_map(|ending| word.strip_suffix(ending));
    let stem =
        stems.into_iter().find(|stem| stem.len() > 2 && !word.ends_with("ss")).unwrap_or(word).as_bytes();
    std::array::from_fn(|at| stem.get(at).copied().unwrap_or(0))
}

fn is_filler(word: &str) -> bool {
    word.len() <= 5 && FILLERS.iter().any(|filler| filler.eq_ignore_ascii_case(word))
}

/// Sorted, with each symbol's best origin for each term.
pub fn postings(symbols: &[Symbol]) -> Vec<Posting> {
    let mut postings = Vec::new();
    for (place, symbol) in (0..).zip(symbols).filter(|(_, symbol)| symbol.kind != Kind::Impl) {
        let texts = [
            (&symbol.name, Origin::Name),
            (&symbol.owner, Origin::Signature),
            (&symbol.signature, Origin::Signature),
            (&symbol.doc, Origin::Doc),
        ];
        for (text, origin) in texts {
            let kept = words(text).filter(|word| origin == Origin::Name || !is_filler(word));
            postings.extend(kept.map(|word| Posting { term: term(word), symbol: place, origin }));
        }
    }
    postings.sort_unstable();
    postings.dedup_by_key(|posting| (posting.term, posting.symbol));
    postings.shrink_to_fit();
    postings
}

fn query_terms(query: &str) -> Vec<Term> {
    let is_sentence = query.trim().contains(' ') && !words(query).all(is_filler);
    let kept = words(query).filter(|word| !(is_sentence && is_filler(word)));
    let mut terms: Vec<_> = kept.take(MAX_QUERY_WORDS).map(term).collect();
    terms.sort();
    terms.dedup();
    terms
}

/// Gives the share of the query's words that a text has.
pub fn coverage(query: &str) -> impl Fn(&str) -> f32 + use<> {
    let wanted = query_terms(query);
    move |text| {
        let present: Vec<_> = words(text).map(term).collect();
        wanted.iter().filter(|term| present.contains(term)).count() as f32 / wanted.len().max(1) as f32
    }
}

/// The postings of a term and, unless it is very short, of those that start with it.
fn starting_with<'a>(postings: &'a [Posting], term: &Term) -> &'a [Posting] {
    let length = term.iter().position(|byte| *byte == 0).filter(|length| *length > 2).unwrap_or(term.len());
    let later = &postings[postings.partition_point(|posting| posting.term < *term)..];
    &later[..later.iter().take_while(|posting| posting.term[..length] == term[..length]).count()]
}

impl Graph {
    /// The best `count` hits among the symbols that are `wanted`, and the number of all.
    pub fn search(&self, query: &str, wanted: &dyn Fn(Id) -> bool, count: usize) -> (Vec<Hit>, usize) {
        let terms = query_terms(query);
        let mut found = Vec::new();
        let mut frequencies = vec![0; terms.len()];
        for (file, known) in (0..).zip(&self.files) {
            for (place, term) in terms.iter().enumerate() {
                let postings = starting_with(&known.facts.postings, term);
                if !postings.is_empty() && self.sees(file) {
                    frequencies[place] += postings.len();
                    found.push((file, place, postings));
                }
            }
        }
        // A rare word says more.
        let rarities: Vec<_> =
            frequencies.iter().map(|count| (2.0 + 1e5 / (20 + count) as f32).ln()).collect();
        let whole: f32 = rarities.iter().sum();
        let mut hits = Vec::new();
        let mut matches = Vec::new();
        for of_file in found.chunk_by(|a, b| a.0 == b.0) {
            matches.clear();
            for &(_, place, postings) in of_file {
                matches.extend(postings.iter().map(|posting| {
                    let share = if posting.term == terms[place] { 1.0 } else { PREFIX_SHARE };
                    let weight = share * [1.0, 0.4, 0.45][posting.origin as usize] * rarities[place] / whole;
                    (posting.symbol, place, weight, posting.origin)
                }));
            }
            matches.sort_unstable_by(|a, b| (a.0, a.1).cmp(&(b.0, b.1)).then(b.2.total_cmp(&a.2)));
            matches.dedup_by_key(|(symbol, place, ..)| (*symbol, *place));
            hits.extend(matches.chunk_by(|a, b| a.0 == b.0).map(|of_symbol| Hit {
                id: Id { file: of_file[0].0, symbol: of_symbol[0].0 },
                score: of_symbol.iter().map(|(_, _, weight, _)| weight).sum(),
                origin: of_symbol.iter().map(|(.., origin)| *origin).min().unwrap_or(Origin::Doc),
            }));
        }
        hits.retain(|hit| wanted(hit.id));
        let total = hits.len();
        // Fitting the name is the slow part, and only hits that are near the top can gain by it.
        let least = best(&mut hits, count).last().map_or(0.0, |hit| hit.score);
        hits.retain(|hit| hit.score >= least * 0.7);
        let query = query.trim().replace("::", ".");
        hits.iter_mut().for_each(|hit| hit.score *= name_fit(self.symbol(hit.id), &query));
        best(&mut hits, count);
        hits.truncate(count);
        (hits, total)
    }
}

/// Moves the best to the front, in order.
fn best(hits: &mut [Hit], count: usize) -> &[Hit] {
    let order = |a: &Hit, b: &Hit| b.score.total_cmp(&a.score).then(a.id.cmp(&b.id));
    if count < hits.len() {
        hits.select_nth_unstable_by(count, order);
    }
    let count = count.min(hits.len());
    hits[..count].sort_unstable_by(order);
    &hits[..count]
}

/// 1 for the very name; less for one with more to it, and for the lesser kinds of symbol.
fn name_fit(symbol: &Symbol, query: &str) -> f32 {
    let is_major = symbol.kind.is_callable() || symbol.kind.is_type();
    let fit = match symbol.name.len() {
        _ if symbol.name == query || symbol.path == query => 1.0,
        _ if symbol.name.eq_ignore_ascii_case(query) => 0.93,
        length => 0.7 + 0.15 * (query.len() as f32 / length as f32).min(1.0),
    };
    if is_major && symbol.kind != Kind::Constructor { fit } else { fit * 0.95 }
}
