//! What is known of particular programs: which only read, which run others, and which options
//! turn a harmless one into a writer.

use super::parse::{Line, Simple, Word};
use crate::settings::Shell;

const READERS: [&str; 16] = [
    "ls", "cat", "pwd", "which", "grep", "wc", "echo", "dir", "type", "where", "head", "tail", "cd", "true",
    "false", "test",
];
const GIT_READERS: [&str; 11] = [
    "status",
    "log",
    "diff",
    "show",
    "blame",
    "shortlog",
    "describe",
    "ls-files",
    "rev-parse",
    "rev-list",
    "merge-base",
];
const INTERPRETERS: [&str; 5] = ["node", "npm", "dotnet", "find", "git"];
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "ash"];

/// Programs that run the rest of their line.
const WRAPPERS: [&str; 21] = [
    "env", "timeout", "nohup", "xargs", "sudo", "doas", "nice", "ionice", "time", "command", "builtin",
    "exec", "stdbuf", "setsid", "watch", "flock", "chroot", "busybox", "npx", "strace", "find",
];

/// Programs whose first argument says what they do.
const WITH_SUBCOMMANDS: [&str; 10] =
    ["git", "cargo", "npm", "pnpm", "yarn", "go", "dotnet", "make", "mvn", "gradle"];
/// Subcommands that run or destroy whatever follows them, so a saved rule keeps the whole command.
const OPEN_ENDED: [&str; 19] = [
    "run",
    "exec",
    "dlx",
    "x",
    "install",
    "add",
    "i",
    "publish",
    "push",
    "reset",
    "clean",
    "checkout",
    "restore",
    "config",
    "rm",
    "rebase",
    "submodule",
    "bisect",
    "branch",
];

/// Options that write a file or run a program: short letters, then long names.
const RISKY: [(&str, &str, &[&str]); 15] = [
    (
        "find",
        "",
        &["-exec", "-execdir", "-ok", "-okdir", "-delete", "-fprint", "-fprint0", "-fprintf", "-fls"],
    ),
    ("fd", "xX", &["--exec", "--exec-batch"]),
    ("sort", "o", &["--output", "--compress-program"]),
    ("sed", "if", &["--in-place", "--file"]),
    ("perl", "i", &[]),
    ("rg", "z", &["--pre", "--hostname-bin", "--search-zip"]),
    (
        "git",
        "",
        &[
            "--output",
            "--exec-path",
            "--config-env",
            "--upload-pack",
            "--receive-pack",
            "--exec",
            "--ext-diff",
            "--open-files-in-pager",
            "--extcmd",
            "--template",
        ],
    ),
    (
        "tar",
        "IF",
        &["--to-command", "--use-compress-program", "--checkpoint-action", "--rsh-command", "--info-script"],
    ),
    ("tree", "o", &[]),
    ("base64", "o", &["--output"]),
    (
        "curl",
        "oOTKDc",
        &[
            "--output",
            "--remote-name",
            "--upload-file",
            "--config",
            "--dump-header",
            "--cookie-jar",
            "--trace",
        ],
    ),
    ("rsync", "e", &["--rsh", "--rsync-path"]),
    ("zip", "", &["-TT", "--unzip-command"]),
    ("printf", "v", &[]),
    ("test", "v", &[]),
];

pub fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

pub fn is_harmless_variable(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase()) && !name.contains("proxy") && !name.starts_with("npm_")
}

/// Git's subcommand and what follows it.
fn git_subcommand(mut words: &[Word]) -> &[Word] {
    const WITH_VALUE: [&str; 7] =
        ["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"];
    loop {
        words = match words {
            [option, _, rest @ ..] if WITH_VALUE.contains(&option.text.as_str()) => rest,
            [option, rest @ ..] if option.text.starts_with('-') => rest,
            _ => return words,
        }
    }
}

/// The command itself, and each that a wrapper in it may start.
fn unwrapped(command: &Simple) -> impl Iterator<Item = &[Word]> {
    let wraps = WRAPPERS.contains(&base_name(&command.words[0].text));
    (0..if wraps { command.words.len().min(64) } else { 1 })
        .map(|start| &command.words[start..])
        .filter(|words| !words[0].text.starts_with('-'))
}

/// Every spelling that a deny rule is tried on.
pub fn plain_forms(command: &Simple) -> Vec<String> {
    let join = |program: &str, rest: &[Word]| {
        rest.iter().fold(program.to_owned(), |text, word| text + " " + &word.text)
    };
    let mut forms = vec![command.text(), command.text_with_plain_paths()];
    for words in unwrapped(command) {
        let program = base_name(&words[0].text);
        forms.extend([join(&words[0].text, &words[1..]), join(program, &words[1..])]);
        forms.extend((program == "git").then(|| join(program, git_subcommand(&words[1..]))));
    }
    forms
}

