//! The code-intelligence tools. They see the index only through `graph` and `is_visible`, which
//! leave out what the caller may not read.

pub mod access_cost;
pub mod affected_tests;
pub mod batches;
pub mod complexity;
pub mod diagrams;
pub mod documents;
pub mod edit_batch;
pub mod flow;
pub mod indexing;
pub mod map;
pub mod nodes;
pub mod search;
pub mod structural;
pub mod symbols;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::files::walk;
use super::{Call, invoke};
use crate::code::facts::{EdgeKind, Kind};
use crate::code::scan::Readable;
use crate::code::{Edge, Graph, Id, Session, source};
use crate::gate::{Effect, WorkingRoot};
use crate::mounts::{Located, WORKSPACE, inside};
use crate::words::last_lines;

/// The cut of a result for the model, in characters.
const CUT: usize = 12_000;

/// The edges by which one piece of code depends on another.
const DEPENDENCIES: [EdgeKind; 5] =
    [EdgeKind::Calls, EdgeKind::Uses, EdgeKind::Extends, EdgeKind::Implements, EdgeKind::Imports];

/// Implements `Tool` for an input whose `answer` reads the graph.
macro_rules! query {
    ($input:ty, $name:literal, $output:ty $(, $for_model:expr)?) => {
        impl $crate::tools::Tool for $input {
            const NAME: &'static str = $name;
            const CUT: usize = super::CUT;
            type Output = $output;

            fn effects(&self, call: &$crate::tools::Call) -> Result<Vec<$crate::gate::Effect>> {
                super::reads_project(call)
            }

            async fn run(self, call: &$crate::tools::Call) -> Result<$output> {
                super::with_graph(call, move |graph, call| self.answer(graph, call)).await
            }

            $(fn for_model(output: &$output) -> Option<String> {
                Some($for_model(output))
            })?
        }
    };
}
use query;

fn reads_project(call: &Call) -> Result<Vec<Effect>> {
    Ok(vec![Effect::Read(call.locate(".")?)])
}

fn user_may_read(call: &Call, folder: &Located) -> Readable {
    Arc::new(walk::readable(&Call { caller: call.services.user.clone(), ..call.clone() }, folder))
}

/// It blocks.
fn with_index<T>(call: &Call, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
    ensure!(
        call.services.settings.raggable_tree.enabled,
        "the code index is off (RaggableTree:Enabled); use grep, node_outline or structural_search"
    );
    let readable = |folder: &Located| user_may_read(call, folder);
    work(&mut call.toolbox.code.open(&call.services.mounts, &call.caller, &readable)?)
}

/// Says whether the caller may know of the file at a virtual path.
fn is_visible(call: &Call) -> impl Fn(&str) -> bool + Send + Sync + use<> {
    let services = call.services;
    let caller = call.caller.clone();
    let project = services.mounts.resolve(WORKSPACE, "/").ok();
    let is_open = project.is_some_and(|project| !services.gate.restricts(&caller, &project));
    move |path| {
        let file = || {
            let (mount, rest) = services.mounts.translate(path)?;
            services.mounts.at(mount.real.join(rest))
        };
        // A file such as `.env.js` is code, but what it declares would reach the model in a map or a search.
        !crate::gate::has_secret_name(path)
            && caller.all::<WorkingRoot>().all(|root| inside(path, &root.0).is_some())
            && ((is_open && inside(path, WORKSPACE).is_some())
                || file().is_some_and(|file| services.gate.read_refusal(&caller, &file).is_none()))
    }
}

async fn with_graph<T: Send + 'static>(
    call: &Call,
    answer: impl FnOnce(&Graph, &Call) -> Result<T> + Send + 'static,
) -> Result<T> {
    call.work(u64::MAX, |call| answer(&graph(call)?, call)).await
}

fn graph(call: &Call) -> Result<Graph> {
    let snapshot = with_index(call, |index| index.snapshot())?;
    Ok(Graph::new(snapshot, call.file(0)?.shown.clone(), Box::new(is_visible(call))))
}

/// The text that the graph's offsets are about.
fn text_of(graph: &Graph, call: &Call, file: u32) -> Result<String> {
    let known = graph.file(file);
    let located = call.locate(&known.path)?;
    let text = source::text(&located).ok().filter(|text| source::hash(text) == known.hash);
    if text.is_none() {
        call.toolbox.code.note_change();
    }
    text.with_context(|| format!("{} has just changed; ask again", known.path))
}

/// Runs a program as `shell_command` would for this caller, so the gate judges it as that tool's call.
async fn run_program(call: &Call, command: &str, folder: &str) -> Result<String> {
    let shell = call.toolbox.named("shell_command")?;
    let input = json!({ "command": command, "working_directory": folder, "timeout_seconds": 600 });
    let ran = invoke(call.toolbox, &call.caller, &shell, input, call.origin).await?.value;
    let [stdout, stderr] = ["stdout", "stderr"].map(|stream| ran[stream].as_str().unwrap_or(""));
    ensure!(
        ran["exit_code"] == 0,
        "`{command}` failed: {}",
        last_lines(&format!("{stdout}{stderr}"), 40).trim()
    );
    Ok(stdout.into())
}

