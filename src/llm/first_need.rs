//! With no model in the settings, the first request that needs one offers to choose it.

use std::sync::OnceLock;

use futures::future::BoxFuture;
use tokio::sync::OnceCell;

use super::{Endpoint, Models};
use crate::caller::Caller;
use crate::console::Level;
use crate::journal::Place;
use crate::settings::Llm;

/// Gives `None` if the user declines.
type Chooser = dyn Fn() -> BoxFuture<'static, anyhow::Result<Option<Llm>>> + Send + Sync;

#[derive(Default)]
pub struct FirstNeed {
    pub chooser: OnceLock<Box<Chooser>>,
    /// A refusal lasts. After a failure or Ctrl-C, the next request asks again.
    outcome: OnceCell<Option<Endpoint>>,
}

impl FirstNeed {
    pub(super) fn chosen(&self) -> Option<&Endpoint> {
        self.outcome.get()?.as_ref()
    }
}

impl Models {
    pub async fn offer_setup(&self, caller: &Caller, profile: Option<&str>) {
        let Some(choose) = self.first_need.chooser.get() else { return };
        if profile.is_some_and(|name| name != "default") || !caller.console().interactive() {
            return;
        }
        let _paused = caller.pause();
        let choose = || async {
            let endpoint = choose().await?.and_then(|llm| Endpoint::new("default", "Llm".into(), llm));
            endpoint
                .iter()
                .filter_map(|endpoint| endpoint.key().ok()?)
                .for_each(|key| crate::privacy::register(&key));
            anyhow::Ok(endpoint)
        };
        // The call that proves the model is no step of a run.
        if let Err(error) = Place::hold(None, self.first_need.outcome.get_or_try_init(choose)).await {
            caller.notice(Level::Warn, &format!("{error:#}"));
        }
    }
}
