//! Seals and opens stored values with AES-256-GCM. A sealed value names the generation of its key,
//! so values of several generations, and plain ones, may lie side by side.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::RwLock;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};

/// Then the generation, a colon, and the rest in base64. Generation 0 is a plain value that happens
/// to start like this.
const MARK: &str = "\u{1}ork:";

pub const KEY_NEEDED: &str = "what ork has stored is encrypted, and Orkeon:Encryption names no key; name it, \
    and if you want encryption off, run `ork keys decrypt`";

/// Each with the columns that tell its rows apart, and those that are sealed.
pub const SEALED: [(&str, [&str; 2], &[&str]); 11] = [
    ("runs", ["number", "number"], &["request", "outcome", "answer"]),
    ("journal", ["run", "batch"], &["body"]),
    ("memories", ["id", "id"], &["content"]),
    ("recollections", ["number", "number"], &["content"]),
    ("sessions", ["rowid", "rowid"], &["title"]),
    ("messages", ["rowid", "rowid"], &["body"]),
    ("session_state", ["rowid", "rowid"], &["value"]),
    ("checkpoints", ["rowid", "rowid"], &["before"]),
    ("storage", ["rowid", "rowid"], &["value"]),
    // A row's hash would confirm a guess at its subject.
    ("audit", ["rowid", "rowid"], &["subject", "reason", "hash"]),
    ("audit_chain", ["rowid", "rowid"], &["base_hash"]),
];

#[derive(Clone)]
pub struct Key(pub [u8; 32]);

impl Key {
    pub fn random() -> Result<Self> {
        random().map(Self)
    }

    pub fn encrypt(&self, plain: &[u8]) -> Result<String> {
        let nonce = random()?;
        let mut bytes = plain.to_vec();
        let sealed = self.cipher().seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::empty(),
            &mut bytes,
        );
        sealed.map_err(|_| anyhow!("the value is too large to encrypt"))?;
        bytes.extend(nonce);
        Ok(BASE64_STANDARD.encode(bytes))
    }

    /// `None` for another key's text, or one that was changed.
    pub fn decrypt(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        let mut bytes = BASE64_STANDARD.decode(sealed).ok()?;
        let nonce = bytes.split_off(bytes.len().checked_sub(NONCE_LEN)?);
        let nonce = Nonce::try_assume_unique_for_key(&nonce).ok()?;
        let length = self.cipher().open_in_place(nonce, Aad::empty(), &mut bytes).ok()?.len();
        bytes.truncate(length);
        Some(bytes)
    }

    fn cipher(&self) -> LessSafeKey {
        LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &self.0).expect("the key has 256 bits"))
    }
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| anyhow!("the system gave no random bytes"))?;
    Ok(bytes)
}

/// The value's key is not at hand. It is not damaged.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Locked(&'static str);

/// Numbers of values.
#[derive(Clone, Copy, Default)]
pub struct Resealed {
    pub changed: usize,
    pub damaged: usize,
}

/// The data keys of one database.
#[derive(Default)]
pub struct Vault(RwLock<Keys>);

#[derive(Default)]
struct Keys {
    by_generation: BTreeMap<i64, Key>,
    seals: bool,
}

impl Vault {
    /// Without `seals`, new values are stored plain.
    pub fn fill(&self, by_generation: BTreeMap<i64, Key>, seals: bool) {
        *self.0.write() = Keys { by_generation, seals };
    }

    /// The generation that new values get; 0 when they are plain.
    pub fn generation(&self) -> i64 {
        let keys = self.0.read();
        keys.by_generation.keys().last().copied().filter(|_| keys.seals).unwrap_or(0)
    }

    pub fn seal(&self, plain: String) -> Result<String> {
        Ok(self.sealed(plain.as_bytes())?.unwrap_or(plain))
    }

    pub fn seal_bytes(&self, plain: Vec<u8>) -> Result<Vec<u8>> {
        Ok(self.sealed(&plain)?.map_or(plain, String::into_bytes))
    }

    /// `None` for a value that is stored as it is.
    fn sealed(&self, plain: &[u8]) -> Result<Option<String>> {
        let generation = self.generation();
        let body = match self.0.read().by_generation.get(&generation) {
            Some(key) => key.encrypt(plain)?,
            None if plain.starts_with(MARK.as_bytes()) => BASE64_STANDARD.encode(plain),
            None => return Ok(None),
        };
        Ok(Some(format!("{MARK}{generation}:{body}")))
    }

    pub fn open(&self, stored: String) -> Result<String> {
        Ok(if stored.starts_with(MARK) {
            String::from_utf8(self.open_bytes(stored.as_bytes())?.into())?
        } else {
            stored
        })
    }

    pub fn open_bytes<'a>(&self, stored: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let Some((generation, body)) = split(stored) else { return Ok(stored.into()) };
        let keys = self.0.read();
        let plain = match keys.by_generation.get(&generation) {
            _ if generation == 0 => BASE64_STANDARD.decode(body).ok(),
            Some(key) => key.decrypt(body),
            None if keys.by_generation.is_empty() => Err(Locked(KEY_NEEDED))?,
            None => Err(Locked("the encryption key has been rotated; start ork again with the new one"))?,
        };
        Ok(plain.context("an encrypted value is damaged")?.into())
    }

    /// Under the newest key. `None` for a value that needs no change, or is damaged and so stays as it is.
    pub fn reseal(&self, stored: &[u8], tally: &mut Resealed) -> Result<Option<Vec<u8>>> {
        if split(stored).map_or(0, |(generation, _)| generation) == self.generation() {
            return Ok(None);
        }
        match self.open_bytes(stored) {
            Ok(plain) => {
                tally.changed += 1;
                self.seal_bytes(plain.into()).map(Some)
            }
            Err(error) if error.is::<Locked>() => Err(error),
            Err(_) => {
                tally.damaged += 1;
                Ok(None)
            }
        }
    }
}

fn split(stored: &[u8]) -> Option<(i64, &[u8])> {
    let rest = stored.strip_prefix(MARK.as_bytes())?;
    let (generation, body) = rest.split_at(memchr::memchr(b':', rest)?);
    Some((str::from_utf8(generation).ok()?.parse().ok()?, &body[1..]))
}
