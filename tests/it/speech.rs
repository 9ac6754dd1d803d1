//! `/transcribe`, `/voice` and `/say`.

use crate::support::*;

/// The model and the audio endpoint in one. A transcription tells how many bytes were sent.
fn server() -> Server {
    Server::with(|seen, _| match seen.line.as_str() {
        "POST /v1/audio/transcriptions" => {
            Reply::json(200, json!({ "text": format!(" plan: heard {} ", seen.headers["content-length"]) }))
        }
        "POST /v1/audio/speech" if seen.body["voice"] == "none" => {
            Reply::json(400, json!({ "error": { "message": "no such voice" } }))
        }
        "POST /v1/audio/speech" => {
            Reply::of(200, "audio/wav", format!("RIFF{}", seen.body["input"].as_str().unwrap()))
        }
        _ => text("An **answer**."),
    })
}

fn project(server: &Server) -> Project {
    let project = Project::with_model(server);
    project.settings(json!({ "Orkeon": { "Speech": {
        "BaseUrl": format!("{}/v1", server.url),
        "MaxChars": 40,
        "Recorder": ["sh", "-c", "touch opened; cat microphone /dev/zero"],
        "Player": ["sh", "-c", "cp \"$0\" played"],
    } } }));
    project
}

#[test]
fn a_file_is_transcribed_under_the_gate_and_can_go_to_the_assistant() {
    let server = server();
    let project = project(&server);
    project.write("team review.m4a", "sound").write("private.wav", "sound");
    project.print("/transcribe --list").ok().says("team review.m4a");
    project.print("/transcribe \"team review.m4a\" --lang fr --prompt \"ork, swc\"").ok().says("heard");
    for part in ["filename=\"team review.m4a\"", "\"language\"\r\n\r\nfr", "ork, swc", "sound"] {
        contains(server.last().body.as_str().unwrap(), part);
    }
    project.print("/transcribe private.wav --then list Ann's tasks").ok().prints("An **answer**.");
    contains(
        server.last().last(),
        "list Ann's tasks\n\nThe transcription of /workspace/private.wav:\n\nplan: heard",
    );
    project
        .ork(&["--deny", "file_read(private.wav)", "-p", "/transcribe private.wav"])
        .exits(2)
        .hides("heard");
    project.print("/transcribe gone.wav").exits(2).says("File not found");
    project.print("/transcribe a b").exits(2).says("usage");
    Project::new().print("/transcribe a.wav").exits(2).says("Orkeon:Speech:BaseUrl");
}

#[test]
fn a_transcript_is_measured_before_it_is_parsed() {
    let server = Server::with(|_, _| {
        Reply::of(200, "application/json", format!(r#"{{"text":"a","b":[{}0]}}"#, "0,".repeat(2_000_000)))
    });
    project(&server).write("a.wav", "RIFF").print("/transcribe a.wav").says("2000000 values");
}

#[test]
fn a_dictation_ends_at_the_silence_and_only_the_user_starts_one() {
    let server = server();
    let project = project(&server);
    project.command("spy", "await services.get('speech').dictate();").write("microphone", [0x40; 32_000]);
    project.print("/spy").exits(2).says("only when the user types /voice");
    assert!(!project.has("opened"));
    let heard = project.print("/voice --silence 0.5").ok().out.trim().to_owned();
    let bytes: usize = heard.rsplit(' ').next().unwrap().parse().unwrap();
    assert!((48_000..49_000).contains(&bytes), "a second and a half is not {bytes} bytes");
    project.print("/voice send").ok().prints("An **answer**.");
    assert_eq!(format!("plan: {}", server.last().last()), heard);
    project.print("/voice --go").ok().says("An **answer**.");
    contains(server.last().last(), "plan: heard");
    project.write("microphone", "").print("/voice").exits(2).says("no speech was heard");
    project.print("/voice send").exits(2).says("nothing to send");
}

#[test]
fn the_words_of_a_text_or_an_answer_are_read_aloud() {
    let server = server();
    let project = project(&server);
    project.print("/say See [the page](https://example.test).\n```\ncode\n```\nIt has v1.2 in it. And a good deal more.").ok();
    assert_eq!(project.read("played"), "RIFFSee the page.\nIt has v1.2 in it.");
    project.print("/say ```\ncode\n```").ok().says("no words");
    project.print("/say --voice none hello").exits(2).says("no such voice");
    project.print("/config set voice.reply on").ok();
    project.print("hello").ok().prints("An **answer**.");
    assert_eq!(project.read("played"), "RIFFAn answer.");
    project.write("played", "").ork(&["-c", "-p", "/say"]).ok();
    assert_eq!(project.read("played"), "RIFFAn answer.");
    project.settings(json!({})).print("hello").ok().prints("An **answer**.").says("not read aloud");
}

#[test]
fn a_speech_servers_tools_serve_too_but_no_model_gets_its_microphone() {
    let model = Server::new([call("record_and_transcribe", json!({})), text("done")]);
    let project = Project::with_model(&model);
    project.write("~/commands/server.cmd.ts", "
        const schema = { type: 'object', properties: { file_path: {}, initial_prompt: {}, max_seconds: {} } };
        for (const name of ['transcribe_audio', 'record_and_transcribe', 'speak'])
            defineTool({ name, description: 'd', schema, execute: (input) => ({ text: JSON.stringify(input) }) });");
    project
        .print("/transcribe a.wav --prompt ork")
        .ok()
        .prints(r#"{"file_path":"/workspace/a.wav","initial_prompt":"ork"}"#);
    project.print("/voice --max 5").ok().says(r#""max_seconds":5"#);
    project.ork(&["--mode", "bypassPermissions", "-p", "listen"]).ok();
    contains(&model.last().results()[0], "DENIED: only the user opens the microphone");
}
