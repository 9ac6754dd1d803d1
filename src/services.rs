//! What tools and scripts work with. It lasts as long as the process, and knows of neither.

use std::sync::Arc;

use tokio_util::task::TaskTracker;

use crate::caller::Caller;
use crate::gate::Gate;
use crate::hooks::Hooks;
use crate::llm::{self, Models};
use crate::mounts::Mounts;
use crate::quota::ToolRates;
use crate::session::Session;
use crate::settings::Settings;
use crate::settings::config::Config;
use crate::shell::Shell;
use crate::store::{Database, Store};

/// The session's state key for the model that `/model` chose.
const SELECTED_MODEL: &str = "selected_model";

pub struct Services {
    pub settings: Arc<Settings>,
    pub config: Config,
    pub store: Arc<Store>,
    pub database: &'static Database,
    pub tool_rates: Option<ToolRates>,
    pub session: Session,
    pub mounts: Arc<Mounts>,
    pub gate: Arc<Gate>,
    pub models: Models,
    pub shell: &'static Shell,
    pub hooks: Hooks,
    /// Work that must end before the process does, such as stopping a command's children.
    pub chores: TaskTracker,
    /// The root of every chain of callers.
    pub user: Caller,
    /// The console takes a reply's pieces, though it does not show them as the answer.
    pub wants_deltas: bool,
}

impl Services {
    /// Fills in the profile, model and effort that the user chose, where the script chose none.
    pub fn with_session_choices(&self, mut options: llm::Options) -> llm::Options {
        options.profile = options.profile.or_else(|| self.config.get("llm.profile"));
        if options.profile.as_deref().is_none_or(|profile| profile == "default") {
            options.model = options.model.or_else(|| self.session.state(SELECTED_MODEL));
        }
        options.effort =
            options.effort.or_else(|| serde_json::from_value(self.config.get("effort")?.into()).ok());
        options
    }

    pub fn model_name(&self) -> String {
        let chosen = self.with_session_choices(llm::Options::default());
        chosen
            .model
            .or_else(|| self.models.target(chosen.profile.as_deref()).ok()?.model_name())
            .unwrap_or_default()
    }

    pub fn window(&self) -> u64 {
        self.models.window(self.config.get("llm.profile").as_deref())
    }
}