/// The scripts that a command hands to a shell; `None` for one that is not literal.
pub fn inner_scripts(command: &Simple) -> Vec<Option<String>> {
    let literal = |words: &[Word]| {
        words
            .iter()
            .map(|word| (!word.dynamic).then_some(word.text.as_str()))
            .collect::<Option<Vec<_>>>()
            .map(|words| words.join(" "))
    };
    let script = |words: &[Word]| match base_name(&words[0].text) {
        "eval" => Some(literal(&words[1..])),
        "trap" => Some(literal(words.get(1..2)?)),
        "env" => Some(literal(&words[words.iter().position(|word| word.text == "-S")? + 1..])),
        shell if SHELLS.contains(&shell) => match words.iter().position(|word| {
            word.text.starts_with('-') && !word.text.starts_with("--") && word.text.contains('c')
        }) {
            Some(flag) => Some(literal(std::slice::from_ref(
                words[flag + 1..].iter().find(|word| !word.text.starts_with('-'))?,
            ))),
            // With no script and no file, a shell runs what is piped to it.
            None => words[1..]
                .iter()
                .all(|word| word.text.starts_with('-') && word.text != "--version")
                .then_some(None),
        },
        _ => None,
    };
    unwrapped(command).filter_map(script).collect()
}

pub struct Risk {
    pub shown: String,
    option: String,
}

impl Risk {
    pub fn is_named_by(&self, word: &str) -> bool {
        let letter = self.option.strip_prefix('-').filter(|letter| letter.len() == 1);
        word.split('=').next() == Some(&self.option)
            || letter.is_some_and(|letter| {
                word.starts_with('-') && !word.starts_with("--") && word.contains(letter)
            })
    }
}

/// The options that a rule must name before it covers this command.
pub fn risks(command: &Simple) -> Vec<Risk> {
    let program = base_name(&command.words[0].text);
    let arguments = &command.words[1..];
    let named = |option: String| Risk { shown: option.clone(), option };
    let unnameable = |shown: String| Risk { shown, option: String::new() };
    let mut risks = Vec::new();
    if matches!(program, "awk" | "gawk")
        && arguments.iter().any(|word| {
            word.dynamic
                || word.text == "-f"
                || ["system", "|", ">", "@"].iter().any(|sign| word.text.contains(sign))
        })
    {
        risks.push(unnameable("its program".into()));
    }
    if program == "uniq" && arguments.iter().filter(|word| !word.text.starts_with('-')).count() > 1 {
        risks.push(unnameable("its output file".into()));
    }
    let Some((_, mut letters, names)) = RISKY.iter().find(|(known, ..)| *known == program).copied() else {
        return risks;
    };
    if program == "git" {
        let subcommand = git_subcommand(arguments);
        risks.extend(
            arguments[..arguments.len() - subcommand.len()]
                .iter()
                .filter(|word| word.text.starts_with("-c"))
                .map(|_| named("-c".into())),
        );
        let by_subcommand = [
            ("grep", "O"),
            ("rebase", "x"),
            ("difftool", "x"),
            ("clone", "uc"),
            ("archive", "o"),
            ("format-patch", "o"),
        ];
        letters = by_subcommand
            .iter()
            .find(|(name, _)| subcommand.first().is_some_and(|word| word.text == *name))
            .map_or("", |(_, letters)| letters);
    }
    if program == "sed" && arguments.iter().any(|word| sed_writes(&word.text)) {
        risks.push(unnameable("its script's e or w command".into()));
    }
    let mut is_message = false;
    for word in arguments.iter().take_while(|word| word.text != "--" || program == "find") {
        let option = word.text.split('=').next().unwrap_or("");
        // A long option may be cut short.
        let long = names.iter().filter(|name| {
            **name == option || (option.len() > 3 && option.starts_with("--") && name.starts_with(option))
        });
        risks.extend(long.take(1).map(|name| named((*name).into())));
        let bundle = option.strip_prefix('-').filter(|bundle| !bundle.starts_with('-')).unwrap_or("");
        risks.extend(
            bundle
                .chars()
                .filter(|letter| letters.contains(*letter))
                .map(|letter| named(format!("-{letter}"))),
        );
        // It could turn out to be any of them.
        if (word.dynamic && !is_message && program != "test")
            || (word.glob && word.text.starts_with(['-', '*', '?', '[']) && program != "git")
        {
            risks.push(unnameable(word.text.clone()));
        }
        is_message = program == "git" && word.text == "-m";
    }
    risks
}

