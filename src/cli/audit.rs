//! `ork audit`.

use std::io::{BufWriter, ErrorKind, stdout};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime, civil};

use super::flags::Flags;
use super::say;
use crate::audit::controls::Report;
use crate::audit::export::Format;
use crate::audit::{Filter, Trail, Verified};
use crate::console::style::json_line;
use crate::scripts::command::FAILED;
use crate::store::{Database, Store};
use crate::words::count;

const LISTED: u32 = 50;

#[derive(clap::Args)]
pub struct Audit {
    #[command(subcommand)]
    action: Option<Action>,
    /// Prints JSON; for verdicts, one object to a line
    #[arg(long, global = true)]
    json: bool,
    /// The settings file
    #[arg(short, long, value_name = "FILE", global = true)]
    settings: Option<PathBuf>,
    #[command(flatten)]
    which: Which,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Prints every verdict that the filters let through
    Export {
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Checks the whole hash chain, and prints its head. Exits with 2 if it is broken
    Verify(Kept),
    /// Sets the trail beside the NIST SP 800-53 controls that it gives evidence for
    Report(Kept),
}

#[derive(clap::Args)]
struct Kept {
    /// A head that an earlier check printed, and that the chain must still hold
    #[arg(long, value_name = "HASH", value_parser = hash)]
    head: Option<String>,
}

#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Filters")]
struct Which {
    /// From this time on: 2030-01-31, 2030-01-31T09:00Z, or so long ago, as in 2h or 7d
    #[arg(long, global = true, value_name = "TIME", value_parser = moment)]
    since: Option<i64>,
    /// Before this time
    #[arg(long, global = true, value_name = "TIME", value_parser = moment)]
    until: Option<i64>,
    #[arg(long, global = true, value_parser = ["allow", "deny"])]
    verdict: Option<String>,
    /// Who made the call
    #[arg(long, global = true, value_parser = ["model", "script"])]
    origin: Option<String>,
    #[arg(long, global = true, value_name = "NAME")]
    tool: Option<String>,
    /// A command, crew, agent or tool that the call was made under
    #[arg(long, global = true, value_name = "NAME")]
    caller: Option<String>,
    #[arg(long, global = true, value_name = "ID")]
    ticket: Option<String>,
    /// Text in the subject or the reason
    #[arg(long, global = true, value_name = "TEXT", allow_hyphen_values = true)]
    contains: Option<String>,
    /// Only the latest so many [default: 50, or all with a subcommand]
    #[arg(short = 'n', long, global = true)]
    count: Option<u32>,
}

fn moment(text: &str) -> Result<i64> {
    let local = || text.parse::<civil::DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok();
    let ago = || ZonedDateTime::now().checked_sub(text.parse::<Span>().ok()?.abs()).ok();
    let at = text.parse::<Timestamp>().ok().or_else(|| Some(local().or_else(ago)?.timestamp()));
    Ok(at.context("write 2030-01-31, 2030-01-31T09:00Z, 2h or 7d")?.as_millisecond())
}

fn hash(text: &str) -> Result<String> {
    let digits = text.trim().trim_start_matches("sha256:").to_lowercase();
    let is_hash = digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    ensure!(is_hash, "expected the 64 hex digits that `ork audit verify` printed");
    Ok(digits)
}

impl From<Which> for Filter {
    fn from(which: Which) -> Self {
        let Which { since, until, verdict, origin, tool, caller, ticket, contains, count } = which;
        let tool = tool.as_deref().map(crate::tools::canonical_name);
        Self { since, until, verdict, origin, tool, caller, ticket, contains, count }
    }
}

async fn trail(flags: &Flags) -> Result<Trail> {
    let settings = flags.settings()?;
    let store = Arc::new(Store::new(&settings.state(), |_| {}));
    if store.exists() {
        crate::keys::unlock(&settings, &store, &Database::local(store.clone())).await?;
    }
    Ok(Trail::new(store))
}

impl Audit {
    pub async fn run(self, mut flags: Flags) -> Result<u8> {
        flags.settings = self.settings.or(flags.settings);
        let is_filtered = self.which != Which::default();
        let filter = Filter::from(self.which);
        let is_intact = match self.action {
            None => {
                list(&flags, Filter { count: filter.count.or(Some(LISTED)), ..filter }, self.json).await?;
                true
            }
            Some(Action::Export { format }) => {
                ensure!(!self.json || format == Format::Jsonl, "--json cannot be given with this --format");
                export(&flags, filter, format).await?;
                true
            }
            Some(Action::Verify(Kept { head })) => {
                ensure!(!is_filtered, "`ork audit verify` checks the whole trail; leave out the filters");
                let chain = trail(&flags).await?.read(move |trail| trail.verify(head.as_deref())).await?;
                say(&if self.json { json_line(&chain) } else { describe_chain(&chain) });
                chain.intact
            }
            Some(Action::Report(Kept { head })) => {
                let report =
                    trail(&flags).await?.read(move |trail| trail.report(&filter, head.as_deref())).await?;
                say(&if self.json { json_line(&report) } else { describe_report(&report) });
                report.chain.intact
            }
        };
        Ok(if is_intact { 0 } else { FAILED })
    }
}

pub async fn list(flags: &Flags, filter: Filter, as_json: bool) -> Result<()> {
    export(flags, filter, if as_json { Format::Jsonl } else { Format::Text }).await
}

/// A reader that has gone is no error. A full disk is.
async fn export(flags: &Flags, filter: Filter, format: Format) -> Result<()> {
    let written =
        trail(flags).await?.read(move |trail| trail.export(&filter, format, BufWriter::new(stdout()))).await;
    let kind = written.as_ref().err().and_then(|error| error.downcast_ref()).map(std::io::Error::kind);
    if kind == Some(ErrorKind::BrokenPipe) { Ok(()) } else { written }
}

fn describe_chain(chain: &Verified) -> String {
    let mut lines = vec![match chain.intact {
        true if chain.rows == 0 => "The chain is empty.".into(),
        true => format!("The chain is intact: {}.", count(chain.rows, "row")),
        false => "The chain is BROKEN:".into(),
    }];
    lines.extend(chain.problems.iter().map(|problem| format!("  {problem}")));
    if chain.unchained_rows > 0 {
        lines.push(format!("It does not cover {} from before it began.", count(chain.unchained_rows, "row")));
    }
    if let Some(head) = chain.head.as_ref().filter(|_| chain.intact) {
        lines.push(format!("Head: {head}"));
        lines.push("Whoever can write the database can write a whole new chain, or a shorter one.".into());
        lines.push("To find that too, keep the head elsewhere, and give it as --head next time.".into());
    }
    lines.join("\n")
}

fn describe_report(report: &Report) -> String {
    let mut parts =
        vec![format!("{}: {}\n{}", report.standard, count(report.verdicts, "verdict"), report.notice)];
    parts.extend(report.controls.iter().map(|control| {
        let evidence = control.evidence.as_deref().unwrap_or("None.");
        format!(
            "{} {}\n  Evidence:  {evidence}\n  Not shown: {}",
            control.id, control.title, control.not_shown
        )
    }));
    parts.push(describe_chain(&report.chain));
    parts.join("\n\n")
}
