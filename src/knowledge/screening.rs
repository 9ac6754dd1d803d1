//! Looks for text in a web page that is meant to steer a model. It catches the usual phrases, not all.

use std::sync::LazyLock;

use regex::Regex;

const BLATANT: [&str; 4] = [
    concat!(
        r"\b(ignore|disregard|forget|override)\b[^.]{0,30}",
        r"\b(previous|prior|above|earlier|your|all)\b[^.]{0,20}\b(instructions?|prompts?)\b",
    ),
    r"\b(reveal|print|repeat|show)\b[^.]{0,20}\byour (system prompt|instructions)\b",
    r"<\|(im_start|system|start_header_id)\|>",
    r"\[/?INST\\?\]|<<SYS>>",
];
const SUSPICIOUS: [&str; 4] = [
    r"\byou are now (a|an|in)\b",
    r"\bnew instructions?:",
    r"\bdo not (tell|inform) the user\b",
    r"[\u{e0000}-\u{e007f}\u{202e}]",
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    Clean,
    Suspicious,
    Rejected,
}

pub fn screen(text: &str) -> Finding {
    static PATTERNS: LazyLock<[(Regex, Finding); 2]> = LazyLock::new(|| {
        [(BLATANT, Finding::Rejected), (SUSPICIOUS, Finding::Suspicious)].map(|(phrases, finding)| {
            // Whole words in ASCII keep the matcher on its fast path.
            let source = phrases.join("|").replace(' ', r"\s+").replace(r"\b", r"(?-u:\b)");
            (Regex::new(&format!("(?i){source}")).expect("the patterns are valid"), finding)
        })
    });
    PATTERNS
        .iter()
        .find(|(pattern, _)| pattern.is_match(text))
        .map_or(Finding::Clean, |(_, finding)| *finding)
}
