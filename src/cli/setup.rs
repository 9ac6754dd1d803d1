//! `ork setup`. The file that it writes names the key's variable, never the key.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::flags::Flags;
use super::{ask, confirm, orca, say};
use crate::caller::Caller;
use crate::console::{Console, Format, Plain};
use crate::llm::{Endpoint, Message, Models, Request, Role, VENDORS};
use crate::settings::edit::{self, Change};
use crate::settings::{self, Llm, Settings};

#[derive(clap::Args)]
pub struct Setup {
    /// openai, openai-responses, anthropic, deepseek, gemini, mistral, moonshot, zai, openrouter, ollama, lmstudio, vllm or llamacpp
    #[arg(long)]
    provider: Option<String>,
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    #[arg(long)]
    model: Option<String>,
    /// The name of the environment variable that holds the key
    #[arg(long, visible_alias = "api-key-env-var", value_name = "NAME")]
    key_env: Option<String>,
    /// Takes the model, rules and hooks of an OpenOrca config.json
    #[arg(long, value_name = "FILE")]
    import: Option<PathBuf>,
    /// Writes the file without calling the model
    #[arg(long)]
    no_check: bool,
    /// Replaces the model in an existing file without asking
    #[arg(long, visible_alias = "yes")]
    force: bool,
    /// The file to write [default: ~/.orkeon-code/appsettings.json]
    #[arg(short, long, value_name = "FILE")]
    settings: Option<PathBuf>,
}

type Section = Map<String, Value>;

fn read(section: &Section) -> Result<Llm> {
    Settings::bind_llm(&json!(section))
}

async fn served(section: &Section) -> Vec<String> {
    let Some(endpoint) = read(section).ok().and_then(|llm| Endpoint::new("default", "Llm".into(), llm))
    else {
        return Vec::new();
    };
    endpoint.served_models().await.into_iter().map(|(model, _)| model).collect()
}

/// The first is the default.
fn choose(question: &str, choices: &[String]) -> Option<String> {
    let list: String = choices
        .iter()
        .take(40)
        .enumerate()
        .map(|(place, choice)| format!("{:>3}. {choice}\n", place + 1))
        .collect();
    let answer = ask(&format!("{list}{question}{}", if choices.is_empty() { "" } else { " [1]" }))?;
    let place = if answer.is_empty() { Some(1) } else { answer.parse::<usize>().ok() };
    place
        .and_then(|place| choices.get(place.checked_sub(1)?).cloned())
        .or(Some(answer))
        .filter(|answer| !answer.is_empty())
}

impl Setup {
    pub async fn run(self, flags: Flags) -> Result<u8> {
        let named = self
            .settings
            .clone()
            .or(flags.settings)
            .or_else(|| settings::variable("ORKEON_CODE_SETTINGS").map(PathBuf::from));
        let file = std::path::absolute(
            named.map_or_else(|| settings::home().map(|home| home.join("appsettings.json")), Ok)?,
        )?;
        let old: Section = if file.exists() { edit::read(&file)? } else { Section::new() };
        let old_llm =
            old.iter().find(|(key, _)| key.eq_ignore_ascii_case("Llm")).and_then(|(_, llm)| llm.as_object());
        let may_write = old_llm.is_none()
            || self.force
            || confirm(&format!("{} names a model already. Replace it?", file.display())) == Some(true);
        ensure!(may_write, "{} names a model already; --force replaces it", file.display());
        let imported = self.import.as_deref().map(orca::import).transpose()?.unwrap_or_default();
        let llm = self.complete(imported.llm).await?;
        if !self.no_check {
            prove(read(&llm)?).await.context(
                "the model did not answer, so nothing was written (--no-check writes it all the same)",
            )?;
        }
        // What belongs to the old server must not be sent to the new one.
        let stale = [
            "Provider",
            "BaseUrl",
            "Model",
            "ApiKey",
            "ApiKeyEnvVar",
            "WorkspaceId",
            "ContextWindow",
            "AvailableModels",
        ];
        stale
            .iter()
            .filter(|key| old_llm.is_some() && !llm.contains_key(**key))
            .try_for_each(|key| edit::change(&file, &["Llm", key], Change::Remove))?;
        llm.iter()
            .try_for_each(|(key, value)| edit::change(&file, &["Llm", key], Change::Set(value.clone())))?;
        for (list, rule) in &imported.rules {
            edit::change(&file, &["Orkeon", "Security", "PermissionGate", list], Change::AddToList(rule))?;
        }
        imported.others.into_iter().try_for_each(|(path, value)| {
            edit::change(&file, &path.each_ref().map(String::as_str), Change::Set(value))
        })?;
        imported.notes.iter().for_each(|note| say(note));
        say(&format!("Wrote {}. Start with: ork", file.display()));
        Ok(0)
    }

