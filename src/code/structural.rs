//! Search and rewriting by syntax, with ast-grep's patterns and rules.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use ast_grep_config::{GlobalRules, RuleConfig, SerializableRuleConfig};
use ast_grep_core::matcher::PatternBuilder;
use ast_grep_core::meta_var::MetaVariable;
use ast_grep_core::tree_sitter::{LanguageExt, StrDoc};
use ast_grep_core::{AstGrep, NodeMatch, Pattern, PatternError};
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::Language;
use super::bounded::Bounded;
use super::document::Document;
use super::language::LANGUAGES;
use super::line_ends::{for_editing, with_line_ends};
use crate::caller::Caller;

/// ast-grep recurses over a rule and over the code that it is compared with.
const MAX_RULE_BYTES: usize = 16 << 10;
const MAX_DEPTH: u32 = 500;
const MAX_PATTERN_DEPTH: u32 = 100;

impl ast_grep_core::Language for Language {
    /// A stand-in for `$` in the languages that allow none in a name.
    fn expando_char(&self) -> char {
        if self.family() == Self::TypeScript || *self == Self::Java { '$' } else { 'µ' }
    }

    fn pre_process_pattern<'q>(&self, pattern: &'q str) -> Cow<'q, str> {
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$\$\$|\$+[A-Z_]").expect("the pattern is valid"));
        VARIABLE
            .replace_all(pattern, |found: &Captures| found[0].replace('$', &self.expando_char().to_string()))
    }

    fn kind_to_id(&self, kind: &str) -> u16 {
        self.get_ts_language().id_for_node_kind(kind, true)
    }

    fn field_to_id(&self, field: &str) -> Option<u16> {
        self.get_ts_language().field_id_for_name(field).map(|id| id.get())
    }

    fn build_pattern(&self, builder: &PatternBuilder) -> Result<Pattern, PatternError> {
        builder.build(|source| parse(source, *self, MAX_PATTERN_DEPTH).map_err(|error| error.to_string()))
    }
}

impl LanguageExt for Language {
    fn get_ts_language(&self) -> tree_sitter::Language {
        self.grammar().expect("rules are compiled only for languages with a grammar")
    }
}

pub struct Match {
    pub byte: usize,
    pub line: usize,
    pub column: usize,
    pub text: String,
    pub captures: BTreeMap<String, String>,
}

/// One rule, compiled for each language in which it makes sense.
pub struct Rules(Vec<(Language, RuleConfig<Language>)>);

/// A whole rule file, or only what goes under its `rule`.
pub fn parse_rule(yaml: &str) -> Result<Value> {
    ensure!(yaml.len() <= MAX_RULE_BYTES * 64, "the rule has more than {MAX_RULE_BYTES} bytes");
    let parsed: Value = ast_grep_config::from_str(yaml.trim_start_matches('\u{feff}'))
        .map_err(|error| anyhow!("the rule is not valid YAML: {error}"))?;
    ensure!(parsed.is_object(), "a rule is a mapping, such as `pattern: f($A)`");
    Ok(if parsed.get("rule").is_some() { parsed } else { json!({ "rule": parsed }) })
}

/// Alone, `f(x)` is a conversion in Go, and nothing at all in C# and Java. It must be read in a function.
fn in_context(pattern: &str, language: Language) -> Option<Value> {
    let (before, after) = match language {
        Language::Go => ("func f() { ", "\n}"),
        Language::CSharp | Language::Java => ("class C { void f() { var v = ", "; } }"),
        _ => return None,
    };
    let prepared = ast_grep_core::Language::pre_process_pattern(&language, pattern);
    let tree = language.parse(&format!("{before}{prepared}{after}")).ok()?;
    let root = tree.root_node();
    let node = root.named_descendant_for_byte_range(before.len(), before.len() + prepared.len())?;
    let is_call =
        ["call_expression", "invocation_expression", "method_invocation", "object_creation_expression"];
    (is_call.contains(&node.kind()) && node.byte_range().len() == prepared.len())
        .then(|| json!({ "context": format!("{before}{pattern}{after}"), "selector": node.kind() }))
}

fn compile(mut rule: Value, language: Language) -> Result<RuleConfig<Language>> {
    if let Some(pattern) = rule["rule"]["pattern"].as_str() {
        match in_context(pattern.trim(), language) {
            Some(contextual) => rule["rule"]["pattern"] = contextual,
            None => ensure!(
                !Pattern::try_new(pattern, language)?.has_error(),
                "it is not valid {}",
                language.name()
            ),
        }
    }
    rule["language"] = serde_json::to_value(language)?;
    let config: SerializableRuleConfig<Language> = serde_json::from_value(rule)?;
    Ok(RuleConfig::try_from(config, &GlobalRules::default())?)
}

