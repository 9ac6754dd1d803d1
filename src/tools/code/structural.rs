//! `structural_search` and `structural_rewrite`.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use parking_lot::Mutex;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{cut, walk};
use crate::code::document::Document;
use crate::code::facts::Kind;
use crate::code::structural::{Rules, check, parse_rule};
use crate::code::{Stopped, source};
use crate::gate::{Access, Effect, Request, Verdict};
use crate::mounts::Located;
use crate::tools::files::change::{self, Planned};
use crate::tools::{Call, Main, Tool};

/// Files are searched in order, this many at once, until there are enough matches.
const FILES_AT_ONCE: usize = 64;
const SHOWN_MATCH_BYTES: usize = 4000;

#[derive(Deserialize, JsonSchema)]
struct Query {
    /// Code in which `$A` stands for one node and `$$$A` for any number: `console.log($$$ARGS)`.
    pattern: Option<String>,
    /// An ast-grep rule, as YAML or JSON.
    rule: Option<String>,
    rule_file: Option<String>,
    language: Option<String>,
    /// Files or folders.
    #[serde(default)]
    paths: Vec<String>,
    glob: Option<String>,
    max_files: Option<usize>,
}

impl Query {
    fn roots(&self, call: &Call) -> Result<Vec<Located>> {
        let paths = self.paths.iter().map(String::as_str).chain(self.paths.is_empty().then_some("."));
        paths.map(|path| call.locate(path)).collect()
    }

    /// The rule's file is the last.
    fn reads(&self, call: &Call) -> Result<Vec<Effect>> {
        let rule_file = self.rule_file.as_ref().map(|path| call.locate(path)).transpose()?;
        Ok(self.roots(call)?.into_iter().chain(rule_file).map(Effect::Read).collect())
    }

    fn rule(&self, call: &Call) -> Result<Value> {
        match (&self.pattern, &self.rule, &self.rule_file) {
            (Some(pattern), None, None) => Ok(json!({ "rule": { "pattern": pattern } })),
            (None, Some(rule), None) => parse_rule(rule),
            (None, None, Some(_)) => {
                parse_rule(&crate::words::decode(&call.file(call.effects.len() - 1)?.read()?))
            }
            _ => bail!("give one of pattern, rule and rule_file"),
        }
    }

    /// In order, and whether `max_files` left some out.
    fn files(&self, call: &Call, rules: &Rules) -> Result<(Vec<Located>, bool)> {
        let glob =
            self.glob.as_deref().filter(|glob| !glob.is_empty()).map(walk::file_matcher).transpose()?;
        let found = Mutex::new(Vec::new());
        for index in 0..self.paths.len().max(1) {
            let root = call.file(index)?;
            walk::must_exist(root)?;
            let visit = |entry: &ignore::DirEntry| {
                let inner = entry.path().strip_prefix(&root.real).unwrap_or(entry.path());
                let is_wanted = entry.file_type().is_some_and(|kind| kind.is_file())
                    && rules.cover(&entry.file_name().to_string_lossy())
                    && (entry.depth() == 0 || glob.as_ref().is_none_or(|glob| glob.is_match(inner)));
                if let Some(mut file) =
                    is_wanted.then(|| call.services.mounts.at(entry.path().into())).flatten()
                {
                    file.rights = file.rights.min(root.rights);
                    found.lock().push(file);
                }
                true
            };
            walk::files(call, root, &root.real, None, false, || visit)?;
        }
        let mut files = found.into_inner();
        files.retain(|file| !call.services.gate.withholds(&call.caller, call.origin, &file.real));
        files.sort_by(|a, b| a.shown.cmp(&b.shown));
        files.dedup_by(|a, b| a.real == b.real);
        let truncated = cut(&mut files, self.max_files.unwrap_or(usize::MAX));
        Ok((files, truncated))
    }
}

