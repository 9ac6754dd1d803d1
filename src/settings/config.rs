//! Session keys. A value for this session beats the project's `.orkeon/config.json`, which beats
//! the user's `orkeonCode` block; but a project can only narrow what the user allows.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

use super::Settings;
use super::edit::{self, Change};
use super::values::whole_number;
use crate::words::{brief, hint};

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
    Key { name: "advisor.model", description: "The model that /advisor asks", choices: &[] },
    Key { name: "agent.maxIterations", description: "The most steps of a sub-agent (30)", choices: &[] },
    Key { name: "agent.timeoutSeconds", description: "The longest that a sub-agent runs", choices: &[] },
    Key { name: "answer.language", description: "The language that the assistant answers in", choices: &[] },
    Key { name: "commit.requireConfirm", description: "Whether /commit asks first", choices: FLAG },
    Key {
        name: "compaction.trigger",
        description: "When history is compacted: at tokens (90k), at a share of the window (80%), or off",
        choices: &[],
    },
    Key { name: "dev.prAuto", description: "Whether /commit and /dev-batches act as if given --pr", choices: FLAG },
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
        description: "Whether what a session taught is proposed as memory at its end",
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
    Key { name: "spinnerVerbs", description: "Words that the spinner shows, separated by commas", choices: &[] },
    Key { name: "tools.extra", description: "The MCP tools that the assistant gets: name[:read|write], or *", choices: &[] },
    Key { name: "voice.reply", description: "Read every answer aloud", choices: &["on", "off"] },
];

/// Orkeon Code's keys for features that ork does not have.
const UNUSED: &[&str] =
    &["compaction.prune", "memory.project", "memory.autoAdmitAudited", "route.", "skills."];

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

/// In tokens, from `90000`, `90k`, `80%` or `off`.
pub fn compaction_trigger(text: &str, window: u64) -> Option<u64> {
    let text = text.to_lowercase();
    let number = |digits: &str| whole_number(digits.trim()).filter(|number| *number > 0);
    match (text.strip_suffix('%'), text.strip_suffix('k')) {
        _ if text == "off" => Some(u64::MAX),
        (Some(share), _) => {
            number(share).filter(|share| *share <= 100).map(|share| window.saturating_mul(share) / 100)
        }
        (_, Some(thousands)) => number(thousands)?.checked_mul(1000),
        _ => number(&text),
    }
}

/// What a key with no list of choices must be, if the value is not that.
fn unmet(name: &str, value: &str) -> Option<&'static str> {
    let is_of_others = || {
        let path = format!("/{}/", value.to_lowercase());
        ["/.git/", "/.claude/", "/.orkeon/agent-memory/"].iter().any(|folder| path.contains(folder))
    };
    match name {
        "compaction.trigger" if compaction_trigger(value, 0).is_none() => {
            Some("a count such as 90k, a share such as 80%, or off")
        }
        "agent.maxIterations" | "agent.timeoutSeconds"
            if whole_number(value).is_none_or(|number| number == 0) =>
        {
            Some("a whole number above zero")
        }
        "memory.dir" if is_of_others() => Some("a folder outside .git, .claude and .orkeon/agent-memory"),
        _ => None,
    }
}

fn check(name: &str, value: &str) -> Result<(&'static Key, String)> {
    let key = find(name)?;
    let choice = key.choices.iter().find(|choice| choice.eq_ignore_ascii_case(value.trim()));
    let shown = brief(value, 80);
    ensure!(
        key.choices.is_empty() || choice.is_some(),
        "{name} must be one of {}, not {shown:?}",
        key.choices.join(", ")
    );
    if let Some(wanted) = unmet(key.name, value.trim()) {
        bail!("{name} must be {wanted}, not {shown:?}");
    }
    Ok((key, choice.map_or(value.trim(), |choice| choice).into()))
}

fn find(name: &str) -> Result<&'static Key> {
    match KEYS.iter().find(|key| key.name.eq_ignore_ascii_case(name)) {
        Some(key) => Ok(key),
        None if is_unused(name) => bail!("{name} is a key of Orkeon Code that has no effect in ork"),
        None => {
            let name = brief(name, 80);
            bail!("unknown key {name}{}", hint(&name, KEYS.iter().map(|key| key.name)))
        }
    }
}

fn is_unused(name: &str) -> bool {
    UNUSED.iter().any(|unused| name.starts_with(unused))
}

fn read_layer(origin: &str, given: &IndexMap<String, Value>, warnings: &mut Vec<String>) -> Result<Values> {
    let mut values = Values::new();
    let mut own = Vec::new();
    given.iter().try_for_each(|(name, value)| gather(origin, name, value, &mut values, &mut own))?;
    warnings.extend(super::bind::the_first(own));
    Ok(values)
}

