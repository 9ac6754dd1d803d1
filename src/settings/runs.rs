//! `Orkeon:Runs`.

use std::time::Duration;

use super::values::{Timeout, section};

section! {
    Runs {
        /// Whether `ork run` keeps a journal, from which it can be resumed. `ork serve` always does.
        journal: bool = true,
        /// A PostgreSQL database that keeps runs and memory, in place of the project's own.
        database_url: Option<String>,
        /// On PostgreSQL, a process that is silent for this long loses its runs to another.
        stall_timeout: Timeout = Timeout(Duration::from_secs(30)),
        /// How many runs that are done keep their journals.
        keep_journals: u32 = 20,
        /// After this many days a run is deleted, unless it is queued, running or waits for an answer.
        keep_days: u32 = 30,
    }
}
