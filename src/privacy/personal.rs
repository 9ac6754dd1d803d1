//! Personal data. A number counts only if it is laid out as its kind is, and passes its checksum.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use regex::bytes::Regex;

use super::{Found, is_word, run, starts_word, window};
use crate::settings::{Dlp, DlpDetectors};

const EMAIL: &str = "email";
const PHONE: &str = "phone";
const CARD: &str = "card";
const IBAN: &str = "iban";
const NATIONAL_ID: &str = "national-id";

/// The most that a stream holds back for a value that may not have ended.
const MAX_HELD_BYTES: usize = 320;

/// Gets a value's letters and digits.
type Check = fn(&[u8]) -> bool;

/// In a layout `#` is a digit, `A` a capital, and `_` a space, a dash or a dot. Longer ones come first.
#[rustfmt::skip]
const LAYOUTS: [(&str, &[&str], Check); 12] = [
    (CARD, &["####_####_####_####_###", "####_####_####_####"], is_card),
    (CARD, &["####_######_#####", "####_######_####"], is_card),
    (CARD, &["###################", "################", "###############", "##############"], is_card),
    (NATIONAL_ID, &["# ## ## ## ### ### ##", "############# ##", "###############"], is_french_nir),
    (NATIONAL_ID, &["###-##-####", "### ## ####"], is_us_ssn),
    (NATIONAL_ID, &["###.###.###-##"], is_brazilian_cpf),
    (NATIONAL_ID, &["########A", "########-A"], is_spanish_dni),
    (NATIONAL_ID, &["###-###-###"], |digits| !b"08".contains(&digits[0]) && passes_luhn(digits)),
    (PHONE, &["(###) ###_####", "(###)###-####"], is_american),
    (PHONE, &["###-###-####", "###.###.####", "### ### ####"], is_american),
    (PHONE, &["1-###-###-####"], |digits| is_american(&digits[1..])),
    (PHONE, &["0#_##_##_##_##", "0## #### ####", "07### ######"], |digits| digits[1] != b'0'),
];

/// The countries that have IBANs, by the length of theirs.
#[rustfmt::skip]
const IBAN_LENGTHS: [(usize, &str); 18] = [
    (15, "NO"), (16, "BE"), (18, "DK FI FK FO GL NL SD"), (19, "MK SI"), (20, "AT BA EE KZ LT LU MN XK"),
    (21, "CH HR LI LV"), (22, "BG BH CR DE GB GE IE ME RS VA"), (23, "AE GI IL IQ OM SO TL"),
    (24, "AD CZ ES MD PK RO SA SE SK TN VG"), (25, "LY PT ST"), (26, "IS TR"),
    (27, "BI DJ FR GR IT MC MR SM"), (28, "AL AZ BY CY DO GT HN HU LB NI PL SV"), (29, "BR EG PS QA UA"),
    (30, "JO KW MU YE"), (31, "MT SC"), (32, "LC"), (33, "RU"),
];

/// `logo@2x.png` is a file.
const FILE_ENDINGS: [&str; 12] =
    ["png", "jpg", "jpeg", "gif", "svg", "webp", "js", "ts", "css", "json", "html", "service"];

pub struct Detectors {
    wanted: DlpDetectors,
    patterns: Vec<(&'static str, Regex)>,
    allowed: Vec<String>,
}

impl Detectors {
    pub fn new(settings: &Dlp) -> Result<Self> {
        let compile = |(name, pattern): (&String, &String)| {
            let key = format!("Orkeon:Dlp:Patterns:{name}");
            let regex = Regex::new(pattern).with_context(|| format!("{key} is not a regular expression"))?;
            ensure!(!regex.is_match(b""), "{key} matches empty text; make it need at least one character");
            let kind = name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
            Ok((&*kind.leak(), regex))
        };
        Ok(Self {
            wanted: settings.detectors.clone(),
            patterns: settings.patterns.iter().map(compile).collect::<Result<_>>()?,
            allowed: settings.allowed_values.clone(),
        })
    }

