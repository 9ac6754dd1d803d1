//! `index_codebase`, `incremental_reindex` and `index_status`. No other tool needs them called first.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{cut, is_visible, reads_project, walk, with_index};
use crate::code::scan::Options;
use crate::code::source::Skipped;
use crate::code::{Language, Session};
use crate::gate::Effect;
use crate::mounts::{Located, inside};
use crate::tools::{Call, Main, Tool};
use crate::words::digest;

const MAX_LISTED: usize = 200;

/// Indexes a folder's code, and sets what is indexed there from now on.
#[derive(Deserialize, JsonSchema)]
pub struct IndexCodebase {
    root_path: Option<String>,
    #[serde(default)]
    languages: Vec<String>,
    /// Patterns, as in .gitignore.
    #[serde(default)]
    exclude: Vec<String>,
    respect_gitignore: Option<bool>,
    /// A label for index_status.
    root_alias: Option<String>,
    /// Parse every file again.
    #[serde(default)]
    rebuild: bool,
    /// It has no effect: the index uses no model.
    #[serde(default)]
    enrich_with_llm: bool,
    /// It has no effect: the index uses no model.
    embedding_model: Option<String>,
}

/// Brings the index up to date with the files as they are now.
#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "every change is found by itself, so a range of commits adds nothing")]
pub struct IncrementalReindex {
    root_path: Option<String>,
    /// Parsed again even if they seem unchanged. Other changes are found as well.
    #[serde(default)]
    changed_files: Vec<String>,
    from_commit: Option<String>,
    to_commit: Option<String>,
    /// Count only these.
    #[serde(default)]
    languages: Vec<String>,
    /// It has no effect: the index uses no model.
    #[serde(default)]
    enrich_with_llm: bool,
}

/// Says what is indexed, and which files have changed since.
#[derive(Deserialize, JsonSchema)]
pub struct IndexStatus {}

#[derive(Default, Serialize, JsonSchema)]
struct Counts {
    file_count: usize,
    line_count: u64,
    /// Files and symbols.
    node_count: u64,
    /// References and imports, wherever they lead.
    edge_count: u64,
    statement_count: u64,
    /// The number of files in each language.
    language_summary: BTreeMap<String, usize>,
    filter_stats: FilterStats,
}

#[derive(Default, Serialize, JsonSchema)]
struct FilterStats {
    skipped: usize,
    binary: usize,
    minified: usize,
    too_large: usize,
    unreadable: usize,
}

#[derive(Serialize, JsonSchema)]
struct EmbeddingStats {
    embedded: usize,
    note: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Indexed {
    index_id: String,
    #[serde(flatten)]
    counts: Counts,
    /// The files that were added, changed or removed.
    changed_count: usize,
    /// In milliseconds.
    elapsed: f64,
    /// Files with syntax errors, which are indexed as far as they parse.
    errors: Vec<String>,
    embedding_stats: EmbeddingStats,
    truncated: bool,
}

#[derive(Serialize, JsonSchema)]
struct RootStatus {
    virtual_root: String,
    alias: Option<String>,
    indexed_at: String,
    languages: Vec<String>,
    exclude: Vec<String>,
    #[serde(flatten)]
    counts: Counts,
}

#[derive(Serialize, JsonSchema)]
pub struct Status {
    roots: Vec<RootStatus>,
    dirty_count: usize,
    dirty_paths: Vec<String>,
    truncated: bool,
}

fn language_names(given: &[String]) -> Result<Vec<String>> {
    given.iter().map(|name| Ok(Language::named(name)?.name().into())).collect()
}

/// The counts under `root`, and what went wrong there.
fn count(index: &Session, call: &Call, root: &str, languages: &[String]) -> (Counts, Vec<String>) {
    let is_visible = is_visible(call);
    let mut counts = Counts::default();
    let mut errors = Vec::new();
    for (path, entry) in
        index.entries().iter().filter(|(path, _)| inside(path, root).is_some() && is_visible(path))
    {
        let language = Language::of(path).map(|language| language.name().to_owned());
        let Some(language) = language.filter(|name| languages.is_empty() || languages.contains(name)) else {
            continue;
        };
        let summary = &entry.summary;
        if let Some(why) = summary.skipped {
            let stats = &mut counts.filter_stats;
            stats.skipped += 1;
            match why {
                Skipped::Binary => stats.binary += 1,
                Skipped::Minified => stats.minified += 1,
                Skipped::TooLarge => stats.too_large += 1,
                Skipped::Unreadable | Skipped::TooSlow => {
                    stats.unreadable += 1;
                    errors.push(format!("{path}: {why}"));
                }
            }
            continue;
        }
        counts.file_count += 1;
        counts.line_count += u64::from(summary.lines);
        counts.node_count += u64::from(summary.symbols) + 1;
        counts.edge_count += u64::from(summary.references);
        counts.statement_count += u64::from(summary.statements);
        *counts.language_summary.entry(language).or_default() += 1;
        errors.extend(summary.first_error.map(|line| format!("{path}:{line}: syntax error")));
    }
    (counts, errors)
}

fn reads_root(call: &Call, root_path: Option<&str>) -> Result<Vec<Effect>> {
    Ok(vec![Effect::Read(call.locate(root_path.filter(|path| !path.is_empty()).unwrap_or("."))?)])
}

/// `prepare` gives the root to refresh, which holds the call's folder.
async fn reindex(
    call: &Call,
    languages: Vec<String>,
    asks_for_model: bool,
    prepare: impl FnOnce(&mut Session, &Located) -> String + Send + 'static,
) -> Result<Indexed> {
    let started = Instant::now();
    let work = move |call: &Call| {
        let folder = call.file(0)?;
        walk::must_exist(folder)?;
        ensure!(folder.real.is_dir(), "{} is not a folder", folder.asked);
        with_index(call, |index| {
            let root = prepare(index, folder);
            let changed = index.refresh(&root)?;
            let (counts, mut errors) = count(index, call, &folder.shown, &languages);
            let is_visible = is_visible(call);
            let note =
                asks_for_model.then(|| "the code index uses no model; rag_ingest makes embeddings".into());
            Ok(Indexed {
                index_id: digest(folder.real.as_os_str().as_encoded_bytes())[..16].into(),
                counts,
                changed_count: changed
                    .iter()
                    .filter(|path| Language::of(path).is_some() && is_visible(path))
                    .count(),
                elapsed: started.elapsed().as_micros() as f64 / 1000.0,
                truncated: cut(&mut errors, MAX_LISTED),
                errors,
                embedding_stats: EmbeddingStats { embedded: 0, note },
            })
        })
    };
    call.work(u64::MAX, work).await
}

impl Tool for IndexCodebase {
    const NAME: &'static str = "index_codebase";
    const MAIN: Main = Main::Path("root_path");
    type Output = Indexed;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        reads_root(call, self.root_path.as_deref())
    }

