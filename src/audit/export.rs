//! Writes verdicts out. What a model or a file put in one stays text: in a terminal and in a spreadsheet.

use std::io::Write;
use std::sync::LazyLock;

use anyhow::Result;
use jiff::Timestamp;
use regex::Regex;

use super::{Filter, Row, Snapshot};
use crate::console::style::{json_line, visible};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// A line for each verdict, to be read
    Text,
    /// A JSON object to a line, with every character kept
    #[default]
    #[value(alias = "json")]
    Jsonl,
    /// For a spreadsheet
    Csv,
}

const COLUMNS: [&str; 10] =
    ["id", "at", "verdict", "origin", "caller", "ticket", "tool", "subject", "reason", "hash"];

pub fn time(milliseconds: i64) -> String {
    Timestamp::from_millisecond(milliseconds)
        .map_or_else(|_| milliseconds.to_string(), |at| format!("{at:.3}"))
}

pub(super) fn serialize_time<S: serde::Serializer>(milliseconds: &i64, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&time(*milliseconds))
}

impl Row {
    fn texts(&self) -> [&str; 7] {
        let ticket = self.ticket.as_deref().unwrap_or_default();
        [&self.verdict, &self.origin, &self.caller, ticket, &self.tool, &self.subject, &self.reason]
    }

    fn line(&self) -> String {
        let cells = self.texts().into_iter().filter(|text| !text.is_empty());
        cells.fold(time(self.at), |line, text| format!("{line}  {}", text.escape_debug()))
    }
}

/// A `'` goes before what a spreadsheet would take for a formula, a number or a date.
fn cell(text: &str) -> String {
    // Where lists are parted by semicolons, a spreadsheet starts a cell at each, in spite of the quotes.
    static INNER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"([;\t\n][ "]*)([=+@＝＋－＠-])"#).expect("the pattern is valid"));
    let text = INNER.replace_all(&visible(text), "$1'$2").into_owned();
    let is_read =
        |first: char| first.is_whitespace() || first.is_ascii_digit() || "=+-@'＝＋－＠".contains(first);
    if text.starts_with(is_read) { format!("'{text}") } else { text }
}

impl Snapshot {
    pub fn export(&self, filter: &Filter, format: Format, mut out: impl Write) -> Result<()> {
        match format {
            Format::Text => self.each(filter, |row| Ok(writeln!(out, "{}", row.line())?))?,
            Format::Jsonl => self.each(filter, |row| Ok(writeln!(out, "{}", json_line(&row))?))?,
            Format::Csv => self.export_csv(filter, &mut out)?,
        }
        Ok(out.flush()?)
    }

    fn export_csv(&self, filter: &Filter, out: impl Write) -> Result<()> {
        let mut table = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(out);
        table.write_record(COLUMNS)?;
        self.each(filter, |row| {
            let hash = row.hash.as_deref().map_or(String::new(), |hash| format!("sha256:{}", visible(hash)));
            let cells =
                [row.id.to_string(), time(row.at)].into_iter().chain(row.texts().map(cell)).chain([hash]);
            table.write_record(cells).map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(error) => error.into(),
                other => anyhow::anyhow!("{other:?}"),
            })
        })?;
        Ok(table.flush()?)
    }
}
