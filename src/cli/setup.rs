//! `ork setup`. The file that it writes names the key's variable, never the key.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use serde_json::{Map, Value, json};

use super::flags::Flags;
use super::orca::{self, Imported};
use super::say;
use crate::caller::Caller;
use crate::console::{Answer, Console, Format, Level, Plain, Question};
use crate::host::Host;
use crate::llm::{Endpoint, Message, Models, Request, Role, VENDORS, Vendor};
use crate::net::names_private_host;
use crate::settings::edit::{self, Change};
use crate::settings::{self, Llm, Settings};

const SHOWN_CHOICES: usize = 40;

/// Those that are looked for, each with the variable that moves it and its usual port.
const LOCAL_SERVERS: [(&str, &str, u16); 2] =
    [("ollama", "OLLAMA_HOST", 11434), ("lmstudio", "LM_STUDIO_API_BASE", 1234)];

/// What belongs to the old server must not be sent to the new one.
const OF_ONE_SERVER: [&str; 8] = [
    "Provider",
    "BaseUrl",
    "Model",
    "ApiKey",
    "ApiKeyEnvVar",
    "WorkspaceId",
    "ContextWindow",
    "AvailableModels",
];

#[derive(Default, clap::Args)]
pub struct Setup {
    /// openai, openai-responses, anthropic, deepseek, gemini, mistral, moonshot, zai, openrouter, ollama, lmstudio, vllm or llamacpp
    #[arg(long)]
    provider: Option<String>,
    /// The address of any OpenAI-compatible server
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The model's id [default: the one that a local server has loaded]
    #[arg(long)]
    model: Option<String>,
    /// The name of the environment variable that holds the key
    #[arg(long, visible_alias = "api-key-env-var", value_name = "NAME")]
    key_env: Option<String>,
    /// Takes over an OpenOrca config.json, and the commands and notes beside it
    #[arg(long, value_name = "FILE")]
    import: Option<PathBuf>,
    /// Writes the file without calling the model
    #[arg(long)]
    no_check: bool,
    /// Replaces the model in an existing file without asking
    #[arg(long, visible_alias = "yes")]
    force: bool,
    /// The file to write [default: the one in use, else ~/.orkeon-code/appsettings.json]
    #[arg(short, long, value_name = "FILE")]
    settings: Option<PathBuf>,
}

type Section = Map<String, Value>;

fn read(section: &Section) -> Result<Llm> {
    Settings::bind_llm(&json!(section))
}

fn endpoint(section: &Section) -> Result<Endpoint> {
    Endpoint::new("default", "Llm".into(), read(section)?).context("this provider needs --base-url")
}

async fn served(endpoint: &Endpoint) -> Vec<String> {
    endpoint.served_models().await.into_iter().map(|(model, _)| model).collect()
}

async fn confirm(user: &Caller, message: String, default: bool) -> bool {
    matches!(user.ask(Question::Confirm { message, default }).await, Some(Answer::Confirm(true)))
}

/// Takes a number from the list, in which the first is the default, or any other text.
async fn choose(user: &Caller, question: &str, choices: &[String]) -> Option<String> {
    let shown = choices.iter().take(SHOWN_CHOICES).enumerate();
    let list: String = shown.map(|(place, choice)| format!("{:>3}. {choice}\n", place + 1)).collect();
    let default = choices.first().map(|_| "1".into());
    let question = Question::Text { message: list + question, default, secret: false };
    loop {
        let Answer::Text(answer) = user.ask(question.clone()).await? else { return None };
        let answer = answer.trim();
        let Ok(place) = answer.parse::<usize>() else { return (!answer.is_empty()).then(|| answer.into()) };
        if let Some(choice) = place.checked_sub(1).and_then(|place| choices.get(place)) {
            return Some(choice.clone());
        }
    }
}

