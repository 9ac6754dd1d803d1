//! Session keys. A value for this session beats the project's `.orkeon/config.json`, which beats
//! the user's `orkeonCode` block; but a project can only narrow what the user allows.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Map, Value};

use super::Settings;
use super::edit::{self, Change};
use crate::words::hint;

#[derive(Serialize)]
pub struct Key {
    pub name: &'static str,
    pub description: &'static str,
    /// Empty when any text will do.
    pub choices: &'static [&'static str],
}

const FLAG: &[&str] = &["true", "false"];
const MODES: &[&str] = &["plan", "dontAsk", "default", "acceptEdits", "bypassPermissions"];

#[rustfmt::skip]
pub const KEYS: &[Key] = &[
    Key { name: "answer.language", description: "The language that the assistant answers in", choices: &[] },
    Key { name: "commit.requireConfirm", description: "Whether /commit asks first", choices: FLAG },
    Key {
        name: "compaction.trigger",
        description: "The token count at which history is compacted, such as 90k",
        choices: &[],
    },
    Key { name: "dev.prAuto", description: "Whether /dev-batches closes as if given --pr", choices: FLAG },
    Key { name: "dev.workDir", description: "The folder of the dev workflow's specs and plans", choices: &[] },
    Key {
        name: "effort",
        description: "How hard the model thinks",
        choices: &["low", "medium", "high", "xhigh", "max"],
    },
    Key { name: "llm.profile", description: "The profile that agents run on unless they name one", choices: &[] },
    Key { name: "memory.dir", description: "The folder of the shared memory", choices: &[] },
    Key {
        name: "memory.learn",
        description: "Whether /exit and /clear propose what the session taught as memory",
        choices: FLAG,
    },
    Key {
        name: "paths.allow",
        description: "The only paths that file tools may touch, separated by commas",
        choices: &[],
    },
    Key { name: "paths.deny", description: "Paths that no file tool may touch, separated by commas", choices: &[] },
    Key { name: "permissions.fallback", description: "The mode that a session starts in", choices: MODES },
    Key { name: "review.lenses", description: "What /review looks for: correctness, security, style", choices: &[] },
    Key { name: "tools.extra", description: "The MCP tools that the assistant gets: name[:read|write], or *", choices: &[] },
    Key { name: "voice.reply", description: "Read every answer aloud", choices: &["on", "off"] },
];

/// Orkeon Code's keys for features that ork does not have.
const UNUSED: &[&str] = &["advisor.", "compaction.prune", "memory.", "route.", "skills.", "spinnerVerbs"];

type Values = BTreeMap<&'static str, String>;

pub struct Config {
    user: Values,
    project: Mutex<Values>,
    session: Mutex<Values>,
    file: PathBuf,
}

#[derive(Serialize)]
pub struct Entry {
    pub key: &'static str,
    pub value: String,
    pub source: &'static str,
}

/// `90000` or `90k`.
pub fn token_count(text: &str) -> Option<u64> {
    let (digits, unit) = text.strip_suffix(['k', 'K']).map_or((text, 1), |digits| (digits, 1000));
    digits.parse::<u64>().ok()?.checked_mul(unit).filter(|count| *count > 0)
}

fn check(name: &str, value: &str) -> Result<(&'static Key, String)> {
    let key = find(name)?;
    let choice = key.choices.iter().find(|choice| choice.eq_ignore_ascii_case(value.trim()));
    ensure!(
        key.choices.is_empty() || choice.is_some(),
        "{name} must be one of {}, not {value:?}",
        key.choices.join(", ")
    );
    ensure!(
        key.name != "compaction.trigger" || token_count(value.trim()).is_some(),
        "{name} must be a count such as 90k, not {value:?}"
    );
    Ok((key, choice.map_or(value.trim(), |choice| choice).into()))
}

fn find(name: &str) -> Result<&'static Key> {
    match KEYS.iter().find(|key| key.name.eq_ignore_ascii_case(name)) {
        Some(key) => Ok(key),
        None => bail!("unknown key {name}{}", hint(name, KEYS.iter().map(|key| key.name))),
    }
}

