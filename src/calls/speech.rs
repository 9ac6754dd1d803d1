//! The `speech` service.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Call, answer, unknown};
use crate::caller::Kind;
use crate::console::Level;
use crate::gate::{Effect, Narrowed, Typed};
use crate::privacy::{CREDENTIALS, Channel};
use crate::speech::{self, devices, endpoint};

pub async fn serve(call: &Call, name: &str) -> Result<Value> {
    let settings = &call.host.settings;
    let section = &settings.orkeon.speech;
    if name == "hasEndpoint" {
        return answer(section.base_url.is_some());
    }
    ensure!(call.caller.nearest::<Narrowed>().is_none(), "a script with `permissions` cannot use speech");
    match name {
        "transcribe" => {
            let path: String = call.get("path")?;
            let file = call.host.mounts.resolve(&path, crate::mounts::WORKSPACE)?;
            call.authorise("file_read", json!({ "path": path }), Effect::Read(file.clone()), &path, None)
                .await?;
            let name = file.asked.rsplit('/').next().unwrap_or_default().to_owned();
            let audio = tokio::task::spawn_blocking(move || file.read()).await??;
            answer(endpoint::transcribe(section, name, audio, call.all()?).await?)
        }
        "dictate" => {
            let is_typed = call
                .caller
                .nearest::<Typed>()
                .is_some_and(|typed| typed.0.trim_start().to_lowercase().starts_with("/voice"));
            // The line may also have started a turn, whose model and hooks are not the user.
            let is_direct = call
                .caller
                .chain()
                .all(|step| matches!(step.kind(), Kind::User | Kind::Step | Kind::Command));
            ensure!(is_typed && is_direct, "the microphone opens only when the user types /voice");
            let max = call.get::<Option<f64>>("max")?.unwrap_or(60.0).clamp(1.0, 600.0);
            let silence = call.get::<Option<f64>>("silence")?.unwrap_or(2.0);
            let audio = devices::record(settings, max, silence).await?;
            answer(endpoint::transcribe(section, "dictation.wav".into(), audio, call.all()?).await?)
        }
        "say" => say(call).await,
        "stop" => {
            devices::stop();
            answer(())
        }
        _ => unknown(name),
    }
}

/// Gives whether there was anything to read.
async fn say(call: &Call) -> Result<Value> {
    let settings = &call.host.settings;
    let guard = CREDENTIALS.on(Channel::ExternalOutput);
    let text: String = call.get("text")?;
    guard.check("the text", &text)?;
    let words = speech::spoken(&guard.redact(&text), settings.orkeon.speech.max_chars);
    if words.is_empty() {
        return answer(false);
    }
    let voice: Option<String> = call.get("voice")?;
    let audio = endpoint::synthesise(&settings.orkeon.speech, &words, voice.as_deref()).await?;
    let file = call.host.mounts.resolve("/output/speech.wav", "/")?;
    file.replace(std::io::Cursor::new(audio), None)?;
    let playing = devices::play(settings, &file.real)?;
    if !call.caller.console().interactive() {
        // The process would end, and cut the reading off.
        playing.await?;
        return answer(true);
    }
    let user = call.host.user.clone();
    call.host.chores.spawn(async move {
        tokio::select! {
            Err(error) = playing => user.notice(Level::Warn, &error.to_string()),
            () = user.ended() => {}
        }
    });
    answer(true)
}
