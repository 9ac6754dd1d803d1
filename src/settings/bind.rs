//! Gives the tree its types. Keys match in any letter case; a wrong value names its place, and an
//! unknown key is a warning.

use std::cell::RefCell;
use std::fmt::Display;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, IntoDeserializer, Visitor};

use super::tree::{Content, Entries, Node, is_list};
use super::values::whole_number;
use crate::words::{brief, hint};

const MAX_WARNINGS: usize = 20;

pub fn bind<T: DeserializeOwned>(root: Node, warnings: &mut Vec<String>) -> anyhow::Result<T> {
    let collected = RefCell::default();
    let bound = T::deserialize(Binder { node: root, path: String::new(), warnings: &collected })?;
    warnings.extend(the_first(collected.into_inner()));
    Ok(bound)
}

/// The wrong file altogether must not flood the screen.
pub fn the_first(mut warnings: Vec<String>) -> Vec<String> {
    let hidden = warnings.split_off(warnings.len().min(MAX_WARNINGS)).len();
    warnings.extend((hidden > 0).then(|| format!("and {hidden} more like these")));
    warnings
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Error {
    message: String,
    placed: bool,
}

impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self { message: message.to_string(), placed: false }
    }
}

struct Binder<'w> {
    node: Node,
    path: String,
    warnings: &'w RefCell<Vec<String>>,
}

impl<'w> Binder<'w> {
    fn child(&self, key: &str, node: Node) -> Self {
        let key = brief(key, 80);
        let path = if self.path.is_empty() { key } else { format!("{}:{key}", self.path) };
        Self { node, path, warnings: self.warnings }
    }

    /// Gives an error this value's place, unless it has a more exact one.
    fn placed<T>(&self, outcome: Result<T, Error>) -> Result<T, Error> {
        outcome.map_err(|error| match error.placed {
            true => error,
            false => Error { message: format!("{}: {}: {error}", self.node.origin, self.path), placed: true },
        })
    }

    fn expected<T>(&self, what: &str) -> Result<T, Error> {
        let found = match &self.node.value {
            Content::Text(text) => format!("{:?}", brief(text, 80)),
            Content::Null => "null".into(),
            Content::Section(_) => "an object or a list".into(),
        };
        self.placed(Err(de::Error::custom(format!("expected {what}, found {found}"))))
    }

    fn parse<T>(&self, what: &str, read: impl Fn(&str) -> Option<T>) -> Result<T, Error> {
        match &self.node.value {
            Content::Text(text) => read(&text.trim().to_lowercase()).map_or_else(|| self.expected(what), Ok),
            _ => self.expected(what),
        }
    }

    /// Null stands for a key that is not there.
    fn entries(&mut self, what: &str) -> Result<Entries, Error> {
        match &mut self.node.value {
            Content::Section(entries) => {
                Ok(entries.drain(..).filter(|(_, node)| !matches!(node.value, Content::Null)).collect())
            }
            _ => self.expected(what),
        }
    }
}

impl<'de> IntoDeserializer<'de, Error> for Binder<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! leaves {
    ($($method:ident $visit:ident $what:literal $read:expr;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.placed(visitor.$visit(self.parse($what, $read)?))
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Binder<'_> {
    type Error = Error;

    leaves! {
        deserialize_bool visit_bool "true or false" |text| text.parse().ok();
        deserialize_u32 visit_u64 "a whole number" whole_number;
        deserialize_u64 visit_u64 "a whole number" whole_number;
        deserialize_f64 visit_f64 "a number" |text| text.parse().ok().filter(|number: &f64| number.is_finite());
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.node.value {
            Content::Null => visitor.visit_unit(),
            Content::Text(text) => self.placed(visitor.visit_str(text)),
            Content::Section(entries) if is_list(entries) => self.deserialize_seq(visitor),
            Content::Section(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.node.value {
            Content::Text(text) => self.placed(visitor.visit_str(text)),
            _ => self.expected("text"),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_string(visitor)
    }

    /// An empty variable unsets a key.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.node.value {
            Content::Text(text) if text.trim().is_empty() => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        let mut entries: Vec<_> = self.entries("a list")?.into_iter().collect();
        if entries.iter().any(|(key, _)| key.parse::<usize>().is_err()) {
            return self.expected("a list");
        }
        entries.sort_by_key(|(key, _)| key.parse::<usize>().ok());
        let items = entries.into_iter().map(|(key, node)| self.child(&key, node));
        self.placed(visitor.visit_seq(SeqDeserializer::new(items)))
    }

    fn deserialize_map<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        let entries =
            self.entries("an object")?.into_iter().map(|(key, node)| (key.clone(), self.child(&key, node)));
        self.placed(visitor.visit_map(MapDeserializer::new(entries)))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        mut self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let entries = Node::expand(self.entries("an object")?)
            .map_err(|error| Error { message: error.to_string(), placed: true })?;
        let known = entries.into_iter().filter_map(|(key, node)| {
            let field = fields.iter().find(|field| field.eq_ignore_ascii_case(&key));
            let child = self.child(field.map_or(&key, |field| field), node);
            if field.is_none() && !key.starts_with('_') {
                let hint = hint(&key, fields.iter().copied());
                self.warnings
                    .borrow_mut()
                    .push(format!("{}: unknown key {}{hint}", child.node.origin, child.path));
            }
            Some((*field?, child))
        });
        self.placed(visitor.visit_map(MapDeserializer::new(known)))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let what = format!("one of {}", variants.join(", "));
        let text = self.parse(&what, |text| Some(text.to_owned()))?;
        match variants.iter().find(|variant| variant.eq_ignore_ascii_case(&text)) {
            Some(variant) => visitor.visit_enum(variant.into_deserializer()),
            None => self.expected(&what),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 f32 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}
