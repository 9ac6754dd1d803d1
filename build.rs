//! Prepares what the binary embeds: the workers' image of js/, and the built-in commands and crews,
//! transpiled and indexed.

#![expect(clippy::disallowed_methods, reason = "it runs at build time")]

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use ork_runtime::{Language, syntax};
use walkdir::WalkDir;

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for folder in ["js", "commands", "crews", "types"] {
        println!("cargo:rerun-if-changed={folder}");
    }
    // Relocating the program costs each process 3 ms and 1 MB; see docs/performance.md.
    if env::var("TARGET")?.ends_with("linux-gnu") {
        println!("cargo:rustc-link-arg-bins=-no-pie");
    }
    let image = ork_runtime::build_image(|path| fs::read_to_string(Path::new("js").join(path)))?;
    fs::write(out.join("image"), image)?;
    Ok(fs::write(out.join("builtins.rs"), builtins()?)?)
}

/// A table of `Builtin`s (src/scripts/builtins.rs), sorted by path.
fn builtins() -> Result<String> {
    let mut paths = Vec::new();
    for entry in ["commands", "crews", "types"].into_iter().flat_map(WalkDir::new) {
        let entry = entry?;
        let path = entry.path().to_str().context("a built-in's name is not UTF-8")?;
        if entry.file_type().is_file() && !path.ends_with(".test.ts") && !path.contains("/.") {
            paths.push(path.to_owned());
        }
    }
    paths.sort();
    let mut table = String::from("&[\n");
    for path in paths {
        let source = fs::read_to_string(&path)?;
        let broken = |fault: ork_runtime::Fault| anyhow!("{:?}: {fault}", fault.place());
        let mut code = None;
        let mut definitions = String::new();
        if Language::of(&path) == Language::TypeScript && !path.ends_with(".d.ts") {
            code = Some(syntax::transpile(&path, &source, path.ends_with(".ork.ts")).map_err(broken)?.code);
            let scan = syntax::scan(&path, &source).map_err(broken)?;
            ensure!(
                !scan.computes,
                "{path}: a built-in's definitions must be literals, or start-up would run it"
            );
            definitions = serde_json::to_string(&scan.definitions)?;
        }
        writeln!(
            table,
            "Builtin {{ path: {path:?}, source: {source:?}, code: {code:?}, definitions: {definitions:?} }},"
        )?;
    }
    Ok(table + "]")
}
