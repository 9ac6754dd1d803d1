use std::io::{Cursor, Read};

use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;
use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::{Call, Main, Tool};
use crate::gate::Effect;
use crate::words::decode;

const MAX_BYTES: u64 = 64 << 20;
/// The parser takes up to forty times this for a row of nothing but delimiters.
const MAX_ROW_BYTES: u64 = 8 << 20;
/// As in a spreadsheet.
const MAX_COLUMNS: usize = 16_384;
/// Each row repeats the columns' names, so a result can be far larger than its file.
const MAX_CELLS: usize = 8_000_000;
const MAX_NAME_BYTES: usize = 256 << 20;
/// The delimiter and any title are looked for in this much.
const HEAD_BYTES: u64 = 256 << 10;
const SAMPLED_ROWS: usize = 20;
/// A last line of ork's own. A quote that is never closed swallows it.
const END: &[u8] = b"\n\0";

/// Reads a CSV file as rows, keyed by column.
#[derive(Deserialize, JsonSchema)]
pub struct CsvReader {
    path: String,
    /// Default: a comma, semicolon, tab or bar, whichever fits the first rows.
    delimiter: Option<String>,
    /// Default: true.
    has_header: Option<bool>,
    /// Lines to pass over at the top, such as a title.
    skip_lines: Option<usize>,
    max_rows: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    headers: Vec<String>,
    #[schemars(with = "Vec<IndexMap<String, String>>")]
    rows: Table,
    row_count: usize,
    column_count: usize,
    truncated: bool,
}

/// All cells lie in one record, so that a table which proves too large has taken little memory.
#[derive(Default)]
struct Table {
    names: IndexSet<String>,
    name_bytes: usize,
    cells: csv::StringRecord,
    rows: Vec<std::ops::Range<usize>>,
}

impl Table {
    /// No value is lost to a column that has no name, or the name of another.
    fn add_column(&mut self, name: &str) {
        let place = self.names.len() + 1;
        let mut name = if name.is_empty() { format!("column_{place}") } else { name.into() };
        while !self.names.insert(name.clone()) {
            name = format!("{name}_{place}");
        }
        self.name_bytes += name.len();
    }

    fn add_row(&mut self, record: &csv::ByteRecord) {
        // With no header, the first row says how many columns there are.
        let width = if self.names.is_empty() { record.len() } else { width(record) };
        (self.names.len()..width).for_each(|_| self.add_column(""));
        let start = self.cells.len();
        record.iter().take(self.names.len()).for_each(|cell| self.cells.push_field(&decode(cell)));
        self.rows.push(start..self.cells.len());
    }

    fn is_within_limits(&self) -> bool {
        self.rows.len() * self.names.len() <= MAX_CELLS && self.rows.len() * self.name_bytes <= MAX_NAME_BYTES
    }
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.rows.iter().map(|row| {
            let cells = row.clone().map(|place| &self.cells[place]).chain(std::iter::repeat(""));
            self.names.iter().zip(cells).collect::<IndexMap<_, _>>()
        }))
    }
}

impl Tool for CsvReader {
    const NAME: &'static str = "csv_reader";
    const MAIN: Main = Main::Path("path");
    const CUT: usize = 12_000;
    type Output = Output;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Read(call.locate(&self.path)?)])
    }

    async fn run(self, call: &Call) -> Result<Output> {
        call.work(u64::MAX, move |call| self.read(call)).await
    }
}

fn reader<R: Read>(text: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text)
}

/// Leaves out the spaces after each delimiter, for a table that is typed as `a, "b, c"`.
struct Unspaced<R> {
    text: R,
    delimiter: u8,
    last: u8,
    in_quotes: bool,
}

impl<R: Read> Read for Unspaced<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        loop {
            let read = self.text.read(buffer)?;
            let mut kept = 0;
            for place in 0..read {
                let byte = buffer[place];
                // In the middle of a bare cell, a quote is a letter like any other.
                let may_open = [self.delimiter, b'\n', b'\r', b'"'].contains(&self.last);
                self.in_quotes ^= byte == b'"' && (self.in_quotes || may_open);
                if self.in_quotes || byte != b' ' || self.last != self.delimiter {
                    (buffer[kept], self.last) = (byte, byte);
                    kept += 1;
                }
            }
            if kept > 0 || read == 0 {
                return Ok(kept);
            }
        }
    }
}

fn filled(record: &csv::ByteRecord) -> usize {
    record.iter().filter(|cell| !cell.trim_ascii().is_empty()).count()
}

