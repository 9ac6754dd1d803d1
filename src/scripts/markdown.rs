//! A Markdown file as a command: its text, with the arguments filled in, goes to the assistant.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use ork_runtime::front_matter::{Document, Field};
use regex::{Captures, Regex};
use serde_json::json;

use super::Scripts;
use super::definition::{self, CommandSpec, Defined};
use super::{args, imports};
use crate::caller::Caller;
use crate::gate::Origin;
use crate::gate::rule::split_list;
use crate::{tools, words};

const MAX_FILLED_BYTES: usize = 64 << 20;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\{\{\s*ARG(?:S|(\d+))\s*\}\}|(?-i:\$ARGUMENTS\b)|\$([1-9])(?:([.,]\d)|\b)")
});
static INSERT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|\s)(!`([^`\n]+)`)"));
static PLAIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\w./ -]*$"));

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns above are valid")
}

pub(super) fn define(url: &str, text: &str) -> Result<Defined> {
    let document = Document::parse(text);
    let body = &document.body;
    ensure!(!document.is_unclosed, "the front matter is never closed; end it with a line of `---`");
    ensure!(!body.is_empty(), "the file has no prompt");
    let field = |key: &str| document.get(key).map(|field| field.text.trim());
    let stem = imports::path_of(url)
        .and_then(|path| Some(path.file_stem()?.to_string_lossy().to_lowercase()))
        .unwrap_or_default();
    let spec = CommandSpec {
        name: stem.replace(['_', ' ', '.'], "-"),
        description: words::brief(field("description").unwrap_or(body.trim_start_matches(['#', ' '])), 150),
        usage: field("argument-hint").map(String::from),
        permissions: document.get("permissions").map(rules),
        r#override: field("override").is_some_and(|value| args::truth(value) == Some(true)),
        handler: true,
        ..CommandSpec::default()
    };
    definition::command(spec, false, false)
}

fn rules(field: &Field) -> Vec<String> {
    let split = |items: &Vec<String>| {
        items.iter().flat_map(|item| split_list(item)).map(|rule| rule.trim().into()).collect()
    };
    field.items.as_ref().map(split).unwrap_or_else(|| {
        let list =
            field.text.strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or(&field.text);
        let unquoted = |rule: &str| {
            let inside =
                ['"', '\''].into_iter().find_map(|quote| rule.strip_prefix(quote)?.strip_suffix(quote));
            inside.unwrap_or(rule).to_owned()
        };
        split_list(list).into_iter().map(|rule| unquoted(rule.trim())).collect()
    })
}

/// What was typed after a command's name. Each part is put in once and never read again, so it cannot
/// become an insert.
pub struct Arguments<'a> {
    typed: &'a str,
    words: Vec<String>,
    are_used: bool,
}

impl<'a> Arguments<'a> {
    pub fn new(typed: &'a str) -> Self {
        Self { typed, words: args::split(typed).into_iter().map(|word| word.text).collect(), are_used: false }
    }

    /// The words that a placeholder stands for. `None` if there is no such word.
    fn take(&mut self, found: &Captures) -> Option<&[String]> {
        let words = match found.get(1).or(found.get(2)) {
            None => Some(&self.words[..]),
            Some(number) => {
                let at = number.as_str().parse::<usize>().ok().and_then(|number| number.checked_sub(1));
                let word = at.and_then(|at| self.words.get(at)).map(std::slice::from_ref);
                word.or(found.get(1).map(|_| &[][..]))
            }
        };
        self.are_used |= words.is_some();
        words
    }

    pub fn in_text(&mut self, text: &str) -> String {
        let typed = self.typed;
        let filled = PLACEHOLDER.replace_all(text, |found: &Captures| {
            let is_price = found.get(3).is_some();
            match (!is_price).then(|| self.take(found)).flatten() {
                None => found[0].to_owned(),
                Some(_) if found.get(1).or(found.get(2)).is_none() => typed.to_owned(),
                Some(words) => words.concat(),
            }
        });
        filled.into_owned()
    }

    /// Each word stays text, and one word. Inside quotes, all of them together are one.
    pub fn in_command(&mut self, template: &str) -> Result<String> {
        let mut command = String::new();
        let mut copied = 0;
        for found in PLACEHOLDER.captures_iter(template) {
            let place = found.get_match();
            let before = &template[..place.start()];
            let quote = crate::bash::open_quote(before);
            let is_escaped = quote.is_none() && before.ends_with('\\');
            let Some(words) = (!is_escaped).then(|| self.take(&found)).flatten() else { continue };
            let quoted = |word: &String| format!("'{}'", word.replace('\'', r"'\''"));
            command += &template[copied..place.start()];
            command += &match quote {
                Some("") => words.iter().map(quoted).collect::<Vec<_>>().join(" "),
                Some(quote) => format!("{quote}{}{quote}", quoted(&words.join(" "))),
                None => Some(words.join(" ")).filter(|text| PLAIN.is_match(text)).with_context(|| {
                    format!(
                        "{} cannot be quoted where it stands in `{template}`, so it takes only letters, \
                         digits and . _ / -",
                        place.as_str()
                    )
                })?,
            };
            copied = found.get(3).map_or(place.end(), |decimals| decimals.start());
        }
        Ok(command + &template[copied..])
    }
}

/// The prompt.
pub async fn expand(scripts: &'static Scripts, caller: &Caller, file: &str, typed: &str) -> Result<String> {
    let body = Document::parse(file).body;
    ensure!(
        PLACEHOLDER.find_iter(&body).count().saturating_mul(typed.len()) <= MAX_FILLED_BYTES,
        "with these arguments in each of its places, the prompt could be larger than {} MiB",
        MAX_FILLED_BYTES >> 20
    );
    let mut arguments = Arguments::new(typed);
    let mut prompt = String::new();
    let mut copied = 0;
    for insert in INSERT.captures_iter(&body) {
        let whole = insert.get(1).map_or(0..0, |whole| whole.range());
        let input = json!({ "command": arguments.in_command(&insert[2])? });
        let shell = scripts.tools.named("shell_command")?;
        let ran = tools::invoke(scripts.tools, caller, &shell, input, Origin::Script).await?.value;
        prompt += &arguments.in_text(&body[copied..whole.start]);
        prompt += ["stdout", "stderr"].map(|stream| ran[stream].as_str().unwrap_or("")).concat().trim_end();
        copied = whole.end;
    }
    prompt += &arguments.in_text(&body[copied..]);
    Ok(if arguments.are_used || typed.is_empty() { prompt } else { format!("{prompt}\n\n{typed}") })
}
