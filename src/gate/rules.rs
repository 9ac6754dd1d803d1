//! What a set of rules says about a call. Deny wins, and the order of the rules never matters.

use std::cell::LazyCell;

use anyhow::Result;

use super::pattern::Wildcard;
use super::rule::{Rule, SCRIPT_TOOL, Target, bare_words};
use super::{Access, Effect, Request};
use crate::bash::{Line, Simple, programs};
use crate::mounts::{Located, WORKSPACE, inside};
use crate::words::without_wildcards;

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub allow: Vec<Rule>,
    pub deny: Vec<Rule>,
}

/// The rules that allow something, or why none does.
pub type Allowance<'r> = Result<Vec<&'r Rule>, String>;

impl Rules {
    /// A script's `permissions`: rules that allow, and after `deny `, rules that refuse.
    pub fn from_list(list: &[String], signatures: super::rule::Signatures) -> Result<Self> {
        let mut rules = Self::default();
        for entry in list {
            match entry.trim().split_once(' ') {
                Some(("deny", rule)) => rules.deny.push(Rule::parse(rule, true, signatures)?),
                Some(("allow", rule)) => rules.allow.push(Rule::parse(rule, false, signatures)?),
                _ => rules.allow.push(Rule::parse(entry, false, signatures)?),
            }
        }
        if rules.allow.is_empty() && !rules.deny.is_empty() {
            rules.allow.push(Rule::parse("*", false, signatures)?);
        }
        Ok(rules)
    }

    pub fn denial(&self, request: &Request) -> Option<&Rule> {
        let whole = self.deny.iter().find(|rule| rule.matches_call(request.tool, request.input));
        // A rule about a tool that changes files also binds what that tool reads.
        let binds_source = |rule: &&Rule| {
            let is_covered = |effect: &Effect| matches!(effect, Effect::Read(file) if rule.covers(file));
            rule.is_for(request.tool) && request.effects.iter().any(is_covered)
        };
        whole
            .or_else(|| request.effects.iter().find_map(|effect| self.denial_of(effect)))
            .or_else(|| self.deny.iter().find(binds_source))
    }

    /// A rule about a path or a host binds every tool that would reach it.
    fn denial_of(&self, effect: &Effect) -> Option<&Rule> {
        match effect {
            Effect::Read(file) => self.path_denial(file, false),
            Effect::Write(file) | Effect::Delete(file) => self.path_denial(file, true),
            Effect::Net { url, .. } => self
                .deny
                .iter()
                .find(|rule| matches!(&rule.target, Target::Url(pattern) if pattern.matches(url))),
            Effect::Shell(shell) => {
                let forms = LazyCell::new(|| spellings(&shell.line));
                let refuses = |rule: &&Rule| {
                    matches!(&rule.target, Target::Command(pattern)
                        if forms.iter().any(|form| pattern.matches_command(form)))
                };
                self.deny
                    .iter()
                    .find(refuses)
                    .or_else(|| shell.files().find_map(|(file, writes)| self.path_denial(file, writes)))
            }
            Effect::Own(_) | Effect::Remote(_) | Effect::Session => None,
        }
    }

    /// What may not be read may not be changed either: an edit would show it.
    pub fn path_denial(&self, file: &Located, writes: bool) -> Option<&Rule> {
        let binds = |rule: &&Rule| writes || rule.access == Some(Access::Read);
        self.deny.iter().filter(binds).find(|rule| rule.covers(file))
    }

    pub fn denies_reading_under(&self, folder: &str) -> bool {
        self.deny.iter().any(|rule| {
            rule.access == Some(Access::Read)
                && matches!(&rule.target, Target::Path(pattern) if pattern.reaches_into(folder))
        })
    }

