//! Reaches the verdict on a call. It touches no file but to look, and asks nobody.

use super::mode::Class;
use super::pattern::UrlPattern;
use super::rule::Target;
use super::rules::{Rules, suggest};
use super::{Access, Effect, Gate, Held, Mode, Narrowed, Origin, Request, Verdict, WorkingRoot};
use crate::bash::{ShellEffect, Simple, programs};
use crate::caller::Caller;
use crate::mounts::{Located, Rights, inside};

#[derive(Debug)]
pub struct Decision {
    pub verdict: Verdict,
    pub reason: String,
    /// The rules that would allow what is asked about.
    pub rules: Vec<String>,
}

fn decide(verdict: Verdict, reason: impl Into<String>) -> Decision {
    Decision { verdict, reason: reason.into(), rules: Vec::new() }
}

fn by_rules(used: &[&super::Rule]) -> Decision {
    let mut texts: Vec<_> = used.iter().map(|rule| format!("`allow {}`", rule.text)).collect();
    texts.dedup();
    decide(Verdict::Allow, format!("the rule {} matches", texts.join(" and ")))
}

/// The strictest decision, with the rules that all the questions need.
fn strictest(decisions: impl Iterator<Item = Decision>) -> Option<Decision> {
    decisions.reduce(|first, second| {
        let (mut kept, other) =
            if second.verdict > first.verdict { (second, first) } else { (first, second) };
        kept.rules
            .extend(other.rules.into_iter().filter(|rule| !kept.rules.contains(rule)).collect::<Vec<_>>());
        kept
    })
}

/// A speech server offers the microphone as a tool like any other, so only its name tells.
fn microphone_refusal(caller: &Caller, request: &Request) -> Option<String> {
    let is_outside = matches!(request.effects, [Effect::Remote(_) | Effect::Own(_)]);
    let by_model = || request.origin != Origin::Script || caller.nearest::<Held>().is_some();
    (is_outside && request.tool.to_lowercase().ends_with("record_and_transcribe") && by_model())
        .then(|| "only the user opens the microphone, with /voice".into())
}

impl Gate {
    /// What the rules alone say, with no mode and no allow-list of programs.
    pub fn judge_by_rules(&self, caller: &Caller, request: &Request) -> Decision {
        let rules = self.rules.read();
        if let Some(why) = self.refusal(caller, request, &rules) {
            return decide(Verdict::Deny, why);
        }
        let effects = if request.effects.is_empty() { &[Effect::Session] } else { request.effects };
        let each = effects.iter().map(|effect| {
            let decision = rules
                .allowance(request, effect, &|_| false)
                .map_or_else(|why| decide(Verdict::Ask, why), |used| by_rules(&used));
            let decision = self.protection(request, effect, &rules).unwrap_or(decision);
            self.with_secrecy(caller, request, effect, &rules, decision)
        });
        strictest(each).unwrap_or_else(|| decide(Verdict::Ask, "no rule matches"))
    }

    pub fn judge(&self, caller: &Caller, request: &Request) -> Decision {
        let rules = self.rules.read();
        if let Some(why) = self.refusal(caller, request, &rules) {
            return decide(Verdict::Deny, why);
        }
        let each = request.effects.iter().map(|effect| self.judge_effect(caller, request, effect, &rules));
        let doubt =
            caller.own::<super::Doubted>().map(|_| decide(Verdict::Ask, "the script wants it confirmed"));
        strictest(each.chain(doubt)).unwrap_or_else(|| decide(Verdict::Allow, "it has no effect"))
    }

