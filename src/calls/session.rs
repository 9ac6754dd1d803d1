//! The `session` service.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Call, answer, unknown};
use crate::gate::{Access, Held, was_typed};
use crate::hooks::Event;

pub async fn serve(call: &Call, name: &str) -> Result<Value> {
    let host = call.host;
    let session = &call.host.session;
    match name {
        "info" => {
            let messages = session.messages();
            let models = &host.settings.llm.available_models;
            let tokens: u64 = messages.iter().map(|message| message.tokens()).sum();
            return Ok(json!({
                "id": session.id(),
                "title": session.title(),
                "messages": messages.len(),
                "tokens": tokens,
                "window": host.window(),
                "model": host.model_name(),
                "availableModels": models,
            }));
        }
        "messages" => return answer(session.messages()),
        "list" => return answer(session.list().await?),
        "setState" => {
            session.set_state(&call.get::<String>("key")?, call.get("value")?)?;
            return answer(());
        }
        "state" => return answer(session.state(&call.get::<String>("key")?)),
        _ => ensure!(
            call.caller.all::<Held>().all(|held| held.access > Access::Read),
            "a tool that declares read access cannot change the session"
        ),
    }
    // A turn under way would go on in the other session.
    let _turn = matches!(name, "reset" | "fork" | "resume").then(|| session.open_turn()).transpose()?;
    match name {
        "replace" => session.replace(call.get("count")?, call.get("messages")?)?,
        "truncate" => {
            session.replace(None, session.messages().into_iter().take(call.get("count")?).collect())?
        }
        "rename" => session.rename(&call.get::<String>("title")?),
        "reset" => {
            session.reset();
            host.hooks.commands.0.lock().retain(|hook| hook.saved);
        }
        "fork" => session.fork(),
        "resume" => return answer(session.resume(&call.get::<String>("which")?).await?),
        "delete" => {
            ensure!(
                was_typed(&call.caller, "delete") && call.caller.nearest::<Held>().is_none(),
                "only the user deletes a session, with /session delete"
            );
            return answer(session.delete(&call.get::<String>("which")?).await?);
        }
        "compacting" => {
            return answer(host.hooks.fire(&call.caller, Event::Compact, call.args.clone()).await?.context);
        }
        _ => return unknown(name),
    }
    answer(())
}
