//! `ork man`.

#![expect(clippy::disallowed_methods, reason = "it writes where the user says")]

use std::path::Path;

use anyhow::{Context, Result};

use super::say;

/// One page for the program, and one for each subcommand.
pub fn write(program: clap::Command, folder: &Path) -> Result<u8> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(program.version(env!("CARGO_PKG_VERSION")), folder))
        .with_context(|| format!("cannot write the pages to {}", folder.display()))?;
    say(&format!("Wrote the pages. Read them with: man {}", folder.join("ork.1").display()));
    Ok(0)
}