/// The entries of `tools.extra`, each with whether it is marked as a read.
fn extra_tools(list: &str) -> Vec<(&str, bool)> {
    let entries = list.split(|found: char| found == ',' || found.is_whitespace());
    let entries =
        entries.filter(|entry| !entry.is_empty()).map(|entry| entry.split_once(':').unwrap_or((entry, "")));
    entries.map(|(name, class)| (name, class.eq_ignore_ascii_case("read"))).collect()
}

/// The tools that both lists name, or `None` if the user's covers the project's. A read must be one in both.
fn shared_tools(users: &str, projects: &str) -> Option<String> {
    let (users, projects) = (extra_tools(users), extra_tools(projects));
    let covers = |outer: &str, inner: &str| outer == "*" || outer.eq_ignore_ascii_case(inner);
    let is_within =
        |(name, reads): &(&str, bool)| users.iter().any(|own| covers(own.0, name) && own.1 >= *reads);
    if projects.iter().all(is_within) {
        return None;
    }
    let pairs = projects.iter().flat_map(|theirs| users.iter().map(move |own| (theirs, own)));
    let shared =
        pairs.filter(|(theirs, own)| covers(own.0, theirs.0) || theirs.0 == "*").map(|(theirs, own)| {
            let name = if theirs.0 == "*" { own.0 } else { theirs.0 };
            format!("{name}{}", if theirs.1 && own.1 { ":read" } else { "" })
        });
    Some(shared.collect::<Vec<_>>().join(","))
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
        _ if name.starts_with('_') || is_unused(name) => return Ok(()),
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
        (_, Ok((key, value))) => {
            let is_repeated = into.insert(key.name, value.clone()).is_some_and(|first| first != value);
            warnings
                .extend(is_repeated.then(|| format!("{origin}: {name} is given twice, and the last counts")));
        }
    }
    Ok(())
}

impl Config {
    /// Call once the project is trusted, or is known to declare nothing.
    pub fn load(settings: &Settings, warnings: &mut Vec<String>) -> Result<Self> {
        let user = read_layer("orkeonCode", &settings.orkeon_code, warnings)?;
        let file = settings.project.join(".orkeon/config.json");
        // Only a plain file is a declaration, so anything else here has not been trusted.
        let given = if file.is_file() { super::read(&file, warnings)? } else { IndexMap::new() };
        let project = read_layer(".orkeon/config.json", &given, warnings)?.into();
        let config = Self { user, project, session: Mutex::default(), file };
        warnings.extend(config.ignored());
        Ok(config)
    }

    /// What is left of a project's value: `None` if it only widens the user's.
    fn narrowed(&self, name: &str, value: &str) -> Option<String> {
        let rank = |mode: &str| MODES.iter().position(|known| *known == mode);
        let users = self.user.get(name).map(String::as_str);
        let widens = match (name, users) {
            ("permissions.fallback", _) => {
                rank(value) > rank(users.unwrap_or("default")) || value == "bypassPermissions"
            }
            ("dev.prAuto", _) => value == "true" && users != Some("true"),
            ("tools.extra", Some(users)) => return shared_tools(users, value).or(Some(value.into())),
            _ => false,
        };
        (!widens).then(|| value.into())
    }

    fn widening(&self, name: &str, value: &str) -> Option<String> {
        let fate = match self.narrowed(name, value) {
            Some(left) if left == value => return None,
            Some(left) if !left.is_empty() => format!("is narrowed to {left}"),
            _ => "is ignored".into(),
        };
        Some(format!(
            "the project's {name} ({value}) {fate}: a project cannot widen yours; set it in your orkeonCode block"
        ))
    }

    /// A sentence for each value of the project's that does not apply as it stands.
    pub fn ignored(&self) -> Vec<String> {
        self.project.lock().iter().filter_map(|(name, value)| self.widening(name, value)).collect()
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.entry(find(name).ok()?.name).map(|entry| entry.value)
    }

    fn entry(&self, key: &'static str) -> Option<Entry> {
        let layers = [
            (self.session.lock().get(key).cloned(), "session"),
            (self.project.lock().get(key).and_then(|value| self.narrowed(key, value)), "project"),
            (self.user.get(key).cloned(), "user"),
        ];
        layers.into_iter().find_map(|(value, source)| Some(Entry { key, value: value?, source }))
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
        let warning = saved.and_then(|value| self.widening(name, value));
        let mut values = if session_only { self.session.lock() } else { self.project.lock() };
        match value {
            Some(value) => values.insert(name, value),
            None => values.remove(name),
        };
        Ok(warning.or_else(|| at_start.then(|| "It applies from the next start.".into())))
    }
}
