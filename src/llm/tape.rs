//! Model exchanges on disk, one JSON line each: written by `--llm-record` and `--llm-log`, and
//! answered from by `--llm-replay`.

#![expect(clippy::disallowed_methods, reason = "a recording is written as it grows")]

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::failure::{Code, Failure};
use super::request::{Reply, Request};
use crate::privacy::LOGS;
use crate::{disk, words};

#[derive(Serialize, Deserialize)]
struct Exchange {
    /// The request's last message, by which a replay finds its answer.
    prompt: String,
    reply: Reply,
}

/// Masks differ from one machine to the next, and a recording is for any.
fn prompt(request: &Request) -> String {
    request.messages.last().map(|message| LOGS.redact(&message.content)).unwrap_or_default()
}

pub struct Recorder {
    file: Mutex<File>,
    whole_requests: bool,
}

impl Recorder {
    /// A log is added to and holds whole requests; a recording starts afresh.
    pub fn open(path: &Path, is_log: bool) -> Result<Self> {
        path.parent().filter(|_| is_log).map(disk::create_private_folder).transpose()?;
        let file =
            File::options().create(true).write(true).append(is_log).truncate(!is_log).mode(0o600).open(path);
        Ok(Self {
            file: Mutex::new(file.with_context(|| format!("cannot write {}", path.display()))?),
            whole_requests: is_log,
        })
    }

    pub fn add(&self, request: &Request, reply: &Reply) -> std::io::Result<()> {
        let mut line = serde_json::json!(Exchange { prompt: prompt(request), reply: reply.clone() });
        if self.whole_requests {
            line["at"] = jiff::Timestamp::now().to_string().into();
            line["messages"] = serde_json::json!(request.messages);
        }
        self.file.lock().write_all(format!("{}\n", LOGS.mask_json(line.to_string())).as_bytes())
    }
}

pub struct Replay {
    path: PathBuf,
    left: Mutex<Vec<Exchange>>,
}

impl Replay {
    pub fn open(path: &Path) -> Result<Self> {
        let text = disk::read_text(path)?;
        let redacted = |old: Exchange| Exchange { prompt: LOGS.redact(&old.prompt), ..old };
        let lines = serde_json::Deserializer::from_str(&text).into_iter();
        let exchanges: Result<_, _> = lines.map(|line| line.map(redacted)).collect();
        Ok(Self {
            path: path.into(),
            left: Mutex::new(exchanges.with_context(|| format!("{} is not a recording", path.display()))?),
        })
    }

    pub fn answer(&self, request: &Request) -> Result<Reply, Failure> {
        let mut left = self.left.lock();
        let prompt = prompt(request);
        let found = left.iter().position(|exchange| exchange.prompt == prompt).ok_or_else(|| {
            let next =
                left.first().map_or("nothing".into(), |next| format!("{:?}", words::brief(&next.prompt, 80)));
            let path = self.path.display();
            let prompt = words::brief(&prompt, 80);
            Failure::new(
                Code::InvalidRequest,
                format!(
                    "{path} has no answer to {prompt:?} (it expects \
                     {next}); record it again with --llm-record"
                ),
            )
        })?;
        Ok(left.remove(found).reply)
    }
}
