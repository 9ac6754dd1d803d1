//! Replaces text in a file's bytes. Bytes outside the matched spans never change.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;
use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use memchr::memmem;

/// The new bytes, and how many places changed.
pub fn replace(bytes: &[u8], old: &str, new: &str, all: bool) -> Result<(Vec<u8>, usize)> {
    ensure!(!old.is_empty(), "old_string is empty; to write a whole file, use file_write");
    ensure!(old != new, "old_string and new_string are the same");
    if let Some((wide, _)) = Encoding::for_bom(bytes).filter(|(encoding, _)| *encoding != UTF_8) {
        let Some(text) = wide.decode_without_bom_handling_and_without_replacement(bytes) else {
            bail!("the file is not valid {}", wide.name())
        };
        let (edited, count) = replace(text.as_bytes(), old, new, all)?;
        let unit = |unit: u16| if wide == UTF_16LE { unit.to_le_bytes() } else { unit.to_be_bytes() };
        return Ok((edited.to_str()?.encode_utf16().flat_map(unit).collect(), count));
    }
    ensure!(
        new.is_ascii() || bytes.is_utf8(),
        "the file is not UTF-8, so only ASCII text can be put into it"
    );
    // A carriage return that is spelled out is meant as it stands.
    let literal = old.contains('\r') && bytes.contains_str(old);
    let (old, new) = if literal {
        (old.into(), new.into())
    } else {
        (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"))
    };
    let view = View::new(bytes, !literal);
    let mut spans: Vec<_> =
        memmem::find_iter(&view.text, &old).map(|start| (start..start + old.len(), None)).collect();
    let overlaps = |first: &Range<usize>| view.text[first.start + 1..].contains_str(&old);
    match &spans[..] {
        [] => spans.push(loose_match(&view.text, &old, &new).map(|(span, new)| (span, Some(new)))?),
        [(first, _), ..] if !all && overlaps(first) => {
            bail!(
                "old_string is in {} places; add the lines around the one you mean, or set replace_all",
                spans.len().max(2)
            )
        }
        _ => {}
    }
    let mut edited = Vec::with_capacity(bytes.len() + new.len());
    let mut copied = 0;
    for (span, fitted) in &spans {
        let span = view.real(span.start)..view.real(span.end);
        let new = fitted.as_ref().unwrap_or(&new);
        edited.extend(&bytes[copied..span.start]);
        if view.returns.is_empty() || !new.contains('\n') {
            edited.extend(new.as_bytes())
        } else {
            push_with_endings(&mut edited, bytes, &span, new)
        }
        copied = span.end;
    }
    edited.extend(&bytes[copied..]);
    Ok((edited, spans.len()))
}

/// The bytes with each CRLF as LF.
struct View<'a> {
    text: std::borrow::Cow<'a, [u8]>,
    /// Where in `text` each line feed stands that lost its carriage return.
    returns: Vec<usize>,
}

impl<'a> View<'a> {
    fn new(bytes: &'a [u8], folds: bool) -> Self {
        let returns: Vec<_> = memmem::find_iter(bytes, "\r\n")
            .take_while(|_| folds)
            .enumerate()
            .map(|(earlier, at)| at - earlier)
            .collect();
        Self {
            text: if returns.is_empty() { bytes.into() } else { bytes.replace("\r\n", "\n").into() },
            returns,
        }
    }

    fn real(&self, offset: usize) -> usize {
        offset + self.returns.partition_point(|at| *at < offset)
    }
}

