//! Changes values in a JSON file, and leaves its comments and layout as they were.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::tree::{MAX_FILE_BYTES, read_text, syntax};
use crate::disk;

pub enum Change<'a> {
    Set(Value),
    Remove,
    AddToList(&'a str),
    RemoveFromList(&'a str),
}

pub fn change(file: &Path, path: &[&str], change: Change) -> Result<()> {
    change_all(file, [(path.to_vec(), change)])
}

/// Makes all the changes, or none.
pub fn change_all<'a>(
    file: &Path,
    changes: impl IntoIterator<Item = (Vec<&'a str>, Change<'a>)>,
) -> Result<()> {
    let _lock = disk::lock_folder_of(file)?;
    let root = open(file)?;
    changes.into_iter().for_each(|(path, change)| apply(&root.object_value_or_set(), &path, change));
    let text = root.to_string();
    ensure!(text.len() <= MAX_FILE_BYTES, "{} would grow past {} MiB", file.display(), MAX_FILE_BYTES >> 20);
    disk::replace(file, text.as_bytes(), true)
}

/// Tells whether the file gives a key.
pub fn holds(file: &Path) -> Result<impl Fn(&[&str]) -> bool> {
    let root = open(file)?;
    Ok(move |path: &[&str]| !places(&root.object_value_or_set(), path).is_empty())
}

fn open(file: &Path) -> Result<CstRootNode> {
    let text = if file.exists() { read_text(file)? } else { "{}\n".into() };
    CstRootNode::parse(&text, &syntax()).with_context(|| format!("cannot change {}", file.display()))
}

fn places(root: &CstObject, path: &[&str]) -> Vec<CstObjectProp> {
    locate(root, &path.iter().flat_map(|key| parts(key)).collect::<Vec<_>>())
}

fn apply(root: &CstObject, path: &[&str], change: Change) {
    let mut found = places(root, path);
    match change {
        Change::Set(value) => {
            found.pop().unwrap_or_else(|| make(root, path)).set_value(input(value));
            found.into_iter().for_each(CstObjectProp::remove);
        }
        Change::Remove => found.into_iter().for_each(CstObjectProp::remove),
        Change::AddToList(item) => {
            let list = found.pop().unwrap_or_else(|| make(root, path));
            if entries(&list, item).is_empty() {
                append(&list, item);
            }
        }
        Change::RemoveFromList(item) => {
            found.iter().flat_map(|list| entries(list, item)).for_each(CstNode::remove)
        }
    }
}

/// Where a list holds `item`. As in .NET, a list may also be an object whose keys are numbers.
fn entries(list: &CstObjectProp, item: &str) -> Vec<CstNode> {
    let all = match list.object_value() {
        Some(numbered) => numbered.properties().into_iter().map(CstNode::from).collect(),
        None => list.array_value().map(|array| array.elements()).unwrap_or_default(),
    };
    all.into_iter().filter(|entry| entry.to_serde_value().is_some_and(|known| known == item)).collect()
}

fn append(list: &CstObjectProp, item: &str) {
    let Some(numbered) = list.object_value() else {
        return drop(list.array_value_or_set().append(item.into()));
    };
    let number = |entry: &CstObjectProp| entry.name()?.decoded_value().ok()?.parse::<usize>().ok();
    let next = numbered.properties().iter().filter_map(number).max().map_or(0, |last| last + 1);
    numbered.append(&next.to_string(), item.into());
}

fn parts(key: &str) -> Vec<String> {
    key.split([':', '.']).map(str::to_ascii_lowercase).collect()
}

/// Each place that gives a key, whether by nesting, as `A:B` or as `a.b`.
fn locate(section: &CstObject, path: &[String]) -> Vec<CstObjectProp> {
    let below = |property: CstObjectProp| {
        Some(match path.strip_prefix(&parts(&property.name()?.decoded_value().ok()?)[..])? {
            [] => vec![property],
            rest => locate(&property.object_value()?, rest),
        })
    };
    section.properties().into_iter().filter_map(below).flatten().collect()
}

fn make(section: &CstObject, path: &[&str]) -> CstObjectProp {
    let (key, rest) = path.split_first().expect("a path has a key");
    let property =
        locate(section, &parts(key)).pop().unwrap_or_else(|| section.append(key, CstInputValue::Null));
    if rest.is_empty() { property } else { make(&property.object_value_or_set(), rest) }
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

/// Data that people edit by hand. Unlike settings, it keeps its types and its keys.
pub fn read(file: &Path) -> Result<Value> {
    let text = disk::read_text(file)?;
    let parsed: Option<Value> =
        jsonc_parser::parse_to_serde_value(&text, &syntax()).with_context(|| file.display().to_string())?;
    parsed.with_context(|| format!("{} is empty", file.display()))
}
