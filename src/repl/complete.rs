//! Tab completion: commands, their options and values, and `@paths`.

use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};

use crate::console::style::safe;
use crate::host::Host;

pub struct Completions(pub &'static Host);

impl Completions {
    fn paths(&self, typed: &str) -> Vec<String> {
        let folder = &typed[..typed.rfind('/').map_or(0, |slash| slash + 1)];
        let entries = self.0.settings.project.join(folder).read_dir().into_iter().flatten().flatten();
        let shown = entries.map(|entry| {
            format!(
                "@{folder}{}{}",
                entry.file_name().display(),
                if entry.path().is_dir() { "/" } else { " " }
            )
        });
        shown
            .filter(|path| typed.len() > folder.len() || !path[folder.len() + 1..].starts_with('.'))
            .collect()
    }

    fn arguments(&self, before: &str, word: &str) -> Option<Vec<String>> {
        let catalog = self.0.scripts.catalog();
        let command = catalog.command(before.split_whitespace().next()?.strip_prefix('/')?)?;
        if command.name == "help" {
            return Some(catalog.names().into_iter().map(String::from).collect());
        }
        let schema = command.args.as_ref()?;
        let option =
            |word: &str| Some(schema.find(word.strip_prefix("--")?)?.1).filter(|arg| !arg.choices.is_empty());
        Some(match (word.split_once('='), before.split_whitespace().last().and_then(option)) {
            (Some((key, _)), _) => {
                option(key)?.choices.iter().map(|choice| format!("{key}={choice} ")).collect()
            }
            (_, Some(arg)) => arg.choices.iter().map(|choice| format!("{choice} ")).collect(),
            _ if word.starts_with('-') => schema.0.keys().map(|name| format!("--{name} ")).collect(),
            _ => schema.0.values().flat_map(|arg| &arg.choices).map(|choice| format!("{choice} ")).collect(),
        })
    }
}

impl Completer for Completions {
    type Candidate = String;

    fn complete(&self, line: &str, at: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let start = line[..at].rfind([' ', '\n', '\t']).map_or(0, |space| space + 1);
        let word = &line[start..at];
        let mut found = match word.strip_prefix('@') {
            Some(path) => self.paths(path),
            None if start == 0 && word.starts_with('/') => {
                let prompts = self.0.tools.mcp.prompts();
                let catalog = self.0.scripts.catalog();
                let names = catalog.names().into_iter().chain(prompts.iter().map(|(name, _)| name.as_str()));
                names.map(|name| format!("/{name} ")).collect()
            }
            None => self.arguments(&line[..start], word).unwrap_or_default(),
        };
        found.retain(|candidate| {
            candidate.to_lowercase().starts_with(&word.to_lowercase()) && safe(candidate) == **candidate
        });
        found.sort();
        Ok((start, found))
    }
}

impl Validator for Completions {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(if context.input().ends_with('\\') {
            ValidationResult::Incomplete
        } else {
            ValidationResult::Valid(None)
        })
    }
}

impl Hinter for Completions {
    type Hint = String;
}

impl Highlighter for Completions {}

impl Helper for Completions {}
