//! The patterns inside rules. `*` is the wildcard, and `\*` is a star. A path may also offer choices, as `{a,b}`.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use url::Url;

use crate::mounts::{WORKSPACE, inside, normalise};

/// The literal parts between stars.
#[derive(Clone, Debug, PartialEq)]
pub struct Wildcard(Vec<String>);

impl Wildcard {
    pub fn new(pattern: &str) -> Self {
        let mut parts = Vec::new();
        let mut part = String::new();
        let mut rest = pattern;
        while let Some(next) = rest.chars().next() {
            let (literal, length) = [("\\\\\\*", "\\*"), ("\\*", "*")]
                .iter()
                .find(|(written, _)| rest.starts_with(written))
                .map_or((&rest[..next.len_utf8()], next.len_utf8()), |(written, meant)| {
                    (*meant, written.len())
                });
            match next {
                '*' => parts.push(std::mem::take(&mut part)),
                _ => part += literal,
            }
            rest = &rest[length..];
        }
        parts.push(part);
        Self(parts)
    }

    pub fn matches(&self, text: &str) -> bool {
        let [first, middle @ .., last] = &self.0[..] else { return self.0[0] == text };
        let Some(rest) = text.strip_prefix(first.as_str()).and_then(|rest| rest.strip_suffix(last.as_str()))
        else {
            return false;
        };
        middle
            .iter()
            .try_fold(rest, |rest, part| Some(&rest[rest.find(part.as_str())? + part.len()..]))
            .is_some()
    }

    /// As `matches`, but `ls *` also covers `ls`.
    pub fn matches_command(&self, command: &str) -> bool {
        let ends_open = matches!(&self.0[..], [.., before, last] if last.is_empty() && before.ends_with(' '));
        self.matches(command)
            || (ends_open
                && command.starts_with(self.0[0].trim_end())
                && self.matches(&format!("{command} ")))
    }

    pub fn is_exact(&self) -> bool {
        self.0.len() == 1
    }

    pub fn is_anything(&self) -> bool {
        !self.is_exact() && self.0.iter().all(String::is_empty)
    }

    pub fn head(&self) -> &str {
        &self.0[0]
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|part| part.split_whitespace())
    }
}

/// `*` stays within a segment, and `**` crosses them.
#[derive(Clone, Debug, PartialEq)]
pub struct PathPattern {
    /// The folders before the first wildcard.
    pub prefix: String,
    /// `None` is `**`.
    segments: Vec<Option<Wildcard>>,
    /// What it may also mean. A name can hold braces, so it always means itself too.
    readings: Vec<PathPattern>,
}

const MAX_CHOICES: usize = 1000;

/// `a.{b,c}` is `a.b` and `a.c`.
fn choices(pattern: &str) -> Vec<String> {
    let (mut pending, mut done) = (vec![pattern.to_owned()], Vec::new());
    while let Some(next) = pending.pop() {
        let innermost = next.match_indices('}').find_map(|(close, _)| {
            let open = next[..close].rfind(['{', '}'])?;
            (next[open..].starts_with('{') && next[open..close].contains(',')).then_some((open, close))
        });
        match innermost.filter(|_| pending.len() + done.len() < MAX_CHOICES) {
            Some((open, close)) => pending.extend(
                next[open + 1..close]
                    .split(',')
                    .map(|choice| [&next[..open], choice, &next[close + 1..]].concat()),
            ),
            None => done.push(next),
        }
    }
    done.retain(|choice| choice != pattern && !choice.is_empty());
    done
}

/// macOS takes `.ENV` for `.env`.
fn fold(path: &str) -> std::borrow::Cow<'_, str> {
    if cfg!(target_os = "macos") { path.to_lowercase().into() } else { path.into() }
}

impl PathPattern {
    /// With no wildcard it is one file's name, as a saved answer is.
    pub fn new(pattern: &str) -> Self {
        let choices = if Wildcard::new(pattern).is_exact() { Vec::new() } else { choices(pattern) };
        Self { readings: choices.iter().map(|choice| Self::plain(choice)).collect(), ..Self::plain(pattern) }
    }

    /// For a refusal, which errs on the wide side: `?` is taken for `*`.
    pub fn anywhere(pattern: &str) -> Self {
        static MARKS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\*?\?[?*]*").expect("the pattern is valid"));
        let mut readings = choices(pattern);
        if pattern.contains('?') {
            readings.push(pattern.into());
            readings = readings.iter().map(|reading| MARKS.replace_all(reading, "*").into()).collect();
        }
        let readings = readings.iter().map(|reading| Self::at_any_depth(reading)).collect();
        Self { readings, ..Self::at_any_depth(pattern) }
    }

    fn plain(pattern: &str) -> Self {
        let absolute = match pattern {
            "*" | "**" => "/**".into(),
            _ if pattern.starts_with('/') => pattern.into(),
            _ => format!("{WORKSPACE}/{pattern}"),
        };
        let absolute = normalise(&fold(&absolute));
        let parts: Vec<_> = absolute.split('/').skip(1).collect();
        let (fixed, wild) = parts.split_at(parts.iter().take_while(|part| !part.contains('*')).count());
        // `**.rs` is `**/*.rs`.
        let segments = wild.iter().flat_map(|part| {
            let name = (*part != "**").then(|| Some(Wildcard::new(part)));
            part.starts_with("**").then_some(None).into_iter().chain(name)
        });
        let prefix = fixed.iter().map(|part| format!("/{part}")).collect();
        Self { prefix, segments: segments.collect(), readings: Vec::new() }
    }