/// Without the empty cells that a delimiter at the end of a line leaves.
fn width(record: &csv::ByteRecord) -> usize {
    record.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

fn sample(head: &[u8], delimiter: u8) -> Vec<csv::ByteRecord> {
    let records = reader(head, delimiter).into_byte_records().flatten();
    records.filter(|record| filled(record) > 0).take(SAMPLED_ROWS).collect()
}

/// The one that parts the first row, and gives the most rows of that width. `usual` wins a draw.
fn likely_delimiter(head: &[u8], usual: u8) -> Option<u8> {
    let fit = |delimiter| {
        let rows = sample(head, delimiter);
        let width = rows.first().map(csv::ByteRecord::len).filter(|width| *width > 1)?;
        Some((rows.iter().filter(|row| row.len() == width).count(), delimiter == usual, width, delimiter))
    };
    b",;\t|".iter().copied().filter_map(fit).max().map(|(.., delimiter)| delimiter)
}

/// The number of lines above the first row of several cells, if each has only its first cell.
fn title_lines(head: &[u8], given: Option<u8>) -> Option<usize> {
    let mut rest = head;
    for (above, line) in head.lines_with_terminator().enumerate().take(SAMPLED_ROWS) {
        if let Some(delimiter) =
            given.or_else(|| likely_delimiter(rest, b',')).filter(|_| !line.trim_ascii().is_empty())
        {
            let rows = sample(rest, delimiter);
            let is_table = rows.len() > 1 && rows.iter().take(3).all(|row| row.len() == rows[0].len());
            if filled(&sample(line, delimiter).pop().unwrap_or_default()) > 1 && (is_table || above == 0) {
                let has_text = head[..head.len() - rest.len()].iter().any(u8::is_ascii_alphanumeric);
                return has_text.then_some(above);
            }
        }
        rest = &rest[line.len()..];
    }
    None
}

impl CsvReader {
    /// The delimiter, and the lines above the table.
    fn layout(&self, name: &str, head: &[u8]) -> Result<(u8, usize)> {
        let mut lines = self.skip_lines.unwrap_or(0);
        // Excel's way to name the delimiter.
        let declared = match head.lines().nth(lines) {
            Some([b's', b'e', b'p', b'=', byte]) => Some(*byte),
            _ => None,
        };
        lines += usize::from(declared.is_some());
        let table = &head[length_of(head, lines)..];
        let usual = if name.to_lowercase().ends_with(".tsv") { b'\t' } else { b',' };
        let delimiter = match self.delimiter.as_deref().map(str::as_bytes) {
            None => declared.or_else(|| likely_delimiter(table, usual)).unwrap_or(usual),
            Some(b"\\t" | b"tab") => b'\t',
            Some([byte]) => *byte,
            Some(_) => bail!("delimiter must be one ASCII character"),
        };
        let first = sample(table, delimiter).into_iter().next().unwrap_or_default();
        let may_be_title = self.skip_lines.is_none()
            && self.has_header != Some(false)
            && filled(&first) == 1
            && !first[0].is_empty();
        if let Some(above) =
            may_be_title.then(|| title_lines(table, self.delimiter.as_ref().map(|_| delimiter))).flatten()
        {
            bail!(
                "{name} seems to have a title above its header; set skip_lines to {}, or to 0 if it has none",
                lines + above
            );
        }
        Ok((delimiter, lines))
    }

    fn read(self, call: &Call) -> Result<Output> {
        let file = call.file(0)?;
        let name = &file.asked;
        let mut text = encoding_rs_io::DecodeReaderBytes::new(file.open()?).take(MAX_BYTES + 1);
        let mut head = Vec::new();
        text.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        ensure!(
            !head.lines().next().unwrap_or_default().contains(&0),
            "{name} is not text; save it as CSV, in UTF-8"
        );
        let (delimiter, skipped) = self.layout(name, &head)?;
        let skipped_bytes = length_of(&head, skipped);
        ensure!(skipped_bytes < HEAD_BYTES as usize, "skip_lines passes over at most {HEAD_BYTES} bytes");
        let is_spaced = sample(&head[skipped_bytes..], delimiter)
            .first()
            .is_some_and(|first| first.len() > 1 && first.iter().skip(1).all(|cell| cell.starts_with(b" ")));
        let all = Cursor::new(head.split_off(skipped_bytes)).chain(&mut text).chain(END);
        let all: Box<dyn Read> = match is_spaced {
            true => Box::new(Unspaced { text: all, delimiter, last: b'\n', in_quotes: false }),
            false => Box::new(all),
        };
        let mut reader = reader(all.take(MAX_ROW_BYTES), delimiter);
        let max = self.max_rows.or(call.by_model().then_some(100)).unwrap_or(usize::MAX);
        let mut table = Table::default();
        let mut record = csv::ByteRecord::new();
        let mut truncated = false;
        let mut unclosed = None;
        while reader.read_byte_record(&mut record)? {
            let line = record.position().map_or(1, csv::Position::line) + skipped as u64;
            ensure!(
                reader.get_ref().limit() > 0,
                "{name} has a row of more than {} MiB, or a quote that is never closed, from line {line}",
                MAX_ROW_BYTES >> 20
            );
            reader.get_mut().set_limit(MAX_ROW_BYTES);
            ensure!(record.len() <= MAX_COLUMNS, "{name} has more than {MAX_COLUMNS} columns at line {line}");
            if record.as_slice() == &END[1..] || filled(&record) == 0 {
                continue;
            }
            let is_header = table.names.is_empty() && self.has_header != Some(false);
            if !is_header && table.rows.len() == max {
                truncated = true;
                break;
            }
            if record.as_slice().ends_with(END) {
                unclosed = Some(line);
                break;
            }
            if is_header {
                record.iter().take(width(&record)).for_each(|name| table.add_column(decode(name).trim()));
            } else {
                table.add_row(&record);
            }
            ensure!(
                table.is_within_limits(),
                "{name} gives more than {MAX_CELLS} cells, or {} MiB of column names, by line {line}; set max_rows",
                MAX_NAME_BYTES >> 20
            );
        }
        drop(reader);
        ensure!(truncated || text.limit() > 0, "{name} is larger than {} MiB; set max_rows", MAX_BYTES >> 20);
        if let Some(line) = unclosed {
            bail!("{name} has a quote that is never closed, from line {line}");
        }
        Ok(Output {
            headers: table.names.iter().cloned().collect(),
            column_count: table.names.len(),
            row_count: table.rows.len(),
            rows: table,
            truncated,
        })
    }
}

/// The bytes in the first so many lines.
fn length_of(text: &[u8], lines: usize) -> usize {
    text.lines_with_terminator().take(lines).map(<[u8]>::len).sum()
}
