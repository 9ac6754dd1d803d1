//! Downloads a model into a hidden folder, which takes its place in one step when all of it is checked.
//! A pull that was interrupted goes on from what that folder holds.

#![expect(clippy::disallowed_methods, reason = "the owner of pulled models")]

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::StatusCode;
use ring::digest;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use tokio::fs;
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;

use super::hub::{Hub, Promise};
use super::{engine, shelf};
use crate::settings::Settings;
use crate::{disk, net};

const OPTIONAL_FILES: [&str; 5] = [
    "modules.json",
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "tokenizer_config.json",
];
/// For a file whose size the hub does not give. The largest BERT models take under 3 GiB.
const MOST_BYTES: u64 = 16 << 30;
/// These are read whole. The largest tokenizers have 17 MB.
const MOST_JSON_BYTES: u64 = 64 << 20;

/// How far one file has come.
pub struct Fetched<'a> {
    pub file: &'a str,
    pub bytes: u64,
    pub total: Option<u64>,
}

/// Gives the model's folder. Dropping the future interrupts the pull.
pub async fn pull(settings: &Settings, name: &str, report: &mut dyn FnMut(Fetched)) -> Result<PathBuf> {
    let place = shelf::place(settings, name)?;
    let hub = Hub::new(name)?;
    let hidden = place.with_file_name(format!(".{}", name.replace('/', "--")));
    let staging = hidden.join("partial");
    disk::create_private_folder(&staging)?;
    let lock = std::fs::File::open(&hidden)?;
    lock.try_lock().with_context(|| format!("another ork is pulling {name}; wait for it"))?;

    let mut download = Download { hub, staging: &staging, report };
    download.all().await.with_context(|| format!("cannot pull {name}"))?;
    if renameat_with(CWD, &staging, CWD, &place, RenameFlags::EXCHANGE).is_err() {
        // There is no older copy, or the file system cannot swap.
        drop(fs::remove_dir_all(&place).await);
        fs::rename(&staging, &place).await.with_context(|| format!("cannot write {}", place.display()))?;
    }
    drop(fs::remove_dir_all(&hidden).await);
    Ok(place)
}

struct Download<'a> {
    hub: Hub,
    staging: &'a Path,
    report: &'a mut dyn FnMut(Fetched),
}

impl Download<'_> {
    async fn all(&mut self) -> Result<()> {
        ensure!(self.file("config.json").await?, "the hub has no such model; check the name");
        for file in OPTIONAL_FILES {
            self.file(file).await?;
        }
        // Before the large files.
        engine::check(self.staging)?;
        for file in ["tokenizer.json", "model.safetensors"] {
            ensure!(self.file(file).await?, "it has no {file}; choose a model that has");
        }
        Ok(())
    }

    /// Whether the model has the file.
    async fn file(&mut self, file: &str) -> Result<bool> {
        let path = self.staging.join(file);
        let mut kept = fs::metadata(&path).await.map_or(0, |partial| partial.len());
        loop {
            let Some((response, mut promise)) = self.hub.get(file, kept).await? else {
                drop(fs::remove_file(&path).await);
                return Ok(false);
            };
            if response.status() == StatusCode::OK {
                kept = 0;
            }
            // Only a hash shows that what was kept is of the same version.
            let is_usable = kept == 0 || (promise.hash.is_some() && response.status().is_success());
            if is_usable {
                promise.size = promise.size.or(response.content_length().map(|rest| kept + rest));
                self.receive(file, response, kept, promise.size).await?;
                let written = path.clone();
                if spawn_blocking(move || is_as_promised(&written, &promise)).await?? {
                    return Ok(true);
                }
            }
            fs::remove_file(&path).await?;
            if std::mem::take(&mut kept) == 0 {
                bail!("{file} does not have the size or hash that the hub gave; pull again");
            }
        }
    }

    /// Writes the body after the first `bytes` of the file. It stops once there are too many.
    async fn receive(
        &mut self,
        file: &str,
        mut response: reqwest::Response,
        mut bytes: u64,
        total: Option<u64>,
    ) -> Result<()> {
        let path = self.staging.join(file);
        let unwritable = || format!("cannot write {}", path.display());
        let broken = |error| anyhow!("{file} broke off: {}; pull again to go on", net::cause(&error));
        disk::create_private_folder(path.parent().unwrap_or(self.staging))?;
        let mut output = fs::File::options().create(true).append(true).open(&path).await?;
        output.set_len(bytes).await.with_context(unwritable)?;
        while bytes <= total.unwrap_or(u64::MAX)
            && let Some(chunk) = response.chunk().await.map_err(broken)?
        {
            bytes += chunk.len() as u64;
            ensure!(
                bytes <= MOST_JSON_BYTES || !file.ends_with(".json"),
                "{file} is larger than {} MiB",
                MOST_JSON_BYTES >> 20
            );
            ensure!(bytes <= MOST_BYTES, "{file} is larger than {} GiB", MOST_BYTES >> 30);
            output.write_all(&chunk).await.with_context(unwritable)?;
            output.flush().await.with_context(unwritable)?;
            (self.report)(Fetched { file, bytes, total });
        }
        output.sync_all().await.with_context(unwritable)
    }
}

fn is_as_promised(path: &Path, promise: &Promise) -> Result<bool> {
    let mut file = std::fs::File::open(path)?;
    let size = file.metadata()?.len();
    if promise.size.is_some_and(|promised| promised != size) {
        return Ok(false);
    }
    let Some(hash) = &promise.hash else { return Ok(true) };
    let mut hasher = digest::Context::new(&digest::SHA256);
    if hash.len() == 40 {
        hasher = digest::Context::new(&digest::SHA1_FOR_LEGACY_USE_ONLY);
        hasher.update(format!("blob {size}\0").as_bytes());
    }
    let mut buffer = vec![0; 1 << 16];
    while let read @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..read]);
    }
    Ok(hasher.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect::<String>() == *hash)
}
