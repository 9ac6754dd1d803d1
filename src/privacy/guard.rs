//! What must not pass a place, and the masking of it in text and in JSON.

use std::borrow::Cow;
use std::convert::Infallible;
use std::ops::Range;

use anyhow::{Result, bail};
use bstr::ByteSlice;
use serde_json::Value;

use super::{DLP, Detectors, Found, masks, secrets, shapes};
use crate::settings::{Dlp, DlpAction};

/// The names are those of `Orkeon:Dlp:Channels`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Channel {
    ToolOutput,
    Delegation,
    Logs,
    Memory,
    ExternalOutput,
}

impl Channel {
    const ALL: [Self; 5] =
        [Self::ToolOutput, Self::Delegation, Self::Logs, Self::Memory, Self::ExternalOutput];

    fn action(self, dlp: &Dlp) -> DlpAction {
        let own = match self {
            Self::ToolOutput => dlp.channels.tool_output,
            Self::Delegation => dlp.channels.delegation,
            Self::Logs => dlp.channels.logs,
            Self::Memory => dlp.channels.memory,
            Self::ExternalOutput => dlp.channels.external_output,
        };
        own.unwrap_or(dlp.default_action)
    }
}

/// Every guard stops ork's own secrets.
#[derive(Clone, Copy)]
pub struct Guard {
    shapes: bool,
    /// A bit for each channel. The strictest of their actions holds.
    channels: u8,
    redacts: bool,
}

pub const SECRETS: Guard = Guard { shapes: false, channels: 0, redacts: false };
/// Also what has the shape of a credential.
pub const CREDENTIALS: Guard = Guard { shapes: true, ..SECRETS };
pub const LOGS: Guard = CREDENTIALS.on(Channel::Logs);
/// For what a script must get back as it was stored.
pub const MEMORY: Guard = SECRETS.on(Channel::Memory);

/// Whether a tool's arguments name a file or a command.
pub fn is_local_call(arguments: &Value) -> bool {
    let is_local =
        |key: &String| ["path", "edits", "command"].iter().any(|part| key.to_lowercase().contains(part));
    arguments.as_object().is_some_and(|fields| fields.keys().any(is_local))
}

impl Guard {
    /// Also personal data, as far as DLP keeps it from this channel.
    pub const fn on(self, channel: Channel) -> Self {
        Self { channels: self.channels | 1 << channel as u8, ..self }
    }

    /// Leaves `[redacted KIND]` in place of a mask, for text that will never be turned back.
    pub const fn redacting(self) -> Self {
        Self { redacts: true, ..self }
    }

    fn strictest(self) -> Option<(DlpAction, Channel)> {
        let (dlp, _) = DLP.get()?;
        let channels = Channel::ALL.into_iter().filter(|channel| self.channels & 1 << *channel as u8 != 0);
        channels.map(|channel| (channel.action(dlp), channel)).max_by_key(|(action, _)| *action)
    }

    pub fn action(self) -> DlpAction {
        self.strictest().map_or(DlpAction::Allow, |(action, _)| action)
    }

