//! Opening and closing a session, for the REPL and for `-p`.

use std::io::{IsTerminal, stdin, stdout};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::json;

use super::flags::{self, Flags};
use super::{Exit, ask, say, trust};
use crate::caller::{Caller, Kind};
use crate::console::{Capture, Console, Entered, Format, Level, Plain, Tee, Terminal, style};
use crate::hooks::Event;
use crate::host::Host;
use crate::repl;
use crate::scripts::command::FAILED;
use crate::scripts::crews::Crew;
use crate::scripts::{imports, report};

/// Of what the start script prints, the model is told this much.
const MAX_START_BYTES: usize = 8000;

pub struct Which {
    pub continues: bool,
    pub resume: Option<String>,
}

pub async fn open(host: &'static Host, which: Which) -> Result<()> {
    let chosen = match which.resume {
        Some(given) if given.is_empty() => Some(choose(host).await?),
        None if which.continues => {
            let newest = host.session.list().await?.into_iter().next().map(|newest| newest.id);
            newest.or_else(|| {
                host.user.notice(Level::Info, "There is no saved session, so this one is new.");
                None
            })
        }
        given => given,
    };
    if let Some(chosen) = &chosen {
        host.session.resume(chosen).await?.iter().for_each(|note| host.user.notice(Level::Warn, note));
    }
    let event = json!({ "id": host.session.id(), "resumed": chosen.is_some() });
    host.session.add_asides(host.hooks.announce(&host.user, Event::SessionStart, event).await);
    Ok(())
}

pub async fn close(host: &'static Host) {
    host.hooks.announce(&host.user, Event::SessionEnd, json!({ "id": host.session.id() })).await;
}

async fn choose(host: &Host) -> Result<String> {
    let saved = host.session.list().await?;
    anyhow::ensure!(!saved.is_empty(), "this project has no saved session");
    for (place, each) in saved.iter().enumerate() {
        let time = each.updated.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M");
        say(&format!("{:>3}. {time}  {}  {} messages  {}", place + 1, each.id, each.messages, each.title));
    }
    let answer = ask("Which one? [1]")
        .await
        .ok_or(Exit(FAILED, "give one of these as --resume NUMBER or --resume ID".into()))?;
    Ok(if answer.is_empty() { "1".into() } else { answer })
}

pub async fn repl(flags: Flags, which: Which) -> Result<u8> {
    let settings = flags.settings()?;
    let mut options = flags.options(&settings)?;
    let has_terminal = stdin().is_terminal()
        && stdout().is_terminal()
        && crate::settings::variable("TERM").is_none_or(|term| term != "dumb");
    let Some(trusted) = trust::admit_or_ask(&settings, flags.trust).await? else { return Ok(0) };
    options.trusted = trusted;
    let terminal = Arc::new(Terminal::default());
    let plain = Arc::new(Plain::new(Format::Text, true));
    let spares = flags::spares(&settings, 0);
    if has_terminal {
        style::set_theme(settings.orkeon.cli.tui.theme);
    }
    let console: Arc<dyn Console> = if has_terminal { terminal.clone() } else { plain.clone() };
    let host = flags::start(settings, options, console, spares, None).await?;
    host.tools.mcp.start();
    open(host, which).await?;
    let script = start_script(host);
    let has_script = !matches!(script, Ok(None));
    let step = host.user.child(Kind::Step, "start").start();
    let start = async {
        if let Err(error) = run_start_script(host, &step, script).await {
            host.user.notice(Level::Error, &format!("Orkeon:Cli:Session:StartScript: {error:#}"));
        }
    };
    let code = match (has_terminal, has_script) {
        (true, false) => repl::interactive(host, &terminal).await,
        (true, true) => {
            let entered = |entered| {
                if matches!(entered, Entered::Cancel) {
                    step.end();
                }
            };
            terminal.attend(repl::cancellable(&step, start), entered).await.0?;
            repl::interactive(host, &terminal).await
        }
        (false, _) => {
            start.await;
            repl::piped(host, &plain).await
        }
    };
    close(host).await;
    code
}

/// The user's own; else, only while a dev run is open, the built-in one that names it.
fn start_script(host: &Host) -> Result<Option<Crew>> {
    let has_open_run = || host.settings.project.join(".orkeon/dev/batches-active.json").is_file();
    let given = match host.settings.orkeon.cli.session.start_script.as_deref() {
        None if has_open_run() => return Ok(Crew::named(host.scripts, "_session-start").ok()),
        None | Some("") => return Ok(None),
        Some(given) => given,
    };
    // Not a path in the workspace, which would run whatever a clone has there.
    let file =
        host.settings.path(given).canonicalize().with_context(|| format!("there is no file {given}"))?;
    Ok(Some(Crew { name: "start".into(), url: imports::url_of(&file), ..Crew::default() }))
}

async fn run_start_script(host: &'static Host, step: &Caller, script: Result<Option<Crew>>) -> Result<()> {
    let Some(crew) = script? else { return Ok(()) };
    host.scripts.protect_imports_of(&crew.url).await;
    let tee = Arc::new(Tee { outer: host.user.clone(), kept: Capture::default() });
    let caller = step.child(Kind::Step, "script").with::<Arc<dyn Console>>(tee.clone()).start();
    crew.run(host.scripts, &caller, None).await.map_err(|fault| anyhow::anyhow!(report::describe(&fault)))?;
    let printed = tee.kept.output.lock();
    let told = &printed[..printed.floor_char_boundary(MAX_START_BYTES)];
    if !told.trim().is_empty() {
        host.session.add_asides(vec![format!("The start script printed:\n{told}")]);
    }
    Ok(())
}
