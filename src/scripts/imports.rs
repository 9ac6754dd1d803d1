//! Resolves and reads modules for workers. An import is code: it is no way to read a file that the
//! user's rules or the mounts keep from scripts.

#![expect(clippy::disallowed_methods, reason = "modules are read under the deny rules, mounted or not")]

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ork_runtime::Language;
use oxc_resolver::{ModuleType, ResolveError, ResolveOptions, Resolver};
use url::Url;

use super::builtins;
use super::discovery::Roots;
use crate::caller::Caller;
use crate::gate::Gate;

const MAX_MODULE_BYTES: u64 = 32 << 20;

pub struct Imports {
    pub roots: Roots,
    gate: Arc<Gate>,
    resolver: OnceLock<Resolver>,
}

pub fn url_of(path: &Path) -> String {
    Url::from_file_path(path).map_or_else(|()| path.display().to_string(), String::from)
}

pub fn path_of(url: &str) -> Option<PathBuf> {
    Url::parse(url).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

pub fn is_relative(specifier: &str) -> bool {
    specifier.starts_with(['.', '/']) || specifier.starts_with("file:")
}

impl Imports {
    pub fn new(roots: Roots, gate: Arc<Gate>) -> Self {
        Self { roots, gate, resolver: OnceLock::new() }
    }

    /// After files have changed.
    pub fn forget(&self) {
        if let Some(resolver) = self.resolver.get() {
            resolver.clear_cache();
        }
    }

    pub fn resolve(&self, specifier: &str, referrer: &str) -> Result<String> {
        if let Some(name) = specifier.strip_prefix("ork:") {
            ensure!(name == "lib", "cannot import {specifier:?}: the only such module is \"ork:lib\"");
            let path = "commands/lib/index.ts";
            return Ok(self
                .roots
                .builtin
                .as_ref()
                .map_or(format!("ork:/{path}"), |root| url_of(&root.join(path))));
        }
        let Some(importer) = path_of(referrer) else {
            let url = Url::parse(referrer).and_then(|referrer| referrer.join(specifier)).map(String::from);
            return url
                .ok()
                .filter(|url| builtins::find(url).is_some())
                .with_context(|| format!("cannot import {specifier:?}"));
        };
        let found =
            self.resolver.get_or_init(resolver).resolve(importer.parent().unwrap_or(&importer), specifier);
        let found = found.map_err(|error| match error {
            ResolveError::Builtin { resolved, .. } => {
                anyhow!("cannot import {specifier:?}: {}", instead_of(&resolved))
            }
            _ if specifier.contains("://") && !is_relative(specifier) => {
                anyhow!("cannot import {specifier:?}: save the module beside the script")
            }
            ResolveError::NotFound(_) if is_relative(specifier) => {
                anyhow!("cannot import {specifier:?}: no such file")
            }
            ResolveError::NotFound(_) => {
                anyhow!("cannot import {specifier:?}: not found; install it with npm beside the script")
            }
            other => anyhow!("cannot import {specifier:?}: {other}"),
        })?;
        let url = url_of(found.path());
        let is_commonjs = found.module_type() == Some(ModuleType::CommonJs) && url.ends_with(".cjs");
        ensure!(
            !is_commonjs,
            "cannot import {specifier:?}: it is CommonJS, and scripts import only ES modules"
        );
        ensure!(
            Language::of(&url).is_code() || self.may_hold_data(found.path(), &importer),
            "cannot import {specifier:?}: a data file must lie in a mount, a script folder or a package"
        );
        Ok(url)
    }

    fn may_hold_data(&self, path: &Path, importer: &Path) -> bool {
        self.gate.is_mounted(path)
            || self.roots.folders().any(|root| path.starts_with(root))
            || path.parent() == importer.parent()
            || path.components().any(|part| part.as_os_str() == "node_modules")
    }

    /// Refuses a file that a deny rule covers.
    pub fn check(&self, caller: &Caller, url: &str) -> Result<()> {
        path_of(url).map_or(Ok(()), |path| self.gate.check_import(caller, &path))
    }
}

fn resolver() -> Resolver {
    let list = |words: &[&str]| words.iter().map(|word| word.to_string()).collect::<Vec<_>>();
    Resolver::new(ResolveOptions {
        condition_names: list(&["worker", "browser", "import", "module"]),
        main_fields: list(&["module", "main"]),
        extensions: list(&[".ts", ".js", ".mjs", ".json"]),
        extension_alias: vec![(".js".into(), list(&[".js", ".ts"]))],
        builtin_modules: true,
        module_type: true,
        node_path: false,
        ..ResolveOptions::default()
    })
}

fn instead_of(node_module: &str) -> String {
    let alternative = match node_module.trim_start_matches("node:").split('/').next() {
        Some("fs") => "use tools.fileRead, tools.fileWrite and tools.glob",
        Some("child_process") => "use tools.shellCommand",
        Some("http" | "https" | "http2" | "net") => "use fetch",
        Some("crypto") => "use the global crypto",
        Some("url" | "querystring") => "use the globals URL and URLSearchParams",
        Some("timers") => "use the global setTimeout",
        Some("readline") => "use ctx.prompt",
        Some("process" | "os") => "use secret() for a token, and tools.shellCommand for the rest",
        Some("test" | "assert") => "use the globals test and expect, with `ork test`",
        _ => "use tools.*, fetch, or an npm package that is pure JavaScript",
    };
    format!("scripts have no Node modules; {alternative}")
}

pub fn read(url: &str) -> Result<String> {
    if let Some(builtin) = builtins::find(url) {
        return Ok(builtin.source.into());
    }
    let path = path_of(url).with_context(|| format!("no module {url}"))?;
    let bytes = read_bytes(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "{} is not UTF-8; save it as UTF-8", path.display());
    Ok(text.into_owned())
}

fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    // Checked before opening, which would block on a FIFO.
    match path.metadata()? {
        file if !file.is_file() => bail!("it is not a regular file"),
        file if file.len() > MAX_MODULE_BYTES => bail!("it is larger than {} MiB", MAX_MODULE_BYTES >> 20),
        file => {
            let mut bytes = Vec::with_capacity(file.len() as usize + 1);
            File::open(path)?.take(MAX_MODULE_BYTES).read_to_end(&mut bytes)?;
            Ok(bytes)
        }
    }
}