/// Where the settings name no model, the first request that needs one asks these questions, and goes on.
pub fn offer_on_first_need(host: &'static Host) {
    let offer = move || async move {
        if !confirm(&host.user, "This needs a model, and none is set up. Choose one now?".into(), true).await
        {
            return Ok(None);
        }
        let file = host.settings.file_to_edit();
        let said = Setup::default().write(&host.user, &file, Imported::default()).await?;
        host.user.notice(Level::Info, &said.join("\n"));
        Ok(Some(Settings::load(Some(&file))?.root.llm))
    };
    if host.models.target(None).is_err() {
        host.models.first_need.chooser.get_or_init(|| Box::new(move || offer().boxed()));
    }
}

impl Setup {
    pub async fn run(self, flags: Flags) -> Result<u8> {
        let file = settings::file_to_write(self.settings.as_deref().or(flags.settings.as_deref()))?;
        let console = Arc::new(Plain::new(Format::Reserved, false));
        let user = Caller::user().with::<Arc<dyn Console>>(console).start();
        let taken = format!("{} names a model already", file.display());
        let may_write = !settings::names_model(&file)?
            || self.force
            || confirm(&user, format!("{taken}. Replace it?"), false).await;
        ensure!(may_write, "{taken}; --force replaces it");
        let imported = self.import.as_deref().map(orca::import).transpose()?.unwrap_or_default();
        let mut said = self.write(&user, &file, imported).await?;
        if let Some(config) = &self.import {
            said.extend(orca::copy_files(config, &settings::home()?)?);
        }
        say(&format!("{}\nStart with: ork", said.join("\n")));
        Ok(0)
    }

    /// Returns what the user should know.
    async fn write(&self, user: &Caller, file: &Path, imported: Imported) -> Result<Vec<String>> {
        let llm = self.complete(user, imported.llm).await?;
        let unset = unset_key(&llm);
        let mut said = imported.notes;
        // Someone who has just answered the questions has had no chance to export the key.
        if !(self.no_check || (unset.is_some() && user.console().interactive())) {
            said.push(prove(user, read(&llm)?).await.context(
                "the model did not answer, so nothing was written (`ork setup --no-check` writes it all the same)",
            )?);
        }
        let stale = OF_ONE_SERVER.into_iter().filter(|key| !llm.contains_key(*key));
        let mut changes: Vec<_> = stale.map(|key| (vec!["Llm", key], Change::Remove)).collect();
        changes.extend(llm.iter().map(|(key, value)| (vec!["Llm", key], Change::Set(value.clone()))));
        for (list, rule) in &imported.rules {
            changes.push((vec!["Orkeon", "Security", "PermissionGate", list], Change::AddToList(rule)));
        }
        let is_set = edit::holds(file)?;
        for (path, value) in &imported.others {
            let path: Vec<_> = path.iter().map(String::as_str).collect();
            if is_set(&path) {
                said.push(format!("{} was not imported: you have set it already.", path.join(":")));
            } else {
                changes.push((path, Change::Set(value.clone())));
            }
        }
        edit::change_all(file, changes)?;
        said.push(format!("Wrote {}.", file.display()));
        said.extend(unset.map(|name| {
            format!("The key is read from {name}, which is not set. Before you start ork: export {name}=…")
        }));
        Ok(said)
    }

    async fn complete(&self, user: &Caller, mut llm: Section) -> Result<Section> {
        for (key, value) in [
            ("Provider", &self.provider),
            ("BaseUrl", &self.base_url),
            ("Model", &self.model),
            ("ApiKeyEnvVar", &self.key_env),
        ] {
            llm.extend(value.iter().map(|value| (key.into(), json!(value))));
        }
        if !llm.contains_key("Provider") && !llm.contains_key("BaseUrl") {
            llm.extend(choose_server(user).await?);
        }
        let base = endpoint(&llm)?.base.0;
        let is_local = names_private_host(&base);
        llm.entry("BaseUrl").or_insert_with(|| base.as_str().into());
        if !llm.contains_key("ApiKeyEnvVar") && !is_local {
            let name = match Vendor::at(&base).and_then(|vendor| vendor.key_variable) {
                Some(usual) => Some(usual.into()),
                None => {
                    choose(user, "The name of the variable that holds the key, if it needs one:", &[]).await
                }
            };
            llm.extend(name.map(|name| ("ApiKeyEnvVar".into(), name.into())));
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
            let models = served(&endpoint(&llm)?).await;
            let listed = match (models.is_empty(), unset_key(&llm)) {
                (false, _) => format!("the server has {}", models[..models.len().min(20)].join(", ")),
                (true, Some(name)) => format!("they cannot be listed until {name} is set"),
                (true, None) => format!("{base} lists none: is the server running, with a model?"),
            };
            let question =
                if models.is_empty() { format!("Which model? ({listed})") } else { "Which model?".into() };
            let loaded = models.first().filter(|_| is_local && !user.console().interactive()).cloned();
            let model = choose(user, &question, &models).await.or(loaded);
            llm.insert(
                "Model".into(),
                model.with_context(|| format!("no model is named (--model); {listed}"))?.into(),
            );
        }
        Ok(llm)
    }
}

