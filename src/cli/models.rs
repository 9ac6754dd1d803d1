//! `ork models`.

use std::io::{IsTerminal, Write, stderr};

use anyhow::{Result, bail};

use super::flags::Flags;
use super::{Exit, say};
use crate::inference::{self, Fetched, Pulled};
use crate::scripts::command::CANCELLED;
use crate::settings::Settings;

const BAR_CELLS: u64 = 20;
const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(clap::Subcommand)]
pub enum Models {
    /// Downloads a model from the hub, or renews it
    Pull {
        /// As in sentence-transformers/all-MiniLM-L6-v2
        name: String,
    },
    /// Lists the models that were pulled
    List,
    /// Reads {"texts": [...]} and prints the vectors, or with "query" the scores, for benches/embeddings.py
    #[command(hide = true)]
    Run { model: String },
}

#[derive(serde::Deserialize)]
struct Input {
    query: Option<String>,
    texts: Vec<String>,
}

impl Models {
    pub async fn run(self, flags: Flags) -> Result<u8> {
        let settings = flags.settings()?;
        match self {
            Self::Pull { name } => {
                pull(&settings, name.strip_prefix(inference::PREFIX).unwrap_or(&name)).await?;
            }
            Self::List => list(&inference::list(&settings)),
            Self::Run { model } => {
                let Input { query, texts } = serde_json::from_reader(std::io::stdin().lock())?;
                let user = crate::caller::Caller::user().start();
                let answer = match query {
                    Some(query) => serde_json::to_string(
                        &inference::rerank(&settings, &user, &model, query, texts).await?,
                    ),
                    None => serde_json::to_string(&inference::embed(&settings, &user, &model, texts).await?),
                };
                say(&answer?);
            }
        }
        Ok(0)
    }
}

async fn pull(settings: &Settings, name: &str) -> Result<()> {
    let is_watched = stderr().is_terminal();
    let mut shown = String::new();
    let mut draw = |line: String| {
        if is_watched && line != shown {
            drop(write!(stderr(), "{CLEAR_LINE}{line}"));
            shown = line;
        }
    };
    let mut report = |fetched: Fetched| draw(bar(&fetched));
    let pulled = tokio::select! {
        pulled = inference::pull(settings, name, &mut report) => Some(pulled),
        _ = tokio::signal::ctrl_c() => None,
    };
    draw(String::new());
    let Some(folder) = pulled.transpose()? else {
        bail!(Exit(CANCELLED, "cancelled; pull again to go on".into()))
    };
    say(&format!("Pulled {name} into {}", folder.display()));
    if let Err(absent) = inference::available() {
        drop(writeln!(stderr(), "Warning: {absent}"));
    }
    Ok(())
}

fn bar(Fetched { file, bytes, total }: &Fetched) -> String {
    let Some(total) = total.filter(|total| *total > 0) else {
        return format!("{file} {}", megabytes(*bytes));
    };
    let filled = "#".repeat((total.min(*bytes) * BAR_CELLS / total) as usize);
    let cells = BAR_CELLS as usize;
    format!("{file} [{filled:cells$}] {} of {}", megabytes(*bytes), megabytes(total))
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

fn list(models: &[Pulled]) {
    let Some(width) = models.iter().map(|model| model.name.len()).max() else {
        return say("No model has been pulled. `ork models pull OWNER/NAME` fetches one.");
    };
    for Pulled { name, bytes, folder } in models {
        say(&format!("{name:width$}  {:>9}  {}", megabytes(*bytes), folder.display()));
    }
}
