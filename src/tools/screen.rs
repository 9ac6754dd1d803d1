//! Masks what goes into a tool and what comes out, and turns masks back in the file that they came from.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ork_runtime::Fault;
use parking_lot::Mutex;
use serde_json::Value;

use super::{AnyTool, Call, Outcome};
use crate::gate::{Access, Effect, Origin};
use crate::mounts::{Located, inside};
use crate::privacy::masks::{self, Mask, Originals};
use crate::privacy::{CREDENTIALS, Channel, Guard, MEMORY, SECRETS, is_local_call};
use crate::settings::DlpAction;

const MAX_REMEMBERED_FILES: usize = 256;
const WITHHELD: &str = "[not shown: this file may hold secrets; file_read asks the user first]";

/// The values that edits have turned back, so that one edit may take a line out and the next put it in.
#[derive(Default)]
pub struct Restored(Mutex<HashMap<PathBuf, Originals>>);

fn delegates(tool: &AnyTool) -> bool {
    matches!(tool, AnyTool::Scripted(tool) if tool.delegates)
}

fn result_guard(tool: &AnyTool, origin: Origin) -> Guard {
    let guard = if origin == Origin::Script { SECRETS } else { CREDENTIALS }.on(Channel::ToolOutput);
    if delegates(tool) { guard.on(Channel::Delegation) } else { guard }
}

/// For the tools that hand their arguments to another agent, or keep them.
pub fn kept_arguments(tool: &AnyTool, input: &mut Value) -> Result<()> {
    let guard = match tool.name() {
        _ if delegates(tool) => SECRETS.on(Channel::Delegation),
        "memory_store" => MEMORY,
        _ => return Ok(()),
    };
    guard.admit("the call", input).map(drop)
}

pub fn result(tool: &AnyTool, origin: Origin, ran: Result<Outcome, Fault>) -> Result<Outcome, Fault> {
    let guard = result_guard(tool, origin);
    if guard.is_idle() {
        return ran;
    }
    let mut outcome = ran.map_err(|mut fault| {
        guard.mask_in_place(&mut fault.message);
        fault.fields.values_mut().for_each(|field| _ = guard.mask_value(field));
        fault
    })?;
    const WHAT: &str = "the tool ran, but its result";
    guard.admit(WHAT, &mut outcome.value)?;
    if guard.action() == DlpAction::Block {
        // A file is masked as it is read.
        let json = outcome.value.to_string();
        masks::find(json.as_bytes())
            .filter(Mask::is_personal)
            .try_for_each(|mask| guard.refuse(WHAT, mask.kind))?;
    }
    for text in outcome.text.iter_mut().chain([&mut outcome.extras.diff]) {
        guard.mask_in_place(text);
    }
    Ok(outcome)
}

/// The first mask that `fits`, in any string of `value`.
fn first_mask<'a>(value: &'a Value, fits: &dyn Fn(&Mask) -> bool) -> Option<&'a str> {
    match value {
        Value::String(text) => masks::find(text.as_bytes()).find(fits).map(|mask| &text[mask.span]),
        Value::Array(items) => items.iter().find_map(|item| first_mask(item, fits)),
        Value::Object(fields) => fields.values().find_map(|field| first_mask(field, fits)),
        _ => None,
    }
}

impl Call {
    /// What this call's result is masked by. A tool that cuts a text masks it with this first.
    pub(super) fn guard(&self) -> Guard {
        result_guard(&self.tool, self.origin)
    }

    /// The arguments with which a call may leave this machine, if they are not the given ones.
    pub(super) fn outgoing_arguments(&self) -> Result<Option<Value>> {
        let guard = SECRETS.on(Channel::ExternalOutput).redacting();
        let leaves = |effect: &Effect| matches!(effect, Effect::Net { .. } | Effect::Remote(_));
        if !self.effects.iter().any(leaves) || guard.is_idle() {
            return Ok(None);
        }
        let mut input = (*self.input).clone();
        let mut has_changed = guard.admit("the request", &mut input)?;
        let body = input["body_base64"].as_str().and_then(|coded| BASE64_STANDARD.decode(coded).ok());
        if let Some(mut body) = body.and_then(|bytes| String::from_utf8(bytes).ok()) {
            guard.check("the request", &body)?;
            has_changed |= guard.mask_in_place(&mut body);
            input["body_base64"] = BASE64_STANDARD.encode(body).into();
        }
        Ok(has_changed.then_some(input))
    }

