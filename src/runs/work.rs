//! Takes runs from the queue, and those that another process has abandoned.

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{Ending, POLL, Records, Run, State};
use crate::console::Level;
use crate::scripts::Scripts;
use crate::scripts::crews::Crew;
use crate::services::Services;

pub struct Runs {
    records: Records,
    pub(super) services: &'static Services,
    pub(super) scripts: &'static Scripts,
}

impl std::ops::Deref for Runs {
    type Target = Records;

    fn deref(&self) -> &Records {
        &self.records
    }
}

impl Runs {
    pub fn new(services: &'static Services, scripts: &'static Scripts) -> Self {
        Self { records: Records::new(services.database, &services.settings.orkeon.runs), services, scripts }
    }

    /// Runs up to `at_once` served runs of `crews`. Once `drain` is cancelled it takes no more, and
    /// returns when its own have ended. Dropped sooner, it leaves them to be resumed.
    pub async fn work(&'static self, crews: Vec<String>, at_once: usize, drain: CancellationToken) {
        let mut running = FuturesUnordered::new();
        let mut news = self.database.news.subscribe();
        let mut released = None::<Instant>;
        let mut last_warning = String::new();
        while !drain.is_cancelled() && !crews.is_empty() {
            news = news.resubscribe();
            let take = async {
                if released.is_none_or(|at| at.elapsed() >= POLL) {
                    released = Some(Instant::now());
                    self.release_abandoned().await?;
                }
                self.take_next(&crews).await
            };
            match if running.len() < at_once { take.await } else { Ok(None) } {
                Ok(Some(run)) => {
                    running.push(AbortOnDropHandle::new(tokio::spawn(self.serve(run))));
                    continue;
                }
                Ok(None) => {}
                Err(error) => {
                    let warning = format!("cannot take a run: {error:#}");
                    if std::mem::replace(&mut last_warning, warning.clone()) != warning {
                        self.services.user.notice(Level::Error, &warning);
                    }
                }
            }
            tokio::select! {
                _ = running.next(), if !running.is_empty() => {}
                _ = tokio::time::timeout(POLL, news.recv()) => {}
                () = drain.cancelled() => {}
            }
        }
        while running.next().await.is_some() {}
    }

    async fn serve(&self, run: Run) {
        let id = run.id.clone();
        let user = &self.services.user;
        let ending = match Crew::named(self.scripts, &run.crew) {
            Ok(crew) => {
                let variables =
                    run.inputs.as_ref().and_then(|inputs| inputs.as_object()).cloned().unwrap_or_default();
                let crew = Crew { may_be_declarative: true, variables, ..crew };
                self.execute(run, State::Queued, &crew, user, false).await
            }
            Err(error) => self.conclude(run, State::Queued, Ending::Refused(error.to_string())).await,
        };
        if let Ending::Refused(why) | Ending::Interrupted(Some(why)) = ending {
            user.notice(Level::Warn, &format!("the run {id} stopped: {why}"));
        }
    }
}
