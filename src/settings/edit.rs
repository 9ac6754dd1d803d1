//! Changes one value in a JSON file, and leaves its comments and layout as they were.

use std::path::Path;

use anyhow::{Context, Result};
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::tree::syntax;
use crate::disk;

pub enum Change<'a> {
    Set(Value),
    Remove,
    AddToList(&'a str),
    RemoveFromList(&'a str),
}

pub fn change(file: &Path, path: &[&str], change: Change) -> Result<()> {
    let _lock = disk::lock_folder_of(file)?;
    let text = if file.exists() { disk::read_text(file)? } else { "{}\n".into() };
    let root =
        CstRootNode::parse(&text, &syntax()).with_context(|| format!("cannot change {}", file.display()))?;
    let (key, sections) = path.split_last().context("no key")?;
    let mut section = root.object_value_or_set();
    for name in sections {
        section = find(&section, name)
            .unwrap_or_else(|| section.append(name, CstInputValue::Null))
            .object_value_or_set();
    }
    let property = find(&section, key).unwrap_or_else(|| section.append(key, CstInputValue::Null));
    match change {
        Change::Set(value) => property.set_value(input(value)),
        Change::Remove => property.remove(),
        Change::AddToList(item) | Change::RemoveFromList(item) => {
            let list = property.array_value_or_set();
            let found = list
                .elements()
                .into_iter()
                .find(|known| known.to_serde_value().is_some_and(|known| known == item));
            match (change, found) {
                (Change::AddToList(_), None) => drop(list.append(item.into())),
                (Change::RemoveFromList(_), Some(found)) => found.remove(),
                _ => {}
            }
        }
    }
    disk::replace(file, root.to_string().as_bytes(), true)
}

fn find(section: &CstObject, key: &str) -> Option<CstObjectProp> {
    let name = |property: &CstObjectProp| property.name()?.decoded_value().ok();
    section
        .properties()
        .into_iter()
        .find(|property| name(property).is_some_and(|name| name.eq_ignore_ascii_case(key)))
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.into_iter().map(|(key, value)| (key, input(value))).collect())
        }
    }
}

/// A JSON file that people edit by hand.
pub fn read<T: serde::de::DeserializeOwned + Default>(file: &Path) -> Result<T> {
    let text = disk::read_text(file)?;
    let parsed: Option<T> =
        jsonc_parser::parse_to_serde_value(&text, &syntax()).with_context(|| file.display().to_string())?;
    Ok(parsed.unwrap_or_default())
}
