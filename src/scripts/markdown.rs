//! A Markdown file as a command: its text, with the arguments filled in, goes to the assistant.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::{Captures, Regex};
use serde_json::json;

use super::Scripts;
use super::definition::{self, CommandSpec, Defined};
use super::{args, imports};
use crate::caller::Caller;
use crate::gate::Origin;
use crate::gate::rule::split_list;
use crate::{tools, words};

/// YAML's ways to say that the value is on the lines below.
const BLOCK_MARKS: [&str; 6] = [">", ">-", ">+", "|", "|-", "|+"];

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\{\{\s*ARG(?:S|(\d+))\s*\}\}|(?-i:\$ARGUMENTS\b)|\$([1-9])\b"));
static INSERT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|\s)(!`([^`\n]+)`)"));

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns above are valid")
}

/// Front matter is read as `key: value` lines: what other agents' files hold is often not YAML.
/// `frontMatter` in `ork:lib` must agree; tests/it/newcomer.rs gives both the same cases.
fn split(text: &str) -> (Vec<(String, String)>, String) {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut lines = text.trim_start().split_inclusive('\n');
    let is_rule = |line: &str| line.trim_end() == "---";
    if !lines.next().is_some_and(is_rule) || !lines.clone().any(is_rule) {
        return (Vec::new(), text.trim().into());
    }
    let mut fields: Vec<(String, String)> = Vec::new();
    for line in
        lines.by_ref().take_while(|line| !is_rule(line)).filter(|line| !line.trim_start().starts_with('#'))
    {
        match (line.split_once(':').filter(|_| !line.starts_with([' ', '\t', '-'])), fields.last_mut()) {
            (Some((key, value)), _) => {
                let value = Some(value.trim()).filter(|value| !BLOCK_MARKS.contains(value));
                fields.push((key.trim().to_lowercase(), value.unwrap_or("").into()));
            }
            (None, Some((_, value))) if !line.trim().is_empty() => {
                let (joint, more) =
                    line.trim().strip_prefix("- ").map_or((" ", line.trim()), |item| (", ", item));
                *value += if value.is_empty() { "" } else { joint };
                *value += more;
            }
            (None, _) => {}
        }
    }
    fields.iter_mut().for_each(|(_, value)| *value = unquoted(value).into());
    (fields, lines.collect::<String>().trim().into())
}

fn unquoted(value: &str) -> &str {
    let inside =
        |quote: char| value.strip_prefix(quote)?.strip_suffix(quote).filter(|text| !text.contains(quote));
    inside('"').or_else(|| inside('\'')).unwrap_or(value)
}

pub fn define(url: &str, text: &str) -> Result<Defined> {
    let (fields, body) = split(text);
    ensure!(!body.is_empty(), "the file has no prompt");
    let field = |key: &str| {
        fields
            .iter()
            .find(|(known, _)| known == key)
            .map(|(_, value)| value.trim())
            .filter(|value| !value.is_empty())
    };
    let stem = imports::path_of(url)
        .and_then(|path| Some(path.file_stem()?.to_string_lossy().to_lowercase()))
        .unwrap_or_default();
    let rules = |list: &str| {
        split_list(list.trim_matches(['[', ']']))
            .into_iter()
            .map(|rule| rule.trim().trim_matches(['"', '\'']).into())
            .collect()
    };
    let spec = CommandSpec {
        name: stem.replace(['_', ' ', '.'], "-"),
        description: words::brief(field("description").unwrap_or(body.trim_start_matches(['#', ' '])), 150),
        usage: field("argument-hint").map(String::from),
        permissions: field("permissions").map(rules),
        r#override: field("override").is_some_and(|value| value.eq_ignore_ascii_case("true")),
        handler: true,
        ..CommandSpec::default()
    };
    definition::command(spec, false, false)
}

/// The prompt. An argument is put in once and never read again, so it cannot become an insert.
pub async fn expand(scripts: &'static Scripts, caller: &Caller, file: &str, typed: &str) -> Result<String> {
    let body = split(file).1;
    let words = args::split(typed);
    let word = |number: &str| {
        words.get(number.parse::<usize>().ok()?.checked_sub(1)?).map(|word| word.text.as_str())
    };
    let number = |found: &Captures| found.get(1).or(found.get(2)).map(|number| number.as_str().to_owned());
    // With no such argument, `$1` may be a price or part of a program.
    let is_literal = |found: &Captures| found.get(2).is_some_and(|number| word(number.as_str()).is_none());
    let fill = |text: &str| {
        PLACEHOLDER
            .replace_all(text, |found: &Captures| {
                if is_literal(found) {
                    return found[0].to_owned();
                }
                number(found).map_or(typed, |number| word(&number).unwrap_or("")).to_owned()
            })
            .into_owned()
    };
    let mut prompt = String::new();
    let mut copied = 0;
    for insert in INSERT.captures_iter(&body) {
        let whole = insert.get(1).map_or(0..0, |whole| whole.range());
        let template = &insert[2];
        let command = PLACEHOLDER.replace_all(template, |found: &Captures| {
            if is_literal(found) {
                return found[0].to_owned();
            }
            let values = number(found)
                .map_or(words.iter().map(|word| word.text.as_str()).collect(), |number| {
                    Vec::from_iter(word(&number))
                });
            let close = crate::bash::open_quote(&template[..found.get_match().start()]);
            format!("{close}{}{close}", shlex::try_join(values).unwrap_or_default())
        });
        let ran = tools::invoke(
            scripts.tools,
            caller,
            &scripts.tools.named("shell_command")?,
            json!({ "command": command }),
            Origin::Script,
        )
        .await?
        .value;
        prompt += &fill(&body[copied..whole.start]);
        prompt += ["stdout", "stderr"].map(|stream| ran[stream].as_str().unwrap_or("")).concat().trim_end();
        copied = whole.end;
    }
    prompt += &fill(&body[copied..]);
    Ok(if PLACEHOLDER.is_match(&body) || typed.is_empty() { prompt } else { format!("{prompt}\n\n{typed}") })
}
