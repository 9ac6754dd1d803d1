//! Reads how a model is to be run from its JSON files, as sentence-transformers does.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

const KINDS: [&str; 3] = ["bert", "roberta", "xlm-roberta"];
const WAY_OUT: &str = "choose a model such as sentence-transformers/all-MiniLM-L6-v2";

/// From config.json.
#[derive(Deserialize)]
pub struct Shape {
    pub model_type: String,
    pub vocab_size: usize,
    pub type_vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub max_position_embeddings: usize,
    pub hidden_act: candle_nn::Activation,
    pub layer_norm_eps: Option<f64>,
    pad_token_id: Option<usize>,
}

impl Shape {
    /// RoBERTa counts positions from after its padding token.
    pub fn first_position(&self) -> usize {
        if self.model_type == "bert" { 0 } else { self.pad_token_id.unwrap_or(1).saturating_add(1) }
    }
}

pub enum Pooling {
    First,
    Last,
    Mean,
    Max,
}

pub struct Recipe {
    pub shape: Shape,
    pub pooling: Pooling,
    pub most_tokens: usize,
    pub lowers_case: bool,
    /// Goes before each text that is embedded.
    pub prompt: String,
    /// Whether a cross-encoder's scores skip the sigmoid.
    pub gives_logits: bool,
}

impl Recipe {
    pub fn read(folder: &Path) -> Result<Self> {
        let config = json(folder, "config.json")?;
        let shape = shape(&config)?;
        let sentence = json(folder, "sentence_bert_config.json")?;
        let usage = json(folder, "config_sentence_transformers.json")?;
        let tokenizer = json(folder, "tokenizer_config.json")?;
        let stated = sentence["max_seq_length"].as_u64().or(tokenizer["model_max_length"].as_u64());
        let positions = shape.max_position_embeddings.saturating_sub(shape.first_position());
        let prompt = usage["default_prompt_name"].as_str().and_then(|name| usage["prompts"][name].as_str());
        let prompt = prompt.unwrap_or_default();
        let activation = usage["activation_fn"]
            .as_str()
            .or(config["sentence_transformers"]["activation_fn"].as_str())
            .or(config["sbert_ce_default_activation_function"].as_str());
        Ok(Self {
            shape,
            pooling: pooling(folder, prompt)?,
            most_tokens: stated.map_or(positions, |stated| positions.min(stated as usize)),
            lowers_case: sentence["do_lower_case"] == true,
            prompt: prompt.into(),
            gives_logits: activation.is_some_and(|name| name.ends_with("Identity")),
        })
    }
}

/// Null for a file that is not there.
#[expect(clippy::disallowed_methods, reason = "the owner of a model's files")]
fn json(folder: &Path, name: &str) -> Result<Value> {
    let read = || match std::fs::read_to_string(folder.join(name)) {
        Err(error) if error.kind() == ErrorKind::NotFound => anyhow::Ok(Value::Null),
        text => Ok(serde_json::from_str(text?.trim_start_matches('\u{feff}'))?),
    };
    read().with_context(|| format!("cannot read {name}"))
}

fn shape(config: &Value) -> Result<Shape> {
    let kind = config["model_type"].as_str().context("it has no config.json with a model_type")?;
    ensure!(KINDS.contains(&kind), "its type is {kind}, but ork runs only {}; {WAY_OUT}", KINDS.join(", "));
    let positions = config["position_embedding_type"].as_str().unwrap_or("absolute");
    ensure!(positions == "absolute", "ork cannot run its {positions} positions; {WAY_OUT}");
    let shape = Shape::deserialize(config).context("cannot read config.json")?;
    ensure!(
        shape.hidden_size.checked_rem(shape.num_attention_heads) == Some(0),
        "config.json: num_attention_heads does not divide hidden_size"
    );
    Ok(shape)
}

fn pooling(folder: &Path, prompt: &str) -> Result<Pooling> {
    let mut config = Value::Null;
    for module in json(folder, "modules.json")?.as_array().into_iter().flatten() {
        match module["type"].as_str().unwrap_or_default().rsplit('.').next().unwrap_or_default() {
            "Transformer" | "Normalize" => {}
            "Pooling" => {
                let name = format!("{}/config.json", module["path"].as_str().unwrap_or("1_Pooling"));
                config = json(folder, &name)?;
                ensure!(config.is_object(), "it has no {name}");
            }
            other => bail!("ork cannot run its {other} module; {WAY_OUT}"),
        }
    }
    ensure!(
        prompt.is_empty() || config["include_prompt"] != false,
        "ork cannot leave its prompt out of the pooling; {WAY_OUT}"
    );
    // Older files have a flag for each mode.
    let flags = config.as_object().into_iter().flatten().filter(|(_, on)| **on == true);
    let modes: Vec<_> = match &config["pooling_mode"] {
        Value::String(mode) => vec![mode.as_str()],
        Value::Array(modes) => modes.iter().filter_map(Value::as_str).collect(),
        _ => flags.filter_map(|(name, _)| name.strip_prefix("pooling_mode_")).collect(),
    };
    Ok(match modes[..] {
        // Dividing by the root of the length gives the same unit vector.
        [] | ["mean" | "mean_tokens" | "mean_sqrt_len_tokens"] => Pooling::Mean,
        ["cls" | "cls_token"] => Pooling::First,
        ["max" | "max_tokens"] => Pooling::Max,
        ["lasttoken"] => Pooling::Last,
        _ => bail!("ork cannot pool by {}; {WAY_OUT}", modes.join(" and ")),
    })
}
