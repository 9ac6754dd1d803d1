//! `ctx.memory.crew` and `ctx.memory.agent`: what lasts across runs.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, answer, unknown};
use crate::gate::{Access, Effect, Origin};
use crate::knowledge::damage;
use crate::knowledge::memory::{Embedding, Entry, Memory, Shelf};
use crate::knowledge::memory_table::Table;
use crate::settings::Settings;
use crate::tools;

/// How many entries a provider is asked for, to be ranked here.
const CANDIDATES: usize = 100;

pub async fn serve(call: &Call, name: &str) -> Result<Value> {
    let services = &**call.host;
    if name == "learns" {
        // An echo is not worth remembering, and a recording must meet the prompts that it was made with.
        return answer(!services.models.echoes && services.models.replay.is_none());
    }
    let scope: String = call.get("scope")?;
    authorise(call, name, &scope).await?;
    match &services.settings.orkeon.memory.provider {
        Some(prefix) => perform(call, name, Provider { call, prefix, scope: &scope }).await,
        None => perform(call, name, Table { services, caller: &call.caller, scope: &scope }).await,
    }
}

/// The provider's tools are for this module, and would only distract the assistant.
pub fn is_providers(settings: &Settings, tool: &str) -> bool {
    let prefix = settings.orkeon.memory.provider.as_deref();
    tool.rsplit_once('_').is_some_and(|(start, verb)| {
        prefix.is_some_and(|prefix| prefix.eq_ignore_ascii_case(start))
            && ["save", "find", "delete"].contains(&verb)
    })
}

/// The rules about `memory_store` bind this memory too.
async fn authorise(call: &Call, name: &str, scope: &str) -> Result<()> {
    let (operation, access) = match name {
        "recall" => ("list", Access::Read),
        "forget" => ("delete", Access::Edit),
        _ => ("add", Access::Edit),
    };
    let input = json!({ "operation": operation });
    Ok(call.authorise("memory_store", input, Effect::Own(access), &format!("{name} {scope}"), None).await?)
}

async fn perform(call: &Call, name: &str, shelf: impl Shelf) -> Result<Value> {
    let memory = Memory { services: call.host, caller: &call.caller, shelf };
    match name {
        "remember" => {
            let mut note = call.args.clone();
            crate::privacy::MEMORY.admit("the memory", &mut note)?;
            answer(memory.remember(super::read(&note)?).await?)
        }
        "recall" => answer(memory.recall(call.get("query")?, call.get("count")?).await?),
        "forget" => answer(memory.shelf.delete(&call.get::<String>("id")?).await?),
        _ => unknown(name),
    }
}

/// A store of the user's: three tools, from a command file or an MCP server.
struct Provider<'a> {
    call: &'a Call,
    prefix: &'a str,
    scope: &'a str,
}

#[derive(Deserialize)]
struct Found {
    entries: Vec<Value>,
}

#[derive(Deserialize)]
struct Offered {
    #[serde(flatten)]
    entry: Entry,
    model: Option<String>,
    embedding: Option<Vec<f32>>,
}

impl Provider<'_> {
    async fn ask(&self, verb: &str, mut input: Value, embedding: Option<&Embedding>) -> Result<Value> {
        let Call { host, caller, .. } = self.call;
        let name = format!("{}_{verb}", self.prefix);
        input["scope"] = self.scope.into();
        if let Some(embedding) = embedding {
            input["model"] = embedding.model.as_str().into();
            input["embedding"] = embedding.values().into();
        }
        let tool = host.tools.awaited(&name).await.context("Orkeon:Memory:Provider")?;
        let value = tools::invoke(host.tools, caller, &tool, input, Origin::Script).await?.value;
        // An MCP server may give its JSON as text.
        let value = value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(value);
        ensure!(value["success"] != false, "{name} failed: {}", value["error"]);
        Ok(value)
    }
}

impl Shelf for Provider<'_> {
    async fn find(&self, text: &str, near: Option<&Embedding>) -> Result<Vec<Entry>> {
        let found = self.ask("find", json!({ "query": text, "limit": CANDIDATES }), near).await?;
        let found: Found = super::read(&found)
            .with_context(|| format!("{}_find must give {{entries}}, each as it was saved", self.prefix))?;
        let entry = |Offered { entry, model, embedding }| Entry {
            embedding: model.zip(embedding).map(|(model, values)| Embedding::new(model, &values)),
            ..entry
        };
        let sifted =
            damage::sift(found.entries, |offered| Ok(serde_json::from_value(offered).ok().map(entry)))?;
        let place = format!("what {}_find gave", self.prefix);
        Ok(sifted.reported(&self.call.caller, &place, "it must give each entry as it was saved"))
    }

    async fn save(&self, entry: &Entry) -> Result<()> {
        self.ask("save", serde_json::to_value(entry)?, entry.embedding.as_ref()).await.map(drop)
    }

    async fn delete(&self, id: &str) -> Result<bool> {
        Ok(self.ask("delete", json!({ "id": id }), None).await?["deleted"] == true)
    }

    /// A provider cannot write on a condition, and a recall must not undo another process's change.
    async fn refresh(&self, _: &Entry) -> Result<()> {
        Ok(())
    }
}