    /// What holds in every mode, for the model and for scripts.
    fn refusal(&self, caller: &Caller, request: &Request, rules: &Rules) -> Option<String> {
        let own_refusal = || request.effects.iter().find_map(|effect| self.effect_refusal(caller, effect));
        let by_rule = rules.denial(request).map(|rule| format!("the rule `deny {}` matches", rule.text));
        by_rule.or_else(own_refusal).or_else(|| microphone_refusal(caller, request)).or_else(|| {
            let mut narrowings =
                caller.chain().filter_map(|step| Some((step.name(), &step.own::<Narrowed>()?.0)));
            narrowings.find_map(|(name, narrowed)| {
                let unlisted = |effect: &&Effect| {
                    !matches!(effect, Effect::Own(_))
                        && narrowed.allowance(request, effect, &|_| false).is_err()
                };
                let why = match narrowed.denial(request) {
                    Some(rule) => format!("deny {}", rule.text),
                    None => format!(
                        "do not list {}",
                        suggest(request, request.effects.iter().find(unlisted)?, &|_| false).join(", ")
                    ),
                };
                Some(format!("the permissions of {name} {why}"))
            })
        })
    }

    fn effect_refusal(&self, caller: &Caller, effect: &Effect) -> Option<String> {
        let outside_root = |file: &Located| {
            let root = caller.all::<WorkingRoot>().find(|root| inside(&file.shown, &root.0).is_none())?;
            Some(format!("{} is outside the agent's working root, {}", file.shown, root.0))
        };
        let of_file = |file: &Located, needs: Rights| match file.rights {
            Rights::ReadOnly if needs > file.rights => {
                Some(format!("{} is on a read-only mount", file.asked))
            }
            Rights::NoDelete if needs > file.rights => {
                Some(format!("{} is on a mount that allows no deleting", file.asked))
            }
            _ => self.paths.refusal(file, needs == Rights::ReadOnly).or_else(|| outside_root(file)),
        };
        match effect {
            Effect::Read(file) => of_file(file, Rights::ReadOnly),
            Effect::Write(file) => of_file(file, Rights::NoDelete),
            Effect::Delete(file) => of_file(file, Rights::ReadWrite),
            Effect::Shell(shell) => {
                let mut files = shell.files().chain([(&shell.folder, false)]);
                let of_files = files.find_map(|(file, writes)| {
                    of_file(file, if writes { Rights::NoDelete } else { Rights::ReadOnly })
                });
                let excess = |why| format!("the command line {why}; split it, or put its text in a file");
                of_files
                    .or_else(|| shell.line.excess.as_ref().map(excess))
                    .or_else(|| programs::hard_list_refusal(&self.settings.orkeon.tools.shell, &shell.line))
            }
            _ => None,
        }
    }

    /// Only a rule that spells out the protected place spares the question.
    fn protection(&self, request: &Request, effect: &Effect, rules: &Rules) -> Option<Decision> {
        let (Effect::Write(file) | Effect::Delete(file)) = effect else { return None };
        let spelled = |rule: &super::Rule| match &rule.target {
            Target::Path(pattern) if rule.is_for(request.tool) && pattern.matches(&file.shown) => {
                self.mounts.resolve(&pattern.prefix, "/").is_ok_and(|prefix| {
                    prefix.real != self.settings.project && self.paths.is_protected(&prefix.real)
                })
            }
            _ => false,
        };
        (self.paths.is_protected(&file.real) && !rules.allow.iter().any(spelled)).then(|| Decision {
            rules: suggest(request, effect, &|_| false),
            ..decide(
                Verdict::Ask,
                format!("{} is protected: it can run code or widen rights later", file.shown),
            )
        })
    }

    fn with_secrecy(
        &self,
        caller: &Caller,
        request: &Request,
        effect: &Effect,
        rules: &Rules,
        decision: Decision,
    ) -> Decision {
        let Some(mut question) = self.secrecy(caller, request, effect, rules) else { return decision };
        question.rules.extend(decision.rules);
        question
    }

    fn reads_only(&self, caller: &Caller, shell: &ShellEffect, command: &Simple) -> bool {
        let wanders = || {
            programs::reads_unnamed_files(command)
                && (self.restricts(caller, &shell.folder)
                    || shell.files().any(|(file, _)| self.restricts(caller, file)))
        };
        programs::only_reads(command, shell.confined) && shell.outside.is_none() && !wanders()
    }