/// The key's variable, if it holds nothing.
fn unset_key(llm: &Section) -> Option<&str> {
    llm.get("ApiKeyEnvVar")?.as_str().filter(|name| settings::variable(name).is_none())
}

/// A provider's name, or an address.
fn server(given: &str) -> Section {
    let Some(vendor) = VENDORS.iter().find(|vendor| vendor.name.eq_ignore_ascii_case(given)) else {
        let is_address = given.contains([':', '.']);
        let entry = if is_address {
            ("BaseUrl".into(), address(given).into())
        } else {
            ("Provider".into(), given.into())
        };
        return Section::from_iter([entry]);
    };
    let mut section = Section::from_iter([("Provider".into(), json!(vendor.provider))]);
    let local = LOCAL_SERVERS.iter().find(|(name, ..)| *name == vendor.name);
    section.extend(local.and_then(|(_, variable, port)| {
        let host = settings::variable(variable)?;
        let host = if host.contains(':') { host } else { format!("{host}:{port}") };
        Some(("BaseUrl".into(), json!(if host.contains("://") { host } else { format!("http://{host}") })))
    }));
    section
}

/// People leave the scheme out.
fn address(given: &str) -> String {
    let plain = format!("http://{given}");
    match plain.parse() {
        _ if given.contains("://") => given.into(),
        Ok(url) if names_private_host(&url) => plain,
        _ => format!("https://{given}"),
    }
}

async fn choose_server(user: &Caller) -> Result<Section> {
    let mut found = Vec::new();
    let mut others = Vec::new();
    for Vendor { name, key_variable, .. } in &VENDORS {
        let is_running = match endpoint(&server(name)) {
            Ok(endpoint) if LOCAL_SERVERS.iter().any(|local| local.0 == *name) => {
                !served(&endpoint).await.is_empty()
            }
            _ => false,
        };
        match key_variable.filter(|variable| settings::variable(variable).is_some()) {
            _ if is_running => found.insert(0, format!("{name} (running)")),
            Some(variable) => found.push(format!("{name} ({variable} is set)")),
            None => others.push((*name).to_owned()),
        }
    }
    let choices = [found.clone(), others].concat();
    loop {
        let chosen = choose(user, "Which provider, or which address?", &choices).await;
        ensure!(chosen.is_some() || !user.console().interactive(), "no provider was chosen");
        let chosen = chosen.or(found.first().cloned()).context(
            "no running Ollama or LM Studio and no key was found; give --provider or --base-url, --model, and --key-env",
        )?;
        let section = server(chosen.split(' ').next().unwrap_or(""));
        if endpoint(&section).is_ok() {
            return Ok(section);
        }
        user.notice(Level::Warn, "that is neither in the list nor an address");
    }
}

async fn prove(user: &Caller, llm: Llm) -> Result<String> {
    let mut settings = Settings::default();
    settings.root.llm = Llm { max_retries: 0, ..llm };
    let mut request =
        Request { messages: vec![Arc::new(Message::new(Role::User, "Say OK."))], ..Request::default() };
    request.options.max_tokens = Some(32);
    Ok(format!("{} answers.", Models::new(Arc::new(settings)).send(user, request, None).await?.model))
}
