//! `.env` files and private keys, which a model reads only once the user has agreed.

use std::io::Read;
use std::path::Path;

use bstr::ByteSlice;

use super::judge::Decision;
use super::rule::{Rule, Target};
use super::rules::Rules;
use super::{Access, Effect, Gate, Held, Mode, Origin, Request, Verdict};
use crate::bash::{ShellEffect, Simple, programs};
use crate::caller::Caller;
use crate::mounts::{Located, WORKSPACE, inside};
use crate::words::without_wildcards;

/// `.env.example` shows which variables there are.
const TEMPLATES: [&str; 7] = ["example", "sample", "template", "tmpl", "dist", "defaults", "schema"];
const KEY_NAMES: [&str; 6] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk"];
const KEY_ENDINGS: [&str; 5] = ["p12", "pfx", "jks", "keystore", "ppk"];
/// These hold a certificate or a public key as often as a private one.
const PEM_ENDINGS: [&str; 4] = ["pem", "key", "p8", "asc"];

/// How much of a folder is looked through for a command that searches it.
const MAX_DEPTH: usize = 3;
const MAX_ENTRIES: usize = 5000;

/// The programs that show nothing of what a file holds.
const BLIND: [&str; 6] = ["ls", "stat", "test", "[", "wc", "echo"];

/// `None` when only the content can tell.
fn is_secret_name(name: &str) -> Option<bool> {
    let name = name.to_lowercase();
    let ending = name.rsplit_once('.').map(|(_, ending)| ending);
    if name.starts_with(".env.") || name.starts_with(".env-") || name == ".envrc" || ending == Some("env") {
        return Some(!name.split(['.', '-', '_']).any(|part| TEMPLATES.contains(&part)));
    }
    match ending {
        None => KEY_NAMES.contains(&name.as_str()).then_some(true),
        Some(ending) => (!PEM_ENDINGS.contains(&ending)).then(|| KEY_ENDINGS.contains(&ending)),
    }
}

fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether the name alone says that it holds secrets.
pub fn has_secret_name(path: &str) -> bool {
    is_secret_name(name_of(path)) == Some(true)
}

pub fn is_secret(file: &Located) -> bool {
    let holds_key = || {
        let mut head = Vec::new();
        drop(file.open().map(|opened| opened.take(16 << 10).read_to_end(&mut head)));
        head.lines().any(|line| line.starts_with(b"-----BEGIN") && line.contains_str("PRIVATE KEY"))
    };
    file.names().any(|path| is_secret_name(name_of(path)).unwrap_or_else(holds_key)) && file.real.is_file()
}

/// A rule for all files, or for all of a folder's, was not written with secrets in mind.
fn singles_out(rule: &Rule, file: &Located) -> bool {
    let neighbour = format!("{}ordinary", file.shown.trim_end_matches(|c| c != '/'));
    let Target::Path(pattern) = &rule.target else { return false };
    rule.access == Some(Access::Read) && pattern.matches(&file.shown) && !pattern.matches(&neighbour)
}

/// A rule for a command of this line, with the file's name in it.
fn spells_out(rule: &Rule, shell: &ShellEffect, file: &Located) -> bool {
    let Target::Command(pattern) = &rule.target else { return false };
    rule.text.contains(name_of(&file.shown))
        && shell.line.commands.iter().any(|command| pattern.matches_command(&command.text()))
}

/// Whether what is read may reach a model that has to ask.
fn must_ask(caller: &Caller, origin: Origin) -> bool {
    let mode = match origin {
        Origin::Model(mode) => Some(mode),
        Origin::Script => caller.nearest::<Held>().map(|held| held.mode),
    };
    mode.is_some_and(|mode| mode != Mode::BypassPermissions)
}

impl Gate {
    /// For each file that a search comes upon: whether its content must be left out.
    pub fn withholds(&self, caller: &Caller, origin: Origin, real: &Path) -> bool {
        let is_closed = |file: Located| {
            is_secret(&file) && !self.rules.read().allow.iter().any(|rule| singles_out(rule, &file))
        };
        must_ask(caller, origin) && self.mounts.at(real.into()).is_some_and(is_closed)
    }

