//! `ork test`. Each test gets a host of its own: an empty workspace, a new session, and no model.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use ork_runtime::Fault;
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::flags::{self, Flags};
use super::{check, say};
use crate::caller::Kind;
use crate::calls::TestHost;
use crate::console::{Capture, Format, Plain};
use crate::host::{Host, Options};
use crate::scripts::command::{BAD_INPUT, FAILED};
use crate::scripts::with_mocks;
use crate::scripts::{Script, imports, is_searched, report};
use crate::settings::{Root, Settings};

const TIME_LIMIT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Test {
    /// Test files, or folders of them [default: the project's .orkeon, and the folders in the flags]
    paths: Vec<PathBuf>,
    /// Only the tests whose name holds this text
    #[arg(short = 't', long)]
    filter: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

impl Test {
    pub async fn run(self, flags: Flags) -> Result<u8> {
        let flags = flags.and(self.flags);
        let settings = flags.settings()?;
        let mut options = flags.options(&settings)?;
        let spares = flags::spares(&settings, 1);
        self.paths.iter().try_for_each(|path| check::add_roots(&mut options.roots, path))?;
        // What the user keeps in their home would make a test pass on one machine and not another.
        for folders in [&mut options.roots.commands, &mut options.roots.crews] {
            folders.retain(|folder| {
                !folder.starts_with(&settings.home)
                    || self
                        .paths
                        .iter()
                        .any(|path| path.canonicalize().is_ok_and(|path| path.starts_with(&settings.home)))
            });
        }
        options.trusted = true;
        let files = test_files(if self.paths.is_empty() {
            options.roots.folders().cloned().collect()
        } else {
            self.paths
        });
        ensure!(!files.is_empty(), "no *.test.ts file was found; `ork new command NAME` writes one");
        let host = flags::start(
            settings,
            options.clone(),
            Arc::new(Plain::new(Format::Reserved, false)),
            spares,
            None,
        )
        .await?;
        host.scripts.pool.spares().keep_warm();
        let mut passed = 0;
        let mut failed = 0;
        for file in files {
            let url = imports::url_of(&file);
            let (mut script, names) = match load(host, &url).await {
                Ok(loaded) => loaded,
                Err(fault) => {
                    say(&format!("FAIL  {}", report::describe_in(&url, &fault)));
                    failed += 1;
                    continue;
                }
            };
            for (index, name) in names
                .iter()
                .enumerate()
                .filter(|(_, name)| self.filter.as_ref().is_none_or(|filter| name.contains(filter)))
            {
                if !script.is_alive() {
                    script = load(host, &url).await?.0;
                }
                let outcome = run_one(host, &options, &script, index).await.map_err(Fault::from);
                *(if outcome.is_ok() { &mut passed } else { &mut failed }) += 1;
                let why = outcome
                    .as_ref()
                    .err()
                    .map(|fault| format!("\n      {}", report::describe(fault).replace('\n', "\n      ")));
                say(&format!(
                    "{}  {}: {name}{}",
                    if outcome.is_ok() { "ok  " } else { "FAIL" },
                    report::shown(&url),
                    why.unwrap_or_default()
                ));
            }
        }
        say(&format!("{passed} passed, {failed} failed"));
        Ok(match (passed, failed) {
            (_, 1..) => FAILED,
            (1.., _) if host.scripts.catalog().errors.is_empty() => 0,
            _ => BAD_INPUT,
        })
    }
}

fn test_files(places: Vec<PathBuf>) -> Vec<PathBuf> {
    let entries =
        places.iter().flat_map(|place| WalkDir::new(place).into_iter().filter_entry(is_searched)).flatten();
    let is_test = |path: &Path| path.to_string_lossy().to_lowercase().ends_with(".test.ts");
    let found: std::collections::BTreeSet<_> =
        entries.filter(|entry| is_test(entry.path())).flat_map(|entry| entry.path().canonicalize()).collect();
    found.into_iter().collect()
}

async fn load(host: &'static Host, url: &str) -> Result<(Arc<Script>, Vec<String>), Fault> {
    let script = host.scripts.pool.start(Arc::default())?;
    let loading = host.user.child(Kind::Loading, "test").start();
    let _end = loading.end_on_drop();
    script.load(&loading, url, false).await?;
    let names =
        script.timed(&loading, script.invoke(&loading, "test.collect", &json!({ "url": url }))).await?;
    Ok((script, names))
}

async fn run_one(outer: &'static Host, options: &Options, script: &Arc<Script>, index: usize) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [project, home] =
        ["workspace", "home"].map(|name| folder.path().canonicalize().unwrap_or_default().join(name));
    crate::disk::create_private_folder(&project)?;
    let mut root = Root::default();
    root.orkeon.tools.shell.confinement.mode = outer.settings.orkeon.tools.shell.confinement.mode;
    let settings = Settings { root, home, project, ..Settings::default() };
    let host = Host::start(
        settings,
        options.clone(),
        Arc::new(Capture::default()),
        outer.scripts.pool.spares().clone(),
        crate::calls::server,
    )?;
    host.scripts.refresh().await;
    let caller =
        with_mocks(host.user.child(Kind::Command, "test").with(TestHost(host)), &host.user, script).start();
    let outcome = tokio::time::timeout(
        TIME_LIMIT,
        script.invoke::<Value>(&caller, "test.run", &json!({ "index": index })),
    )
    .await;
    host.stop().await;
    host.dismantle();
    Ok(outcome
        .map_err(|_| Fault::new("Error", format!("the test ran for more than {TIME_LIMIT:?}")))?
        .map(drop)?)
}