    pub(super) fn find(&self, text: &[u8], found: &mut Vec<Found>) {
        let mut add = |kind, span: Range<usize>| {
            let is_allowed = |value: &String| value.as_bytes().eq_ignore_ascii_case(&text[span.clone()]);
            if !span.is_empty() && !self.allowed.iter().any(is_allowed) {
                found.push(Found { span, kind, is_personal: true });
            }
        };
        if self.wanted.email {
            let signs = memchr::memchr2_iter(b'@', b'%', text);
            signs.filter_map(|sign| email(text, sign)).for_each(|span| add(EMAIL, span));
        }
        let mut at = 0;
        while let Some(skipped) = text[at..].iter().position(u8::is_ascii_digit) {
            at += skipped;
            match self.number(text, at) {
                Some((kind, span)) => {
                    at = span.end;
                    add(kind, span);
                }
                // The digits of `%20` are no part of a number after them.
                None if text[..at].ends_with(b"%") => at = text.len().min(at + 2),
                None => at += run(&text[at..], |byte| byte.is_ascii_alphanumeric()),
            }
        }
        for (kind, pattern) in &self.patterns {
            pattern.find_iter(text).for_each(|hit| add(kind, hit.range()));
        }
    }

    /// How many bytes at the end of `text` may be the start of a value.
    pub(super) fn unfinished(&self, text: &[u8]) -> usize {
        let back = text.iter().rev().take(MAX_HELD_BYTES);
        if !self.patterns.is_empty() {
            return run(back, |byte| byte != b'\n');
        }
        let word = run(back.clone(), |byte| !byte.is_ascii_whitespace());
        word + run(back.skip(word), |byte| is_capital_or_digit(byte) || b" ()+.-".contains(&byte))
    }

    fn wants(&self, kind: &str) -> bool {
        match kind {
            PHONE => self.wanted.phone,
            CARD => self.wanted.card,
            IBAN => self.wanted.iban,
            _ => self.wanted.national_id,
        }
    }

