use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Main, Tool};
use crate::bash::ShellEffect;
use crate::console::Detail;
use crate::gate::{Access, Effect, Mode, Origin};
use crate::settings::ConfinementMode;
use crate::shell::{Launch, jobs::Job};
use crate::words::last_lines;

const DEFAULT_SECONDS: f64 = 120.0;
const MAX_SECONDS: f64 = 7.0 * 86_400.0;

/// Runs a bash command line, with no input. For a server, use the action start_job.
#[derive(Deserialize, JsonSchema)]
pub struct ShellCommand {
    #[serde(default)]
    command: String,
    working_directory: Option<String>,
    /// Default: 120.
    timeout_seconds: Option<f64>,
    action: Option<Action>,
    job_id: Option<String>,
    tail_lines: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Run,
    StartJob,
    JobStatus,
    JobTail,
    StopJob,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Output {
    exit_code: Option<i32>,
    stdout: String,
    stderr: String,
    /// False if it timed out, or still runs.
    completed: bool,
    job_id: Option<String>,
    /// `running`, `completed`, `failed` or `stopped`.
    status: Option<&'static str>,
    output_path: Option<String>,
    tail: Option<String>,
}

impl ShellCommand {
    fn starts(&self) -> bool {
        matches!(self.action, None | Some(Action::Run | Action::StartJob))
    }

    async fn follow(&self, call: &Call) -> Result<Output> {
        let job =
            call.services.shell.jobs.get(self.job_id.as_deref().context("this action needs job_id")?)?;
        if self.action == Some(Action::StopJob) {
            job.caller.end();
            for _ in (0..100).take_while(|_| job.finished.get().is_none()) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        }
        job.save_output(call.services.shell)?;
        let tail = || {
            call.services.mounts.virtualise(last_lines(&job.output(), self.tail_lines.unwrap_or(50).min(500)))
        };
        Ok(Output { tail: (self.action == Some(Action::JobTail)).then(tail), ..describe(&job) })
    }
}

/// Whether the line is known to change nothing.
pub(super) fn only_reads(shell: &ShellEffect) -> bool {
    let reads = |command| crate::bash::programs::only_reads(command, true);
    shell.line.opaque.is_none() && shell.line.writes.is_empty() && shell.line.commands.iter().all(reads)
}

fn describe(job: &Job) -> Output {
    let finished = job.finished.get();
    let status = match finished {
        None => "running",
        Some(finished) if !finished.completed => "stopped",
        Some(finished) if finished.exit_code == 0 => "completed",
        Some(_) => "failed",
    };
    let exit_code = finished.map(|finished| finished.exit_code);
    let completed = finished.is_some_and(|finished| finished.completed);
    Output {
        exit_code,
        completed,
        job_id: Some(job.id.clone()),
        status: Some(status),
        output_path: Some(job.output_path()),
        ..Output::default()
    }
}

impl Tool for ShellCommand {
    const NAME: &'static str = "shell_command";
    const ACCESS: Access = Access::Execute;
    const MAIN: Main = Main::Command;
    const CUT: usize = 10_000;
    type Output = Output;

    fn effects(&self, call: &Call) -> Result<Vec<Effect>> {
        if !self.starts() {
            return Ok(Vec::new());
        }
        ensure!(
            !self.command.trim().is_empty() && !self.command.contains('\0'),
            "command must be a command line"
        );
        let folder = call
            .locate(self.working_directory.as_deref().filter(|folder| !folder.is_empty()).unwrap_or("."))?;
        let confined = call.services.settings.orkeon.tools.shell.confinement.mode != ConfinementMode::None;
        Ok(vec![Effect::Shell(Arc::new(ShellEffect::new(
            &self.command,
            folder,
            &call.services.mounts,
            confined,
        )))])
    }

    fn preview(&self, _: &Call) -> Result<Option<Detail>> {
        Ok(Some(Detail::Text(
            self.working_directory
                .iter()
                .fold(self.command.clone(), |command, folder| format!("(in {folder})\n{command}")),
        )))
    }

    async fn run(self, call: &Call) -> Result<Output> {
        let host = call.services;
        let is_job = self.action == Some(Action::StartJob);
        let shell = match call.effects.first() {
            None => return self.follow(call).await,
            Some(Effect::Shell(shell)) => shell,
            Some(_) => bail!("the command was not judged"),
        };
        let seconds = self.timeout_seconds.filter(|seconds| *seconds > 0.0).unwrap_or(if is_job {
            MAX_SECONDS
        } else {
            DEFAULT_SECONDS
        });
        let line = shell.real_line(&host.mounts);
        let limit = Duration::from_secs_f64(seconds.min(MAX_SECONDS));
        let launch = Launch {
            reads_only: call.origin == Origin::Model(Mode::Plan),
            ..Launch::new(&line, &shell.folder.real, limit)
        };
        if call.by_model() && !only_reads(shell) {
            host.session.record_command().await;
        }
        if is_job {
            return Ok(describe(&*host.shell.jobs.start(host.shell, &call.caller, launch)?));
        }
        let finished = launch.run(host.shell, &call.caller).await?;
        let [stdout, stderr] = [&finished.stdout, &finished.stderr].map(|text| host.mounts.virtualise(text));
        Ok(Output {
            exit_code: Some(finished.exit_code),
            stdout,
            stderr,
            completed: finished.completed,
            ..Output::default()
        })
    }

    fn for_model(output: &Output) -> Option<String> {
        let end = match output.exit_code.filter(|_| output.job_id.is_none())? {
            _ if !output.completed => {
                "[It timed out and was stopped. Raise timeout_seconds, or use the action start_job.]".into()
            }
            code => format!("[exit code {code}]"),
        };
        Some(
            [output.stdout.trim_end(), output.stderr.trim_end(), &end]
                .into_iter()
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }
}
