//! The permission gate. Every tool call passes it, whoever makes it; what it cannot understand
//! goes to the user.

mod ask;
mod judge;
mod mode;
pub mod paths;
pub mod pattern;
pub mod rule;
pub mod rules;
mod secret_files;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::audit::Trail;
use crate::bash::ShellEffect;
use crate::caller::{Caller, Kind};
use crate::mounts::{Located, Mounts};
use crate::settings::Settings;
use crate::settings::edit::{self, Change};
pub use ask::{DENIED, Waiting};
pub use judge::Decision;
pub use mode::Mode;
use paths::Paths;
use rule::Rule;
use rules::Rules;
pub use secret_files::{has_secret_name, is_secret};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Edit,
    #[default]
    Execute,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Model(Mode),
    Script,
}

/// What a call would do. A call with no effects only computes, or talks to the user.
#[derive(Clone, Debug)]
pub enum Effect {
    Read(Located),
    Write(Located),
    Delete(Located),
    Shell(Arc<ShellEffect>),
    Net {
        url: url::Url,
        changes: bool,
        private: bool,
    },
    /// A script's tool. Its own calls are judged when it makes them.
    Own(Access),
    /// A tool of an MCP server. What it does there cannot be seen.
    Remote(Access),
    /// The conversation or the memory.
    Session,
}

pub struct Request<'a> {
    pub tool: &'a str,
    /// Normalised and validated.
    pub input: &'a Value,
    pub effects: &'a [Effect],
    pub origin: Origin,
}

/// Attached by `permissions: [...]`: only what these rules allow passes.
#[derive(Clone)]
pub struct Narrowed(pub Arc<Rules>);

/// Attached to a script's tool that the model called.
#[derive(Clone, Copy)]
pub struct Held {
    pub access: Access,
    pub mode: Mode,
}

/// Attached to an agent: no model below it runs in a wider mode.
#[derive(Clone, Copy)]
pub struct ModeCap(pub Mode);

/// Attached to an agent: a virtual folder that its file and shell tools stay in.
#[derive(Clone)]
pub struct WorkingRoot(pub String);

/// Attached to a call that its script wants the user to confirm.
#[derive(Clone, Copy)]
pub struct Doubted;

/// Attached to the work of a line that the user typed.
#[derive(Clone)]
pub struct Typed(pub String);

pub struct Gate {
    settings: Arc<Settings>,
    trail: Trail,
    mounts: Arc<Mounts>,
    pub paths: Paths,
    signatures: rule::Signatures,
    rules: RwLock<Rules>,
    /// The rules of the settings and the flags, which `clear` keeps.
    lasting: Mutex<Rules>,
    mode: Mutex<Mode>,
    /// The mode that the user gave with `--mode`, or has chosen since.
    ceiling: Mutex<Option<Mode>>,
    /// One question at a time, so that an answer can settle the calls that wait behind it.
    asking: tokio::sync::Mutex<()>,
    waiting: Mutex<Vec<Arc<Waiting>>>,
}

const SAVED_RULES: [&str; 3] = ["Orkeon", "Security", "PermissionGate"];

impl Gate {
    pub fn new(
        settings: Arc<Settings>,
        trail: Trail,
        mounts: Arc<Mounts>,
        paths: Paths,
        signatures: rule::Signatures,
        mode: Mode,
        ceiling: Option<Mode>,
    ) -> Self {
        let (rules, lasting, asking, waiting) = Default::default();
        Self {
            settings,
            trail,
            mounts,
            paths,
            signatures,
            rules,
            lasting,
            mode: Mutex::new(ceiling.unwrap_or(mode)),
            ceiling: Mutex::new(ceiling),
            asking,
            waiting,
        }
    }

    pub fn parse(&self, text: &str, denies: bool) -> Result<Rule> {
        let rule = Rule::parse(text, denies, self.signatures)?;
        let virtualised = matches!(rule.target, rule::Target::Path(_))
            .then(|| paths::in_virtual_terms(text, &self.mounts))
            .filter(|changed| changed != text);
        virtualised.map_or(Ok(rule), |changed| {
            Ok(Rule { text: text.into(), ..Rule::parse(&changed, denies, self.signatures)? })
        })
    }

