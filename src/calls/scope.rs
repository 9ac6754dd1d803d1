//! Scopes: the crews, agents and steps inside one script. A scope can only narrow its parent.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{Call, answer, unknown};
use crate::budget::{Budget, Limits};
use crate::caller::Kind;
use crate::gate::rules::Rules;
use crate::gate::{Narrowed, WorkingRoot};
use crate::telemetry;

const MAX_DEPTH: usize = 512;

/// Attached to the callers that a script opened, which are the only ones that it may end.
#[derive(Clone)]
struct Opened;

pub async fn serve(call: &Call, name: &str) -> Result<Value> {
    match name {
        "open" => return open(call),
        "end" if call.caller.own::<Opened>().is_some() => {
            telemetry::end_scope(&call.caller, &call.args);
            call.caller.end();
        }
        // On the caller's clock, which stands still while a question waits.
        "expire" => {
            call.caller.expired(Duration::try_from_secs_f64(call.get::<f64>("ms")?.min(3e11) / 1000.0)?).await
        }
        _ => return unknown(name),
    }
    answer(())
}

fn open(call: &Call) -> Result<Value> {
    let kind = call.get("kind")?;
    ensure!(
        matches!(kind, Kind::Crew | Kind::Agent | Kind::Step),
        "a script opens only crews, agents and steps"
    );
    ensure!(
        call.caller.chain().count() < MAX_DEPTH,
        "agents and crews are nested more than {MAX_DEPTH} deep"
    );
    let mut scope = call.caller.child(kind, call.get::<String>("name")?).with(Opened);
    if let Some(rules) = call.get::<Option<Vec<String>>>("permissions")? {
        scope = scope.with(Narrowed(Arc::new(Rules::from_list(&rules, crate::tools::signature)?)));
    }
    if let Some(limits) = call.get::<Option<Limits>>("budget")? {
        scope = scope.with(Budget::from(limits));
    }
    if let Some(paces) = call.get("paces")? {
        scope = scope.with(crate::llm::Paces(paces));
    }
    if let Some(root) = call.get::<Option<String>>("workingRoot")? {
        ensure!(
            root.starts_with('/') && !root.split('/').any(|part| part == ".."),
            "workingRoot must be an absolute path with no `..`, not {root:?}"
        );
        let folder = call.host.mounts.resolve(&root, "/")?;
        ensure!(folder.real.is_dir(), "the workingRoot {root} is not a folder");
        scope = scope.with(WorkingRoot(folder.shown));
    }
    let scope = telemetry::open_scope(&call.caller, scope, kind, &call.args);
    call.script.enrol(&scope);
    answer(scope.id())
}