    pub(super) fn detectors(self) -> Option<&'static Detectors> {
        DLP.get().filter(|_| self.action() > DlpAction::Allow).map(|(_, detectors)| detectors)
    }

    /// True when there is nothing to look for.
    pub fn is_idle(self) -> bool {
        !self.shapes && !secrets::are_known() && self.detectors().is_none()
    }

    /// In order, and none overlaps another.
    pub fn find(self, text: &[u8]) -> Vec<Found> {
        merged(text, detect(text, self.shapes, self.detectors()))
    }

    /// A channel that blocks is masked here. Where there is a call to refuse, see [`Self::check`].
    pub fn mask(self, text: &str) -> Cow<'_, str> {
        let found = self.find(text.as_bytes());
        if found.is_empty() {
            return text.into();
        }
        self.render(text.as_bytes(), &found, 0..text.len()).to_str_lossy().into_owned().into()
    }

    /// A part of `text`, masked as the whole would be. A line of a private key has no shape alone.
    pub fn mask_part(self, text: &str, part: Range<usize>) -> String {
        self.render(text.as_bytes(), &self.find(text.as_bytes()), part).to_str_lossy().into_owned()
    }

    /// A diff of two files, each of which is masked whole first.
    pub fn diff(self, path: &str, before: &[u8], after: &[u8]) -> String {
        let [before, after] =
            [before, after].map(|bytes| self.render(bytes, &self.find(bytes), 0..bytes.len()));
        crate::words::diff(path, &before, &after)
    }

    /// Overwrites what it finds and moves nothing, for an index whose offsets must fit the file.
    pub fn blank(self, text: String) -> String {
        let found = self.find(text.as_bytes());
        if found.is_empty() {
            return text;
        }
        let mut bytes = text.into_bytes();
        for Found { span, .. } in found {
            bytes[span].iter_mut().filter(|byte| !byte.is_ascii_whitespace()).for_each(|byte| *byte = b'*');
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Whether it changed.
    pub fn mask_in_place(self, text: &mut String) -> bool {
        let Cow::Owned(masked) = self.mask(text) else { return false };
        *text = masked;
        true
    }

    /// Masks the start of a text that is about to be cut to at most `bytes`.
    pub fn mask_start(self, text: &str, bytes: usize) -> Cow<'_, str> {
        self.mask(&text[..text.floor_char_boundary(bytes + shapes::MAX_BYTES)])
    }

    /// For an export: the masks that the text has already become redactions too.
    pub fn redact(self, text: &str) -> String {
        let redacted = self.redacting().mask(text);
        let Ok(redacted) = masks::replace::<Infallible>(&redacted, |mask| Ok(masks::redaction(mask.kind)));
        redacted
    }

    /// Masks strings, keys and numbers at any depth. Whether it changed.
    pub fn mask_value(self, value: &mut Value) -> bool {
        match value {
            Value::String(text) => self.mask_in_place(text),
            Value::Number(number) if self.detectors().is_some() => {
                let mut digits = number.to_string();
                let has_changed = self.mask_in_place(&mut digits);
                if has_changed {
                    *value = digits.into();
                }
                has_changed
            }
            Value::Array(items) => items.iter_mut().fold(false, |any, item| self.mask_value(item) | any),
            Value::Object(fields) => {
                let renames = fields.keys().any(|key| !self.find(key.as_bytes()).is_empty());
                if renames {
                    let renamed = |(key, field): (String, Value)| (self.mask(&key).into_owned(), field);
                    *fields = std::mem::take(fields).into_iter().map(renamed).collect();
                }
                fields.values_mut().fold(renames, |any, field| self.mask_value(field) | any)
            }
            _ => false,
        }
    }

    /// Masks the strings of JSON text, which stays valid.
    pub fn mask_json(self, json: String) -> String {
        // A secret is known in its escaped form too, so one look at the whole text can clear it.
        if !self.shapes && self.detectors().is_none() && self.find(json.as_bytes()).is_empty() {
            return json;
        }
        let mut masked = String::with_capacity(json.len());
        let mut rest = json.as_str();
        while let Some(quote) = rest.find('"') {
            let mut strings = serde_json::Deserializer::from_str(&rest[quote..]).into_iter::<String>();
            let Some(Ok(mut text)) = strings.next() else { break };
            let end = quote + strings.byte_offset();
            if self.mask_in_place(&mut text) {
                masked += &rest[..quote];
                masked += &Value::from(text).to_string();
            } else {
                masked += &rest[..end];
            }
            rest = &rest[end..];
        }
        masked + &self.mask(rest)
    }

    /// Fails if a channel blocks what `text` holds. `what` names the text.
    pub fn check(self, what: &str, text: &str) -> Result<()> {
        if self.action() == DlpAction::Block
            && let Some(found) =
                detect(text.as_bytes(), false, self.detectors()).iter().find(|found| found.is_personal)
        {
            return self.refuse(what, found.kind);
        }
        Ok(())
    }

    /// Fails if a channel blocks what `value` holds, and masks it otherwise. Whether it changed.
    pub fn admit(self, what: &str, value: &mut Value) -> Result<bool> {
        if self.action() == DlpAction::Block {
            self.check_value(what, value)?;
        }
        Ok(!self.is_idle() && self.mask_value(value))
    }

    fn check_value(self, what: &str, value: &Value) -> Result<()> {
        match value {
            Value::String(text) => self.check(what, text),
            Value::Array(items) => items.iter().try_for_each(|item| self.check_value(what, item)),
            Value::Object(fields) => fields.iter().try_for_each(|(key, field)| {
                self.check(what, key).and_then(|()| self.check_value(what, field))
            }),
            other => self.check(what, &other.to_string()),
        }
    }

    /// Fails if a channel blocks personal data, of which `what` holds this kind.
    pub fn refuse(self, what: &str, kind: &str) -> Result<()> {
        match self.strictest() {
            Some((DlpAction::Block, channel)) => {
                bail!("{what} holds personal data ({kind}), which Orkeon:Dlp:Channels:{channel:?} blocks")
            }
            _ => Ok(()),
        }
    }

    /// A log's entry, or why it is left out.
    pub fn entry(self, text: &str) -> Cow<'_, str> {
        self.check("this entry", text)
            .map_or_else(|blocked| format!("[{blocked}]").into(), |()| self.mask(text))
    }

    /// A part of `text`, masked. Each line of a value gets its own mask, so that line numbers hold.
    pub(super) fn render(self, text: &[u8], found: &[Found], part: Range<usize>) -> Vec<u8> {
        let mut masked = Vec::with_capacity(part.len());
        let mut copied = part.start;
        for Found { span, kind, .. } in found {
            let span = span.start.max(part.start)..span.end.min(part.end);
            if span.is_empty() {
                continue;
            }
            masked.extend(&text[copied..span.start]);
            copied = span.end;
            for line in text[span].lines_with_terminator() {
                let value = line.lines().next().unwrap_or_default();
                if !value.is_empty() {
                    masked.extend(
                        if self.redacts { masks::redaction(kind) } else { masks::mask(kind, value) }.bytes(),
                    );
                }
                masked.extend(&line[value.len()..]);
            }
        }
        masked.extend(&text[copied..part.end]);
        masked
    }
}

