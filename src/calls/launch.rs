//! Starting crews, agents and other commands, and following tickets.

use std::sync::Arc;

use anyhow::Result;
use futures::FutureExt;
use ork_runtime::Fault;
use serde_json::{Value, json};

use super::{Call, answer, unknown};
use crate::caller::{Caller, Kind};
use crate::privacy::{Channel, SECRETS};
use crate::scripts::crews::{Crew, Finished, Outcome};
use crate::scripts::tickets::Launch;
use crate::scripts::waits::Blocks;
use crate::scripts::{Command, agents, command, report};

pub async fn serve(call: &Call, method: &str) -> Result<Value> {
    let host = call.host;
    let caller = &call.caller;
    let tickets = &call.host.scripts.tickets;
    let launched = |started: Result<String, String>| {
        Ok(started.map_or_else(|why| json!({ "refused": why }), |ticket| json!({ "ticket": ticket })))
    };
    match method {
        "crews.list" => answer(
            host.scripts.catalog().crews.keys().filter(|name| !name.starts_with('_')).collect::<Vec<_>>(),
        ),
        "crews.run" => answer(run_crew(call)?(caller.clone()).await),
        "crews.runBlocking" => {
            let waiting = blocked(call, "runCrew", "host.run(…)");
            let limit = host.settings.orkeon.cli.script_host.run_crew_timeout.0;
            let _end = waiting.end_on_drop();
            let run = run_crew(call)?(waiting.clone());
            let late = || {
                Fault::new(
                    Fault::LIMIT,
                    format!(
                        "the crew ran for more than {limit:?}; the limit is Orkeon:Cli:ScriptHost:RunCrewTimeout"
                    ),
                )
            };
            tokio::select! {
                outcome = run => answer(outcome),
                () = crate::journal::expired(&waiting, limit) => answer(Outcome::from(Err(late()))),
            }
        }
        "crews.start" => {
            let mut launch: Launch = call.all()?;
            (launch.agent, launch.intent) = ("script-host".into(), call.get("name")?);
            launched(tickets.start(host.scripts, caller, launch, run_crew(call)?))
        }
        "tickets.list" => {
            let fits = |view: &Value| {
                [("state", "state"), ("name", "name"), ("agent", "targetAgent")]
                    .iter()
                    .all(|(given, key)| call.args.get(given).is_none_or(|wanted| view[key] == *wanted))
            };
            Ok(tickets.views(host.scripts, None).into_iter().filter(fits).collect())
        }
        "tickets.get" => answer(tickets.views(host.scripts, Some(&call.get::<String>("ticket")?)).pop()),
        "tickets.cancel" => answer(tickets.cancel(&call.get::<String>("ticket")?)),
        "agents.register" => {
            host.scripts.agents.register(call.get("name")?, &call.script);
            answer(())
        }
        "agents.request" | "agents.post" => {
            let script =
                host.scripts.agents.find(host.scripts, caller, &call.get::<String>("agent")?).await?;
            let mut envelope = call.args.clone();
            SECRETS.on(Channel::Delegation).admit("the request", &mut envelope)?;
            envelope["from"] = caller.name().into();
            if method == "agents.request" {
                let waiting = if call.blocking {
                    blocked(call, "commands.request", "commands.ask(…)")
                } else {
                    caller.clone()
                };
                return Ok(agents::request(script, &waiting, &envelope).await?);
            }
            let work = |caller: Caller| {
                let reply = async move { agents::request(script, &caller, &envelope).await };
                let finished = |reply: Value| match reply["success"] == true {
                    true => Ok(Finished {
                        summary: reply["payload"].as_str().unwrap_or("").into(),
                        ..Finished::default()
                    }),
                    false => Err(Fault::new("Error", reply["error"].as_str().unwrap_or("the agent failed"))),
                };
                reply.map(move |reply| reply.and_then(finished).into()).boxed()
            };
            launched(tickets.start(host.scripts, caller, call.all()?, work))
        }
        "commands.catalog" => {
            let prompts = crate::scripts::mcp_prompts::described(host.scripts);
            Ok(host
                .scripts
                .catalog()
                .commands()
                .into_iter()
                .map(|each| describe(each))
                .chain(prompts)
                .collect())
        }
        "commands.run" => {
            answer(command::run_for_script(host.scripts, caller, &call.get::<String>("line")?).await?)
        }
        _ => unknown(method),
    }
}

fn run_crew(
    call: &Call,
) -> Result<impl FnOnce(Caller) -> futures::future::BoxFuture<'static, Outcome> + use<>> {
    let host = call.host;
    let crew = Crew::named(call.host.scripts, &call.get::<String>("name")?);
    let input = call.args.get("input").cloned();
    Ok(move |caller: Caller| {
        async move { async { crew?.run(host.scripts, &caller, input).await }.await.into() }.boxed()
    })
}

fn blocked(call: &Call, name: &'static str, instead: &'static str) -> Caller {
    call.caller
        .child(Kind::Step, name)
        .with(Blocks { script: Arc::downgrade(&call.script), call: name, instead })
        .start()
}

fn describe(command: &Command) -> Value {
    let file = &command.site.unit.file;
    let source = if file.builtin { "built-in".into() } else { report::shown(&file.url) };
    json!({
        "name": command.name,
        "aliases": command.aliases,
        "description": command.description,
        "group": command.group(),
        "usage": command.usage(),
        "args": command.args,
        "source": source,
    })
}
