//! Credentials that can be told by their shape. No regular expression is used: compiling these would
//! take longer than ork takes to start.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use bstr::ByteSlice;

use super::{Found, is_word, run, starts_word, window};

/// The longest token or private key that is looked for.
pub const MAX_BYTES: usize = 16 << 10;
/// How far apart the lines of a private key may lie, with its headers or a program's quoting between.
const MAX_KEY_GAP: usize = 200;

#[derive(Clone, Copy)]
enum Shape {
    /// At least so many letters and digits follow.
    Plain(usize),
    /// The same, with `-` and `_`.
    Dashed(usize),
    /// The same, with dots too.
    Dotted(usize),
    /// As `Dashed`, after a start that ordinary names have too.
    Random(usize),
    AwsKeyId,
    Jwt,
    /// The start is a label, and only the value after it is secret.
    Labelled(usize),
    UrlPassword,
    PrivateKey,
}

#[rustfmt::skip]
const SHAPES: [(&str, &[&str], Shape); 24] = [
    ("api-key", &["sk-", "xai-"], Shape::Random(20)),
    ("api-key", &["gsk_", "hf_"], Shape::Plain(30)),
    ("aws-key", &["AKIA", "ASIA"], Shape::AwsKeyId),
    ("aws-key", &["ret_access_key", "RET_ACCESS_KEY", "SecretAccessKey"], Shape::Labelled(40)),
    ("azure-key", &["AccountKey"], Shape::Labelled(40)),
    ("github-token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], Shape::Plain(20)),
    ("github-token", &["github_pat_"], Shape::Random(30)),
    ("gitlab-token", &["glpat-"], Shape::Dotted(20)),
    ("google-key", &["AIza"], Shape::Dashed(30)),
    ("google-key", &["GOCSPX-"], Shape::Dashed(20)),
    ("google-key", &["ya29."], Shape::Dotted(30)),
    ("npm-token", &["npm_"], Shape::Plain(30)),
    ("pypi-token", &["pypi-AgE"], Shape::Dashed(30)),
    ("slack-token", &["xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"], Shape::Random(16)),
    ("slack-token", &["hooks.slack.com/services/"], Shape::Labelled(30)),
    ("stripe-key", &["sk_live_", "sk_test_", "rk_live_", "whsec_"], Shape::Plain(16)),
    ("sendgrid-key", &["SG."], Shape::Dotted(60)),
    ("digitalocean-token", &["dop_v1_"], Shape::Plain(60)),
    ("shopify-token", &["shpat_"], Shape::Plain(30)),
    ("jwt", &["eyJ"], Shape::Jwt),
    ("bearer-token", &["Bearer "], Shape::Labelled(24)),
    ("password", &["://"], Shape::UrlPassword),
    ("private-key", &["AGE-SECRET-KEY-1"], Shape::Plain(50)),
    ("private-key", &["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"], Shape::PrivateKey),
];

/// Finds every start. The list has the kind and the shape of each.
static STARTS: LazyLock<(AhoCorasick, Vec<(&str, Shape)>)> = LazyLock::new(|| {
    let each =
        SHAPES.iter().flat_map(|(kind, starts, shape)| starts.iter().map(|start| (start, (*kind, *shape))));
    let (starts, shapes): (Vec<&&str>, _) = each.unzip();
    let searcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(starts);
    (searcher.expect("the starts are few and short"), shapes)
});

pub fn is_kind(kind: &str) -> bool {
    SHAPES.iter().any(|shape| shape.0 == kind)
}

pub fn find(text: &[u8], found: &mut Vec<Found>) {
    let (searcher, shapes) = &*STARTS;
    let mut covered = 0;
    for start in searcher.find_iter(text) {
        if start.start() < covered {
            continue;
        }
        let (kind, shape) = shapes[start.pattern()];
        let mut add = |span: Range<usize>| {
            covered = span.end;
            found.push(Found::credential(kind, span));
        };
        match shape {
            Shape::PrivateKey => key_lines(text, start.range()).into_iter().for_each(add),
            Shape::UrlPassword => password(text, start.end()).into_iter().for_each(add),
            Shape::Labelled(min) => labelled(text, start.end(), min).into_iter().for_each(add),
            _ if !starts_word(text, start.start()) || is_inside_blob(&text[..start.start()]) => {}
            _ => {
                if let Some(length) = token(window(text, start.end(), MAX_BYTES), shape) {
                    add(start.start()..start.end() + length);
                }
            }
        }
    }
}

fn is_dashed(byte: u8) -> bool {
    is_word(byte) || byte == b'-'
}

fn is_base64(byte: u8) -> bool {
    is_dashed(byte) || matches!(byte, b'+' | b'/' | b'=')
}

/// An image or a signature in base64 holds any short start sooner or later, and must stay whole.
fn is_inside_blob(before: &[u8]) -> bool {
    before.last_chunk::<64>().is_some_and(|last| last.iter().all(|byte| is_base64(*byte) && *byte != b'='))
}

/// The length of the token that `rest` goes on with.
fn token(rest: &[u8], shape: Shape) -> Option<usize> {
    let body = match shape {
        Shape::Plain(_) | Shape::AwsKeyId => &rest[..run(rest, |byte| byte.is_ascii_alphanumeric())],
        Shape::Dotted(_) | Shape::Jwt => {
            without_full_stop(&rest[..run(rest, |byte| is_dashed(byte) || byte == b'.')])
        }
        _ => &rest[..run(rest, is_dashed)],
    };
    let is_words = || !body.iter().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
    let fits = match shape {
        Shape::Plain(min) | Shape::Dashed(min) | Shape::Dotted(min) => body.len() >= min,
        Shape::Random(min) => body.len() >= min && !(is_words() && body.find_byteset("-_").is_some()),
        Shape::AwsKeyId => (16..=20).contains(&body.len()) && !body.iter().any(u8::is_ascii_lowercase),
        Shape::Jwt => body.len() >= 30 && body.contains_str(".eyJ") && body.split_str(".").count() >= 3,
        _ => false,
    };
    fits.then_some(body.len())
}

fn without_full_stop(text: &[u8]) -> &[u8] {
    &text[..text.len() - run(text.iter().rev(), |byte| byte == b'.')]
}

fn labelled(text: &[u8], after: usize, min: usize) -> Option<Range<usize>> {
    let start = after + run(window(text, after, 8), |byte| b" \t=:\"'\\".contains(&byte));
    let rest = window(text, start, MAX_BYTES);
    let value = without_full_stop(&rest[..run(rest, |byte| is_base64(byte) || b".~".contains(&byte))]);
    let is_random = value.iter().any(u8::is_ascii_digit) && !value.starts_with(b"ork-secret-");
    (value.len() >= min && is_random).then_some(start..start + value.len())
}

/// Of `scheme://user:password@host`. What stands for a password in a manual or a template is none.
fn password(text: &[u8], after: usize) -> Option<Range<usize>> {
    let rest = window(text, after, 512);
    let authority = &rest[..run(rest, |byte| byte.is_ascii_graphic() && !b"/?#\"'`<>[]{}\\".contains(&byte))];
    let user_info = &authority[..authority.rfind_byte(b'@')?];
    let colon = user_info.find_byte(b':')?;
    let password = &user_info[colon + 1..];
    let is_stand_in = password.len() < 6
        || b"$%*".contains(&password[0])
        || ["password", "passwd", "secret"].iter().any(|word| password.eq_ignore_ascii_case(word.as_bytes()));
    (!is_stand_in).then_some(after + colon + 1..after + user_info.len())
}

/// Each line of a key has its own mask, so that a file keeps its line numbers.
fn key_lines(text: &[u8], marker: Range<usize>) -> Vec<Range<usize>> {
    let lead = marker.start.saturating_sub(24);
    match text[lead..marker.start].rfind("-----").map(|dashes| lead + dashes) {
        Some(dashes) if text[dashes..].starts_with(b"-----BEGIN") => lines_after(text, marker.end),
        Some(dashes) if text[dashes..].starts_with(b"-----END") => lines_before(text, dashes),
        _ => Vec::new(),
    }
}

fn lines_after(text: &[u8], start: usize) -> Vec<Range<usize>> {
    let rest = window(text, start, MAX_BYTES);
    let end = rest.find("-----END");
    let body = &rest[..end.unwrap_or(rest.len())];
    let mut lines: Vec<Range<usize>> = Vec::new();
    let mut at = 0;
    while at < body.len() && start + at < lines.last().map_or(start, |last| last.end) + MAX_KEY_GAP {
        let length = run(&body[at..], is_base64);
        let after = &body[at + length..];
        let is_last = end.is_some() && !lines.is_empty() && after.len() < 40 && length % 4 == 0;
        let before = &body[..at - run(body[..at].iter().rev(), |byte| b" \t".contains(&byte))];
        let opens_line = before.ends_with(b"\n") || before.ends_with(b"\\n");
        let ends_line = after.first().is_none_or(|next| b"\r\n\\".contains(next));
        let is_line = opens_line && ends_line && (end.is_some() || after.is_empty());
        if length >= 40 || (length >= 4 && (is_line || (is_last && ends_line))) {
            lines.push(start + at..start + at + length);
        }
        at += if body[at] == b'\\' { 2 } else { length.max(1) };
    }
    lines
}

/// For a key whose beginning was cut off.
fn lines_before(text: &[u8], end: usize) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    let mut at = end;
    while end - at < MAX_BYTES && text[..at].ends_with(b"\n") {
        let line_end = text[..at].trim_ascii_end().len();
        at = line_end - run(text[..line_end].iter().rev(), is_base64);
        let shortest = if lines.is_empty() { 4 } else { 40 };
        if line_end - at < shortest || text[at..line_end].ends_with(b"-----") {
            break;
        }
        lines.insert(0, at..line_end);
    }
    lines
}
