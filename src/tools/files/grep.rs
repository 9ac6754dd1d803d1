use std::collections::BinaryHeap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::walk;
use crate::gate::Effect;
use crate::tools::{Call, Main, Tool};

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// A file with a longer line is counted as skipped.
const MAX_LINE_BYTES: usize = 64 << 20;
const SHOWN_LINE_CHARS: usize = 2000;

/// Finds the lines that match a regular expression, in a file or under a folder.
#[derive(Deserialize, JsonSchema)]
pub struct Grep {
    pattern: String,
    #[serde(default = "super::here")]
    path: String,
    /// Only these files, such as `*.ts`.
    glob: Option<String>,
    #[serde(default)]
    case_insensitive: bool,
    max_results: Option<usize>,
    max_files: Option<usize>,
    /// Include what .gitignore leaves out.
    #[serde(default)]
    no_ignore: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    hits: Vec<Hit>,
    files_scanned: usize,
    files_skipped: usize,
    truncated: bool,
    timed_out: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
struct Hit {
    path: String,
    line: u64,
    text: String,
}

impl Tool for Grep {
    const NAME: &'static str = "grep";
    const MAIN: Main = Main::Path("path");
    const CUT: usize = 12_000;
    type Output = Output;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Read(call.locate(&self.path)?)])
    }

    async fn run(self, call: &Call) -> Result<Output> {
        call.work(u64::MAX, move |call| self.search(call)).await
    }

    fn for_model(output: &Output) -> Option<String> {
        let mut lines: Vec<_> =
            output.hits.iter().map(|hit| format!("{}:{}:{}", hit.path, hit.line, hit.text)).collect();
        lines.extend(
            (output.truncated || output.timed_out)
                .then(|| "[The search stopped early. Narrow it, or raise max_results.]".into()),
        );
        Some(if lines.is_empty() {
            format!("No match in {} files.", output.files_scanned)
        } else {
            lines.join("\n")
        })
    }
}

impl Grep {
    fn search(self, call: &Call) -> Result<Output> {
        let root = call.file(0)?;
        let max = self.max_results.unwrap_or(200);
        let started = Instant::now();
        walk::must_exist(root)?;
        if !root.real.is_dir() {
            root.open()?;
        }
        let matcher = grep_regex::RegexMatcherBuilder::new()
            .case_insensitive(self.case_insensitive)
            .multi_line(true)
            .crlf(true)
            .build(&self.pattern);
        let matcher =
            matcher.map_err(|error| anyhow!("the pattern is not a valid regular expression: {error}"))?;
        let glob = self.glob.filter(|glob| !glob.is_empty() && root.real.is_dir());
        let glob = glob.as_deref().map(walk::file_matcher).transpose()?;
        let [scanned, skipped] = [0, 0].map(AtomicUsize::new);
        let stopped = AtomicBool::new(false);
        // The first in order are kept, however the threads run.
        let first = Mutex::new(BinaryHeap::<Hit>::new());
        let glob = &glob;
        let scanned_so_far = &scanned;
        let skipped_so_far = &skipped;
        let stop = &stopped;
        let best = &first;
        let shortage = &std::sync::OnceLock::new();
        walk::files(call, root, &root.real, None, self.no_ignore, || {
            let mut searcher = SearcherBuilder::new();
            searcher
                .binary_detection(BinaryDetection::quit(0))
                .line_terminator(grep_matcher::LineTerminator::crlf())
                .heap_limit(Some(MAX_LINE_BYTES));
            let mut searcher = searcher.build();
            let matcher = matcher.clone();
            move |entry: &ignore::DirEntry| {
                let is_wanted = glob.as_ref().is_none_or(|glob| {
                    entry.path().strip_prefix(&root.real).is_ok_and(|relative| glob.is_match(relative))
                });
                let is_too_late = || {
                    Some(best.lock()).filter(|best| best.len() > max).is_some_and(|best| {
                        best.peek().is_some_and(|last| last.path < walk::shown(root, entry.path()))
                    })
                };
                if !is_wanted || !entry.file_type().is_some_and(|kind| kind.is_file()) || is_too_late() {
                    return true;
                }
                if self.max_files.is_some_and(|limit| scanned_so_far.load(Relaxed) >= limit)
                    || started.elapsed() > TIME_LIMIT
                {
                    stop.store(true, Relaxed);
                    return false;
                }
                let mut found = 0;
                let mut lines = call.lines_of(entry.path());
                let keep = sinks::Lossy(|line, text: &str| {
                    let text = lines.masked(line, text)?;
                    let text = text.trim_end_matches(['\r', '\n']).chars().take(SHOWN_LINE_CHARS).collect();
                    let mut best = best.lock();
                    best.push(Hit { path: walk::shown(root, entry.path()), line, text });
                    if best.len() - 1 > max {
                        best.pop();
                    }
                    found += 1;
                    Ok(found <= max)
                });
                let searched = searcher.search_path(&matcher, entry.path(), keep);
                if searched.is_ok() { scanned_so_far } else { skipped_so_far }.fetch_add(1, Relaxed);
                if let Some(error) = searched.err().filter(|error| crate::disk::is_shortage(error)) {
                    shortage.get_or_init(|| error);
                }
                true
            }
        })?;
        shortage.get().map_or(Ok(()), |why| Err(anyhow!("cannot search {}: {why}", root.asked)))?;
        let mut hits = first.into_inner().into_sorted_vec();
        let stopped = stopped.into_inner();
        let truncated = hits.len() > max || stopped;
        hits.truncate(max);
        Ok(Output {
            hits,
            files_scanned: scanned.into_inner(),
            files_skipped: skipped.into_inner(),
            truncated,
            timed_out: stopped && started.elapsed() > TIME_LIMIT,
        })
    }
}
