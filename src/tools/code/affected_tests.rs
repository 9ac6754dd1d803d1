//! `affected_tests`. It goes file by file and counts every edge, so that it names too many tests
//! rather than too few.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DEPENDENCIES, reads_project, run_program, with_graph};
use crate::code::facts::Kind;
use crate::code::{Graph, Language};
use crate::gate::Effect;
use crate::tools::{Call, Tool};

/// Finds the tests that depend on changed files.
#[derive(Deserialize, JsonSchema)]
pub struct AffectedTests {
    /// The commit to compare the files with. With no changed_files, it is HEAD.
    base: Option<String>,
    changed_files: Option<Vec<String>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Tests {
    /// Run every test: a file changed whose effect cannot be told.
    all: bool,
    /// The folders of the packages that the tests are in.
    test_projects: BTreeSet<String>,
    /// The classes, and the files whose tests are in none.
    test_classes: BTreeSet<String>,
    test_files: BTreeSet<String>,
    /// The changed files that are not in the index.
    unresolved: Vec<String>,
}

async fn changed_since(call: &Call, base: &str) -> Result<Vec<String>> {
    ensure!(!base.starts_with('-'), "base must be a commit, not {base:?}");
    let diff = format!("git diff --name-only -z --no-renames --relative {} --", shlex::try_quote(base)?);
    let changed = run_program(call, &diff, ".").await?;
    // Unlike `-z`, the short form gives paths from the working folder.
    let status = run_program(call, "git status --short --untracked-files=all -- .", ".").await?;
    let untracked =
        status.lines().filter_map(|line| line.strip_prefix("?? ")).map(|path| path.trim_matches('"'));
    Ok(changed.split_terminator('\0').chain(untracked).map(String::from).collect())
}

fn affected(graph: &Graph, changed: &[String]) -> Tests {
    let mut open = Vec::new();
    let mut unresolved = Vec::new();
    for path in changed {
        let files = graph.files_in(path);
        if files.is_empty() && Language::of(path) != Some(Language::Markdown) {
            unresolved.push(path.clone());
        }
        open.extend(files);
    }
    let all = !unresolved.is_empty();
    unresolved.retain(|path| graph.sees_path(&graph.absolute(path)));
    let mut dependants: FxHashMap<u32, BTreeSet<u32>> = FxHashMap::default();
    for edge in graph.edges_from(&graph.all_files().collect::<Vec<_>>(), &DEPENDENCIES) {
        dependants.entry(edge.to.file).or_default().insert(edge.from.file);
    }
    let mut reached = BTreeSet::new();
    while let Some(file) = open.pop() {
        if reached.insert(file) {
            open.extend(dependants.remove(&file).unwrap_or_default());
        }
    }
    let mut tests =
        Tests { all, unresolved, test_projects: [].into(), test_classes: [].into(), test_files: [].into() };
    for file in reached.into_iter().map(|file| graph.file(file)) {
        let symbols = &file.facts.symbols;
        if file.is_test() || symbols.iter().any(|symbol| symbol.is_test) {
            let has_classes = matches!(file.language, Language::CSharp | Language::Java | Language::Python);
            let classes = symbols.iter().filter(|symbol| has_classes && symbol.kind == Kind::Class);
            let classes: Vec<_> =
                classes.filter(|class| class.owner.is_empty()).map(|class| class.path.clone()).collect();
            tests.test_classes.extend(if classes.is_empty() { vec![file.path.clone()] } else { classes });
            tests.test_projects.insert(file.package().into());
            tests.test_files.insert(file.path.clone());
        }
    }
    tests
}

impl Tool for AffectedTests {
    const NAME: &'static str = "affected_tests";
    const CUT: usize = super::CUT;
    type Output = Tests;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        reads_project(call)
    }

    async fn run(self, call: &Call) -> Result<Tests> {
        let base =
            self.base.filter(|base| !base.is_empty()).or(self.changed_files.is_none().then(|| "HEAD".into()));
        let mut changed = self.changed_files.unwrap_or_default();
        if let Some(base) = base {
            changed.extend(changed_since(call, &base).await?);
        }
        with_graph(call, move |graph, _| Ok(affected(graph, &changed))).await
    }
}
