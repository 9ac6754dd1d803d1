//! Turns text into the words that are indexed and searched for.

use std::collections::HashSet;

use indexmap::IndexSet;

const STOP_WORDS: &str = "a about am an and are as at be been by can could did do does for from had has have \
    how i if in into is it its me my of on or our s should so t than that the their them then there these \
    they this to was we were what when where which who why will with would you your";

/// Chinese, Japanese and Thai put no spaces between words, and Korean joins particles to them.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// Each word; also the parts of one in camelCase; and each letter and pair of an unspaced script.
fn visit(text: &str, mut found: impl FnMut(&str)) {
    let is_accent = |letter: char| ('\u{300}'..='\u{36f}').contains(&letter);
    for word in text.split(|letter: char| !letter.is_alphanumeric() && !is_accent(letter)) {
        let mut start = 0;
        let mut previous = ' ';
        for (at, letter) in word.char_indices() {
            let is_hump = previous.is_lowercase() && letter.is_uppercase();
            if at > 0 && (is_hump || is_unspaced(letter) || is_unspaced(previous)) {
                found(&word[start..at]);
                if is_unspaced(letter) && is_unspaced(previous) {
                    found(&word[start..at + letter.len_utf8()]);
                }
                start = at;
            }
            previous = letter;
        }
        if start < word.len() {
            found(&word[start..]);
        }
        if start > 0 && !word.contains(is_unspaced) {
            found(word);
        }
    }
}

/// What FTS5 is given in place of the text. It stems the words and folds their case and accents.
/// Rows are removed by these words too, so a change here is a new format of the collections.
pub fn indexed(text: &str) -> String {
    let mut words = String::with_capacity(text.len());
    visit(text, |word| words.extend([word, " "]));
    words
}

/// The distinct words that say something; all of them, if none does.
pub fn telling(text: &str) -> IndexSet<String> {
    static STOP: std::sync::LazyLock<HashSet<&str>> =
        std::sync::LazyLock::new(|| STOP_WORDS.split(' ').collect());
    let mut words = IndexSet::new();
    visit(text, |word| words.extend([word.to_lowercase()]));
    if !words.iter().all(|word| STOP.contains(word.as_str())) {
        words.retain(|word| !STOP.contains(word.as_str()));
    }
    words
}

/// The share of their words that two texts have in common.
pub fn likeness(first: &IndexSet<String>, second: &IndexSet<String>) -> f32 {
    let shared = first.intersection(second).count();
    shared as f32 / (first.len() + second.len() - shared).max(1) as f32
}

/// The share of the question's words that the text has, whatever their endings.
pub fn coverage(question: &str, text: &str) -> f32 {
    let stems = |text| -> HashSet<String> {
        telling(text).iter().map(|word| word.trim_end_matches('s').chars().take(5).collect()).collect()
    };
    let wanted = stems(question);
    wanted.intersection(&stems(text)).count() as f32 / wanted.len().max(1) as f32
}
