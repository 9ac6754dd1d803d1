//! Local models: pulled from a hub on loopback, and run from a tiny BERT that is made here.

use std::collections::HashMap;
use std::sync::Arc;

use ork::words::digest;

use crate::support::*;

const NAME: &str = "me/tiny";
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const WORDS: [&str; 7] = ["[UNK]", "[CLS]", "[SEP]", "red", "green", "blue", "cafe"];

type Files = HashMap<&'static str, Vec<u8>>;

/// One layer, 8 wide, with a cross-encoder's head.
fn weights() -> Vec<u8> {
    let mut shapes: Vec<(String, Vec<usize>)> = Vec::new();
    for (table, rows) in [("word", WORDS.len()), ("position", 16), ("token_type", 2)] {
        shapes.push((format!("bert.embeddings.{table}_embeddings.weight"), vec![rows, 8]));
    }
    let mut add = |name: &str, shape: &[usize]| {
        shapes.push((format!("{name}.weight"), shape.into()));
        shapes.push((format!("{name}.bias"), vec![shape[0]]));
    };
    add("bert.embeddings.LayerNorm", &[8]);
    add("bert.pooler.dense", &[8, 8]);
    add("classifier", &[1, 8]);
    for part in ["query", "key", "value"] {
        add(&format!("bert.encoder.layer.0.attention.self.{part}"), &[8, 8]);
    }
    add("bert.encoder.layer.0.intermediate.dense", &[8, 8]);
    for part in ["attention.output", "output"] {
        add(&format!("bert.encoder.layer.0.{part}.dense"), &[8, 8]);
        add(&format!("bert.encoder.layer.0.{part}.LayerNorm"), &[8]);
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut header = json!({});
    let mut data = Vec::new();
    for (name, shape) in shapes {
        let start = data.len();
        data.extend(
            (0..shape.iter().product()).flat_map(|_: usize| (random.f32() * 2.0 - 1.0).to_le_bytes()),
        );
        header[name] = json!({ "dtype": "F32", "shape": shape, "data_offsets": [start, data.len()] });
    }
    let header = header.to_string().into_bytes();
    [header.len().to_le_bytes().into(), header, data].concat()
}

fn tiny() -> Files {
    let config = json!({
        "model_type": "bert", "vocab_size": WORDS.len(), "type_vocab_size": 2, "hidden_size": 8,
        "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2,
        "max_position_embeddings": 16, "hidden_act": "gelu",
    });
    let vocabulary: HashMap<_, _> = WORDS.into_iter().zip(0..).collect();
    let tokenizer = json!({
        "normalizer": {
            "type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "strip_accents": null,
            "lowercase": true,
        },
        "pre_tokenizer": { "type": "BertPreTokenizer" },
        "post_processor": { "type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2] },
        "model": {
            "type": "WordPiece", "vocab": vocabulary, "unk_token": "[UNK]",
            "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
        },
    });
    Files::from([
        ("config.json", config.to_string().into()),
        ("tokenizer.json", tokenizer.to_string().into()),
        ("sentence_bert_config.json", r#"{ "max_seq_length": 6 }"#.into()),
        ("model.safetensors", weights()),
    ])
}

fn bytes(status: u16, body: &[u8]) -> Reply {
    Reply { chunks: vec![body.into()], ..Reply::of(status, "application/octet-stream", "") }
}

/// Serves small files itself and, like the real one, leaves the weights to a storage server.
fn hub(files: Files, storage: &Server) -> Server {
    let files = Arc::new(files);
    let location = format!("{}/blob", storage.url);
    Server::with(move |seen, _| {
        let file = seen.line.strip_prefix("GET /me/tiny/resolve/").and_then(|rest| rest.split_once('/'));
        let reply = match file.and_then(|(_, name)| files.get_key_value(name)) {
            None => bytes(404, b""),
            Some((&"model.safetensors", body)) => bytes(302, b"")
                .header("location", &location)
                .header("x-linked-etag", &format!("\"{}\"", digest(body)))
                .header("x-linked-size", &body.len().to_string()),
            Some((_, body)) => bytes(200, body),
        };
        reply.header("x-repo-commit", COMMIT)
    })
}

fn pulling_from(storage: &Server) -> (Project, Server) {
    let hub = hub(tiny(), storage);
    (Project::new().env("HF_ENDPOINT", &hub.url), hub)
}

fn pull(project: &Project) -> Ran {
    project.ork(&["models", "pull", NAME])
}

fn pulled_weights(project: &Project) -> Vec<u8> {
    std::fs::read(project.path("~/models/me/tiny/model.safetensors")).unwrap()
}

fn embed(project: &Project, model: &str, arguments: &str) -> Ran {
    project.settings(json!({ "Llm": { "EmbeddingModel": format!("local:{model}") } }));
    let body = format!("return ctx.continue(JSON.stringify(await ctx.llm.embed({arguments})))");
    project.command("vectors", &body).print("/vectors")
}

#[test]
fn a_pull_takes_one_version_and_shows_the_token_only_to_the_hub() {
    let storage = Server::new([bytes(200, &weights()).header("etag", &digest(b"not the file"))]);
    let (project, hub) = pulling_from(&storage);
    let project = project.env("HF_TOKEN", "made-up");
    project.ork(&["models", "list"]).ok().says("ork models pull");
    pull(&project).ok();
    assert_eq!(pulled_weights(&project), weights());
    project.ork(&["models", "list"]).ok().says(NAME);
    assert!(hub.seen().iter().all(|seen| seen.headers["authorization"] == "Bearer made-up"));
    assert!(hub.seen()[1..].iter().all(|seen| seen.line.contains(COMMIT)));
    assert!(!storage.last().headers.contains_key("authorization"));
}

#[test]
fn a_pull_waits_for_a_busy_server() {
    let busy = |status| bytes(status, b"").header("retry-after", "0");
    let storage = Server::new([busy(429), busy(503), bytes(200, &weights())]);
    let (project, _hub) = pulling_from(&storage);
    pull(&project).ok();
    assert_eq!(pulled_weights(&project), weights());
}

#[test]
fn a_damaged_download_leaves_the_old_copy() {
    let mut flipped = weights();
    flipped[100] ^= 1;
    let endless = Reply { hangs: true, ..bytes(200, &weights().repeat(2)) };
    let whole = bytes(200, &weights());
    let storage = Server::new([whole.clone(), bytes(200, &flipped), bytes(200, b"short"), endless, whole]);
    let (project, _hub) = pulling_from(&storage);
    pull(&project).ok();
    for _ in 0..3 {
        pull(&project).exits(1).says("size or hash");
        assert_eq!(pulled_weights(&project), weights());
    }
    pull(&project).ok();
}

#[test]
fn an_interrupted_pull_goes_on() {
    let stalled = Reply { hangs: true, ..bytes(200, &weights()[..1000]) };
    let storage = Server::new([stalled, bytes(206, &weights()[1000..])]);
    let (project, _hub) = pulling_from(&storage);
    let mut terminal = Pty::start(&project, &["models", "pull", NAME]);
    terminal.shows("model.safetensors [#");
    pull(&project).exits(1).says("another ork is pulling");
    terminal.press("\x03");
    terminal.exits(130);
    project.ork(&["models", "list"]).says("No model");
    pull(&project).ok();
    assert_eq!(storage.last().headers["range"], "bytes=1000-");
    assert_eq!(pulled_weights(&project), weights());
}

#[test]
fn a_file_that_is_read_whole_has_a_limit_of_its_own() {
    let hub = Server::with(|_, _| bytes(200, &vec![b' '; 65 << 20]).header("x-repo-commit", COMMIT));
    pull(&Project::new().env("HF_ENDPOINT", &hub.url)).exits(1).says("config.json is larger than 64 MiB");
}

#[test]
fn a_pull_says_what_is_wrong() {
    let storage = Server::new([bytes(403, b"")]);
    let (project, _hub) = pulling_from(&storage);
    for name in ["tiny", "../tiny", "me/..", "me/tiny/more", "me/tiny?x"] {
        project.ork(&["models", "pull", name]).exits(1).says("OWNER/NAME");
    }
    project.ork(&["models", "pull", "me/other"]).exits(1).says("no such model");
    pull(&project).exits(1).says("HF_TOKEN");
}

#[cfg(not(feature = "local-models"))]
#[test]
fn without_the_feature_the_error_names_it() {
    embed(&Project::new(), NAME, "['red']").exits(2).says("--features local-models");
}

#[cfg(feature = "local-models")]
mod running {
    use super::*;

    fn with_folder() -> Project {
        let project = Project::new();
        for (name, body) in tiny() {
            project.write(&format!("~/tiny/{name}"), body);
        }
        project
    }

    fn vectors(project: &Project, texts: &str) -> Vec<Vec<f32>> {
        serde_json::from_value(embed(project, "./tiny", texts).ok().json()).unwrap()
    }

    fn same(one: &[f32], other: &[f32]) -> bool {
        one.iter().zip(other).all(|(one, other)| (one - other).abs() < 1e-5)
    }

    #[test]
    fn vectors_are_unit_truncated_and_in_order() {
        let project = with_folder();
        let texts = "['', 'CAFÉ', 'cafe', 'red '.repeat(9999), 'red red red red', 'red red red']";
        let all = vectors(&project, &format!("Array(100).fill({texts}).flat()"));
        assert_eq!(all.len(), 600);
        for (place, vector) in all.iter().enumerate() {
            assert!((vector.iter().map(|part| part * part).sum::<f32>() - 1.0).abs() < 1e-5);
            assert!(same(vector, &all[place % 6]));
        }
        assert!(same(&all[1], &all[2]) && same(&all[3], &all[4]) && !same(&all[4], &all[5]));
        assert!(same(&all[2], &vectors(&project, "['cafe']")[0]));
    }

    #[test]
    fn pooling_follows_the_model() {
        let project = with_folder();
        let unstated = vectors(&project, "['red blue']");
        project.write("~/tiny/modules.json", r#"[{ "type": "models.Pooling", "path": "1_Pooling" }]"#);
        for (config, is_mean) in [
            (json!({ "pooling_mode_mean_tokens": true, "pooling_mode_cls_token": false }), true),
            (json!({ "pooling_mode_cls_token": true }), false),
            (json!({ "pooling_mode": "max" }), false),
        ] {
            project.write("~/tiny/1_Pooling/config.json", config.to_string());
            assert_eq!(same(&unstated[0], &vectors(&project, "['red blue']")[0]), is_mean, "{config}");
        }
    }

    #[test]
    fn scores_depend_on_the_query_and_the_passage() {
        let project = with_folder();
        let scores = |query: &str| -> Vec<f32> {
            let input = json!({ "query": query, "texts": ["red", "blue", "red"] }).to_string();
            serde_json::from_value(project.piped(&["models", "run", "./tiny"], &input).ok().json()).unwrap()
        };
        let green = scores("green");
        assert!(green.iter().all(|score| (0.0..1.0).contains(score)));
        assert!(same(&green[..1], &green[2..]) && !same(&green[..1], &green[1..]));
        assert!(!same(&green, &scores("cafe")));
    }

    #[test]
    fn nothing_is_pulled_unasked() {
        let (project, hub) = pulling_from(&Server::new([bytes(200, &weights())]));
        embed(&project, NAME, "['red']").exits(2).says("ork models pull me/tiny");
        assert!(hub.seen().is_empty());
        pull(&project).ok();
        embed(&project, NAME, "['red']").ok();
    }

    #[test]
    fn a_script_cannot_name_a_folder() {
        let project = with_folder().env("ORKEON_Llm__BaseUrl", &Server::new([text("")]).url);
        let project = project.env("ORKEON_Llm__Model", "mock");
        embed(&project, NAME, "['red'], { llm: { model: 'local:./tiny' } }")
            .exits(2)
            .says("only the settings");
    }

    #[test]
    fn a_model_that_cannot_run_says_why() {
        for (file, body, error) in [
            ("config.json", r#"{ "model_type": "gpt2" }"#, "its type is gpt2"),
            ("config.json", "{", "cannot read config.json"),
            ("modules.json", r#"[{ "type": "models.Dense" }]"#, "Dense module"),
            ("tokenizer.json", "{}", "cannot read tokenizer.json"),
            ("model.safetensors", "short", "cannot read model.safetensors"),
        ] {
            let project = with_folder();
            project.write(&format!("~/tiny/{file}"), body);
            embed(&project, "./tiny", "['red']").exits(2).says(error);
        }
    }
}
