//! Small pieces of wording that every part of the host shares.

/// The candidate that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = typed.chars().take(100).collect::<String>().to_lowercase();
    let scored = candidates.into_iter().filter_map(|candidate| {
        let lower = candidate.to_lowercase();
        let distance = strsim::damerau_levenshtein(&typed, &lower);
        let related =
            typed.len() > 2 && lower.len() > 2 && (lower.contains(&typed) || typed.contains(&lower));
        (distance <= 1 + typed.len() / 3 || related).then_some((distance, candidate))
    });
    scored.min_by_key(|(distance, _)| *distance).map(|(_, candidate)| candidate)
}

/// `; did you mean …?`, or nothing.
pub fn hint<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, candidates).map(|name| format!("; did you mean {name}?")).unwrap_or_default()
}

/// At most `chars` characters of the first line.
pub fn brief(text: &str, chars: usize) -> String {
    let text = text.trim();
    let head: String = text.lines().next().unwrap_or("").chars().take(chars).collect();
    if head.len() < text.len() { head + "…" } else { head }
}

pub fn digest(bytes: &[u8]) -> String {
    ring::digest::digest(&ring::digest::SHA256, bytes)
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

pub fn last_lines(text: &str, count: usize) -> &str {
    let body = text.strip_suffix('\n').unwrap_or(text);
    body.rmatch_indices('\n').nth(count.saturating_sub(1)).map_or(text, |(at, _)| &text[at + 1..])
}

/// Without terminal escape sequences. Other control characters stay.
pub fn without_escapes(text: &str) -> std::borrow::Cow<'_, str> {
    static SEQUENCE: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r"\x1b(\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])?")
            .expect("the pattern is valid")
    });
    if text.contains('\x1b') { SEQUENCE.replace_all(text, "") } else { text.into() }
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn without_wildcards(text: &str) -> String {
    text.replace("\\*", "\\\\*").replace('*', "\\*")
}

/// A unified diff, or a line that says why there is none.
pub fn diff(path: &str, before: &[u8], after: &[u8]) -> String {
    if [before, after].iter().any(|bytes| memchr::memchr(0, bytes).is_some()) {
        return format!("Binary file {path}: {} bytes, then {}\n", before.len(), after.len());
    }
    let before = String::from_utf8_lossy(before);
    let after = String::from_utf8_lossy(after);
    let changes = similar::TextDiff::configure()
        .timeout(std::time::Duration::from_millis(500))
        .diff_lines(&*before, &*after);
    changes.unified_diff().header(path, path).to_string()
}

/// A file's bytes as text. With no byte order mark, what is not UTF-8 is most likely a Western code page.
pub fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    let is_utf8 = encoding_rs::Encoding::utf8_valid_up_to(bytes) == bytes.len();
    if is_utf8 { encoding_rs::UTF_8 } else { encoding_rs::WINDOWS_1252 }.decode(bytes).0
}
