use std::collections::BinaryHeap;

use anyhow::Result;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::walk;
use crate::gate::Effect;
use crate::mounts::inside;
use crate::tools::{Call, Main, Tool};

/// Finds files by a pattern such as `src/**/*.rs`.
#[derive(Deserialize, JsonSchema)]
pub struct Glob {
    pattern: String,
    #[serde(default = "super::here")]
    path: String,
    max_results: Option<usize>,
    /// Include what .gitignore leaves out.
    #[serde(default)]
    no_ignore: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    paths: Vec<String>,
    truncated: bool,
}

impl Tool for Glob {
    const NAME: &'static str = "glob";
    const MAIN: Main = Main::Path("path");
    const CUT: usize = 12_000;
    type Output = Output;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Read(call.locate(&self.path)?)])
    }

    async fn run(self, call: &Call) -> Result<Output> {
        call.work(u64::MAX, move |call| self.find(call)).await
    }

    fn for_model(output: &Output) -> Option<String> {
        let more = if output.truncated {
            "\n[There are more. Narrow the pattern, or raise max_results.]"
        } else {
            ""
        };
        Some(if output.paths.is_empty() { "No file matches.".into() } else { output.paths.join("\n") + more })
    }
}

impl Glob {
    fn find(self, call: &Call) -> Result<Output> {
        let root = call.file(0)?;
        let max = self.max_results.unwrap_or(200);
        walk::must_exist(root)?;
        let pattern = inside(&self.pattern, &root.asked).unwrap_or(&self.pattern).trim_start_matches("./");
        anyhow::ensure!(
            !pattern.starts_with('/') && !pattern.split('/').any(|part| part == ".."),
            "the pattern must be relative to path, without `..`"
        );
        let matcher = walk::matcher(pattern)?;
        let parts = pattern.split('/').collect::<Vec<_>>();
        // The walk starts in the folder that the pattern spells out, even an ignored one.
        let mut start = root.real.clone();
        let mut fixed = 0;
        let readable = walk::readable(call, root);
        while fixed + 1 < parts.len()
            && start.join(parts[fixed]).symlink_metadata().is_ok_and(|found| found.is_dir())
            && readable(&start.join(parts[fixed]))
        {
            start.push(parts[fixed]);
            fixed += 1;
        }
        let depth = (!pattern.contains("**")).then_some(parts.len() - fixed);
        // The first in order are kept, however the threads run.
        let first = Mutex::new(BinaryHeap::new());
        walk::files(call, root, &start, depth, self.no_ignore, || {
            |entry: &ignore::DirEntry| {
                if entry.path().strip_prefix(&root.real).is_ok_and(|relative| matcher.is_match(relative)) {
                    let path = walk::shown(root, entry.path());
                    let mut first = first.lock();
                    first.push(path);
                    if first.len() - 1 > max {
                        first.pop();
                    }
                }
                true
            }
        })?;
        let mut paths = first.into_inner().into_sorted_vec();
        let truncated = paths.len() > max;
        paths.truncate(max);
        Ok(Output { paths, truncated })
    }
}