    async fn run(self, call: &Call) -> Result<Indexed> {
        let options = Options {
            languages: language_names(&self.languages)?,
            exclude: self.exclude,
            includes_ignored: self.respect_gitignore == Some(false),
            alias: self.root_alias,
        };
        options.exclusions(&call.file(0)?.real)?;
        let prepare = move |index: &mut Session, folder: &Located| {
            index.set_root(folder, options);
            if self.rebuild {
                index.forget(&folder.shown);
            }
            folder.shown.clone()
        };
        reindex(call, Vec::new(), self.enrich_with_llm || self.embedding_model.is_some(), prepare).await
    }
}

impl Tool for IncrementalReindex {
    const NAME: &'static str = "incremental_reindex";
    const MAIN: Main = Main::Path("root_path");
    type Output = Indexed;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        reads_root(call, self.root_path.as_deref())
    }

    async fn run(self, call: &Call) -> Result<Indexed> {
        let base = &call.file(0)?.shown;
        let named = self.changed_files.iter().map(|path| call.services.mounts.resolve(path, base));
        let named = named.collect::<Result<Vec<_>>>()?;
        let prepare = move |index: &mut Session, folder: &Located| {
            named.iter().for_each(|file| index.forget(&file.shown));
            let holder =
                index.roots().into_iter().rfind(|(root, _)| inside(&folder.shown, &root.shown).is_some());
            holder.map(|(root, _)| root.shown).unwrap_or_else(|| {
                index.set_root(folder, Options::default());
                folder.shown.clone()
            })
        };
        reindex(call, language_names(&self.languages)?, self.enrich_with_llm, prepare).await
    }
}

impl Tool for IndexStatus {
    const NAME: &'static str = "index_status";
    type Output = Status;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        reads_project(call)
    }

    async fn run(self, call: &Call) -> Result<Status> {
        call.work(u64::MAX, |call| with_index(call, |index| status(index, call))).await
    }
}

fn status(index: &Session, call: &Call) -> Result<Status> {
    let is_visible = is_visible(call);
    let base = &call.file(0)?.shown;
    let mut roots = Vec::new();
    for (folder, root) in index.roots() {
        let is_known = is_visible(&folder.shown) || inside(base, &folder.shown).is_some();
        if let Some(indexed_at) = root.indexed_at.filter(|_| is_known) {
            let Options { alias, languages, exclude, .. } = root.options;
            let counts = count(index, call, &folder.shown, &[]).0;
            roots.push(RootStatus {
                virtual_root: folder.shown,
                alias,
                indexed_at,
                languages,
                exclude,
                counts,
            });
        }
    }
    let mut dirty_paths = index.dirty()?;
    let is_in_root = |path: &str| roots.iter().any(|root| inside(path, &root.virtual_root).is_some());
    dirty_paths.retain(|path| is_in_root(path) && is_visible(path));
    Ok(Status {
        roots,
        dirty_count: dirty_paths.len(),
        truncated: cut(&mut dirty_paths, MAX_LISTED),
        dirty_paths,
    })
}
