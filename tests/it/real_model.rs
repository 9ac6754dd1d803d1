//! Tool loops on a real model. Give `ORK_TEST_MODEL_URL`, a llama.cpp server's address, and run
//! `cargo test real_model -- --ignored --test-threads 1 --nocapture`.

use crate::support::*;

fn reads_a_file(provider: &str, native: bool) {
    let project = Project::new();
    let url = std::env::var("ORK_TEST_MODEL_URL").expect("ORK_TEST_MODEL_URL is not set");
    project.settings(json!({ "Llm": { "BaseUrl": url, "Model": "local", "Provider": provider, "NativeToolCalling": native, "Temperature": 0, "MaxTokens": 120 } }));
    let ask = "ctx.llm.act('Read the file note.txt and tell me the code word in it.', { tools: ['file_read'], maxIterations: 4 })";
    let ran = project
        .write("note.txt", "The code word is marmalade.")
        .command("word", &format!("return ctx.continue((await {ask}).output);"))
        .print("/word");
    println!("{provider}, native calls {native}: {ran}");
    contains(ran.ok().says("file_read").out.to_lowercase(), "marmalade");
}

#[test]
#[ignore = "needs a real model"]
fn chat_completions() {
    reads_a_file("openai", true);
}

#[test]
#[ignore = "needs a real model"]
fn responses() {
    reads_a_file("openai-responses", true);
}

#[test]
#[ignore = "needs a real model"]
fn anthropic_messages() {
    reads_a_file("anthropic", true);
}

#[test]
#[ignore = "needs a real model"]
fn calls_as_text() {
    reads_a_file("openai", false);
}
