//! The `config`, `hooks` and `runtime` services.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Call, answer, unknown};
use crate::console::{Level, clipboard};
use crate::gate::{Held, Typed, was_typed};
use crate::hooks::{CommandHook, Event};
use crate::settings::config::KEYS;
use crate::settings::own_config::OwnConfig;
use crate::settings::trust::TrustStore;

const CHANGELOG: &str = include_str!("../../CHANGELOG.md");

pub async fn serve(call: &Call, method: &str) -> Result<Value> {
    let host = call.host;
    let caller = &call.caller;
    let by_user = |words: &str| was_typed(caller, words) && caller.nearest::<Held>().is_none();
    let is_line = |lines: &[&str]| {
        let typed = caller.nearest::<Typed>().map_or("", |typed| &typed.0).to_lowercase();
        lines.iter().any(|line| line.split(' ').eq(typed.split_whitespace()))
            && caller.nearest::<Held>().is_none()
    };
    match method {
        "config.keys" => answer(KEYS),
        "config.list" => answer(host.config.entries()),
        "config.get" => answer(host.config.get(&call.get::<String>("key")?)),
        "config.set" => {
            let key = call.get::<String>("key")?;
            let session_only = call.args["session"] == true;
            let is_asked_for = by_user(&key)
                || is_line(&["/config", "/config edit"])
                || (key == "memory.learn" && is_line(&["/memory auto on", "/memory auto off"]));
            ensure!(
                session_only || is_asked_for,
                "a key is saved only when the user types it; set it for the session"
            );
            if key.eq_ignore_ascii_case("tools.extra") {
                super::mcp::check_extra_tools(call.args["value"].as_str().unwrap_or(""))?;
            }
            let own = OwnConfig::new(&host.settings.home, &host.settings.project);
            let is_own = !session_only && !own.is_foreign();
            let note =
                host.config.set(&key, call.get::<Option<String>>("value")?.as_deref(), session_only)?;
            if is_own {
                own.remember()?;
            } else if !session_only
                && TrustStore::new(&host.settings.home).covering(&host.settings.project)?.is_none()
            {
                caller.notice(
                    Level::Warn,
                    "this folder has its own configuration, so the next start needs `ork trust add`",
                );
            }
            answer(note)
        }
        "hooks.list" => {
            let scripted: Vec<_> = host
                .hooks
                .scripted
                .read()
                .iter()
                .map(|hook| json!({ "event": hook.event, "name": hook.name }))
                .collect();
            Ok(json!({ "commands": *host.hooks.commands.0.lock(), "scripts": scripted }))
        }
        "hooks.add" => {
            let hook = CommandHook { saved: false, ..call.all()? };
            ensure!(
                matches!(hook.event, Event::BeforeTool | Event::AfterTool | Event::Stop),
                "a command hook is for pre-tool, post-tool or stop"
            );
            let is_as_typed = caller
                .nearest::<Typed>()
                .is_some_and(|typed| typed.0.starts_with("/hooks") && typed.0.ends_with(&hook.command));
            ensure!(
                is_as_typed && by_user("add"),
                "a command hook runs unconfined, so only the user adds one, with /hooks add"
            );
            host.hooks.commands.0.lock().push(hook);
            answer(())
        }
        "hooks.remove" => {
            let place = call.get::<usize>("index")?;
            let mut hooks = host.hooks.commands.0.lock();
            ensure!(by_user("/hooks remove"), "only the user removes a hook, with /hooks remove");
            answer((place < hooks.len()).then(|| hooks.remove(place)).is_some())
        }
        "runtime.info" => Ok(json!({
            "version": env!("CARGO_PKG_VERSION"), "commit": option_env!("ORK_COMMIT"), "engine": ork_runtime::ENGINE,
            "channel": if cfg!(debug_assertions) { "debug" } else { "release" },
            "releaseNotes": CHANGELOG.split("\n## ").nth(1),
        })),
        "runtime.redact" => answer(crate::privacy::LOGS.redact(&call.get::<String>("text")?)),
        "runtime.copy" => {
            ensure!(is_line(&["/copy", "/cp"]), "only the user fills the clipboard, with /copy");
            answer(clipboard::copy(call.get("text")?).await)
        }
        "runtime.notes" => answer(own_notes(&host.settings.home.join("memory"))?),
        "runtime.mounts" => {
            Ok(host.mounts.all().iter().map(|mount| json!([mount.name, mount.rights])).collect())
        }
        "runtime.health" => {
            let catalog = host.scripts.catalog();
            let confinement = host.shell.backend(&host.settings);
            Ok(json!({
                "settingsFile": host.settings.file, "project": host.settings.project, "state": host.settings.state(),
                "confinement": confinement.as_ref().ok(),
                "confinementError": confinement.as_ref().err().map(ToString::to_string),
                "ignored": host.config.ignored(),
                "problems": catalog.errors.iter().chain(&catalog.warnings).collect::<Vec<_>>(),
            }))
        }
        _ => unknown(method),
    }
}

/// The Markdown files in which the user keeps notes for every project.
fn own_notes(folder: &Path) -> Result<Vec<Value>> {
    let read =
        |path: PathBuf| Ok(json!({ "text": crate::disk::read_text(&path)?, "path": path.to_string_lossy() }));
    crate::settings::markdown_files(folder).into_iter().map(read).collect()
}