    /// A bare name is meant at any depth, in any mount.
    fn at_any_depth(pattern: &str) -> Self {
        match pattern.trim_end_matches('/') {
            name if !name.contains('/') && name != "." && !name.is_empty() => {
                Self::plain(&format!("/**/{name}"))
            }
            _ if pattern.starts_with("**/") => Self::plain(&format!("/{pattern}")),
            _ => Self::plain(pattern),
        }
    }

    pub fn matches(&self, path: &str) -> bool {
        self.fits(path, false) || self.readings.iter().any(|reading| reading.matches(path))
    }

    /// Whether it matches the path or a folder above it.
    pub fn covers(&self, path: &str) -> bool {
        self.fits(path, true) || self.readings.iter().any(|reading| reading.covers(path))
    }

    /// Whether something under `folder` may match.
    pub fn reaches_into(&self, folder: &str) -> bool {
        inside(&self.prefix, folder).is_some()
            || (!self.segments.is_empty() && inside(folder, &self.prefix).is_some())
            || self.fits(folder, true)
            || self.readings.iter().any(|reading| reading.reaches_into(folder))
    }

    fn fits(&self, path: &str, or_above: bool) -> bool {
        let path = fold(path);
        let Some(rest) = inside(&path, &self.prefix) else { return false };
        let mut names = rest.split('/').filter(|name| !name.is_empty());
        // The last `**` passed, and the names that it has not taken.
        let mut next = 0;
        let mut retry = None;
        loop {
            match (self.segments.get(next), names.clone().next()) {
                (None, name) if or_above || name.is_none() => return true,
                (Some(None), _) => (next, retry) = (next + 1, Some((next + 1, names.clone()))),
                (Some(Some(segment)), Some(name)) if segment.matches(name) => {
                    next += 1;
                    names.next();
                }
                _ => {
                    let Some((after, left)) = &mut retry else { return false };
                    if left.next().is_none() {
                        return false;
                    }
                    (next, names) = (*after, left.clone());
                }
            }
        }
    }
}

/// A host, or a URL. Each part is matched alone, so a star in the host cannot run into the path.
#[derive(Clone, Debug, PartialEq)]
pub struct UrlPattern {
    scheme: Option<Wildcard>,
    host: Wildcard,
    port: Option<Wildcard>,
    path: Option<Wildcard>,
}

/// An encoded `/` or `?` is not the separator, and stays encoded.
fn decoded(text: &str) -> String {
    let separators = ["25", "2F", "2f", "3F", "3f", "5C", "5c"];
    let keep =
        |text: String, code: &&str| text.replace(&format!("%{code}"), &format!("%25{}", code.to_uppercase()));
    percent_decode_str(&separators.iter().fold(text.into(), keep)).decode_utf8_lossy().into()
}

impl UrlPattern {
    pub fn new(pattern: &str) -> Self {
        let pattern = pattern.strip_prefix("domain:").unwrap_or(pattern);
        let (scheme, rest) =
            pattern.split_once("://").map_or((None, pattern), |(scheme, rest)| (Some(scheme), rest));
        let (authority, path) = rest.find('/').map_or((rest, None), |at| (&rest[..at], Some(&rest[at..])));
        let (host, port) = authority
            .rsplit_once(':')
            .filter(|(_, port)| !port.ends_with(']'))
            .map_or((authority, None), |(host, port)| (host, Some(port)));
        // `*secret*` is about the whole address.
        let is_about_all = scheme.is_none()
            && port.is_none()
            && pattern.len() > 2
            && pattern.starts_with('*')
            && pattern.ends_with('*')
            && !pattern.contains('.');
        let path = path.or(is_about_all.then_some(pattern));
        let host = if path == Some(pattern) { "*" } else { host };
        let lower = |part: &str| Wildcard::new(&part.to_lowercase());
        Self {
            scheme: scheme.map(lower),
            // As a URL has it: in punycode, and an address in its one spelling.
            host: lower(
                url::Host::parse(host).map_or(host.into(), |host| host.to_string()).trim_end_matches('.'),
            ),
            port: port.map(lower),
            path: path.map(|path| Wildcard::new(&decoded(&path.replace("%2A", "\\*").replace("%2a", "\\*")))),
        }
    }

    pub fn matches(&self, url: &Url) -> bool {
        let fits = |part: &Option<Wildcard>, text: &str| part.as_ref().is_none_or(|part| part.matches(text));
        self.host.matches(url.host_str().unwrap_or("").trim_end_matches('.'))
            && fits(&self.scheme, url.scheme())
            && fits(&self.port, &url.port_or_known_default().unwrap_or(0).to_string())
            && self.path.as_ref().is_none_or(|path| {
                let with_query = &url[url::Position::BeforePath..url::Position::AfterQuery];
                [url.path(), with_query].iter().any(|text| path.matches(&decoded(text)))
            })
    }

    pub fn names_host(&self) -> bool {
        !self.host.is_anything()
    }
}
