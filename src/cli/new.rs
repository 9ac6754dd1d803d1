//! `ork new`.

#![expect(clippy::disallowed_methods, reason = "it writes where the user says")]

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{eject, eval, say};
use crate::scripts::builtins;
use crate::settings::own_config::OwnConfig;
use crate::settings::trust::TrustStore;

#[derive(clap::Args)]
pub struct New {
    kind: Kind,
    /// Lower case letters, digits and `-`; for a tool, `_`
    name: String,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    Command,
    Crew,
    Tool,
    Hook,
    /// A suite for the crew of that name
    Eval,
}

/// The script, and its test.
macro_rules! template {
    ($kind:literal) => {
        vec![
            include_str!(concat!("templates/", $kind, ".ts")),
            include_str!(concat!("templates/", $kind, ".test.ts")),
        ]
    };
}

impl New {
    pub fn run(self) -> Result<u8> {
        let stem = self.name.replace('_', "-");
        let project = std::env::current_dir()?;
        ensure!(
            crate::scripts::is_command_name(&stem),
            "the name {:?} must be lower case letters, digits and `-`, and start with a letter",
            self.name
        );
        let name = if self.kind == Kind::Tool { stem.replace('-', "_") } else { stem.clone() };
        let is_taken = match self.kind {
            Kind::Command => builtins::ALL
                .iter()
                .any(|builtin| builtin.definitions.contains(&format!("\"fields\":{{\"name\":\"{name}\""))),
            Kind::Tool => crate::tools::built_in(&crate::tools::canonical_name(&name)).is_some(),
            _ => false,
        };
        ensure!(!is_taken, "a built-in is named {name}; choose another name");
        let (texts, next) = match self.kind {
            Kind::Command => (template!("command"), format!("ork -p /{name}")),
            Kind::Crew => (template!("crew"), format!("ork run {name} --llm-mock")),
            Kind::Tool => {
                (template!("tool"), format!("ork -p '/debug-tool-call {name} {{\"path\": \"README.md\"}}'"))
            }
            Kind::Hook => (template!("hook"), "ork -p /hooks".into()),
            Kind::Eval => (vec![include_str!("templates/eval.ts")], format!("ork eval {name} --llm-mock")),
        };
        let paths: Vec<_> = match self.kind {
            Kind::Crew => {
                ["crew.ork.ts", "crew.test.ts"].map(|file| format!(".orkeon/crews/{stem}/{file}")).into()
            }
            Kind::Eval => vec![format!("{}/{stem}.eval.ts", eval::FOLDER)],
            _ => ["cmd", "test"].map(|suffix| format!(".orkeon/commands/{stem}.{suffix}.ts")).into(),
        };
        paths.iter().try_for_each(|path| {
            if Path::new(path).exists() { Err(anyhow::anyhow!("{path} exists already")) } else { Ok(()) }
        })?;
        let ork_home = crate::settings::home()?;
        // All that the folder will declare is then the user's own. A home directory holds other projects.
        let is_own = OwnConfig::new(&ork_home, &project).foreign_declarations().is_empty()
            && !std::env::home_dir().is_some_and(|home| home.starts_with(&project));
        for (path, text) in paths.iter().zip(texts) {
            Path::new(path).parent().map(fs::create_dir_all).transpose()?;
            File::create_new(path)
                .and_then(|mut file| file.write_all(text.replace("NAME", &name).as_bytes()))
                .with_context(|| format!("cannot write {path}"))?;
            say(&format!("Wrote {path}"));
        }
        eject::write_types(Path::new(".orkeon"))?;
        let store = TrustStore::new(&ork_home);
        if is_own && store.covering(&project)?.is_none() {
            store.set(&project, true)?;
            say("This folder is now trusted; `ork trust remove` takes that back.");
        }
        say(&format!("Try it:  {next}"));
        if self.kind != Kind::Eval {
            say("Test it: ork test");
        }
        Ok(0)
    }
}