/// Finds code by its syntax, whatever its layout. It takes ast-grep's patterns and rules.
#[derive(Deserialize, JsonSchema)]
pub struct StructuralSearch {
    #[serde(flatten)]
    query: Query,
    max_results: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Match {
    path: String,
    line: usize,
    /// From 1.
    column: usize,
    text: String,
    captures: BTreeMap<String, String>,
    enclosing_symbol: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Matches {
    matches: Vec<Match>,
    files_scanned: usize,
    files_skipped: usize,
    truncated: bool,
}

/// `None` for a file that cannot be searched. A rule that had to be stopped fails the whole call.
fn in_each<T: Send>(
    files: &[Located],
    work: impl Fn(&Located) -> Result<T> + Sync,
) -> Result<Vec<Option<T>>> {
    let attempt = |file: &Located| match work(file) {
        Err(error) if error.is::<Stopped>() => Err(error.context(format!("cannot search {}", file.shown))),
        outcome => Ok(outcome.ok()),
    };
    files.par_iter().map(attempt).collect()
}

fn matches_in(call: &Call, file: &Located, rules: &Rules, limit: usize) -> Result<Vec<Match>> {
    let text = call.guard().blank(source::text(file)?);
    let found = rules.search(&call.caller, &file.shown, &text, limit)?;
    if found.is_empty() {
        return Ok(Vec::new());
    }
    let facts = Document::new(&file.shown, text)?.facts;
    let shortened = |text: String| text[..text.floor_char_boundary(SHOWN_MATCH_BYTES)].to_owned();
    let describe = |found: crate::code::structural::Match| {
        let symbol = facts.enclosing(found.byte);
        Match {
            path: file.shown.clone(),
            line: found.line,
            column: found.column,
            text: shortened(found.text),
            captures: found.captures.into_iter().map(|(name, text)| (name, shortened(text))).collect(),
            enclosing_symbol: (symbol.kind != Kind::File)
                .then(|| format!("{}::{}", file.shown, symbol.selector())),
        }
    };
    Ok(found.into_iter().map(describe).collect())
}

impl StructuralSearch {
    fn search(self, call: &Call) -> Result<Matches> {
        let rules = Rules::new(&self.query.rule(call)?, self.query.language.as_deref())?;
        let (files, truncated) = self.query.files(call, &rules)?;
        let limit = self.max_results.unwrap_or(200);
        let mut output = Matches::default();
        for some in files.chunks(FILES_AT_ONCE) {
            ensure!(!call.caller.has_ended(), "it was cancelled");
            let found = in_each(some, |file| matches_in(call, file, &rules, limit.saturating_add(1)))?;
            output.files_scanned += found.iter().flatten().count();
            output.files_skipped += found.iter().filter(|found| found.is_none()).count();
            output.matches.extend(found.into_iter().flatten().flatten());
            if output.matches.len() > limit {
                break;
            }
        }
        output.truncated = cut(&mut output.matches, limit) || truncated;
        Ok(output)
    }
}

impl Tool for StructuralSearch {
    const NAME: &'static str = "structural_search";
    const MAIN: Main = Main::Path("paths");
    const CUT: usize = super::CUT;
    type Output = Matches;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        self.query.reads(call)
    }

    async fn run(self, call: &Call) -> Result<Matches> {
        call.work(u64::MAX, |call| self.search(call)).await
    }
}

/// Rewrites the code that a pattern matches. Unless dry_run is false, it only shows the changes.
#[derive(Deserialize, JsonSchema)]
pub struct StructuralRewrite {
    #[serde(flatten)]
    query: Query,
    /// What each match becomes, with the pattern's `$A`. A rule may have its own.
    fix: Option<String>,
    dry_run: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Rewritten {
    path: String,
    matches: usize,
    applied: bool,
    diff: String,
    skipped: bool,
    refused_reason: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Rewrites {
    files: Vec<Rewritten>,
    files_scanned: usize,
    files_skipped: usize,
    dry_run: bool,
    truncated: bool,
}

/// The same call, as one that writes these files.
fn writing<'a>(call: &Call, files: impl Iterator<Item = &'a Located>) -> Call {
    Call { effects: files.cloned().map(Effect::Write).collect::<Arc<[_]>>(), ..call.clone() }
}

fn request(call: &Call) -> Request<'_> {
    Request { tool: call.tool.name(), input: &call.input, effects: &call.effects, origin: call.origin }
}

impl StructuralRewrite {
    /// `None` if nothing in the file matches.
    fn plan_file(
        &self,
        call: &Call,
        file: &Located,
        rules: &Rules,
    ) -> Result<Option<(Rewritten, Option<Planned>)>> {
        ensure!(!call.caller.has_ended(), "it was cancelled");
        let before = source::text(file)?;
        let (after, matches) = rules.rewrite(&call.caller, &file.shown, &before)?;
        if matches == 0 {
            return Ok(None);
        }
        let is_dry = self.dry_run != Some(false);
        let vet = || {
            let masks_in = |text: &str| crate::privacy::masks::find(text.as_bytes()).count();
            let fix = self.fix.as_deref().unwrap_or_default();
            ensure!(
                masks_in(fix) == 0 && masks_in(&after) <= masks_in(&before),
                "a mask stands for a hidden value; keep it with a capture such as $A, or use edit_file"
            );
            check(&file.shown, &before, &after)?;
            let is_same = change::current(call, file)?.is_some_and(|bytes| bytes == before.as_bytes());
            ensure!(is_same, "it is not UTF-8, or has just changed");
            let decision =
                call.services.gate.judge(&call.caller, &request(&writing(call, [file].into_iter())));
            ensure!(is_dry || decision.verdict != Verdict::Deny, "{}", decision.reason);
            Ok(())
        };
        let refused_reason = vet().err().map(|error| error.to_string());
        let applied = refused_reason.is_none() && !is_dry && before != after;
        let diff = call.guard().diff(&file.shown, before.as_bytes(), after.as_bytes());
        let skipped = refused_reason.is_some();
        let planned =
            applied.then(|| Planned { file: file.clone(), before: before.into(), after: after.into() });
        Ok(Some((
            Rewritten { path: file.shown.clone(), matches, applied, diff, skipped, refused_reason },
            planned,
        )))
    }

