//! One rule: `tool`, `tool(pattern)` or `tool argument=pattern`.

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::Access;
use super::pattern::{PathPattern, UrlPattern, Wildcard};
use crate::mounts::Located;
use crate::words::hint;

/// The argument that a rule's pattern is about, and that stands for the call on screen.
#[derive(Clone, Copy, Debug)]
pub enum Main {
    None,
    Command,
    Path(&'static str),
    Url,
    Text(&'static str),
}

impl Main {
    pub fn argument(self) -> Option<&'static str> {
        match self {
            Self::None => None,
            Self::Command => Some("command"),
            Self::Url => Some("url"),
            Self::Path(name) | Self::Text(name) => Some(name),
        }
    }
}

/// What a rule must know of a built-in tool.
pub trait Signature: Sync {
    fn name(&self) -> &'static str;
    fn access(&self) -> Access;
    fn main(&self) -> Main;
    fn arguments(&self) -> Vec<&str>;
    /// The argument's own name.
    fn argument(&self, given: &str) -> Option<&str>;
}

/// Finds a built-in tool by any name that it goes by.
pub type Signatures = fn(&str) -> Option<&'static dyn Signature>;

#[derive(Clone, Debug)]
pub struct Rule {
    /// As it was given.
    pub text: String,
    /// The tool's own name, or `*`.
    pub tool: String,
    /// A built-in tool's class. `None` for a script's tool.
    pub access: Option<Access>,
    pub target: Target,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Everything,
    Command(Wildcard),
    Path(PathPattern),
    Url(UrlPattern),
    /// No name is any argument.
    Argument(Option<String>, Wildcard),
}

/// Marks a tool that some script builds, so that the name is taken on trust.
pub const SCRIPT_TOOL: &str = "script:";

/// Tools that crews offer, and those of OpenOrca that have no counterpart: rules may name them.
pub const OTHER_TOOLS: [&str; 12] = [
    "spawn_agent",
    "delegate_work_to_coworker",
    "ask_question_to_coworker",
    "think",
    "print",
    "task_list",
    "env",
    "cd",
    "archive",
    "list_processes",
    "get_process_output",
    "network_diagnostics",
];

/// `a,b(c, d)` is two rules.
pub fn split_list(list: &str) -> Vec<&str> {
    let mut rules = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    for (at, found) in list.char_indices() {
        match found {
            '(' => depth += 1,
            ')' => depth -= 1,
            '=' if depth == 0 => break,
            ',' if depth == 0 => rules.push(&list[std::mem::replace(&mut start, at + 1)..at]),
            _ => {}
        }
    }
    rules.into_iter().chain([&list[start..]]).filter(|rule| !rule.trim().is_empty()).collect()
}

impl Rule {
    /// A name that is no built-in tool's passes here; `Host::check_rule` has the last word.
    pub fn parse(text: &str, denies: bool, signatures: Signatures) -> Result<Self> {
        let text = text.trim();
        let (name, rest) = text.split_at(text.find(['(', ' ', '\t']).unwrap_or(text.len()));
        let (argument, pattern) = match rest.trim_start() {
            "" => (None, None),
            rest if rest.starts_with('(') && rest.ends_with(')') => {
                (None, Some(rest[1..rest.len() - 1].trim()))
            }
            rest => match rest.split_once('=').filter(|(argument, _)| !argument.contains('(')) {
                Some((argument, pattern)) => (Some(argument.trim()), Some(unquote(pattern.trim()))),
                None => {
                    bail!("the rule {text:?} must be written as tool, tool(pattern) or tool argument=pattern")
                }
            },
        };
        ensure!(!name.is_empty() && pattern != Some(""), "the rule {text:?} lacks its tool or its pattern");
        // OpenOrca has a tool for each git command.
        if let Some(command) = name.strip_prefix("git_").filter(|command| GIT_TOOLS.contains(command)) {
            return Ok(Self {
                text: text.into(),
                ..Self::parse(
                    &format!("shell_command(git {command} {})", pattern.unwrap_or("*")),
                    denies,
                    signatures,
                )?
            });
        }
        let name = name.strip_prefix(SCRIPT_TOOL).unwrap_or(name);
        let built_in = signatures(name);
        let tool = built_in.map_or_else(|| name.to_lowercase(), |built_in| built_in.name().into());
        let argument = match (argument, built_in) {
            (Some(argument), Some(built_in)) => {
                let known = built_in.argument(argument);
                let names = built_in.arguments();
                let advice = Some(hint(argument, names.iter().copied())).filter(|hint| !hint.is_empty());
                ensure!(
                    known.is_some(),
                    "the rule {text:?}: {tool} has no argument {argument}{}",
                    advice.unwrap_or(format!("; it has {}", names.join(", ")))
                );
                known
            }
            (argument, _) => argument,
        };
        let main = built_in.map_or(Main::None, |built_in| built_in.main());
        let target = match (pattern, main) {
            (None, _) => Target::Everything,
            (Some(pattern), _) if argument.is_some_and(|argument| Some(argument) != main.argument()) => {
                Target::Argument(argument.map(String::from), Wildcard::new(pattern))
            }
            (Some(pattern), Main::Command) => {
                let pattern = pattern.strip_suffix(":*").map_or(pattern.into(), |start| format!("{start} *"));
                let bare = bare_words(&pattern);
                // Such as `*"*`, which is about the quote itself.
                let is_all_signs = bare.trim_matches(['*', ' ']).is_empty();
                let is_literal = (!denies || is_all_signs) && pattern.contains(['"', '\'', '\n']);
                Target::Command(Wildcard::new(&if is_literal { pattern } else { bare }))
            }
            (Some(pattern), Main::Path(_)) => {
                Target::Path(if denies { PathPattern::anywhere(pattern) } else { PathPattern::new(pattern) })
            }
            (Some(pattern), Main::Url) => Target::Url(UrlPattern::new(pattern)),
            (Some(pattern), _) => Target::Argument(main.argument().map(String::from), Wildcard::new(pattern)),
        };
        Ok(Self { text: text.into(), access: built_in.map(|built_in| built_in.access()), tool, target })
    }

