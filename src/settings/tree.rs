//! Settings before they have types: one tree, in which every value remembers where it was given.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use jsonc_parser::ast::Value as Ast;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};

use crate::words::brief;

pub const MAX_FILE_BYTES: usize = 2 << 20;

#[derive(Clone, Debug)]
pub struct Node {
    /// `file:line`, or a variable's name.
    pub origin: Arc<str>,
    pub value: Content,
}

pub type Entries = IndexMap<String, Node>;

/// As in .NET's configuration, every leaf is text, and a list is a section with numbers for keys.
#[derive(Clone, Debug)]
pub enum Content {
    Null,
    Text(String),
    Section(Entries),
}

/// Comments and trailing commas, and no other liberty.
pub fn syntax() -> ParseOptions {
    ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    }
}

/// A letter that cannot be read is an error, because a deny rule that held it would refuse nothing.
pub fn read_text(file: &Path) -> Result<String> {
    let name = file.display();
    let mut bytes = Vec::new();
    std::fs::File::open(file)
        .and_then(|opened| opened.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() <= MAX_FILE_BYTES, "{name} is larger than {} MiB", MAX_FILE_BYTES >> 20);
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
        bail!("{name}:{line}: this is not UTF-8; save the file as UTF-8");
    }
    Ok(text.into())
}

/// `_note` and `$schema` are comments, but under `Env`, `_JAVA_OPTIONS` is the name of a variable.
fn is_comment(section: &str, key: &str) -> bool {
    let is_env = section.rsplit(':').next().is_some_and(|name| name.eq_ignore_ascii_case("env"));
    let is_variable =
        is_env && !key.contains(char::is_lowercase) && !key.starts_with("_COMMENT") && key.len() > 1;
    key.starts_with('$') || key.starts_with("//") || (key.starts_with('_') && !is_variable)
}

pub fn is_list(entries: &Entries) -> bool {
    entries.first().is_some_and(|(key, _)| key == "0")
}

impl Node {
    pub fn empty() -> Self {
        Self { origin: "".into(), value: Content::Section(Entries::new()) }
    }

    pub fn read(file: &Path) -> Result<Self> {
        Self::parse(&file.display().to_string(), &read_text(file)?)
    }

    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &syntax())
            .map_err(|error| anyhow!("{name}:{}: {}", error.line_display(), error.kind()))?;
        let line_ends: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        let origin = |offset| format!("{name}:{}", line_ends.partition_point(|end| *end < offset) + 1).into();
        match parsed.value {
            None => Ok(Self::empty()),
            Some(object @ Ast::Object(_)) => Self::convert("", object, &origin),
            Some(other) => bail!("{}: expected an object", origin(other.start())),
        }
    }

    fn convert(name: &str, ast: Ast, origin_at: &dyn Fn(usize) -> Arc<str>) -> Result<Self> {
        let origin = origin_at(ast.start());
        let value = match ast {
            Ast::NullKeyword(_) => Content::Null,
            Ast::StringLit(text) => Content::Text(text.value.into()),
            Ast::NumberLit(number) => Content::Text(number.value.into()),
            Ast::BooleanLit(flag) => Content::Text(flag.value.to_string()),
            Ast::Array(list) => {
                let items = list.elements.into_iter().enumerate();
                let items =
                    items.map(|(index, item)| Ok((index.to_string(), Self::convert("", item, origin_at)?)));
                Content::Section(items.collect::<Result<_>>()?)
            }
            Ast::Object(object) => {
                let mut entries = Entries::new();
                for property in object.properties {
                    let key = property.name.into_string();
                    if !is_comment(name, &key) {
                        let node = Self::convert(&key, property.value, origin_at)?;
                        merge(&mut entries, key, node)?;
                    }
                }
                Content::Section(entries)
            }
        };
        Ok(Self { origin, value })
    }

    /// The place of a variable's key, made if need be, however the file spells it.
    pub fn descend(&mut self, key: &str, origin: &Arc<str>) -> &mut Self {
        if !matches!(self.value, Content::Section(_)) {
            *self = Self { origin: origin.clone(), ..Self::empty() };
        }
        let Content::Section(entries) = &mut self.value else { unreachable!("it was just made a section") };
        let leads_here =
            |known: &&String| known.split(':').next().is_some_and(|outer| outer.eq_ignore_ascii_case(key));
        let spellings: Vec<_> = entries.keys().filter(leads_here).collect();
        if (spellings.len() > 1 || spellings.iter().any(|known| known.contains(':')))
            && let Ok(expanded) = Self::expand(entries.clone())
        {
            *entries = expanded;
        }
        let known = entries.keys().find(|known| known.eq_ignore_ascii_case(key));
        let key = known.map_or(key, String::as_str).to_owned();
        entries.entry(key).or_insert_with(|| Self { origin: origin.clone(), value: Content::Null })
    }

    /// Gathers the entries of a section, in which `"A:B": 1` stands for `"a": {"B": 1}`. This is not
    /// done while parsing, because in a map, such as of models or variables, colons and case count.
    pub fn expand(entries: Entries) -> Result<Entries> {
        let mut gathered = Entries::new();
        let mut spellings = HashMap::new();
        for (key, node) in entries {
            let (key, node) = match key.split_once(':') {
                Some((outer, inner)) => {
                    let origin = node.origin.clone();
                    (outer, Self { origin, value: Content::Section([(inner.into(), node)].into()) })
                }
                None => (key.as_str(), node),
            };
            let key = spellings.entry(key.to_ascii_lowercase()).or_insert_with(|| key.to_owned());
            merge(&mut gathered, key.clone(), node)?;
        }
        Ok(gathered)
    }
}

fn merge(entries: &mut Entries, key: String, node: Node) -> Result<()> {
    let Some(slot) = entries.get_mut(&key).filter(|slot| !matches!(slot.value, Content::Null)) else {
        entries.insert(key, node);
        return Ok(());
    };
    match (&mut slot.value, node.value) {
        (Content::Section(first), Content::Section(second)) if !(is_list(first) && is_list(&second)) => {
            second.into_iter().try_for_each(|(key, node)| merge(first, key, node))
        }
        (Content::Text(first), Content::Text(second)) if *first == second => Ok(()),
        _ => bail!("{}: {} is given twice (see {}); keep one", node.origin, brief(&key, 80), slot.origin),
    }
}