    /// `is_free` says which simple commands need no rule.
    pub fn allowance(
        &self,
        request: &Request,
        effect: &Effect,
        is_free: &dyn Fn(&Simple) -> bool,
    ) -> Allowance<'_> {
        let own = || self.allow.iter().filter(|rule| rule.is_for(request.tool));
        let whole = own().find(|rule| rule.matches_call(request.tool, request.input));
        let found = match effect {
            Effect::Shell(shell) => {
                return self.shell_allowance(&shell.line, own().collect(), whole, is_free);
            }
            Effect::Read(file) | Effect::Write(file) | Effect::Delete(file) => own()
                .find(|rule| matches!(&rule.target, Target::Path(pattern) if pattern.matches(&file.shown)))
                .or(whole),
            // A host that may be read with one tool may be read with any.
            Effect::Net { url, changes, private } => {
                let fits = |rule: &&Rule| {
                    matches!(&rule.target, Target::Url(pattern)
                        if pattern.matches(url) && (!private || pattern.names_host()))
                };
                let named = self.allow.iter().filter(|rule| !changes || rule.is_for(request.tool)).find(fits);
                if *private && named.is_none() {
                    return Err(format!(
                        "{} is a private address, which only a rule that names it allows",
                        url.authority()
                    ));
                }
                named.or(whole)
            }
            Effect::Own(_) | Effect::Remote(_) | Effect::Session => whole,
        };
        found.map(|rule| vec![rule]).ok_or_else(|| "no rule matches".into())
    }

    fn shell_allowance<'r>(
        &'r self,
        line: &Line,
        own: Vec<&'r Rule>,
        whole: Option<&'r Rule>,
        is_free: &dyn Fn(&Simple) -> bool,
    ) -> Allowance<'r> {
        let patterns = || {
            own.iter().filter_map(|rule| {
                if let Target::Command(pattern) = &rule.target { Some((*rule, pattern)) } else { None }
            })
        };
        if let Some((rule, _)) =
            patterns().find(|(_, pattern)| pattern.is_exact() && pattern.matches(&line.text))
        {
            return Ok(vec![rule]);
        }
        if let Some(why) = &line.opaque {
            return Err(format!("the line cannot be analysed: {why}"));
        }
        if let Some(target) = line.writes.first().filter(|_| whole.is_none()) {
            return Err(format!("the redirection writes {}", target.text));
        }
        let mut used = Vec::new();
        for command in line.commands.iter().filter(|command| !command.nested) {
            // What is known only at run time may turn out to be something that is denied.
            let program = programs::base_name(&command.words[0].text);
            let guards = |rule: &&Rule| matches!(&rule.target, Target::Command(pattern) if pattern.words().next() == Some(program));
            if let Some(rule) = self.deny.iter().find(guards).filter(|_| command.is_dynamic()) {
                return Err(format!(
                    "`{}` is not known until it runs, and {} is denied",
                    command.text(),
                    rule.text
                ));
            }
            if is_free(command) {
                continue;
            }
            let text = command.text();
            let risks = programs::risks(command);
            let tidy = command.text_with_plain_paths();
            let fits = |(_, pattern): &(&Rule, &Wildcard)| {
                pattern.matches_command(&text)
                    && (pattern.is_exact() || tidy == text || pattern.matches_command(&tidy))
            };
            let unnamed = |pattern: &Wildcard| {
                risks
                    .iter()
                    .find(|risk| !pattern.is_exact() && !pattern.words().any(|word| risk.is_named_by(word)))
            };
            let matching = || patterns().filter(fits);
            match (
                matching().find(|(_, pattern)| unnamed(pattern).is_none()).map(|(rule, _)| rule).or(whole),
                matching().next(),
            ) {
                (Some(rule), _) => used.push(rule),
                (None, Some((rule, pattern))) => {
                    let risk = unnamed(pattern).map_or("", |risk| &risk.shown);
                    return Err(format!(
                        "{} matches `{text}`, but does not name {risk}, which can write files or run programs",
                        rule.text
                    ));
                }
                (None, None) => return Err(format!("no rule matches `{text}`")),
            }
        }
        Ok(used)
    }
}

/// All that a deny rule is held against: each command and the line without quotes, and the line as it was written.
fn spellings(line: &Line) -> Vec<String> {
    let forms = line.commands.iter().flat_map(programs::plain_forms).chain([line.text.clone()]);
    forms.map(|form| bare_words(&form)).chain([line.text.clone()]).collect()
}

/// The narrowest sensible rules that would allow an effect.
pub fn suggest(request: &Request, effect: &Effect, is_free: &dyn Fn(&Simple) -> bool) -> Vec<String> {
    let tool = request.tool;
    match effect {
        Effect::Read(file) | Effect::Write(file) | Effect::Delete(file) => {
            vec![format!(
                "{tool}({})",
                without_wildcards(
                    inside(&file.shown, WORKSPACE).filter(|path| !path.is_empty()).unwrap_or(&file.shown)
                )
            )]
        }
        Effect::Net { changes: true, .. } if tool == "github" => {
            vec![format!("github action={}", request.input["action"].as_str().unwrap_or("*"))]
        }
        // A rule for reading must not allow sending too.
        Effect::Net { url, changes, .. } => vec![format!(
            "{}({})",
            if *changes { tool } else { "web_scrape" },
            url.authority().rsplit('@').next().unwrap_or("")
        )],
        Effect::Shell(shell) => {
            let line = &shell.line;
            let commands = line.commands.iter().filter(|command| !command.nested && !is_free(command));
            let each: Option<Vec<_>> = commands.map(programs::sensible_pattern).collect();
            let each =
                each.filter(|each| !each.is_empty() && line.opaque.is_none() && line.writes.is_empty());
            each.unwrap_or_else(|| vec![without_wildcards(&line.text)])
                .iter()
                .map(|pattern| format!("{tool}({pattern})"))
                .collect()
        }
        Effect::Own(_) => vec![format!("{SCRIPT_TOOL}{tool}")],
        Effect::Remote(_) | Effect::Session => vec![tool.into()],
    }
}

impl Located {
    /// A refusal holds under each name that the file has.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        [self.shown.as_str()].into_iter().chain((self.asked != self.shown).then_some(self.asked.as_str()))
    }
}
