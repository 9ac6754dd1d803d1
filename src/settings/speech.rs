//! `Orkeon:Speech`.

use super::values::{HttpUrl, section};

const RECORDER: &str = "rec -q -t raw -r 16000 -b 16 -c 1 -e signed -L -";

section! {
    Speech {
        /// An OpenAI-compatible audio endpoint. Without one, a speech server's MCP tools are used.
        base_url: Option<HttpUrl>,
        api_key_env_var: Option<String>,
        transcription_model: String = "whisper-1".into(),
        speech_model: String = "tts-1".into(),
        voice: String = "alloy".into(),
        /// How much of a text is read aloud.
        max_chars: usize = 1200,
        /// A program and its arguments. It writes the microphone to stdout: 16 kHz, mono, signed 16 bits, little-endian.
        recorder: Vec<String> = RECORDER.split(' ').map(String::from).collect(),
        /// A program and its arguments, to which the name of a WAV file is added.
        player: Vec<String> = if cfg!(target_os = "macos") { vec!["afplay".into()] } else { vec!["play".into(), "-q".into()] },
        /// The level, from 0 to 1, below which the microphone counts as silent.
        silence_level: f64 = 0.01,
    }
}
