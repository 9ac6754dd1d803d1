//! Settings before they have types: one tree, in which every value remembers where it was given.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use jsonc_parser::ast::Value as Ast;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};

#[derive(Clone, Debug)]
pub struct Node {
    /// `file:line`, or a variable's name.
    pub origin: Arc<str>,
    pub value: Content,
}

/// As in .NET's configuration, every leaf is text, and a list is a section with numbers for keys.
#[derive(Clone, Debug)]
pub enum Content {
    Null,
    Text(String),
    Section(Vec<(String, Node)>),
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

impl Node {
    pub fn empty() -> Self {
        Self { origin: "".into(), value: Content::Section(Vec::new()) }
    }

    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &syntax())
            .map_err(|error| anyhow!("{name}:{}: {}", error.line_display(), error.kind()))?;
        let line_ends: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        let origin = |offset| format!("{name}:{}", line_ends.partition_point(|end| *end < offset) + 1).into();
        match parsed.value {
            None => Ok(Self::empty()),
            Some(object @ Ast::Object(_)) => Self::convert(object, &origin),
            Some(other) => bail!("{}: expected an object", origin(other.start())),
        }
    }

    fn convert(ast: Ast, origin_at: &dyn Fn(usize) -> Arc<str>) -> Result<Self> {
        let origin = origin_at(ast.start());
        let value = match ast {
            Ast::NullKeyword(_) => Content::Null,
            Ast::StringLit(text) => Content::Text(text.value.into()),
            Ast::NumberLit(number) => Content::Text(number.value.into()),
            Ast::BooleanLit(flag) => Content::Text(flag.value.to_string()),
            Ast::Array(list) => {
                let items = list.elements.into_iter().enumerate();
                let items =
                    items.map(|(index, item)| Ok((index.to_string(), Self::convert(item, origin_at)?)));
                Content::Section(items.collect::<Result<_>>()?)
            }
            Ast::Object(object) => {
                let mut section = Self::empty();
                for property in object.properties {
                    let key = property.name.into_string();
                    let node = Self::convert(property.value, origin_at)?;
                    if !key.starts_with(['_', '$']) && !key.starts_with("//") {
                        section.merge(&key, node)?;
                    }
                }
                section.value
            }
        };
        Ok(Self { origin, value })
    }

    fn merge(&mut self, key: &str, node: Self) -> Result<()> {
        let slot = self.slot(key, &node.origin);
        match (&slot.value, node.value) {
            (Content::Null, value) => *slot = Self { origin: node.origin, value },
            (Content::Section(_), Content::Section(entries)) => {
                entries.into_iter().try_for_each(|(key, node)| slot.merge(&key, node))?
            }
            (Content::Text(first), Content::Text(second)) if *first == second => {}
            _ => bail!("{}: {key} is given twice (see {}); keep one", node.origin, slot.origin),
        }
        Ok(())
    }

    /// As `slot`, for a variable, which must also override a key written with colons.
    pub fn descend(&mut self, key: &str, origin: &Arc<str>) -> &mut Self {
        if let Content::Section(entries) = &mut self.value {
            let leads_here =
                |known: &str| known.split_once(':').is_some_and(|(outer, _)| outer.eq_ignore_ascii_case(key));
            if entries.iter().any(|(known, _)| leads_here(known))
                && let Ok(expanded) = Self::expand(entries.clone())
            {
                *entries = expanded;
            }
        }
        self.slot(key, origin)
    }

    /// The place of a key, made if need be. Letter case is ignored.
    fn slot(&mut self, key: &str, origin: &Arc<str>) -> &mut Self {
        if !matches!(self.value, Content::Section(_)) {
            *self = Self { origin: origin.clone(), ..Self::empty() };
        }
        let Content::Section(entries) = &mut self.value else { unreachable!("it was just made a section") };
        let index =
            entries.iter().position(|(known, _)| known.eq_ignore_ascii_case(key)).unwrap_or_else(|| {
                entries.push((key.into(), Self { origin: origin.clone(), value: Content::Null }));
                entries.len() - 1
            });
        &mut entries[index].1
    }

    /// Gathers the entries of a section, in which `"A:B": 1` stands for `"A": {"B": 1}`. This is not
    /// done while parsing, because the keys of a map, such as a model's name, may hold a colon.
    pub fn expand(entries: Vec<(String, Self)>) -> Result<Vec<(String, Self)>> {
        let mut section = Self::empty();
        for (key, node) in entries {
            match key.split_once(':') {
                Some((outer, inner)) => {
                    let origin = node.origin.clone();
                    section
                        .merge(outer, Self { origin, value: Content::Section(vec![(inner.into(), node)]) })?
                }
                None => section.merge(&key, node)?,
            }
        }
        let Content::Section(entries) = section.value else { unreachable!("it was made a section") };
        Ok(entries)
    }
}
