use std::io::Read;

use anyhow::{Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Main, Tool};
use crate::gate::Effect;

const MAX_BYTES: u64 = 64 << 20;

/// Reads a CSV file as rows, keyed by column.
#[derive(Deserialize, JsonSchema)]
pub struct CsvReader {
    path: String,
    /// Default: a comma, or a tab in a .tsv file.
    delimiter: Option<String>,
    /// Default: true.
    has_header: Option<bool>,
    max_rows: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    headers: Vec<String>,
    rows: Vec<IndexMap<String, String>>,
    row_count: usize,
    column_count: usize,
    truncated: bool,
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

impl CsvReader {
    fn read(self, call: &Call) -> Result<Output> {
        let file = call.file(0)?;
        let delimiter = match self.delimiter.as_deref().map(str::as_bytes) {
            None if file.shown.to_lowercase().ends_with(".tsv") => b'\t',
            None => b',',
            Some(b"\\t" | b"tab") => b'\t',
            Some([byte]) => *byte,
            Some(_) => bail!("delimiter must be one ASCII character"),
        };
        let text = encoding_rs_io::DecodeReaderBytes::new(file.open()?).take(MAX_BYTES + 1);
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(text);
        let max = self.max_rows.or(call.by_model().then_some(100)).unwrap_or(usize::MAX);
        let mut headers = IndexSet::<String>::new();
        let mut rows = Vec::new();
        let mut truncated = false;
        // No value is lost to a column that has no name, or the name of another.
        let add = |headers: &mut IndexSet<String>, name: &str| {
            let place = headers.len() + 1;
            let mut name = if name.is_empty() { format!("column_{place}") } else { name.into() };
            while !headers.insert(name.clone()) {
                name = format!("{name}_{place}");
            }
        };
        for record in reader.records() {
            let record = record?;
            if record.len() == 1 && record[0].trim().is_empty() {
                continue;
            } else if headers.is_empty() && self.has_header != Some(false) {
                record.iter().for_each(|name| add(&mut headers, name.trim()));
                continue;
            } else if rows.len() == max {
                truncated = true;
                break;
            }
            (headers.len()..record.len()).for_each(|_| add(&mut headers, ""));
            rows.push(
                headers
                    .iter()
                    .cloned()
                    .zip(record.iter().map(String::from).chain(std::iter::repeat(String::new())))
                    .collect(),
            );
        }
        ensure!(
            reader.position().byte() <= MAX_BYTES,
            "{} is larger than {} MiB; set max_rows",
            file.asked,
            MAX_BYTES >> 20
        );
        Ok(Output {
            column_count: headers.len(),
            headers: headers.into_iter().collect(),
            row_count: rows.len(),
            rows,
            truncated,
        })
    }
}