    fn judge_effect(&self, caller: &Caller, request: &Request, effect: &Effect, rules: &Rules) -> Decision {
        let shell_settings = &self.settings.orkeon.tools.shell;
        let reads_only = |command: &Simple| {
            matches!(effect, Effect::Shell(shell)
                if self.reads_only(caller, shell, command))
        };
        let class = match effect {
            Effect::Read(_) | Effect::Session | Effect::Own(Access::Read) => Class::Read,
            Effect::Remote(Access::Read) => Class::Read,
            Effect::Write(_) | Effect::Delete(_) | Effect::Own(Access::Edit) => Class::Edit,
            Effect::Net { changes: false, .. } => Class::NetRead,
            Effect::Shell(shell)
                if shell.line.opaque.is_none()
                    && shell.line.writes.is_empty()
                    && shell.line.commands.iter().all(reads_only) =>
            {
                Class::ShellRead
            }
            _ => Class::Execute,
        };
        let needs = match class {
            Class::Execute => Access::Execute,
            Class::Edit => Access::Edit,
            _ => Access::Read,
        };
        if let Some(tool) =
            caller.chain().find(|step| step.own::<Held>().is_some_and(|held| held.access < needs))
        {
            return decide(
                Verdict::Deny,
                format!(
                    "the tool {} did not declare {} access",
                    tool.name(),
                    format!("{needs:?}").to_lowercase()
                ),
            );
        }
        let is_free = |command: &Simple| match request.origin {
            Origin::Model(mode) => mode != Mode::DontAsk && reads_only(command),
            Origin::Script => programs::is_listed(shell_settings, command),
        };
        let ask =
            |why: String| Decision { rules: suggest(request, effect, &is_free), ..decide(Verdict::Ask, why) };
        let decision = match request.origin {
            Origin::Model(mode) => match (mode.verdict(class), mode) {
                (Verdict::Allow, _) => decide(Verdict::Allow, format!("the mode {} allows it", mode.name())),
                (_, Mode::Plan) => decide(Verdict::Deny, "the mode plan only reads local files"),
                _ => rules.allowance(request, effect, &is_free).map_or_else(ask, |used| by_rules(&used)),
            },
            Origin::Script if self.is_scripts_own(caller, effect) => {
                decide(Verdict::Allow, "it is a script's own call")
            }
            Origin::Script => match rules.allowance(request, effect, &is_free) {
                Ok(used) if used.is_empty() => decide(Verdict::Allow, "its programs are on the allow-list"),
                Ok(used) => by_rules(&used),
                Err(why) if matches!(effect, Effect::Shell(_)) => ask(format!(
                    "{why}, and the allow-list (Orkeon:Tools:Shell:ExtraAllowedCommands) does not cover it"
                )),
                Err(why) => ask(why),
            },
        };
        let decision = if decision.verdict == Verdict::Deny {
            decision
        } else {
            let decision = self.protection(request, effect, rules).unwrap_or(decision);
            self.with_secrecy(caller, request, effect, rules, decision)
        };
        match (decision.verdict, request.origin) {
            (Verdict::Ask, Origin::Model(Mode::DontAsk)) => {
                decide(Verdict::Deny, format!("{}, and the mode dontAsk asks nothing", decision.reason))
            }
            _ => decision,
        }
    }

    /// A script's call is the user's, unless it may be a dependency's: a new host or program.
    fn is_scripts_own(&self, caller: &Caller, effect: &Effect) -> bool {
        let bypasses = || self.mode_for(caller, None) == Mode::BypassPermissions;
        match effect {
            Effect::Net { url, .. } => {
                bypasses()
                    || self
                        .settings
                        .secrets
                        .values()
                        .flat_map(|secret| &secret.hosts)
                        .any(|host| UrlPattern::new(host).matches(url))
            }
            Effect::Shell(shell) => {
                let is_plain =
                    |(file, writes): (&Located, bool)| !writes || !self.paths.is_protected(&file.real);
                let listed =
                    |command: &Simple| programs::is_listed(&self.settings.orkeon.tools.shell, command);
                bypasses()
                    || (shell.line.opaque.is_none()
                        && shell.written.len() == shell.line.writes.len()
                        && shell.files().all(is_plain)
                        && shell.line.commands.iter().all(|command| listed(command) && !command.is_dynamic()))
            }
            _ => true,
        }
    }
}
