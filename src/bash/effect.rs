//! The files that a command line names, by their virtual and their real paths.

use std::collections::HashSet;
use std::path::Path;

use super::parse::{Line, Simple, Word, parse};
use crate::mounts::{Located, Mounts, normalise};

/// Each word is looked up in each folder that the line may have entered.
const MAX_PATHS: usize = 50_000;

/// A command line, with the files that it names.
#[derive(Debug)]
pub struct ShellEffect {
    pub line: Line,
    pub folder: Located,
    pub confined: bool,
    /// The targets of its redirections, as far as they are known and mounted.
    pub written: Vec<Located>,
    named: Vec<Located>,
    /// A word that may name a file outside the mounts.
    pub outside: Option<String>,
}

impl ShellEffect {
    pub fn new(text: &str, folder: Located, mounts: &Mounts, confined: bool) -> Self {
        let mut line = parse(text);
        let mut tried = HashSet::new();
        let mut named = Vec::new();
        let mut outside = None;
        // Any `cd` may have happened or not, so a word is tried in every folder entered so far.
        let mut folders = vec![folder.shown.clone()];
        let mut look = |word: &Word, folders: &[String]| {
            let value = word.text.split_once('=').map(|(_, value)| value);
            let attached = word
                .text
                .get(2..)
                .filter(|_| word.text.starts_with('-') && word.text.contains('/') && value.is_none());
            let paths = [word.text.as_str()]
                .into_iter()
                .chain(value)
                .chain(attached)
                .filter(|path| !path.is_empty() && path.len() < 1024 && *path != "/dev/null");
            for (path, folder) in paths.flat_map(|path| folders.iter().map(move |folder| (path, folder))) {
                if tried.len() > MAX_PATHS || !tried.insert((path.to_owned(), folder.clone())) {
                    continue;
                }
                // The shell follows a link before it goes up, which a virtual path does not.
                let base = mounts.resolve(folder, "/").ok().filter(|_| !path.starts_with('/'));
                let real = base
                    .and_then(|base| crate::mounts::follow(&base.real.join(path)).ok())
                    .map(|real| mounts.at(real));
                match (mounts.resolve(path, folder), real) {
                    (Ok(file), None) => named.extend(file.exists().then_some(file)),
                    (Ok(file), Some(Some(real))) => {
                        named.extend([file, real].into_iter().filter(Located::exists))
                    }
                    _ => outside = Some(word.text.clone()),
                }
            }
            if word.dynamic
                || (word.glob
                    && word.text.split('/').any(|part| {
                        part.starts_with('.') && part.contains(['*', '?', '[']) && part.len() < 3
                    }))
            {
                outside = Some(word.text.clone());
            }
        };
        let mut lost = false;
        for command in line.commands.iter().filter(|command| command.words[0].text != "echo") {
            command.words[1..].iter().for_each(|word| look(word, &folders));
            match &command.words[..] {
                [cd, to] if cd.text == "cd" && to.text != "-" && folders.len() < 32 => {
                    let entered = folders.iter().map(|from| {
                        if to.text.starts_with('/') {
                            to.text.clone()
                        } else {
                            normalise(&format!("{from}/{}", to.text))
                        }
                    });
                    folders.extend(entered.collect::<Vec<_>>());
                }
                [cd, ..] => lost |= cd.text == "cd",
                [] => {}
            }
        }
        line.reads.iter().for_each(|word| look(word, &folders));
        let target = |word: &Word| {
            mounts.resolve(&word.text, folders.last()?).ok().filter(|_| !word.dynamic && !word.glob)
        };
        let written = line.writes.iter().filter_map(target).collect();
        if tried.len() > MAX_PATHS {
            line.excess = Some(format!("names more than {MAX_PATHS} paths"));
        }
        Self { folder, confined, written, named, outside: outside.or(lost.then(|| "cd".into())), line }
    }

    /// Each with whether it is written.
    pub fn files(&self) -> impl Iterator<Item = (&Located, bool)> {
        self.named.iter().map(|file| (file, false)).chain(self.written.iter().map(|file| (file, true)))
    }

    /// The line with its virtual paths made real.
    pub fn real_line(&self, mounts: &Mounts) -> String {
        let line = &self.line;
        let mut words: Vec<_> =
            line.commands.iter().flat_map(possible_paths).chain(&line.reads).chain(&line.writes).collect();
        words.sort_by_key(|word| word.span.start);
        let mut real_line = String::new();
        let mut copied = 0;
        for word in words {
            let written = &line.text[word.span.clone()];
            let option =
                written.find('=').filter(|_| written.starts_with('-')).map_or(0, |equals| equals + 1);
            let quote = written[option..].chars().next().filter(|first| matches!(first, '"' | '\''));
            let start = word.span.start + option + usize::from(quote.is_some());
            let Some(path) = word.text.get(option..).filter(|path| path.starts_with('/') && start >= copied)
            else {
                continue;
            };
            let is_virtual = |(mount, rest): &(&crate::mounts::Mount, std::path::PathBuf)| {
                Path::new(&normalise(path)) == Path::new(&mount.name).join(rest)
            };
            let Some((mount, _)) = mounts
                .translate(&normalise(path))
                .filter(is_virtual)
                .filter(|(mount, _)| line.text[start..].starts_with(&mount.name))
            else {
                continue;
            };
            // The word's own quote is closed around the real path, which has quotes of its own.
            let quote = quote.map(String::from).unwrap_or_default();
            real_line += &format!(
                "{}{quote}'{}'{quote}",
                &line.text[copied..start],
                mount.real.to_string_lossy().replace('\'', "'\\''")
            );
            copied = start + mount.name.len();
        }
        real_line + &line.text[copied..]
    }
}

/// A command's words, less those that are plainly text: what is printed, a pattern or a message.
fn possible_paths(command: &Simple) -> impl Iterator<Item = &Word> {
    let words = &command.words;
    let program = words[0].text.rsplit('/').next().unwrap_or_default();
    let searches = matches!(program, "grep" | "egrep" | "fgrep" | "rg" | "sed" | "awk");
    let gives_pattern = |word: &Word| match word.text.strip_prefix("--") {
        Some(long) => ["regexp", "expression", "file"].iter().any(|name| long.starts_with(name)),
        None => word.text.starts_with('-') && word.text.contains(['e', 'f']),
    };
    let pattern = (1..words.len())
        .find(|at| !words[*at].text.starts_with('-'))
        .filter(|_| searches && !words.iter().any(gives_pattern));
    let is_text = move |at: usize| match (program, words[at - 1].text.as_str()) {
        ("echo" | "printf", _) => !words[at].glob,
        ("git", "-m" | "-am" | "--message" | "grep" | "-e" | "-S" | "-G") => true,
        (_, before) => pattern == Some(at) || (searches && before == "-e"),
    };
    words.iter().enumerate().filter(move |(at, _)| *at == 0 || !is_text(*at)).map(|(_, word)| word)
}
