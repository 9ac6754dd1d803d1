//! Turns a verdict into a yes or a no: puts the question, keeps the answer, and writes the audit trail.

use std::sync::Arc;

use ork_runtime::Fault;
use serde::Serialize;
use serde_json::Value;

use super::judge::Decision;
use super::rule::Rule;
use super::{Effect, Gate, Origin, Request, Verdict};
use crate::audit::Entry;
use crate::caller::{Caller, Kind};
use crate::console::{Answer, Approval, Detail, Level, Question};
use crate::words;

pub const DENIED: &str = "PermissionDeniedError";

/// A question that has no answer yet.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Waiting {
    task_id: Option<String>,
    command: String,
    tool: String,
    input: Value,
}

struct Listed<'a>(&'a Gate, Arc<Waiting>);

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.0.waiting.lock().retain(|waiting| !Arc::ptr_eq(waiting, &self.1));
    }
}

impl Gate {
    pub fn waiting(&self) -> Vec<Arc<Waiting>> {
        self.waiting.lock().clone()
    }

    /// `detail` is what the user is shown, if asked. It fails if the call cannot be made anyway.
    pub async fn authorise(
        &self,
        caller: &Caller,
        request: &Request<'_>,
        subject: &str,
        detail: impl FnOnce() -> anyhow::Result<Detail>,
    ) -> Result<(), Fault> {
        let mut decision = self.judge(caller, request);
        if decision.verdict == Verdict::Ask && caller.console().interactive() {
            let command = caller.within(Kind::Command).unwrap_or(caller).name().into();
            let waiting = Arc::new(Waiting {
                task_id: caller.ticket().map(String::from),
                command,
                tool: request.tool.into(),
                input: request.input.clone(),
            });
            self.waiting.lock().push(waiting.clone());
            let _listed = Listed(self, waiting);
            let _paused = caller.pause();
            let _turn = self.asking.lock().await;
            decision = self.judge(caller, request);
            if decision.verdict == Verdict::Ask {
                decision = self.ask(caller, request, decision, detail()?).await;
            }
        } else if decision.verdict == Verdict::Ask {
            let flags: Vec<_> = decision
                .rules
                .iter()
                .take(5)
                .map(|rule| format!("--allow '{}'", words::brief(rule, 300).replace('\'', "'\\''")))
                .collect();
            decision.reason = format!(
                "{}, and nobody is there to ask; to allow it, give {}",
                decision.reason,
                flags.join(" ")
            );
            decision.verdict = Verdict::Deny;
        }
        self.audit(caller, request, subject, &decision);
        match decision.verdict {
            Verdict::Allow => Ok(()),
            _ => Err(Fault::new(DENIED, decision.reason)),
        }
    }

    async fn ask(&self, caller: &Caller, request: &Request<'_>, asked: Decision, detail: Detail) -> Decision {
        let always = (1..=5).contains(&asked.rules.len()).then(|| asked.rules.join(", "));
        let question = Question::Approval { tool: request.tool.into(), reason: asked.reason, detail, always };
        let only = |kind: fn(&Effect) -> bool| request.effects.iter().all(kind);
        let (reason, rules, save) = match caller.ask(question).await {
            // Reading from a host is asked about once.
            Some(Answer::Approval(Approval::Once))
                if only(|effect| matches!(effect, Effect::Net { changes: false, .. })) =>
            {
                ("the user allowed this host", asked.rules, false)
            }
            Some(Answer::Approval(Approval::Once)) => ("the user allowed it once", Vec::new(), false),
            // For files, the session's answer is about the tool: nobody wants to give it file by file.
            Some(Answer::Approval(Approval::Session))
                if only(|effect| {
                    matches!(effect, Effect::Read(_) | Effect::Write(_) | Effect::Delete(_))
                }) =>
            {
                (
                    "the user allowed it for the session",
                    [asked.rules, vec![request.tool.into()]].concat(),
                    false,
                )
            }
            Some(Answer::Approval(Approval::Session)) => {
                ("the user allowed it for the session", asked.rules, false)
            }
            Some(Answer::Approval(Approval::Always)) => ("the user allowed it always", asked.rules, true),
            refusal => {
                let why = if let Some(Answer::Approval(Approval::No { reason: Some(why) })) = refusal {
                    format!(": {why}")
                } else {
                    String::new()
                };
                return Decision {
                    verdict: Verdict::Deny,
                    reason: format!("the user said no{why}"),
                    rules: Vec::new(),
                };
            }
        };
        if let Err(error) = rules
            .iter()
            .try_for_each(|rule| self.insert(Rule::parse(rule, false, self.signatures)?, false, save))
        {
            caller.notice(Level::Warn, &format!("the rule was not saved: {error:#}"));
        }
        Decision { verdict: Verdict::Allow, reason: reason.into(), rules }
    }

    pub fn audit(&self, caller: &Caller, request: &Request, subject: &str, decision: &Decision) {
        let origin = if request.origin == Origin::Script { "script" } else { "model" };
        let allows = decision.verdict == Verdict::Allow;
        let subject = crate::privacy::LOGS.mask_start(subject, 8000);
        let reason = crate::privacy::LOGS.mask(&decision.reason);
        self.trail
            .add(caller, Entry { origin, tool: request.tool, subject: &subject, allows, reason: &reason });
    }
}
