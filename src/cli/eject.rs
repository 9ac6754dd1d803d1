//! `ork eject`, and the files that give an editor the API's types.

#![expect(clippy::disallowed_methods, reason = "it writes where the user says")]

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::say;
use crate::scripts::builtins::{self, Builtin};

pub fn eject(folder: &Path) -> Result<u8> {
    ensure!(
        folder.read_dir().map_or(!folder.exists(), |mut entries| entries.next().is_none()),
        "{} is not empty; name a new folder",
        folder.display()
    );
    builtins::ALL.iter().try_for_each(|builtin| write(folder, builtin))?;
    write_tsconfig(folder, "./commands/lib/index.ts")?;
    say(&format!(
        "Wrote {} files. To use them: ork --builtin-dir {}",
        builtins::ALL.len() + 1,
        folder.display()
    ));
    Ok(0)
}

/// The types are ork's own, and are written anew each time. The `tsconfig.json` is the user's.
pub fn write_types(folder: &Path) -> Result<()> {
    builtins::under("types").try_for_each(|(_, builtin)| write(folder, builtin))?;
    builtins::under("commands/lib").try_for_each(|(name, builtin)| {
        write(&folder.join("types/lib"), &Builtin { path: name, ..*builtin })
    })?;
    write_tsconfig(folder, "./types/lib/index.ts")
}

fn write(folder: &Path, builtin: &Builtin) -> Result<()> {
    let path = folder.join(builtin.path);
    // A link that came with a clone must not be written through.
    ensure!(
        !path.ancestors().take_while(|step| *step != folder).any(Path::is_symlink),
        "{} goes through a link",
        path.display()
    );
    path.parent()
        .map(fs::create_dir_all)
        .transpose()
        .and_then(|_| fs::write(&path, builtin.source))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn write_tsconfig(folder: &Path, library: &str) -> Result<()> {
    let options = json!({
        "strict": true,
        "noEmit": true,
        "target": "esnext",
        "lib": ["esnext"],
        "types": [],
        "module": "preserve",
        "moduleDetection": "force",
        "moduleResolution": "bundler",
        "allowImportingTsExtensions": true,
        "resolveJsonModule": true,
        "skipLibCheck": true,
        "paths": { "ork:lib": [library] },
    });
    let path = folder.join("tsconfig.json");
    if path.symlink_metadata().is_err() {
        fs::write(path, format!("{:#}\n", json!({ "compilerOptions": options })))?;
    }
    Ok(())
}
