//! `/audio/transcriptions` and `/audio/speech`.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::RequestBuilder;
use reqwest::multipart::{Form, Part};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::settings::{self, Speech};
use crate::{net, words};

/// An hour of audio takes a CPU many minutes.
const PATIENCE: Duration = Duration::from_secs(3600);
const MAX_REPLY_BYTES: usize = 128 << 20;

#[derive(Deserialize)]
pub struct Hints {
    language: Option<String>,
    /// Words to spell right.
    prompt: Option<String>,
}

/// The server tells the format by the file's name.
pub async fn transcribe(speech: &Speech, name: String, audio: Vec<u8>, hints: Hints) -> Result<String> {
    let mut form =
        Form::new().text("model", speech.transcription_model.clone()).text("response_format", "json");
    for (field, value) in [("language", hints.language), ("prompt", hints.prompt)] {
        form = value.into_iter().fold(form, |form, value| form.text(field, value));
    }
    let form = form.part("file", Part::bytes(audio).file_name(name));
    let reply = post(speech, "/audio/transcriptions", |request| request.multipart(form)).await?;
    let reply: Value = net::json::parse(&reply).context("the speech server's reply cannot be read")?;
    Ok(reply["text"].as_str().context("the speech server's reply has no text")?.trim().into())
}

/// A WAV file.
pub async fn synthesise(speech: &Speech, text: &str, voice: Option<&str>) -> Result<Vec<u8>> {
    let voice = voice.unwrap_or(&speech.voice);
    let body =
        json!({ "model": speech.speech_model, "input": text, "voice": voice, "response_format": "wav" });
    let audio = post(speech, "/audio/speech", |request| request.json(&body)).await?;
    ensure!(audio.starts_with(b"RIFF"), "the speech server's reply is not a WAV file");
    Ok(audio)
}

async fn post(
    speech: &Speech,
    path: &str,
    fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
) -> Result<Vec<u8>> {
    let base = speech.base_url.as_ref().context("Orkeon:Speech:BaseUrl is not set")?;
    let mut request = fill(net::client_for(&base.0).build()?.post(base.with(path)).timeout(PATIENCE));
    if let Some(name) = &speech.api_key_env_var {
        let key = settings::variable(name)
            .with_context(|| format!("the variable {name} holds no key for the speech server"))?;
        request = request.bearer_auth(key.trim());
    }
    let unreachable =
        |error| anyhow!("cannot reach the speech server at Orkeon:Speech:BaseUrl: {}", net::cause(&error));
    let response = request.send().await.map_err(unreachable)?;
    let status = response.status();
    let (body, is_cut) = net::read_body(response, MAX_REPLY_BYTES).await.map_err(unreachable)?;
    ensure!(!is_cut, "the speech server's reply is larger than {} MiB", MAX_REPLY_BYTES >> 20);
    if !status.is_success() {
        let error: Value = net::json::parse(&body).unwrap_or_default();
        let why =
            error["error"]["message"].as_str().map_or_else(|| String::from_utf8_lossy(&body), Into::into);
        anyhow::bail!("the speech server answered {status}: {}", words::brief(&why, 300));
    }
    Ok(body)
}
