//! Hooks that are shell commands. They are the user's own, so they run unconfined, and what the
//! model wrote reaches them only through variables and stdin.

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Event, TIME_LIMIT};
use crate::bash::open_quote;
use crate::caller::{Caller, Kind};
use crate::mounts::WORKSPACE;
use crate::settings::Settings;
use crate::shell::Launch;
use crate::shell::Shell;
use crate::words;

const PLACEHOLDERS: [(&str, &str); 3] =
    [("{tool}", "ORCA_TOOL_NAME"), ("{event}", "ORK_EVENT"), ("{path}", "ORK_PATH")];

/// Linux refuses a variable of more than 128 KiB. Stdin has it all.
const MAX_VARIABLE_BYTES: usize = 100_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct CommandHook {
    pub event: Event,
    /// `None` for every tool.
    pub tool: Option<String>,
    pub command: String,
    /// From the settings, rather than from `/hooks add`.
    #[serde(default)]
    pub saved: bool,
}

pub struct CommandHooks(pub Mutex<Vec<CommandHook>>);

impl CommandHooks {
    pub fn new(settings: &Settings) -> Self {
        let hook = |event, tool: &str, command: &String| CommandHook {
            event,
            tool: (tool != "*").then(|| tool.into()),
            command: command.clone(),
            saved: true,
        };
        let before = settings
            .hooks
            .pre_tool_hooks
            .iter()
            .map(|(tool, command)| hook(Event::BeforeTool, tool, command));
        let after = settings
            .hooks
            .post_tool_hooks
            .iter()
            .map(|(tool, command)| hook(Event::AfterTool, tool, command));
        let stop = settings.hooks.stop_hooks.iter().map(|command| hook(Event::Stop, "*", command));
        Self(Mutex::new(before.chain(after).chain(stop).collect()))
    }

    pub fn matching(&self, event: Event, tool: &str) -> Vec<CommandHook> {
        let fits = |hook: &&CommandHook| {
            hook.event == event
                && hook.tool.as_ref().is_none_or(|own| {
                    super::names(own, tool)
                        || (tool == "shell_command" && own.to_lowercase().starts_with("git_"))
                })
        };
        self.0.lock().iter().filter(fits).cloned().collect()
    }
}

impl CommandHook {
    /// OpenOrca has a tool for each git command. Here a hook on one is for the shell lines that name it.
    pub fn concerns(&self, details: &Value) -> bool {
        let own = self.tool.as_deref().unwrap_or("").to_lowercase();
        let (Some(wanted), Some(line)) = (own.strip_prefix("git_"), details["input"]["command"].as_str())
        else {
            return true;
        };
        let line = line.replace(['"', '\'', '\\'], "");
        let words = line.split(|found: char| !found.is_alphanumeric() && found != '-');
        words.skip_while(|word| *word != "git").any(|word| word == wanted)
    }

    /// The error is what the model is told.
    pub async fn run(&self, shell: &'static Shell, caller: &Caller, details: &Value) -> Result<(), String> {
        let name = match self.event {
            Event::BeforeTool => "pre-tool",
            Event::AfterTool => "post-tool",
            _ => "stop",
        };
        let tool = details["tool"].as_str().unwrap_or("-");
        let input = &details["input"];
        let base = caller.nearest::<crate::gate::WorkingRoot>().map_or(WORKSPACE, |root| &root.0);
        let path = input["path"].as_str().and_then(|path| shell.mounts.resolve(path, base).ok());
        let result = details["error"].as_str().map_or_else(|| details["result"].to_string(), String::from);
        let mut variables = vec![
            ("ORK_EVENT", name.into()),
            ("ORK_PATH", path.map_or("-".into(), |file| file.real.display().to_string())),
            ("ORCA_TOOL_NAME", tool.to_lowercase()),
            ("ORCA_TOOL_ARGS", input.to_string()),
        ];
        if self.event == Event::AfterTool {
            let failed = if details["error"].is_null() { "False" } else { "True" };
            variables.extend([
                ("ORCA_TOOL_RESULT", result.chars().filter(|found| *found != '\0').take(10_000).collect()),
                ("ORCA_TOOL_ERROR", failed.into()),
            ]);
        }
        // A guard that reads only the variable must not be shown a part of the call.
        let is_cut = variables.iter().any(|(_, value)| value.len() > MAX_VARIABLE_BYTES);
        if is_cut && self.event == Event::BeforeTool && self.command.contains("ORCA_TOOL_ARGS") {
            return Err(format!(
                "the call is too large for ORCA_TOOL_ARGS, which the {name} hook reads; make it in smaller parts"
            ));
        }
        variables
            .iter_mut()
            .for_each(|(_, value)| value.truncate(value.floor_char_boundary(MAX_VARIABLE_BYTES)));
        let mut stdin = details.clone();
        stdin["event"] = json!(name);
        let line = with_variables(&self.command);
        let inner = caller.child(Kind::Hook, name).start();
        let launch = Launch {
            confined: false,
            merged: true,
            stdin: Some(stdin.to_string()),
            variables,
            ..Launch::new(&line, &shell.settings.project, TIME_LIMIT)
        };
        match launch.run(shell, &inner).await {
            Ok(finished) if finished.exit_code == 0 => Ok(()),
            Ok(finished) if !finished.completed => {
                Err(format!("the {name} hook gave no answer in {TIME_LIMIT:?}"))
            }
            Ok(finished) => {
                let said: String =
                    words::last_lines(&finished.stdout, 20).trim().chars().take(2000).collect();
                Err(format!(
                    "the {name} hook exited with {}: {}",
                    finished.exit_code,
                    shell.mounts.virtualise(&said)
                ))
            }
            Err(error) => Err(format!("the {name} hook could not run: {error:#}")),
        }
    }
}

/// Turns each placeholder into a variable, quoted to suit the quotes around it.
fn with_variables(command: &str) -> String {
    PLACEHOLDERS.iter().fold(command.into(), |line, (written, variable)| {
        line.split(written)
            .map(String::from)
            .reduce(|before, after| match open_quote(&before).unwrap_or("") {
                _ if before.ends_with('$') => format!("{before}{written}{after}"),
                close => format!("{before}{close}\"${variable}\"{close}{after}"),
            })
            .unwrap_or_default()
    })
}