/// A line that the span already had keeps its ending. A new one gets that of the line it is put in.
fn push_with_endings(edited: &mut Vec<u8>, bytes: &[u8], span: &Range<usize>, new: &str) {
    let newline =
        bytes[span.start..].find_byte(b'\n').map(|at| span.start + at).or_else(|| bytes.rfind_byte(b'\n'));
    let usual = newline.is_some_and(|at| bytes[..at].ends_with(b"\r"));
    let mut had = HashMap::<_, std::collections::VecDeque<_>>::new();
    for line in bytes[span.clone()].lines_with_terminator().filter_map(|line| line.strip_suffix(b"\n")) {
        had.entry(line.strip_suffix(b"\r").unwrap_or(line)).or_default().push_back(line.ends_with(b"\r"));
    }
    for line in new.split_inclusive('\n') {
        let Some(text) = line.strip_suffix('\n') else { return edited.extend(line.as_bytes()) };
        let crlf = had.get_mut(text.as_bytes()).and_then(|endings| endings.pop_front()).unwrap_or(usual);
        edited.extend(text.bytes().chain(crlf.then_some(b'\r')).chain(*b"\n"));
    }
}

/// The one place that matches when spaces and the kind of quote are ignored, with `new` indented to fit.
fn loose_match(text: &[u8], old: &str, new: &str) -> Result<(Range<usize>, String)> {
    let character = |found: char| match found {
        '\'' | '‘' | '’' => "['‘’]".into(),
        '"' | '“' | '”' => "[\"“”]".into(),
        _ => regex::escape(found.encode_utf8(&mut [0; 4])),
    };
    let line = |line: &str| {
        line.split_whitespace()
            .map(|word| word.chars().map(character).collect::<String>())
            .collect::<Vec<_>>()
            .join(r"[ \t\u{a0}]+")
    };
    let core = old.trim();
    let pattern =
        regex::bytes::Regex::new(&core.lines().map(line).collect::<Vec<_>>().join(r"[ \t]*\n[ \t]*"))
            .ok()
            .filter(|_| !core.is_empty());
    let found: Vec<_> = pattern.iter().flat_map(|pattern| pattern.find_iter(text)).take(2).collect();
    let [found] = found[..] else {
        bail!(if found.is_empty() {
            "old_string was not found; read the file again and copy the text exactly"
        } else {
            "old_string matches only loosely, and in several places; copy the text exactly"
        })
    };
    let lead = &old[..old.len() - old.trim_start().len()];
    let trail = &old[old.trim_end().len()..];
    let line_start = text[..found.start()].rfind_byte(b'\n').map_or(0, |at| at + 1);
    let opens_line = text[line_start..found.start()].iter().all(|byte| b" \t".contains(byte));
    let rest_of_line = text[found.end()..].lines().next().unwrap_or_default();
    // White space around the text was a boundary, which must not become the middle of a word.
    let is_word = |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    let splits_word = (!lead.is_empty() && is_word(text[..found.start()].last()))
        || (!trail.is_empty() && is_word(rest_of_line.first()));
    ensure!(
        !splits_word && (!trail.contains('\n') || rest_of_line.trim().is_empty()),
        "old_string was not found; read the file again and copy the text exactly"
    );
    let start = if opens_line { line_start } else { found.start() };
    let real = text[start..found.end()].to_str_lossy();
    let indent = |line: &str| line[..line.len() - line.trim_start().len()].to_owned();
    let own = format!("{}{core}", lead.rsplit('\n').next().unwrap_or(""));
    let indents: Vec<_> = own
        .lines()
        .zip(real.lines())
        .filter(|(line, _)| !line.trim().is_empty())
        .map(|(own, real)| (indent(own), indent(real)))
        .collect();
    let new = new.strip_prefix(&lead[..lead.rfind('\n').map_or(0, |at| at + 1)]).unwrap_or(new);
    let refit = |line: &str| match indents
        .iter()
        .filter(|(own, _)| line.starts_with(own) && !line.trim().is_empty())
        .max_by_key(|(own, _)| own.len())
    {
        Some((own, real)) => format!("{real}{}", &line[own.len()..]),
        None => line.into(),
    };
    Ok((
        start..found.end(),
        new.strip_suffix(trail).unwrap_or(new).split_inclusive('\n').map(refit).collect(),
    ))
}
