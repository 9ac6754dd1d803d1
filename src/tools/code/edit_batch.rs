//! `edit_batch`, and the planning that it shares with the single node edits.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::nodes::real_selector;
use super::run_program;
use crate::code::document::{Document, Position};
use crate::code::ensure::{Op, Wanted, needed};
use crate::code::facts::Span;
use crate::code::{Language, source};
use crate::console::Detail;
use crate::gate::{Access, Effect};
use crate::tools::files::change::{self, Planned};
use crate::tools::{Call, Main, Tool};

/// The file that marks a project, and the command that builds it.
const BUILDS: [(Language, &str, &str); 9] = [
    (Language::Rust, "Cargo.toml", "cargo check --quiet"),
    (Language::Go, "go.mod", "go vet ./..."),
    (Language::TypeScript, "tsconfig.json", "npx --no-install tsc --noEmit"),
    (Language::TypeScript, "package.json", "npm run build"),
    (Language::CSharp, ".csproj", "dotnet build --nologo"),
    (Language::Java, "pom.xml", "mvn --quiet compile"),
    (Language::Java, "build.gradle", "gradle --quiet classes"),
    (Language::Java, "build.gradle.kts", "gradle --quiet classes"),
    (Language::Python, ".py", "python3 -m compileall -q -l ."),
];

pub(super) enum Edit {
    Replace { selector: String, expected_hash: String, text: String },
    Insert { selector: String, position: Position, text: String },
    Ensure(Op, Wanted),
}

#[derive(Serialize, JsonSchema)]
pub struct NodeEdited {
    path: String,
    /// False if the file already was as wanted.
    applied: bool,
    new_hash: String,
    /// As the file was after this edit.
    range: Span,
}

impl Edit {
    fn make(&self, call: &Call, document: &mut Document) -> Result<NodeEdited> {
        let (applied, range) = match self {
            Self::Replace { selector, expected_hash, text } => {
                (true, document.replace(&real_selector(call, document, selector)?, expected_hash, text)?)
            }
            Self::Insert { selector, position, text } => {
                let node = document.select(&real_selector(call, document, selector)?)?;
                (true, document.insert(&node, *position, text)?)
            }
            Self::Ensure(op, wanted) => {
                // It may name what is yet to be made.
                let real =
                    wanted.selector.as_ref().and_then(|given| real_selector(call, document, given).ok());
                document
                    .ensure(*op, &Wanted { selector: real.or(wanted.selector.clone()), ..wanted.clone() })?
            }
        };
        Ok(NodeEdited { path: document.path.clone(), applied, new_hash: document.hash(range), range })
    }
}

/// Edit N is to the file of the call's effect N.
fn plan(call: &Call, edits: &[Edit]) -> Result<(Vec<Planned>, Vec<NodeEdited>)> {
    let mut files = IndexMap::new();
    let mut results = Vec::new();
    for (index, edit) in edits.iter().enumerate() {
        let file = call.file(index)?;
        if !files.contains_key(&file.real) {
            let before =
                change::current(call, file)?.with_context(|| format!("File not found: {}", file.asked))?;
            ensure!(
                before.len() as u64 <= source::MAX_BYTES,
                "{} is too large to parse; use edit_file",
                file.asked
            );
            let text = String::from_utf8(before.clone())
                .map_err(|_| anyhow!("{} is not UTF-8; use edit_file", file.asked))?;
            files.insert(&file.real, (file, before, Document::new(&file.shown, text)?));
        }
        let made = edit.make(call, &mut files[&file.real].2);
        results.push(if edits.len() == 1 {
            made?
        } else {
            made.with_context(|| format!("operation {}", index + 1))?
        });
    }
    let planned = files.into_values().map(|(file, before, document)| Planned {
        file: file.clone(),
        before,
        after: document.text.into_bytes(),
    });
    Ok((planned.filter(|planned| planned.before != planned.after).collect(), results))
}

pub(super) fn preview(call: &Call, edits: &[Edit]) -> Result<Option<Detail>> {
    Ok(Some(change::shown(&plan(call, edits)?.0)))
}