    /// Adds the rules of the settings and the flags.
    pub fn start_with(&self, rules: Rules) {
        *self.lasting.lock() = rules.clone();
        *self.rules.write() = rules;
    }

    pub fn rules(&self) -> Rules {
        self.rules.read().clone()
    }

    /// Whether the user's own hand is behind `word`: scripts widen nothing that the user narrowed.
    fn may_widen(&self, caller: &Caller, word: &str) -> Result<()> {
        let is_bound = caller.nearest::<Narrowed>().is_some()
            || caller.nearest::<Held>().is_some()
            || caller.within(Kind::Hook).is_some();
        ensure!(!is_bound, "a narrowed script, a hook or a model's tool cannot widen the permissions");
        match *self.ceiling.lock() {
            Some(mode) if mode < Mode::BypassPermissions && !was_typed(caller, word) => {
                bail!("a script cannot widen --mode {}; type the change yourself", mode.name())
            }
            _ => Ok(()),
        }
    }

    /// A rule replaces its exact opposite, if that was added in this session.
    pub fn add(&self, caller: &Caller, rule: Rule, denies: bool, save: bool) -> Result<()> {
        if !denies {
            self.may_widen(caller, rule.text.split([' ', '(']).next().unwrap_or(""))?;
        }
        ensure!(!save || was_typed(caller, "--save"), "a rule is saved only when the user types --save");
        self.insert(rule, denies, save)
    }

    fn insert(&self, rule: Rule, denies: bool, save: bool) -> Result<()> {
        let mut rules = self.rules.write();
        let mut lasting = self.lasting.lock();
        let opposite = Rule::parse(&rule.text, !denies, self.signatures)?;
        if denies {
            rules.allow.retain(|old| !old.same_as(&opposite));
        } else {
            rules
                .deny
                .retain(|old| !old.same_as(&opposite) || lasting.deny.iter().any(|kept| kept.same_as(old)));
        }
        for rules in [&mut *rules].into_iter().chain(save.then_some(&mut *lasting)) {
            let list = if denies { &mut rules.deny } else { &mut rules.allow };
            list.retain(|old| !old.same_as(&rule));
            list.push(rule.clone());
        }
        if save { self.save(denies, Change::AddToList(&rule.text)) } else { Ok(()) }
    }

    fn save(&self, denies: bool, change: Change) -> Result<()> {
        edit::change(
            &self.settings.file_to_edit(),
            &[&SAVED_RULES[..], &[if denies { "Deny" } else { "Allow" }]].concat(),
            change,
        )
    }

