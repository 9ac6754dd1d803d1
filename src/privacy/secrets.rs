//! The values of ork's own keys and tokens. Any 16 bytes of one are found, so that a secret which has
//! been cut, wrapped or encoded is caught too.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::RwLock;

use super::Found;

/// A shorter value could be any word.
const MIN_BYTES: usize = 16;
/// Every 16 bytes of a text hold one whole block of this size, so only the blocks are looked up.
const BLOCK: usize = 8;

static KNOWN: RwLock<Known> = RwLock::new(Known { forms: Vec::new(), blocks: Vec::new(), sieve: [0; 1024] });

struct Known {
    /// Each secret, in each way that it may be written.
    forms: Vec<Vec<u8>>,
    /// Every block of every form, with the form's number and the place in it. Sorted.
    blocks: Vec<(u64, usize, usize)>,
    /// A bit for the hash of each block.
    sieve: [u64; 1024],
}

fn bit_of(block: u64) -> (usize, u64) {
    let hash = block.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48;
    (hash as usize / 64, 1 << (hash % 64))
}

/// From now on the value is masked everywhere. One of under 16 bytes is left alone.
pub fn register(secret: &str) {
    let secret = secret.trim();
    if secret.len() < MIN_BYTES {
        return;
    }
    let quoted = serde_json::Value::from(secret).to_string();
    let in_url = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let in_base64 = [0, 1, 2].map(|skipped| BASE64_STANDARD.encode(&secret.as_bytes()[skipped..]));
    let mut known = KNOWN.write();
    for form in [secret.into(), quoted[1..quoted.len() - 1].into(), in_url].into_iter().chain(in_base64) {
        known.add(String::into_bytes(form));
    }
    known.blocks.sort_unstable();
}

pub fn are_known() -> bool {
    !KNOWN.read().forms.is_empty()
}

pub fn find(text: &[u8], found: &mut Vec<Found>) {
    let known = KNOWN.read();
    if known.forms.is_empty() {
        return;
    }
    let mut covered = 0;
    for (number, block) in text.as_chunks::<BLOCK>().0.iter().enumerate() {
        let block = u64::from_le_bytes(*block);
        let (word, bit) = bit_of(block);
        let at = number * BLOCK;
        if known.sieve[word] & bit != 0
            && at + BLOCK > covered
            && let Some(span) = known.longest_match(text, at, block)
        {
            covered = span.end;
            found.push(Found::credential("secret", span));
        }
    }
}

/// How many bytes at the end of `text` may be the start of a secret.
pub fn unfinished(text: &[u8]) -> usize {
    let of_form = |form: &Vec<u8>| {
        let tail = &text[text.len().saturating_sub(form.len() - 1)..];
        let mut starts = memchr::memchr_iter(form[0], tail);
        starts.find(|at| form.starts_with(&tail[*at..])).map(|at| tail.len() - at)
    };
    KNOWN.read().forms.iter().filter_map(of_form).max().unwrap_or(0)
}

impl Known {
    fn add(&mut self, form: Vec<u8>) {
        if self.forms.contains(&form) {
            return;
        }
        for (place, block) in form.array_windows().enumerate() {
            let block = u64::from_le_bytes(*block);
            let (word, bit) = bit_of(block);
            self.sieve[word] |= bit;
            self.blocks.push((block, self.forms.len(), place));
        }
        self.forms.push(form);
    }

    fn longest_match(&self, text: &[u8], at: usize, block: u64) -> Option<std::ops::Range<usize>> {
        let is_same = |(ours, theirs): &(&u8, &u8)| ours == theirs;
        let grown = |(_, form, place): &(u64, usize, usize)| {
            let (head, tail) = self.forms[*form].split_at(*place);
            let before = head.iter().rev().zip(text[..at].iter().rev()).take_while(is_same).count();
            at - before..at + tail.iter().zip(&text[at..]).take_while(is_same).count()
        };
        let first = self.blocks.partition_point(|known| known.0 < block);
        let places = self.blocks[first..].iter().take_while(|known| known.0 == block);
        places.map(grown).max_by_key(|span| span.len()).filter(|span| span.len() >= MIN_BYTES)
    }
}