    async fn complete(&self, mut llm: Section) -> Result<Section> {
        for (key, value) in [
            ("Provider", &self.provider),
            ("BaseUrl", &self.base_url),
            ("Model", &self.model),
            ("ApiKeyEnvVar", &self.key_env),
        ] {
            llm.extend(value.iter().map(|value| (key.into(), json!(value))));
        }
        if !llm.contains_key("Provider") && !llm.contains_key("BaseUrl") {
            let server = choose_server().await?;
            llm.insert(if server.contains("://") { "BaseUrl" } else { "Provider" }.into(), server.into());
        }
        let endpoint =
            Endpoint::new("default", "Llm".into(), read(&llm)?).context("this provider needs --base-url")?;
        llm.entry("BaseUrl").or_insert_with(|| endpoint.base.0.as_str().into());
        if !llm.contains_key("ApiKeyEnvVar") && !crate::net::names_private_host(&endpoint.base.0) {
            let usual = crate::llm::Vendor::at(&endpoint.base.0)
                .and_then(|vendor| vendor.key_variable)
                .map(String::from);
            llm.extend(
                usual
                    .or_else(|| choose("The name of the variable that holds the key:", &[]))
                    .map(|name| ("ApiKeyEnvVar".into(), name.into())),
            );
        }
        let is_name = |name: &str| {
            name.len() < 60
                && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
                || settings::variable(name).is_some()
        };
        ensure!(
            llm.get("ApiKeyEnvVar").and_then(Value::as_str).is_none_or(is_name),
            "give the name of the variable that holds the key, such as MY_API_KEY, not the key"
        );
        if !llm.contains_key("Model") {
            let models = served(&llm).await;
            let loaded =
                || models.first().filter(|_| crate::net::names_private_host(&endpoint.base.0)).cloned();
            let listed = if models.is_empty() {
                "the server lists none".into()
            } else {
                format!("the server has {}", models[..models.len().min(20)].join(", "))
            };
            llm.insert(
                "Model".into(),
                choose("Which model?", &models)
                    .or_else(loaded)
                    .with_context(|| format!("give --model; {listed}"))?
                    .into(),
            );
        }
        Ok(llm)
    }
}

/// A provider's name, or an address.
async fn choose_server() -> Result<String> {
    let mut found = Vec::new();
    let mut others = Vec::new();
    for vendor in &VENDORS {
        let name = json!(vendor.provider).as_str().unwrap_or("").to_owned();
        let is_running = ["ollama", "lmstudio"].contains(&name.as_str())
            && !served(&Section::from_iter([("Provider".into(), json!(name))])).await.is_empty();
        match vendor.key_variable.filter(|variable| settings::variable(variable).is_some()) {
            _ if is_running => found.insert(0, format!("{name} (running)")),
            Some(variable) => found.push(format!("{name} ({variable} is set)")),
            None => others.push(name),
        }
    }
    let Some(chosen) = choose("Which provider, or which address?", &[found.clone(), others].concat())
        .or(found.into_iter().next())
    else {
        bail!(
            "no running Ollama or LM Studio and no key was found; give --provider or --base-url, --model, and --key-env"
        );
    };
    Ok(chosen.split(' ').next().unwrap_or("").into())
}

async fn prove(llm: Llm) -> Result<()> {
    let mut settings = Settings::default();
    settings.root.llm = Llm { max_retries: 0, ..llm };
    let user = Caller::user().with::<Arc<dyn Console>>(Arc::new(Plain::new(Format::Reserved, false))).start();
    let mut request =
        Request { messages: vec![Arc::new(Message::new(Role::User, "Say OK."))], ..Request::default() };
    request.options.max_tokens = Some(32);
    say(&format!("{} answers.", Models::new(Arc::new(settings)).send(&user, request, None).await?.model));
    Ok(())
}