/// Errs towards yes: a file name that looks like such a command only costs a question.
fn sed_writes(script: &str) -> bool {
    static COMMAND: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(
            r"(^|[;{\n!$\d]|[/|#,:@][gpiImM\d]*)\s*([wW]\s|e\s*($|[;\s}])|e[gpiImM\d]+$)|^(\d*|\$)[wW]\S*/",
        )
        .expect("the pattern is valid")
    });
    !script.starts_with('-') && COMMAND.is_match(script)
}

fn is_git_read(command: &Simple) -> bool {
    let subcommand = git_subcommand(&command.words[1..]);
    let lists_branches = |rest: &[Word]| {
        rest.iter()
            .all(|word| ["--show-current", "--list", "-a", "-r", "-v", "-vv"].contains(&word.text.as_str()))
    };
    let reads = |(name, rest): (&Word, &[Word])| {
        GIT_READERS.contains(&name.text.as_str()) || (name.text == "branch" && lists_branches(rest))
    };
    command.words[0].text == "git" && subcommand.split_first().is_some_and(reads)
}

/// A repository's own configuration can name programs to run, so git only reads when confined.
pub fn only_reads(command: &Simple, confined: bool) -> bool {
    let program = command.words[0].text.as_str();
    let points_elsewhere =
        || command.words.get(1).is_some_and(|word| word.text.starts_with('-') && word.text != "--no-pager");
    let reads = READERS.contains(&program) || (confined && is_git_read(command) && !points_elsewhere());
    reads && command.assignments.is_empty() && !command.is_dynamic() && risks(command).is_empty()
}

/// Whether it may show the content of files that the line does not name.
pub fn reads_unnamed_files(command: &Simple) -> bool {
    let has = |test: &dyn Fn(&str) -> bool| command.words[1..].iter().any(|word| test(&word.text));
    match command.words[0].text.as_str() {
        "ls" | "dir" | "echo" | "pwd" => false,
        "git" => has(&|word| {
            ["diff", "show", "blame", "-p", "-u", "--patch", "-v"].contains(&word)
                || word.starts_with("-L")
                || word.starts_with("-U")
        }),
        "grep"
            if has(&|word| {
                word.starts_with("--rec")
                    || word.starts_with("--d")
                    || (word.starts_with('-')
                        && !word.starts_with("--")
                        && word.contains(['r', 'R', 'd', 'f']))
            }) =>
        {
            true
        }
        _ => command.words.iter().any(|word| word.glob),
    }
}

/// Whether the allow-list lets a script run it with no question.
pub fn is_listed(settings: &Shell, command: &Simple) -> bool {
    let program = &command.words[0].text;
    let opened = settings.allow_interpreters && settings.allowed_commands.is_empty();
    if settings.extra_allowed_commands.contains(program)
        || (opened && INTERPRETERS.contains(&program.as_str()))
    {
        return true;
    }
    let plain = command.assignments.is_empty() && risks(command).is_empty();
    match &settings.allowed_commands[..] {
        [] => plain && (READERS.contains(&program.as_str()) || is_git_read(command)),
        listed => listed.contains(program) && (program != "git" || (plain && is_git_read(command))),
    }
}

/// An explicit `AllowedCommands` holds in every mode.
pub fn hard_list_refusal(settings: &Shell, line: &Line) -> Option<String> {
    let unlisted = line.commands.iter().find(|command| !is_listed(settings, command));
    let why = unlisted
        .map(|command| format!("`{}` is not on it", crate::words::brief(&command.text(), 80)))
        .or(line.opaque.clone());
    why.filter(|_| !settings.allowed_commands.is_empty())
        .map(|why| format!("Orkeon:Tools:Shell:AllowedCommands is a hard list, and {why}"))
}

/// The pattern that "always" would save, or `None` if only the whole line will do.
pub fn sensible_pattern(command: &Simple) -> Option<String> {
    let words: Vec<_> = command.words.iter().map(|word| word.text.as_str()).collect();
    let is_plain = command.assignments.is_empty() && risks(command).is_empty();
    match words[..] {
        _ if command.is_dynamic() => None,
        [program, subcommand, ..]
            if is_plain
                && WITH_SUBCOMMANDS.contains(&program)
                && subcommand.chars().all(|c| c.is_ascii_lowercase())
                && !OPEN_ENDED.contains(&subcommand) =>
        {
            Some(format!("{program} {subcommand} *"))
        }
        _ => words
            .iter()
            .all(|word| !word.is_empty() && !word.contains(char::is_whitespace))
            .then(|| crate::words::without_wildcards(&command.text())),
    }
}
