//! Commands that run in the background. A job ends with the agent or command that started it.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::output::Output;
use super::{Finished, Launch};
use crate::caller::{Caller, Kind};
use crate::shell::Shell;

const MAX_RUNNING: usize = 32;
const MAX_KEPT: usize = 64;

pub struct Job {
    pub id: String,
    pub caller: Caller,
    output: Arc<Mutex<Output>>,
    pub finished: OnceLock<Finished>,
}

#[derive(Default)]
pub struct Jobs(Mutex<IndexMap<String, Arc<Job>>>);

impl Job {
    pub fn output(&self) -> String {
        self.finished
            .get()
            .map_or_else(|| self.output.lock().text(), |finished| finished.stdout.clone() + &finished.stderr)
    }

    /// A virtual path. The file is written when the job ends, and each time that it is asked after.
    pub fn output_path(&self) -> String {
        format!("/tmp/jobs/{}.log", self.id)
    }

    pub fn save_output(&self, shell: &Shell) -> Result<()> {
        let text = shell.mounts.virtualise(&crate::privacy::LOGS.mask(&self.output()));
        shell.mounts.resolve(&self.output_path(), "/")?.replace(std::io::Cursor::new(text), Some(0o600))
    }
}

impl Jobs {
    pub fn start(&self, shell: &'static Shell, caller: &Caller, launch: Launch) -> Result<Arc<Job>> {
        let mut jobs = self.0.lock();
        let running = jobs.values().filter(|job| job.finished.get().is_none()).count();
        ensure!(
            running < MAX_RUNNING,
            "{MAX_RUNNING} jobs are running already; stop one with the action stop_job"
        );
        // It takes the rights of its caller, and the lifetime of the agent or command above.
        let owner = caller
            .chain()
            .find(|step| matches!(step.kind(), Kind::Agent | Kind::Command | Kind::Crew))
            .unwrap_or(caller)
            .clone();
        let caller = caller.child(Kind::Step, "job").detached().start();
        let mut running = Launch { merged: true, ..launch }.start(shell, &caller)?;
        let job = Arc::new(Job {
            id: format!("job-{:06x}", fastrand::u32(..1 << 24)),
            caller,
            output: running.stdout.clone(),
            finished: OnceLock::new(),
        });
        if let Some(oldest) =
            jobs.values().position(|job| job.finished.get().is_some()).filter(|_| jobs.len() >= MAX_KEPT)
        {
            jobs.shift_remove_index(oldest);
        }
        jobs.insert(job.id.clone(), job.clone());
        let followed = job.clone();
        shell.chores.spawn(async move {
            let finished = tokio::select! {
                finished = &mut running.finished => finished,
                () = owner.ended() => {
                    followed.caller.end();
                    running.finished.await
                }
            };
            finished.into_iter().for_each(|finished| drop(followed.finished.set(finished)));
            *followed.output.lock() = Output::default();
            drop(followed.save_output(shell));
        });
        Ok(job)
    }

    pub fn get(&self, id: &str) -> Result<Arc<Job>> {
        self.0.lock().get(id).cloned().with_context(|| format!("no job has the id {id:?}"))
    }

    pub fn stop_all(&self) {
        self.0.lock().values().for_each(|job| job.caller.end());
    }
}
