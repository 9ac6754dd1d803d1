//! Where models are kept: a pulled one is the folder `models/OWNER/NAME` in ork's own.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use walkdir::WalkDir;

use crate::settings::Settings;
use crate::words;

pub struct Pulled {
    pub name: String,
    pub bytes: u64,
    pub folder: PathBuf,
}

fn root(settings: &Settings) -> PathBuf {
    settings.home.join("models")
}

fn is_hub_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|first| first != '.')
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    name.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model))
}

/// Where the model of this hub name is, or would be.
pub fn place(settings: &Settings, name: &str) -> Result<PathBuf> {
    ensure!(
        is_hub_name(name),
        "{name:?} is not a name on the hub; write OWNER/NAME, as in sentence-transformers/all-MiniLM-L6-v2"
    );
    Ok(root(settings).join(name))
}

/// The folder of a pulled model, or else the folder that `model` is the path of.
pub fn find(settings: &Settings, model: &str) -> Result<PathBuf> {
    let given = settings.path(model);
    let candidates = place(settings, model).into_iter().chain([given.clone()]);
    if let Some(folder) = candidates.into_iter().find(|folder| folder.join("config.json").is_file()) {
        return Ok(folder);
    }
    ensure!(
        is_hub_name(model),
        "{} has no config.json; name a model's folder, or OWNER/NAME from `ork models list`",
        given.display()
    );
    let pulled = list(settings);
    let hint = words::hint(model, pulled.iter().map(|pulled| pulled.name.as_str()));
    bail!("the local model {model} is not on this machine; run `ork models pull {model}`{hint}")
}

pub fn list(settings: &Settings) -> Vec<Pulled> {
    let root = root(settings);
    let describe = |folder: PathBuf| {
        let name = folder.strip_prefix(&root).ok()?.to_str().filter(|name| is_hub_name(name))?.to_owned();
        let entries = WalkDir::new(&folder).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
        let bytes = entries.filter(|entry| entry.is_file()).map(|file| file.len()).sum();
        folder.join("config.json").is_file().then_some(Pulled { name, bytes, folder })
    };
    let folders = WalkDir::new(&root).min_depth(2).max_depth(2).sort_by_file_name();
    folders.into_iter().filter_map(|entry| describe(entry.ok()?.into_path())).collect()
}