    /// The value whose first digit is at `digit`.
    fn number(&self, text: &[u8], digit: usize) -> Option<(&'static str, Range<usize>)> {
        let from = |start: usize, kind, length: Option<usize>| {
            let found = (kind, start..start + length?);
            (self.wants(kind) && starts_word(text, start)).then_some(found)
        };
        if let [.., b'A'..=b'Z', b'A'..=b'Z'] | [.., b'A'..=b'Z', b'A'..=b'Z', b' '] = text[..digit] {
            let start = digit - if text[digit - 1] == b' ' { 3 } else { 2 };
            let lettered = from(start, IBAN, iban(&text[start..]))
                .or_else(|| from(start, NATIONAL_ID, british_nino(&text[start..])));
            if lettered.is_some() {
                return lettered;
            }
        }
        // Most numbers end here: they are part of a name or of a fraction, or are too short.
        let may_belong = |byte: u8| byte.is_ascii_digit() || b" -.()".contains(&byte);
        let is_inside = !starts_word(text, digit) || matches!(text[..digit], [.., b'0'..=b'9', b'.' | b'-']);
        if is_inside || run(window(text, digit, 8), may_belong) < 8 {
            return None;
        }
        let before = text[..digit].last();
        if before == Some(&b'+')
            && let Some(phone) = from(digit - 1, PHONE, international(&text[digit - 1..]))
        {
            return Some(phone);
        }
        let laid_out = |start: usize| {
            LAYOUTS.iter().find_map(|(kind, layouts, check)| {
                let fits = |layout: &&&str| {
                    fits(&text[start..], layout, *check) && !is_in_table(text, start, layout)
                };
                let length = layouts.iter().find(fits)?.len();
                self.wants(kind).then_some((*kind, start..start + length))
            })
        };
        (before == Some(&b'(')).then(|| laid_out(digit - 1)).flatten().or_else(|| laid_out(digit))
    }
}

fn is_capital_or_digit(byte: u8) -> bool {
    byte.is_ascii_uppercase() || byte.is_ascii_digit()
}

fn ends_number(rest: &[u8]) -> bool {
    !matches!(rest, [b'.' | b'-', b'0'..=b'9', ..]) && !rest.first().is_some_and(|next| is_word(*next))
}

fn symbols(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(u8::is_ascii_alphanumeric).collect()
}

fn fits(text: &[u8], layout: &str, check: Check) -> bool {
    let matches = |(wanted, byte): (u8, &u8)| match wanted {
        b'#' => byte.is_ascii_digit(),
        b'A' => byte.is_ascii_uppercase(),
        b'_' => b" -.".contains(byte),
        _ => wanted == *byte,
    };
    text.split_at_checked(layout.len()).is_some_and(|(value, rest)| {
        layout.bytes().zip(value).all(matches) && ends_number(rest) && check(&symbols(value))
    })
}

/// Spaced groups with no checksum of their own, in a row of other numbers such as a hex dump.
fn is_in_table(text: &[u8], start: usize, layout: &str) -> bool {
    let end = start + layout.len();
    let is_weak = layout.starts_with('0') || layout.starts_with("### ");
    let goes_on = matches!(text[end..], [b' ', b'0'..=b'9', ..])
        || matches!(text[end..], [b' ', a, b, b' ', ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit());
    let follows = matches!(text[..start], [.., b'0'..=b'9', b' '])
        || matches!(text[..start], [.., b' ', a, b, b' '] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit());
    is_weak && (goes_on || follows)
}

fn email(text: &[u8], sign: usize) -> Option<Range<usize>> {
    let is_encoded = text[sign..].starts_with(b"%40");
    if text[sign] == b'%' && !is_encoded {
        return None;
    }
    let host_start = sign + if is_encoded { 3 } else { 1 };
    let rest = window(text, host_start, 255);
    let host = &rest[..run(rest, |byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))];
    let host = std::str::from_utf8(host).ok()?.trim_end_matches(['.', '-']);
    let (name, ending) = host.rsplit_once('.')?;
    let is_host = name.split('.').all(|label| !label.is_empty())
        && ending.len() >= 2
        && ending.bytes().all(|byte| byte.is_ascii_alphabetic())
        && !FILE_ENDINGS.contains(&ending);
    let mut start = sign;
    while sign - start < 64 {
        start -= match text[..start] {
            [.., b'\\', b'n' | b'r' | b't'] => break,
            [.., last] if is_word(last) || b".+-".contains(&last) => 1,
            // A Latin letter with an accent.
            [.., 0xc3..=0xc5, 0x80..=0xbf] => 2,
            _ => break,
        };
    }
    start += run(&text[start..sign], |byte| b".+-".contains(&byte));
    let is_login = &text[start..sign] == b"git" || is_in_url_authority(&text[..start]);
    (is_host && start < sign && !is_login).then_some(start..host_start + host.len())
}

/// Whether `before` ends with `://`, or with that and `user:`.
fn is_in_url_authority(before: &[u8]) -> bool {
    let user = run(before.iter().rev().take(128), |byte| is_word(byte) || b":.-%".contains(&byte));
    before[..before.len() - user].ends_with(b"://")
}

/// `+`, then 9 to 15 digits, in groups or not.
fn international(text: &[u8]) -> Option<usize> {
    let mut digits = 0;
    let mut length = None;
    for (at, byte) in text.iter().enumerate().take(32).skip(1) {
        match byte {
            b'0'..=b'9' => digits += 1,
            b' ' | b'-' | b'.' if text[at - 1].is_ascii_digit() || text[at - 1] == b')' => {}
            b'(' | b')' => {}
            _ => break,
        }
        if byte.is_ascii_digit() && (9..=15).contains(&digits) && ends_number(&text[at + 1..]) {
            length = Some(at + 1);
        }
    }
    let value = &text[..length?];
    let count = |wanted: u8| value.iter().filter(|byte| **byte == wanted).count();
    let digits = symbols(value);
    let is_number = match digits[0] {
        b'0' => false,
        b'1' => digits.len() == 11 && is_american(&digits[1..]),
        // Without groups, a short one is more often a signed integer.
        _ => digits.len() >= 11 || value.len() > digits.len() + 1,
    };
    (is_number && count(b'.') != 1 && count(b'(') == count(b')')).then_some(value.len())
}

fn is_american(digits: &[u8]) -> bool {
    digits[0] >= b'2'
}

fn passes_luhn(digits: &[u8]) -> bool {
    let weighed = digits.iter().rev().enumerate().map(|(place, digit)| {
        let value = usize::from(digit - b'0') * (1 + place % 2);
        value / 10 + value % 10
    });
    weighed.sum::<usize>() % 10 == 0
}

fn value_of(digits: &[u8]) -> u64 {
    digits.iter().fold(0, |value, digit| value * 10 + u64::from(digit - b'0'))
}

/// Visa, Mastercard, American Express, Diners Club, JCB, Discover or UnionPay.
fn is_card(digits: &[u8]) -> bool {
    let is_issued = matches!(
        (value_of(&digits[..4]), digits.len()),
        (4000..=4999 | 5100..=5599 | 2221..=2720 | 3528..=3589 | 6011 | 6440..=6599, 16)
            | (6200..=6299, 16 | 19)
            | (3400..=3499 | 3700..=3799, 15)
            | (3000..=3059 | 3600..=3699 | 3800..=3899, 14)
    );
    is_issued && passes_luhn(digits)
}

fn is_us_ssn(digits: &[u8]) -> bool {
    !matches!(value_of(&digits[..3]), 0 | 666 | 900..)
        && value_of(&digits[3..5]) > 0
        && value_of(&digits[5..]) > 0
}

fn is_french_nir(digits: &[u8]) -> bool {
    b"12".contains(&digits[0])
        && (1..=12).contains(&value_of(&digits[3..5]))
        && 97 - value_of(&digits[..13]) % 97 == value_of(&digits[13..])
}

fn is_spanish_dni(symbols: &[u8]) -> bool {
    b"TRWAGMYFPDXBNJZSQVHLCKE"[(value_of(&symbols[..8]) % 23) as usize] == symbols[8]
}

fn is_brazilian_cpf(digits: &[u8]) -> bool {
    [9, 10].into_iter().all(|place| {
        let weighed =
            digits[..place].iter().rev().zip(2..).map(|(digit, weight)| u32::from(digit - b'0') * weight);
        weighed.sum::<u32>() * 10 % 11 % 10 == u32::from(digits[place] - b'0')
    })
}

fn british_nino(text: &[u8]) -> Option<usize> {
    let is_issued: Check =
        |symbols| !b"DFIQUV".contains(&symbols[0]) && !b"DFIOQUV".contains(&symbols[1]) && symbols[8] <= b'D';
    ["AA######A", "AA ## ## ## A"].into_iter().find(|layout| fits(text, layout, is_issued)).map(str::len)
}

fn iban(text: &[u8]) -> Option<usize> {
    let [_, _, b'0'..=b'9', b'0'..=b'9', ..] = text else { return None };
    let has_country =
        |countries: &str| countries.as_bytes().chunks(3).any(|country| country[..2] == text[..2]);
    let (count, _) = IBAN_LENGTHS.iter().find(|(_, countries)| has_country(countries))?;
    let length = if text.get(4) == Some(&b' ') { count + (count - 1) / 4 } else { *count };
    let (value, rest) = text.split_at_checked(length)?;
    let mut symbols: Vec<_> = value.iter().copied().filter(|byte| is_capital_or_digit(*byte)).collect();
    symbols.rotate_left(4);
    let remainder = symbols.iter().fold(0, |remainder, symbol| match symbol {
        b'0'..=b'9' => (remainder * 10 + u32::from(symbol - b'0')) % 97,
        _ => (remainder * 100 + u32::from(symbol - b'A') + 10) % 97,
    });
    (symbols.len() == *count && ends_number(rest) && remainder == 1).then_some(length)
}
