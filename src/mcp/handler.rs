//! Answers what a server sends unasked: questions, progress and changes to its lists.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use rmcp::model::{
    ClientConfig, ElicitRequestParams, ElicitResult, ProgressNotificationParam, ProtocolVersion,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde_json::json;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::elicit;
use crate::caller::Caller;
use crate::console::Progress;
use crate::words::brief;

#[derive(Default)]
pub struct Handler {
    server: &'static str,
    /// Those whose requests are under way.
    callers: Mutex<Vec<Caller>>,
    /// One form at a time.
    asking: tokio::sync::Mutex<()>,
    changes: AtomicU64,
    /// How many of those changes the lists in use reflect.
    pub changes_read: tokio::sync::Mutex<u64>,
    pub lists_changed: Notify,
    /// Cancelled by a request that finds the connection closed.
    pub closed: CancellationToken,
}

impl Handler {
    pub fn new(server: &'static str) -> Self {
        Self { server, ..Self::default() }
    }

    /// The server's questions and progress go to `caller`, until it ends.
    pub fn serve_for(&self, caller: &Caller) {
        let mut callers = self.callers.lock();
        callers.retain(|caller| !caller.has_ended());
        callers.push(caller.clone());
    }

    /// The handshake-era revisions do not say which request a question belongs to.
    fn caller(&self) -> Option<Caller> {
        self.callers.lock().iter().rfind(|caller| !caller.has_ended()).cloned()
    }

    pub fn announce_change(&self) {
        self.changes.fetch_add(1, Relaxed);
        self.lists_changed.notify_one();
    }

    pub fn changes_announced(&self) -> u64 {
        self.changes.load(Relaxed)
    }
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let info = json!({
            "protocolVersion": ProtocolVersion::LATEST_WITH_INITIALIZE,
            "capabilities": { "elicitation": { "form": {}, "url": {} } },
            "clientInfo": { "name": "ork", "version": env!("CARGO_PKG_VERSION") },
        });
        serde_json::from_value(info).expect("this is the protocol's shape")
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let answer = async {
            let _turn = self.asking.lock().await;
            let caller = self.caller()?;
            let request = json!(request);
            tokio::select! {
                answer = elicit::ask(&caller, self.server, &request) => answer,
                () = caller.ended() => None,
                () = context.ct.cancelled() => None,
            }
        };
        serde_json::from_value(answer.await.unwrap_or_else(|| json!({ "action": "cancel" })))
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    async fn on_progress(&self, params: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let Some(caller) = self.caller() else { return };
        caller.report(Progress {
            label: brief(params.message.as_deref().unwrap_or(self.server), 100),
            step: Some(params.progress as u64),
            total: params.total.map(|total| total as u64),
            done: params.total.is_some_and(|total| params.progress >= total),
        });
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.announce_change();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.announce_change();
    }
}