/// Nothing inside a mask counts, so masking twice changes nothing.
pub(super) fn detect(text: &[u8], shapes: bool, personal: Option<&Detectors>) -> Vec<Found> {
    let mut found = Vec::new();
    secrets::find(text, &mut found);
    if shapes {
        shapes::find(text, &mut found);
    }
    if let Some(detectors) = personal {
        detectors.find(text, &mut found);
    }
    if !found.is_empty() {
        let masks: Vec<_> = masks::find(text).map(|mask| mask.span).collect();
        found.retain(|Found { span, is_personal, .. }| {
            let around = masks.get(masks.partition_point(|mask| mask.end < span.end));
            !is_personal || around.is_none_or(|mask| mask.start > span.start)
        });
    }
    found
}

/// Joins what overlaps, and grows each to whole characters.
pub(super) fn merged(text: &[u8], mut found: Vec<Found>) -> Vec<Found> {
    let is_inside_character = |at: usize| text.get(at).is_some_and(|byte| byte & 0xc0 == 0x80);
    for Found { span, .. } in &mut found {
        while span.start > 0 && is_inside_character(span.start) {
            span.start -= 1;
        }
        while is_inside_character(span.end) {
            span.end += 1;
        }
    }
    found.sort_by_key(|found| found.span.start);
    found.dedup_by(|later, kept| {
        let overlaps = later.span.start < kept.span.end;
        if overlaps {
            kept.span.end = kept.span.end.max(later.span.end);
            // A script must be able to tell that one of ork's own secrets was there.
            if later.kind == "secret" {
                *kept = Found::credential(later.kind, kept.span.clone());
            }
        }
        overlaps
    });
    found
}
