//! Sets the trail beside the NIST SP 800-53 controls that it gives evidence for. It assesses none.

use std::collections::HashSet;

use anyhow::Result;
use serde::Serialize;

use super::export::time;
use super::{Filter, Row, Snapshot, Verified};
use crate::words::count;

const STANDARD: &str = "NIST SP 800-53 Rev. 5";
const NOTICE: &str = "This is evidence for an assessor, from one project's audit trail. It does not say \
    that any control is met, and says nothing of the controls that it leaves out.";

#[derive(Serialize)]
pub struct Report {
    pub standard: &'static str,
    pub notice: &'static str,
    pub verdicts: usize,
    /// Of the whole trail, whichever verdicts were counted.
    pub chain: Verified,
    pub controls: Vec<Control>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Control {
    pub id: &'static str,
    pub title: &'static str,
    /// `None` when these verdicts give none.
    pub evidence: Option<String>,
    pub not_shown: &'static str,
}

#[derive(Default)]
struct Tally {
    all: usize,
    denied: usize,
    by_model: usize,
    by_user: usize,
    over_quota: usize,
    complete: usize,
    tools: HashSet<String>,
    /// The first time and the last.
    period: Option<(i64, i64)>,
}

impl Tally {
    fn add(&mut self, row: Row) {
        let is_denied = row.verdict != "allow";
        let starts = |openings: &[&str]| openings.iter().any(|opening| row.reason.starts_with(opening));
        self.all += 1;
        self.denied += usize::from(is_denied);
        self.by_model += usize::from(row.origin == "model");
        self.by_user += usize::from(starts(&["the user allowed", "the user said no"]));
        self.over_quota += usize::from(is_denied && starts(&["rate limit:", "Token budget", "Cost budget"]));
        self.complete +=
            usize::from([&row.caller, &row.tool, &row.reason].iter().all(|text| !text.is_empty()));
        let (first, last) = self.period.unwrap_or((row.at, row.at));
        self.period = Some((first.min(row.at), last.max(row.at)));
        self.tools.insert(row.tool);
    }
}

impl Snapshot {
    pub fn report(&self, filter: &Filter, kept_head: Option<&str>) -> Result<Report> {
        let mut tally = Tally::default();
        // A row that cannot be read is no evidence. Verifying reports it.
        self.each_stored(filter, |_, row| {
            row.into_iter().for_each(|row| tally.add(row));
            Ok(())
        })?;
        let chain = self.verify(kept_head)?;
        let controls = controls(&tally, &chain, self.kept_rows);
        Ok(Report { standard: STANDARD, notice: NOTICE, verdicts: tally.all, chain, controls })
    }
}

fn controls(tally: &Tally, chain: &Verified, kept_rows: i64) -> Vec<Control> {
    let Tally { all, denied, by_model, by_user, over_quota, complete, .. } = *tally;
    let verdicts = count(all, "verdict");
    let if_any = |evidence: String| (all > 0).then_some(evidence);
    let period = tally.period.map(|(first, last)| format!("from {} to {}", time(first), time(last)));
    vec![
        Control {
            id: "AC-3",
            title: "Access Enforcement",
            evidence: if_any(format!(
                "{verdicts}: {} allowed and {denied} denied. The user decided {by_user}.",
                all - denied
            )),
            not_shown: "Whether the rules match your policy, or what an allowed program went on to do.",
        },
        Control {
            id: "AU-3",
            title: "Content of Audit Records",
            evidence: if_any(format!("{complete} of {all} give the time, caller, tool, verdict and reason.")),
            not_shown: "Which person ran ork, or how an allowed call ended.",
        },
        Control {
            id: "AU-8",
            title: "Time Stamps",
            evidence: period
                .as_ref()
                .map(|period| format!("Times are in UTC, to the millisecond, {period}.")),
            not_shown: "Whether the machine's clock was right.",
        },
        Control {
            id: "AU-9",
            title: "Protection of Audit Information",
            evidence: (chain.intact && chain.rows > 0).then(|| {
                let older = count(chain.unchained_rows, "row");
                format!("A SHA-256 chain of {} is intact. It leaves out {older}.", count(chain.rows, "row"))
            }),
            not_shown: "A chain written anew, unless its head was kept elsewhere. It prevents no change.",
        },
        Control {
            id: "AU-11",
            title: "Audit Record Retention",
            evidence: period
                .map(|period| format!("Verdicts are held {period}. The latest {kept_rows} are kept.")),
            not_shown: "A retention period: the trail is trimmed by count. Export it to keep it longer.",
        },
        Control {
            id: "AU-12",
            title: "Audit Record Generation",
            evidence: if_any(format!(
                "{verdicts} on {}: {by_model} for models' calls and {} for scripts'.",
                count(tally.tools.len(), "tool"),
                all - by_model
            )),
            not_shown: "Model requests that were allowed, changes to settings, or anything outside ork.",
        },
        Control {
            id: "SC-6",
            title: "Resource Availability",
            evidence: (over_quota > 0).then(|| format!("Quotas refused {}.", count(over_quota, "call"))),
            not_shown: "Whether the quotas fit your needs, or were set for the whole period.",
        },
    ]
}
