//! `ork eval`. The suite runs in a worker (js/eval/); this starts it, and judges its report.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use ork_runtime::Fault;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::baseline::{Comparison, Report, Tolerance, percent};
use super::flags::{self, Flags};
use super::{Exit, cancellable, say, trust};
use crate::caller::Kind;
use crate::calls::eval::{MISUSE, SuiteFolder, would_fail_every_run};
use crate::console::style::{json_line, safe};
use crate::console::{Format, Plain};
use crate::host::Host;
use crate::mounts::{Mount, Rights};
use crate::privacy::LOGS;
use crate::scripts::command::{self, BAD_INPUT, FAILED};
use crate::scripts::{Spares, imports, report};
use crate::words::{brief, count};

/// Where a suite is found by its name.
pub const FOLDER: &str = ".orkeon/evals";

#[derive(clap::Args)]
pub struct Eval {
    /// A *.eval.ts file, or the name of one in .orkeon/evals
    suite: String,
    /// How often to run each case [default: the suite's, or 3]
    #[arg(short = 'n', long, value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,
    /// The profiles to compare, in the place of the suite's
    #[arg(long, visible_alias = "profiles", value_name = "NAME", value_delimiter = ',')]
    profile: Vec<String>,
    /// Only the cases whose name holds this text
    #[arg(short = 't', long)]
    filter: Option<String>,
    /// Prints the report as JSON, with every run
    #[arg(long)]
    json: bool,
    /// Writes that JSON to a file, to be a baseline, unless the evaluation fails
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Exits with 2 if a case does worse than in this saved report
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    tolerance: Tolerance,
    /// Exits with 2 if a profile passes less than this share of its runs
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    min_pass_rate: Option<f64>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Serialize)]
struct Request<'a> {
    url: &'a str,
    filter: Option<&'a str>,
    overrides: Map<String, Value>,
}

#[derive(Deserialize)]
struct Evaluated {
    report: Value,
    table: String,
}

impl Eval {
    pub async fn run(self, flags: Flags) -> Result<u8> {
        let file = suite_file(&self.suite)?;
        let baseline = self.baseline.as_deref().map(Report::read).transpose()?;
        ensure!(self.min_pass_rate.is_none_or(|rate| rate <= 1.0), "--min-pass-rate is at most 100");
        ensure!(!self.save.as_deref().is_some_and(Path::is_dir), "--save takes a file, not a folder");
        let Evaluated { report: mut whole, table } =
            self.evaluate(flags.and(self.flags.clone()), &file).await?;
        LOGS.redacting().mask_value(&mut whole);
        let report = Report::deserialize(&whole)?;
        let compared = baseline.map(|baseline| report.compare(&baseline, &self.tolerance)).transpose();
        let Comparison { mut regressions, notes } = match compared {
            Ok(comparison) => comparison.unwrap_or_default(),
            Err(error) => {
                self.print(&whole, &table, &report);
                return Err(error);
            }
        };
        regressions.extend(self.shortfalls(&report));
        whole["regressions"] = json!(regressions);
        self.print(&whole, &table, &report);
        notes.iter().for_each(|note| tell(&format!("Note: {note}")));
        regressions.iter().for_each(|regression| tell(&format!("REGRESSION: {regression}")));
        match &self.save {
            Some(path) if regressions.is_empty() => {
                crate::disk::replace(&std::path::absolute(path)?, format!("{whole:#}\n").as_bytes(), false)?
            }
            Some(path) => tell(&format!("{} was not written.", path.display())),
            None => {}
        }
        Ok(if regressions.is_empty() { 0 } else { FAILED })
    }

    async fn evaluate(&self, flags: Flags, file: &Path) -> Result<Evaluated> {
        let settings = flags.settings()?;
        let spares = Spares::new(settings.orkeon.scripting.limits.for_workers("Orkeon:Scripting:Limits"), 1);
        let folder = file.parent().context("the suite has no folder")?;
        let mut options = flags.options(&settings)?;
        options.trusted = trust::admit(&settings, flags.trust)?;
        options.mounts.push(Mount::implied("/script", folder, Rights::ReadOnly));
        let console = Arc::new(Plain::new(Format::Reserved, false));
        let host = flags::start(settings, options, console.clone(), spares, Some(file)).await?;
        host.scripts.pool.spares().keep_warm();
        let url = imports::url_of(file);
        host.scripts.protect_imports_of(&url).await;
        let evaluated = self.run_suite(host, &url, folder).await;
        console.end_output();
        evaluated.map_err(|error| {
            let fault = Fault::from(error);
            let is_bad_input = fault.name == MISUSE || would_fail_every_run(&fault);
            let code = if is_bad_input { BAD_INPUT } else { command::code_of(&fault) };
            Exit(code, report::describe_in(&url, &fault)).into()
        })
    }

    /// Each crew has its time limit. The suite has none, as it may run thousands.
    async fn run_suite(&self, host: &'static Host, url: &str, folder: &Path) -> Result<Evaluated> {
        let mut overrides = Map::new();
        overrides.extend(self.runs.map(|runs| ("runs".into(), runs.into())));
        overrides.extend((!self.profile.is_empty()).then(|| ("profiles".into(), json!(self.profile))));
        let request = Request { url, filter: self.filter.as_deref(), overrides };
        let script = host.scripts.pool.start(Arc::default())?;
        let caller =
            host.user.child(Kind::Command, "eval").with(SuiteFolder::from(folder.to_owned())).start();
        let work = async {
            script.load(&caller, url, false).await?;
            script.invoke(&caller, "eval.run", &request).await
        };
        Ok(cancellable(&caller, work).await??)
    }

    /// What fails with no baseline.
    fn shortfalls(&self, report: &Report) -> Vec<String> {
        let least = self.min_pass_rate.unwrap_or(0.0);
        let mut found = Vec::new();
        for total in &report.totals {
            if total.errors == total.runs {
                found.push(format!("{}: every run ended in an error", total.label()));
            } else if total.is_below(least) {
                let rate = total.pass_rate * 100.0;
                found.push(format!("{}: {rate:.1}% passed, which is below --min-pass-rate", total.label()));
            }
        }
        found
    }

    fn print(&self, whole: &Value, table: &str, report: &Report) {
        if self.json {
            return say(&json_line(whole));
        }
        say(table);
        for row in &report.cases {
            let mut reasons = IndexMap::<_, usize>::new();
            for reason in row.trials.iter().filter_map(|trial| trial.reason.as_deref()) {
                *reasons.entry(brief(reason, 300)).or_default() += 1;
            }
            for (reason, runs) in reasons {
                say(&format!("FAIL  {}, {}: {reason}", row.label(), count(runs, "run")));
            }
        }
    }
}

fn tell(text: &str) {
    drop(writeln!(std::io::stderr(), "{}", safe(text)));
}

fn suite_file(given: &str) -> Result<PathBuf> {
    let places = [PathBuf::from(given), Path::new(FOLDER).join(format!("{given}.eval.ts"))];
    let file = places.into_iter().find(|place| place.is_file()).with_context(|| {
        format!("there is no suite {given}, as a file or in {FOLDER}; `ork new eval NAME` writes one")
    })?;
    Ok(file.canonicalize()?)
}
