//! Colours, and the making safe of text that is to be shown.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::settings::Theme;
use crate::words::without_escapes;

pub const BOLD: &str = "1";
pub const DIM: &str = "2";
pub const RED: &str = "31";
pub const GREEN: &str = "32";
pub const YELLOW: &str = "33";
pub const CYAN: &str = "36";

static THEME: AtomicU8 = AtomicU8::new(Theme::None as u8);

pub fn set_theme(theme: Theme) {
    let is_refused = crate::settings::variable("NO_COLOR").is_some()
        || crate::settings::variable("TERM").is_some_and(|term| term == "dumb");
    THEME.store(if is_refused { Theme::None } else { theme } as u8, Relaxed);
}

pub fn theme() -> Theme {
    [Theme::Dark, Theme::Light, Theme::None][THEME.load(Relaxed) as usize]
}

pub fn paint(style: &str, text: &str) -> String {
    if theme() == Theme::None || text.is_empty() {
        text.into()
    } else {
        format!("\x1b[{style}m{text}\x1b[0m")
    }
}

/// Without what could steer a terminal. A carriage return stays only before a line feed.
pub fn safe(text: &str) -> Cow<'_, str> {
    if !text.bytes().any(|byte| (byte < 32 && byte != b'\n' && byte != b'\t') || byte == 0x7f || byte == 0xc2)
    {
        return text.into();
    }
    let text = without_escapes(text);
    let keeps = |&(at, found): &(usize, char)| {
        !found.is_control() || matches!(found, '\n' | '\t') || text[at..].starts_with("\r\n")
    };
    text.char_indices().filter(keeps).map(|(_, found)| found).collect()
}

/// For what the user must judge: nothing is left out, and nothing is invisible.
pub fn visible(text: &str) -> String {
    let hides = |found: char| matches!(found, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}');
    let is_plain = |found: char| matches!(found, '\n' | '\t') || !(found.is_control() || hides(found));
    text.chars()
        .map(|found| if is_plain(found) { found.to_string() } else { found.escape_default().to_string() })
        .collect()
}

/// JSON on one line, which `safe` leaves whole: the control characters that JSON allows are escaped too.
pub fn json_line(value: &impl serde::Serialize) -> String {
    let mut line = String::new();
    for found in serde_json::to_string(value).unwrap_or_default().chars() {
        match found.is_control() || matches!(found, '\u{2028}'..='\u{202e}') {
            true => line += &format!("\\u{:04x}", found as u32),
            false => line.push(found),
        }
    }
    line
}

pub fn diff(text: &str) -> String {
    let line = |line: &str| match line.as_bytes() {
        [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] => paint(BOLD, line),
        [b'+', ..] => paint(GREEN, line),
        [b'-', ..] => paint(RED, line),
        [b'@', ..] => paint(CYAN, line),
        _ => line.into(),
    };
    text.lines().map(|each| line(each) + "\n").collect()
}
