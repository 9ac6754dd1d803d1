//! The parts of the web globals, and of `markdown`, that Rust does better than js/ could. None reaches the host.

use std::cell::RefCell;
use std::collections::HashMap;

use deno_core::{JsBuffer, op2};
use deno_error::JsErrorBox;
use encoding_rs::{Decoder, Encoding};
use url::{Url, quirks};

use crate::front_matter::Document;

thread_local! {
    /// The decoders that are in the middle of a stream, by the number that js/web/encoding.ts gave each.
    static STREAMS: RefCell<HashMap<u32, Decoder>> = RefCell::default();
}

/// Parses a URL, sets one of its parts, and gives all of them in the order of js/web/url.ts.
#[op2]
#[serde]
pub fn op_url(
    #[string] text: String,
    #[string] base: Option<String>,
    #[serde] change: Option<(String, String)>,
) -> Option<Vec<String>> {
    let base = base.map(|base| Url::parse(&base)).transpose().ok()?;
    let mut url = Url::options().base_url(base.as_ref()).parse(&text).ok()?;
    if let Some((part, value)) = change {
        // A value that does not suit is ignored, as the standard says.
        let _ = match part.as_str() {
            "protocol" => quirks::set_protocol(&mut url, &value),
            "username" => quirks::set_username(&mut url, &value),
            "password" => quirks::set_password(&mut url, &value),
            "host" => quirks::set_host(&mut url, &value),
            "hostname" => quirks::set_hostname(&mut url, &value),
            "port" => quirks::set_port(&mut url, &value),
            _ => Ok(()),
        };
        match part.as_str() {
            "pathname" => quirks::set_pathname(&mut url, &value),
            "search" => quirks::set_search(&mut url, &value),
            "hash" => quirks::set_hash(&mut url, &value),
            _ => {}
        }
    }
    let parts = [
        quirks::href,
        quirks::protocol,
        quirks::username,
        quirks::password,
        quirks::host,
        quirks::hostname,
        quirks::port,
        quirks::pathname,
        quirks::search,
        quirks::hash,
    ];
    Some(parts.iter().map(|part| part(&url).into()).chain([quirks::origin(&url)]).collect())
}

#[op2]
#[serde]
pub fn op_form_parse(#[string] text: String) -> Vec<(String, String)> {
    url::form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

#[op2]
#[string]
pub fn op_form_write(#[serde] pairs: Vec<(String, String)>) -> String {
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

/// The encoding's name, the text, and whether it had errors. Nothing for an unknown label.
#[op2]
#[serde]
pub fn op_text_decode(
    #[string] label: String,
    #[buffer] bytes: JsBuffer,
    #[smi] stream: u32,
    is_last: bool,
    keeps_mark: bool,
) -> Option<(String, String, bool)> {
    let encoding = Encoding::for_label_no_replacement(label.as_bytes())?;
    let mut decoder = STREAMS.with_borrow_mut(|streams| streams.remove(&stream)).unwrap_or_else(|| {
        if keeps_mark {
            encoding.new_decoder_without_bom_handling()
        } else {
            encoding.new_decoder_with_bom_removal()
        }
    });
    let (mut text, mut rest, mut is_malformed) = (String::new(), &bytes[..], false);
    loop {
        // Most text is no longer than its bytes, so room for the worst case is not taken at once.
        text.reserve(rest.len() + 16);
        let (outcome, read, had_errors) = decoder.decode_to_string(rest, &mut text, is_last);
        (rest, is_malformed) = (&rest[read..], is_malformed || had_errors);
        if outcome == encoding_rs::CoderResult::InputEmpty {
            break;
        }
    }
    if !is_last {
        STREAMS.with_borrow_mut(|streams| streams.insert(stream, decoder));
    }
    Some((encoding.name().to_lowercase(), text, is_malformed))
}

/// The fields, the body, and whether the front matter is never closed.
#[op2]
#[serde]
pub fn op_front_matter(#[string] text: String) -> (Vec<(String, String)>, String, bool) {
    let Document { fields, body, is_unclosed } = Document::parse(&text);
    (fields.into_iter().map(|(key, field)| (key, field.text)).collect(), body, is_unclosed)
}

#[op2]
#[serde]
pub fn op_random(#[smi] count: u32) -> Result<Vec<u8>, JsErrorBox> {
    let mut bytes = vec![0; count.min(1 << 16) as usize];
    // SAFETY: the pointer and length are those of `chunk`, which is as long as one call may fill.
    let is_filled = bytes
        .chunks_mut(256)
        .all(|chunk| unsafe { libc::getentropy(chunk.as_mut_ptr().cast(), chunk.len()) == 0 });
    is_filled.then_some(bytes).ok_or_else(|| JsErrorBox::generic("the system gave no random bytes"))
}

/// Milliseconds since the first reading.
#[op2(fast)]
pub fn op_now() -> f64 {
    static START: std::sync::LazyLock<std::time::Instant> = std::sync::LazyLock::new(std::time::Instant::now);
    START.elapsed().as_secs_f64() * 1000.0
}