fn parse(text: &str, language: Language, max_depth: u32) -> Result<StrDoc<Language>> {
    let tree = language.parse(text)?;
    let mut cursor = tree.walk();
    let mut depth = 0;
    'walk: loop {
        if cursor.goto_first_child() {
            depth += 1;
            ensure!(depth <= max_depth, "it is nested more than {max_depth} deep");
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                break 'walk;
            }
            depth -= 1;
        }
    }
    drop(cursor);
    Ok(StrDoc { src: text.into(), lang: language, tree })
}

fn captures(found: &NodeMatch<Bounded>, text: &str) -> BTreeMap<String, String> {
    let known = found.get_env();
    let capture = |variable| match variable {
        MetaVariable::Capture(name, _) => Some((known.get_match(&name)?.text().into(), name)),
        MetaVariable::MultiCapture(name) if name != "secondary" => {
            let nodes = known.get_multiple_matches(&name);
            let ends = nodes.first().zip(nodes.last());
            Some((ends.map_or("", |(first, last)| &text[first.range().start..last.range().end]).into(), name))
        }
        _ => None,
    };
    known.get_matched_variables().filter_map(capture).map(|(text, name)| (name, text)).collect()
}

impl Rules {
    pub fn new(rule: &Value, language: Option<&str>) -> Result<Self> {
        ensure!(rule.to_string().len() <= MAX_RULE_BYTES, "the rule has more than {MAX_RULE_BYTES} bytes");
        let named = language.or(rule["language"].as_str()).map(Language::named).transpose()?;
        ensure!(named != Some(Language::Markdown), "Markdown cannot be searched by syntax; use grep");
        let wanted = LANGUAGES.iter().map(|(language, ..)| *language).filter(|language| {
            *language != Language::Markdown && named.is_none_or(|named| named.name() == language.name())
        });
        let mut compiled = Vec::new();
        let mut failure = None;
        for language in wanted {
            match compile(rule.clone(), language) {
                Ok(rule) => compiled.push((language, rule)),
                Err(error) => drop(failure.get_or_insert(error)),
            }
        }
        match failure.filter(|_| compiled.is_empty()) {
            Some(error) => Err(error.context("the pattern or rule cannot be used")),
            None => Ok(Self(compiled)),
        }
    }

    fn for_file(&self, path: &str) -> Option<&(Language, RuleConfig<Language>)> {
        let language = Language::of(path)?;
        self.0.iter().find(|(known, _)| *known == language)
    }

    pub fn cover(&self, path: &str) -> bool {
        self.for_file(path).is_some()
    }

    /// At most `limit`.
    pub fn search(&self, caller: &Caller, path: &str, text: &str, limit: usize) -> Result<Vec<Match>> {
        let (language, rule) = self.for_file(path).context("the rule is for another language")?;
        let root = AstGrep::doc(Bounded::new(parse(text, *language, MAX_DEPTH)?, caller));
        // The tree's rows count lone carriage returns too.
        let feeds: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        let describe = |found: NodeMatch<_>| Match {
            byte: found.range().start,
            line: feeds.partition_point(|at| *at < found.range().start) + 1,
            column: found.start_pos().column(&found) + 1,
            text: found.text().into(),
            captures: captures(&found, text),
        };
        let found = root.root().find_all(&rule.matcher).take(limit).map(describe).collect();
        root.root().get_doc().outcome()?;
        Ok(found)
    }

    /// The new text, and the number of matches. Of matches inside each other, the outer is rewritten.
    pub fn rewrite(&self, caller: &Caller, path: &str, text: &str) -> Result<(String, usize)> {
        let (language, rule) = self.for_file(path).context("the rule is for another language")?;
        let fixer = rule.fixer.first().context("the rule has no fix")?;
        let root = AstGrep::doc(Bounded::new(parse(&for_editing(text, text), *language, MAX_DEPTH)?, caller));
        let mut rewritten = String::new();
        let mut copied = 0;
        let mut matches = 0;
        for found in root.root().find_all(&rule.matcher) {
            let edit = found.make_edit(&rule.matcher, fixer);
            if edit.position >= copied {
                rewritten += &text[copied..edit.position];
                rewritten += &with_line_ends(&String::from_utf8_lossy(&edit.inserted_text), text);
                copied = edit.position + edit.deleted_length;
                matches += 1;
            }
        }
        root.root().get_doc().outcome()?;
        Ok((rewritten + &text[copied..], matches))
    }
}

/// An error if the rewriting broke the file's syntax.
pub fn check(path: &str, before: &str, after: &str) -> Result<()> {
    Document::new(path, after.into())?.refuse_new_errors(&Document::new(path, before.into())?, 0)
}