    pub fn is_for(&self, tool: &str) -> bool {
        self.tool == "*"
            || self.tool.eq_ignore_ascii_case(tool)
            || (self.tool == "edit_file" && tool == "multi_edit")
    }

    pub fn covers(&self, file: &Located) -> bool {
        matches!(&self.target, Target::Path(pattern) if file.names().any(|name| pattern.covers(name)))
    }

    pub fn same_as(&self, other: &Self) -> bool {
        self.text == other.text || (self.tool == other.tool && self.target == other.target)
    }

    /// Whether it covers the whole call, whatever the call's effects are.
    pub fn matches_call(&self, tool: &str, input: &Value) -> bool {
        let fits = |pattern: &Wildcard, value: &Value| {
            value.as_str().map_or_else(|| pattern.matches(&value.to_string()), |text| pattern.matches(text))
        };
        self.is_for(tool)
            && match &self.target {
                Target::Everything => true,
                Target::Argument(Some(name), pattern) => {
                    input.get(name).is_some_and(|value| fits(pattern, value))
                }
                Target::Argument(None, pattern) => {
                    input.as_object().is_some_and(|fields| fields.values().any(|value| fits(pattern, value)))
                }
                _ => false,
            }
    }
}

const GIT_TOOLS: [&str; 9] =
    ["status", "diff", "log", "commit", "branch", "checkout", "pull", "stash", "push"];

/// Without quotes, and singly spaced. A refusal holds however the rule or the command is written.
pub fn bare_words(text: &str) -> String {
    text.replace(['"', '\''], "").split_whitespace().collect::<Vec<_>>().join(" ")
}

fn unquote(pattern: &str) -> &str {
    ['"', '\'']
        .iter()
        .find_map(|quote| {
            pattern.strip_prefix(*quote)?.strip_suffix(*quote).filter(|inner| !inner.contains(*quote))
        })
        .unwrap_or(pattern)
}