    pub(super) fn secrecy(
        &self,
        caller: &Caller,
        request: &Request,
        effect: &Effect,
        rules: &Rules,
    ) -> Option<Decision> {
        if !must_ask(caller, request.origin) {
            return None;
        }
        let is_closed =
            |file: &Located| is_secret(file) && !rules.allow.iter().any(|rule| singles_out(rule, file));
        let closed: Vec<Located> = match effect {
            Effect::Read(file) => is_closed(file).then(|| file.clone()).into_iter().collect(),
            // Under another name it would be read unasked.
            Effect::Delete(file) if request.tool == "move_file" && is_closed(file) => vec![file.clone()],
            Effect::Shell(shell) => {
                let is_spelled =
                    |file: &Located| rules.allow.iter().any(|rule| spells_out(rule, shell, file));
                self.read_by(shell).into_iter().filter(|file| is_closed(file) && !is_spelled(file)).collect()
            }
            _ => Vec::new(),
        };
        let rule_for = |file: &Located| {
            format!("file_read({})", without_wildcards(inside(&file.shown, WORKSPACE).unwrap_or(&file.shown)))
        };
        let mut rules: Vec<_> = closed.iter().map(rule_for).collect();
        rules.dedup();
        Some(Decision {
            verdict: Verdict::Ask,
            reason: format!("{} may hold secrets", closed.first()?.shown),
            rules,
        })
    }

    /// The files that a line names, and those with a telling name that its globs and searches reach.
    fn read_by(&self, shell: &ShellEffect) -> Vec<Located> {
        let is_blind = |command: &Simple| BLIND.contains(&command.words[0].text.as_str());
        if shell.line.commands.iter().all(is_blind) && shell.line.reads.is_empty() {
            return Vec::new();
        }
        let named = || shell.files().filter(|(_, is_written)| !is_written).map(|(file, _)| file);
        let mut files: Vec<_> = named().cloned().collect();
        for command in shell.line.commands.iter().filter(|command| !is_blind(command)) {
            for word in command.words.iter().filter(|word| word.glob) {
                let (folder, pattern) = word.text.rsplit_once('/').unwrap_or((".", &word.text));
                let Ok(folder) = self.mounts.resolve(folder, &shell.folder.shown) else { continue };
                let Ok(glob) = globset::Glob::new(pattern).map(|glob| glob.compile_matcher()) else {
                    continue;
                };
                // A shell's glob passes over a name that starts with a dot, unless it does so itself.
                let fits =
                    |name: &str| glob.is_match(name) && (pattern.starts_with('.') || !name.starts_with('.'));
                files.extend(self.suspects(&folder, 1).into_iter().filter(|file| fits(name_of(&file.shown))));
            }
            if searches_folders(command) {
                let mut folders: Vec<_> = named().filter(|file| file.real.is_dir()).collect();
                folders.extend(folders.is_empty().then_some(&shell.folder));
                files.extend(folders.into_iter().flat_map(|folder| self.suspects(folder, MAX_DEPTH)));
            }
        }
        files
    }

    fn suspects(&self, folder: &Located, depth: usize) -> Vec<Located> {
        let is_telling = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            is_secret_name(&name).unwrap_or(name.contains('.'))
        };
        let is_searched = |entry: &walkdir::DirEntry| {
            entry.depth() == 0
                || ![".git", "node_modules", "target"].iter().any(|name| entry.file_name() == *name)
        };
        let entries =
            walkdir::WalkDir::new(&folder.real).max_depth(depth).into_iter().filter_entry(is_searched);
        let telling = entries.flatten().take(MAX_ENTRIES).filter(is_telling);
        telling.filter_map(|entry| self.mounts.at(entry.into_path())).collect()
    }
}

fn searches_folders(command: &Simple) -> bool {
    let has = |start: &str| command.words.iter().any(|word| word.text.starts_with(start));
    match command.words[0].text.as_str() {
        "grep" => {
            let plain = command.words.iter().filter(|word| !word.glob).cloned().collect();
            !has("--include") && programs::reads_unnamed_files(&Simple { words: plain, ..Simple::default() })
        }
        "rg" => has("--hidden") || has("-uu"),
        _ => false,
    }
}
