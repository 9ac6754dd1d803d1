//! The user's key: in a variable, or in the system's keyring.

#![expect(clippy::disallowed_methods, reason = "it asks the system's own keyring program")]

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::settings::{self, Settings};
use crate::store::Key;
use crate::{disk, words};

#[derive(Clone)]
pub struct Master {
    /// The start of its hash.
    pub id: String,
    pub(super) key: Key,
}

impl Master {
    fn new(key: Key) -> Self {
        Self { id: words::digest(&key.0)[..12].into(), key }
    }

    pub fn generate() -> Result<Self> {
        Key::random().map(Self::new)
    }

    pub fn text(&self) -> String {
        BASE64_STANDARD.encode(self.key.0)
    }

    /// In base64 or in hexadecimal.
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let from_hex =
            || (0..32).map(|at| u8::from_str_radix(text.get(at * 2..at * 2 + 2)?, 16).ok()).collect();
        let bytes: Option<Vec<u8>> =
            if text.len() == 64 { from_hex() } else { BASE64_STANDARD.decode(text).ok() };
        Some(Self::new(Key(bytes?.try_into().ok()?)))
    }

    pub fn from_variable(name: &str) -> Result<Self> {
        let text = settings::variable(name).with_context(|| {
            format!("the variable {name} holds no encryption key; `ork keys generate` makes one")
        })?;
        Self::parse(&text).with_context(|| {
            format!("the variable {name} must hold 32 bytes in base64 or hexadecimal; `ork keys generate` makes a key")
        })
    }
}

pub enum Source {
    Variable(String),
    /// Each key is filed under its id and never replaced. This file lists the one in use, and
    /// during a rotation the next.
    Keyring(PathBuf),
}

impl std::fmt::Display for Source {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Variable(name) => write!(out, "the variable {name}"),
            Self::Keyring(_) => write!(out, "the system's keyring"),
        }
    }
}

impl Source {
    pub fn of(settings: &Settings) -> Option<Self> {
        let section = &settings.orkeon.encryption;
        match section.variable() {
            Some(name) => Some(Self::Variable(name.into())),
            None => section.keyring.then(|| Self::Keyring(settings.home.join("keyring-ids"))),
        }
    }

    pub fn check(&self) -> Result<()> {
        if let Self::Variable(name) = self {
            Master::from_variable(name)?;
        }
        Ok(())
    }

    /// At least one key. `known` has the ids of those that a database is encrypted with.
    pub fn masters(&self, known: &[String]) -> Result<Vec<Master>> {
        let list = match self {
            Self::Variable(name) => return Ok(vec![Master::from_variable(name)?]),
            Self::Keyring(list) => list,
        };
        let _lock = disk::lock_folder_of(list)?;
        let ids = if known.is_empty() { listed(list) } else { known.to_vec() };
        if ids.is_empty() {
            return Ok(vec![file_new_key(list)?]);
        }
        let found: Vec<_> = ids.iter().filter_map(|id| look_up(id).transpose()).collect::<Result<_>>()?;
        ensure!(
            !found.is_empty(),
            "the system's keyring is locked, or lacks ork's key {}; nothing was changed",
            ids.join(" or ")
        );
        Ok(found)
    }

    /// The keyring's key to rotate to: a new one, unless a rotation was cut short.
    pub fn next(list: &std::path::Path) -> Result<Master> {
        let _lock = disk::lock_folder_of(list)?;
        match listed(list).get(1) {
            Some(id) => look_up(id)?.with_context(|| format!("the system's keyring lacks ork's key {id}")),
            None => file_new_key(list),
        }
    }

    /// Call once a rotation is whole.
    pub fn settle_on(&self, new: &Master) -> Result<()> {
        match self {
            Self::Keyring(list) => disk::replace(list, new.id.as_bytes(), true),
            Self::Variable(_) => Ok(()),
        }
    }
}

fn listed(list: &std::path::Path) -> Vec<String> {
    disk::read_text(list).unwrap_or_default().split_whitespace().map(String::from).collect()
}

fn file_new_key(list: &std::path::Path) -> Result<Master> {
    let master = Master::generate()?;
    let id = &master.id;
    let text = master.text();
    // The key goes through stdin, where other users cannot see it.
    if cfg!(target_os = "macos") {
        ask_keyring(&["-i"], &format!("add-generic-password -s ork -a {id} -w {text}\n"))?;
    } else {
        ask_keyring(
            &["store", "--label", &format!("ork's encryption key {id}"), "service", "ork", "key", id],
            &text,
        )?;
    }
    ensure!(look_up(id)?.is_some(), "the system's keyring did not keep the new key");
    disk::replace(list, [listed(list), vec![id.clone()]].concat().join("\n").as_bytes(), true)?;
    Ok(master)
}

fn look_up(id: &str) -> Result<Option<Master>> {
    let text = if cfg!(target_os = "macos") {
        ask_keyring(&["find-generic-password", "-s", "ork", "-a", id, "-w"], "")?
    } else {
        ask_keyring(&["lookup", "service", "ork", "key", id], "")?
    };
    Ok(Master::parse(&text))
}

fn ask_keyring(args: &[&str], input: &str) -> Result<String> {
    let program = if cfg!(target_os = "macos") { "security" } else { "secret-tool" };
    let child = Command::new(program)
        .args(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child =
        child.with_context(|| format!("Orkeon:Encryption:Keyring needs the program {program}"))?;
    drop(child.stdin.take().map(|mut pipe| pipe.write_all(input.as_bytes())));
    let output = child.wait_with_output()?;
    // For a key that it lacks, secret-tool fails without a word, and security exits with 44.
    if !output.status.success() && !output.stderr.is_empty() && output.status.code() != Some(44) {
        bail!("cannot use the system's keyring: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
