//! Guards the protected paths that a back end cannot close: Landlock none, and bubblewrap those
//! that do not exist yet. They are compared after the command, or at the next start if ork is
//! killed, and a change is taken back unless the user agrees to it.

mod baseline;
mod orphans;
mod record;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::confine::{Backend, Policy};
use crate::caller::Caller;
use crate::console::{Answer, Approval, Detail, Level, Question};
use crate::settings::WATCHES;
use crate::shell::Shell;
use crate::words;
use baseline::{Agreed, Baseline, Changes, Note, Side, TakenBack};
pub use orphans::{Orphan, Undone, settle_orphans};
use record::Record;

/// How often a record shows that its ork is alive.
const PULSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Watches {
    agreed: Mutex<Agreed>,
    /// Oldest first.
    live: Mutex<Vec<Arc<Mutex<Live>>>>,
}

struct Live {
    baseline: Baseline,
    record: Option<Record>,
    /// Whether scripts that exist are within the command's reach.
    exposes: bool,
}

impl Live {
    fn learn(&mut self, note: Note) {
        if let Some(record) = &mut self.record {
            record.add(&note);
        }
        self.baseline.learn(note);
    }
}

impl Watches {
    pub fn agree(&self, real: &Path, digest: Option<String>) {
        for live in self.live.lock().iter() {
            live.lock().learn(Note::Agreed(real.into(), digest.clone()));
        }
        self.agreed.lock().insert(real.into(), digest);
    }

    /// Whether the file is as the user agreed to it.
    pub fn is_agreed(&self, real: &Path) -> bool {
        let agreed = self.agreed.lock().get(real.as_os_str()).cloned().flatten();
        agreed.is_some_and(|digest| fs::read(real).is_ok_and(|bytes| words::digest(&bytes) == digest))
    }

    /// While a command may be changing scripts, none is loaded from disk.
    pub fn any(&self) -> bool {
        self.live.lock().iter().any(|live| live.lock().exposes)
    }
}

pub struct Watch {
    shell: &'static Shell,
    live: Arc<Mutex<Live>>,
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.shell.watches.live.lock().retain(|live| !Arc::ptr_eq(live, &self.live));
        self.live.lock().record.take().inspect(Record::remove);
    }
}

impl Watch {
    pub fn begin(shell: &'static Shell, policy: &Policy, backend: Backend) -> Result<Self> {
        let unguarded = |path: &&PathBuf| {
            backend == Backend::Landlock
                || (backend == Backend::Bubblewrap
                    && !path.symlink_metadata().is_ok_and(|found| !found.is_symlink()))
        };
        let exposes = backend == Backend::Landlock;
        if exposes {
            shell.on_exposure.get().inspect(|tell| tell());
        }
        let mut baseline = Baseline {
            project: shell.settings.project.clone().into(),
            held: shell.settings.state().join("held").into(),
            paths: policy.read_only.iter().filter(unguarded).map(OsString::from).collect(),
            open: policy.writable.iter().chain(&policy.keeps).map(OsString::from).collect(),
            before: Default::default(),
            agreed: shell.watches.agreed.lock().clone(),
            keeper: None,
        };
        baseline.before = baseline.look().context("cannot read the protected files")?;
        // The command may be the one that frees the disk, so it runs anyway.
        let record = (!baseline.paths.is_empty())
            .then(|| Record::create(&shell.settings.home.join(WATCHES), &baseline))
            .and_then(|made| {
                made.inspect_err(|error| tracing::warn!("cannot record a watch: {error:#}")).ok()
            });
        let live = Arc::new(Mutex::new(Live { baseline, record, exposes }));
        shell.watches.live.lock().push(live.clone());
        tokio::spawn(pulse(Arc::downgrade(&live)));
        Ok(Self { shell, live })
    }

    pub fn kept_by(&self, keeper: u32) {
        self.live.lock().learn(Note::Keeper(keeper));
    }

    /// Returns what the command's caller should be told.
    pub async fn end(self, caller: &Caller) -> Option<String> {
        let compare = || self.live.lock().baseline.changes();
        let mut changes = compare();
        for _ in 0..100 {
            let Err(_) = changes else { break };
            tokio::time::sleep(Duration::from_millis(50)).await;
            changes = compare();
        }
        let changes = changes.inspect_err(|error| {
            caller.notice(
                Level::Error,
                &format!("cannot tell if the command changed protected files: {error:#}"),
            );
            // Left on the disk, for the next start.
            self.live.lock().record = None;
        });
        let changes = changes.ok().filter(|changes| !changes.is_empty());
        let taken = changes.as_ref().map(|changes| self.take_back(changes));
        self.drop_forged_records();
        self.settle(caller, &changes?, taken?).await
    }

    fn take_back(&self, changes: &Changes) -> TakenBack {
        let taken = changes
            .take_back(self.live.lock().baseline.held.as_ref(), |path| self.shell.mounts.virtualise(path));
        self.tell_later_watches(changes, Side::Before);
        taken
    }

    /// One that began after the change would else put the change back in its turn.
    fn tell_later_watches(&self, changes: &Changes, side: Side) {
        let all = self.shell.watches.live.lock();
        for later in all.iter().skip_while(|live| !Arc::ptr_eq(live, &self.live)).skip(1) {
            changes.notes(side).for_each(|note| later.lock().learn(note));
        }
    }

    /// The next start writes what a record says, so none may come from a command that can write in ork's home.
    fn drop_forged_records(&self) {
        let folder = self.shell.settings.home.join(WATCHES);
        if self.live.lock().baseline.reaches(&folder) {
            if folder.is_symlink() {
                drop(fs::remove_file(&folder));
            }
            drop(record::each_orphan(&folder, |record| {
                record.remove();
                Ok(())
            }));
        }
    }

    async fn settle(&self, caller: &Caller, changes: &Changes, taken: TakenBack) -> Option<String> {
        let TakenBack { names, diff, outcome } = taken;
        let reason = format!(
            "the command changed {names}, which can run code or widen rights later; keep the change?"
        );
        let question = Question::Approval {
            tool: "shell_command".into(),
            reason,
            detail: Detail::Diff(diff),
            always: None,
        };
        let answer = tokio::select! {
            answer = caller.ask(question), if caller.console().interactive() => answer,
            () = caller.ended(), if caller.console().interactive() => None,
            else => None,
        };
        if matches!(answer, Some(Answer::Approval(Approval::Once | Approval::Session | Approval::Always)))
            && changes.put(Side::After).is_ok()
        {
            self.tell_later_watches(changes, Side::After);
            return None;
        }
        caller.notice(
            Level::Warn,
            &format!("{names} changed while a shell command ran, and was put back; {outcome}"),
        );
        Some(format!(
            "ork: the change to {names} was taken back: it is protected, so \
             change it with a file tool, which asks the user"
        ))
    }
}

/// So that the next start can tell when the command ended, and spare what the user has written since.
async fn pulse(live: Weak<Mutex<Live>>) {
    loop {
        tokio::time::sleep(PULSE).await;
        let Some(live) = live.upgrade() else { return };
        live.lock().record.as_ref().inspect(|record| record.touch());
    }
}
