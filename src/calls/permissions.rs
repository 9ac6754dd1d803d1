//! The `permissions` and `approvals` services. The gate decides what a script may widen.

use anyhow::Result;
use serde_json::Value;

use super::{Call, answer, unknown};

pub fn serve(call: &Call, name: &str) -> Result<Value> {
    let gate = &call.host.gate;
    let caller = &call.caller;
    match name {
        "list" => {
            let rules = gate.rules();
            let lines = rules
                .allow
                .iter()
                .map(|rule| ("allow", rule))
                .chain(rules.deny.iter().map(|rule| ("deny", rule)));
            Ok(lines.map(|(verdict, rule)| format!("{verdict} {}", rule.text)).collect())
        }
        "add" => {
            let denies = call.get("denies")?;
            let rule = gate.parse(&call.get::<String>("rule")?, denies)?;
            call.host.check_rule(&rule, None)?;
            answer(gate.add(caller, rule, denies, call.args["save"] == true)?)
        }
        "remove" => answer(gate.remove(caller, &call.get::<String>("rule")?)?),
        "clear" => answer(gate.clear(caller)?),
        "mode" => {
            answer(gate.mode_for(
                caller,
                call.get::<Option<String>>("wanted")?.map(|mode| mode.parse()).transpose()?,
            ))
        }
        "setMode" => answer(gate.set_mode(caller, call.get::<String>("mode")?.parse()?)?),
        "waiting" => answer(gate.waiting()),
        _ => unknown(name),
    }
}
