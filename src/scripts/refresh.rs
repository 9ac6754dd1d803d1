//! Makes the catalog agree with the files. A file that has broken keeps its last good version.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ork_runtime::Fault;
use ork_runtime::syntax::Definition;

use super::definition::{self, Defined, HookSpec};
use super::discovery::{Found, Role};
use super::imports::{self, path_of};
use super::index::Index;
use super::unit::Unit;
use super::{Catalog, Scripts, builtins, markdown, report};
use crate::console::Level;

use crate::settings::trust::{DECLARATIONS, TrustStore};

/// After a save, this many changed files are loaded at once, so that a throw shows at once.
const EAGER_LOADS: usize = 4;

impl Scripts {
    /// Reports the problems that are new. After a reload, gives the files whose new version is now live.
    pub async fn refresh(&'static self) -> Vec<String> {
        let mut guard = self.index.lock().await;
        let previous = self.catalog();
        let mut catalog = Catalog::default();
        let is_reload = guard.is_some();
        let found = self.admitted(&mut catalog);
        let on_disk: Vec<_> =
            found.iter().map(|file| file.url.clone()).filter(|url| url.starts_with("file:")).collect();
        let index = guard
            .get_or_insert_with(|| if on_disk.is_empty() { Index::default() } else { Index::open(self) });
        self.pool.imports.forget();
        index.update(self, on_disk).await;
        let (known, mut renewed) =
            (previous.units.iter().map(|unit| (&unit.file.url, unit)).collect::<HashMap<_, _>>(), Vec::new());
        for file in found {
            let closure = index.closure(&file.url);
            let last = known.get(&file.url).copied().filter(|last| last.broken.is_none());
            protect(self, &closure.modules);
            if let Some(last) =
                last.filter(|last| last.fingerprint == closure.fingerprint && closure.fault.is_none())
            {
                catalog.add(self, last.clone());
                continue;
            }
            let literal = closure.definitions.map(<[_]>::to_vec);
            let fault = closure.fault;
            let mut unit = Unit::new(file, closure.modules, closure.fingerprint);
            let defined = match fault {
                Some(fault) => Err(fault),
                None => define(self, index, &unit, literal, is_reload && renewed.len() < EAGER_LOADS).await,
            };
            match (defined, last) {
                (Ok(defined), _) => {
                    renewed.extend(is_reload.then(|| report::shown(&unit.file.url)));
                    unit.defined = defined;
                    catalog.add(self, Arc::new(unit));
                }
                (Err(fault), last) => catalog.add_broken(self, unit, &fault, last),
            }
        }
        catalog.finish(self);
        for (level, now, before) in [
            (Level::Error, &catalog.errors, &previous.errors),
            (Level::Warn, &catalog.warnings, &previous.warnings),
        ] {
            now.iter()
                .filter(|problem| !before.contains(problem))
                .for_each(|problem| self.services.user.notice(level, problem));
        }
        if is_reload {
            catalog.pin();
        }
        self.publish(catalog);
        index.save(self);
        renewed
    }

    /// An untrusted project's scripts stay out, but for those that the user has just agreed to.
    fn admitted(&self, catalog: &mut Catalog) -> Vec<Found> {
        let mut found = self.roots().discover(&mut catalog.errors);
        let settings = &self.services.settings;
        let is_declared =
            |path: &Path| DECLARATIONS.iter().any(|name| path.starts_with(settings.project.join(name)));
        let is_barred = |file: &Found| {
            file.origin.as_deref().is_some_and(is_declared)
                && !path_of(&file.url).is_some_and(|path| self.services.shell.watches.is_agreed(&path))
        };
        if !self.trusted.load(Relaxed) && found.iter().any(is_barred) {
            let is_trusted = TrustStore::new(&settings.home)
                .covering(&settings.project)
                .is_ok_and(|folder| folder.is_some());
            self.trusted.store(is_trusted, Relaxed);
            found.retain(|file| is_trusted || !is_barred(file));
            catalog.warnings.extend(
                (!is_trusted).then(|| {
                    "this folder now has scripts, which stay off until you run `ork trust add`".into()
                }),
            );
        }
        let max = settings.orkeon.cli.script_commands.max_scripts;
        let built_in = found.iter().filter(|file| file.builtin).count();
        if found.len() - built_in > max {
            catalog.errors.push(format!(
                "only the first {max} of {} scripts are used; the limit \
                 is Orkeon:Cli:ScriptCommands:MaxScripts",
                found.len() - built_in
            ));
            found.truncate(built_in + max);
        }
        found
    }