    /// Also from the settings, if it is there. False if there was no such rule.
    pub fn remove(&self, caller: &Caller, text: &str) -> Result<bool> {
        let mut removed = false;
        for denies in [false, true] {
            let rule = self.parse(text, denies)?;
            let pick = |rules: &'_ Rules| {
                if denies { &rules.deny } else { &rules.allow }.iter().find(|old| old.same_as(&rule)).cloned()
            };
            let (Some(old), lasts) = (pick(&self.rules.read()), pick(&self.lasting.lock()).is_some()) else {
                continue;
            };
            if denies {
                self.may_widen(caller, "remove")?;
            }
            ensure!(!lasts || was_typed(caller, "remove"), "a script cannot remove the user's rule {text}");
            for rules in [&mut *self.rules.write(), &mut *self.lasting.lock()] {
                if denies { &mut rules.deny } else { &mut rules.allow }.retain(|old| !old.same_as(&rule));
            }
            if lasts && self.settings.file_to_edit().exists() {
                self.save(denies, Change::RemoveFromList(&old.text))?;
            }
            removed = true;
        }
        Ok(removed)
    }

    /// Drops the rules that were added in this session.
    pub fn clear(&self, caller: &Caller) -> Result<()> {
        let lasting = self.lasting.lock().clone();
        if self.rules.read().deny.len() > lasting.deny.len() {
            self.may_widen(caller, "/")?;
        }
        *self.rules.write() = lasting;
        Ok(())
    }

    pub fn mode(&self) -> Mode {
        *self.mode.lock()
    }

    /// As if the present mode had been given with `--mode`: no script goes beyond it.
    pub fn cap_mode(&self) {
        *self.ceiling.lock() = Some(self.mode());
    }

    /// For the user's own keys.
    pub fn choose_mode(&self, mode: Mode) {
        *self.mode.lock() = mode;
        self.ceiling.lock().iter_mut().for_each(|ceiling| *ceiling = mode);
    }

    pub fn set_mode(&self, caller: &Caller, mode: Mode) -> Result<()> {
        let by_user =
            was_typed(caller, mode.name()) || was_typed(caller, "/mode") || was_typed(caller, "/plan");
        if mode > self.mode() && (!by_user || caller.nearest::<Held>().is_some()) {
            self.may_widen(caller, mode.name())?;
        }
        if by_user {
            self.choose_mode(mode)
        } else {
            *self.mode.lock() = mode
        }
        Ok(())
    }

    /// The mode that a model runs in when its script asks for `wanted`.
    pub fn mode_for(&self, caller: &Caller, wanted: Option<Mode>) -> Mode {
        let caps = caller.all::<ModeCap>().map(|cap| cap.0).chain(caller.all::<Held>().map(|held| held.mode));
        let inherited = caps.min();
        let wanted = wanted.or(inherited).unwrap_or_else(|| self.mode());
        // `acceptEdits: fix it` is the user's own choice for one request.
        let ceiling = self.ceiling.lock().filter(|_| !was_typed(caller, &format!("{}:", wanted.name())));
        inherited.into_iter().chain(ceiling).fold(wanted, Mode::min)
    }

    pub fn is_mounted(&self, real: &Path) -> bool {
        self.mounts.holding(real).is_some()
    }

    pub fn check_import(&self, caller: &Caller, real: &Path) -> Result<()> {
        ensure!(
            !self.paths.private.iter().any(|private| real.starts_with(private)),
            "cannot import {}: it is private",
            real.display()
        );
        let Some(file) = self.mounts.at(real.into()) else { return Ok(()) };
        // `paths.allow` is about the files that tools work on, not about where scripts are kept.
        let is_code = ork_runtime::Language::of(&file.shown).is_code();
        match self.read_refusal(caller, &file).filter(|why| !(is_code && why.starts_with("paths.allow"))) {
            Some(why) => bail!("cannot import {}: {why}", file.shown),
            None => Ok(()),
        }
    }

    /// For each file that a search or a listing comes upon.
    pub fn read_refusal(&self, caller: &Caller, file: &Located) -> Option<String> {
        let by = |rules: &Rules| {
            rules
                .path_denial(file, false)
                .map(|rule| format!("the rule `deny {}` covers {}", rule.text, file.shown))
        };
        let by_rule = || {
            by(&self.rules.read()).or_else(|| caller.all::<Narrowed>().find_map(|narrowed| by(&narrowed.0)))
        };
        self.paths.refusal(file, true).or_else(by_rule)
    }

    /// False when nothing under the folder is off limits, so a search need not check each file.
    pub fn restricts(&self, caller: &Caller, folder: &Located) -> bool {
        let mut narrowings = caller.all::<Narrowed>();
        self.paths.restricts(folder)
            || folder.asked != folder.shown
            || self.mounts.all().iter().any(|mount| {
                !mount.implied && mount.real != folder.real && mount.real.starts_with(&folder.real)
            })
            || self.rules.read().denies_reading_under(&folder.shown)
            || narrowings.any(|narrowed| narrowed.0.denies_reading_under(&folder.shown))
    }

    /// A tool that is denied whole is not offered to the model.
    pub fn hides(&self, caller: &Caller, tool: &str) -> bool {
        let by = |rules: &Rules| rules.deny.iter().any(|rule| rule.matches_call(tool, &Value::Null));
        by(&self.rules.read()) || caller.all::<Narrowed>().any(|narrowed| by(&narrowed.0))
    }
}

pub fn was_typed(caller: &Caller, words: &str) -> bool {
    caller.nearest::<Typed>().is_some_and(|typed| typed.0.to_lowercase().contains(&words.to_lowercase()))
}
