//! A mask is `[masked:KIND:DIGEST]`. The digest is keyed, so a short value cannot be guessed from it.
//! No value is stored: a mask is turned back by finding what it stands for in the file again.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use anyhow::Result;
use memchr::memmem;
use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};

use super::guard::{self, CREDENTIALS, Channel, SECRETS};
use super::{DLP, run, shapes, window};
use crate::disk;

/// In ork's own folder.
pub const KEY_FILE: &str = "mask.key";
const OPENING: &str = "[masked:";
const DIGEST_LETTERS: usize = 10;

static KEY_PATH: OnceLock<PathBuf> = OnceLock::new();

/// Made when the first value is masked. If it cannot be kept, masks last as long as this process.
static KEY: LazyLock<hmac::Key> = LazyLock::new(|| {
    let mut random = [0; 32];
    SystemRandom::new().fill(&mut random).expect("the system gives random bytes");
    let fresh = crate::words::digest(&random);
    let kept = KEY_PATH.get().and_then(|path| kept_key(path, &fresh).ok());
    hmac::Key::new(hmac::HMAC_SHA256, kept.unwrap_or(fresh).as_bytes())
});

pub(super) fn keep_key_in(home: &Path) {
    KEY_PATH.get_or_init(|| home.join(KEY_FILE));
}

fn kept_key(path: &Path, fresh: &str) -> Result<String> {
    let read = || disk::read_text(path).ok().filter(|key| key.len() >= fresh.len());
    if let Some(key) = read() {
        return Ok(key);
    }
    let _lock = disk::lock_folder_of(path)?;
    read().map_or_else(|| disk::replace(path, fresh.as_bytes(), false).map(|()| fresh.into()), Ok)
}

/// Letters alone, which no detector of numbers can take for its own.
fn digest(value: &[u8]) -> String {
    let tag = hmac::sign(&KEY, value);
    tag.as_ref()[..DIGEST_LETTERS].iter().map(|byte| char::from(b'a' + byte % 26)).collect()
}

pub(super) fn mask(kind: &str, value: &[u8]) -> String {
    format!("{OPENING}{kind}:{}]", digest(value))
}

/// Stands for no value in particular, so it may be written anywhere.
pub(super) fn redaction(kind: &str) -> String {
    format!("[redacted {kind}]")
}

pub struct Mask<'a> {
    pub span: Range<usize>,
    pub kind: &'a str,
    digest: &'a str,
}

impl Mask<'_> {
    pub fn is_personal(&self) -> bool {
        self.kind != "secret" && !shapes::is_kind(self.kind)
    }
}

/// A mask that was copied badly is found too, so that it is refused rather than written.
pub fn find(text: &[u8]) -> impl Iterator<Item = Mask<'_>> {
    static FINDER: LazyLock<memmem::Finder> = LazyLock::new(|| memmem::Finder::new(OPENING));
    FINDER.find_iter(text).filter_map(|start| {
        let rest = window(text, start + OPENING.len(), 200);
        let inside = &rest[..run(rest, |byte| byte.is_ascii_alphanumeric() || b"-:".contains(&byte))];
        let (kind, digest) = std::str::from_utf8(inside).ok()?.split_once(':')?;
        let end = start + OPENING.len() + inside.len() + usize::from(rest.get(inside.len()) == Some(&b']'));
        digest.starts_with(|c: char| c.is_ascii_lowercase()).then_some(Mask {
            span: start..end,
            kind,
            digest,
        })
    })
}

/// Replaces each mask with what `swap` gives for it.
pub fn replace<E>(text: &str, mut swap: impl FnMut(&Mask) -> Result<String, E>) -> Result<String, E> {
    let mut replaced = String::with_capacity(text.len());
    let mut copied = 0;
    for mask in find(text.as_bytes()) {
        replaced += &text[copied..mask.span.start];
        replaced += &swap(&mask)?;
        copied = mask.span.end;
    }
    Ok(replaced + &text[copied..])
}

/// What the masks of one text stand for.
#[derive(Default)]
pub struct Originals(HashMap<String, String>);

impl Originals {
    pub fn of(text: &str) -> Self {
        let bytes = text.as_bytes();
        // Values that overlap share a mask, so what one covers depends on who read the text.
        let mut all = guard::detect(bytes, true, DLP.get().map(|(_, detectors)| detectors));
        for reader in [SECRETS, CREDENTIALS] {
            all.extend(reader.find(bytes));
            all.extend(reader.on(Channel::ToolOutput).find(bytes));
        }
        let values = all.iter().filter_map(|found| text.get(found.span.clone())).flat_map(str::lines);
        let mut originals: HashMap<_, _> =
            values.map(|value| (digest(value.as_bytes()), value.into())).collect();
        // A text that holds a mask as such keeps it.
        for mask in find(bytes) {
            originals.entry(mask.digest.into()).or_insert_with(|| text[mask.span].into());
        }
        Self(originals)
    }

    pub fn get(&self, mask: &Mask) -> Option<&str> {
        self.0.get(mask.digest).map(String::as_str)
    }

    pub fn keep(&mut self, mask: &Mask, value: &str) {
        self.0.insert(mask.digest.into(), value.into());
    }
}