    /// The arguments with their masks turned back, if they have any. It fails where a mask would be
    /// written in the place of its value.
    pub(super) fn unmasked_arguments(&self) -> Result<Option<Value>> {
        let Some(first) = first_mask(&self.input, &|_| true) else { return Ok(None) };
        let credential = || first_mask(&self.input, &|mask| !mask.is_personal());
        let refused = self.effects.iter().find_map(|effect| match effect {
            Effect::Shell(shell) => (!super::shell_command::only_reads(shell)).then_some(first),
            Effect::Remote(Access::Read) => None,
            Effect::Remote(_) if is_local_call(&self.input) => Some(first),
            Effect::Remote(_) | Effect::Net { changes: true, .. } => credential(),
            _ => None,
        });
        if let Some(mask) = refused {
            bail!(
                "{mask} stands for a hidden value, which only an edit of its own file puts back; leave it out"
            );
        }
        let files: Vec<_> = self
            .effects
            .iter()
            .filter_map(|effect| if let Effect::Write(file) = effect { Some(file) } else { None })
            .collect();
        let is_report = |file: &&Located| !self.by_model() && inside(&file.shown, "/output").is_some();
        // The gate is about to refuse it, so it must not be read here.
        let is_denied = |file: &&Located| self.services.gate.read_refusal(&self.caller, file).is_some();
        if files.is_empty() || files.iter().any(is_denied) {
            return Ok(None);
        }
        let mut input = (*self.input).clone();
        let only = files.iter().all(|file| file.real == files[0].real).then_some(files[0]);
        let mut unmasking = Unmasking { call: self, files: &files, read: HashMap::new() };
        match unmasking.value(&mut input, only) {
            Err(_) if files.iter().all(is_report) => Ok(None),
            outcome => outcome.map(|()| Some(input)),
        }
    }

    /// For a search, which shows single lines of a file.
    pub(super) fn lines_of<'a>(&'a self, real: &'a Path) -> Lines<'a> {
        Lines { call: self, real, is_withheld: None, reader: None, next: 1 }
    }
}

struct Unmasking<'a> {
    call: &'a Call,
    /// Those that the call writes.
    files: &'a [&'a Located],
    read: HashMap<&'a Path, Originals>,
}

impl<'a> Unmasking<'a> {
    /// A text is for the file that the nearest `path` around it names.
    fn value(&mut self, value: &mut Value, file: Option<&'a Located>) -> Result<()> {
        match value {
            Value::String(text) => {
                *text = masks::replace(text, |mask| self.original(&text[mask.span.clone()], mask, file))?;
            }
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.value(item, file))?,
            Value::Object(fields) => {
                let named = fields.get("path").and_then(|path| self.call.locate(path.as_str()?).ok());
                let named =
                    named.and_then(|named| self.files.iter().copied().find(|file| file.real == named.real));
                for (key, field) in fields {
                    // A file's name is not turned back: the gate has judged it as it stands.
                    let is_name = matches!(key.as_str(), "path" | "destination");
                    self.value(field, named.or(file).filter(|_| !is_name))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn original(&mut self, shown: &str, mask: &Mask, file: Option<&'a Located>) -> Result<String> {
        let file =
            file.with_context(|| format!("{shown} stands for a hidden value, and cannot be used here"))?;
        let now = self
            .read
            .entry(&file.real)
            .or_insert_with(|| Originals::of(&encoding_rs::UTF_8.decode(&file.read().unwrap_or_default()).0));
        let mut earlier = self.call.toolbox.restored.0.lock();
        let value = now.get(mask).or_else(|| earlier.get(&file.real)?.get(mask)).map(String::from);
        let value = value.with_context(|| {
            format!(
                "{shown} stands for a hidden value that {} does not hold, and can be written only to the \
                 file that it came from; leave it out, or copy that file with copy_file",
                file.asked
            )
        })?;
        if earlier.len() >= MAX_REMEMBERED_FILES {
            earlier.clear();
        }
        earlier.entry(file.real.clone()).or_default().keep(mask, &value);
        Ok(value)
    }
}

/// A line alone does not show that it is part of a private key, so a file with hits is masked from its top.
pub struct Lines<'a> {
    call: &'a Call,
    real: &'a Path,
    is_withheld: Option<bool>,
    reader: Option<BufReader<Box<dyn Read>>>,
    next: u64,
}

impl Lines<'_> {
    /// `found` is line `number` as the search has it. The numbers must rise.
    pub fn masked(&mut self, number: u64, found: &str) -> std::io::Result<String> {
        let Call { services, caller, origin, .. } = self.call;
        let is_named = || self.call.file(0).is_ok_and(|root| root.real == self.real);
        let withholds = || !is_named() && services.gate.withholds(caller, *origin, self.real);
        if *self.is_withheld.get_or_insert_with(withholds) {
            return Ok(WITHHELD.into());
        }
        if self.call.guard().is_idle() {
            return Ok(found.into());
        }
        let reader = match &mut self.reader {
            Some(reader) => reader,
            unopened => {
                let file = services.mounts.at(self.real.into()).context("it is outside the mounts");
                let file = file.and_then(|file| file.open()).map_err(std::io::Error::other)?;
                let mut decoding = encoding_rs_io::DecodeReaderBytesBuilder::new();
                let text = decoding.utf8_passthru(true).strip_bom(true).build(file);
                unopened.insert(BufReader::new(self.call.guard().reader(text)))
            }
        };
        for _ in std::mem::replace(&mut self.next, number + 1)..number {
            reader.skip_until(b'\n')?;
        }
        let mut line = Vec::new();
        reader.read_until(b'\n', &mut line)?;
        Ok(String::from_utf8_lossy(&line).into_owned())
    }
}
