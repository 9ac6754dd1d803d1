//! The commands, crews and types that build.rs embeds. Their URLs are `ork:/<path>`.

pub struct Builtin {
    pub path: &'static str,
    pub source: &'static str,
    pub code: Option<&'static str>,
    /// JSON: what the file defines.
    pub definitions: &'static str,
}

pub static ALL: &[Builtin] = include!(concat!(env!("OUT_DIR"), "/builtins.rs"));

pub fn find(url: &str) -> Option<&'static Builtin> {
    let path = url.strip_prefix("ork:/")?;
    Some(&ALL[ALL.binary_search_by_key(&path, |builtin| builtin.path).ok()?])
}

/// The files under a top folder, with their paths inside it.
pub fn under(folder: &str) -> impl Iterator<Item = (&'static str, &'static Builtin)> {
    ALL.iter()
        .filter_map(move |builtin| Some((builtin.path.strip_prefix(folder)?.strip_prefix('/')?, builtin)))
}