    fn plan(self, call: &Call) -> Result<(Rewrites, Vec<Planned>)> {
        let mut rule = self.query.rule(call)?;
        if let Some(fix) = &self.fix {
            rule["fix"] = fix.as_str().into();
        }
        ensure!(!rule["fix"].is_null(), "give fix, which is what each match becomes");
        let rules = Rules::new(&rule, self.query.language.as_deref())?;
        let (files, truncated) = self.query.files(call, &rules)?;
        let planned = in_each(&files, |file| self.plan_file(call, file, &rules))?;
        ensure!(!call.caller.has_ended(), "it was cancelled");
        let files_scanned = planned.iter().flatten().count();
        let files_skipped = files.len() - files_scanned;
        let (files, plan): (_, Vec<_>) = planned.into_iter().flatten().flatten().unzip();
        let output =
            Rewrites { files, files_scanned, files_skipped, dry_run: self.dry_run != Some(false), truncated };
        Ok((output, plan.into_iter().flatten().collect()))
    }
}

impl Tool for StructuralRewrite {
    const NAME: &'static str = "structural_rewrite";
    const ACCESS: Access = Access::Edit;
    const MAIN: Main = Main::Path("paths");
    const CUT: usize = super::CUT;
    type Output = Rewrites;

    /// The files to write are known only after the search, and are judged then.
    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        self.query.reads(call)
    }

    async fn run(self, call: &Call) -> Result<Rewrites> {
        let (output, plan) = call.work(u64::MAX, |call| self.plan(call)).await?;
        if plan.is_empty() {
            return Ok(output);
        }
        let call = &writing(call, plan.iter().map(|planned| &planned.file));
        let subject = call.tool.subject(&call.input);
        call.services
            .gate
            .authorise(&call.caller, &request(call), &subject, || Ok(change::shown(&plan)))
            .await?;
        call.begin().await?;
        // The user may have taken a while to answer.
        if let Some(changed) =
            plan.iter().find(|planned| !planned.file.read().is_ok_and(|now| now == planned.before))
        {
            return Err(anyhow!("{} has changed since the search; nothing was written", changed.file.shown));
        }
        call.intend::<Self>(&output, || change::marks(&plan)).await?;
        change::apply(call, &plan).await?;
        Ok(output)
    }
}
