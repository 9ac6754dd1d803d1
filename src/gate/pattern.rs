//! The patterns inside rules. `*` is the only wildcard, and `\*` is a star.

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
}

/// macOS takes `.ENV` for `.env`.
fn fold(path: &str) -> std::borrow::Cow<'_, str> {
    if cfg!(target_os = "macos") { path.to_lowercase().into() } else { path.into() }
}

impl PathPattern {
    pub fn new(pattern: &str) -> Self {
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
        Self { prefix: fixed.iter().map(|part| format!("/{part}")).collect(), segments: segments.collect() }
    }

    /// For a refusal: a bare name is meant at any depth, in any mount.
    pub fn anywhere(pattern: &str) -> Self {
        match pattern.trim_end_matches('/') {
            name if !name.contains('/') && name != "." && !name.is_empty() => {
                Self::new(&format!("/**/{name}"))
            }
            _ if pattern.starts_with("**/") => Self::new(&format!("/{pattern}")),
            _ => Self::new(pattern),
        }
    }

    pub fn matches(&self, path: &str) -> bool {
        self.fits(path, false)
    }

    /// Whether it matches the path or a folder above it.
    pub fn covers(&self, path: &str) -> bool {
        self.fits(path, true)
    }

    /// Whether something under `folder` may match.
    pub fn reaches_into(&self, folder: &str) -> bool {
        inside(&self.prefix, folder).is_some()
            || (!self.segments.is_empty() && inside(folder, &self.prefix).is_some())
            || self.covers(folder)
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
        let path = path.or(Some(pattern).filter(|_| {
            scheme.is_none()
                && port.is_none()
                && pattern.len() > 2
                && pattern.starts_with('*')
                && pattern.ends_with('*')
                && !pattern.contains('.')
        }));
        let host = if path == Some(pattern) { "*" } else { host };
        let lower = |part: &str| Wildcard::new(&part.to_lowercase());
        Self {
            scheme: scheme.map(lower),
            host: lower(host),
            port: port.map(lower),
            path: path.map(Wildcard::new),
        }
    }

    pub fn matches(&self, url: &Url) -> bool {
        let fits = |part: &Option<Wildcard>, text: &str| part.as_ref().is_none_or(|part| part.matches(text));
        self.host.matches(url.host_str().unwrap_or("").trim_end_matches('.'))
            && fits(&self.scheme, url.scheme())
            && fits(&self.port, &url.port_or_known_default().unwrap_or(0).to_string())
            && (fits(&self.path, url.path())
                || fits(&self.path, &url[url::Position::BeforePath..url::Position::AfterQuery]))
    }

    pub fn names_host(&self) -> bool {
        !self.host.is_anything()
    }
}