/// Keeps the first `limit`, and says whether there were more.
fn cut<T>(items: &mut Vec<T>, limit: usize) -> bool {
    let has_more = items.len() > limit;
    items.truncate(limit);
    has_more
}

/// An empty filter lets everything pass.
fn passes<T: PartialEq>(filter: &[T], value: T) -> bool {
    filter.is_empty() || filter.contains(&value)
}

fn or_default<'a>(given: &'a [EdgeKind], default: &'a [EdgeKind]) -> &'a [EdgeKind] {
    if given.is_empty() { default } else { given }
}

/// An empty name, like none, is the whole index.
fn scope(graph: &Graph, name: Option<&str>) -> Result<Vec<Id>> {
    match name.filter(|name| !matches!(name.trim(), "" | "." | "/" | WORKSPACE)) {
        Some(name) => graph.scope(name),
        None => Ok(graph.all_files().flat_map(|file| graph.subtree(Id::of_file(file))).collect()),
    }
}

/// The symbols that the names stand for, and the names that stand for none.
fn scopes<'a>(graph: &Graph, names: impl IntoIterator<Item = &'a String>) -> (Vec<Id>, Vec<String>) {
    let mut ids = Vec::new();
    let mut unresolved = Vec::new();
    for name in names {
        match graph.scope(name) {
            Ok(found) => ids.extend(found),
            Err(_) => unresolved.push(name.clone()),
        }
    }
    ids.sort();
    ids.dedup();
    (ids, unresolved)
}

fn files_of(ids: &[Id]) -> Vec<u32> {
    let mut files: Vec<_> = ids.iter().map(|id| id.file).collect();
    files.dedup();
    files
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Level {
    #[serde(alias = "L1_Package", alias = "L0_Monorepo", alias = "L1", alias = "packages")]
    Package,
    #[serde(alias = "directory")]
    Folder,
    #[serde(alias = "L2_Module", alias = "L2", alias = "module", alias = "Module")]
    File,
    #[serde(alias = "L3_Symbol", alias = "L3", alias = "symbols")]
    Symbol,
}

impl Level {
    /// The full name of what holds a symbol at this level.
    fn group(self, graph: &Graph, id: Id) -> String {
        let file = graph.file(id.file);
        match self {
            Self::Package => file.package().into(),
            Self::Folder => file.folder().into(),
            Self::File => file.path.clone(),
            Self::Symbol => graph.fqn(id),
        }
    }

    /// The name and the kind of that.
    fn describe(self, graph: &Graph, id: Id) -> (String, String) {
        let file = graph.file(id.file);
        match self {
            Self::Package => (graph.package_name(file.package()).into(), "package".into()),
            Self::Folder => (relative(&graph.base, file.folder()).into(), "folder".into()),
            Self::File => (relative(&graph.base, &file.path).into(), "file".into()),
            Self::Symbol => (graph.symbol(id).name.clone(), graph.symbol(id).kind.name()),
        }
    }
}

fn relative<'a>(base: &str, path: &'a str) -> &'a str {
    inside(path, base).map_or(path, |rest| if rest.is_empty() { "." } else { rest })
}

/// A symbol, as results list it.
#[derive(Clone, Serialize, JsonSchema)]
struct Mention {
    fqn: String,
    name: String,
    kind: Kind,
    line: u32,
}

impl Mention {
    fn new(graph: &Graph, id: Id) -> Self {
        let symbol = graph.symbol(id);
        Self {
            fqn: graph.fqn(id),
            name: symbol.name.clone(),
            kind: symbol.kind,
            line: symbol.span.start_line,
        }
    }
}

/// The far end of some edges.
#[derive(Serialize, JsonSchema)]
struct Related {
    #[serde(flatten)]
    symbol: Mention,
    /// The number of references.
    count: usize,
    /// Only a name links the two, so it may be wrong.
    by_name: bool,
}

impl Related {
    /// The exact ones first, then the most frequent.
    fn ranked(graph: &Graph, ends: impl Iterator<Item = (Id, Edge)>) -> Vec<Self> {
        let mut ends: Vec<_> = ends.map(|(id, edge)| (id, edge.by_name)).collect();
        ends.sort();
        let of_one = |same: &[(Id, bool)]| {
            let (id, by_name) = same[0];
            Self { symbol: Mention::new(graph, id), count: same.len(), by_name }
        };
        let mut ranked: Vec<_> = ends.chunk_by(|a, b| a.0 == b.0).map(of_one).collect();
        ranked.sort_by_key(|related| (related.by_name, std::cmp::Reverse(related.count)));
        ranked
    }
}
