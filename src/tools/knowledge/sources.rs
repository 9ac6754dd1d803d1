//! Turns paths, folders and globs into the files that the caller may read.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use globset::GlobMatcher;
use parking_lot::Mutex;

use crate::gate::Effect;
use crate::mounts::Located;
use crate::tools::Call;
use crate::tools::files::walk;

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
const MAX_FILES: usize = 1_000_000;

#[derive(Clone)]
pub struct Pattern {
    /// The file, or the folder that the glob spells out.
    root: Located,
    glob: Option<GlobMatcher>,
}

impl Pattern {
    pub fn parse(call: &Call, source: &str) -> Result<Self> {
        ensure!(!source.contains("://"), "{source} is not a path; save the page to a file, and ingest that");
        let literal = call.locate(source);
        // A file may have brackets in its name.
        let is_literal = literal.as_ref().is_ok_and(Located::exists);
        let Some(wildcard) = source.find(WILDCARDS).filter(|_| !is_literal) else {
            return Ok(Self { root: literal?, glob: None });
        };
        let (folder, glob) = source.split_at(source[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
        Self::within(&call.locate(if folder.is_empty() { "." } else { folder })?, glob)
    }

    pub fn within(folder: &Located, glob: &str) -> Result<Self> {
        Ok(Self { root: folder.clone(), glob: Some(walk::matcher(glob)?) })
    }

    pub fn parse_all(call: &Call, sources: &[String]) -> Result<Vec<Self>> {
        sources.iter().map(|source| Self::parse(call, source)).collect()
    }

    pub fn effect(&self) -> Effect {
        Effect::Read(self.root.clone())
    }

    /// As it is written from anywhere.
    pub fn absolute(&self) -> String {
        self.glob
            .as_ref()
            .map_or(self.root.asked.clone(), |glob| format!("{}/{}", self.root.asked, glob.glob()))
    }

    fn files(&self, call: &Call) -> Result<Vec<Located>> {
        let root = &self.root;
        if !root.exists() || call.services.gate.read_refusal(&call.caller, root).is_some() {
            return Ok(Vec::new());
        }
        if !root.real.is_dir() {
            return Ok(self.glob.is_none().then(|| root.clone()).into_iter().collect());
        }
        let text = self.glob.as_ref().map_or("**", |glob| glob.glob().glob());
        let depth = (!text.contains("**")).then(|| text.split('/').count());
        let found = Mutex::new(Vec::new());
        walk::files(call, root, &root.real, depth, false, || {
            |entry: &ignore::DirEntry| {
                let relative = entry.path().strip_prefix(&root.real).unwrap_or(entry.path());
                if entry.file_type().is_some_and(|kind| kind.is_file())
                    && self.glob.as_ref().is_none_or(|glob| glob.is_match(relative))
                    && !is_hidden(relative, text)
                    && let Some(mut file) = call.services.mounts.at(entry.path().into())
                    && !crate::gate::is_secret(&file)
                {
                    file.asked = format!("{}/{}", root.asked, relative.display());
                    found.lock().push(file);
                }
                found.lock().len() <= MAX_FILES
            }
        })?;
        Ok(found.into_inner())
    }
}

/// As in a shell, a wildcard passes over `.env` and its like, unless the glob has such a name in it.
fn is_hidden(relative: &Path, glob: &str) -> bool {
    relative.iter().any(|part| part.as_encoded_bytes().starts_with(b"."))
        && !glob.split('/').any(|part| part.starts_with('.'))
}

/// The files in the order of their paths, and a complaint for each pattern that has none.
pub fn expand(call: &Call, patterns: &[Pattern]) -> Result<(Vec<Located>, Vec<String>)> {
    let mut all = BTreeMap::new();
    let mut complaints = Vec::new();
    for pattern in patterns {
        let mut files = pattern.files(call)?;
        files.retain(|file| !call.services.gate.withholds(&call.caller, call.origin, &file.real));
        if files.is_empty() {
            complaints.push(format!("{} matches no file", pattern.absolute()));
        }
        all.extend(files.into_iter().map(|file| (file.asked.clone(), file)));
        ensure!(all.len() <= MAX_FILES, "the sources hold more than {MAX_FILES} files");
    }
    // A walk that was cut short must not pass for the whole list, which `prune` trusts.
    ensure!(!call.caller.has_ended(), ork_runtime::Fault::cancelled());
    Ok((all.into_values().collect(), complaints))
}
