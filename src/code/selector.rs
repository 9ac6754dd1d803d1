//! Selectors, which name a symbol within its file: `Ns.Type.member(int)`, or any end of that.

use rustc_hash::FxHashMap;

use super::Language;
use super::facts::{Kind, Symbol};

/// Gives each symbol of a file a selector that no other has.
pub fn tell_apart(symbols: &mut [Symbol], language: Language) {
    let mut counts: FxHashMap<String, u32> = FxHashMap::default();
    for symbol in &mut symbols[1..] {
        if symbol.kind == Kind::Impl {
            let header = symbol.signature.split(" where ").next().unwrap_or("");
            symbol.path = header[header.find("impl").unwrap_or(0)..].into();
        }
        if symbol.kind.is_callable() && matches!(language, Language::CSharp | Language::Java) {
            symbol.suffix = format!("({})", symbol.parameters.join(","));
        }
        let count = counts.entry(symbol.selector()).or_default();
        *count += 1;
        if *count > 1 {
            symbol.suffix += &format!("#{count}");
        }
    }
}

pub struct Selector<'a> {
    whole: &'a str,
    path: String,
    /// With no white space.
    parameters: Option<String>,
    /// The `#2` of the second symbol of a name.
    ordinal: &'a str,
}

fn tight(text: &str) -> String {
    text.replace(char::is_whitespace, "")
}

impl<'a> Selector<'a> {
    pub fn new(text: &'a str) -> Self {
        let whole = text.trim();
        let numbered = whole.rsplit_once('#').filter(|(_, number)| number.parse::<u32>().is_ok());
        let (rest, ordinal) = whole.split_at(numbered.map_or(whole.len(), |(rest, _)| rest.len()));
        let called = rest.strip_suffix(')').and_then(|rest| rest.split_once('('));
        let path = called.map_or(rest, |(path, _)| path).trim().replace("::", ".");
        Self { whole, path, parameters: called.map(|(_, parameters)| tight(parameters)), ordinal }
    }

    /// The names that a symbol which fits may have.
    pub fn names(&self) -> [&str; 3] {
        let last = |separator| self.path.rsplit(separator).next().unwrap_or("");
        [last('.'), last('/'), self.whole]
    }

    /// Higher for a closer fit.
    fn fit(&self, symbol: &Symbol) -> Option<u8> {
        if self.whole.strip_suffix(&symbol.suffix) == Some(&symbol.path) {
            return Some(3);
        }
        let is_section = symbol.kind == Kind::Section;
        let before = symbol.path.strip_suffix(if is_section { self.whole } else { &self.path })?;
        let is_overload = |given: &String| *given == tight(&symbol.parameters.join(","));
        let fits = (before.is_empty() || before.ends_with(if is_section { '/' } else { '.' }))
            && (is_section || self.parameters.as_ref().is_none_or(is_overload))
            && (is_section || symbol.suffix.ends_with(self.ordinal));
        // `Cart` is the class rather than its constructor.
        fits.then_some(if symbol.kind == Kind::Constructor { 1 } else { 2 + u8::from(before.is_empty()) })
    }

    /// Those that fit best.
    pub fn pick<'s, T>(&self, candidates: impl Iterator<Item = (T, &'s Symbol)>) -> Vec<T> {
        let fitting: Vec<_> =
            candidates.filter_map(|(key, symbol)| Some((key, self.fit(symbol)?, symbol))).collect();
        // The first of two with one name has no ordinal, and its selector must not fit the second.
        let rank = |fit: u8, symbol: &Symbol| (fit, !symbol.suffix.contains('#'));
        let best = fitting.iter().map(|(_, fit, symbol)| rank(*fit, symbol)).max();
        fitting
            .into_iter()
            .filter(|(_, fit, symbol)| Some(rank(*fit, symbol)) == best)
            .map(|(key, ..)| key)
            .collect()
    }
}