/// Takes `{"paths": {"deny": ["a", "b"]}}` as well as `{"paths.deny": "a,b"}`.
fn gather(
    origin: &str,
    name: &str,
    value: &Value,
    into: &mut Values,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let text = match value {
        _ if name.starts_with(['_', '$'])
            || (find(name).is_err() && UNUSED.iter().any(|unused| name.starts_with(unused))) =>
        {
            return Ok(());
        }
        Value::Null => return Ok(()),
        Value::Object(fields) => {
            return fields.iter().try_for_each(|(key, value)| {
                gather(origin, &format!("{name}.{key}"), value, into, warnings)
            });
        }
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(","),
        other => text(other),
    };
    match (find(name), check(name, &text)) {
        (Err(unknown), _) => warnings.push(format!("{origin}: {unknown}")),
        (_, Err(wrong)) => bail!("{origin}: {wrong}"),
        (_, Ok((key, value))) => drop(into.insert(key.name, value)),
    }
    Ok(())
}

impl Config {
    /// Call once the project is trusted, or is known to declare nothing.
    pub fn load(settings: &Settings, warnings: &mut Vec<String>) -> Result<Self> {
        let mut user = Values::new();
        let mut project = Values::new();
        for (name, value) in &settings.orkeon_code {
            gather("orkeonCode", name, value, &mut user, warnings)?;
        }
        let file = settings.project.join(".orkeon/config.json");
        if file.exists() {
            for (name, value) in edit::read::<Map<String, Value>>(&file)? {
                gather(".orkeon/config.json", &name, &value, &mut project, warnings)?;
            }
        }
        let mut config = Self { user, project: Mutex::default(), session: Mutex::default(), file };
        project.retain(|name, value| {
            config.widening(name, value).map(|warning| warnings.push(warning)).is_none()
        });
        *config.project.get_mut() = project;
        Ok(config)
    }

    fn widening(&self, name: &str, value: &str) -> Option<String> {
        let rank = |mode: &str| MODES.iter().position(|known| *known == mode);
        let users = self.user.get(name).map_or("default", String::as_str);
        let widens = match name {
            "permissions.fallback" => rank(value) > rank(users) || value == "bypassPermissions",
            "dev.prAuto" => value == "true" && users != "true",
            _ => false,
        };
        widens.then(|| {
            format!(
                "the project's {name} ({value}) is ignored: a project cannot \
                 widen yours; set it in your orkeonCode block"
            )
        })
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.entry(find(name).ok()?.name).map(|entry| entry.value)
    }

    fn entry(&self, key: &'static str) -> Option<Entry> {
        let session = self.session.lock();
        let project = self.project.lock();
        let layers = [(&*session, "session"), (&*project, "project"), (&self.user, "user")];
        layers
            .into_iter()
            .find_map(|(values, source)| Some(Entry { key, value: values.get(key)?.clone(), source }))
    }

    pub fn entries(&self) -> Vec<Entry> {
        KEYS.iter().filter_map(|key| self.entry(key.name)).collect()
    }

    /// The user's list and the project's. Both bind.
    pub fn path_lists(&self, name: &str) -> Vec<Vec<String>> {
        let list = |text: &String| {
            // The comma of `*.{a,b}` is part of its pattern.
            let mut open = 0;
            let parts = move |next| {
                open += i32::from(next == '{' && text.contains('}')) - i32::from(next == '}' && open > 0);
                next == '\n' || (next == ',' && open == 0)
            };
            text.split(parts).map(str::trim).filter(|path| !path.is_empty()).map(String::from).collect()
        };
        self.user.get(name).into_iter().chain(self.project.lock().get(name)).map(list).collect()
    }

    /// `None` unsets. Returns a note for the user when the value does not take effect now.
    pub fn set(&self, name: &str, value: Option<&str>, session_only: bool) -> Result<Option<String>> {
        let name = find(name)?.name;
        let value = value.map(|value| check(name, value)).transpose()?.map(|(_, value)| value);
        let at_start = name.starts_with("paths.") || name == "permissions.fallback";
        ensure!(
            !(at_start && session_only),
            "{name} is read when ork starts, so it cannot be set for one session"
        );
        if !session_only {
            edit::change(
                &self.file,
                &[name],
                value.clone().map_or(Change::Remove, |value| Change::Set(value.into())),
            )?;
            self.session.lock().remove(name);
        }
        let saved = value.as_ref().filter(|_| !session_only);
        if let Some(warning) = saved.and_then(|value| self.widening(name, value)) {
            return Ok(Some(warning));
        }
        let mut values = if session_only { self.session.lock() } else { self.project.lock() };
        match value {
            Some(value) => values.insert(name, value),
            None => values.remove(name),
        };
        Ok(at_start.then(|| "It applies from the next start.".into()))
    }
}
