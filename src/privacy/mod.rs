//! Finds secrets and personal data in text, and masks them. A [`Guard`] says what must not pass a
//! place. What is known here holds for the whole process, as its logs and its environment do.

mod configured;
mod guard;
pub mod masks;
mod personal;
mod secrets;
mod shapes;
mod stream;

use std::ops::Range;
use std::sync::OnceLock;

use anyhow::{Result, bail};

use crate::settings::Settings;
pub use configured::is_secret_name;
pub use guard::{CREDENTIALS, Channel, Guard, LOGS, MEMORY, SECRETS, is_local_call};
pub use personal::Detectors;
pub use secrets::register;
pub use stream::Stream;

/// Set only while DLP is on.
static DLP: OnceLock<(crate::settings::Dlp, Detectors)> = OnceLock::new();

/// A part of a text that is to be masked.
#[derive(Clone, Debug)]
pub struct Found {
    pub span: Range<usize>,
    pub kind: &'static str,
    pub is_personal: bool,
}

impl Found {
    fn credential(kind: &'static str, span: Range<usize>) -> Self {
        Self { span, kind, is_personal: false }
    }
}

/// Call before anything is logged or run.
pub fn start(settings: &Settings) -> Result<()> {
    // Elsewhere a mistyped key is a warning. Here it would leave protection off.
    if let Some(mistyped) = settings.warnings.iter().find(|text| text.contains("unknown key Orkeon:Dlp")) {
        bail!("{mistyped}");
    }
    masks::keep_key_in(&settings.home);
    configured::register_all(settings);
    let dlp = &settings.orkeon.dlp;
    if dlp.enabled {
        drop(DLP.set((dlp.clone(), Detectors::new(dlp)?)));
    }
    Ok(())
}

/// All that any detector finds, whatever the policy.
pub fn scan(text: &[u8], personal: Option<&Detectors>) -> Vec<Found> {
    guard::merged(text, guard::detect(text, true, personal))
}

/// Whether no word runs on into `at`. An escape such as `\n` or `%20` ends one.
fn starts_word(text: &[u8], at: usize) -> bool {
    match text[..at] {
        [] | [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', b'0'..=b'7', _] => true,
        [.., last] => !is_word(last),
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// How many bytes in a row fit.
fn run<'a>(bytes: impl IntoIterator<Item = &'a u8>, fits: impl Fn(u8) -> bool) -> usize {
    bytes.into_iter().take_while(|byte| fits(**byte)).count()
}

/// At most `length` bytes from `at` on.
fn window(text: &[u8], at: usize, length: usize) -> &[u8] {
    &text[at.min(text.len())..text.len().min(at + length)]
}