pub(super) async fn make_one<T: Tool<Output = NodeEdited>>(call: &Call, edit: Edit) -> Result<NodeEdited> {
    let (plan, mut results) = call.work(u64::MAX, |call| plan(call, &[edit])).await?;
    let output = results.remove(0);
    call.intend::<T>(&output, || change::marks(&plan)).await?;
    change::apply(call, &plan).await?;
    Ok(output)
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Validation {
    Parse,
    Build,
}

/// Makes several node edits in order, in one file or many. Either all are made, or none.
#[derive(Deserialize, JsonSchema)]
pub struct EditBatch {
    operations: Vec<Operation>,
    /// `build` also runs the project's build, and takes the edits back if it fails.
    validate: Option<Validation>,
}

#[derive(Deserialize, JsonSchema)]
struct Operation {
    /// `replace`, `insert` or `ensure`.
    kind: String,
    path: String,
    expected_hash: Option<String>,
    position: Option<Position>,
    op: Option<Op>,
    #[serde(flatten)]
    fields: Wanted,
}

#[derive(Serialize, JsonSchema)]
struct Validated {
    mode: Validation,
    passed: bool,
    commands: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Batch {
    operations: Vec<NodeEdited>,
    validation: Validated,
}

impl Operation {
    fn edit(&self) -> Result<Edit> {
        let selector = || needed(&self.fields.selector, "selector").map(String::from);
        let text = || self.fields.text.clone().context("this edit needs text");
        Ok(match self.kind.to_lowercase().trim_start_matches("node_") {
            "replace" => {
                let expected_hash = needed(&self.expected_hash, "expected_hash")?.into();
                Edit::Replace { selector: selector()?, expected_hash, text: text()? }
            }
            "insert" => {
                let position = self.position.context("this edit needs position")?;
                Edit::Insert { selector: selector()?, position, text: text()? }
            }
            "ensure" => Edit::Ensure(self.op.context("this edit needs op")?, self.fields.clone()),
            other => match serde_json::from_value(other.into()) {
                Ok(op) => Edit::Ensure(op, self.fields.clone()),
                Err(_) => bail!("kind must be replace, insert or ensure, not {other:?}"),
            },
        })
    }
}

/// The folder and the command for each project that the plan changes.
fn builds(call: &Call, plan: &[Planned]) -> Result<BTreeSet<(String, &'static str)>> {
    let holds = |folder: &str, marker: &str| {
        let entries = call.locate(folder).ok().and_then(|folder| folder.real.read_dir().ok());
        entries
            .into_iter()
            .flatten()
            .flatten()
            .any(|entry| entry.file_name().to_string_lossy().ends_with(marker))
    };
    let build = |path: &str, language: Language| {
        let own = BUILDS.iter().filter(|(built, ..)| *built == language.family());
        let mut folders = path.rmatch_indices('/').map(|(at, _)| &path[..at]);
        let found = folders.find_map(|folder| {
            own.clone()
                .find(|(_, marker, _)| holds(folder, marker))
                .map(|(.., command)| (folder.into(), *command))
        });
        found.with_context(|| format!("found no project that builds {path}; use validate: \"parse\""))
    };
    let files =
        plan.iter().filter_map(|planned| Some((&planned.file.shown, Language::of(&planned.file.shown)?)));
    files
        .filter(|(_, language)| *language != Language::Markdown)
        .map(|(path, language)| build(path, language))
        .collect()
}

impl EditBatch {
    fn edits(&self) -> Result<Vec<Edit>> {
        ensure!(!self.operations.is_empty(), "operations is empty");
        let numbered = (1..).zip(&self.operations);
        numbered
            .map(|(number, operation)| operation.edit().with_context(|| format!("operation {number}")))
            .collect()
    }
}

impl Tool for EditBatch {
    const NAME: &'static str = "edit_batch";
    const ACCESS: Access = Access::Edit;
    const MAIN: Main = Main::Path("path");
    type Output = Batch;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        self.operations.iter().map(|operation| Ok(Effect::Write(call.locate(&operation.path)?))).collect()
    }

    fn preview(&self, call: &Call) -> Result<Option<Detail>> {
        preview(call, &self.edits()?)
    }

    async fn run(self, call: &Call) -> Result<Batch> {
        let edits = self.edits()?;
        let (plan, operations) = call.work(u64::MAX, move |call| plan(call, &edits)).await?;
        let mode = self.validate.unwrap_or(Validation::Parse);
        let builds = if mode == Validation::Build { builds(call, &plan)? } else { BTreeSet::new() };
        let commands = builds.iter().map(|(_, command)| command.to_string()).collect();
        let output = Batch { operations, validation: Validated { mode, passed: true, commands } };
        call.intend::<Self>(&output, || change::marks(&plan)).await?;
        change::apply(call, &plan).await?;
        let mut unproven = Unproven(&plan);
        for (folder, command) in &builds {
            if let Err(error) = run_program(call, command, folder).await {
                change::take_back(call, &plan, &error).await?;
                return Err(error.context("the edits were taken back"));
            }
        }
        unproven.0 = &[];
        Ok(output)
    }
}

/// Puts the files back if the call is cancelled during the build.
struct Unproven<'a>(&'a [Planned]);

impl Drop for Unproven<'_> {
    fn drop(&mut self) {
        for planned in
            self.0.iter().filter(|planned| planned.file.read().is_ok_and(|now| now == planned.after))
        {
            drop(planned.file.replace(std::io::Cursor::new(&planned.before), None));
        }
    }
}
