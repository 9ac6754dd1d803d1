//! The microphone and the speaker.

#![expect(
    clippy::disallowed_methods,
    reason = "the user's own recorder and player need the devices that a sandbox hides"
)]

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio_util::sync::CancellationToken;

use crate::settings::Settings;
use crate::words;

const SAMPLES_A_SECOND: u32 = 16_000;
const FRAMES_A_SECOND: f64 = 20.0;
const FRAME_BYTES: usize = 1600;
/// A recording in which nobody has spoken ends after this long.
const PATIENCE_SECONDS: f64 = 10.0;

/// Stops what the speaker plays. A process has one speaker.
static PLAYING: Mutex<Option<CancellationToken>> = Mutex::new(None);

fn start(settings: &Settings, key: &str, words: &[String], file: Option<&Path>) -> Result<Child> {
    let (program, args) =
        words.split_first().with_context(|| format!("Orkeon:Speech:{key} names no program"))?;
    let mut command = std::process::Command::new(program);
    settings.without_secrets(&mut command).args(args).args(file);
    command
        .stdin(Stdio::null())
        .stdout(if file.is_some() { Stdio::null() } else { Stdio::piped() })
        .stderr(Stdio::piped());
    let child = Command::from(command).kill_on_drop(true).spawn();
    child.with_context(|| {
        format!("cannot start {program}; install SoX, or name another program in Orkeon:Speech:{key}")
    })
}

async fn finish(child: Child, what: &str) -> Result<()> {
    let output = child.wait_with_output().await?;
    let why = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "the {what} failed ({}): {}",
        output.status,
        words::last_lines(&why, 3).trim()
    );
    Ok(())
}

/// Records until speech has been followed by `silence` seconds of none. Gives a WAV file.
pub async fn record(settings: &Settings, max: f64, silence: f64) -> Result<Vec<u8>> {
    // The microphone would hear it.
    stop();
    let speech = &settings.orkeon.speech;
    let mut recorder = start(settings, "Recorder", &speech.recorder, None)?;
    let mut microphone = recorder.stdout.take().context("the recorder has no output")?;
    let mut samples = Vec::new();
    let mut last_speech = None;
    loop {
        let mut frame = [0; FRAME_BYTES];
        let read = tokio::time::timeout(
            Duration::from_secs_f64(PATIENCE_SECONDS),
            microphone.read_exact(&mut frame),
        );
        if read.await.context("the recorder gives no sound")?.is_err() {
            finish(recorder, "recorder").await?;
            break;
        }
        samples.extend(frame);
        let now = (samples.len() / FRAME_BYTES) as f64 / FRAMES_A_SECOND;
        if level(&frame) >= speech.silence_level {
            last_speech = Some(now);
        }
        if now >= max.min(last_speech.map_or(PATIENCE_SECONDS, |last| last + silence)) {
            break;
        }
    }
    if last_speech.is_none() {
        bail!("no speech was heard; if the microphone is faint, lower Orkeon:Speech:SilenceLevel");
    }
    Ok(wav(&samples))
}

fn level(frame: &[u8]) -> f64 {
    let (samples, _) = frame.as_chunks();
    let energy: f64 =
        samples.iter().map(|sample| (f64::from(i16::from_le_bytes(*sample)) / 32_768.0).powi(2)).sum();
    (energy / samples.len() as f64).sqrt()
}

fn wav(samples: &[u8]) -> Vec<u8> {
    let word = |number: u32| number.to_le_bytes();
    let length = samples.len() as u32;
    // Plain samples on one channel; then the rates; then two bytes and sixteen bits to a sample.
    let format = [word(16), [1, 0, 1, 0], word(SAMPLES_A_SECOND), word(SAMPLES_A_SECOND * 2), [2, 0, 16, 0]];
    let header =
        [&[*b"RIFF", word(36 + length), *b"WAVE", *b"fmt "][..], &format, &[*b"data", word(length)]].concat();
    [header.as_flattened(), samples].concat()
}

/// Starts to play a file, in the place of what plays now. The future ends when that does.
pub fn play(settings: &Settings, file: &Path) -> Result<impl Future<Output = Result<()>> + use<>> {
    stop();
    let player = start(settings, "Player", &settings.orkeon.speech.player, Some(file))?;
    let stopped = PLAYING.lock().insert(CancellationToken::new()).clone();
    Ok(async move { stopped.run_until_cancelled(finish(player, "player")).await.unwrap_or(Ok(())) })
}

pub fn stop() {
    PLAYING.lock().take().inspect(|playing| playing.cancel());
}