    /// For a script that is run by its path.
    pub async fn protect_imports_of(&'static self, url: &str) {
        let mut index = Index::default();
        index.update(self, vec![url.into()]).await;
        protect(self, &index.closure(url).modules);
    }
}

async fn define(
    scripts: &'static Scripts,
    index: &mut Index,
    unit: &Unit,
    literal: Option<Vec<Definition>>,
    is_eager: bool,
) -> Result<Vec<(Defined, usize)>, Fault> {
    let Found { url, role, builtin, .. } = &unit.file;
    let cached = || {
        index
            .computed
            .get(url)
            .filter(|(fingerprint, _)| *fingerprint == unit.fingerprint)
            .map(|(_, definitions)| definitions.clone())
    };
    let definitions = match (role, builtins::find(url), literal.or_else(cached).filter(|_| !is_eager)) {
        (Role::Crew { .. }, ..) => Vec::new(),
        (Role::Prompt { .. }, ..) => return Ok(vec![(markdown::define(url, &unit.text()?)?, 1)]),
        (_, Some(embedded), _) => serde_json::from_str(embedded.definitions)?,
        (_, _, Some(known)) => known,
        (_, _, None) => {
            let described = unit.describe(scripts).await?;
            index.computed.insert(url.clone(), (unit.fingerprint, described.clone()));
            index.changed = true;
            if !is_eager {
                unit.retire();
            }
            described
        }
    };
    let check = |each: &Definition| {
        definition::check(each, *builtin)
            .map(|defined| (defined, each.line))
            .map_err(|error| Fault::from(error).at(url, each.line, each.column))
    };
    definitions.iter().map(check).collect()
}

impl Catalog {
    fn add_broken(
        &mut self,
        scripts: &'static Scripts,
        mut unit: Unit,
        fault: &Fault,
        last: Option<&Arc<Unit>>,
    ) {
        let kept = if last.is_some() { "\nThe last good version stays in use." } else { "" };
        let error = report::describe_in(&unit.file.url, fault) + kept;
        if !self.errors.contains(&error) {
            self.errors.push(error);
        }
        self.broken.extend(unit.modules.iter().cloned());
        let guards = || {
            imports::read(&unit.file.url)
                .is_ok_and(|text| text.contains("defineHook") && text.contains("beforeTool"))
        };
        match (last, &unit.file.role) {
            (Some(last), _) => return self.add(scripts, last.clone()),
            // Running it gives the same error.
            (None, Role::Crew { .. }) => {}
            // A guard that does not load must not let everything through.
            (None, Role::Commands { .. }) if guards() => {
                unit.defined = vec![(Defined::Hook(HookSpec::broken_guard()), 1)]
            }
            (None, _) => return,
        }
        unit.broken = Some(fault.clone());
        self.add(scripts, Arc::new(unit));
    }
}

/// What a script imports can run code as well as the script can.
fn protect(scripts: &Scripts, modules: &[String]) {
    let paths = modules.iter().filter_map(|url| path_of(url)).filter(|path| {
        path.starts_with(&scripts.services.settings.project) || scripts.services.gate.is_mounted(path)
    });
    scripts.services.gate.paths.protect(paths.map(package_of));
}

fn package_of(path: PathBuf) -> PathBuf {
    path.ancestors()
        .find(|folder| folder.parent().is_some_and(|parent| parent.ends_with("node_modules")))
        .map_or(path.clone(), Path::to_owned)
}
